//! A change to a service's spec, and what it is for.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;

use super::{Action, ServiceRef, Stage, Step};
use crate::cluster::Service;
use crate::plan::record::{Operation, Tie};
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
    /// Takes a change of ours back.
    Revert,
    /// Stores the same spec again. That restarts nothing, ends a paused update, and makes the
    /// current spec the one that a rollback returns to.
    Resave,
}

impl Purpose {
    pub fn update(self, service: &Service, edit: SpecEdit) -> Step {
        Action::UpdateService(ServiceUpdate { service: service.into(), purpose: self, edit }).into()
    }
}

impl SpecEdit {
    pub fn forcing(count: u64) -> Self {
        Self { force_updates: Some(count), ..Self::default() }
    }

    pub fn scaling(replicas: usize) -> Self {
        Self { replicas: Some(replicas), ..Self::default() }
    }
}

impl ServiceUpdate {
    pub(super) fn record(&self, stage: Stage, operation: &mut Operation, now: Timestamp) {
        let name = self.service.name.clone();
        if let (Purpose::Tie(tie), Stage::Intended) = (&self.purpose, stage) {
            operation.note_tie(&name, tie);
        }
        let Some(work) = &mut operation.current else { return };
        match self.purpose {
            Purpose::MoveOff { .. } => {
                work.detours.moved.extend(self.edit.force_updates.map(|count| (name, count)))
            }
            Purpose::Hold { replicas, .. } => work.detours.held.extend([(name, replicas)]),
            Purpose::BringBack { .. } => {
                let revival = work.revivals.entry(self.service.id.clone()).or_default();
                revival.is_applied |= stage == Stage::Done;
                work.services_awaited_since = Some(now);
            }
            Purpose::Release { .. } | Purpose::Tie(_) | Purpose::Revert | Purpose::Resave => {}
        }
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
            Purpose::Tie(tie) => {
                write!(f, "tie service {service} to its data on {}", listed(&tie.hosts))
            }
            Purpose::Revert => write!(f, "restore the spec of service {service}"),
            Purpose::Resave => write!(f, "save the spec of service {service} again, unchanged"),
        }
    }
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
