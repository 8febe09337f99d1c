//! A change to a service's spec, and what it is for.

use std::collections::BTreeSet;
use std::fmt;

use super::ServiceRef;
use crate::plan::record::Tie;
use crate::problem::listed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceUpdate {
    pub service: ServiceRef,
    pub purpose: Purpose,
    pub edit: SpecEdit,
}

/// Whatever this does not name stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpecEdit {
    pub replicas: Option<usize>,
    pub force_updates: Option<u64>,
    pub max_replicas_per_node: Option<usize>,
    pub added_constraints: BTreeSet<String>,
    pub removed_constraints: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Rolls it while `node` is paused, so that its update order applies to the move.
    MoveOff {
        node: String,
    },
    /// Makes Swarm try again once it has given up.
    BringBack {
        node: String,
    },
    /// Stops it while `node` is away. It had `replicas`.
    Hold {
        node: String,
        replicas: usize,
    },
    Release {
        node: String,
    },
    Tie(Tie),
    /// Keeps it from starting until a backup's data is in its place.
    AwaitData,
    StartWithData,
    /// Gives it its replicas back, which then wait for a node that has its data.
    LeaveWithoutData,
    /// Takes a change of ours back.
    Revert,
    /// Stores the same spec again. That restarts nothing, ends a paused update, and makes the
    /// current spec the one that a rollback returns to.
    Resave,
}

impl SpecEdit {
    pub fn forcing(count: u64) -> Self {
        Self { force_updates: Some(count), ..Self::default() }
    }

    pub fn scaling(replicas: usize) -> Self {
        Self { replicas: Some(replicas), ..Self::default() }
    }
}

impl fmt::Display for ServiceUpdate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let service = &self.service;
        match &self.purpose {
            Purpose::MoveOff { node } => write!(f, "move service {service} off {node}"),
            Purpose::BringBack { node } => write!(f, "bring service {service} back to {node}"),
            Purpose::Hold { node, .. } => {
                write!(f, "stop service {service} until {node}, which has its data, is back")
            }
            Purpose::Release { node } => write!(f, "start service {service} on {node} again"),
            Purpose::AwaitData => write!(f, "hold service {service} until its data is back"),
            Purpose::StartWithData => write!(f, "start service {service} with its data"),
            Purpose::LeaveWithoutData => write!(f, "leave service {service} waiting for its data"),
            Purpose::Tie(tie) if tie.hosts.is_empty() => {
                write!(f, "let service {service} follow its node's successor")
            }
            Purpose::Tie(tie) => {
                write!(f, "tie service {service} to its data on {}", listed(&tie.hosts))
            }
            Purpose::Revert => write!(f, "restore the spec of service {service}"),
            Purpose::Resave => write!(f, "save the spec of service {service} again, unchanged"),
        }
    }
}
