//! A server from the operator's commands. What `describe` says decides each step, so that no crash
//! makes a server twice.

use super::{await_room_for_manager, may_destroy, newest_node_at};
use crate::cluster::Machine;
use crate::plan::protocol::{Action, Context, Fact, Phase, Step, View, WaitKind};
use crate::plan::record::{Change, JobRecord, Proposal, Server, Verb};
use crate::problem::{Cause, Problem, hint, swarmctl};

fn changes(proposal: &Proposal, id: Option<&String>) -> Vec<Change> {
    let create =
        Change { address: format!("a server named {}", proposal.node), action: Verb::Create };
    match id {
        None => vec![create],
        Some(_) if proposal.needs().server == Server::New => Vec::new(),
        Some(id) => vec![Change { address: format!("server {id}"), action: Verb::Delete }, create],
    }
}

pub fn assess(context: &Context, proposal: &mut Proposal) -> Phase<Vec<Problem>> {
    Ok(match context.machines()? {
        Ok(machines) => {
            let id = machines.get(&proposal.node).and_then(|it| it.server_id.as_ref());
            proposal.forecast.changes = changes(proposal, id);
            Vec::new()
        }
        Err(problem) => vec![problem.clone()],
    })
}

pub fn approved_server<'a>(view: &View<'a>, work: &JobRecord) -> Phase<&'a Machine> {
    let name = work.node();
    let server = view.server(name)??;
    if work.provisioning.apply_started_at.is_some() {
        return Ok(server);
    }
    if let (Some(now), Some(then)) = (&server.server_id, &work.old.server_id)
        && now != then
    {
        return Err(Cause::Provisioner.refuse(
            format!(
                "the server of {name} was {then} when this began, and `provisioner.describe` \
                 now gives {now}"
            ),
            hint!(
                "make that command print an ID that never changes; or, if someone has replaced \
                 the server, undo the operation: {}",
                swarmctl!("abort")
            ),
        ));
    }
    let changes = changes(&work.approved, server.server_id.as_ref());
    if !changes.is_empty() && changes != work.approved.forecast.changes {
        return Err(Step::Confirm(work.approved.revised(|it| it.changes = changes)));
    }
    Ok(server)
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    let (name, new) = (work.node(), &work.provisioning.new_server);
    let server = approved_server(view, work)?;
    let outgoing = work.outgoing().server_id.as_ref().filter(|_| !new.is_old_one_gone);
    match &server.server_id {
        Some(id) if Some(id) == outgoing => {
            let destroy = Action::DestroyServer { node: name.clone(), id: id.clone() };
            if new.destroys_sent > 0 && view.evidence.has_tried(&destroy) {
                return Err(WaitKind::Server.wait(
                    format!("server {id} of {name} to be gone"),
                    hint!(
                        "`provisioner.describe` must print {{}} for a server that is destroyed; \
                         delete it at the provider, then: {}",
                        swarmctl!("resume")
                    ),
                ));
            }
            may_destroy(view, work, server)?;
            return Err(destroy.into());
        }
        Some(id) => return Err(Fact::ServerMade(id.clone()).into()),
        None if outgoing.is_some() => return Err(Fact::OldServerGone.into()),
        None => {}
    }
    // A provider may list a server some time after the call, whose answer may have been lost.
    let may_yet_appear = new.create_started_at.is_some_and(|at| {
        view.since(at) < view.config.timeouts.command.min(view.config.timeouts.join / 2)
    });
    if new.is_created || may_yet_appear {
        return Err(WaitKind::Server.wait(
            format!("`provisioner.describe` to show the new server of {name}"),
            hint!(
                "look for it at the provider; only if there is none: {}",
                view.operation.command_to_go_on().with("--rebuild")
            ),
        ));
    }
    super::refuse_if_in_raft(view, name)?;
    await_room_for_manager(view, work)?;
    Err(Action::CreateServer { node: name.clone(), newest_node_at: newest_node_at(view) }.into())
}
