//! Files that earlier versions wrote.

use std::fs;

use tempfile::TempDir;

use crate::{CONFIG, swarmctl_in};

#[test]
fn a_journal_of_format_1_opens_past_a_line_that_was_cut_short() {
    let journal = include_str!("../stored/journal-1.jsonl");
    let stored: serde_json::Value = serde_json::from_str(journal).unwrap();
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("swarmctl.toml"), CONFIG).unwrap();
    fs::create_dir(dir.path().join("state")).unwrap();
    fs::write(dir.path().join("state/journal.jsonl"), format!("{}\r\n{journal}", &journal[..90]))
        .unwrap();

    let output = swarmctl_in(dir.path()).args(["history", "last", "--local"]).output().unwrap();

    let (report, work) =
        (String::from_utf8(output.stdout).unwrap(), &stored["operation"]["done"][0]);
    assert!(
        report.contains("| Status | done |") && report.contains("| Reason | kernel upgrade |"),
        "{report}"
    );
    for fact in [
        &work["old"]["node_id"],
        &work["new_node_id"],
        &work["new_fingerprint"],
        &work["plans"][0]["hash"],
        &work["verified_by"]["url"],
    ] {
        assert!(report.contains(fact.as_str().unwrap()), "{fact} is not in {report}");
    }
    assert!(String::from_utf8(output.stderr).unwrap().contains("line 1 of"));
}
