//! One operation: its goal, its queue of jobs, and how far it has got.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    ColdCopy, Deferral, Failover, FormerVersion, Item, JobRecord, Overrides, Proposal, Publication,
    Recovery, Restart, Tie,
};
use crate::config::Config;
use crate::problem::{Cause, Problem, listed};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    #[default]
    Replace,
    Failover,
    Backup,
    Recover,
    Drain,
    Activate,
    Add,
    Retire,
    Managers,
    /// `replace OLD --with NEW`.
    #[serde(rename = "succeed")]
    ReplaceWith,
    PushKeys,
    Roll,
    RotateKeys,
    Rejoin,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Operation {
    pub id: String,
    pub goal: Goal,
    pub operator: String,
    pub reason: Option<String>,
    pub tool_version: String,
    pub started_at: Timestamp,
    pub window_ends_at: Timestamp,
    pub overrides: Overrides,
    /// Set from the start of an abort.
    pub is_aborted: bool,
    /// Approved and not yet begun.
    pub queue: Vec<Proposal>,
    pub current: Option<JobRecord>,
    pub done: Vec<JobRecord>,
    /// Why it last stopped short.
    pub stopped_by: Vec<Problem>,
    pub restarts: Vec<Restart>,
    #[serde(skip_serializing_if = "Failover::is_blank")]
    pub failover: Failover,
    /// The cold copy in hand, and those that have ended.
    pub copy: Option<ColdCopy>,
    pub copies: Vec<ColdCopy>,
    /// This run has deleted the copies of state and keys that have served.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_swept: bool,
    pub recovery: Option<Recovery>,
    pub key_push: Option<Publication>,
    pub deferred: Option<Deferral>,
    pub started_with: Roles,
    /// The hosts on which each service with a mount ran when the first job began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub homes: Option<BTreeMap<String, BTreeSet<String>>>,
    /// The services that it has tied to their data.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ties: BTreeMap<String, Tie>,
    /// Each service that it has updated, with the version that a rollback no longer returns to.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub updated_services: BTreeMap<String, Option<FormerVersion>>,
    /// The ledger that holds it. One that was deleted and made again has another ID.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ledger_id: String,
}

/// The optional roles that were configured. Whoever resumes the operation needs them too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    pub provisioner: bool,
    pub publishers: bool,
}

/// Release 0.1 required both, and did not record them.
impl Default for Roles {
    fn default() -> Self {
        Self { provisioner: true, publishers: true }
    }
}

impl Roles {
    pub fn of(config: &Config) -> Self {
        Self { provisioner: config.has_provisioner(), publishers: !config.publishers().is_empty() }
    }
}

impl Goal {
    /// A failover has all of its state in the swarm, and a backup is better taken again.
    pub fn must_be_finished(self) -> bool {
        !matches!(self, Self::Failover | Self::Backup)
    }

    /// It runs while the swarm may have no leader, and asks every host.
    pub fn is_emergency(self) -> bool {
        match self {
            Self::Failover | Self::Recover => true,
            Self::Replace
            | Self::Backup
            | Self::Drain
            | Self::Activate
            | Self::Add
            | Self::Retire
            | Self::Managers
            | Self::ReplaceWith
            | Self::PushKeys
            | Self::Roll
            | Self::RotateKeys
            | Self::Rejoin => false,
        }
    }
}

impl Operation {
    /// The nodes that are still to be finished, the one in hand first.
    pub fn remaining(&self) -> impl Iterator<Item = &Proposal> {
        self.current.iter().map(|work| &work.approved).chain(&self.queue)
    }

    pub fn has_begun(&self) -> bool {
        self.current.is_some()
            || !self.done.is_empty()
            || !self.restarts.is_empty()
            || self.failover.has_acted
            || self.recovery.is_some()
            || self.key_push.as_ref().is_some_and(|push| push.may_have_published)
            || self.copy.iter().chain(&self.copies).any(|copy| copy.started_at.is_some())
    }

    /// Whether `resume` would have something to do.
    pub fn is_owed(&self) -> bool {
        self.remaining().next().is_some()
            || self.copy.is_some()
            || self
                .recovery
                .as_ref()
                .is_some_and(|recovery| !recovery.has(Item::Backup) && !recovery.is_abandoned)
    }

