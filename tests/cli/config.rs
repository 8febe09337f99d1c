//! Mistakes in the config and on the command line.

use crate::{CONFIG, run};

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
        ("id = ", "id\u{a0}= ", "hint: that line holds U+00A0"),
        ("\"abc123\"", "“abc123”", "hint: that line holds U+201C"),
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
        (
            "[terraform]",
            "[failover]\nafter = '-2m'\n[terraform]",
            "`failover.after` must be from zero",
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
fn a_hint_keeps_the_config_that_was_typed() {
    let arguments = ["--config", "../swarmctl.toml", "nodes", "--format", "prometheus"];
    let (_, stderr) = run(CONFIG, &arguments);
    assert!(stderr.contains("hint: swarmctl --config ../swarmctl.toml quorum"), "{stderr}");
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
