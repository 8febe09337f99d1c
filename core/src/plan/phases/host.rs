//! Waiting for the host of the node in hand.

use crate::cluster::Engine;
use crate::plan::protocol::{Phase, Step, View, WaitKind};
use crate::plan::record::JobRecord;
use crate::problem::{Override, hint, swarmctl};

pub fn await_old_host<'a>(view: &View<'a>, work: &JobRecord) -> Phase<&'a Engine> {
    let name = work.node();
    view.snapshot.engine(name).map_err(|why| {
        WaitKind::Raft.wait_because(
            format!("{name} to answer"),
            Some(why),
            hint!(
                "bring it back; or, once nothing can reach it, accept its uninspected disk: {}",
                swarmctl!("resume", Override::Dead.of(name))
            ),
        )
    })
}

/// Whether `--rebuild` would do anything. A recovery can also give up a server that it had kept.
pub fn can_rebuild(view: &View, name: &str) -> bool {
    let makes_server = |work: &JobRecord| work.approved.uses_provisioner(view.config);
    view.config.provisions(name)
        && (view.operation.rules().may_give_up_any_server
            || view.operation.current.iter().all(makes_server))
}

pub fn await_boot(view: &View, name: &str, what: &str) -> Step {
    let hint = match can_rebuild(view, name) {
        true => hint!(
            "look at the console of {name} and its /var/log/cloud-init-output.log; to make the \
             server again: {}",
            view.operation.command_to_go_on().with("--rebuild").with(Override::Dead.of(name))
        ),
        false => hint!(
            "read `journalctl -u docker` on {name}; to undo the operation: {}",
            swarmctl!("abort")
        ),
    };
    WaitKind::Boot.wait_because(format!("{name} {what}"), view.snapshot.engine(name).err(), hint)
}
