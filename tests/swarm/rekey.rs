//! `keys rotate`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::process::Signal;
use swarmctl_lab::github_stand_in::RunSpec;
use swarmctl_lab::{Lab, MANAGERS, all_hosts, wait_until};

use crate::support::*;

/// Runs `rotate` while OpenSSH logs in to each manager over and over, with the pins that
/// `published` gives.
fn assert_logins_never_fail(
    lab: &Lab,
    published: impl Fn() -> String + Sync,
    rotate: impl FnOnce() + Send,
) {
    let has_ended = AtomicBool::new(false);
    let log_in = |host| {
        let mut results = Vec::new();
        while !has_ended.load(Ordering::Relaxed) && results.len() < 2000 {
            results.push(lab.ssh_login(host, &published()));
        }
        results
    };
    thread::scope(|scope| {
        let loops = MANAGERS.map(|host| scope.spawn(move || log_in(host)));
        let rotated = scope.spawn(rotate).join();
        has_ended.store(true, Ordering::Relaxed);
        rotated.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let results: Vec<_> = loops.into_iter().flat_map(|it| it.join().unwrap()).collect();
        let failures = results.iter().filter(|has_worked| !**has_worked).count();
        println!("{} logins, of which {failures} failed", results.len());
        assert!(failures == 0 && results.len() > 10);
    });
}

fn tasks(lab: &Lab) -> String {
    lab.exec("manager-1", "docker service ps -q api web agent | sort")
}

pub fn hosts_make_new_keys_of_every_type_and_no_login_fails(lab: &Lab) {
    let swarm = ByHand::on(lab);
    swarm.sh("ssh-keygen -q -H -f known_hosts; printf '# mine\\r\\n' >>known_hosts");
    let stranger = format!("elsewhere {}\n", swarm.public_key("worker-1"));
    let two_names =
        format!("w2.example.com,{} {}\n", swarm.address("worker-2"), swarm.public_key("worker-2"));
    swarm.write("known_hosts", &(swarm.read("known_hosts") + &stranger + &two_names));
    let (old_pins, tasks_before) = (swarm.read("known_hosts"), tasks(&swarm));
    let old: Vec<_> = all_hosts().flat_map(|host| swarm.host_keys_of(host)).collect();

    assert_logins_never_fail(
        &swarm,
        || swarm.read("known_hosts"),
        || {
            swarm
                .on_prod("keys rotate --all --yes")
                .exits(0)
                .says("Rotated the host keys of worker-2")
                .says("still trusts an old key of worker-1");
        },
    );

    swarm.on_prod("history last").exits(0).says(" of worker-2 |");
    let pins = swarm.read("known_hosts");
    for host in all_hosts() {
        let keys = swarm.host_keys_of(host);
        assert!(
            keys.len() == 2 && keys.iter().all(|key| !old.contains(key) && pins.contains(key)),
            "{host}: {keys:?}"
        );
        assert!(swarm.ssh_login(host, &pins) && !swarm.ssh_login(host, &old_pins));
        assert_eq!(swarm.exec(host, "grep -rl PRIVATE /var/lib/swarmctl || true"), "");
    }
    let (hashed, others): (Vec<_>, Vec<_>) =
        pins.split_inclusive('\n').partition(|line| line.starts_with("|1|"));
    let (renamed, others): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|line| line.starts_with("w2.example.com "));
    assert_eq!((hashed.len(), others), (10, vec!["# mine\r\n", &stranger]));
    assert!(
        renamed.len() == 2
            && renamed.iter().any(|line| line.contains(&swarm.public_key("worker-2")))
    );
    assert_eq!(tasks(&swarm), tasks_before);
    swarm.on_prod("keys show").exits(0).says("0 days");
}

