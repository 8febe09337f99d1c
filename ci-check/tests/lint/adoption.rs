//! The baseline and the config, with which an existing repository passes from its first day.

use std::fs;

use crate::project::{Project, Run, SAFE, UNSAFE};

const BASELINE: &str = "ci-check-baseline.toml";
const STEP: &str = "steps:\n  - uses: appleboy/ssh-action@v1\n";

fn adopted(files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    project.run_tool("git", &["init", "-q"]);
    project.lint_json(&["--write-baseline"]).expect(0, &[]).says("Wrote ci-check-baseline.toml");
    project
}

#[test]
fn an_entry_survives_moved_lines_and_new_versions_and_is_found_from_any_folder() {
    let project = adopted(&[("bin/\"a\".sh", UNSAFE), ("ci.yml", STEP)]);
    project.write("bin/\"a\".sh", format!("\u{FEFF}if true; then\r\n\t{UNSAFE}  \r\nfi\r\n"));
    project.write("ci.yml", format!("name: a\n{}", STEP.replace("v1", "v2")));
    project.lint_json(&[]).expect(0, &[]).says("besides 2 in ci-check-baseline.toml");
    Run::of(project.ci_check().current_dir(project.path("bin")).args([
        "lint",
        "--format=json",
        ".",
    ]))
    .expect(0, &[]);
}

#[test]
fn an_entry_excuses_no_new_copy() {
    let project = adopted(&[("a.sh", UNSAFE)]);
    project.write("a.sh", format!("{UNSAFE}\n{UNSAFE}\n"));
    project.write("b.sh", UNSAFE);
    project.lint_json(&[]).expect(1, &["a.sh:2 strict-off", "b.sh:1 strict-off"]);
    project.write("a.sh", UNSAFE.replace("web", "database"));
    project
        .lint_json(&["a.sh"])
        .expect(1, &["a.sh:1 strict-off", "ci-check-baseline.toml:4 baseline-stale"]);
}

#[test]
fn an_entry_is_stale_only_if_its_file_was_checked() {
    let project = adopted(&[("a.sh", UNSAFE), ("old/b.sh", UNSAFE), ("c.yml", STEP)]);
    project.write("ci-check.toml", "exclude = ['old/']");
    project.lint_json(&[]).expect(0, &[]);
    fs::remove_file(project.path("ci-check.toml")).unwrap();
    fs::remove_file(project.path("old/b.sh")).unwrap();
    project.lint_json(&["a.sh"]).expect(0, &[]);
    project.lint_json(&["--exclude", "old/"]).expect(0, &[]);
    project.write("c.yml", format!("{STEP}[\n"));
    project.lint_json(&[]).expect(2, &["ci-check-baseline.toml:6 baseline-stale"]).says("c.yml");

    project.write("c.yml", STEP);
    project.write("a.sh", SAFE);
    project.lint_json(&["--write-baseline", "a.sh"]).expect(0, &[]);
    project.lint_json(&[]).expect(1, &["ci-check-baseline.toml:5 baseline-stale"]);
}

#[test]
fn a_baseline_of_version_1_keeps_its_meaning() {
    let entry = r#"{ path = "a.sh", rule = "strict-off", fingerprint = "0ea8486626fd9b81" }"#;
    let project = Project::with(&[
        ("a.sh", UNSAFE),
        (BASELINE, &format!("version = 1\nfindings = [{entry}]")),
    ]);
    project.lint_json(&[]).expect(0, &[]);
}

#[test]
fn the_config_excludes_files_and_allows_rules_by_path() {
    let config = "\u{FEFF}exclude = ['old/']\r\n[[allow]]\r\npaths = ['test/']\r\nrules = \
                  ['Strict-Off']\r\nreason = 'VMs'\r\n";
    let project = Project::with(&[
        ("ci-check.toml", config),
        ("a.sh", UNSAFE),
        ("old/b.sh", UNSAFE),
        ("test/c.sh", UNSAFE),
        ("test/d.yml", STEP),
    ]);
    project.lint_json(&[]).expect(1, &["a.sh:1 strict-off", "test/d.yml:2 action-unpinned"]);
    project.lint_json(&["old/b.sh", "test/c.sh"]).expect(1, &["old/b.sh:1 strict-off"]);
}

#[test]
fn no_exceptions_forbids_the_baseline_and_the_config() {
    let project =
        adopted(&[("a.sh", UNSAFE), ("b.sh", UNSAFE), ("ci-check.toml", "exclude = ['b.sh']")]);
    project.lint_json(&["--no-exceptions"]).expect(
        1,
        &[
            "a.sh:1 strict-off",
            "b.sh:1 strict-off",
            "ci-check-baseline.toml:1 exception-forbidden",
            "ci-check.toml:1 exception-forbidden",
        ],
    );
}

#[test]
fn a_faulty_config_or_baseline_is_refused_with_its_line() {
    let allow = |rest| format!("[[allow]]\npaths = ['a']\n{rest}");
    for (name, text, cause) in [
        ("ci-check.toml", "\nexcludes = []".into(), "ci-check.toml:2: unknown field `excludes`"),
        (
            "ci-check.toml",
            allow("rules = ['strict']\nreason = 'a'"),
            ":3: this names the unknown rule",
        ),
        ("ci-check.toml", allow("rules = []\nreason = ' '"), ":4: the reason is empty"),
        ("ci-check.toml", "version = 2\nnew = 1".into(), "upgrade ci-check"),
        (BASELINE, "<<<<<<< HEAD".into(), "restore it from Git"),
    ] {
        let run = Project::with(&[("a.sh", SAFE), (name, &text)]).lint(&[]);
        assert_eq!(run.says(cause).code, 2);
    }
}

#[test]
fn sarif_fingerprints_are_distinct_and_survive_moved_lines() {
    let project = Project::with(&[("a.sh", &format!("{UNSAFE}\n{UNSAFE}\n")), ("b.sh", UNSAFE)]);
    let fingerprints = || {
        let sarif = project.lint(&["--format=sarif"]).json();
        let results = sarif["runs"][0]["results"].as_array().unwrap().iter();
        results
            .map(|it| it["partialFingerprints"]["ciCheck/v1"].as_str().unwrap().to_owned())
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = fingerprints();
    project.write("a.sh", format!("{SAFE}\n  {UNSAFE}\n\n{UNSAFE}\n"));
    assert_eq!((before.len(), fingerprints()), (3, before));
}
