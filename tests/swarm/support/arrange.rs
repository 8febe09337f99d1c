//! Bringing a lab into the state that a test needs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use swarmctl_lab::toml_edit::DocumentMut;
use swarmctl_lab::{Lab, MANAGERS, wait_until};

use super::PATIENCE;

pub const CREATE: &str = "docker service create --detach --no-resolve-image --init \
                          --endpoint-mode dnsrr --stop-grace-period 1s";
pub const RUN: &str = "docker run --detach --init --stop-timeout 1";
pub const SERVE: &str = "app:1 /bin/busybox httpd -f -p 80 -h /conf";
pub const SLEEP: &str = "app:1 /bin/busybox sleep 1d";

/// Sets keys of swarmctl.toml, given as `table.key = value` lines.
pub fn configure(lab: &Lab, settings: &str) {
    lab.edit_config(|config| set_keys(config, settings));
}

pub(super) fn set_keys(config: &mut DocumentMut, settings: &str) {
    for (path, value) in settings.parse::<DocumentMut>().unwrap().get_values() {
        *path.iter().fold(config.as_item_mut(), |item, key| &mut item[key.get()]) =
            value.clone().into();
    }
}

/// Runs `check` with further settings, then takes them back.
pub fn with_config(lab: &Lab, settings: &str, check: impl FnOnce()) {
    let before = fs::read(lab.config_path()).unwrap();
    configure(lab, settings);
    check();
    fs::write(lab.config_path(), before).unwrap();
}