    /// A recovery that has only rotations left, and is not in the middle of one, blocks nothing.
    pub fn can_be_put_off(&self) -> bool {
        self.recovery.as_ref().is_some_and(|it| it.has(Item::Pins) && !it.has(Item::Backup))
            && self.current.is_none()
            && self.copy.is_none()
    }

    /// Nothing depends on finishing it.
    pub fn can_wait(&self) -> bool {
        !self.goal.must_be_finished() || self.can_be_put_off()
    }

    pub fn has_lost_lock(&self) -> bool {
        self.stopped_by.iter().any(|problem| problem.cause == Cause::Lock)
    }

    pub fn proposals(&self) -> impl Iterator<Item = &Proposal> {
        self.done.iter().map(|work| &work.approved).chain(self.remaining())
    }

    pub fn nodes(&self) -> impl Iterator<Item = &String> {
        self.proposals().flat_map(|job| job.nodes())
    }

    /// Whether the host must be asked in each turn of the loop.
    pub fn watches(&self, config: &Config, name: &String) -> bool {
        let is_named = |it: &Proposal| {
            it.nodes().chain(&it.forecast.stand_in).any(|node| node == name)
                || it.stale.iter().any(|stale| stale.hostname == *name)
        };
        self.goal.is_emergency()
            || self.proposals().any(is_named)
            || config.is_manager(name)
            || config.cluster.stand_ins.contains(name)
            || config.nodes.get(name).is_some_and(|node| node.is_published())
    }

    pub fn title(&self) -> String {
        match self.goal {
            Goal::Replace => format!("replace {}", listed(self.nodes())),
            Goal::Drain
            | Goal::Activate
            | Goal::Add
            | Goal::Retire
            | Goal::Managers
            | Goal::Rejoin
            | Goal::ReplaceWith => {
                listed(self.proposals().map(|each| format!("{} {}", each.job, each.node)))
            }
            Goal::Failover if self.failover.is_unattended => "failover --unattended".into(),
            Goal::Failover => "failover".into(),
            Goal::Backup => "backup".into(),
            Goal::Recover => "dr".into(),
            Goal::PushKeys => "keys push".into(),
            Goal::Roll => format!("roll {}", listed(self.nodes())),
            Goal::RotateKeys => format!("keys rotate {}", listed(self.nodes())),
        }
    }

    pub fn command_to_go_on(&self) -> &'static str {
        match self.goal {
            Goal::Failover => "swarmctl failover",
            Goal::Recover => "swarmctl dr",
            Goal::Backup => "swarmctl backup",
            Goal::Replace
            | Goal::Drain
            | Goal::Activate
            | Goal::Add
            | Goal::Retire
            | Goal::Managers
            | Goal::ReplaceWith
            | Goal::PushKeys
            | Goal::Roll
            | Goal::RotateKeys
            | Goal::Rejoin => "swarmctl resume",
        }
    }

    pub fn abort(&mut self) {
        self.is_aborted = true;
        self.queue.clear();
    }

    /// Goes forward again from an abort.
    pub fn take_back_abort(&mut self) {
        if let Some(work) =
            self.current.as_mut().filter(|work| self.is_aborted && work.approved.ends_server())
        {
            work.take_back_abort();
            self.is_aborted = false;
        }
    }

    /// A queued move of the service's data was approved with the constraints that it had then.
    pub fn note_tie(&mut self, service: &str, tie: &Tie) {
        let known = self.ties.entry(service.to_owned()).or_insert(tie.clone());
        known.constraints.extend(tie.constraints.iter().cloned());
        let relocations = self.queue.iter_mut().flat_map(|job| &mut job.forecast.relocation);
        for scheduling in relocations.filter_map(|it| it.services.get_mut(service)) {
            let mut added = tie.constraints.clone();
            added.retain(|it| !scheduling.constraints.contains(it));
            scheduling.constraints.extend(added);
        }
    }

    pub fn approve(&mut self, proposal: Proposal) {
        let mut slots =
            self.current.iter_mut().map(|work| &mut work.approved).chain(&mut self.queue);
        if let Some(slot) = slots.find(|slot| slot.node == proposal.node) {
            *slot = proposal;
        }
    }
}
