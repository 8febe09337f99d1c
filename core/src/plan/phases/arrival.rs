//! Making a new server ready to join: booted and prepared, with Docker running, under the node's
//! name, and in no swarm but ours.

use super::host::await_boot;
use super::{new_key, provision};
use crate::cluster::{Engine, HostStatus, SwarmState};
use crate::plan::protocol::{
    Action, Context, Fact, Inquiry, NodeRef, Phase, Step, View, WaitKind, wait_out,
};
use crate::plan::record::JobRecord;
use crate::problem::{Cause, hint, listed, swarmctl};

/// Only a server that this job has made is changed without asking.
fn is_ours(work: &JobRecord) -> bool {
    work.provisioning.new_server.is_made_by_us || work.departure.failed.is_some()
}

/// `joins_by_itself` when it was given the worker token, so that its boot holds no surprise.
pub fn run(view: &View, work: &JobRecord, joins_by_itself: bool) -> Phase {
    let (name, new) = (work.node(), &work.provisioning.new_server);
    if work.admission.new_node_id.is_some() {
        return Ok(());
    }
    let has_hook = view.config.new_server.prepare.is_some();
    if !new.has_booted && (has_hook || !joins_by_itself) {
        if !view.snapshot.answers(name) {
            return Err(await_boot(view, name, "to boot"));
        }
        let problems = view.check(Inquiry::Boot(name.clone()))?;
        wait_out(WaitKind::Boot, format!("{name} to finish booting"), &problems)?;
        return Err(Fact::Booted(name.clone()).into());
    }
    if has_hook && !new.is_prepared {
        if view.snapshot.own_id(name).is_none() {
            provision::await_room_for_manager(view, work)?;
        }
        return Err(Action::Prepare(new_key::new_host(work, &view.machine(name)?)).into());
    }
    let engine = view.snapshot.engine(name).map_err(|why| await_docker(view, name, why))?;
    leave_stray_swarm(view, work, engine)?;
    rename(view, work)
}

fn await_docker(view: &View, name: &str, why: &str) -> Step {
    if let Some(HostStatus::WrongKey { .. }) = view.snapshot.hosts.get(name)
        && view.config.makes_own_keys(name)
    {
        let message = format!("the new {name} has changed its host key since it was pinned: {why}");
        return Cause::HostKey.refuse(message, new_key::console_hint(view, name));
    }
    if view.config.new_server.prepare.is_some() || !view.snapshot.answers(name) {
        return await_boot(view, name, "to start Docker");
    }
    let go_on = view.operation.command_to_go_on();
    WaitKind::Boot.wait_because(
        format!("{name} to start Docker"),
        Some(why),
        hint!(
            "read /var/log/cloud-init-output.log on {name}; if its own set-up does not install and \
             start Docker, do that by hand or configure `new_server.prepare`, then: {}",
            &go_on
        ),
    )
}

fn leave_stray_swarm(view: &View, work: &JobRecord, engine: &Engine) -> Phase {
    let name = work.node();
    let is_stray = engine.state == SwarmState::Active
        && engine.cluster_id.as_ref().is_some_and(|id| *id != view.config.cluster.id);
    let Some(id) = engine.node_id.clone().filter(|_| is_stray) else { return Ok(()) };
    let why = match is_ours(work) {
        false => "swarmctl has not made that server".to_owned(),
        true => match view.stray_swarm(name)?? {
            [] => {
                let node = NodeRef { id, name: name.clone(), version: 0 };
                return Err(Action::LeaveStraySwarm(node).into());
            }
            held => format!("that swarm holds {}", listed(held)),
        },
    };
    Err(Cause::WrongCluster.refuse(
        format!("the new {name} has started a swarm of its own, and stays in it, because {why}"),
        hint!(
            "if nothing there is needed, run `docker swarm leave --force` on {name}; then: {}",
            view.operation.command_to_go_on()
        ),
    ))
}

/// Constraints, pins and the config all go by the node's name, so the host takes that name.
pub fn rename(context: &Context, work: &JobRecord) -> Phase {
    let name = work.node();
    let misnamed = context.snapshot.engine(name).ok().filter(|it| it.hostname != *name);
    let Some(engine) = misnamed.filter(|_| is_ours(work)) else { return Ok(()) };
    let listed = context.snapshot.engines().flat_map(|(_, it)| it.nodes.iter().flatten());
    let mut same = listed.filter(|node| engine.is_node(&node.id));
    if let Some(node) = same.find(|node| !work.provisioning.predates(node))
        && engine.cluster_id.as_ref().is_none_or(|id| *id == context.config.cluster.id)
    {
        return Err(Cause::Membership.refuse(
            format!(
                "the host that is reached as the new {name} is node {}, which was in the \
                 swarm before",
                node.id
            ),
            hint!(
                "see where that name leads, and correct your ssh config or the provisioner: {}",
                swarmctl!("keys show")
            ),
        ));
    }
    Err(Action::Rename { node: name.clone(), from: engine.hostname.clone() }.into())
}
