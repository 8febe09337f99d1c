//! Waiting for the host of the node in hand.

use crate::cluster::Engine;
use crate::plan::protocol::{Phase, Step, View, WaitKind};
use crate::plan::record::JobRecord;

pub fn await_old_host<'a>(view: &View<'a>, work: &JobRecord) -> Phase<&'a Engine> {
    let name = work.node();
    view.snapshot.engine(name).map_err(|why| {
        WaitKind::Raft.wait_because(
            format!("{name} to answer"),
            Some(why),
            format!(
                "bring it back; or, once nothing can reach it, accept its uninspected disk: \
                 swarmctl resume --dead {name}"
            ),
        )
    })
}

pub fn await_boot(view: &View, name: &str, what: &str) -> Step {
    let hint = match view.config.provisions(name) {
        true => format!(
            "look at the console of {name} and its /var/log/cloud-init-output.log; to make the \
             server again: {} --rebuild --dead {name}",
            view.operation.command_to_go_on()
        ),
        false => {
            format!("read `journalctl -u docker` on {name}; to undo the operation: swarmctl abort")
        }
    };
    WaitKind::Boot.wait_because(format!("{name} {what}"), view.snapshot.engine(name).err(), hint)
}
