//! The built swarmctl without a lab. None of these tests reaches any host.
#![cfg(test)]

mod checklist;
mod config;
mod imports;
mod links;
mod manual;
mod stored;
mod terminal;
mod user_text;

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use tempfile::TempDir;

const CONFIG: &str = r#"version = 1
state_dir = "state"

[cluster]
id = "abc123"

[terraform]
command = "false"

[github]
repository = "acme/app"
api_url = "http://127.0.0.1:9"

[nodes.manager-1]
role = "manager"
host = "127.0.0.1"
server = "server[0]"
key = "key[0]"

[nodes.worker-1]
role = "worker"
host = "127.0.0.2"
server = "server[1]"
key = "key[1]"
"#;

fn swarmctl_in(dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_swarmctl"));
    command.env_remove("SWARMCTL_CONFIG").current_dir(dir);
    command
}

/// Runs in a folder below the config's, and returns the exit code and stderr.
fn run(config: &str, arguments: &[&str]) -> (i32, String) {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("swarmctl.toml"), config).unwrap();
    fs::create_dir(dir.path().join("below")).unwrap();
    let output = swarmctl_in(&dir.path().join("below")).args(arguments).output().unwrap();
    assert!(!dir.path().join("state").exists());
    let stderr = String::from_utf8(output.stderr).unwrap();
    (output.status.code().unwrap(), stderr.replace(&format!("{}/", dir.path().display()), ""))
}
