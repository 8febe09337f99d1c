//! What the planner can ask the world to do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use jiff::Timestamp;

use super::{Fetch, NewHost, NodeRef, ServiceRef, ServiceUpdate, Sweep, describe_fetches};
use crate::cluster::addresses::JoinAddresses;
use crate::cluster::{Availability, Labels};
use crate::plan::record::{LocalKind, Scheduling};
use crate::problem::listed;
use crate::text::one_line;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    PowerOff {
        node: String,
    },
    PowerOn {
        node: String,
    },
    RestartDocker {
        node: String,
    },
    /// Returns only when Docker runs again.
    RestartSurvivor {
        node: String,
    },
    Unlock {
        node: String,
    },
    /// Without a quorum, dockerd's own unlock never ends, and a force waits behind it.
    UnlockOnDisk {
        node: String,
    },
    StartCopy {
        node: String,
        id: String,
        is_autolocked: bool,
        stays_on_host: bool,
    },
    FetchCopy {
        node: String,
        id: String,
        awaits_rehearsal: bool,
    },
    /// Of the copy that this process has fetched.
    RehearseBackup,
    DeleteLeftovers {
        node: String,
        sweep: Sweep,
        paths: Vec<String>,
    },
    DiscardCopy {
        node: String,
        id: String,
    },
    RestoreState {
        node: String,
        advertise_address: Option<String>,
    },
    /// The swarm folder is renamed, and Docker starts in no swarm.
    SetStateAside {
        node: String,
        even_if_loaded: bool,
    },
    /// Labels a stand-in with the manager whose seat it holds, or takes that label away.
    LendSeat {
        stand_in: NodeRef,
        of: Option<String>,
    },
    ForceNewCluster {
        node: String,
        advertise_address: Option<String>,
    },
    RotateJoinTokens,
    /// Also hands the new key over; `is_stored` when a command takes it.
    RotateUnlockKey {
        is_stored: bool,
    },
    RotateCa {
        to: u64,
    },
    UpdateService(ServiceUpdate),
    /// Pauses these nodes, so that tasks go to another, or makes them Active again.
    Steer {
        nodes: Vec<NodeRef>,
        is_paused: bool,
    },
    /// Sets a service's replicas and constraints.
    Reschedule {
        service: ServiceRef,
        scheduling: Scheduling,
    },
    /// Rolls a service, by setting its `ForceUpdate` count.
    ForceUpdate {
        service: ServiceRef,
        count: u64,
    },
    FetchImages {
        fetches: Vec<Fetch>,
        is_required: bool,
    },
    /// Archives it, restores it on the other node and compares the two.
    MoveData {
        from: String,
        to: String,
        kind: LocalKind,
        name: String,
        operation: String,
    },
    /// Labels a node with who drains it, and why.
    LabelDrain {
        node: NodeRef,
        labels: Labels,
    },
    Erase {
        node: String,
    },
    /// It keeps its tasks, and gets no new one.
    Pause(NodeRef),
    Drain(NodeRef),
    /// Makes Docker forget the manager that the node joined through. Returns when it runs again.
    RestartForPromotion {
        node: String,
        /// The Raft address of a live manager, which takes its place.
        via: String,
    },
    PromoteStandIn(NodeRef),
    Promote(NodeRef),
    Demote(NodeRef),
    /// Docker refuses it on a manager.
    Leave(NodeRef),
    /// Only for a node that the swarm no longer lists, whose ID can never be a manager again.
    ForceLeave(NodeRef),
    Remove(NodeRef),
    Apply {
        node: String,
        plan_hash: String,
        other_fingerprints: BTreeMap<String, String>,
        makes_server: bool,
        newest_node_at: Option<Timestamp>,
    },
    /// Applies one dependent of the node's server.
    Follow {
        node: String,
        address: String,
        plan_hash: String,
    },
    /// A targeted apply leaves some outputs stale. This changes the state, and no resource.
    RefreshOutputs,
    DestroyServer {
        node: String,
        id: String,
    },
    CreateServer {
        node: String,
        newest_node_at: Option<Timestamp>,
    },
    /// Makes this machine trust these keys for the node, and none of its earlier servers'.
    Pin {
        node: String,
        keys: Vec<String>,
        /// The fingerprints that tell which other names in known_hosts are this node's.
        former: BTreeSet<String>,
    },
    /// Makes this machine reach the node at its new address, wherever a former one is written.
    Redirect {
        node: String,
        from: BTreeSet<String>,
        to: String,
    },
    /// Runs `new_server.prepare`.
    Prepare(NewHost),
    /// Only out of a swarm that holds nothing but this node.
    LeaveStraySwarm(NodeRef),
    Rename {
        node: String,
        from: String,
    },
    /// The host starts it only once for each ID.
    RunCommand {
        node: String,
        id: String,
        command: String,
    },
    /// Copies the command's output to this machine.
    KeepOutput {
        node: String,
        id: String,
    },
    /// Does nothing if the host has another boot ID by now.
    Reboot {
        node: String,
        boot_id: String,
    },
    /// Puts new host keys beside those that sshd uses.
    StageKeys {
        node: String,
        id: String,
    },
    SwitchKeys {
        node: String,
        id: String,
    },
    ConfirmKeys {
        node: String,
        id: String,
    },
    /// Goes back to the old keys unless the new ones were confirmed, and deletes the others.
    DiscardKeys {
        node: String,
        id: String,
    },

    Join {
        node: String,
        via: String,
        addresses: JoinAddresses,
    },
    Restore {
        node: NodeRef,
        labels: Labels,
        availability: Availability,
    },
    /// Gives today's keys to the publishers that only a real push can test.
    ProvePublishers {
        nodes: BTreeSet<String>,
    },
    /// A first try is made at once and may fail: a publisher never keeps the cluster short of a
    /// manager.
    Publish {
        is_first_try: bool,
        /// The publishers, in words.
        to: String,
        nodes: BTreeSet<String>,
    },
    Distribute {
        without: Option<String>,
    },
    Dispatch {
        after_run: u64,
    },
}

