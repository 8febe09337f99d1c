//! On a terminal, a refusal that flags would lift becomes questions.

use swarmctl_lab::Lab;

use crate::support::*;

#[test]
#[ignore = "slow"]
fn one_round_of_questions_reboots_a_sole_manager_and_yes_answers_none_of_them() {
    let lab = Lab::bare(1, 1);
    configure(&lab, "cluster.stand_ins = []");
    place_on(&lab, "manager-1", "db", "--mount source=rows,target=/data", SLEEP);
    let (boot, roll) = (lab.boot_id("manager-1"), "roll manager-1 --reboot always");
    let typing = |line: &str, typed| Running::start(on_terminal(&lab, line, typed)).finish();
    let flags = ["--stand-in worker-1", "--grow-from-one", "--accept-outage db"];

    let in_a_script = swarmctl(&lab, &format!("{roll} --yes")).exits(1);
    let in_a_script = flags.into_iter().fold(in_a_script, Ran::says);
    assert!(!in_a_script.stderr.contains("Accept that?"), "{}", in_a_script.stderr);

    let as_json = typing(&format!("{roll} --format json"), "y\ny\ny\ny\n").exits(1);
    assert!(!as_json.stdout.contains("Accept that?"), "{}", as_json.stdout);

    let by_default = typing(&format!("{roll} --yes"), "y\ny\n\n").exits(1);
    assert_eq!(by_default.stdout.matches("Accept that?").count(), 3, "{}", by_default.stdout);
    assert_eq!(lab.boot_id("manager-1"), boot);

    let accepted = typing(roll, "y\ny\ny\ny\n")
        .exits(0)
        .says("the service db may be down")
        .says("Rolled manager-1")
        .says(&format!("in a script: swarmctl {roll} {}", flags.join(" ")));
    assert_eq!(accepted.stdout.matches("Nothing was changed.").count(), 1, "{}", accepted.stdout);
    assert_ne!(lab.boot_id("manager-1"), boot);
    swarmctl(&lab, "history last").exits(0).says("--accept-outage db --grow-from-one");
    swarmctl(&lab, &format!("{roll} {} --dry-run", flags.join(" "))).exits(0);
}
