//! `make bench-roll`: `swarmctl roll` beside a serial drain, reboot and activate.

use std::fs;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use swarmctl_lab::{Lab, Watched};

const LIMIT: f64 = 1.4;
const ROLL: &[&str] =
    &["roll", "--all", "--reboot", "always", "--yes", "--accept-outage", "shop_db"];

/// Each run has a fresh lab, since a roll leaves the tasks spread in another way.
fn measure(program: &str, arguments: &[&str]) -> Result<Watched> {
    let (lab, path) = (Lab::start(), fs::canonicalize(program)?);
    lab.deploy_stack();
    let mut output = None;
    let watched = lab.watch_roll(|| output = Some(lab.command(&path).args(arguments).output()));
    let output = output.expect("the roll has run")?;
    // The times of its steps show where a miss comes from.
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{program} has failed");
    Ok(watched)
}

fn median(runs: &[Watched], figure: impl Fn(&Watched) -> f64) -> f64 {
    let mut figures: Vec<_> = runs.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2])
}

fn seconds(runs: &[Watched]) -> f64 {
    median(runs, |run| run.took.as_secs_f64())
}

fn print_medians(name: &str, runs: &[Watched]) {
    println!(
        "  {name:<14} {:6.1} s  {:5.1} s without tolerance  {:.0} of {:.0} requests lost",
        seconds(runs),
        median(runs, |run| run.without_tolerance.as_secs_f64()),
        median(runs, |run| run.lost.len() as f64),
        median(runs, |run| run.sent as f64),
    );
}

pub fn run(swarmctl: &str, script: &str, rounds: &str) -> Result<()> {
    let rounds: NonZeroUsize = rounds.parse().context("ROUNDS must be a number from 1")?;
    let (mut theirs, mut ours) = (Vec::new(), Vec::new());
    for round in 0..rounds.get() {
        println!("round {} of {rounds}", round + 1);
        theirs.push(measure(script, &[])?);
        print_medians("playbook.sh", &theirs[round..]);
        ours.push(measure(swarmctl, ROLL)?);
        print_medians("swarmctl roll", &ours[round..]);
    }
    println!("medians");
    print_medians("playbook.sh", &theirs);
    print_medians("swarmctl roll", &ours);
    let ratio = seconds(&ours) / seconds(&theirs);
    println!("ratio {ratio:.2} (limit {LIMIT})");
    ensure!(ratio <= LIMIT, "swarmctl has taken too long");
    // A median would hide one round's outage.
    ensure!(
        ours.iter().all(|run| run.without_tolerance.is_zero() && run.lost.is_empty()),
        "swarmctl has lost a request, or left the swarm without tolerance"
    );
    Ok(())
}
