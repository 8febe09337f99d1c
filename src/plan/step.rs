//! The planner's answers, and what each leaves in the operation's record.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use jiff::{SignedDuration, Timestamp};

use super::operation::{AppliedPlan, Overlap, StandIn};
use super::{Fence, Inquiry, Operation, Proposal, Replacement, Run};
use crate::cluster::{Availability, Labels, Node, NodeId};
use crate::config::Timeouts;
use crate::problem::{Cause, Problem};

#[derive(Debug)]
pub enum Step {
    /// Find something out. Changes nothing.
    Look(Inquiry),
    /// Things differ from what the operator approved: ask again.
    Confirm(Box<Proposal>),
    Record(Box<Fact>),
    Act(Box<Action>),
    Wait(Wait),
    Refuse(Vec<Problem>),
    Done,
}

/// `Ok` when a phase has nothing left to do, so that a goal reads as its phases in order.
pub type Phase<T = ()> = Result<T, Step>;

impl From<Fact> for Step {
    fn from(fact: Fact) -> Self {
        Self::Record(Box::new(fact))
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self::Act(Box::new(action))
    }
}

impl From<Problem> for Step {
    fn from(problem: Problem) -> Self {
        Self::Refuse(vec![problem])
    }
}

impl From<&Problem> for Step {
    fn from(problem: &Problem) -> Self {
        problem.clone().into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeRef {
    pub id: NodeId,
    pub name: String,
}

impl From<&Node> for NodeRef {
    fn from(node: &Node) -> Self {
        Self { id: node.id.clone(), name: node.hostname.clone() }
    }
}

impl Display for NodeRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    PowerOff {
        node: String,
    },
    /// Adds or takes away the constraint that keeps a service off a node.
    KeepOff {
        service_id: String,
        service: String,
        node: NodeRef,
        is_kept_off: bool,
    },
    Drain(NodeRef),
    PromoteStandIn(NodeRef),
    Promote(NodeRef),
    Demote(NodeRef),
    Leave(NodeRef),
    Remove(NodeRef),
    Apply {
        node: String,
        plan_hash: String,
        other_fingerprints: BTreeMap<String, String>,
    },
    Join {
        node: String,
        via: String,
    },
    Restore {
        node: NodeRef,
        labels: Labels,
        availability: Availability,
    },
    /// A first try is made at once and may fail: GitHub never keeps the cluster short of a manager.
    Publish {
        is_first_try: bool,
    },
    Distribute,
    Dispatch {
        after_run: u64,
    },
}

impl Action {
    /// Stored before acting: from then on it may have happened.
    pub fn intend(&self, work: &mut Replacement, now: Timestamp) {
        match self {
            Self::PromoteStandIn(node) => {
                work.stand_in = Some(StandIn { node_id: node.id.clone(), promoted_at: now })
            }
            Self::Apply { plan_hash, other_fingerprints, .. } => {
                work.apply_started_at.get_or_insert(now);
                work.plans.push(AppliedPlan {
                    hash: plan_hash.clone(),
                    changes: work.approved.changes.clone(),
                });
                work.other_fingerprints = other_fingerprints.clone();
            }
            Self::Dispatch { after_run } => work.dispatched_after_run = Some(*after_run),
            _ => {}
        }
    }

    pub fn conclude(&self, work: &mut Replacement, now: Timestamp) {
        match self {
            Self::Apply { .. } => work.is_applied = true,
            Self::Publish { .. } => work.published_at = Some(now),
            Self::Distribute => work.is_distributed = true,
            _ => {}
        }
    }

    /// Takes the intent back, once it is certain that nothing happened.
    pub fn retract(&self, work: &mut Replacement) {
        if let Self::Dispatch { .. } = self {
            work.dispatched_after_run = None;
        }
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PowerOff { node } => write!(f, "power off {node}"),
            Self::KeepOff { service, node, is_kept_off: true, .. } => {
                write!(f, "move service {service} off {}", node.name)
            }
            Self::KeepOff { service, .. } => write!(f, "restore the spec of service {service}"),
            Self::Drain(node) => write!(f, "drain {node}"),
            Self::PromoteStandIn(node) => write!(f, "promote the stand-in {node}"),
            Self::Promote(node) => write!(f, "promote {node}"),
            Self::Demote(node) => write!(f, "demote {node}"),
            Self::Leave(node) => write!(f, "leave the swarm on {node}"),
            Self::Remove(node) => write!(f, "remove {node}"),
            Self::Apply { node, .. } => write!(f, "apply the Terraform plan for {node}"),
            Self::Join { node, via } => write!(f, "join {node} through {via}"),
            Self::Restore { node, .. } => {
                write!(f, "restore the labels and availability of {node}")
            }
            Self::Publish { .. } => write!(f, "push the host keys to GitHub"),
            Self::Distribute => write!(f, "run the key distribution command"),
            Self::Dispatch { .. } => write!(f, "dispatch the verification workflow"),
        }
    }
}

