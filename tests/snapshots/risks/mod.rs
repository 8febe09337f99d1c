//! `risks` on swarms with more kinds of service than the simulations have.

mod swarm;

use jiff::SignedDuration;
use serde_json::json;
use swarmctl_core::cluster::needs::Network;
use swarmctl_core::cluster::{Mode, RestartLimit, Service, Task, TaskState};
use swarmctl_core::plan::protocol::{Counterpart, LocalItem};
use swarmctl_core::plan::record::LocalKind;
use unicode_width::UnicodeWidthStr;

use self::swarm::Swarm;
use super::session::matches;

type Tweak = fn(&mut Service);

fn workers_only(service: &mut Service) {
    service.constraints.push("node.role==worker".into());
}

fn with_volume(service: &mut Service) {
    service.mounts.push(format!("{}_data", service.name));
}

#[test]
fn each_obstacle_keeps_a_service_down_and_is_named() {
    let table: [(Tweak, &str); 7] = [
        (|it| it.constraints.push("node.id==w1".into()), "no other node meets `node.id==w1`"),
        (|it| it.reservations.memory_bytes = 6, "w2 has too little unreserved memory"),
        (|it| it.host_ports.push("80/tcp".into()), "w2 already uses host port 80/tcp"),
        (|it| it.never_restarts = true, "its restart condition is none"),
        (|it| it.needs.image = "built".into(), "w2 does not have the image built"),
        (|it| it.needs.paths.push("/srv".into()), "w2 does not have the path /srv"),
        (|it| it.mode = Mode::Global, "it is global and runs nowhere else"),
    ];
    for (tweak, why) in table {
        let mut swarm = Swarm::five();
        swarm.missing = [("w2", "built"), ("w2", "/srv")].into();
        swarm.run("ballast", &["w2"], |it| {
            (it.reservations.memory_bytes, it.host_ports) = (5, vec!["80/tcp".into()]);
        });
        swarm.run("plain", &["w1"], workers_only);
        swarm.run("web", &["w1"], |it| [workers_only, tweak].iter().for_each(|tweak| tweak(it)));
        let fate = swarm.fate("w1", "web");
        assert_eq!(fate["outcome"], "stays-down", "{fate}");
        assert!(fate["why"].as_str().unwrap().starts_with(why), "{fate}");
        assert_eq!(swarm.fate("w1", "plain")["outcome"], "comes-back");
    }
}

#[test]
fn a_rejected_task_moves_on_unless_its_spec_keeps_it_from_trying_enough() {
    let table: [(Tweak, &str); 4] = [
        (|_| (), "comes-back"),
        (|it| it.restart_limit = Some(RestartLimit { attempts: 3, window: None }), "may-stay-down"),
        (|it| it.restart_delay = Some(SignedDuration::from_mins(2)), "may-stay-down"),
        (|it| it.preferences = 1, "may-stay-down"),
    ];
    for (tweak, outcome) in table {
        let mut swarm = Swarm::of(&["m1", "w1", "w2"]);
        swarm.missing = [("m1", "web")].into();
        swarm.run("web", &["w1"], tweak);
        let fate = swarm.fate("w1", "web");
        assert_eq!((&fate["outcome"], &fate["destinations"]), (&json!(outcome), &json!(["w2"])));
        swarm.has_registry = true;
        assert_eq!(swarm.fate("w1", "web")["outcome"], "comes-back");
    }
}

#[test]
fn a_registry_on_the_lost_node_is_of_no_use() {
    let mut swarm = Swarm { has_registry: true, ..Swarm::of(&["m1", "w1"]) };
    swarm.missing = [("m1", "w1:5000/web")].into();
    swarm.run("web", &["w1"], |it| it.needs.image = "w1:5000/web".into());
    assert_eq!(swarm.fate("w1", "web")["outcome"], "unknown");
    swarm.missing.clear();
    assert_eq!(swarm.fate("w1", "web")["outcome"], "comes-back");
}

#[test]
fn the_count_of_restarts_outlives_the_leader() {
    for host in ["m1", "m2"] {
        let mut swarm = Swarm::five();
        let limit = Some(RestartLimit { attempts: 1, window: None });
        swarm.run("web", &[host], |it| it.restart_limit = limit);
        let earlier = swarm.workloads.tasks[0].clone();
        swarm.workloads.tasks[0].created_at += SignedDuration::from_mins(1);
        swarm.workloads.tasks.push(Task { state: TaskState::Ended, is_wanted: false, ..earlier });
        assert_eq!(swarm.fate(host, "web")["outcome"], "stays-down");
    }
}

#[test]
fn the_services_of_a_zone_contest_room_and_ports_that_each_nodes_alone_would_find() {
    let rivalries: [Tweak; 2] =
        [|it| it.reservations.memory_bytes = 6, |it| it.host_ports.push("80/tcp".into())];
    for tweak in rivalries {
        let mut swarm = Swarm::of(&["m1", "w1", "w2"]);
        swarm.label("datacenter", "east", &["w1", "w2"]);
        swarm.run("first", &["w1"], tweak);
        swarm.run("second", &["w2"], tweak);
        assert_eq!(swarm.fate("w1", "first")["outcome"], "comes-back");
        for service in ["first", "second"] {
            assert_eq!(swarm.fate("east", service)["outcome"], "may-stay-down");
        }
    }
}

