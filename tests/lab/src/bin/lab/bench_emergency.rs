//! `make bench-emergency`: how soon the swarm can lose a manager again.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use swarmctl_lab::{Lab, toml_edit, wait_until};

const THRESHOLD: Duration = Duration::from_secs(10);
const MOST_AFTER_THRESHOLD: Duration = Duration::from_secs(20);
const LIMIT: f64 = 1.5;
/// A worker tries the managers that it knows at random, so single rounds differ widely.
const ROUNDS: u32 = 7;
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

/// Times `command` until so many workers are among three Reachable managers.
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

/// The script and `dr` run side by side, to meet the same load. The script's time comes first.
fn recover_both_ways(swarmctl: &str, script: &str) -> Result<[Duration; 2]> {
    let [theirs, ours] =
        at_once([(); 2], |()| after_losing(swarmctl, &["manager-2", "manager-3"]))?;
    let line = "dr --yes --survivor manager-1 --lost manager-2 --lost manager-3 \
                --force-new-cluster manager-1 --no-new-servers --stop-when-healthy";
    let ways = [
        (&theirs, command(&theirs, script, &theirs.address("manager-1"))?),
        (&ours, command(&ours, swarmctl, line)?),
    ];
    at_once(ways, |(lab, command)| until_tolerant(lab, command, 2))
}

fn at_once<T: Send, U: Send>(
    inputs: [T; 2],
    job: impl Fn(T) -> Result<U> + Sync,
) -> Result<[U; 2]> {
    let [first, second] = thread::scope(|scope| {
        let threads = inputs.map(|input| scope.spawn(|| job(input)));
        threads.map(|thread| thread.join().expect("the lab has failed"))
    });
    Ok([first?, second?])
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

    let (mut theirs, mut ours) = (0.0, 0.0);
    for round in 1..=ROUNDS {
        let [by_script, by_dr] = recover_both_ways(swarmctl, script)?.map(|it| it.as_secs_f64());
        println!("round {round}  force.sh {by_script:5.1} s, dr {by_dr:5.1} s");
        theirs += by_script / f64::from(ROUNDS);
        ours += by_dr / f64::from(ROUNDS);
    }
    let ratio = ours / theirs;
    println!("mean     force.sh {theirs:5.1} s, dr {ours:5.1} s, ratio {ratio:.2} (limit {LIMIT})");
    ensure!(late <= MOST_AFTER_THRESHOLD && ratio <= LIMIT, "swarmctl has missed a limit");
    Ok(())
}
