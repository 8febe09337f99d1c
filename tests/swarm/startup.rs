//! Tasks that the scheduler would place, and that would then not start.

use serde_json::json;
use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

const NODE: &str = "worker-2";
const OTHERS: [&str; 4] = ["manager-1", "manager-2", "manager-3", "worker-1"];
const NAP: &str = "/bin/busybox sleep 1d";

/// Creates a service as a deploy does: its image is pinned to a digest, and only the service
/// stores the login.
fn deploy_private(lab: &Lab, name: &str, host: &str) -> String {
    let image = lab.push_image(&format!("{name}:1"));
    lab.login("manager-1");
    let create = CREATE.replace("--no-resolve-image", "--with-registry-auth");
    docker(
        lab,
        &format!("{create} --name {name} --constraint node.hostname=={host} {image} {NAP}"),
    );
    docker(lab, &format!("docker logout {}", lab.registry()));
    await_running(lab, name);
    docker(
        lab,
        &format!(
            "docker service inspect {name} --format \
             '{{{{.Spec.TaskTemplate.ContainerSpec.Image}}}}'"
        ),
    )
}

fn unpin(lab: &Lab, service: &str, host: &str) {
    docker(
        lab,
        &format!("docker service update --detach --constraint-rm node.hostname=={host} {service}"),
    );
}

fn set_availability(lab: &Lab, host: &str, availability: &str) {
    docker(lab, &format!("docker node update --availability {availability} {host}"));
}

/// Uses up the service's only restart on a move to `NODE`.
fn spend_restart(lab: &Lab) {
    let only_workers = "--constraint node.role==worker --restart-max-attempts 1";
    place_on(lab, "worker-1", "once", only_workers, SLEEP);
    set_availability(lab, "worker-1", "drain");
    wait_until("it has moved", PATIENCE, || hosts_running(lab, "once") == [NODE]);
    set_availability(lab, "worker-1", "active");
}

pub fn what_would_not_start_blocks_a_drain_until_it_is_mended_and_images_go_first(lab: &Lab) {
    configure(lab, "cluster.remote_volume_plugins = ['lab-volumes']");
    spend_restart(lab);
    let private = deploy_private(lab, "private", NODE);
    unpin(lab, "private", NODE);
    lab.revoke_login();
    build_image(lab, NODE, "homemade:1");
    place_on(lab, NODE, "homemade", "", &format!("homemade:1 {NAP}"));
    lab.exec(NODE, "mkdir /srv/conf; docker volume create --driver lab-volumes shared");
    place_on(lab, NODE, "conf", "--mount type=bind,src=/srv/conf,dst=/conf,readonly", SLEEP);
    place_on(lab, NODE, "external", "--mount src=shared,dst=/data", SLEEP);
    place_on(lab, NODE, "edge", "--publish mode=host,published=8099,target=80", SLEEP);
    lab.exec("worker-1", "systemd-run --unit squatter busybox httpd -f -p 8099");
    docker(
        lab,
        &format!(
            "{CREATE} --name db --constraint node.hostname=={NODE} --mount src=rows,dst=/data \
             {SLEEP}"
        ),
    );
    await_running(lab, "db");
    lab.exec(NODE, &format!("docker run --detach --name by-hand --network lab {SLEEP}"));

    let report = explain(lab, NODE);
    for (service, effect, kind) in [
        ("once", "not-replaced", "restart-attempts"),
        ("private", "cannot-start", "image"),
        ("conf", "cannot-start", "path"),
        ("external", "cannot-start", "volume"),
        ("edge", "cannot-start", "port"),
        ("db", "stranded", "constraint"),
    ] {
        assert_eq!(entry(&report["services"], "name", service)["effect"], effect, "{report:#}");
        assert_eq!(entry(&report["blockers"], "subject", service)["kinds"], json!([kind]));
    }
    assert_eq!(report["blockers"].as_array().unwrap().len(), 6, "{report:#}");
    swarmctl(lab, "drain worker-2 --yes")
        .exits(1)
        .says("docker service update --force once")
        .says(&format!("worker-1 does not have the image {private}, and cannot pull it"))
        .says("manager-3 does not have the path /srv/conf")
        .says("does not have the volume shared, and would make an empty one")
        .says("worker-1 has another program listening on port 8099/tcp")
        .says("Nothing was changed");

    set_availability(lab, "worker-1", "pause");
    docker(lab, "docker service update --force --update-monitor 1s --quiet once");
    set_availability(lab, "worker-1", "active");
    lab.restore_login();
    lab.exec("worker-1", "systemctl stop squatter");
    for host in OTHERS {
        lab.exec(host, "mkdir /srv/conf; docker volume create --driver lab-volumes shared");
    }
    let drained = swarmctl(lab, "drain worker-2 --accept-outage db --yes -vv")
        .exits(0)
        .says("copy homemade:1 from worker-2 to ")
        .says(&format!("pull {} on ", private.split('@').next().unwrap()))
        .says("WARNING: the plain container by-hand uses the swarm network lab")
        .says("Service db is down");
    let said = format!("{}{}", drained.stdout, drained.stderr);
    assert!(!said.contains("none waits for a new node") && !said.contains("UNKNOWN"), "{said}");
    // Every stored login starts so, being JSON in base64.
    assert!(!said.contains("eyJ"), "{said}");
    assert!(said.find("fetch images").unwrap() < said.find("s drain worker-2").unwrap());
    for service in ["once", "private", "homemade", "conf", "external", "edge"] {
        assert_eq!(hosts_running(lab, service).len(), 1, "{service}");
    }
    for host in MANAGERS {
        lab.exec(host, &format!("docker image inspect homemade:1 {private}"));
    }
}

