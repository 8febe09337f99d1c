//! Which actions and jobs take work away from a node, and how much of it.

use crate::cluster::{Availability, Node, Role, Service, placement};
use crate::plan::protocol::{Action, Purpose, ServiceUpdate, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Docker runs on, and with it the ingress mesh and the plain containers.
    Tasks,
    Docker,
    /// The tasks stop whose constraints forbid this role.
    Role(Role),
}

#[derive(Clone, Copy)]
pub struct Disruption<'a> {
    pub name: &'a str,
    /// It is absent if the swarm no longer lists the node.
    pub node: Option<&'a Node>,
    pub extent: Extent,
}

impl<'a> Disruption<'a> {
    /// Every action that stops tasks or Docker on a node belongs here. So does one that begins a
    /// drain, so that the guards come before the first service is stopped.
    pub fn by(view: &View<'a>, action: &'a Action) -> Option<Self> {
        let (name, extent) =
            if let Action::Drain(node)
            | Action::Pause(node)
            | Action::Restore { node, availability: Availability::Drain, .. } = action
            {
                (&node.name, Extent::Tasks)
            } else if let Action::UpdateService(ServiceUpdate {
                purpose: Purpose::MoveOff { node } | Purpose::Hold { node, .. },
                ..
            }) = action
            {
                (node, Extent::Tasks)
            } else if let Action::Reschedule { scheduling, .. } = action
                && scheduling.replicas == 0
                && !view.operation.is_aborted
            {
                (view.operation.current.as_ref()?.node(), Extent::Tasks)
            } else if let Action::Leave(node) | Action::ForceLeave(node) | Action::Remove(node) =
                action
            {
                // The name of a stale record may be that of a node which is in service.
                let namesake = named(view, &node.name).filter(|it| it.id != node.id);
                if namesake.is_some_and(|it| !it.is_lost_to_peers()) {
                    return None;
                }
                (&node.name, Extent::Docker)
            } else if let Action::PowerOff { node }
            | Action::RunCommand { node, .. }
            | Action::Reboot { node, .. }
            | Action::RestartDocker { node }
            | Action::RestartSurvivor { node }
            | Action::Cure { node, .. }
            | Action::RestartForPromotion { node, .. }
            | Action::SetStateAside { node, .. } = action
            {
                (node, Extent::Docker)
            } else if let Action::Promote(node) | Action::PromoteStandIn(node) = action {
                (&node.name, Extent::Role(Role::Manager))
            } else if let Action::Demote(node) = action {
                (&node.name, Extent::Role(Role::Worker))
            } else {
                return None;
            };
        let node = named(view, name);
        (!node.is_some_and(|it| is_yet_to_be_admitted(view, it))).then_some(Self {
            name,
            node,
            extent,
        })
    }

    /// The node, unless the swarm has lost it, and its work with it.
    pub fn live_node(&self) -> Option<&'a Node> {
        self.node.filter(|node| !node.is_lost_to_peers())
    }

    /// Whether a task of the service would stop, if the node has one.
    pub fn stops(&self, service: &Service) -> bool {
        match (self.extent, self.node) {
            (Extent::Role(role), Some(node)) => {
                !placement::is_allowed(service, node, role == Role::Manager)
            }
            _ => true,
        }
    }
}

/// A new server that has joined by itself is drained at once, under whatever name it has.
fn is_yet_to_be_admitted(view: &View, node: &Node) -> bool {
    view.operation.current.as_ref().is_some_and(|work| {
        let is_new = work.provisioning.predates(node)
            || work.admission.new_node_id.as_ref() == Some(&node.id);
        is_new && !work.admission.is_admitted
    })
}

/// Of several records with this name, the one that is in use.
pub fn named<'a>(view: &View<'a>, name: &str) -> Option<&'a Node> {
    let records = view.raft.nodes.iter().filter(|node| node.hostname == name);
    records.max_by_key(|node| (!node.is_lost_to_peers(), node.created_at))
}
