//! Talking to Docker and to the hosts by their sockets, which costs far less CPU time than `docker exec`.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Returns the body of the answer, if it is a success and comes in time.
pub(crate) fn get(socket: &str, path: &str, patience: Duration) -> Option<String> {
    let mut stream = UnixStream::connect(socket).ok()?;
    stream.set_read_timeout(Some(patience)).ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    body_of_success(&io::read_to_string(stream).ok()?)
}

pub(crate) fn body_of_success(answer: &str) -> Option<String> {
    let (head, body) = answer.split_once("\r\n\r\n")?;
    (head.split(' ').nth(1) == Some("200")).then(|| body.to_owned())
}

/// Names a file of the host that has this first process. Only root can open it.
fn path_on_host(pid: u64, path: &str) -> String {
    format!("/proc/{pid}/root{path}")
}

/// Asks the Docker of the host that has this first process.
pub(crate) fn get_from_host(pid: u64, path: &str, patience: Duration) -> Option<String> {
    get(&path_on_host(pid, "/run/docker.sock"), path, patience)
}

/// The server is host/usr/local/lib/lab/exec-server.
pub(crate) fn connect_to_exec_server(pid: u64) -> Option<UnixStream> {
    UnixStream::connect(path_on_host(pid, "/run/lab-exec.sock")).ok()
}

/// Returns the trimmed stdout of a script that must succeed.
pub(crate) fn exec(mut server: UnixStream, script: &str) -> Result<String> {
    server.write_all(script.as_bytes())?;
    server.shutdown(Shutdown::Write)?;
    outcome_of_script(&io::read_to_string(server)?)
}

/// Reads the exec server's answer.
pub(crate) fn outcome_of_script(answer: &str) -> Result<String> {
    let (status, stdout, stderr): (i32, String, String) =
        serde_json::from_str(answer).context("the host went down before the script ended")?;
    ensure!(status == 0, "the script failed (exit status: {status}):\n{stdout}{stderr}");
    Ok(stdout.trim().to_owned())
}
