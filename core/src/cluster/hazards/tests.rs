//! Each hazard beside the ordinary host that must not be taken for it.

use jiff::{SignedDuration, Timestamp};

use super::addresses::{Addresses, of_drain};
use super::*;
use crate::cluster::mounts::Mount;
use crate::cluster::needs::{Network, Supplies};
use crate::cluster::{Mode, Node, NodeId, NodeState, Service, Task, TaskState, Workloads};

fn found(facts: HostFacts) -> Vec<Hazard> {
    let hosts = [("a".into(), Ok(facts)), ("b".into(), Ok(HostFacts::default()))];
    of_host("a", &hosts.into(), Timestamp::UNIX_EPOCH)
}

/// An empty `expected` means that nothing may block.
#[track_caller]
fn assert_blocks(facts: HostFacts, expected: &str) {
    let shown = format!("{facts:?}");
    let critical: Vec<_> = found(facts).into_iter().filter(Hazard::is_critical).collect();
    match &critical[..] {
        [] => assert_eq!(expected, "", "{shown}"),
        [only] => assert!(!expected.is_empty() && only.message.contains(expected), "{only:?}"),
        several => panic!("{several:?}"),
    }
}

fn daemon(flags: &str, config: &str) -> Daemon {
    Daemon {
        flags: flags.split_whitespace().map(String::from).collect(),
        config: config.into(),
        next_root: Some("/var/lib/docker".into()),
        running: Some(Running {
            root: "/var/lib/docker".into(),
            storage_driver: "overlay2".into(),
            log_drivers: vec!["json-file".into(), "journald".into(), "loki:latest".into()],
        }),
        ..Daemon::default()
    }
}