#[test]
fn a_service_comes_back_if_one_of_its_replicas_does() {
    let mut swarm = Swarm::of(&["m1", "w1", "w2"]);
    swarm.label("zone", "east", &["w1", "w2"]);
    swarm.run("web", &["w1", "w2"], |it| it.max_replicas_per_node = Some(1));
    let fate = swarm.fate("east", "web");
    assert_eq!((&fate["outcome"], &fate["replaced_at_most"]), (&json!("comes-back"), &json!(1)));
    assert_eq!(swarm.fate("w1", "web")["outcome"], "keeps-serving");
}

#[test]
fn without_a_quorum_nothing_comes_back_or_starts_empty() {
    let mut swarm = Swarm::five();
    swarm.run("db", &["m2"], with_volume);
    assert_eq!(swarm.fate("m2", "db")["starts_without"], json!(["db_data"]));
    assert_eq!(swarm.risks("quorum"), [""; 0]);

    swarm.nodes[2].seat.as_mut().unwrap().is_reachable = false;
    let goes_on = ["m1", "m2", "m3", "w1"].map(|it| swarm.loss(it)["deploys_go_on"] == true);
    assert_eq!(goes_on, [false, false, true, true]);
    let fate = swarm.fate("m2", "db");
    assert_eq!((&fate["outcome"], &fate["starts_without"]), (&json!("stays-down"), &json!([])));
    assert!(swarm.risks("quorum")[0].ends_with("bring back m3: swarmctl failover"));
    let sole = Swarm::of(&["m1", "w1", "w2"]).risks("quorum");
    assert!(sole[0].ends_with("swarmctl managers 3 w1 w2"), "{sole:?}");
}

#[test]
fn a_service_that_may_move_finds_its_volume_empty_or_stale_until_it_is_tied() {
    let mut swarm = Swarm::of(&["m1", "w1", "w2"]);
    swarm.run("db", &["w1"], with_volume);
    swarm.store("w2", "db_data", "db");
    swarm.store("w1", "anonymous", "db");
    let fate = swarm.fate("w1", "db");
    assert_eq!(
        ["starts_without", "empty_on", "other_data_on"].map(|field| &fate[field]),
        [&json!(["db_data"]), &json!(["m1"]), &json!(["w2"])]
    );
    let fix = "docker service update --constraint-add 'node.hostname==w1' db";
    assert!(swarm.risks("without-data")[0].ends_with(fix), "{:?}", swarm.risks("without-data"));

    swarm.workloads.services[0].constraints.push("node.hostname==w1".into());
    assert_eq!(swarm.risks("without-data"), [""; 0]);
    // A drain's advice, to change the constraint, would lead back to the empty volume.
    assert!(swarm.risks("stays-down")[0].contains("it has to wait for its data"));
}

#[test]
fn a_copy_in_the_same_zone_dies_with_it() {
    let mut swarm = Swarm::five();
    swarm.label("zone", "east", &["w1", "w2"]);
    let elsewhere = [("w2".into(), Counterpart::Same)].into();
    let key =
        LocalItem { is_read_only: true, elsewhere, ..LocalItem::new(LocalKind::Bind, "/key") };
    swarm.put("w1", key);
    assert_eq!(swarm.loss("w1")["only_copies"], json!([]));
    assert_eq!(swarm.loss("east")["only_copies"][0]["name"], "/key");
}

#[test]
fn a_disk_that_was_not_inspected_is_named_and_holds_what_its_services_mount() {
    let mut swarm = Swarm { unpinned: ["w1"].into(), ..Swarm::five() };
    swarm.run("db", &["w1"], with_volume);
    swarm.run("anywhere", &["w2"], |_| ());
    swarm.run("worker", &["w2"], workers_only);
    assert_eq!(swarm.loss("w1")["not_inspected"], json!({ "w1": "no host key is pinned" }));
    assert_eq!(swarm.fate("w1", "db")["starts_without"], json!(["db_data"]));
    let unchecked = swarm.risks("not-checked");
    assert!(unchecked.len() == 1 && unchecked[0].contains("keys trust w1"), "{unchecked:?}");
    let outcomes = ["anywhere", "worker"].map(|it| swarm.fate("w2", it)["outcome"].take());
    assert_eq!(outcomes, ["comes-back", "unknown"]);
}

#[test]
fn a_hazard_is_listed_with_its_node_which_would_not_come_back() {
    let mut swarm = Swarm::five();
    swarm.facts.entry("w1".into()).or_default().daemon.config = r#"{"live-restore":true}"#.into();
    let hazards = swarm.risks("hazard");
    assert!(hazards.len() == 1 && hazards[0].contains("live-restore"), "{hazards:?}");
    let named = ["w1", "w2"].map(|it| swarm.report(Some(it), |it| it.in_full()));
    assert_eq!(named.map(|text| text.matches("live-restore").count() > 1), [true, false]);
    assert_eq!(swarm.loss("w1")["against_return"].as_array().unwrap().len(), 1);
}

