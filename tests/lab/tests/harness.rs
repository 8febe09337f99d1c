//! Other tests take the lab's faults on trust, so this one shows that each really happens.
#![cfg(test)]

use std::time::Duration;

use swarmctl_lab::{Fault, Lab, Options, wait_until};

const SERVER: &str = "module.swarm.docker_container.worker[0]";

#[test]
#[ignore = "slow"]
fn every_fault_takes_effect_and_can_be_undone() {
    let lab = Lab::start_with(Options { terraform: "tofu", ..Options::sized(1, 1) });
    let power = || {
        let output = lab.command("./power").args(["status", "worker-1"]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let pin = format!("{} {}", lab.address("worker-1"), lab.host_key("worker-1"));
    let plugin = "docker plugin inspect --format '{{.Enabled}}' lab-volumes";
    assert_eq!(lab.leader(), "manager-1");
    assert!(lab.ssh_login("manager-1", &lab.secret()));

    let ping = format!("sleep 1 | busybox nc -w 2 {} 22", lab.address("worker-1"));
    assert!(lab.exec("manager-1", &ping).starts_with("SSH-2.0"));
    lab.partition("worker-1");
    assert!(lab.try_exec("manager-1", &ping).is_err());
    lab.heal("worker-1");
    assert!(lab.ssh_login("worker-1", &pin));

    lab.kill("worker-1");
    assert_eq!(power(), "off\n");
    assert_eq!(lab.planned_replacements(), [""; 0]);
    lab.start_host("worker-1");
    assert_eq!(power(), "on\n");
    assert_eq!(lab.exec("worker-1", plugin), "true");
    wait_until("worker-1 runs tasks again", Duration::from_secs(90), || {
        !lab.exec("worker-1", "docker ps -q --filter name=agent").is_empty()
    });

    let (boot, node) = (lab.boot_id("worker-1"), lab.node("worker-1").id);
    lab.reboot("worker-1");
    assert_ne!(lab.boot_id("worker-1"), boot);
    assert_eq!(lab.exec("worker-1", "docker info --format '{{.Swarm.NodeID}}'"), node);
    assert!(lab.ssh_login("worker-1", &pin));
    assert_eq!(lab.exec("worker-1", "systemctl is-system-running --wait"), "running");

    let rebuild_with = |fault| {
        lab.set_fault(fault);
        lab.try_terraform(&["apply", "-auto-approve", "-replace", SERVER, "-target", SERVER])
            .inspect(|_| lab.start_host("worker-1"))
    };
    rebuild_with(Fault::PluginDisabled).unwrap();
    assert_eq!(lab.exec("worker-1", plugin), "false");
    rebuild_with(Fault::WrongHostKey).unwrap();
    assert!(!lab.ssh_login("worker-1", &pin));
    rebuild_with(Fault::CreationFails).unwrap_err();
    assert_eq!(power(), "absent\n");
    assert_eq!(lab.planned_replacements(), [SERVER]);
}
