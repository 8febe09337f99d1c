//! The commands for emergencies: their main refusals, their plans, their reports and their JSON.

use super::models::{Failure, Model};
use super::operations::plan_report_and_json;
use super::session::Session;

fn healthy() -> Session {
    Session::on(Model::for_emergencies())
}

fn without_quorum() -> Session {
    healthy().strike("m2", Failure::Destroyed).strike("m3", Failure::Destroyed)
}

#[test]
fn failover() {
    plan_report_and_json("failover", "failover", || healthy().strike("m2", Failure::Off));
    healthy()
        .run("failover --dry-run")
        .run("failover --unattended")
        .run("failover --stand-in m1")
        .strike("m2", Failure::Destroyed)
        .run("failover --yes")
        .run("failover --unattended")
        .matches("failover_refusals");
}

#[test]
fn rejoin() {
    plan_report_and_json("rejoin", "rejoin m3", || healthy().strike("m3", Failure::DamagedLog));
    healthy().run("rejoin m3 --yes").matches("rejoin_refusals");
}

#[test]
fn backup() {
    plan_report_and_json("backup", "backup m3", healthy);
    healthy()
        .run("backup --yes --quiet")
        .run("backup w1 --yes")
        .strike("m2", Failure::Off)
        .run("backup --yes")
        .matches("backup_refusals");
}

#[test]
fn dr() {
    let line = "dr --survivor m1 --lost m2 --lost m3 --force-new-cluster m1";
    plan_report_and_json("dr", line, without_quorum);
    healthy()
        .run("dr --yes")
        .strike("m2", Failure::Destroyed)
        .strike("m3", Failure::Destroyed)
        .run("drain w1 --yes")
        .run("failover --yes")
        .run("dr --yes")
        .answer("dr", &["no"])
        .strike("m1", Failure::Destroyed)
        .run("dr --yes")
        .matches("dr_refusals");
}

#[test]
fn quorum() {
    healthy()
        .strike("m2", Failure::Off)
        .run("quorum")
        .strike("m3", Failure::DamagedLog)
        .run("quorum")
        .run("quorum --format json")
        .run("quorum --format prometheus")
        .matches("quorum_lost");
}
