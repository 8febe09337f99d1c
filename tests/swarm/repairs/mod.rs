//! Broken swarms, and an operator who only follows the hints.

mod addresses;
mod certificates;
mod hosts;
mod panel;
mod unattended;

use std::collections::BTreeMap;
use std::ops::Deref;

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const MOST_COMMANDS: usize = 6;
const STOP: &str = "systemctl stop docker.socket docker; cd /var/lib/docker/swarm";
const START: &str = "systemctl reset-failed; systemctl start docker || true";

/// A lab with a secret and a volume on each host, and what it had while it was well.
struct Ward {
    lab: Lab,
    stored: String,
    ids: BTreeMap<String, String>,
}

impl Deref for Ward {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

/// The first swarmctl command of the first hint.
fn first_hinted(ran: &Ran) -> Option<String> {
    let lines = ran.stdout.lines().chain(ran.stderr.lines());
    let mut hints = lines.filter(|line| line.trim_start().starts_with("hint:"));
    let (_, rest) = hints.find_map(|hint| hint.split_once("swarmctl "))?;
    rest.split([';', '`']).next().map(String::from)
}

impl Ward {
    fn new(managers: usize, workers: usize) -> Self {
        Self::of(Lab::bare(managers, workers))
    }

    fn of(lab: Lab) -> Self {
        prepare_for_disaster(&lab);
        for host in lab.hosts() {
            lab.exec(host, "docker volume create kept");
        }
        swarmctl(&lab, "quorum").exits(0);
        let ids = lab.nodes().into_iter().map(|node| (node.hostname, node.id)).collect();
        Self { stored: stored(&lab), ids, lab }
    }

    /// Runs the script in the swarm folder, while Docker is stopped.
    fn spoil(&self, host: &str, script: &str) {
        self.exec(host, &format!("{STOP}; {script}; {START}"));
    }

    #[track_caller]
    fn await_cause(&self, cause: &str) -> Ran {
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            let ran = swarmctl(self, "quorum");
            if ran.has(cause) || std::time::Instant::now() > deadline {
                return ran.says(cause);
            }
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
    }

    /// Every command that looks names the cause and the same next command.
    #[track_caller]
    fn assert_agreed(&self, cause: &str, command: &str) {
        self.await_cause(cause).says(command);
        for look in ["nodes", "health", "doctor"] {
            swarmctl(self, look).says(cause).says(command);
        }
    }

    /// Starts at `quorum`, and returns the commands that it took.
    #[track_caller]
    fn follow_hints(&self) -> Vec<String> {
        let (mut ran, mut taken) = (swarmctl(self, "quorum"), Vec::new());
        while let Some(next) = first_hinted(&ran) {
            println!("{}{}$ swarmctl {next}", ran.stdout, ran.stderr);
            assert!(taken.len() < MOST_COMMANDS, "the hints lead to no end: {taken:?}");
            ran = swarmctl(self, &format!("{next} --yes"));
            taken.push(next);
            if ran.code == Some(0) {
                println!("{}{}", ran.stdout, ran.stderr);
                ran = swarmctl(self, "quorum");
            }
        }
        ran.exits(0);
        taken
    }

    /// Only the hosts in `rejoined` have another node ID than they had.
    #[track_caller]
    fn assert_whole(&self, rejoined: &[&str]) {
        assert_eq!(managers(self), self.managers());
        assert_eq!(self.nodes().len(), self.ids.len());
        for node in self.nodes() {
            let host = &node.hostname;
            assert_eq!(node.state, "ready", "{host}");
            assert_eq!(node.id != self.ids[host], rejoined.contains(&&**host), "the ID of {host}");
            self.exec(host, "docker volume inspect kept; ! ls -d /var/lib/docker/swarm.*");
        }
        assert_eq!(stored(self), self.stored);
        assert!(is_writable(self, "manager-1"));
        wait_until("the swarm is healthy", PATIENCE, || swarmctl(self, "health").code == Some(0));
    }
}
