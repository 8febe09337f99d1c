//! The JSON fields of docs/output.md against what the commands print.

use std::collections::BTreeSet;

use swarmctl_lab::Lab;

use crate::support::*;

const PAGE: &str = include_str!("../../docs/output.md");

fn table(title: &str) -> impl Iterator<Item = Vec<&'static str>> {
    let table = PAGE.split("\n\n").find(|block| block.starts_with(&format!("| {title} |")));
    table.unwrap().lines().skip(2).map(|line| line.split('|').skip(1).collect())
}

/// The words in backticks, less the values in brackets and the remarks after a semicolon.
fn names(cell: &str) -> BTreeSet<String> {
    let outside: String = cell.split(';').next().unwrap().split(['(', ')']).step_by(2).collect();
    outside.split('`').skip(1).step_by(2).map(String::from).collect()
}

pub fn each_command_prints_exactly_the_documented_fields(lab: &Lab) {
    let fields = |arguments: &str| -> BTreeSet<String> {
        let document = swarmctl(lab, &format!("{arguments} --format json")).json();
        document.as_object().unwrap().keys().cloned().collect()
    };
    let of_changes = table("Field").flat_map(|row| names(row[0])).collect();
    assert_eq!(fields("drain worker-1 --dry-run"), of_changes);

    let mut count = 0;
    // Terraform pins this lab's keys, and it has no backup, so these two have tests of their own.
    let is_elsewhere =
        |command: &str| command.contains("keys trust") || command.contains("--rehearse");
    for row in table("Command").filter(|row| !is_elsewhere(row[0])) {
        let command = row[0].split('`').nth(1).unwrap();
        let more = match command {
            "init" => "--dry-run --identity-file operator_key --repository lab/app",
            "keys push" => "--dry-run",
            "explain" => "worker-1",
            _ => "",
        };
        assert_eq!(fields(&format!("{command} {more}")), names(row[1]), "{command}");
        count += 1;
    }
    assert!(count >= 9, "only {count} commands were found");
}