/// Something observed that must not be forgotten.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Begun(Box<Replacement>),
    Fenced(Fence),
    BackOn,
    Drained,
    StandInGivenUp(String),
    AlreadyApplied,
    NewKey(String),
    Joined(NodeId),
    Admitted,
    VerifiedBy(Run),
    ChecksPassed,
    Audited(Vec<Overlap>),
    Finished,
    Aborted,
}

impl Fact {
    pub fn record(self, operation: &mut Operation, now: Timestamp) {
        let Some(work) = &mut operation.current else {
            if let Self::Begun(work) = self {
                operation.queue.retain(|queued| queued.node != *work.node());
                operation.current = Some(*work);
            }
            return;
        };
        match self {
            Self::Begun(_) => {}
            Self::Fenced(fence) => work.fence = Some(fence),
            Self::BackOn => work.fence = None,
            Self::Drained => work.is_drained = true,
            Self::StandInGivenUp(_) => work.is_stand_in_given_up = true,
            Self::AlreadyApplied => work.is_applied = true,
            Self::NewKey(fingerprint) => work.new_fingerprint = Some(fingerprint),
            Self::Joined(id) => work.new_node_id = Some(id),
            Self::Admitted => work.is_admitted = true,
            Self::VerifiedBy(run) => work.verified_by = Some(run),
            Self::ChecksPassed => work.has_passed_checks = true,
            Self::Audited(runs) => work.overlapping_deploys = Some(runs),
            Self::Finished | Self::Aborted => {
                work.is_undone = self == Self::Aborted;
                work.note_exposure(false, now);
                work.finished_at = Some(now);
                operation.done.extend(operation.current.take());
            }
        }
    }
}

impl Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Begun(work) => write!(f, "replacing {} ({})", work.node(), work.old.node_id),
            Self::Fenced(Fence::Checked) => write!(f, "the server is off"),
            Self::Fenced(Fence::Attested) => write!(f, "the server is off, by the operator's word"),
            Self::BackOn => write!(f, "the server is on again, so it is treated as alive"),
            Self::Drained => write!(f, "its tasks have stopped and run elsewhere"),
            Self::StandInGivenUp(why) => write!(f, "going on without a stand-in: {why}"),
            Self::AlreadyApplied => write!(f, "Terraform has already made the new server"),
            Self::NewKey(fingerprint) => {
                write!(f, "the new host presents Terraform's key {fingerprint}")
            }
            Self::Joined(id) => write!(f, "it has joined as {id}"),
            Self::Admitted => write!(f, "it is steadily Reachable"),
            Self::VerifiedBy(run) => write!(f, "verification run {} succeeded", run.id),
            Self::Aborted => write!(f, "the node, the services and the stand-in are as they were"),
            Self::ChecksPassed => write!(f, "the extra checks pass"),
            Self::Audited(runs) => {
                write!(f, "deploy runs that overlapped the window: {}", runs.len())
            }
            Self::Finished => {
                write!(f, "the managers are Reachable and the services are at their counts")
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitKind {
    Preflight,
    Raft,
    Tasks,
    Boot,
    Plugins,
    Power,
    Deploys,
    Dispatch,
    Workflow,
    Checks,
}

#[derive(Clone, Debug)]
pub struct Wait {
    pub kind: WaitKind,
    /// Completes "waiting for".
    pub what: String,
    /// The next step if the deadline passes.
    pub hint: String,
}

impl WaitKind {
    pub fn wait(self, what: impl Display, hint: impl Display) -> Step {
        Step::Wait(Wait { kind: self, what: what.to_string(), hint: hint.to_string() })
    }

    pub fn deadline(self, timeouts: &Timeouts) -> SignedDuration {
        match self {
            Self::Preflight | Self::Raft => timeouts.raft,
            Self::Tasks => timeouts.tasks,
            Self::Boot => timeouts.join,
            Self::Plugins => timeouts.plugins,
            Self::Power | Self::Checks => timeouts.command,
            Self::Dispatch => timeouts.retry,
            Self::Deploys | Self::Workflow => timeouts.workflow,
        }
    }

    /// The cluster is ours to poll closely; GitHub and the operator's commands are not.
    pub fn asks_others(self) -> bool {
        !matches!(self, Self::Raft | Self::Tasks | Self::Boot | Self::Plugins)
    }
}

impl Wait {
    pub fn timed_out(&self, after: SignedDuration) -> Problem {
        Cause::Timeout
            .problem(format!("gave up after {after:#} of waiting for {}", self.what), &self.hint)
    }
}
