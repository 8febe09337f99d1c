//! Whole runs as an operator sees them: the exit code and both streams, with volatile values
//! masked. After an intended change:
//! `INSTA_UPDATE=always cargo test --workspace --test swarm -- --ignored snapshots`.

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

fn transcript(lab: &Lab, commands: &[&str]) -> String {
    let run = |arguments: &&str| {
        let Ran { code, stdout, stderr } = swarmctl(lab, arguments);
        let code = code.unwrap();
        format!(
            "$ swarmctl {arguments}\nexit code: {code}\n-- stdout\n{stdout}-- stderr\n{stderr}\n"
        )
    };
    let text: String = commands.iter().map(run).collect();
    masked(&text.replace(&lab.dir().display().to_string(), "[LAB]"))
}

/// In place of the lab's own services, which the scheduler may put anywhere.
fn place_services(lab: &Lab) {
    docker(lab, "docker service rm api web");
    place_on(lab, "manager-2", "careful", "--update-order start-first", SLEEP);
    place_on(lab, "manager-2", "plain", "", SLEEP);
    let pinned = "--constraint node.hostname==worker-2 --mount src=rows,dst=/data";
    docker(lab, &format!("{CREATE} --name db {pinned} {SLEEP}"));
    await_running(lab, "db");
    wait_until("only these services' tasks are left", PATIENCE, || {
        let tasks = docker(lab, "docker node ps $(docker node ls -q) -q | sort -u | wc -l");
        tasks == "8"
    });
}

#[test]
#[ignore = "slow"]
fn plans_reports_and_refusals_read_as_they_did() {
    let lab = Lab::start();
    place_services(&lab);
    encrypt_backups_to_the_operator(&lab);
    swarmctl(&lab, "keys pull").exits(0);

    let groups: [(&str, &[&str]); 4] = [
        (
            "plans",
            &[
                "replace manager-2 --dry-run",
                "replace worker-2 --accept-outage db --discard-data rows --dry-run",
                "drain worker-2 --accept-outage db --dry-run",
                "activate worker-1 --rebalance --dry-run",
                "retire worker-2 --dry-run",
                "managers 5 worker-1 worker-2 --dry-run",
                "backup manager-3 --dry-run",
                "failover --dry-run",
                "keys push --dry-run",
            ],
        ),
        ("reports", &["quorum", "nodes", "explain worker-2", "keys show", "history"]),
        (
            "json",
            &[
                "replace manager-2 --dry-run --format json",
                "drain worker-2 --dry-run --format json",
                "quorum --format json",
                "explain worker-2 --format json",
            ],
        ),
        (
            "refusals",
            &[
                "replace worker-2 --yes",
                "replace manager-2 --dead manager-2 --yes",
                "replace manger-2 --yes",
                "retire manager-3 --yes",
                "managers 5 --yes",
                "drain worker-1",
                "dr --yes",
                "resume --yes",
            ],
        ),
    ];
    for (name, commands) in groups {
        insta::assert_snapshot!(name, transcript(&lab, commands));
    }
}
