//! Backups that hold the nodes' data, and restoring them.

mod by_hand;
mod items;
mod lost_nodes;
mod postgres;

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use swarmctl_lab::{Lab, MANAGERS, Options, Shape, wait_until};

use crate::support::*;

const VOLUMES: &str = "/var/lib/docker/volumes";

fn with_data_tools(managers: usize, workers: usize) -> Lab {
    let lab = Lab::start_with(Options { data_tools: true, ..Options::bare(managers, workers) });
    // A renewal queues behind the data, which a debug build reads too slowly for the lab's short lease.
    configure(&lab, "timeouts.lease = '1m'");
    lab
}

fn newest_backup(dir: &Path) -> PathBuf {
    let files = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "age")).max().unwrap()
}

/// The options that name the newest backup in the folder, and its key.
fn from_backup(lab: &Lab, dir: &Path) -> String {
    let (file, key) = (newest_backup(dir), lab.dir().join("operator_key"));
    format!("--from-backup {} --identity {}", file.display(), key.display())
}

fn from_usual_backup(lab: &Lab) -> String {
    from_backup(lab, &lab.dir().join("state/backups"))
}

/// The command that backs a swarm without a config up, into a folder that is not the operator's.
fn backup_to_the_safe(lab: &Lab) -> String {
    format!("backup --data --recipient {0}/operator_key.pub --dir {0}/safe", lab.dir().display())
}

/// Starts a service that is free to move, on a volume of its name that holds the file `note`.
fn keep_note(lab: &Lab, host: &str, name: &str) {
    place_on(lab, host, name, &format!("--mount src={name},dst=/data"), SLEEP);
    write_note(lab, host, name, "saved");
}

fn write_note(lab: &Lab, host: &str, volume: &str, text: &str) {
    lab.exec(host, &format!("echo {text} >{VOLUMES}/{volume}/_data/note"));
}

/// What the service's task on the host sees.
#[track_caller]
fn note(lab: &Lab, host: &str, service: &str) -> String {
    lab.exec(host, &format!("docker exec $(docker ps -qf name={service}.1) busybox cat /data/note"))
}

/// Runs a script in the lab's folder, on this machine.
#[track_caller]
fn sh(lab: &Lab, script: &str) -> String {
    let mut command = lab.command("bash");
    command.args(["-eo", "pipefail", "-c", script]);
    Running::start(command).finish().exits(0).stdout.trim().into()
}

/// Shows the output if the test fails later.
fn shown(ran: Ran) -> Ran {
    println!("{}{}", ran.stdout, ran.stderr);
    ran
}
