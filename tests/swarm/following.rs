//! A second machine follows the keys that swarmctl has changed, and no others.

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

fn second_machine<'a>(first: &ByHand<'a>, lab: &'a Lab) -> ByHand<'a> {
    let second = ByHand::empty(lab, &first.read("known_hosts"));
    second.set_ssh_config(&format!(
        "Host prod\n  HostName {}\n  User deploy",
        lab.address("manager-1")
    ));
    second.on_prod("quorum").exits(0);
    second
}

#[test]
fn a_new_key_is_taken_from_a_majority_and_never_from_a_minority_or_the_host() {
    let lab = Lab::bare(3, 0);
    let first = ByHand::on(&lab);
    let [second, third] = [(); 2].map(|()| second_machine(&first, &lab));

    first.succeeds("keys rotate manager-1");
    second.on_prod("nodes").exits(0).says("has given manager-1 the host key");
    assert!(!second.on_prod("quorum").exits(0).has("has given"));
    assert!(second.read("known_hosts").contains(&first.public_key("manager-1")));

    // This machine can ask only manager-3.
    first.succeeds("keys rotate manager-2");
    let pins = third.read("known_hosts");
    assert_ne!(third.on_prod("quorum").code, Some(0));
    third.on_prod("nodes").exits(1).says("do not log in");
    assert_eq!(third.read("known_hosts"), pins);

    second.on_prod("quorum").exits(0).says("has given manager-2");
    let pins = second.read("known_hosts");
    first.make_new_keys("manager-2");
    assert_ne!(second.on_prod("quorum").code, Some(0));
    assert_eq!(second.read("known_hosts"), pins);

    // The record must not undo a pin that was made by hand.
    second.sh(&format!("ssh-keygen -R {} -f known_hosts", lab.address("manager-2")));
    let listing = lab.exec("manager-2", "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub");
    second
        .on_prod(&format!("keys trust manager-2 {}", listing.split(' ').nth(1).unwrap()))
        .exits(0);
    second.on_prod("nodes").exits(0);
    second.on_prod("quorum").exits(0);
}

#[test]
#[ignore = "slow"]
fn the_first_manager_is_followed_although_it_was_out_of_the_swarm_at_the_last_look() {
    let lab = Lab::bare(3, 0);
    let first = ByHand::on(&lab);
    let [checker, other] = [(); 2].map(|()| second_machine(&first, &lab));
    lab.exec("manager-2", "docker node demote manager-1");
    for (host, step) in
        [("manager-1", "docker swarm leave"), ("manager-2", "docker node rm --force manager-1")]
    {
        wait_until(step, PATIENCE, || lab.try_exec(host, step).is_ok());
    }
    for machine in [&checker, &other] {
        assert!(machine.on_prod("quorum").has("2 of 2 managers live"));
    }

    let join = lab.exec("manager-2", "docker swarm join-token manager | grep -e --token");
    lab.exec("manager-1", &join);
    wait_until("it is back", PATIENCE, || first.on_prod("quorum").code == Some(0));
    first.succeeds("keys rotate manager-1");
    checker.on_prod("quorum").exits(0).says("has given manager-1 the host key");
    other.on_prod("nodes").exits(0).says("has given manager-1 the host key");
}

#[test]
#[ignore = "slow"]
fn a_host_with_a_certificate_gets_one_for_its_new_key() {
    let lab = Lab::bare(1, 0);
    let swarm = ByHand::on(&lab);
    let address = lab.address("manager-1");
    swarm.write("host.pub", &swarm.public_key("manager-1"));
    swarm.sh(&format!(
        "ssh-keygen -qt ed25519 -N '' -f ca; ssh-keygen -qs ca -hI old -n {address},m1 host.pub"
    ));
    lab.exec(
        "manager-1",
        &format!("echo '{}' >/etc/ssh/host-cert.pub", swarm.read("host-cert.pub").trim()),
    );
    swarm.configure_sshd("manager-1", "HostCertificate /etc/ssh/host-cert.pub");
    let pins = format!("@cert-authority * {}", swarm.read("ca.pub"));
    swarm.write("known_hosts", &pins);
    swarm.on_prod("init").exits(0);
    let config = swarm.read("swarmctl.toml");
    let sign_with = |options: &str| {
        let script =
            format!("cat >new.pub; ssh-keygen -q -hI $0 {options} new.pub; cat new-cert.pub");
        let sign = format!("sign = ['sh', '-ec', '{script}', '{{name}}', '{{principals}}']");
        swarm.write(
            "swarmctl.toml",
            &format!("{config}\n[keys]\n{sign}\n[timeouts]\ncommand = '8s'\n"),
        );
    };
    let old = swarm.public_key("manager-1");
    swarm.swarmctl("keys rotate --all --yes").exits(1).says("`keys.sign`");

    sign_with("-s ca -n m1");
    swarm.swarmctl("keys rotate --all --yes").exits(1).says("left out a name");
    swarm.sh("ssh-keygen -qt ed25519 -N '' -f other");
    sign_with("-s other -n $1");
    swarm.swarmctl("resume --yes").exits(1);
    swarm.swarmctl("abort --yes").exits(0);
    assert_eq!(swarm.public_key("manager-1"), old);

    sign_with("-s ca -n $1");
    swarm.swarmctl("keys rotate --all --yes").exits(0).says("stay valid until they expire");
    assert_ne!(swarm.public_key("manager-1"), old);
    assert_eq!(swarm.read("known_hosts"), pins);
    swarm.sh("ssh -F ssh_config -o StrictHostKeyChecking=yes prod true");
}

#[test]
#[ignore = "slow"]
fn the_docker_context_or_the_machine_itself_names_the_swarm() {
    let lab = Lab::bare(3, 0);
    let swarm = ByHand::on(&lab);
    swarm.swarmctl("nodes").exits(2).says("no swarmctl.toml");
    for line in ["context create live --docker host=ssh://prod", "context use live"] {
        Running::start(swarm.command("/usr/bin/docker", line)).finish().exits(0);
    }
    swarm
        .swarmctl("nodes --ssh-config ssh_config")
        .exits(0)
        .says("Using prod, from the Docker context `live`");
    assert_eq!(swarm.swarmctl("quorum --quiet --ssh-config ssh_config").exits(0).stderr, "");

    install_swarmctl(&lab, "manager-2");
    let said = lab.exec("manager-2", "cd /; HOME=/root swarmctl quorum 2>&1");
    assert!(said.contains("this machine manages") && said.contains("3 of 3"), "{said}");
}
