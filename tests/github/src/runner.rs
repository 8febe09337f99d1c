//! The job of a dispatched run: log in to every host with OpenSSH, trusting only the secret.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::runs::{Run, RunSpec};
use crate::secrets::Scope;
use crate::state::{Shared, State};

/// The secret that a dispatched run uses as its only known_hosts.
pub const HOST_KEYS_SECRET: &str = "PRODUCTION_MANAGER_HOST_KEYS";
/// The environment that the job runs in; its secrets hide the repository's.
pub const JOB_ENVIRONMENT: &str = "production";

/// Long enough that a client which does not wait sees an unfinished run.
const QUEUE_TIME: Duration = Duration::from_millis(300);
const SSH_OPTIONS: [&str; 9] = [
    "BatchMode=yes",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "StrictHostKeyChecking=yes",
    "GlobalKnownHostsFile=/dev/null",
    "UpdateHostKeys=no",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=2",
];

/// Who a dispatched run logs in as, and where.
#[derive(Clone, Debug, Default)]
pub struct Runner {
    pub identity_file: PathBuf,
    pub user: String,
    /// Each is `host` or `host:port`.
    pub hosts: Vec<String>,
}

impl Runner {
    /// Whether every login worked, and the log.
    fn log_in_everywhere(&self, host_keys: &[u8]) -> io::Result<(bool, String)> {
        if host_keys.trim_ascii().is_empty() {
            return Ok((false, format!("{HOST_KEYS_SECRET} is empty or missing\n")));
        }
        let mut known_hosts = tempfile::NamedTempFile::new()?;
        known_hosts.write_all(host_keys)?;
        let mut passed = true;
        let mut log = String::new();
        for host in &self.hosts {
            let output = self.ssh(host, known_hosts.path()).output()?;
            passed &= output.status.success();
            log += &format!("{host}: {}\n", output.status);
            log += &String::from_utf8_lossy(&output.stderr);
        }
        Ok((passed, log))
    }

    fn ssh(&self, host: &str, known_hosts: &Path) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(["-F", "/dev/null", "-l", &self.user, "-i"])
            .arg(&self.identity_file)
            .args(SSH_OPTIONS.iter().flat_map(|option| ["-o", option]))
            .arg("-o")
            .arg(format!("UserKnownHostsFile=\"{}\"", known_hosts.display()))
            .args([&format!("ssh://{host}"), "true"]);
        ssh
    }
}

/// Queues a run and returns its ID. As on GitHub, the repository's secret is read now, and the
/// environment's when the job starts.
pub fn queue(shared: &Shared, state: &mut State, workflow_id: u64) -> u64 {
    let spec = RunSpec { event: "workflow_dispatch".to_owned(), ..RunSpec::queued() };
    let id = state.runs.add(workflow_id, spec);
    let repository_secret = state.vaults.value(&Scope::Repository, HOST_KEYS_SECRET);
    let shared = shared.clone();
    thread::spawn(move || {
        thread::sleep(QUEUE_TIME);
        execute(&shared, id, repository_secret)
    });
    id
}

/// Gives up if the test has finished or cleared the run meanwhile.
fn execute(shared: &Shared, id: u64, repository_secret: Option<Vec<u8>>) -> Option<()> {
    let mut state = shared.lock();
    unfinished(&mut state, id)?.set_status("in_progress");
    let environment = Scope::Environment(JOB_ENVIRONMENT.to_owned());
    let environment_secret = state.vaults.value(&environment, HOST_KEYS_SECRET);
    let runner = state.runner.clone();
    drop(state);

    let host_keys = environment_secret.or(repository_secret).unwrap_or_default();
    let (passed, log) = runner
        .log_in_everywhere(&host_keys)
        .unwrap_or_else(|error| (false, format!("cannot run ssh: {error}\n")));

    let mut state = shared.lock();
    let run = unfinished(&mut state, id)?;
    run.log = log;
    run.finish(if passed { "success" } else { "failure" });
    Some(())
}

fn unfinished(state: &mut State, id: u64) -> Option<&mut Run> {
    let run = state.runs.get_mut(id)?;
    run.conclusion.is_none().then_some(run)
}