pub fn what_cannot_be_known_is_said_and_abort_brings_back_what_did_not_start(lab: &Lab) {
    // The other hosts have an image of that name, but with no program in it.
    build_image(lab, NODE, "picky:1");
    for host in OTHERS {
        lab.exec(host, "tar -C /etc -c hostname | docker import - picky:1");
    }
    let picky = &format!("picky:1 {NAP}");
    let quick = "--init=false --restart-delay 1s";
    place_on(lab, NODE, "retrying", quick, picky);
    place_on(lab, NODE, "given-up", &format!("{quick} --restart-max-attempts 2"), picky);
    lab.edit_config(|config| drop(config["nodes"].as_table_like_mut().unwrap().remove("worker-1")));
    configure(lab, "cluster.stand_ins = []\ntimeouts.tasks = '60s'");
    let spec = |service| {
        docker(
            lab,
            &format!(
                "docker service inspect {service} --format \
                 '{{{{.Spec.TaskTemplate.Placement.Constraints}}}}'"
            ),
        )
    };

    assert_eq!(entry(&explain(lab, NODE)["services"], "name", "retrying")["effect"], "unknown");
    swarmctl(lab, "drain worker-2 --yes")
        .exits(1)
        .says(
            "UNKNOWN whether retrying will start: worker-1 cannot be asked for its image and \
             mounts (not in swarmctl.toml)",
        )
        .says("swarmctl abort");
    swarmctl(lab, "abort --yes").exits(0).says("bring service given-up back to worker-2");
    for service in ["retrying", "given-up"] {
        assert_eq!(hosts_running(lab, service), [NODE], "{service}");
        assert_eq!(spec(service), "[]");
    }

    // Swarm pauses a start-first move whose new task fails, so that is not waited for.
    docker(lab, "docker service rm retrying given-up");
    place_on(lab, NODE, "careful", &format!("{quick} --update-order start-first"), picky);
    swarmctl(lab, "drain worker-2 --yes").exits(1).says("service careful did not start elsewhere");
    assert_eq!(hosts_running(lab, "careful"), [NODE]);
    swarmctl(lab, "resume --accept-outage careful --yes").exits(0);
    assert_eq!(spec("careful"), "[]");
}

pub fn a_new_server_gets_the_images_that_only_the_old_one_had_or_the_plan_says_what_stays_down(
    lab: &Lab,
) {
    let tied = format!("--constraint node.hostname=={NODE}");
    build_image(lab, NODE, "homemade:1");
    lab.exec(NODE, "mkdir /srv/conf");
    docker(lab, &format!("{CREATE} --name homemade {tied} homemade:1 {NAP}"));
    let mount = "--mount type=bind,src=/srv/conf,dst=/conf,readonly";
    docker(lab, &format!("{CREATE} --name conf --mode global {tied} {mount} {SLEEP}"));
    deploy_private(lab, "private", NODE);
    ["homemade", "conf"].into_iter().for_each(|service| await_running(lab, service));
    lab.revoke_login();

    let replace = "replace worker-2 --yes --accept-outage homemade --accept-outage conf";
    swarmctl(lab, replace)
        .exits(1)
        .says("service private: its task cannot start on the new server, and stays down there");
    let ran = swarmctl(lab, &format!("{replace} --accept-outage private"))
        .exits(0)
        .says("OUTAGE of private: its task cannot start on the new server")
        .says("UNKNOWN whether conf will start: it needs the path /srv/conf")
        .says("copy homemade:1 from worker-2 to worker-1")
        .says("Service private is down")
        .says("Service conf is down");
    assert_eq!(hosts_running(lab, "homemade"), [NODE], "{}", ran.stderr);
}
