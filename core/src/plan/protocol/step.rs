//! The planner's answers.

use std::fmt::Display;

use jiff::SignedDuration;

use super::{Action, Fact, Inquiry, Purpose, ServiceUpdate, SpecEdit};
use crate::cluster::Service;
use crate::config::Timeouts;
use crate::plan::record::Proposal;
use crate::problem::{Cause, Hint, Problem};

#[derive(Debug)]
pub enum Step {
    /// Find something out. Changes nothing.
    Look(Inquiry),
    /// Things differ from what the operator approved: ask again.
    Confirm(Box<Proposal>),
    Record(Box<Fact>),
    Act(Box<Action>),
    /// An action whose intent goes only to the local journal: it changes only this machine, or the
    /// managers may be out of reach.
    ActLocally(Box<Action>),
    /// Only the operator can vouch for the new server's key. The problem is for when nobody does.
    AskFingerprint {
        question: String,
        unanswered: Problem,
    },
    /// A recovery has a leader again: take the lock, whoever held it before.
    SeizeLock,
    Wait(Wait),
    Refuse(Vec<Problem>),
    Done,
}

/// `Ok` when a phase has nothing left to do, so that a goal reads as its phases in order.
pub type Phase<T = ()> = Result<T, Step>;

pub fn refuse_if_any(problems: Vec<Problem>) -> Phase {
    if problems.is_empty() { Ok(()) } else { Err(Step::Refuse(problems)) }
}

/// Waits until there are no `problems`. `what` completes "waiting for".
pub fn wait_out(kind: WaitKind, what: impl Display, problems: &[Problem]) -> Phase {
    problems.first().map_or(Ok(()), |problem| {
        Err(kind.wait_because(what, Some(&problem.message), &problem.hint))
    })
}

impl Step {
    /// Changes the hint that a wait gives when it times out.
    pub fn with_wait_hint(self, hint: impl FnOnce(Hint) -> Hint) -> Self {
        match self {
            Self::Wait(wait) => Self::Wait(Wait { hint: hint(wait.hint), ..wait }),
            other => other,
        }
    }

    /// Makes a wait end at its deadline, where it would stop the run. The evidence then says so.
    pub fn giving_way(self) -> Self {
        match self {
            Self::Wait(wait) => Self::Wait(Wait { gives_way: true, ..wait }),
            other => other,
        }
    }

    pub fn ends_job(&self) -> bool {
        matches!(self, Self::Record(fact) if matches!(**fact, Fact::Finished | Fact::Aborted))
    }

    /// Reads the step of a question, which may only look or refuse, once any wait is over.
    pub fn inquiry(self) -> Result<Inquiry, Vec<Problem>> {
        match self {
            Self::Look(inquiry) => Ok(inquiry),
            Self::Refuse(problems) => Err(problems),
            other => unreachable!("a question only looks, but it asked for {other:?}"),
        }
    }
}

impl Cause {
    pub fn refuse(self, message: impl Display, hint: impl Into<Hint>) -> Step {
        self.problem(message, hint).into()
    }
}

impl Purpose {
    pub fn update(self, service: &Service, edit: SpecEdit) -> Step {
        Action::UpdateService(ServiceUpdate { service: service.into(), purpose: self, edit }).into()
    }
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitKind {
    Preflight,
    Raft,
    Tasks,
    /// Tasks that may never start, and that the operation goes on without.
    Stragglers,
    /// Something that either clears in a moment, or not at all.
    Grace,
    Boot,
    HostKey,
    Server,
    Run,
    KeySwitch,
    Plugins,
    Overlay,
    Gossip,
    Power,
    Deploys,
    Watchers,
    Dispatch,
    Workflow,
    Checks,
    Copy,
    /// It ends by itself after `balancer.wait`.
    Balancer,
    /// The planner gives up on one manager after `timeouts.raft`, and goes on to the next.
    Restart,
}

#[derive(Clone, Debug)]
pub struct Wait {
    pub kind: WaitKind,
    /// Completes "waiting for".
    pub what: String,
    /// Why it is not over yet. This often reads like a fault, although a healthy run meets it too.
    pub reason: Option<String>,
    /// The next step if the deadline passes.
    pub hint: Hint,
    pub gives_way: bool,
}

impl WaitKind {
    pub fn wait(self, what: impl Display, hint: impl Into<Hint>) -> Step {
        self.wait_because(what, None::<&str>, hint)
    }

    pub fn wait_because(
        self,
        what: impl Display,
        reason: Option<impl Display>,
        hint: impl Into<Hint>,
    ) -> Step {
        let reason = reason.map(|reason| reason.to_string());
        let (what, hint) = (what.to_string(), hint.into());
        Step::Wait(Wait { kind: self, what, reason, hint, gives_way: false })
    }

    pub fn deadline(self, timeouts: &Timeouts) -> SignedDuration {
        match self {
            Self::Preflight | Self::Raft => timeouts.raft,
            Self::Tasks | Self::Copy => timeouts.tasks,
            Self::Stragglers => timeouts.tasks / 2,
            Self::Grace => timeouts.tasks / 10,
            Self::Restart => timeouts.raft * 2,
            Self::Boot | Self::HostKey | Self::Server => timeouts.join,
            Self::Run | Self::Balancer => timeouts.run,
            Self::Plugins | Self::Overlay | Self::Gossip => timeouts.plugins,
            Self::Power | Self::Checks | Self::KeySwitch => timeouts.command,
            Self::Watchers => timeouts.watchers,
            Self::Dispatch => timeouts.retry,
            Self::Deploys | Self::Workflow => timeouts.workflow,
        }
    }

    /// The cluster is ours to poll closely; GitHub and the operator's commands are not.
    pub fn asks_others(self) -> bool {
        !matches!(
            self,
            Self::Raft
                | Self::Restart
                | Self::Tasks
                | Self::Stragglers
                | Self::Grace
                | Self::Overlay
                | Self::Boot
                | Self::Plugins
                | Self::Run
                | Self::KeySwitch
                | Self::Copy
        )
    }
}

impl Wait {
    pub fn timed_out(&self, after: SignedDuration) -> Problem {
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Cause::Timeout.problem(
            format!("gave up after {after:#} of waiting for {}{reason}", self.what),
            &self.hint,
        )
    }
}
