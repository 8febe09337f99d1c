//! What the operator asks for, and which unfinished operation that continues.

use super::lock::{self, Holder, Ledger, Stored};
use crate::plan::emergency::choose::Choices;
use crate::plan::record::{Answer, Goal, JobRequest, Operation, Overrides};
use crate::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aim {
    Nodes(Goal, Vec<JobRequest>),
    /// The count, and the nodes that the operator has named for it.
    Managers(usize, Vec<String>),
    Resume,
    Abort,
    Failover,
    /// `failover` from a timer.
    Unattended,
    Backup {
        /// Without one, any follower.
        node: Option<String>,
        rehearses: bool,
    },
    Recover(Choices),
    PushKeys,
}

impl Aim {
    pub fn goal(&self) -> Goal {
        match self {
            Self::Failover | Self::Unattended => Goal::Failover,
            Self::Backup { .. } => Goal::Backup,
            Self::Recover(_) => Goal::Recover,
            Self::PushKeys => Goal::PushKeys,
            Self::Nodes(goal, _) => *goal,
            Self::Managers(..) => Goal::Managers,
            Self::Resume | Self::Abort => Goal::Replace,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub aim: Aim,
    /// The ID for the operation, should it be a new one.
    pub id: String,
    pub holder: Holder,
    pub reason: Option<String>,
    pub overrides: Overrides,
    /// Make the new server once more.
    pub rebuild: bool,
    /// Of the new server's host key, as the operator has read it off the console.
    pub fingerprint: Option<String>,
    pub answer: Option<Answer>,
    pub is_dry_run: bool,
}

/// Brings the ledger, as it was read, into line with what is asked for. `journalled` is this
/// machine's last operation.
pub fn arrange(aim: &Aim, seen: &mut Stored, journalled: impl FnOnce() -> Option<Operation>) {
    let (ledger, is_deleted) = (&mut seen.ledger, seen.version.is_none());
    match aim {
        Aim::Resume | Aim::Abort if ledger.operations.is_empty() => {
            let is_lost = |it: &Operation| {
                it.has_begun()
                    && it.is_owed()
                    && it.recovery.is_none()
                    && (is_deleted || it.ledger_id != ledger.id)
                    && !ledger.past.iter().any(|past| past.id == it.id)
            };
            let lost = journalled().filter(is_lost);
            ledger.operations.extend(lost);
        }
        // A failover that was killed beside a parked operation must not hide it.
        Aim::Resume | Aim::Abort
            if ledger.operations.iter().any(|it| it.goal != Goal::Failover) =>
        {
            ledger.operations.retain(|it| it.goal != Goal::Failover)
        }
        Aim::Resume | Aim::Abort => {}
        Aim::Recover(_) => {
            ledger.put_off_what_can_wait();
            if ledger.operations.is_empty() {
                ledger.operations.append(&mut ledger.owed);
            }
        }
        _ => ledger.put_off_what_can_wait(),
    }
}

/// The index of the unfinished operation that the request continues.
pub fn continued(request: &Request, ledger: &Ledger) -> Result<Option<usize>, Problem> {
    let busy = || lock::busy(&Ledger { holder: None, ..ledger.clone() });
    let same_goal =
        ledger.operations.iter().rposition(|operation| operation.goal == request.aim.goal());
    let targets = match &request.aim {
        Aim::Nodes(_, jobs) => &jobs.iter().map(|job| job.node.clone()).collect::<Vec<_>>(),
        Aim::Resume | Aim::Abort => return Ok(ledger.operations.len().checked_sub(1)),
        _ if ledger.operations.is_empty() => return Ok(None),
        // Not `managers`, which would silently go on to the count that was asked for first.
        Aim::Recover(_) | Aim::PushKeys if same_goal.is_some() => {
            return Ok(same_goal);
        }
        _ => return Err(busy()),
    };
    let covers = |operation: &Operation| {
        let names: Vec<_> = operation.nodes().collect();
        let is_taken_back = operation.is_aborted
            && operation.remaining().map(|proposal| &proposal.node).eq(targets);
        let is_same =
            names.len() == targets.len() && targets.iter().all(|target| names.contains(&target));
        let goal = request.aim.goal();
        let is_same =
            is_same && (goal != Goal::ReplaceWith || names.first().copied() == targets.first());
        let is_kept_after_all = goal == Goal::Activate
            && matches!(operation.goal, Goal::Drain | Goal::Retire)
            && is_same;
        // A roll leaves out the nodes that have nothing to do.
        let is_same =
            is_same || (goal == Goal::Roll && names.iter().all(|name| targets.contains(name)));
        is_kept_after_all
            || (operation.goal == goal
                && (is_taken_back || is_same)
                && asks_the_same(&request.aim, operation))
    };
    if let Some(index) = ledger.operations.iter().position(covers) {
        return Ok(Some(index));
    }
    let is_in_hand = |target: &String| {
        ledger
            .operations
            .iter()
            .filter_map(|operation| operation.current.as_ref())
            .any(|work| work.node() == target && !work.approved.is_in_place())
    };
    let is_repair = request.aim.goal() == Goal::Rejoin && !targets.iter().any(is_in_hand)
        || [Goal::Replace, Goal::Retire].contains(&request.aim.goal())
            && targets
                .iter()
                .all(|target| request.overrides.dead.contains(target) && !is_in_hand(target));
    if ledger.operations.is_empty() || is_repair { Ok(None) } else { Err(busy()) }
}

/// Going on would run the earlier command in place of this one, on other nodes or in other hours.
fn asks_the_same(aim: &Aim, operation: &Operation) -> bool {
    let Aim::Nodes(_, jobs) = aim else { return true };
    let earlier = operation.proposals().next().and_then(|job| job.maintenance.as_ref());
    jobs.first().and_then(|job| job.maintenance.as_ref()) == earlier
}
