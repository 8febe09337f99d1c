//! Each planned operation: its main refusals, its plan, its report and its JSON.

use super::models::{Cut, Errand, Failure, Flaw, Layout, Setup, calm, with_own_keys};
use super::session::Session;

/// Runs the command as a dry run and for real, and on a second swarm for its JSON.
pub fn plan_report_and_json(name: &str, line: &str, swarm: impl Fn() -> Session) {
    swarm().run(&format!("{line} --dry-run")).run(&format!("{line} --yes")).matches(name);
    swarm().run(&format!("{line} --yes --format json")).matches(&format!("{name}_json"));
}

/// The service `db` is pinned to w2, where its volume is.
fn with_database(errand: Errand) -> Setup {
    Setup { has_data: true, is_data_pinned: true, ..calm(errand, "w2") }
}

#[test]
fn replace() {
    plan_report_and_json("replace", "replace m2", || Session::on(calm(Errand::Drain, "m2")));
    Session::on(calm(Errand::Drain, "m2"))
        .run("replace m2 --dry-run --format json")
        .matches("replace_plan_json");
}

#[test]
fn replace_refusals() {
    Session::on(with_database(Errand::ReplaceWorker))
        .run("replace w2 --yes")
        .run("replace w2 --accept-outage db --discard-data db-data --dry-run")
        .run("replace m2 --dead m2 --yes")
        .run("replace n2 --yes")
        .run("replace m2 --zone a")
        .strike("m3", Failure::Off)
        .run("replace m2 --yes")
        .then_on(Setup { managers: 1, has_stand_in: false, ..calm(Errand::Replace, "m1") })
        .run("replace m1 --yes")
        .then_on(Setup { has_stand_in: false, ..calm(Errand::Replace, "m1") })
        .run("replace m2")
        .answer("replace m2", &["n"])
        .matches("replace_refusals");
}

#[test]
fn replace_all() {
    plan_report_and_json("replace_all", "replace --all", || {
        Session::on(calm(Errand::Replace, "m1"))
    });
}

#[test]
fn replace_with() {
    let swarm = || Session::on(with_database(Errand::ReplaceWith));
    plan_report_and_json("replace_with", "replace w2 --with n1", swarm);
    Session::on(Setup { is_edge: true, ..calm(Errand::ReplaceWith, "m2") })
        .run("replace m2 --with m2")
        .run("replace m2 --with m9")
        .run("replace m2 --with n1 --yes")
        .matches("replace_with_refusals");
}

#[test]
fn replace_dead() {
    let swarm = || Session::on(calm(Errand::Replace, "m2")).strike("m2", Failure::Off);
    plan_report_and_json("replace_dead", "replace m2 --dead m2", swarm);
    swarm().run("replace m2 --yes").matches("replace_dead_refusals");
}

#[test]
fn replace_a_server_that_makes_its_own_key() {
    Session::on(with_own_keys(calm(Errand::ReplaceWorker, "w2"), false))
        .run("replace w2 --yes")
        .run("abort --yes")
        .matches("replace_own_key");
}

#[test]
fn drain() {
    plan_report_and_json("drain", "drain w2", || Session::on(calm(Errand::Drain, "w2")));
    Session::on(with_database(Errand::Drain))
        .run("drain w2 --yes")
        .run("drain w2 --dry-run --format json")
        .run("drain w2 --accept-outage db --dry-run")
        .run("drain w1")
        .matches("drain_refusals");
}

#[test]
fn activate() {
    let swarm = || Session::on(calm(Errand::Activate, "w2"));
    plan_report_and_json("activate", "activate w2 --rebalance", swarm);
    swarm()
        .run("activate w1 --rebalance --dry-run")
        .run("activate w3")
        .strike("m3", Failure::Off)
        .run("activate w2 --yes")
        .matches("activate_refusals");
}

#[test]
fn add() {
    let line = "add n1 --label rack=n1";
    plan_report_and_json("add", line, || Session::on(calm(Errand::Add, "w2")));
    Session::on(Setup { flaw: Some(Flaw::Always), ..calm(Errand::Add, "w2") })
        .run("add w9")
        .run("add n1 --manager")
        .run("add w1 --yes")
        .run("add n1 --yes")
        .run("abort --yes")
        .matches("add_refusals");
}

#[test]
fn retire() {
    let swarm = || Session::on(with_database(Errand::Retire));
    plan_report_and_json("retire", "retire w2", swarm);
    swarm()
        .run("retire m3 --yes")
        .run("retire w2 --move-to w2")
        .run("retire w9 --yes")
        .then_on(calm(Errand::Retire, "w2"))
        .strike("w2", Failure::Off)
        .run("retire w2 --yes")
        .run("retire w2 --dead w2 --yes")
        .matches("retire_refusals");
}

#[test]
fn managers() {
    let swarm = || Session::on(calm(Errand::Drain, "w2"));
    plan_report_and_json("managers", "managers 5 w1 w2", swarm);
    swarm()
        .run("managers 5 --yes")
        .run("managers 3 --yes")
        .run("managers 1 --yes")
        .run("managers 3 m2 m3 --yes")
        .matches("managers_refusals");
}