impl Action {
    /// The service whose spec it changes.
    pub fn updated_service(&self) -> Option<&ServiceRef> {
        if let Self::UpdateService(ServiceUpdate { service, .. })
        | Self::Reschedule { service, .. }
        | Self::ForceUpdate { service, .. } = self
        {
            return Some(service);
        }
        None
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PowerOff { node } => write!(f, "power off {node}"),
            Self::PowerOn { node } => write!(f, "power on {node}"),
            Self::RestartDocker { node } | Self::RestartSurvivor { node } => {
                write!(f, "restart Docker on {node}")
            }
            Self::Unlock { node } => write!(f, "unlock {node}"),
            Self::UnlockOnDisk { node } => {
                write!(f, "restart Docker on {node} with its key unlocked, until it has a leader")
            }
            Self::StartCopy { node, .. } => {
                write!(f, "pause Docker on {node} for a moment, and copy its swarm state")
            }
            Self::FetchCopy { node, .. } => write!(f, "fetch the copy from {node} and store it"),
            Self::RehearseBackup => write!(f, "rehearse the backup's restore"),
            Self::DeleteLeftovers { node, paths, .. } => {
                write!(f, "delete these old copies on {node}: {}", one_line(&listed(paths)))
            }
            Self::DiscardCopy { node, .. } => write!(f, "delete the copy on {node}"),
            Self::RestoreState { node, .. } => write!(f, "restore the backup on {node}"),
            Self::SetStateAside { node, .. } => {
                write!(f, "set the swarm state of {node} aside, and restart Docker there")
            }
            Self::LendSeat { stand_in, of: Some(manager) } => {
                write!(f, "label {} as the stand-in for {manager}", stand_in.name)
            }
            Self::LendSeat { stand_in, of: None } => {
                write!(f, "take the stand-in's label off {}", stand_in.name)
            }
            Self::ForceNewCluster { node, .. } => write!(f, "force a new cluster on {node}"),
            Self::RotateJoinTokens => write!(f, "rotate the join tokens"),
            Self::RotateUnlockKey { .. } => write!(f, "rotate the unlock key"),
            Self::RotateCa { .. } => write!(f, "rotate the swarm CA"),
            Self::UpdateService(update) => update.fmt(f),
            Self::Steer { nodes, is_paused } => {
                let names = listed(nodes.iter().map(|node| &node.name));
                match is_paused {
                    true => write!(f, "pause {names} for a moment, so that no task goes there"),
                    false => write!(f, "let {names} take tasks again"),
                }
            }
            Self::Pause(node) => write!(f, "pause {node}"),
            Self::Reschedule { service, scheduling, .. } if scheduling.replicas == 0 => {
                write!(f, "stop service {service}")
            }
            Self::Reschedule { service, .. } => write!(f, "start service {service} with its data"),
            Self::FetchImages { fetches, .. } => {
                write!(f, "fetch images: {}", describe_fetches(fetches).join("; "))
            }
            Self::ForceUpdate { service, .. } => write!(f, "roll service {service}"),
            Self::MoveData { from, to, name, .. } => {
                write!(f, "archive {name} on {from}, and restore it on {to}")
            }
            Self::LabelDrain { node, .. } => write!(f, "label {node} with who drains it"),
            Self::Erase { node } => write!(f, "erase the disk of {node}"),
            Self::Drain(node) => write!(f, "drain {node}"),
            Self::RestartForPromotion { node, .. } => {
                write!(f, "restart Docker on {node}, so that it can become a manager")
            }
            Self::PromoteStandIn(node) => write!(f, "promote the stand-in {node}"),
            Self::Promote(node) => write!(f, "promote {node}"),
            Self::Demote(node) => write!(f, "demote {node}"),
            Self::Leave(node) | Self::ForceLeave(node) => write!(f, "leave the swarm on {node}"),
            Self::Remove(node) => write!(f, "remove {node}"),
            Self::Apply { node, .. } => write!(f, "apply the Terraform plan for {node}"),
            Self::Follow { address, .. } => write!(f, "apply the Terraform plan for {address}"),
            Self::RefreshOutputs => write!(f, "bring Terraform's outputs up to date"),
            Self::DestroyServer { node, id } => write!(f, "destroy server {id} of {node}"),
            Self::CreateServer { node, .. } => write!(f, "create the server of {node}"),
            Self::Pin { node, keys, .. } if keys.is_empty() => {
                write!(f, "forget the old host keys of {node}")
            }
            Self::Pin { node, keys, .. } if keys.len() == 1 => {
                write!(f, "pin the host key of {node} on this machine")
            }
            Self::Pin { node, keys, .. } => {
                write!(f, "pin {} host keys of {node} on this machine", keys.len())
            }
            Self::Redirect { node, to, .. } => write!(f, "reach {node} at {to} from now on"),
            Self::RunCommand { node, .. } => write!(f, "run the command on {node}"),
            Self::KeepOutput { node, .. } => write!(f, "fetch the command's output from {node}"),
            Self::Reboot { node, .. } => write!(f, "reboot {node}"),
            Self::StageKeys { node, .. } => {
                write!(f, "put new host keys on {node}, beside those in use")
            }
            Self::SwitchKeys { node, .. } => write!(f, "switch sshd on {node} to its new keys"),
            Self::ConfirmKeys { node, .. } => {
                write!(f, "confirm the new keys of {node}, and delete its old ones")
            }
            Self::DiscardKeys { node, .. } => {
                write!(f, "delete the keys that {node} is not to use")
            }
            Self::Prepare(host) => write!(f, "run `new_server.prepare` for {}", host.node),
            Self::LeaveStraySwarm(node) => {
                write!(f, "take {} out of the empty swarm that it has started", node.name)
            }
            Self::Rename { node, from } => {
                write!(f, "change the new server's host name from {} to {node}", one_line(from))
            }
            Self::Join { node, via, .. } => write!(f, "join {node} through {via}"),
            Self::Restore { node, .. } => {
                write!(f, "restore the labels and availability of {node}")
            }
            Self::ProvePublishers { .. } => {
                write!(f, "push today's host keys, to prove that the new ones can follow")
            }
            Self::Publish { to, .. } => write!(f, "push the host keys to {to}"),
            Self::Distribute { .. } => write!(f, "run the key distribution command"),
            Self::Dispatch { .. } => write!(f, "dispatch the verification workflow"),
        }
    }
}
