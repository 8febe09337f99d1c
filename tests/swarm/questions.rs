//! On a terminal, a refusal that flags would lift becomes questions.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;
use std::thread;

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

/// Types what `answer` gives once each question is on the screen. All output arrives on stdout.
fn answering(lab: &Lab, arguments: &str, answer: impl FnMut() -> &'static str) -> Ran {
    typing_ahead(lab, arguments, "", answer)
}

fn typing_ahead(
    lab: &Lab,
    arguments: &str,
    typed: &str,
    mut answer: impl FnMut() -> &'static str,
) -> Ran {
    let line = format!("'{}' {arguments}", env!("CARGO_BIN_EXE_swarmctl"));
    let mut script = lab.command("timeout");
    script.args(["900", "script", "-qec", &line, "/dev/null"]).env("TERM", "dumb");
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, mut screen) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    keyboard.write_all(typed.as_bytes()).unwrap();
    let (mut shown, mut byte) = (Vec::new(), [0]);
    while screen.read(&mut byte).unwrap() == 1 {
        shown.extend(byte);
        if shown.ends_with(b"[y/N] ") {
            keyboard.write_all(answer().as_bytes()).unwrap();
        }
    }
    let (code, stdout) = (child.wait().unwrap().code(), String::from_utf8(shown).unwrap());
    Ran { code, stdout, stderr: String::new() }
}

#[test]
#[ignore = "slow"]
fn one_round_of_questions_reboots_a_sole_manager_and_yes_answers_none_of_them() {
    let lab = Lab::bare(1, 1);
    configure(&lab, "cluster.stand_ins = []");
    place_on(&lab, "manager-1", "db", "--mount source=rows,target=/data", SLEEP);
    let (boot, roll) = (lab.boot_id("manager-1"), "roll manager-1 --reboot always");
    let typing = |line: &str, typed| Running::start(on_terminal(&lab, line, typed)).finish();
    let flags = ["--no-stand-in", "--accept-outage db"];

    let in_a_script = swarmctl(&lab, &format!("{roll} --yes")).exits(1);
    let in_a_script = flags.into_iter().fold(in_a_script, Ran::says);
    assert!(!in_a_script.stderr.contains("Accept that?"), "{}", in_a_script.stderr);

    let as_json = typing(&format!("{roll} --format json"), "y\ny\ny\ny\n").exits(1);
    assert!(!as_json.stdout.contains("Accept that?"), "{}", as_json.stdout);

    let typed_ahead =
        typing_ahead(&lab, roll, "y\ny\ny\ny\n", || "\n").exits(1).says("Not accepted.");
    // The stand-in is declined, and then the outage in its place.
    assert_eq!(typed_ahead.stdout.matches("Accept that?").count(), 2, "{}", typed_ahead.stdout);

    let mut answers = ["\n", "y\r\ny\ny\n", "\n"].into_iter();
    let by_default = answering(&lab, &format!("{roll} --yes"), || answers.next().unwrap()).exits(1);
    assert_eq!(by_default.stdout.matches("Accept that?").count(), 3, "{}", by_default.stdout);
    assert_eq!(lab.boot_id("manager-1"), boot);

    let editing = || {
        let text = fs::read_to_string(lab.config_path()).unwrap();
        fs::write(lab.config_path(), text + "# Edited.\n").unwrap();
        "y\n"
    };
    answering(&lab, roll, editing).exits(1).says("the config file has changed");
    assert_eq!(lab.boot_id("manager-1"), boot);

    let mut answers = ["n\n", "y\n", "y\n", "y\n"].into_iter();
    let accepted = answering(&lab, roll, || answers.next().unwrap())
        .exits(0)
        .says("db may be down, and swarmctl does not wait")
        .says("Rolled manager-1")
        .says(&format!("in a script: swarmctl {roll} {}", flags.join(" ")));
    assert_eq!(accepted.stdout.matches("Nothing was changed.").count(), 1, "{}", accepted.stdout);
    assert_ne!(lab.boot_id("manager-1"), boot);
    swarmctl(&lab, "history last").exits(0).says("--accept-outage db --no-stand-in");
    swarmctl(&lab, &format!("{roll} {} --dry-run", flags.join(" "))).exits(0);
}

#[test]
#[ignore = "slow"]
fn an_answer_at_a_stop_goes_on_with_that_operation_and_no_other() {
    let lab = Lab::bare(1, 2);
    let label = |change: &str| docker(&lab, &format!("docker node update {change} worker-2"));
    let has = |host: &str, file: &str| lab.try_exec(host, &format!("test -e /root/{file}")).is_ok();
    // The roll of worker-1 waits until worker-2 has a label that stops it there.
    let roll = "roll --reboot never --yes --run 'touch /root/ours; until [ -e /root/go ]; do sleep \
                0.2; done' -- worker-1 worker-2";
    let stopping = |answer: &(dyn Fn() -> &'static str + Sync)| {
        label("--label-add swarmctl.do-not-disrupt=false");
        lab.exec("worker-1", "rm -f /root/ours /root/go");
        lab.exec("worker-2", "touch /root/go");
        thread::scope(|scope| {
            let ran = scope.spawn(|| answering(&lab, roll, answer));
            wait_until("the command runs on worker-1", PATIENCE, || has("worker-1", "ours"));
            label("--label-add swarmctl.do-not-disrupt=true");
            lab.exec("worker-1", "touch /root/go");
            ran.join().unwrap()
        })
    };

    let meanwhile = || {
        swarmctl(&lab, "abort --yes").exits(0);
        let theirs = "roll worker-1 --reboot never --yes --run 'echo >>/root/theirs; false'";
        swarmctl(&lab, theirs).exits(1);
        "y\n"
    };
    let refused = stopping(&meanwhile).exits(1).says("while you were asked");
    assert!(!refused.stdout.contains("Continuing"), "{}", refused.stdout);
    assert!(!has("worker-2", "ours"));
    swarmctl(&lab, "abort --yes").exits(0);

    stopping(&|| "y\n")
        .exits(0)
        .says("-- worker-1 worker-2; when it has stopped: swarmctl resume --disrupt worker-2");
    assert!(has("worker-2", "ours"));

    answering(&lab, "drain -- worker-2", || "y\n")
        .exits(0)
        .says("in a script: swarmctl drain --disrupt worker-2 -- worker-2");
}
