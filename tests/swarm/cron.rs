//! The manual's recipe for cron and systemd, followed on a lab host.

use swarmctl_lab::Lab;

use crate::support::*;

const WATCHER: &str = "worker-1";

fn blocks_of_the_recipe() -> Vec<String> {
    let page = include_str!("../../docs/guides/cron.md").replace("\n   ", "\n");
    page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

#[test]
#[ignore = "slow"]
fn the_shipped_files_work_after_the_documented_set_up() {
    let lab = Lab::bare(3, 1);
    let [make_key, write_config, timers, cron_files] = &blocks_of_the_recipe()[..] else {
        panic!("the recipe has other steps")
    };
    let run = |script: &str| lab.exec(WATCHER, &format!("set -e; export HOME=/root; {script}"));
    install_swarmctl(&lab, WATCHER);
    let copy = format!(
        "docker cp -q {}/monitoring {}:/root",
        env!("CARGO_MANIFEST_DIR"),
        lab.container(WATCHER)
    );
    assert!(lab.command("sh").args(["-c", &copy]).status().unwrap().success());

    run(make_key);
    let key = run("cat /etc/swarmctl/id_ed25519.pub");
    for host in lab.hosts() {
        lab.exec(host, &format!("echo '{key}' >>/root/.ssh/authorized_keys"));
        run(&format!(
            "echo '{} {}' >>/etc/swarmctl/known_hosts",
            lab.address(host),
            lab.host_key(host)
        ));
    }
    run(&write_config.replace("192.0.2.11", &lab.address("manager-1")));

    run(&format!("mkdir -p /etc/cron.d; cd /root/monitoring; {cron_files}"));
    for job in ["quorum", "failover", "backup"] {
        let file = run(&format!("cat /etc/cron.d/swarmctl-{job}"));
        let path = file.lines().find(|line| line.starts_with("PATH=")).unwrap();
        let line = file.lines().last().unwrap().split_once(" root ").unwrap().1;
        assert_eq!(
            run(&format!("cd /; env -i HOME=/root {path} sh -c '{line}' 2>&1")),
            "",
            "{job}"
        );
    }
    assert_eq!(run("ls /var/backups/swarm/*.age | wc -l"), "2");

    run(&format!("cd /root/monitoring; {timers}"));
    run("systemctl start swarmctl-quorum swarmctl-failover && systemctl start swarmctl-backup ||
         { journalctl -u 'swarmctl-*' >&2; exit 1; }");
    assert_eq!(run("ls /var/backups/swarm/*.age | wc -l"), "3");
    assert!(
        run("cat /var/lib/prometheus/node-exporter/swarmctl.prom").contains("backup_age_seconds{")
    );
}