pub fn write_script(lab: &Lab, name: &str, body: &str) {
    let path = lab.dir().join(name);
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn await_running(lab: &Lab, service: &str) {
    wait_until("the service runs", PATIENCE, || {
        lab.exec(
            "manager-1",
            &format!("docker service ps {service} --format '{{{{.CurrentState}}}}'"),
        )
        .starts_with("Running")
    });
}

/// Sets manager-1 up as Dokploy and CapRover do: two services with data, and a plain proxy.
pub fn start_panel(lab: &Lab) {
    let on_manager = "--network panel --constraint node.role==manager";
    docker(
        lab,
        &format!(
            "docker network create --driver overlay --attachable panel
             mkdir -p /etc/panel/traefik; echo up >/etc/panel/traefik/index.html
             docker volume create rows; echo row >/var/lib/docker/volumes/rows/_data/table
             {CREATE} --name postgres {on_manager} --mount src=rows,dst=/data {SLEEP}
             {CREATE} --name panel {on_manager} --mount type=bind,src=/etc/panel,dst=/p {SLEEP}
             {RUN} --name proxy --restart always --network panel -p 80:80 \
               -v /etc/panel/traefik:/conf {SERVE}"
        ),
    );
    ["postgres", "panel"].into_iter().for_each(|service| await_running(lab, service));
}

/// Starts a one-replica service on `host`, and leaves it free to move.
/// Give mounts in the order of their sources: the update sorts them, and a change restarts the
/// task.
pub fn place_on(lab: &Lab, host: &str, name: &str, options: &str, program: &str) {
    let constraint = format!("node.hostname=={host}");
    lab.exec(
        "manager-1",
        &format!("{CREATE} --name {name} --constraint {constraint} {options} {program}"),
    );
    await_running(lab, name);
    lab.exec(
        "manager-1",
        &format!(
            "docker service update --detach --no-resolve-image --constraint-rm {constraint} {name}"
        ),
    );
}

/// Has swarmctl run Terraform through a script that keeps what each apply prints.
pub fn log_applies(lab: &Lab) {
    write_script(
        lab,
        "logged",
        "if [ \"$1\" = apply ]; then exec terraform \"$@\" >>../applies; fi\nexec terraform \"$@\"",
    );
    configure(lab, "terraform.command = './logged'");
}

pub fn install_swarmctl(lab: &Lab, host: &str) {
    let target = format!("{}:/usr/local/bin/swarmctl", lab.container(host));
    let mut docker = lab.command("docker");
    let copied = docker.args(["cp", "-q", env!("CARGO_BIN_EXE_swarmctl"), &target]).status();
    assert!(copied.unwrap().success());
}

/// Adds a check after each job, which lasts until the file `go` exists. If the file `before`
/// exists, it deletes that and passes at once, as is needed where a job is yet to begin.
pub fn add_slow_check(lab: &Lab) {
    configure(
        lab,
        "checks.after.slow = ['sh', '-c', 'rm before && exit; touch checking; until [ -e go ]; do \
         sleep 0.2; done']",
    );
}

pub fn await_slow_check(lab: &Lab) {
    wait_until("the check runs", PATIENCE * 2, || lab.dir().join("checking").exists());
}

/// A demoted stand-in keeps its manager's certificate for some seconds.
pub fn await_worker_certificate(lab: &Lab, worker: &str) {
    let subject =
        "openssl x509 -noout -subject -in /var/lib/docker/swarm/certificates/swarm-node.crt";
    wait_until(&format!("{worker} has a worker's certificate"), PATIENCE, || {
        lab.try_exec(worker, subject).is_ok_and(|subject| subject.contains("swarm-worker"))
    });
}

/// Each manager encrypts its key some time after autolock is turned on.
pub fn await_encrypted_keys(lab: &Lab, managers: &[&str]) {
    let is_encrypted = "grep -q ENCRYPTED /var/lib/docker/swarm/certificates/swarm-node.key";
    for host in managers {
        wait_until(&format!("{host} encrypts its key"), PATIENCE, || {
            lab.try_exec(host, is_encrypted).is_ok()
        });
    }
}

pub fn await_unreachable(lab: &Lab, manager: &str) {
    wait_until(&format!("the leader misses {manager}"), PATIENCE, || {
        lab.node(manager).reachability.unwrap() == "unreachable"
    });
}

/// A manager's heartbeat runs out some seconds after Raft has missed it.
pub fn await_down(lab: &Lab, manager: &str) {
    await_unreachable(lab, manager);
    wait_until("it is listed as Down", PATIENCE, || lab.node(manager).state == "down");
}

pub fn await_gossip(lab: &Lab) {
    let peers = "docker network inspect ingress --format '{{len .Peers}}'";
    let count = lab.exec("manager-1", "docker node ls --quiet | wc -l");
    wait_until("each node has heard of all others", PATIENCE, || {
        lab.hosts().all(|host| lab.try_exec(host, peers).is_ok_and(|it| it == count))
    });
}

/// A manager that has lost its quorum lets calls hang until it gives up on a leader.
pub fn await_no_leader(lab: &Lab, manager: &str) {
    wait_until(&format!("{manager} gives up on a leader"), PATIENCE, || {
        lab.try_exec(manager, "timeout 2 docker node ls 2>&1 | grep 'not have a leader'").is_ok()
    });
}

pub fn cut_from_managers(lab: &Lab, host: &str) {
    let peers = MANAGERS.map(|peer| lab.address(peer)).join(", ");
    lab.drop_input(host, &format!("iifname eth0 ip saddr {{ {peers} }}"));
}

/// Makes the manager lead a cluster of its own, beside the others'.
pub fn force_split(lab: &Lab, manager: &str) {
    cut_from_managers(lab, manager);
    let address = lab.address(manager);
    lab.exec(manager, &format!("docker swarm init --force-new-cluster --advertise-addr {address}"));
}

/// Writes a config with a state folder of its own, which has only the pins, and returns its name.
pub fn on_another_machine(lab: &Lab) -> &'static str {
    let config = fs::read_to_string(lab.config_path()).unwrap();
    let config = config.replace(r#"state_dir = "state""#, r#"state_dir = "elsewhere""#);
    fs::write(lab.dir().join("elsewhere.toml"), config).unwrap();
    let copy = "mkdir -p elsewhere && cp state/known_hosts elsewhere";
    assert!(lab.command("sh").args(["-c", copy]).status().unwrap().success());
    "elsewhere.toml"
}

/// Edits the module as `keys rotate` asks, so that a new key makes no new server.
pub fn ignore_changes_to_the_key(lab: &Lab) {
    let path = lab.terraform_dir().join("swarm/main.tf");
    let main = fs::read_to_string(&path).unwrap();
    fs::write(&path, main.replace("[env, image", "[upload, env, image")).unwrap();
}

/// Runs a script on manager-1.
pub fn docker(lab: &Lab, script: &str) -> String {
    lab.exec("manager-1", script)
}

/// Makes an image on the host that no registry has.
pub fn build_image(lab: &Lab, host: &str, name: &str) {
    lab.exec(
        host,
        &format!("tar -C /usr -c bin/busybox | docker import --message {name} - {name}"),
    );
}
