//! "Retiring a server made by `count`" in docs/nodes.md, step by step.

use std::fs;

use swarmctl_lab::Lab;

use crate::support::*;

const WORKERS: [&str; 3] = ["worker-1", "worker-2", "worker-3"];
const RESOURCES: [(&str, &str); 3] = [
    ("server", "docker_container.worker"),
    ("key", "tls_private_key.host_key_worker"),
    ("nonce", "random_id.worker_host_key_nonce"),
];

/// Has each block that `worker_count` counts use `for_each` over `local.workers`.
fn convert(hcl: &str) -> String {
    let blocks = hcl.split_inclusive("\n}\n").map(|block| {
        let is_count = |line: &&str| line.split_whitespace().eq(["count", "=", "var.worker_count"]);
        match block.lines().find(is_count) {
            Some(count) => block
                .replace(count, "  for_each = local.workers")
                .replace("_worker[count.index]", "_worker[each.key]")
                .replace("_nonce[count.index]", "_nonce[each.key]")
                .replace("count.index", "each.value"),
            None => block.replace(
                "zipmap(local.worker_addresses, \
                 tls_private_key.host_key_worker[*].public_key_openssh)",
                "{ for name, index in local.workers : local.worker_addresses[index] => \
                 tls_private_key.host_key_worker[name].public_key_openssh }",
            ),
        }
    });
    blocks.collect()
}

fn server_ids(lab: &Lab) -> [String; 3] {
    WORKERS.map(|host| {
        let filter = format!("name=^{}$", lab.container(host));
        let listed = lab.command("docker").args(["ps", "-aq", "-f", &filter]).output().unwrap();
        assert!(listed.status.success(), "{listed:?}");
        String::from_utf8(listed.stdout).unwrap()
    })
}

#[test]
#[ignore = "slow"]
fn the_middle_one_of_three_is_destroyed_after_a_move_to_for_each() {
    let lab = Lab::bare(1, 2);
    lab.declare("worker-3");
    swarmctl(&lab, "add worker-3 --zone fsn1 --yes").exits(0);
    let [first, middle, last] = server_ids(&lab);
    let module = lab.terraform_dir().join("swarm");
    swarmctl(&lab, "retire worker-2 --yes").exits(0).says("still declared");

    for file in ["main.tf", "keys.tf"].map(|name| module.join(name)) {
        fs::write(&file, convert(&fs::read_to_string(&file).unwrap())).unwrap();
    }
    let declare = |workers: &str| {
        let locals = format!("locals {{\n  workers = {{ {workers} }}\n}}\n");
        fs::write(module.join("workers.tf"), locals).unwrap();
    };
    declare("worker-1 = 0, worker-2 = 1, worker-3 = 2");
    let (mut moved, mut settings) = (String::new(), String::new());
    for (index, name) in WORKERS.iter().enumerate() {
        for (key, resource) in RESOURCES {
            let new = format!("{resource}[\"{name}\"]");
            moved += &format!("moved {{\n  from = {resource}[{index}]\n  to = {new}\n}}\n");
            settings += &format!("nodes.{name}.{key} = 'module.swarm.{new}'\n");
        }
    }
    fs::write(module.join("moved.tf"), moved).unwrap();
    let applied = lab.terraform(&["apply", "-no-color", "-auto-approve"]);
    assert!(applied.contains("0 added, 0 changed, 0 destroyed"), "{applied}");
    fs::remove_file(module.join("moved.tf")).unwrap();
    configure(&lab, &settings);
    assert_eq!(server_ids(&lab), [first.clone(), middle, last.clone()]);

    declare("worker-1 = 0, worker-3 = 2");
    swarmctl(&lab, "retire worker-2 --discard-data worker-2 --skip-erase --yes")
        .exits(0)
        .says("server    destroyed");
    assert_eq!(server_ids(&lab), [first, String::new(), last]);
    assert!(!fs::read_to_string(lab.config_path()).unwrap().contains("worker-2"));
    assert!(!lab.terraform(&["state", "list"]).contains("worker-2"));
    lab.terraform(&["plan", "-detailed-exitcode"]);
    assert_eq!(lab.node("worker-3").state, "ready");
    swarmctl(&lab, "replace worker-3 --dry-run")
        .exits(0)
        .says(r#"docker_container.worker["worker-3"]"#);
}
