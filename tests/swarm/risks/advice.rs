//! Following what `risks` advises.

use swarmctl_lab::Lab;

use crate::support::*;

pub fn the_fix_for_an_empty_volume_works_and_the_pinned_service_passes_the_doctor(lab: &Lab) {
    place_on(lab, "manager-2", "db", "--mount src=rows,dst=/data", SLEEP);
    let state =
        "docker service inspect db; docker node inspect $(docker node ls -q); docker config ls";
    let before = docker(lab, state);
    let screen = swarmctl(lab, "risks")
        .exits(0)
        .says("CRITICAL if manager-2 dies, service db starts on an empty volume (rows)")
        .stdout;
    assert_eq!(docker(lab, state), before, "risks changed something");

    let fix = screen.lines().find_map(|line| line.split_once("tie it to its data: "));
    docker(lab, &format!("{} --detach --no-resolve-image", fix.unwrap().1));
    await_running(lab, "db");
    let report = swarmctl(lab, "risks manager-2 --format json").exits(0).json();
    let db = entry(&report["losses"][0]["services"], "name", "db");
    assert!(db["outcome"] == "stays-down" && db["empty_on"] == serde_json::json!([]), "{db}");
    assert_eq!(entry(&report["risks"], "kind", "only-copy")["subject"], "rows");
    // The lab has no workflows, so its gate always fails.
    assert_eq!(swarmctl(lab, "doctor").says("swarmctl risks").failed_checks(), ["gate"]);

    let settings = "/etc/docker/daemon.json";
    lab.exec("worker-1", &format!(r#"sed -i.saved 's/^{{/{{"live-restore": true,/' {settings}"#));
    let report = swarmctl(lab, "risks --format json").exits(0).json();
    lab.exec("worker-1", &format!("mv {settings}.saved {settings}"));
    assert_eq!(entry(&report["risks"], "cause", "daemon-config")["node"], "worker-1");

    lab.exec("worker-1", "systemctl stop docker.socket docker");
    swarmctl(lab, "risks").exits(0).says("the disk of worker-1 was not inspected");
    lab.exec("worker-1", "systemctl reset-failed; systemctl start docker");
}
