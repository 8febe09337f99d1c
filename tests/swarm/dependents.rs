//! What depends on a server or on its keys, in Terraform that makes the host keys.

use std::fs;

use swarmctl_lab::Lab;

use crate::support::*;

/// A firewall's attachment, and a record that depends on it through a local.
const SHIELD: &str = r#"
resource "terraform_data" "shield" { input = docker_container.manager[*].id }
locals { shielded = terraform_data.shield.output }
resource "terraform_data" "record" { input = local.shielded }
"#;

fn add_to_module(lab: &Lab, text: &str) {
    fs::write(lab.terraform_dir().join("swarm/more.tf"), text).unwrap();
    lab.terraform(&["apply", "-auto-approve"]);
}

/// Replaces manager-2 in a module that has [`SHIELD`].
fn replace_behind_the_shield(lab: &Lab) -> Ran {
    let before = Before::of(lab);
    let ran = swarmctl(lab, "replace manager-2 --yes")
        .exits(0)
        .says("update module.swarm.terraform_data.shield")
        .says("update module.swarm.terraform_data.record");
    before.assert_replaced(lab, &["manager-2"]);
    ran
}

pub fn dependents_follow_an_addition_and_a_retirement(lab: &Lab) {
    let pool = r#"resource "terraform_data" "pool" { input = docker_container.worker[*].id }"#;
    add_to_module(lab, pool);
    let worker = format!("worker-{}", lab.workers().len() + 1);

    lab.declare(&worker);
    swarmctl(lab, &format!("add {worker} --zone fsn1 --yes"))
        .exits(0)
        .says("update module.swarm.terraform_data.pool");
    assert!(lab.is_plan_clean());
    lab.undeclare(&worker);
    swarmctl(lab, &format!("retire {worker} --yes"))
        .exits(0)
        .says("update module.swarm.terraform_data.pool");
    assert!(lab.is_plan_clean());
}

pub fn another_server_is_never_replaced_along_with_it(lab: &Lab) {
    let monitor = r#"
resource "docker_container" "monitor" {
  name    = "${var.lab.name}-monitor"
  image   = var.lab.image
  command = ["sleep", "1d"]
  env     = ["WATCH=${docker_container.manager[1].id}"]
  networks_advanced { name = docker_network.lab.name }
  lifecycle { ignore_changes = [image, network_mode] }
}"#;
    add_to_module(lab, &format!("{SHIELD}{monitor}"));
    lab.exec("monitor", "touch /kept");
    let (before, address) = (Before::of(lab), "module.swarm.docker_container.monitor");
    for flags in [String::new(), format!("--follow {address}")] {
        swarmctl(lab, &format!("replace manager-2 --yes {flags}"))
            .exits(1)
            .says("it would change another server")
            .says("ignore_changes = [env]");
    }
    before.assert_cluster(lab, &[]);

    swarmctl(lab, &format!("replace manager-2 --yes --leave {address}"))
        .exits(0)
        .says(&format!("LEFT for your next apply: replace {address}"));
    lab.exec("monitor", "test -e /kept");
    assert_eq!(lab.planned_replacements(), [address]);
}

pub fn dependents_follow_a_replacement_and_all_of_a_jump_hosts_keys_are_rotated_and_published(
    lab: &Lab,
) {
    // manager-2 gets an ECDSA key too, which sshd need not serve for it to be pinned.
    let ecdsa = "resource \"tls_private_key\" \"ecdsa\" {\n algorithm = \"ECDSA\"\n ecdsa_curve = \"P256\"\n}";
    add_to_module(lab, &format!("{SHIELD}{ecdsa}\n"));
    let (address, key) = (lab.address("manager-2"), lab.host_key("manager-2"));
    configure(
        lab,
        &format!(
            "nodes.manager-2.more_keys = ['module.swarm.tls_private_key.ecdsa']
        ssh.jump.host = '{address}'
        ssh.jump.host_key = '{key}'
        keys.extra_lines = ['{address} {key}']"
        ),
    );
    swarmctl(lab, "keys push --yes").exits(0);
    let ecdsa = || lab.secret().lines().find(|line| line.contains("ecdsa")).unwrap().to_owned();
    let old_ecdsa = ecdsa();

    replace_behind_the_shield(lab).says("CUT OFF");
    assert!(lab.is_plan_clean());
    assert!(ecdsa() != old_ecdsa && ecdsa().starts_with(&address));
    assert!(
        !lab.secret().contains(&key)
            && !fs::read_to_string(lab.config_path()).unwrap().contains(&key)
    );
    swarmctl(lab, "quorum").exits(0);
}

pub fn dependents_follow_a_replacement_and_an_ephemeral_resource_of_opentofu_is_no_change(
    lab: &Lab,
) {
    let ephemeral = r#"ephemeral "random_password" "login" { length = 16 }"#;
    let guarded = r#"{
      input = docker_container.manager[*].id
      lifecycle {
        precondition {
          condition     = ephemeral.random_password.login.result != ""
          error_message = "There is no login."
        }
      }
    }"#;
    let shield = SHIELD.replace("{ input = docker_container.manager[*].id }", guarded);
    add_to_module(lab, &format!("{shield}{ephemeral}"));

    let ran = replace_behind_the_shield(lab);

    assert!(!(ran.stdout + &ran.stderr).contains("ephemeral"));
    // OpenTofu lists an ephemeral resource in every plan.
    fs::write(lab.terraform_dir().join("swarm/more.tf"), SHIELD).unwrap();
    assert!(lab.is_plan_clean());
}
