//! Users' text stays text in every output.

use std::fs;

use swarmctl_lab::Lab;

use crate::support::*;

const HOSTILE: &str = "x\nFORGED \x1b[2J\u{9b}\u{202e}\u{200b} *b* [a](https://x.example) @channel";
const SHOWN: &str = r"x\nFORGED \u{1b}[2J\u{9b}\u{202e}\u{200b} *b*";

#[track_caller]
fn assert_is_text(output: &str) {
    assert!(!output.contains(['\x1b', '\u{9b}', '\u{202e}', '\u{200b}']), "{output:?}");
    assert!(!output.lines().any(|line| line.trim_start().starts_with("FORGED")), "{output}");
}

/// Runs swarmctl as an operator with a hostile name, and checks both streams.
#[track_caller]
fn run(lab: &Lab, arguments: &str) -> Ran {
    let mut command = command(lab, arguments);
    command.env("SUDO_USER", HOSTILE);
    let ran = Running::start(command).finish();
    assert_is_text(&ran.stdout);
    assert_is_text(&ran.stderr);
    ran
}

pub fn labels_reasons_and_operators_stay_text_in_every_output(lab: &Lab) {
    let word = shlex::try_quote(HOSTILE).unwrap();
    lab.exec("manager-1", &format!("docker node update --label-add zone={word} manager-3"));

    run(lab, "nodes --by-zone").exits(0).says(&format!("Zone {SHOWN}"));
    run(lab, "nodes --by-zone --format markdown").exits(0).says(r"\*b\* \[a\]");
    assert_eq!(run(lab, "nodes --format json").json()["nodes"][2]["zone"], HOSTILE);
    run(lab, "risks").exits(0).says(r"zone x\nFORGED");
    run(lab, &format!("risks {word}")).exits(0).says(r"If zone x\nFORGED");
    run(lab, "risks --format markdown").exits(0).says(r"\*b\* \[a\]");
    run(lab, "quorum").exits(1).says("several locations").says(SHOWN);
    run(lab, "quorum --format prometheus").exits(1).says("several-locations");
    run(lab, "drain worker-2 --yes").exits(1).says(&format!("manager-3 in {SHOWN}"));
    lab.exec("manager-1", "docker node update --label-add zone=fsn1 manager-3");

    run(lab, &format!("drain worker-2 --yes -v --reason {word}")).exits(0);
    run(lab, "explain worker-2").exits(0).says(&format!("reason: {SHOWN}"));
    run(lab, "explain worker-2 --format markdown").exits(0).says(r"reason: x\\nFORGED");
    assert_eq!(run(lab, "explain worker-2 --format json").json()["drain"]["reason"], HOSTILE);
    let history = run(lab, "history").exits(0).says(SHOWN).stdout;
    assert!(history.lines().all(|line| !line.starts_with("FORGED")), "{history}");
    run(lab, "history last").exits(0).says(r"| Reason | x\\nFORGED");
    assert_eq!(run(lab, "history last --format json").json()["operation"]["reason"], HOSTILE);

    let messages = lab.github().messages();
    assert_eq!(messages.iter().filter(|message| message.contains("FORGED")).count(), 2);
    for message in messages {
        assert_is_text(&message);
        assert!(
            !["*b*", "](", "://", "@channel"].iter().any(|it| message.contains(it)),
            "{message}"
        );
    }

    let lock =
        "docker config rm swarmctl-lock; echo lock | docker config create -l swarmctl.state=held";
    lab.exec("manager-1", &format!("{lock} -l swarmctl.summary={word} swarmctl-lock -"));
    // In place of a login, the host's own shell.
    let shell = format!("shift 3; exec docker exec {} bash -c \"$1\"", lab.container("manager-1"));
    fs::create_dir(lab.dir().join("bin")).unwrap();
    write_script(lab, "bin/ssh", &shell);
    let mut freeze = lab.command("sh");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/workflows/deploy-freeze.sh");
    freeze.args(["-c", r#"PATH=$PWD/bin:$PATH MANAGERS=manager-1 exec bash "$0""#, script]);
    let frozen = Running::start(freeze).finish().exits(1).says(r"frozen: x FORGED \x1b[2J\xc2\x9b");
    assert_is_text(&frozen.stdout);
}
