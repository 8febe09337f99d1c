//! The checklist of `dr --print`, followed without swarmctl.

use super::*;

/// Each block of commands, after the comment that says where to run it.
fn blocks(page: &str) -> Vec<(&str, String)> {
    let mut blocks = Vec::<(&str, String)>::new();
    for line in page.lines().filter_map(|line| line.strip_prefix("      ")) {
        match line.strip_prefix("# ") {
            Some(place) => {
                blocks.push((place.trim_start_matches("On ").trim_end_matches(':'), String::new()))
            }
            None => blocks.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    blocks
}

#[test]
#[ignore = "slow"]
fn the_printed_commands_recover_the_swarm() {
    let lab = Lab::bare(3, 0);
    prepare_for_disaster(&lab);
    docker(&lab, "docker node update --label-add 'rack=a b' manager-2");
    keep_note(&lab, "manager-1", "notes");
    let page = shown(swarmctl(&lab, "dr --print")).exits(0).says("rack=a b").says("notes").stdout;
    let secrets =
        "docker swarm join-token -q worker; docker swarm ca; cat /etc/ssh/*ed25519_key.pub";
    let before = docker(&lab, secrets);
    MANAGERS[1..].iter().for_each(|host| lab.kill(host));

    for (place, commands) in
        blocks(&page).into_iter().filter(|(place, _)| !place.contains("manager-1"))
    {
        println!("On {place}:\n{commands}");
        if place.starts_with("manager-") {
            sh(&lab, &commands);
            continue;
        }
        if place.starts_with("this machine") {
            sh(&lab, &format!("cd terraform; echo yes | {{ {commands} }}"));
            continue;
        }
        if let Some(host) = MANAGERS.iter().find(|host| place.contains(*host)) {
            wait_until("it has booted", PATIENCE, || {
                lab.try_exec(host, "test -e /run/booted").is_ok()
            });
            let join =
                docker(&lab, "docker swarm join-token worker | grep -o 'docker swarm join .*'");
            lab.exec(host, &format!("docker info | grep -q 'Swarm: active' || {join}"));
        }
        let follower = || MANAGERS.into_iter().rfind(|host| *host != lab.leader()).unwrap();
        lab.exec(if place == "a follower" { follower() } else { "manager-1" }, &commands);
    }
    wait_until("three managers are back", PATIENCE, || managers(&lab).len() == 3);
    assert_eq!(docker(&lab, "docker node inspect -f '{{.Spec.Labels.rack}}' manager-2"), "a b");
    let after = docker(&lab, secrets);
    assert!(before.lines().filter(|it| it.len() > 70).all(|line| !after.contains(line)));
    await_running(&lab, "notes");
    assert_eq!(note(&lab, "manager-1", "notes"), "saved");
}
