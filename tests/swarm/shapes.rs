//! `init`, `doctor` and `replace` on Terraform as other people write it. No HCL is changed.

use rustix::process::Signal;
use swarmctl_lab::{MANAGERS, Shape, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn machines_that_a_hook_sets_up_are_replaced_even_if_a_run_destroys_its_own_way_in() {
    let hook = "new_server.prepare = ['./prepare', '{name}', '{address}']";
    let swarm = Theirs::adopt(Shape::MachinesThenAnsible, &format!("{FROM_CONSOLE}\n{hook}"));
    swarm.run("doctor").exits(0);
    let config = swarm.read("swarmctl.toml");
    let swapped =
        config.replace(r#"["manager-2"]"#, "[_]").replace(r#"["manager-3"]"#, r#"["manager-2"]"#);
    swarm.write("swarmctl.toml", &swapped.replace("[_]", r#"["manager-3"]"#));
    swarm.run("replace manager-2 --yes").exits(1).says("may be another machine");
    swarm.write("swarmctl.toml", &config);

    // The cloud destroys the server, and then fails to make the new one.
    let destroy = r#"docker rm -fv "$LAB_NAME-manager-1"; echo 'sold out' >&2; exit 1"#;
    write_script(
        &swarm,
        "sold-out",
        &format!("[ \"$1\" = apply ] || exec terraform \"$@\"\n{destroy}"),
    );
    swarm.configure("terraform.command = '../sold-out'\ntimeouts.retry = '20s'");
    swarm.assert_replaces("manager-1", |_| {
        swarm
            .run("replace manager-1 --yes")
            .exits(1)
            .says("CUT OFF")
            .says("terraform_data.inventory")
            .says("sold out")
            .says("resume on the machine that began this");
        swarm.configure("terraform.command = 'terraform'");
        swarm.run("resume --yes")
    });
    swarm.replace("manager-2").says(r#"terraform_data.volume_attachment["manager-2"]"#);
}

#[test]
#[ignore = "slow"]
fn a_separate_leader() {
    let swarm = Theirs::adopt(Shape::SeparateLeader, FROM_CONSOLE);
    let cases: &[Case<Theirs>] = cases![
        a_first_manager_that_always_starts_a_swarm_is_taken_out_of_it,
        a_stray_swarm_that_holds_something_is_left_to_the_operator
    ];
    in_turn(&swarm, cases, || {});
}

fn a_first_manager_that_always_starts_a_swarm_is_taken_out_of_it(swarm: &Theirs) {
    swarm.run("doctor").exits(0);
    swarm
        .replace("manager-1")
        .says("take manager-1 out of the empty swarm")
        .says("replace terraform_data.floating_ip");
    swarm.replace("manager-2").says("has joined by itself as a manager");
}

fn a_stray_swarm_that_holds_something_is_left_to_the_operator(swarm: &Theirs) {
    let fill = r#"docker exec "$LAB_NAME-$1" sh -c 'echo x | docker secret create only-copy -'"#;
    write_script(swarm, "fill", fill);
    swarm.configure("new_server.prepare = ['../fill', '{name}']");
    swarm.assert_replaces("manager-1", |_| {
        swarm
            .run("replace manager-1 --yes")
            .exits(1)
            .says("that swarm holds secrets (1)")
            .says("docker swarm leave --force");
        swarm.exec("manager-1", "docker secret inspect only-copy; docker swarm leave --force");
        swarm.run("resume --yes")
    });
}

#[test]
#[ignore = "slow"]
fn provisioners_on_other_managers_run_only_by_the_operators_word() {
    let swarm = Theirs::adopt(Shape::CountedProvisioners, FROM_CONSOLE);
    let runs = || MANAGERS.map(|host| swarm.exec(host, "wc -l </var/log/provisioned"));
    let before = (swarm.server_ids(), swarm.nodes(), runs());
    swarm.run("doctor").exits(1).says("triggers_replace = SERVER[count.index].id");
    swarm
        .run("replace manager-1 --yes")
        .exits(1)
        .says("replace terraform_data.swarm[2]")
        .says("--leave terraform_data.swarm");
    swarm
        .run("replace manager-1 --dry-run --leave terraform_data.swarm")
        .exits(0)
        .says("LEFT for your next apply: terraform_data.swarm[2]");
    assert_eq!((swarm.server_ids(), swarm.nodes(), runs()), before);

    swarm.configure("terraform.follow = ['terraform_data.swarm']");
    swarm.run("doctor").exits(0);
    swarm.replace("manager-1").says("take manager-1 out of the empty swarm");
    assert_eq!(runs(), ["1", "2", "2"]);
    swarm.replace("manager-2");
    assert_eq!(runs(), ["2", "1", "3"]);
}

#[test]
#[ignore = "slow"]
fn servers_that_join_at_boot_under_another_name_and_address_end_in_their_place() {
    let swarm = Theirs::adopt(Shape::BootScript, FROM_CONSOLE);
    swarm.run("doctor").exits(0);
    let old_address = swarm.current_address("manager-1");
    swarm.replace("manager-1").says("was renamed").says("has its old address");
    assert_ne!(swarm.current_address("manager-1"), old_address);
    assert_eq!(swarm.pinned("../known_hosts", &old_address), [""; 0]);

    swarm.assert_replaces("manager-2", |name| {
        let mut running = Running::start(swarm.swarmctl(&format!("replace {name} --yes")));
        running.until("presents its pinned key").signal(Signal::KILL);
        running.finish();
        wait_until("has joined", PATIENCE, || swarm.nodes().len() == 3);
        swarm.run("resume --yes")
    });
    swarm.run("doctor").exits(0);
}

#[test]
#[ignore = "slow"]
fn hand_written_servers() {
    let swarm = Theirs::adopt(Shape::HandWritten, "");
    let cases: &[Case<Theirs>] = cases![
        a_hand_written_server_is_never_mistaken_for_another,
        hand_written_servers_take_their_firewall_along_and_are_pinned_by_a_typed_fingerprint
    ];
    in_turn(&swarm, cases, || {});
}

fn hand_written_servers_take_their_firewall_along_and_are_pinned_by_a_typed_fingerprint(
    swarm: &Theirs,
) {
    swarm.run("doctor").exits(0);
    swarm.assert_replaces("manager-1", |_| {
        swarm
            .run("replace manager-1 --yes")
            .exits(1)
            .says("terraform_data.firewall_attachment")
            .says("terraform_data.dns_record")
            .says("swarmctl resume --fingerprint SHA256:...");
        wait_until("it has booted", PATIENCE, || {
            swarm.try_exec("manager-1", "test -e /run/booted").is_ok()
        });
        let pins = swarm.read("../known_hosts");
        swarm
            .run(&format!("resume --yes --fingerprint {}", swarm.fingerprint("manager-2")))
            .exits(1)
            .says("nothing was pinned");
        assert_eq!(swarm.read("../known_hosts"), pins);
        swarm.run(&format!("resume --yes --fingerprint {}", swarm.fingerprint("manager-1")))
    });
    assert!(swarm.read("../known_hosts").lines().all(|line| line.starts_with("|1|")));
}

/// It comes first: after a replacement of manager-1, the same mistake is refused in other words.
fn a_hand_written_server_is_never_mistaken_for_another(swarm: &Theirs) {
    let adopted = swarm.read("swarmctl.toml");
    swarm.configure(FROM_CONSOLE);
    let (config, before) = (swarm.read("swarmctl.toml"), swarm.server_ids());
    let swapped = config
        .replace("manager_2", "_")
        .replace("manager_3", "manager_2")
        .replace("container._", "container.manager_3");
    swarm.write("swarmctl.toml", &swapped);
    swarm.run("replace manager-2 --yes").exits(1).says("correct `nodes.manager-2`");
    assert_eq!(swarm.server_ids(), before);
    swarm.write("swarmctl.toml", &config);
    swarm.replace("manager-2");
    swarm.write("swarmctl.toml", &adopted);
}
