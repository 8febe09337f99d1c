//! What benches/explain.sh times: `explain` from Docker's socket to its output, without SSH.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use super::*;
use crate::report::explain::Explanation;

const CONFIG: &str = r#"
version = 1
cluster.id = "synthetic"
terraform = {}
github.repository = "example/example"
nodes.node-0 = { role = "manager", server = "server.a", key = "key.a" }
"#;

/// Streams the file that the path's last part names, so that it adds nothing to the peak of memory.
fn answer(mut stream: UnixStream, dir: &Path) -> io::Result<()> {
    let mut lines = BufReader::new(stream.try_clone()?).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        lines.find(String::is_empty);
        let name = request.split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
        let mut file = File::open(dir.join(name))?;
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", file.metadata()?.len())?;
        io::copy(&mut file, &mut stream)?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "run by `make bench-explain`"]
async fn explain_a_synthetic_snapshot() {
    let dir = PathBuf::from(env::var_os("SNAPSHOT").expect("benches/explain.sh sets SNAPSHOT"));
    let scratch = tempfile::tempdir().unwrap();
    let socket = scratch.path().join("docker.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let dir = dir.clone();
            thread::spawn(move || answer(stream?, &dir));
        }
    });

    let config = Config::parse(CONFIG).unwrap();
    let docker = Docker::local(socket, Duration::from_secs(60));
    let inventory = take_inventory(&docker, "node-0", &config.cluster.id).await.unwrap();
    assert_eq!(inventory.workloads.tasks.len(), inventory.nodes.len() * 30);
    let found = inventory.find(config.nodes.keys(), "node-7").unwrap();
    let explanation = Explanation::of(
        &config,
        &inventory,
        found,
        Ok(Vec::new()),
        Ok(Ledger::default()),
        Default::default(),
    );
    let json = serde_json::json!(explanation);
    assert_eq!(json["services"].as_array().unwrap().len(), 30);
    assert_eq!(json["blockers"].as_array().unwrap().len(), 3);
    assert!(explanation.text().to_string().contains("fits no other node"));
}