#[test]
fn roll() {
    let swarm = || Session::on(calm(Errand::Roll, "w2"));
    plan_report_and_json("roll", "roll m1 --run upgrade", swarm);
    swarm()
        .run("roll --all --run upgrade --rebalance --dry-run")
        .run("roll --all --reboot always --no-stand-in --dry-run")
        .run("roll --all --yes")
        .run("roll --all --yes")
        .matches("roll_all");
    swarm()
        .run("roll --all --patch --dry-run")
        .run("roll w1 --patch --allow-docker-major --run tidy --reboot never --yes")
        .run("roll w2 --patch --yes")
        .run("roll w2 --patch --reboot never --yes")
        .matches("roll_patch");
    Session::on(with_database(Errand::Roll))
        .run("roll w2 --reboot never")
        .run("roll w2 --stand-in m1")
        .run("roll w2 --reboot always --yes")
        .run("roll w2 --reboot always --accept-outage db --yes")
        .then_on(Setup { failed_applies: 1, ..calm(Errand::Roll, "w2") })
        .run("roll w2 --run upgrade --yes")
        .run("resume --run-again --yes")
        .strike("w1", Failure::Off)
        .strike("w2", Failure::Off)
        .run("roll w1 w2 --reboot always --yes")
        .matches("roll_refusals");
}

#[test]
fn balancer() {
    let balanced = || Setup { has_balancer: true, ..calm(Errand::Drain, "w2") };
    Session::on(balanced())
        .run("roll w2 --reboot always --yes")
        .run("drain w2 --yes")
        .run("activate w2 --yes")
        .run("roll --all --reboot always --skip-balancer --dry-run")
        .without_balancer()
        .run("replace m2 --dry-run")
        .then_on(Setup { balancer_failures: vec![0, 0], ..balanced() })
        .run("drain w2 --yes")
        .run("abort --yes")
        .without_balancer()
        .run("resume --yes")
        .run("abort --skip-balancer --yes")
        .matches("balancer");
}

#[test]
fn replicas() {
    let with = |layout| Setup { store: Some(layout), ..calm(Errand::Drain, "w2") };
    Session::on(with(Layout { constraints: &[], is_one_per_node: false, ..Layout::FIXED }))
        .run("roll w2 --reboot always --yes")
        .then_on(with(Layout::FIXED))
        .run("drain w2 --yes")
        .run("roll m2 --reboot always --yes")
        .then_on(with(Layout { is_global: true, ..Layout::FIXED }))
        .prepare("drain w2 --yes", None)
        .run("drain m2 --yes")
        .matches("replicas");
}

#[test]
fn health_before_and_after() {
    let with_proxy = || Setup { has_proxy: true, ..calm(Errand::Roll, "w1") };
    let broken = || Setup { is_proxy_broken: true, ..with_proxy() };
    let roll = "roll w1 w2 --reboot always --yes";
    Session::on(Setup { cut: Some(Cut::Already), ..calm(Errand::Drain, "w2") })
        .run("drain w2 --dry-run")
        .run("drain m2 --yes")
        .then_on(with_proxy())
        .run("roll w1 --reboot always --yes")
        .then_on(broken())
        .run(roll)
        .run("resume --accept-outage proxy --yes")
        .then_on(broken())
        .prepare(roll, None)
        .run("abort --yes")
        .run("resume --yes")
        .matches("health_before_and_after");
}

#[test]
fn keys_rotate() {
    let swarm = || Session::on(with_own_keys(calm(Errand::RotateKeys, "m1"), true));
    plan_report_and_json("keys_rotate", "keys rotate m2 w1", swarm);
    swarm()
        .interrupt("keys rotate w1 --yes", "put new host keys")
        .run("abort --yes")
        .strike("w1", Failure::Off)
        .strike("w2", Failure::Off)
        .run("keys rotate --all --yes")
        .matches("keys_rotate_refusals");
    // The model plans such keys, but cannot apply them to a running server.
    Session::on(calm(Errand::Drain, "w2"))
        .run("keys rotate --all --dry-run")
        .matches("keys_rotate_all");
}

#[test]
fn keys_push() {
    let swarm = || Session::on(calm(Errand::Replace, "m1"));
    plan_report_and_json("keys_push", "keys push", swarm);
    swarm()
        .run("keys push")
        .prepare("drain m1 --yes", Some("drain"))
        .run("keys push --yes")
        .matches("keys_push_refusals");
}

#[test]
fn resume_and_abort() {
    let calm = || Session::on(calm(Errand::Replace, "m1"));
    let swarm = || calm().prepare("replace m2 --yes", Some("demote m2"));
    plan_report_and_json("resume", "resume", swarm);
    plan_report_and_json("abort", "abort", swarm);
    calm()
        .run("resume --yes")
        .run("abort --yes")
        .interrupt("replace --all --yes", "drain")
        .run("drain w1 --yes")
        .run("resume --dry-run")
        .prepare("resume --yes", Some("apply"))
        .run("abort --yes")
        .matches("unfinished_refusals");
}

#[test]
fn questions() {
    let with_data =
        || Setup { has_data: true, has_container: true, ..calm(Errand::ReplaceWorker, "w2") };
    Session::on(with_database(Errand::Drain))
        .answer("drain w2 --yes", &[""])
        .answer("drain w2 --dry-run", &[])
        .answer("roll w2 --reboot always --yes --quiet", &[])
        .answer("drain w2", &["y", "y"])
        .then_on(with_data())
        .answer("replace w2", &["y"])
        .answer("replace w2", &["container:db-data", "volume:db-data", "n"])
        .strike("m3", Failure::Off)
        .answer("replace w2", &[])
        .then_on(Setup { is_edge: true, ..calm(Errand::ReplaceWith, "w2") })
        // Nobody has moved the simulated DNS, so the last answer must be no.
        .answer("replace w2 --with n1", &["y", "y", "n"])
        .matches("questions");
}
