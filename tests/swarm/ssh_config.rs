//! The user's ssh config: its routes, its pins and its identities.

use swarmctl_lab::{Lab, MANAGERS, all_hosts, wait_until};

use crate::support::*;

#[track_caller]
fn assert_reaches_all(swarm: &ByHand) {
    swarm.forget();
    swarm.on_prod("keys show").exits(0);
    swarm.on_prod("quorum").exits(0);
}

/// Has the host present a certificate for `principal`, signed by the key `ca`.
fn certify(swarm: &ByHand, host: &str, principal: &str) {
    swarm.write("host.pub", &swarm.public_key(host));
    let certificate = swarm
        .sh(&format!("ssh-keygen -q -s ca -h -I host -n {principal} host.pub; cat host-cert.pub"));
    swarm.exec(host, &format!("echo '{}' >/etc/ssh/host-cert.pub", certificate.trim()));
    swarm.configure_sshd(host, "HostCertificate /etc/ssh/host-cert.pub");
}

pub fn nodes_are_reached_by_alias_proxy_or_through_the_destination_and_always_pinned(lab: &Lab) {
    let swarm = ByHand::on(lab);
    let address = |host| swarm.address(host);
    let alias = |name, host, more| {
        format!("Host {name}\n HostName {}\n User root\n {more}\n", address(host))
    };
    let prod = alias("prod", "manager-1", "");
    let peers = all_hosts().map(address).collect::<Vec<_>>().join(", ");
    for host in ["manager-2", "manager-3", "worker-2"] {
        swarm.drop_input(host, &format!("tcp dport {{ 22, 2222 }} ip saddr != {{ {peers} }}"));
    }
    assert_reaches_all(&swarm);
    let logins = swarm.logins("manager-1");
    swarm.on_prod("nodes").exits(0);
    assert_eq!(swarm.logins("manager-1"), logins + 1);

    // From here on, only the routes of the ssh config lead to the hosts.
    swarm.configure_sshd("manager-1", "AllowTcpForwarding no");
    swarm.on_prod("quorum").exits(3).says("AllowTcpForwarding");
    swarm.set_ssh_config(
        &[
            prod.clone(),
            alias("gate", "worker-1", "Port 2222"),
            alias("manager-2", "manager-2", "ProxyJump gate\n HostKeyAlias second"),
            alias("manager-3", "manager-3", "ProxyJump gate,manager-2"),
            alias("worker-2", "worker-2", "ProxyCommand ssh -F ssh_config -W %h:%p gate"),
        ]
        .concat(),
    );
    swarm.sh("ssh-keygen -q -t ed25519 -N '' -f ca");
    certify(&swarm, "manager-3", &address("manager-3"));
    let pins = [
        format!("{} {}\n", address("manager-1"), swarm.public_key("worker-1")),
        swarm.pin("manager-1"),
        swarm.pin("worker-1"),
        swarm.pin("worker-2"),
        format!("second {}\n", swarm.public_key("manager-2")),
        format!("@cert-authority 10.77.* {}", swarm.read("ca.pub")),
    ];
    swarm.write("known_hosts", &pins.concat());
    swarm.sh("ssh-keygen -H -f known_hosts");
    let pins = swarm.read("known_hosts");
    swarm.write(
        "known_hosts",
        &format!("\u{feff}{}a damaged line\r\n", pins.replace('\n', " \r\n\r\n")),
    );
    assert_reaches_all(&swarm);

    swarm.write("known_hosts", &format!("{pins}@revoked * {}", swarm.read("ca.pub")));
    swarm.on_prod("quorum").exits(1).says("wrong host key: manager-3");
    swarm.write("known_hosts", &pins);

    swarm.make_new_keys("worker-2");
    swarm.on_prod("keys show").exits(1).says("worker-2: ").says("host key mismatch");
    swarm.make_new_keys("worker-1");
    swarm.on_prod("quorum").exits(3).says("jump host");

    swarm.set_ssh_config(&alias("prod", "manager-1", "ProxyCommand sh -c 'echo no tunnel >&2'"));
    swarm.forget();
    swarm.on_prod("nodes").exits(1).says("its ProxyCommand failed: no tunnel");
    swarm.set_ssh_config(&format!(
        "{}{}",
        alias("prod", "manager-1", "ProxyJump gate"),
        alias("gate", "worker-1", "ProxyJump prod")
    ));
    swarm.on_prod("nodes").exits(2).says("it loops");
}

