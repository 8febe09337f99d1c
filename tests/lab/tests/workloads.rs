//! Other tests take the registry, the stack and the count of lost requests on trust.
#![cfg(test)]

use std::thread::sleep;
use std::time::Duration;

use swarmctl_lab::{Lab, Options, wait_until};

#[test]
#[ignore = "slow"]
fn images_are_really_pulled_and_lost_requests_are_counted() {
    let lab = Lab::start_with(Options { second_network: true, ..Options::bare(2, 2) });
    a_login_decides_who_pulls(&lab);
    the_stack_does_its_work(&lab);
    requests_are_lost_only_without_the_service(&lab);
    a_new_server_has_both_networks_and_the_registry(&lab);
}

fn a_login_decides_who_pulls(lab: &Lab) {
    let (private, public) = (lab.push_image("one:1"), lab.push_public_image("two:1"));
    let pull = |image: &str| lab.try_exec("worker-1", &format!("docker pull {image}"));
    let refusal = |image: &str| pull(image).unwrap_err().to_string();
    assert!(refusal(&private).contains("no basic auth credentials"));
    lab.login("worker-1");
    lab.revoke_login();
    assert!(refusal(&private).contains("unauthorized"));
    assert!(pull(&public).unwrap().contains("Pull complete"));
    lab.restore_login();
    lab.stop_registry();
    pull(&private).unwrap_err();
    lab.start_registry();
    assert!(pull(&private).unwrap().contains("Pull complete"));
}

fn the_stack_does_its_work(lab: &Lab) {
    lab.deploy_stack();
    let through_proxy = format!("busybox wget -qO- http://{}:443/", lab.address("manager-2"));
    assert_eq!(lab.exec("worker-1", &through_proxy), "ok");
    let rows = lab.exec("worker-2", "cat /var/lib/docker/volumes/shop_data/_data/rows");
    assert_eq!(rows.lines().next(), Some("1"));
    assert!(lab.exec("manager-1", "docker service inspect shop_web").contains("shop:1@sha256:"));
}

fn requests_are_lost_only_without_the_service(lab: &Lab) {
    let scale = |count| lab.exec("manager-1", &format!("docker service scale -d shop_web={count}"));
    let traffic = lab.send_requests("worker-2");
    scale(2);
    sleep(Duration::from_secs(6));
    let requests = traffic.finish();
    assert!(requests.sent > 60, "{requests:?}");
    assert_eq!(requests.lost, []);

    let traffic = lab.send_requests("worker-2");
    scale(0);
    wait_until("the web service is gone", Duration::from_secs(60), || {
        let states = "docker service ps shop_web --format '{{.CurrentState}}'";
        !lab.exec("manager-1", states).contains("Running")
    });
    sleep(Duration::from_secs(2));
    let requests = traffic.finish();
    assert!((20..requests.sent).contains(&requests.lost.len()), "{requests:?}");
}

fn a_new_server_has_both_networks_and_the_registry(lab: &Lab) {
    let server = "module.swarm.docker_container.worker[0]";
    lab.terraform(&["apply", "-auto-approve", "-replace", server]);
    lab.start_host("worker-1");
    assert!(lab.exec("worker-1", "ip address show eth1").contains(&lab.second_address("worker-1")));
    lab.exec("worker-1", &format!("busybox ping -c1 -W5 {}", lab.second_address("manager-1")));
    lab.exec("worker-1", &format!("docker pull {}/two:1", lab.public_registry()));
    assert_eq!(lab.planned_replacements(), [""; 0]);
}