#[test]
fn settings_that_dockers_own_validation_passes_are_judged() {
    for (flags, config, expected) in [
        ("-H fd://", "", ""),
        ("", "\u{feff}{ \"live-restore\": false }", ""),
        ("", r#"{ "live-restore": true }"#, "`live-restore` is incompatible"),
        ("--live-restore -H fd://", "", "`live-restore` is incompatible"),
        ("--live-restore=false", "", ""),
        ("", r#"{ "firewall-backend": "nftables" }"#, "`firewall-backend`"),
        ("--iptables=false", r#"{ "firewall-backend": "nftables" }"#, ""),
        ("", r#"{ "debug": true, }"#, "not valid JSON"),
        ("", r#"{ "storage-driver": "overlay2" }"#, ""),
        ("--storage-driver vfs", "", "from overlay2 to vfs"),
        ("", r#"{ "hosts": ["tcp://0.0.0.0:2376"] }"#, "lacks the local socket"),
        ("", r#"{ "log-driver": "journal" }"#, "no log driver"),
        ("", r#"{ "log-driver": "loki", "log-opts": { "loki-url": "" } }"#, ""),
        ("", r#"{ "log-opts": { "max-size": "10m" } }"#, ""),
        ("", r#"{ "log-opts": { "max_size": "10m" } }"#, "no option `max_size`"),
        ("", r#"{ "userns-remap": "default" }"#, "`userns-remap` moves"),
    ] {
        assert_blocks(HostFacts { daemon: daemon(flags, config), ..Default::default() }, expected);
    }
}

#[test]
fn an_engine_without_a_validation_is_held_to_its_help() {
    let help = "-H, --host list --insecure-registry list --label list --log-opt map --debug";
    for (flags, config, expected) in [
        ("-H fd://", r#"{ "insecure-registries": [], "labels": [], "features": {} }"#, ""),
        ("", r#"{ "debugg": true }"#, "`debugg` is no setting"),
        ("-H fd://", r#"{ "hosts": ["unix://"] }"#, "`hosts` is given both"),
        ("--label=a=b", r#"{ "labels": [] }"#, "`labels` is given both"),
    ] {
        let validation = Validation::Unsupported(help.into());
        let daemon = Daemon { validation, ..daemon(flags, config) };
        assert_blocks(HostFacts { daemon, ..Default::default() }, expected);
    }
}

#[test]
fn another_data_root_is_seen_before_the_restart_and_after_it() {
    let moved = Daemon { next_root: Some("/data".into()), ..daemon("", "") };
    let restarted = Daemon { running: None, has_left_state_behind: true, ..moved.clone() };
    for daemon in [moved, restarted] {
        assert_blocks(HostFacts { daemon, ..Default::default() }, "are in /var/lib/docker");
    }
    let mut remapped = daemon("--userns-remap default", "");
    remapped.running.as_mut().unwrap().root = "/var/lib/docker/1000.1000".into();
    assert_blocks(HostFacts { daemon: remapped, ..Default::default() }, "");
}

#[test]
fn only_an_fstab_entry_that_stops_the_boot_or_holds_docker_blocks() {
    for (line, expected) in [
        ("UUID=gone /data ext4 defaults 0 2", "UUID=gone does not exist, so its boot would stop"),
        ("UUID=gone /data ext4 defaults,nofail", ""),
        ("UUID=gone /var/lib/docker ext4 nofail", "without its data"),
        ("UUID=gone / ext4 defaults", ""),
        ("UUID=gone none swap sw", ""),
        ("/gone /data none bind", ""),
        ("nas:/files /data nfs defaults", ""),
        ("/dev/sdb /data ext44 defaults", "the type ext44 is unknown"),
    ] {
        let boot = Boot {
            fstab: Mount::table(line),
            absent_sources: ["UUID=gone".into(), "/gone".into()].into(),
            unknown_types: ["ext44".into()].into(),
            ..Boot::default()
        };
        assert_blocks(HostFacts { boot, daemon: daemon("", ""), ..Default::default() }, expected);
    }
}

#[test]
fn an_edit_to_sshd_blocks_only_if_it_refuses_our_login() {
    for (settings, expected) in [
        ("listenaddress [::]:22\npermitrootlogin without-password", ""),
        ("listenaddress 0.0.0.0:2222", "Port or ListenAddress"),
        ("ListenAddress 10.0.0.5:22\nPermitRootLogin no", "PermitRootLogin"),
        ("listenaddress [::]:22\nallowusers ops", "AllowUsers"),
        ("listenaddress [::]:22\nallowusers ops\nallowusers root@10.*", ""),
        ("listenaddress [::]:22\ndenygroups root", "DenyGroups"),
    ] {
        let edit = Some(SshdEdit {
            settings: settings.into(),
            user: "root".into(),
            groups: vec!["root".into()],
            listener: Some(("10.0.0.5".into(), "22".into())),
            ..SshdEdit::default()
        });
        assert_blocks(
            HostFacts { sshd: Sshd { edit, error: None }, ..Default::default() },
            expected,
        );
    }
}

#[test]
fn a_clock_is_off_only_if_most_others_say_so() {
    let severity = |own: i64, others: &[i64]| {
        let others = others.iter().copied().map(SignedDuration::from_mins).collect();
        clock::hazard("a", SignedDuration::from_mins(own), others).map(|it| it.severity)
    };
    assert_eq!(severity(-180, &[0]), Some(Severity::Critical));
    assert_eq!(severity(5, &[0, 0]), Some(Severity::Warning));
    assert_eq!(severity(0, &[-180]), None);
    assert_eq!(severity(180, &[180, 180]), None);
    assert_eq!(severity(180, &[]), None);
}

#[test]
fn ingress_counts_every_node_and_an_overlay_each_node_that_is_new_to_it() {
    let nodes = ["a", "b", "c"].map(|name| Node {
        id: NodeId(name.into()),
        hostname: name.into(),
        state: NodeState::Ready,
        ..Node::default()
    });
    let mut web = Service { mode: Mode::Replicated(1), uses_mesh: true, ..Service::default() };
    web.id = "web".into();
    web.needs.networks.push("back".into());
    web.virtual_ips = ["back", "ingress"].map(|id| (id.into(), [10, 0, 0, 2].into())).into();
    let task = Task {
        service_id: web.id.clone(),
        node_id: Some(nodes[0].id.clone()),
        state: TaskState::Running,
        is_wanted: true,
        ..Task::default()
    };
    let workloads = Workloads { services: vec![web], tasks: vec![task] };
    let full = |back, ingress, containers: usize| {
        let network = |name: &str, size| Network {
            id: name.into(),
            name: name.into(),
            addresses: Some(size),
            is_ingress: name == "ingress",
            ..Network::default()
        };
        let supplies = Supplies {
            networks: vec![network("back", back), network("ingress", ingress)],
            containers_by_network: [("back".into(), containers)].into(),
            ..Supplies::default()
        };
        let addresses = Addresses::of(&[(&nodes[0], &supplies)], &nodes, &workloads);
        let shortages = addresses.shortages(&of_drain(&nodes, &workloads, &nodes[0]), None);
        shortages.iter().map(|it| it.network.name.clone()).collect::<Vec<_>>()
    };
    assert_eq!(full(5, 6, 0), [""; 0]);
    assert_eq!(full(4, 6, 0), ["back"]);
    assert_eq!(full(5, 6, 1), ["back"]);
    assert_eq!(full(5, 5, 0), ["ingress"]);
}