pub fn it_logs_in_with_whatever_ssh_logs_in_with(lab: &Lab) {
    let swarm = ByHand::on(lab);
    let (socket, key) =
        (swarm.path("agent"), swarm.dir().join("operator_key").display().to_string());
    let agent = swarm
        .command("/usr/bin/timeout", &format!("600 /usr/bin/ssh-agent -D -a {}", socket.display()));

    let agent = Running::start(agent);
    wait_until("the agent listens", PATIENCE, || socket.exists());
    let logs_in_with = |identity: &str| {
        let prod = format!("Host prod\n HostName {}\n User root", swarm.address("manager-1"));
        swarm.set_ssh_config(&format!("{prod}\n {identity}\n IdentityAgent {}", socket.display()));
        swarm.on_prod("quorum").exits(0);
    };

    let add = format!("SSH_AUTH_SOCK={} ssh-add", socket.display());
    swarm.sh(&format!(
        "for n in 1 2 3 4 5 6; do ssh-keygen -q -t ed25519 -N '' -f other$n; {add} other$n; done; \
         {add} {key}"
    ));
    logs_in_with(&format!("IdentityFile {key}.pub\n IdentitiesOnly yes"));
    logs_in_with("IdentityFile none");

    swarm.sh("ssh-keygen -q -t ed25519 -N '' -f ca; ssh-keygen -q -t ed25519 -N '' -f signed; \
              ssh-keygen -q -s ca -I me -n root signed.pub other1.pub");
    for host in MANAGERS {
        swarm.exec(host, &format!("echo '{}' >/etc/ssh/users.pub", swarm.read("ca.pub").trim()));
        let settings = "TrustedUserCAKeys /etc/ssh/users.pub\nAuthorizedKeysFile \
                        none\nKexAlgorithms sntrup761x25519-sha512@openssh.com";
        swarm.configure_sshd(host, settings);
    }
    logs_in_with(&format!("IdentityFile {}\n IdentitiesOnly yes", swarm.path("signed").display()));
    logs_in_with(&format!(
        "IdentityFile none\n CertificateFile {}",
        swarm.path("other1-cert.pub").display()
    ));
    agent.signal(rustix::process::Signal::TERM);
    agent.finish();
}

pub fn a_certificate_may_name_the_node_and_a_host_behind_a_working_proxy_can_be_dead(lab: &Lab) {
    let swarm = ByHand::on(lab);
    swarm.sh("ssh-keygen -q -t ed25519 -N '' -f ca");
    certify(&swarm, "manager-2", "manager-2");
    certify(&swarm, "manager-3", &swarm.address("manager-3"));
    let plain = ["manager-1", "worker-1", "worker-2"].map(|host| swarm.pin(host)).concat();
    swarm.write("known_hosts", &format!("{plain}@cert-authority * {}", swarm.read("ca.pub")));
    // The gate has no DNS, so the nodes' names lead nowhere.
    let hosts = format!(
        "Host prod\n HostName {}\n User root\n ProxyCommand ssh -F ssh_config -W %h:%p gate\nHost \
         gate\n HostName {}\n User root",
        swarm.address("manager-1"),
        swarm.address("worker-1")
    );
    swarm.set_ssh_config(&hosts);
    swarm.on_prod("quorum").exits(0);

    swarm.kill("manager-3");
    await_unreachable(&swarm, "manager-3");
    let nodes = swarm.on_prod("nodes --format json").exits(0).json();
    assert_eq!(nodes["nodes"][2]["host_key"]["state"], "unreachable");
}
