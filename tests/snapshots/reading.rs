//! The commands that change nothing, on a healthy swarm and on one in trouble.

use super::models::{Errand, Failure, Setup, calm};
use super::session::Session;

fn swarm() -> Session {
    Session::on(Setup { has_data: true, is_data_pinned: true, ..calm(Errand::Drain, "w2") })
}

/// Runs the command in each format, and once more after `node` has failed.
fn in_formats(line: &str, formats: &[&str], node: &str) -> Session {
    let run = |session: Session, format| session.run(&format!("{line} --format {format}"));
    formats.iter().fold(swarm().run(line), run).strike(node, Failure::Off).run(line)
}

#[test]
fn quorum() {
    in_formats("quorum", &["json", "prometheus"], "m3")
        .then_on(calm(Errand::Drain, "w2"))
        .run("quorum --quiet")
        .prepare("replace m2 --yes", Some("drain"))
        .run("quorum")
        .matches("quorum");
}

#[test]
fn health() {
    in_formats("health", &["json", "prometheus"], "w2")
        .run("health --format json")
        .matches("health");
}

#[test]
fn nodes() {
    in_formats("nodes", &["json", "markdown"], "w1").run("nodes --by-zone").matches("nodes");
}

#[test]
fn explain() {
    in_formats("explain w2", &["json", "markdown"], "w2").run("explain w9").matches("explain");
}

#[test]
fn risks() {
    in_formats("risks", &["json", "markdown"], "m3")
        .then_on(Setup { has_data: true, ..calm(Errand::Drain, "w2") })
        .run("risks w2")
        .run("risks w9")
        .strike("w2", Failure::Off)
        .run("risks")
        .matches("risks");
}

#[test]
fn keys_show() {
    in_formats("keys show", &["json"], "w1").matches("keys_show");
}

#[test]
fn doctor() {
    in_formats("doctor", &["json"], "w1")
        .strike("w2", Failure::Off)
        .run("doctor")
        .matches("doctor");
}

#[test]
fn history() {
    swarm()
        .run("history")
        .run("history last")
        .prepare("drain w1 --yes --reason 'disk swap'", None)
        .run("history --format json")
        .prepare("activate w1 --yes", None)
        .prepare("replace m2 --yes", None)
        .run("history")
        .run("history last")
        .matches("history");
}
