//! Mistakes in the config and on the command line. None of these reaches any host.
#![cfg(test)]

use std::fs;

use assert_cmd::Command;
use tempfile::TempDir;

const CONFIG: &str = r#"version = 1
state_dir = "state"

[cluster]
id = "abc123"

[terraform]
command = "false"

[github]
repository = "acme/app"
api_url = "http://127.0.0.1:9"

[nodes.manager-1]
role = "manager"
host = "127.0.0.1"
server = "server[0]"
key = "key[0]"

[nodes.worker-1]
role = "worker"
host = "127.0.0.2"
server = "server[1]"
key = "key[1]"
"#;

/// Runs in a folder below the config's, and returns the exit code and stderr.
fn run(config: &str, arguments: &[&str]) -> (i32, String) {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("swarmctl.toml"), config).unwrap();
    fs::create_dir(dir.path().join("below")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_swarmctl"));
    let output = command
        .args(arguments)
        .env_remove("SWARMCTL_CONFIG")
        .current_dir(dir.path().join("below"))
        .output()
        .unwrap();
    assert!(!dir.path().join("state").exists());
    let stderr = String::from_utf8(output.stderr).unwrap();
    (output.status.code().unwrap(), stderr.replace(&format!("{}/", dir.path().display()), ""))
}

#[test]
fn an_unknown_node_gets_the_nearest_name_however_the_config_was_saved() {
    let expected = (
        2,
        "error: no node named `manger-1` is configured\nhint: did you mean `manager-1`?\n"
            .to_owned(),
    );
    let saved = [
        CONFIG.into(),
        CONFIG.replace('\n', "\r\n"),
        format!("\u{feff}{CONFIG}"),
        CONFIG.replace('\n', "  \n\n"),
        CONFIG.replace("\"manager\"", "\"Manager\""),
    ];
    for config in saved {
        assert_eq!(run(&config, &["replace", "manger-1"]), expected, "{config:?}");
    }
}

#[test]
fn a_bad_config_names_the_key_or_the_line() {
    for (from, to, expected) in [
        ("command =", "comand =", "line 8: unknown field `comand`"),
        ("command =", "comand =", "hint: did you mean `command`?"),
        ("id = \"abc123\"", "id = 7", "line 5, key `id`: invalid type"),
        ("id = \"abc123\"", "", "missing field `id`"),
        ("version = 1", "version = 2", "hint: upgrade swarmctl"),
        ("server[1]", "server[0]", "`nodes.worker-1` and `nodes.manager-1` both name `server[0]`"),
        ("127.0.0.2", "*", "`nodes.worker-1.host` is not an address"),
        ("http://127.0.0.1:9", "http://github.example", "`github.api_url` is not an https URL"),
        ("[terraform]", "stand_ins = ['worker1']\n[terraform]", "hint: did you mean `worker-1`?"),
        (
            "[terraform]",
            "[timeouts]\njoin = '0s'\n[terraform]",
            "`timeouts.join` must be above zero",
        ),
        ("[terraform]", "[timeouts]\njoin = 'soon'\n[terraform]", "line 8, key `join`"),
    ] {
        let (code, stderr) = run(&CONFIG.replace(from, to), &["replace", "manager-1"]);
        assert!(
            code == 2 && stderr.starts_with("error: swarmctl.toml: ") && stderr.contains(expected),
            "{to}: {stderr}"
        );
    }
}

#[test]
fn a_token_pasted_into_the_config_is_not_repeated() {
    for pasted in ["token = \"ghp_abcdef\"", "deploy_workflows = \"ghp_abcdef\""] {
        let (code, stderr) =
            run(&CONFIG.replace("[github]", &format!("[github]\n{pasted}")), &["keys", "show"]);
        assert!(
            code == 2 && stderr.contains("line 11") && !stderr.contains("ghp_abcdef"),
            "{stderr}"
        );
    }
}

#[test]
fn oversized_and_deeply_nested_configs_are_refused() {
    let (code, stderr) = run(&format!("{CONFIG}#{}", "x".repeat(1 << 20)), &["keys", "show"]);
    assert!(code == 2 && stderr.contains("limit of 1 MiB"), "{stderr}");
    assert_eq!(run(&format!("a = {}", "[".repeat(100_000)), &["keys", "show"]).0, 2);
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    assert!(run(CONFIG, &["replace", "\u{1b}[2Jx"]).1.contains("`\\u{1b}[2Jx`"));
}

#[test]
fn keys_that_cannot_be_read_are_not_reported_as_fine() {
    let (code, stderr) = run(CONFIG, &["keys", "show"]);
    assert!(code == 2 && stderr.contains("`false show` failed"), "{stderr}");
}

#[test]
fn a_journal_of_format_1_opens_past_a_line_that_was_cut_short() {
    let journal = include_str!("../stored/journal-1.jsonl");
    let stored: serde_json::Value = serde_json::from_str(journal).unwrap();
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("swarmctl.toml"), CONFIG).unwrap();
    fs::create_dir(dir.path().join("state")).unwrap();
    fs::write(dir.path().join("state/journal.jsonl"), format!("{}\r\n{journal}", &journal[..90]))
        .unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_swarmctl"));
    let output = command
        .args(["history", "last"])
        .env_remove("SWARMCTL_CONFIG")
        .current_dir(&dir)
        .output()
        .unwrap();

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

#[test]
fn completions_and_man_pages_need_no_config() {
    let dir = TempDir::new().unwrap();
    let script = r#"set -e
        "$0" man man1
        source <("$0" completions bash)
        COMP_WORDS=(swarmctl replace --dry) COMP_CWORD=2
        _swarmctl swarmctl --dry replace
        echo "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    bash.args(["-c", script, env!("CARGO_BIN_EXE_swarmctl")]).current_dir(&dir);

    bash.assert().success().stdout("--dry-run\n");
    let page = fs::read_to_string(dir.path().join("man1/swarmctl-keys-push.1")).unwrap();
    assert!(page.contains(r"swarmctl keys push \-\-dry\-run"), "{page}");
}
