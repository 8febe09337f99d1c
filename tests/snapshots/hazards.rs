//! The refusals for a node that would not come back, and for a task that would not work elsewhere.

use super::models::{Errand, Hazard, Setup, calm};
use super::session::Session;

fn with(hazard: Hazard, errand: Errand) -> Setup {
    Setup { hazard: Some(hazard), ..calm(errand, "w2") }
}

#[test]
fn restarts() {
    Session::on(with(Hazard::ClockBehind, Errand::Roll))
        .run("roll w2 --reboot always --yes")
        .then_on(with(Hazard::SocketOnly, Errand::Roll))
        .run("roll w2 --reboot always --yes")
        .run("roll w2 --run upgrade --reboot never --dry-run")
        .then_on(with(Hazard::LiveRestoreByCommand, Errand::Roll))
        .run("roll w2 --run upgrade --reboot always --yes")
        .run("resume --accept-hazard daemon-config --yes")
        .matches("restart_refusals");
}

#[test]
fn moves() {
    Session::on(with(Hazard::FullNetwork, Errand::Drain))
        .run("drain w2 --yes")
        .then_on(with(Hazard::ShareOnTargetOnly, Errand::Drain))
        .run("drain w2 --yes")
        .then_on(with(Hazard::ShareLostByReboot, Errand::Roll))
        .run("roll w2 --reboot always --yes")
        .matches("move_refusals");
}
