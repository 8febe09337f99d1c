//! Replacements that go through.

use std::fs;
use std::process::Stdio;

use swarmctl_lab::github_stand_in::RunSpec;
use swarmctl_lab::{Lab, SECRET, Scope};

use crate::support::*;

pub fn a_follower_is_replaced_announced_verified_and_audited(lab: &Lab) {
    let before = Before::of(lab);
    let extra = format!("build.example {}", lab.host_key("worker-2"));
    configure(
        lab,
        &format!(
            r#"keys.extra_lines = ["{extra}"]
               keys.distribute = ["sh", "-c", "cat >distributed"]
               checks.after.raft = ["touch", "checked-{{name}}"]"#
        ),
    );
    let token = lab.exec("manager-1", "docker swarm join-token -q worker");

    let mut running = Running::start(command(
        lab,
        "replace manager-2 --yes -vv --format json --reason 'new <!channel> kernel'",
    ));
    running.until("s drain manager-2");
    assert_eq!(lock_state(lab), "held");
    let unchecked = lab
        .github()
        .add_run("deploy.yml", RunSpec::succeeded().ago(jiff::SignedDuration::from_hours(1)));
    running.until("s apply the Terraform plan");
    let suspect = lab.github().add_run("deploy.yml", RunSpec::succeeded());
    let failed_closed = lab.github().add_run("deploy.yml", RunSpec::failed());
    let ran = running.finish().exits(0).says(&format!(
        "warning: deploy run {suspect} succeeded when its pins could not have matched"
    ));

    before.assert_replaced(lab, &["manager-2"]);
    assert_eq!(lab.secret(), format!("{}{extra}\n", lab.known_hosts()));
    assert!(
        lab.ssh_login("manager-2", &fs::read_to_string(lab.dir().join("distributed")).unwrap())
    );
    assert!(lab.dir().join("checked-manager-2").exists());

    let work = &ran.json()["operation"]["done"][0];
    assert_eq!(work["new_fingerprint"], lab.fingerprint("manager-2"));
    assert_eq!(work["new_node_id"], lab.node("manager-2").id);
    let runs = lab.github().runs("verify-host-keys.yml");
    assert_eq!((runs.len(), runs[0].conclusion.as_deref()), (1, Some("success")));
    assert_eq!(work["verified_by"]["id"], runs[0].id);
    let overlaps = work["overlapping_deploys"].as_array().unwrap().iter();
    let overlaps: Vec<_> =
        overlaps.map(|run| (run["id"].as_u64().unwrap(), run["is_suspect"] == true)).collect();
    assert_eq!(
        overlaps,
        [(failed_closed, false), (suspect, true)],
        "{unchecked} ended before the window"
    );

    let messages = lab.github().messages();
    assert_eq!(messages.len(), 2, "{messages:?}");
    assert!(
        messages[0].contains("up to 30m") && messages[0].contains("new &lt;!channel&gt; kernel"),
        "{}",
        messages[0]
    );
    assert!(messages[1].starts_with("Maintenance finished"), "{}", messages[1]);

    let journal = fs::read_to_string(lab.dir().join("state/journal.jsonl")).unwrap();
    let lock = lab.exec("manager-1", "docker config inspect swarmctl-lock");
    for secret in [&token, &github_token(lab), "PRIVATE KEY", &lab.github().webhook_url()] {
        assert!(
            [&ran.stdout, &ran.stderr, &journal, &lock].iter().all(|text| !text.contains(secret)),
            "a secret has leaked"
        );
    }
}

pub fn a_partitioned_manager_is_fenced_and_replaced_once_named_dead(lab: &Lab) {
    let before = Before::of(lab);
    swarmctl(lab, "replace manager-3 --dead manager-3 --yes")
        .exits(1)
        .says("manager-3 is not dead: it answers over SSH");

    lab.partition("manager-3");
    await_unreachable(lab, "manager-3");
    swarmctl(lab, "replace manager-2 --yes")
        .exits(1)
        .says("manager-3 is not a healthy manager")
        .says("swarmctl replace manager-3 --dead manager-3");

    let mut running = Running::start(command(lab, "replace manager-3 --dead manager-3 --yes"));
    running.until("s power off manager-3").until("s demote manager-3");
    assert!(lab.try_exec("manager-3", "true").is_err(), "it was demoted while still running");
    running.until("s promote the stand-in");
    running.finish().exits(0);

    before.assert_replaced(lab, &["manager-3"]);
}

pub fn tofu_a_workspace_an_agent_a_jump_host_sudo_and_an_environment_secret(lab: &Lab) {
    let before = Before::of(lab);
    let (jump, jump_key) = (lab.address("worker-2"), lab.host_key("worker-2"));
    lab.terraform(&["workspace", "new", "-state=terraform.tfstate", "production"]);
    lab.terraform(&["workspace", "select", "default"]);
    fs::remove_file(lab.terraform_dir().join("terraform.tfstate")).unwrap();
    lab.set_fault(swarmctl_lab::Fault::CreationFails);
    fs::write(lab.dir().join("outranks.tfvars"), "fault = \"\"\n").unwrap();
    lab.github().add_environment("production");
    let repository_secret = lab.secret();
    configure(
        lab,
        &format!(
            r#"terraform.workspace = "production"
               terraform.var_files = ["outranks.tfvars"]
               github.environment = "production"
               ssh.user = "deploy"
               ssh.sudo = true
               ssh.port = 2222
               ssh.jump = {{ host = "{jump}", user = "root", host_key = "{jump_key}" }}"#
        ),
    );
    lab.edit_config(|config| {
        for (table, key) in [
            ("ssh", "identity_file"),
            ("terraform", "join_token_var"),
            ("terraform", "join_address_var"),
        ] {
            config[table].as_table_like_mut().unwrap().remove(key);
        }
    });
    write_script(lab, "gh", "[ \"$1 $2\" = 'auth token' ] && echo \"$STORED_TOKEN\"");
    // The verification run logs in on port 22, for which this secret has no pins.
    let script =
        "ssh-add -q operator_key && export STORED_TOKEN=$GH_ENTERPRISE_TOKEN PATH=$PWD:$PATH && \
                  unset GH_ENTERPRISE_TOKEN &&
                  \"$0\" replace manager-2 --yes --skip-verify-run";
    let mut agent = lab.command("ssh-agent");
    agent.args(["sh", "-c", script, env!("CARGO_BIN_EXE_swarmctl")]).stdin(Stdio::null());

    Running::start(agent).finish().exits(0).says("join manager-2 through manager-1");

    lab.clear_fault();
    lab.terraform(&["workspace", "select", "production"]);
    before.assert_cluster(lab, &["manager-2"]);
    let pushed = lab.github().secret(Scope::Environment("production".into()), SECRET).unwrap();
    assert!(
        pushed.contains(&format!(
            "[{}]:2222 {}\n",
            lab.address("manager-2"),
            lab.host_key("manager-2")
        )),
        "{pushed}"
    );
    assert_eq!(lab.secret(), repository_secret);
    assert!(
        lab.exec("manager-1", "cat /var/log/sshd.log")
            .contains(&format!("Accepted publickey for deploy from {jump} "))
    );
}
