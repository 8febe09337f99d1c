//! Servers that the operator's own commands make.

use rustix::process::Signal;
use swarmctl_lab::{MANAGERS, Shape, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn commands_replace_and_add_and_a_kill_makes_no_server_twice() {
    let swarm = Theirs::adopt(Shape::Commands, &format!("{COMMANDS}\n{FROM_CONSOLE}"));
    swarm.run("doctor").exits(0);
    swarm.replace("manager-1").says("run the commands of `[provisioner]`");

    swarm.write("../slow-create", "15");
    swarm.assert_replaces("manager-2", |_| {
        let running = Running::start(swarm.swarmctl("replace manager-2 --yes"));
        wait_until("the create has begun", PATIENCE, || {
            swarm.dir().join("create-started").exists()
        });
        running.signal(Signal::KILL);
        running.finish();
        swarm.run("resume --yes")
    });

    swarm.write("../slow-create", "0");
    swarm.configure("nodes.worker-1.role = 'worker'");
    swarm.run("add worker-1 --yes").exits(0);
    swarm.assert_healthy(1);
    assert_eq!(
        swarm.read("../leases").lines().skip(3).collect::<Vec<_>>(),
        ["manager-1", "manager-2", "worker-1"]
    );
}

#[test]
#[ignore = "slow"]
fn commands_rebuild_the_managers_after_a_disaster() {
    let swarm = Theirs::adopt(Shape::Commands, &format!("{COMMANDS}\n{FROM_CONSOLE}\n{POWER}"));
    swarm.run("quorum").exits(0);
    let before = swarm.server_ids();
    swarm.kill("manager-2");
    swarm.kill("manager-3");
    wait_until("the leader has stepped down", PATIENCE, || {
        swarm.try_exec("manager-1", "timeout 5 docker node ls").is_err()
    });
    swarm
        .run(
            "dr --yes --survivor manager-1 --lost manager-2 --lost manager-3 --force-new-cluster \
             manager-1 --plaintext",
        )
        .exits(0);

    swarm.assert_healthy(0);
    assert_eq!(swarm.read("../created"), "manager-2\nmanager-3\nmanager-1\n");
    assert!(swarm.server_ids().iter().all(|id| !before.contains(id)));
    for host in MANAGERS {
        assert_eq!(swarm.pinned("ci_known_hosts", &swarm.current_address(host)).len(), 3);
    }
}

/// `certify HOST` has the host CA sign that host's key, as its boot would.
const CERTIFY: &str = r#"cd "$LAB_DIR"; host=$LAB_NAME-$1
docker exec "$host" timeout 180 sh -c 'until [ -e /run/booted ]; do sleep 0.2; done'
address=$(docker exec "$host" ip -o -4 address show eth0 | sed 's|.*inet \([0-9.]*\).*|\1|')
docker exec "$host" cat /etc/ssh/ssh_host_ed25519_key.pub >signed.pub
ssh-keygen -q -s ca -h -I "$1" -n "$address" signed.pub
docker exec -i "$host" sh -c 'cat >/etc/ssh/cert.pub
echo HostCertificate /etc/ssh/cert.pub >/etc/ssh/sshd_config.d/ca.conf
systemctl restart ssh' <signed-cert.pub"#;

#[test]
#[ignore = "slow"]
fn a_trusted_host_ca_vouches_for_a_new_server() {
    let swarm = Theirs::adopt(Shape::Commands, COMMANDS);
    write_script(&swarm, "certify", CERTIFY);
    let sh = |script: &str| {
        assert!(swarm.command("sh").args(["-ec", script]).status().unwrap().success())
    };
    sh("ssh-keygen -q -t ed25519 -N '' -f ca; for n in 1 2 3; do ./certify manager-$n; done
        echo \"@cert-authority 10.77.* $(cat ca.pub)\" >known_hosts");
    let pins = swarm.read("../known_hosts");

    let mut running = Running::start(swarm.swarmctl("replace manager-2 --yes"));
    // Until it has a certificate, the new server is not logged in to.
    running.until("to present a certificate of your host CA");
    assert_eq!(swarm.exec("manager-2", "grep -c Accepted /var/log/sshd.log || true"), "0");
    sh("./certify manager-2");
    running.finish().exits(0).says("Replaced manager-2");
    swarm.assert_healthy(0);
    assert_eq!(swarm.read("../known_hosts"), pins);
}
