//! Replaces manager-2 in a fresh lab, and checks the result without swarmctl's help.

use std::collections::BTreeMap;
use std::env;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use swarmctl_lab::{Lab, MANAGERS, Node, Options};

const TARGET: &str = "manager-2";

#[derive(PartialEq)]
struct Identity {
    node_id: String,
    fingerprint: String,
    labels: BTreeMap<String, String>,
}

pub fn run() -> Result<()> {
    eprintln!("lab: starting three managers and two workers");
    let has_terraform =
        Command::new("terraform").arg("version").env("CHECKPOINT_DISABLE", "1").output().is_ok();
    let terraform = if has_terraform { "terraform" } else { "tofu" };
    let lab = Lab::start_with(Options { terraform, ..Options::default() });
    let before = show(&lab, "Before");

    println!("\n$ swarmctl replace {TARGET} --yes");
    let status = lab
        .command(env::current_exe()?.with_file_name("swarmctl"))
        .args(["replace", TARGET, "--yes"])
        .status()
        .map_err(|error| anyhow!("cannot run swarmctl: {error}\nhint: run `make demo`"))?;
    ensure!(status.success(), "swarmctl failed ({status})");

    let after = show(&lab, "After");
    let (old, new) = (&before[TARGET], after.get(TARGET).context("the new node is missing")?);
    let untouched = |host: &&str| *host == TARGET || before.get(*host) == after.get(*host);
    let nodes = lab.nodes();
    let in_raft = nodes.iter().filter(|node| node.reachability.is_some());
    let healthy = in_raft
        .map(|node| (node.hostname.as_str(), node.reachability.as_deref()))
        .eq(MANAGERS.map(|host| (host, Some("reachable"))));
    let secret = lab.secret();
    let checks = [
        ("manager-2 has a new node ID", old.node_id != new.node_id),
        ("manager-2 has a new host key", old.fingerprint != new.fingerprint),
        ("manager-2 has its old labels", old.labels == new.labels),
        ("manager-1 and manager-3 are untouched", MANAGERS.iter().all(untouched)),
        ("exactly the three managers are in Raft, all reachable", healthy),
        ("a plain `terraform plan` replaces no server", lab.planned_replacements().is_empty()),
        (
            "OpenSSH with the decrypted secret logs in to all three",
            MANAGERS.iter().all(|host| lab.ssh_login(host, &secret)),
        ),
    ];
    println!("\nChecks");
    for (claim, holds) in checks {
        println!("  {:<6} {claim}", if holds { "ok" } else { "FAILED" });
    }
    ensure!(checks.iter().all(|(_, holds)| *holds), "the demo's checks failed");
    Ok(())
}

fn show(lab: &Lab, title: &str) -> BTreeMap<String, Identity> {
    println!("\n{title}");
    let mut identities = BTreeMap::new();
    for node in lab.nodes() {
        let Node { id, hostname, state, labels, .. } = node;
        let fingerprint = lab.fingerprint(&hostname);
        let raft = if node.leader { "leader" } else { node.reachability.as_deref().unwrap_or("-") };
        let pairs: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        println!(
            "  {hostname:<9}  {id:.12}  {state}  {raft:<9}  {fingerprint:.23}  {}",
            pairs.join(",")
        );
        identities.insert(hostname, Identity { node_id: id, fingerprint, labels });
    }
    identities
}
