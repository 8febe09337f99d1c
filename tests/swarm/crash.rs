//! Stopping swarmctl at the worst moments.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;
use swarmctl_lab::github_stand_in::RunSpec;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const STEPS: [&str; 11] = [
    "s drain manager",
    "s promote the stand-in",
    "s demote manager",
    "s leave the swarm",
    "s remove manager",
    "s apply the Terraform plan",
    "s push the host keys",
    "s restore the labels",
    "s promote manager",
    "s demote worker",
    "s dispatch the",
];

/// Runs swarmctl under another host name and with no local state, as on a colleague's laptop.
fn from_another_machine(lab: &Lab, arguments: &str) -> Running {
    fs::remove_dir_all(lab.dir().join("state")).unwrap();
    let mut command = lab.command("unshare");
    command.args([
        "--uts",
        "sh",
        "-c",
        &format!("hostname laptop && exec \"$0\" {arguments}"),
        env!("CARGO_BIN_EXE_swarmctl"),
    ]);
    Running::start(command)
}

/// Kills swarmctl `delay` after it first starts each step. Returns the steps that it died in, and
/// all that the runs have printed.
fn kill_at_each_step(lab: &Lab, target: &str, delay: Duration) -> (BTreeSet<&'static str>, Ran) {
    let (before, dispatched) = (Before::of(lab), dispatches(lab));
    log_applies(lab);
    let (mut killed_at, mut printed) = (BTreeSet::new(), String::new());
    let mut running = Running::start(command(lab, &format!("replace {target} --yes")));
    while let Some(line) = running.line() {
        if line.contains("waiting for the verification run to appear") {
            // The kill fell between the intent and the request, so the hint is to start it by hand.
            lab.github().add_run(
                "verify-host-keys.yml",
                RunSpec { event: "workflow_dispatch".into(), ..RunSpec::succeeded() },
            );
        }
        let Some(step) =
            STEPS.into_iter().find(|step| line.contains(step) && killed_at.insert(*step))
        else {
            continue;
        };
        thread::sleep(delay);
        running.signal(Signal::KILL);
        let killed = running.finish();
        assert_eq!(killed.code, None);
        printed.extend([killed.stdout, killed.stderr]);
        wait_until("the cluster takes a write", PATIENCE, || is_writable(lab, "manager-3"));
        running = if step.contains("apply") {
            from_another_machine(lab, "resume --yes")
        } else {
            Running::start(command(lab, "resume --yes"))
        };
    }
    let last = running.finish().exits(0).says(&format!("Replaced {target}"));

    before.assert_replaced(lab, &[target]);
    assert_eq!(keys_made(lab), 1, "{}", applies(lab));
    assert!(dispatches(lab) <= dispatched + 1);
    (killed_at, Ran { stderr: printed + &last.stderr, ..last })
}

pub fn killed_as_each_step_starts_it_resumes_and_rotates_once(lab: &Lab) {
    assert_eq!(kill_at_each_step(lab, "manager-2", Duration::ZERO).0, STEPS.into());
}

pub fn killed_inside_each_step_on_the_leader_without_a_stand_in_it_resumes_and_rotates_once(
    lab: &Lab,
) {
    configure(lab, "cluster.stand_ins = []");
    // A token baked into the server's first boot would be the old one.
    lab.exec("manager-1", "docker swarm join-token --rotate worker");
    assert_eq!(lab.leader(), "manager-1");

    let (killed_at, runs) = kill_at_each_step(lab, "manager-1", Duration::from_millis(40));

    assert!(killed_at.len() >= 6);
    runs.says("EXPOSED").says("the swarm cannot lose a manager now");
}

pub fn ctrl_c_lets_terraform_stop_cleanly_and_a_stale_output_is_not_published(lab: &Lab) {
    let before = Before::of(lab);
    log_applies(lab);
    // This output hangs on a dependent that swarmctl is told to leave alone.
    let stale = "resource \"terraform_data\" \"copy\" { input = module.swarm.manager_host_keys }
                 output \"copied\" { value = terraform_data.copy.output }";
    fs::write(lab.terraform_dir().join("stale.tf"), stale).unwrap();
    lab.terraform(&["apply", "-auto-approve"]);
    configure(lab, "terraform.key_outputs = ['copied']");
    configure(lab, "terraform.leave = ['terraform_data.copy']");
    let old_key = lab.host_key("manager-2");

    let running = Running::start(command(lab, "replace manager-2 --yes"));
    wait_until("Terraform is destroying", PATIENCE, || applies(lab).contains("Destroying"));
    running.signal(Signal::INT);
    running
        .finish()
        .exits(1)
        .says("error: interrupted")
        .says("until the new key is pushed")
        .says("swarmctl resume");

    assert!(applies(lab).contains("Interrupt received"), "{}", applies(lab));
    assert!(!lab.terraform_dir().join(".terraform.tfstate.lock.info").exists());
    assert_eq!(lock_state(lab), "parked");
    let resumed = swarmctl(lab, "resume --yes").exits(0);
    assert!(!lab.secret().contains(&old_key));
    let copied = lab.terraform(&["output", "copied"]);
    assert!(copied.contains(&old_key), "the output is not stale: {copied}\n{}", resumed.stderr);
    before.assert_replaced(lab, &["manager-2"]);
    assert_eq!(keys_made(lab), 1);
}

pub fn plan_files_are_private_removed_on_exit_and_swept_after_a_kill(lab: &Lab) {
    let noting = r#"for word; do case $word in -out=*) dirname "${word#-out=}" >../plans ;; esac; done
                    exec terraform "$@""#;
    write_script(lab, "noting", noting);
    configure(lab, "terraform.command = './noting'");
    let folder = || PathBuf::from(fs::read_to_string(lab.dir().join("plans")).unwrap().trim());

    let mut running = Running::start(command(lab, "replace manager-2 --yes"));
    running.until("s starting to replace manager-2").signal(Signal::STOP);
    let killed = folder();
    swarmctl(lab, "keys show").exits(0);
    assert!(killed.join("manager-2.tfplan").exists(), "a live process keeps its plans");
    assert_eq!(killed.metadata().unwrap().mode() & 0o777, 0o700);
    running.signal(Signal::KILL);
    running.finish();

    from_another_machine(lab, "abort --yes").finish().exits(0);
    assert!(!killed.exists());
    swarmctl(lab, "replace manager-2 --dry-run").exits(0);
    assert!(folder() != killed && !folder().exists());
}
