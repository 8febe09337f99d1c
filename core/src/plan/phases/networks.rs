//! Putting a node on the networks that it had, or else on those that the managers use.

use std::net::IpAddr;

use crate::cluster::addresses::{HostNetworks, JoinAddresses};
use crate::cluster::{Engine, Node};
use crate::plan::protocol::{Action, Fact, Phase, View, WaitKind};
use crate::plan::record::{JobRecord, Proposal};
use crate::problem::{Override, hint, swarmctl};

pub const CHECK: &str = "networks";

/// Reads the networks of a node that is about to leave, if its host can tell.
pub fn networks_of(view: &View, proposal: &Proposal) -> Phase<Option<HostNetworks>> {
    if !proposal.ends_node_id() || view.snapshot.engine(&proposal.node).is_err() {
        return Ok(None);
    }
    Ok(view.networks(&proposal.node)?.ok().map(HostNetworks::in_use))
}

pub fn assess(view: &View, proposal: &mut Proposal) -> Phase {
    let name = proposal.node.clone();
    match view.networks(&name)? {
        Ok(networks) => {
            let flags = networks.joined_with.to_string();
            proposal.forecast.joined_with = Some(flags).filter(|flags| !flags.is_empty());
        }
        Err(problem) => drop(proposal.forecast.warnings.insert(format!(
            "the addresses that {name} joined with are not known, so it may come back on other \
             networks ({})",
            problem.message
        ))),
    }
    Ok(())
}

/// What the host is to join with.
pub fn addresses(view: &View, work: &JobRecord, via: &str) -> Phase<JoinAddresses> {
    let name = work.node();
    if view.overrides().names(Override::AcceptUnready, CHECK) {
        return Ok(JoinAddresses::default());
    }
    let own = match (view.networks(name)?, &work.networks) {
        (Ok(own), _) => own,
        (Err(problem), Some(old)) if old.joined_with != JoinAddresses::default() => {
            return Err(WaitKind::Boot.wait_because(
                format!("{name} to list its networks"),
                Some(&problem.message),
                hint!(
                    "{}; or leave the choice to Docker: {}",
                    &problem.hint,
                    swarmctl!("resume", Override::AcceptUnready.of("networks"))
                ),
            ));
        }
        (Err(_), _) => return Ok(JoinAddresses::default()),
    };
    let Some(old) = &work.networks else {
        return Ok(view.networks(via)?.map(|manager| own.beside(manager)).unwrap_or_default());
    };
    let machine = view.evidence.machines().and_then(|machines| machines.get(name));
    let is_still_ours = |address: IpAddr| {
        !work.provisioning.is_applied
            || machine.is_some_and(|it| it.host == Some(address.to_string()))
    };
    // A cloud may attach a private network some time after the boot.
    own.in_place_of(old, is_still_ours).map_err(|missing| {
        WaitKind::Boot.wait(
            format!("{name} to get an address on {missing}, where it was before"),
            hint!(
                "attach that network to its server; or leave the choice to Docker: {}",
                swarmctl!("resume", Override::AcceptUnready.of("networks"))
            ),
        )
    })
}

/// A server that has joined by itself on other networks leaves again, to be joined over SSH.
pub fn leave_if_misplaced(view: &View, work: &JobRecord, engine: &Engine, node: &Node) -> Phase {
    let name = work.node();
    let is_unchecked = work.admission.new_node_id.as_ref() != Some(&node.id)
        && work.admission.misjoined_as.is_none();
    let Some(via) = view.join_via(name).filter(|_| is_unchecked && node.is_plain_worker()) else {
        return Ok(());
    };
    let wanted = addresses(view, work, &via)?;
    let advertised = engine.address.as_ref().and_then(|address| address.parse().ok());
    match view.networks(name)? {
        Ok(own) if !wanted.are_met(&own.joined_with, advertised) => {
            Err(Fact::JoinedOtherNetworks { node: node.into(), wanted }.into())
        }
        _ => Ok(()),
    }
}

pub fn undo_misplaced_join(view: &View, work: &JobRecord, engine: &Engine) -> Phase {
    match work.admission.misjoined_as.as_ref().and_then(|id| view.raft.node(id)) {
        Some(node) if engine.is_node(&node.id) => Err(Action::Leave(node.into()).into()),
        Some(node) => Err(Action::Remove(node.into()).into()),
        None => Ok(()),
    }
}