pub fn terraforms_keys_are_rotated_and_its_state_stays_true(lab: &Lab) {
    swarmctl(lab, "keys rotate --all --yes").exits(1).says("add upload to `ignore_changes`");
    ignore_changes_to_the_key(lab);
    let (old_pins, nodes, tasks_before) = (lab.secret(), lab.nodes(), tasks(lab));
    let deploy = lab.github().add_run("deploy.yml", RunSpec::queued());

    assert_logins_never_fail(
        lab,
        || lab.secret(),
        || {
            let mut running = Running::start(command(lab, "keys rotate --all --yes"));
            running.until("which may have only the old keys");
            assert!(MANAGERS.into_iter().all(|host| lab.ssh_login(host, &old_pins)));
            lab.github().finish_run(deploy, "success");
            running.until("switch sshd on manager-2").signal(Signal::KILL);
            running.finish();
            swarmctl(lab, "resume --yes").exits(0);
        },
    );

    assert_eq!(lab.secret(), lab.known_hosts());
    for host in lab.hosts() {
        assert_eq!(lab.host_keys_of(host), [lab.host_key(host)]);
        assert!(!lab.ssh_login(host, &old_pins));
    }
    assert_eq!((lab.nodes(), tasks(lab)), (nodes, tasks_before));
    assert!(lab.is_plan_clean());
    swarmctl(lab, "keys show").exits(0);
}

pub fn keys_that_terraform_already_has_are_installed_on_running_servers(lab: &Lab) {
    let swarm = ByHand::on(lab);
    ignore_changes_to_the_key(&swarm);
    configure(&swarm, &format!("ssh.config = '{}'", swarm.path("ssh_config").display()));
    swarmctl(&swarm, "doctor").exits(1).says("swarmctl keys rotate --all");
    swarmctl(&swarm, "keys rotate --all --yes").exits(0).says("put the keys that Terraform has");
    for host in swarm.hosts() {
        assert_eq!(swarm.public_key(host), swarm.host_key(host));
    }
    assert_eq!(swarm.secret(), swarm.known_hosts());
    swarmctl(&swarm, "keys show").exits(0);
}

#[test]
fn nobody_is_locked_out_by_a_bad_config_or_a_lost_connection() {
    let lab = Lab::bare(3, 0);
    let swarm = ByHand::on(&lab);
    swarm.on_prod("init").exits(0);
    swarm.write(
        "swarmctl.toml",
        &(swarm.read("swarmctl.toml")
            + "\n[timeouts]\ncommand = '20s'\n[[publishers]]\nfile = 'ci'\n"),
    );
    let (old, old_pins) = (swarm.public_key("manager-2"), swarm.read("known_hosts"));
    let rotate = || swarm.swarmctl("keys rotate manager-2 --yes");
    for (line, why) in
        [("Nonsense yes", "would not start"), ("AllowUsers nobody", "might lock you out")]
    {
        swarm.exec("manager-2", &format!("echo {line} >/etc/ssh/sshd_config.d/00-test.conf"));
        rotate().exits(1).says(why).says("Nothing was changed");
    }
    swarm.configure_sshd("manager-2", "");

    rotate().exits(1).says("swarmctl resume --committed");
    assert_eq!(swarm.public_key("manager-2"), old);
    // A slow reload leaves time for the kill.
    swarm.exec(
        "manager-2",
        "mkdir /etc/systemd/system/ssh.service.d; printf '[Service]\\nExecReload=/bin/sleep 3\\n' \
         >/etc/systemd/system/ssh.service.d/slow.conf; systemctl daemon-reload",
    );
    let mut running =
        Running::start(swarm.command(env!("CARGO_BIN_EXE_swarmctl"), "resume --yes --committed"));
    running.until("switch sshd on manager-2");
    wait_until("the switch has begun", PATIENCE, || {
        swarm.try_exec("manager-2", "ls /var/lib/swarmctl/keys-*/switched").is_ok()
    });
    running.signal(Signal::KILL);
    running.finish();
    wait_until("the host has gone back", PATIENCE, || {
        swarm.try_exec("manager-2", "ls /var/lib/swarmctl/keys-*/went-back").is_ok()
    });
    assert!(swarm.public_key("manager-2") == old && swarm.ssh_login("manager-2", &old_pins));

    swarm.swarmctl("abort --yes").exits(0).says("manager-2 keeps its host keys");
    assert!(swarm.ssh_login("manager-2", &swarm.read("ci")));
    assert_eq!(swarm.exec("manager-2", "ls /var/lib/swarmctl"), "");
    swarm.swarmctl("keys rotate manager-2 --yes --no-pause").exits(0);
    assert!(swarm.ssh_login("manager-2", &swarm.read("ci")) && !swarm.read("ci").contains(&old));
}
