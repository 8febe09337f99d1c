//! Reading from Docker's API by its socket, which costs far less CPU time than `docker exec`.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// Returns the body of the answer, if it is a success and comes in time.
pub(crate) fn get(socket: &str, path: &str, patience: Duration) -> Option<String> {
    let mut stream = UnixStream::connect(socket).ok()?;
    stream.set_read_timeout(Some(patience)).ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    let answer = io::read_to_string(stream).ok()?;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    (head.split(' ').nth(1) == Some("200")).then(|| body.to_owned())
}

/// Names a file of the host that has this first process. Only root can open it.
pub(crate) fn path_on_host(pid: u64, path: &str) -> String {
    format!("/proc/{pid}/root{path}")
}

/// Asks the Docker of the host that has this first process.
pub(crate) fn get_from_host(pid: u64, path: &str, patience: Duration) -> Option<String> {
    get(&path_on_host(pid, "/run/docker.sock"), path, patience)
}
