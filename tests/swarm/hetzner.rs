//! The Hetzner module, as far as it can go without Hetzner. Its README says what is left out.

use std::fs;
use std::path::Path;

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const README: &str = include_str!("../../terraform-fixtures/hetzner/README.md");
const PROGRAMS: [&str; 2] = ["terraform", "tofu"];
const APPLY: [&str; 3] = ["apply", "-no-color", "-auto-approve"];

#[track_caller]
fn edit(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "no {old:?} in {}", file.display());
    fs::write(file, text.replace(old, new)).unwrap();
}

/// Sets an argument of the module in the root's main.tf, given as `name = value`.
fn set_argument(lab: &Lab, argument: &str) {
    let path = lab.terraform_dir().join("main.tf");
    let name = argument.split(' ').next().unwrap();
    let text = fs::read_to_string(&path).unwrap();
    let others = text.lines().filter(|line| !line.starts_with(&format!("  {name} ")));
    fs::write(&path, others.map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    edit(&path, "module \"swarm\" {", &format!("module \"swarm\" {{\n  {argument}"));
}

fn delete_node(lab: &Lab, name: &str) {
    edit(&lab.terraform_dir().join("main.tf"), &format!("    {name} "), "    # ");
}

fn resources_of(name: &str) -> [String; 4] {
    [
        "hcloud_primary_ip.node",
        "hcloud_server.node",
        "random_id.host_key_nonce",
        "tls_private_key.host_key",
    ]
    .map(|resource| format!("module.swarm.{resource}[\"{name}\"]"))
}

fn planned(lab: &Lab) -> Vec<String> {
    let mut addresses: Vec<_> =
        lab.planned_replacements().iter().map(|address| Lab::from_stand_in(address)).collect();
    addresses.sort();
    addresses
}

fn from_count(lab: &Lab) -> Ran {
    let list = Lab::from_stand_in(&lab.terraform(&["state", "list"]));
    let mut script = lab.command("sh");
    script.current_dir(lab.terraform_dir());
    script.args(["-c", r#"echo "$0" | ./from-count.sh ../swarmctl.toml"#, &list]);
    Running::start(script).finish()
}

#[test]
#[ignore = "slow"]
fn servers_made_by_count_move_over_unchanged_and_then_any_one_can_go() {
    for program in PROGRAMS {
        let lab = Lab::start_hetzner(program, Some(RELEASED));
        lab.terraform(&APPLY);
        let keys = lab.terraform(&["output", "-json"]);
        let old_config = r#"[nodes.worker-2] # the database
            server = "module.swarm.hcloud_server.worker[1]"
            key = 'module.swarm.tls_private_key.host_key_worker[1]'
            nonce = "module.swarm.random_id.worker_host_key_nonce[1]"
            companions = ["module.swarm.hcloud_primary_ip.worker[1]"]"#;
        fs::write(lab.config_path(), old_config).unwrap();

        lab.copy_hetzner_module(None);
        from_count(&lab).exits(0);
        from_count(&lab).exits(1).says("moved.tf exists already");
        let moved = lab.terraform_dir().join("moved.tf");
        fs::write(&moved, Lab::to_stand_in(&fs::read_to_string(&moved).unwrap())).unwrap();
        let applied = lab.terraform(&APPLY);
        assert!(applied.contains("0 added, 0 changed, 0 destroyed"), "{applied}");
        assert_eq!(lab.terraform(&["output", "-json"]), keys);
        fs::remove_file(moved).unwrap();
        from_count(&lab).exits(1).says("holds nothing that module.swarm made with `count`");
        let [ip, server, nonce, key] = resources_of("worker-2");
        assert_eq!(
            fs::read_to_string(lab.config_path()).unwrap(),
            format!(
                "[nodes.worker-2] # the database
            server = '{server}'
            key = '{key}'
            nonce = '{nonce}'
            companions = ['{ip}']\n"
            )
        );

        delete_node(&lab, "manager-2");
        assert_eq!(planned(&lab), resources_of("manager-2"));

        // swarmctl aims at one node at a time, while others wait to be made or deleted.
        let newcomers = r#"nodes = {
            worker-3 = { role = "worker", host_number = 23 }
            worker-4 = { role = "worker", host_number = 24 }"#;
        edit(&lab.terraform_dir().join("main.tf"), "nodes = {", newcomers);
        for (name, outcome) in [
            ("worker-3", "4 added, 0 changed, 0 destroyed"),
            ("manager-2", "0 added, 0 changed, 4 destroyed"),
        ] {
            let targets = resources_of(name).map(|it| format!("-target={}", Lab::to_stand_in(&it)));
            let applied =
                lab.terraform(&[&APPLY[..], &targets.each_ref().map(String::as_str)].concat());
            assert!(applied.contains(outcome), "{applied}");
        }
        assert_eq!(planned(&lab), resources_of("worker-4"));
    }
}

#[test]
#[ignore = "slow"]
fn a_server_that_hetzner_would_refuse_fails_the_plan_of_its_replacement() {
    let refused = [
        ("server_type = \"cx11\"", "cx11 is not sold in fsn1"),
        ("server_type = \"elsewhere\"", "elsewhere is not sold in fsn1"),
        ("server_type = \"withdrawn\"", "was sold in fsn1 only until 2020-01-01"),
        ("server_type = \"popular\"", "popular is sold out in fsn1"),
        ("server_type = \"arm\"", "no image debian-13 for the architecture of arm"),
        ("image = \"debian-1\"", "no image debian-1 for"),
        ("image = \"withdrawn\"", "was deprecated on 2020-01-01"),
        ("location = \"fsn9\"", "there is no location fsn9"),
        ("network_zone = \"us-east\"", "Set `network_zone` to eu-central"),
        ("operator_keys = [\"laptop\", \"lost\"]", "the project has no SSH key lost"),
        ("ssh_sources = [for n in range(101) : \"192.0.2.${n}/32\"]", "takes 1 to 100 ranges"),
    ];
    let accepted = [
        "server_type = \"deprecated\"",
        "image = \"deprecated\"",
        "image = \"14\"",
        "operator_keys = [\"21\"]",
    ];
    for program in PROGRAMS {
        let lab = Lab::start_hetzner(program, None);
        lab.terraform(&APPLY);
        let addresses = resources_of("manager-2").map(|address| Lab::to_stand_in(&address));
        let mut plan = vec!["plan", "-no-color", "-replace", &addresses[2]];
        plan.extend(addresses.iter().flat_map(|address| ["-target", address]));
        let main = lab.terraform_dir().join("main.tf");
        let original = fs::read(&main).unwrap();
        let plan_with = |argument| {
            fs::write(&main, &original).unwrap();
            set_argument(&lab, argument);
            lab.try_terraform(&plan)
        };

        for (argument, reason) in refused {
            let said = plan_with(argument).unwrap_err().to_string();
            let unwrapped = said.split_whitespace().collect::<Vec<_>>().join(" ");
            assert!(unwrapped.contains(reason), "{argument}: {said}");
        }
        for argument in accepted {
            let said = plan_with(argument).unwrap();
            assert!(said.contains("3 to add, 0 to change, 3 to destroy"), "{argument}: {said}");
        }
        plan_with("server_type = \"popular\"").unwrap_err();
        lab.terraform(&["plan", "-detailed-exitcode", "-var=check_order=false"]);
    }
}

/// Waits for the first boot's end, which must be a good one.
#[track_caller]
fn await_first_boot(lab: &Lab, host: &str) {
    lab.start_host(host);
    let status = "cloud-init status || { cat /var/log/cloud-init-output.log; exit 1; }";
    assert_eq!(lab.exec(host, status), "status: done");
    assert_eq!(lab.exec(host, "find /run -name swarm-first-boot"), "");
}

/// Reads the rules. Nothing is ever sent to a metadata address.
#[track_caller]
fn assert_metadata_is_blocked(lab: &Lab, host: &str) {
    for (chain, hook, who) in
        [("containers", "forward", ""), ("host_network", "output", "meta skuid != 0 ")]
    {
        let rules = lab.exec(host, &format!("nft list chain inet block_metadata {chain}"));
        assert!(rules.contains(&format!("hook {hook} ")), "{rules}");
        for address in ["ip daddr 169.254.169.254", "ip6 daddr fe80::a9fe:a9fe"] {
            assert!(rules.contains(&format!("{address} {who}reject")), "{rules}");
        }
    }
}

/// Boots the host without its private network, and attaches that once the host waits for it.
fn boot_with_a_late_interface(lab: &Lab, host: &str) {
    lab.power_on(host);
    wait_until("the host waits for its private address", PATIENCE, || {
        let state = "systemctl show --value --property ActiveState swarm-private-address";
        lab.try_exec(host, state).is_ok_and(|state| state == "activating")
    });
    assert!(lab.try_exec(host, "pgrep -x dockerd").is_err());
    lab.attach_bare_interface(host);
    await_first_boot(lab, host);
}

/// Writes the README's swarmctl.toml for these hosts.
fn write_config(lab: &Lab, hosts: &[&str]) {
    let example = README.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let (general, rest) = example.split_once("[nodes.manager-1]").unwrap();
    let table = rest.split("\n\n").next().unwrap();
    let mut config = format!("version = 1\nstate_dir = 'state'\n{general}");
    for host in hosts {
        let role = host.split('-').next().unwrap();
        let table = table.replace("manager-1", host).replace("\"manager\"", &format!("'{role}'"));
        config += &format!("[nodes.{host}]{table}\nhost = '{}'\n", lab.address(host));
    }
    fs::write(lab.config_path(), Lab::to_stand_in(&config)).unwrap();
    let id = lab.exec("manager-1", "docker info --format '{{.Swarm.Cluster.ID}}'");
    configure(
        lab,
        &format!(
            "cluster.id = '{id}'
             cluster.required_plugins = []
             ssh.identity_file = 'operator_key'
             timeouts.steady = '2s'"
        ),
    );
}

#[test]
#[ignore = "slow"]
fn its_user_data_boots_servers_that_form_a_swarm() {
    let lab = Lab::start_hetzner("terraform", None);
    set_argument(&lab, &format!("subnet = \"{}\"", lab.make_hetzner_networks()));
    for name in ["manager-2", "manager-3"] {
        delete_node(&lab, name);
    }
    lab.terraform(&APPLY);

    // Without a token or a plugin, and with the private address there from the start.
    for host in ["manager-1", "worker-1"] {
        lab.create_hetzner_host(host);
        lab.attach_private_network(host);
        await_first_boot(&lab, host);
        assert_eq!(lab.exec(host, "docker info -f '{{.Swarm.LocalNodeState}}'"), "inactive");
        assert_eq!(lab.exec(host, "docker plugin ls -q"), "");
        assert_eq!(lab.exec(host, "sshd -T | grep ^passwordauth"), "passwordauthentication no");
        assert_metadata_is_blocked(&lab, host);
    }
    lab.exec("manager-1", "docker swarm init; docker node update --label-add zone=fsn1 manager-1");
    write_config(&lab, &["manager-1", "worker-1", "worker-2"]);
    swarmctl(&lab, "add worker-1 --zone fsn1 --yes").exits(0);
    let joined_from = |host: &str| {
        lab.exec("manager-1", &format!("docker node inspect -f '{{{{.Status.Addr}}}}' {host}"))
    };
    for host in ["manager-1", "worker-1"] {
        assert_eq!(joined_from(host), lab.second_address(host));
    }

    // With both, as in a replacement.
    lab.start_registry();
    let plugin = format!("{}/volumes:1", lab.public_registry());
    lab.exec(
        "manager-1",
        &format!(
            r#"cd /usr/local/lib/lab/plugin
               sed -i '1a "env": [{{ "name": "apikey", "settable": ["value"], "value": "" }}],' config.json
               docker plugin create {plugin} . && docker plugin push {plugin}"#
        ),
    );
    set_argument(&lab, &format!("volume_plugin = \"{plugin}\""));
    let token = lab.exec("manager-1", "docker swarm join-token -q worker");
    let [_, _, nonce, _] = resources_of("worker-2");
    let mut apply = lab.command("terraform");
    apply.current_dir(lab.terraform_dir()).args(APPLY).args(["-replace", &nonce]);
    apply.env("TF_VAR_join_token", &token);
    apply.env("TF_VAR_join_address", format!("{}:2377", lab.second_address("manager-1")));
    Running::start(apply).finish().exits(0).says("3 added, 0 changed, 3 destroyed");
    lab.create_hetzner_host("worker-2");
    boot_with_a_late_interface(&lab, "worker-2");
    assert_eq!(lab.node("worker-2").availability, "drain");
    assert_eq!(joined_from("worker-2"), lab.second_address("worker-2"));
    assert_eq!(
        lab.exec("worker-2", "docker plugin inspect -f '{{.Enabled}} {{.Settings.Env}}' hetzner"),
        "true [apikey=lab-volume-token]"
    );
    let logs = lab.exec("worker-2", "cat /var/log/cloud-init*.log; journalctl");
    assert!(!logs.contains(&token) && !logs.contains("lab-volume-token"));

    // The address and the block come back at the next boot.
    lab.kill("worker-2");
    lab.detach_private_network("worker-2");
    wait_until("it is down", PATIENCE, || lab.node("worker-2").state == "down");
    boot_with_a_late_interface(&lab, "worker-2");
    assert_metadata_is_blocked(&lab, "worker-2");
    wait_until("it is back", PATIENCE, || lab.node("worker-2").state == "ready");
    swarmctl(&lab, "activate worker-2 --yes").exits(0);

    // A type that is sold out stops a replacement before it begins, but no retirement.
    set_argument(&lab, "server_type = \"popular\"");
    swarmctl(&lab, "replace worker-2 --yes")
        .exits(1)
        .says("popular is sold out")
        .says("Nothing was changed.");
    delete_node(&lab, "worker-1");
    swarmctl(&lab, "retire worker-1 --yes").exits(0).says("server    destroyed");
    lab.terraform(&["plan", "-detailed-exitcode", "-var=check_order=false"]);
    assert!(!lab.terraform(&["state", "list"]).contains("worker-1"));
}