#[test]
fn a_share_is_empty_where_it_is_not_mounted_and_dies_with_its_server() {
    let mut swarm = Swarm::five();
    swarm.mounts = [("w1", "m2:/export /mnt nfs4 rw 0 0")].into();
    swarm.run("files", &["w1"], |it| {
        workers_only(it);
        it.needs.paths.push("/mnt/files".into());
    });
    swarm.run("mail", &["m2"], |it| it.needs.file_servers = [("boxes".into(), "m2".into())].into());
    let fate = swarm.fate("w1", "files");
    assert_eq!((&fate["outcome"], &fate["empty_on"]), (&json!("comes-back"), &json!(["w2"])));
    assert!(swarm.risks("without-data")[0].contains("w2 does not have m2:/export mounted"));
    let served = json!({ "files": ["/mnt/files"], "mail": ["boxes"] });
    assert_eq!(swarm.loss("m2")["served_storage"], served);
    assert_eq!(swarm.fate("m2", "mail")["outcome"], "unknown");
}

#[test]
fn a_network_without_free_addresses_keeps_its_services_down() {
    for (size, outcome) in [(2, "stays-down"), (3, "may-stay-down"), (4, "comes-back")] {
        let (id, name) = ("1".into(), "back".into());
        let networks = vec![Network { id, name, addresses: Some(size), ..Network::default() }];
        let mut swarm = Swarm { networks, ..Swarm::five() };
        swarm.run("web", &["w1"], |it| it.needs.networks.push("1".into()));
        assert_eq!(swarm.fate("w1", "web")["outcome"], outcome);
    }
}

/// Three managers in one zone and two workers in another, with the usual mistakes.
fn shop() -> Swarm {
    let mut swarm = Swarm::of(&["manager-1", "manager-2", "manager-3", "worker-1", "worker-2"]);
    swarm.label("zone", "fsn1", &["manager-1", "manager-2", "manager-3"]);
    swarm.label("zone", "nbg1", &["worker-1", "worker-2"]);
    swarm.missing = [("worker-1", "report")].into();
    swarm.run("db", &["worker-1"], with_volume);
    swarm.run("files", &["worker-2"], |it| {
        it.mounts.push("/srv/files".into());
        it.constraints.push("node.hostname==worker-2".into());
    });
    swarm.run("report", &["worker-2"], workers_only);
    swarm.run("web", &["worker-1", "worker-2"], |_| ());
    swarm.run("cron", &["manager-2"], |_| ());
    let ports = ["443/tcp".into()].into();
    let proxy = LocalItem::new(LocalKind::Container, "proxy");
    swarm.put("manager-1", LocalItem { is_running: true, ports, ..proxy });
    swarm
}

#[test]
fn a_shop_on_one_screen_and_in_full() {
    let swarm = shop();
    let screen = swarm.report(None, |report| report.screen());
    assert!(include_str!("../../../docs/risks.md").contains(&screen), "the page lacks:\n{screen}");
    let [node, zone] = ["worker-2", "fsn1"].map(|it| swarm.report(Some(it), |it| it.in_full()));
    let markdown = swarm.report(None, |report| report.markdown());
    matches("risks_of_a_shop", &[node, zone, markdown].join("\n\n----\n\n"));
}

#[test]
fn five_nodes_fit_one_screen_with_hundreds_of_services() {
    let tweaks: [Tweak; 8] = [
        with_volume,
        |it| it.constraints.push("node.labels.disk==ssd".into()),
        |it| it.reservations.memory_bytes = 6,
        |it| it.never_restarts = true,
        |it| it.needs.paths.push("/srv/settings".into()),
        |it| it.host_ports.push("80/tcp".into()),
        |it| it.max_replicas_per_node = Some(1),
        |it| it.mode = Mode::Job,
    ];
    let mut swarm = shop();
    let hosts = ["manager-1", "manager-2", "manager-3", "worker-1", "worker-2"];
    swarm.missing.extend(hosts.map(|host| (host, "/srv/settings")));
    for number in 0..400 {
        let name = format!("production_service-number-{number}");
        let on = if number % 7 == 0 { &hosts[..] } else { &hosts[number % 5..][..1] };
        swarm.run(&name, on, tweaks[number % tweaks.len()]);
    }
    let screen = swarm.report(None, |report| report.screen());
    let rows = screen.lines().map(|line| line.width().div_ceil(100).max(1));
    assert!(rows.sum::<usize>() <= 40, "{screen}");
    // A command stays whole, so that it can be copied.
    let mut prose = screen.lines().filter(|line| !line.trim_start().starts_with("docker "));
    assert!(prose.all(|line| line.width() <= 100), "{screen}");
    matches("risks_of_a_crowd", &screen);
}
