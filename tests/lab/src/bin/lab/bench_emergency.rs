//! `make bench-emergency`: how soon the swarm can lose a manager again.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use swarmctl_lab::{Lab, toml_edit, wait_until};

const THRESHOLD: Duration = Duration::from_secs(10);
const MOST_AFTER_THRESHOLD: Duration = Duration::from_secs(20);
const LIMIT: f64 = 1.5;
const PATIENCE: Duration = Duration::from_mins(4);
/// The leader has stepped down by then, as it has when an operator arrives.
const SETTLING: Duration = Duration::from_secs(30);

fn after_losing(swarmctl: &str, hosts: &[&str]) -> Result<Lab> {
    let lab = Lab::start();
    lab.edit_config(|config| {
        config["cluster"]["stand_ins"] =
            toml_edit::value(toml_edit::Array::from_iter(["worker-1", "worker-2"]));
        config["power"]["on"] = toml_edit::value(toml_edit::Array::from_iter(["true"]));
    });
    ensure!(
        lab.command(fs::canonicalize(swarmctl)?).args(["keys", "pull"]).output()?.status.success()
    );
    hosts.iter().for_each(|host| lab.kill(host));
    thread::sleep(SETTLING);
    Ok(lab)
}

/// From the start of `command` until so many workers are among three Reachable managers.
fn until_tolerant(lab: &Lab, mut command: Command, workers: usize) -> Result<Duration> {
    let (start, mut child) = (Instant::now(), command.stdout(Stdio::null()).spawn()?);
    let list = "timeout 1 docker node ls --filter role=manager --format '{{.Hostname}} \
                {{.ManagerStatus}}'";
    wait_until("the swarm can lose a manager", PATIENCE, || {
        let listed = lab.try_exec("manager-1", list).unwrap_or_default();
        listed.lines().filter(|it| it.starts_with("worker") && it.ends_with(" Reachable")).count()
            == workers
    });
    let took = start.elapsed();
    ensure!(child.wait()?.success(), "{command:?} has failed");
    Ok(took)
}

fn command(lab: &Lab, program: &str, arguments: &str) -> Result<Command> {
    let mut command = lab.command(fs::canonicalize(program)?);
    command.args(arguments.split(' '));
    Ok(command)
}

pub fn run(swarmctl: &str, script: &str) -> Result<()> {
    let lab = after_losing(swarmctl, &["manager-3"])?;
    let line = format!("failover --unattended --after {}s", THRESHOLD.as_secs());
    let late = until_tolerant(&lab, command(&lab, swarmctl, &line)?, 1)? - THRESHOLD;
    println!(
        "failover --unattended {:5.1} s after the threshold (limit {MOST_AFTER_THRESHOLD:?})",
        late.as_secs_f64()
    );
    drop(lab);

    let lab = after_losing(swarmctl, &["manager-2", "manager-3"])?;
    let theirs = until_tolerant(&lab, command(&lab, script, &lab.address("manager-1"))?, 2)?;
    drop(lab);
    let lab = after_losing(swarmctl, &["manager-2", "manager-3"])?;
    let line = "dr --yes --survivor manager-1 --lost manager-2 --lost manager-3 \
                --force-new-cluster manager-1 --no-new-servers --stop-when-healthy";
    let ours = until_tolerant(&lab, command(&lab, swarmctl, line)?, 2)?;
    let ratio = ours.as_secs_f64() / theirs.as_secs_f64();
    println!(
        "force.sh {:5.1} s, dr {:5.1} s, ratio {ratio:.2} (limit {LIMIT})",
        theirs.as_secs_f64(),
        ours.as_secs_f64()
    );
    ensure!(late <= MOST_AFTER_THRESHOLD && ratio <= LIMIT, "swarmctl has missed a limit");
    Ok(())
}
