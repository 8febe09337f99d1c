//! The provisioner, the publishers and CI, each without the others.

use std::fs;

use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

fn without_token(lab: &Lab, arguments: &str) -> Ran {
    let mut command = command(lab, arguments);
    command.env_remove("GH_ENTERPRISE_TOKEN");
    Running::start(command).finish()
}

pub fn a_file_and_a_command_get_the_keys_without_github_and_one_that_fails_holds_up_no_promotion(
    lab: &Lab,
) {
    let before = Before::of(lab);
    let read = |name| fs::read_to_string(lab.dir().join(name)).unwrap();
    lab.edit_config(|config| drop(config.remove("github")));
    configure(lab, "publishers = [{ command = ['./upload'] }, { file = 'ci/known_hosts' }]");
    without_token(lab, "replace manager-2 --yes").exits(1).says("`./upload` is not a program");

    let state = r#"docker exec "$LAB_NAME-manager-1" docker config inspect swarmctl-lock | grep swarmctl.state >state-then"#;
    write_script(lab, "upload", &format!("{state}\ntest ! -e down && cat >uploaded"));
    without_token(lab, "keys push --yes").exits(0).says("commit it");
    assert!(read("state-then").contains("held"));
    assert_eq!([read("uploaded"), read("ci/known_hosts")], [lab.known_hosts(), lab.known_hosts()]);

    let mut replace = command(lab, "replace manager-2 --yes");
    replace.env_remove("GH_ENTERPRISE_TOKEN");
    let mut replace = Running::start(replace);
    replace.until("s drain manager-2");
    fs::write(lab.dir().join("down"), "").unwrap();
    replace.finish().exits(1).says("until the new key is pushed");
    assert_eq!(managers(lab), MANAGERS);
    assert_eq!(read("ci/known_hosts"), lab.known_hosts());
    with_config(lab, "publishers = []", || {
        without_token(lab, "resume --yes").exits(2).says("was started with a place to publish");
    });
    fs::remove_file(lab.dir().join("down")).unwrap();
    without_token(lab, "resume --yes").exits(0);
    assert_eq!(read("uploaded"), lab.known_hosts());
    before.assert_cluster(lab, &["manager-2"]);
}

pub fn what_a_job_does_not_need_is_not_waited_for_and_what_it_lacks_is_refused_first(lab: &Lab) {
    without_token(lab, "replace worker-2 --yes").exits(1).says("token").says("Nothing was changed");
    configure(lab, "github.deploy_workflows = []");
    lab.edit_config(|config| {
        drop(config["github"].as_table_mut().unwrap().remove("backup_workflow"))
    });
    without_token(lab, "replace manager-2 --yes")
        .exits(1)
        .says("token")
        .says("Nothing was changed");
    without_token(lab, "replace worker-2 --yes").exits(0).says("Replaced worker-2");

    lab.edit_config(|config| drop(config["nodes"].as_table_mut().unwrap().remove("worker-2")));
    swarmctl(lab, "retire worker-2 --yes").exits(2).says("not just a stale record");
    lab.kill("worker-2");
    wait_until("worker-2 is Down", PATIENCE, || lab.node("worker-2").state == "down");
    without_token(lab, "retire worker-2 --yes").exits(0).says("Removed worker-2");
    assert_eq!(lab.nodes().len(), 4);

    let ledger = r#"{"writes":1,"operations":[{"goal":"polish","current":{"approved":{"node":"worker-1","job":"polish"}}}]}"#;
    let labels =
        format!("-l swarmctl.format=1 -l swarmctl.state=parked -l 'swarmctl.ledger={ledger}'");
    docker(
        lab,
        &format!(
            "docker config rm swarmctl-lock; echo x | docker config create {labels} swarmctl-lock \
             -"
        ),
    );
    swarmctl(lab, "quorum")
        .exits(1)
        .says("healthy: 3 of 3")
        .says("`polish worker-1` is unfinished");
    swarmctl(lab, "drain worker-1 --yes").exits(1).says("upgrade swarmctl");
}

pub fn init_from_a_host_finds_terraform_and_that_host_is_then_replaced(lab: &Lab) {
    let before = Before::of(lab);
    let (pins, dir) = (swarmctl(lab, "keys pull").exits(0).stdout, lab.dir().display());
    fs::copy(pins.trim(), lab.dir().join("known_hosts")).unwrap();
    let ssh_config = format!(
        "Host prod\n HostName {}\n User deploy\n IdentityFile {dir}/operator_key\n \
         UserKnownHostsFile {dir}/known_hosts\n",
        lab.address("manager-1")
    );
    fs::write(lab.dir().join("ssh_config"), ssh_config).unwrap();
    let run = |arguments| {
        let mut command = command(lab, arguments);
        command
            .env("XDG_STATE_HOME", lab.dir().join("state-home"))
            .env_remove("GH_ENTERPRISE_TOKEN");
        Running::start(command).finish()
    };
    run("init --force --host prod --ssh-config ssh_config")
        .exits(0)
        .says("manager-1, manager-2, manager-3");
    assert!(!fs::read_to_string(lab.config_path()).unwrap().contains("[github]"));
    configure(lab, "timeouts.steady = '2s'");
    run("doctor").exits(0);
    lab.drop_input("manager-3", &format!("tcp dport 22 ip saddr != {}", lab.address("manager-1")));
    run("replace manager-1 --dry-run").exits(0).says("CUT OFF");
    lab.heal("manager-3");
    fs::remove_dir_all(lab.dir().join("state-home")).unwrap();
    run("replace manager-1 --yes").exits(0);
    before.assert_cluster(lab, &["manager-1"]);

    assert_eq!(run("nodes").exits(0).stderr, "");
    fs::remove_dir_all(lab.dir().join("state-home")).unwrap();
    run("quorum").exits(0);
}
