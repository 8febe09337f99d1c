//! What `quorum` says of the ledger: its operations, and the age of the last backup.

use jiff::{SignedDuration, Timestamp};

use super::lock::{Ledger, let_it_finish, upgrade_hint};
use crate::cluster::quorum::{Condition, Kind, Level, Manager, Notice, State, Verdict};
use crate::config::Config;
use crate::plan::jobs;
use crate::plan::record::{JobRecord, Operation};
use crate::problem::{Hint, Problem, hint, swarmctl};
use crate::text::{join_lines, one_line};

pub fn go_on_with_recovery() -> Hint {
    hint!("go on with it: {}", swarmctl!("dr"))
}

/// How far the clock of the machine that takes the backups may be ahead of this one's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// Shows what is running or parked, and explains by it what would otherwise alarm.
pub fn add_operations(
    verdict: &mut Verdict,
    ledger: Result<Ledger, Problem>,
    config: Option<&Config>,
) {
    let ledger = match ledger {
        Ok(ledger) => ledger,
        Err(Problem { message, hint, .. }) => {
            let message = format!("an operation may be unfinished: {}", one_line(&message));
            return verdict.notices.push(Kind::LockUnreadable.warning(message, hint));
        }
    };
    let owed = |opening: String, operation: Option<&Operation>| {
        let lines = config.zip(operation).map(|(config, it)| jobs::standing(config, it));
        let indented = lines.into_iter().flatten().map(|line| format!("  {}", line.text()));
        join_lines([opening].into_iter().chain(indented))
    };
    let (mut parked, mut newer) = (ledger.operations.iter(), ledger.newer.iter());
    if !ledger.is_idle() || ledger.holder.is_some() {
        // The operation sees to these, and another command would be refused.
        let is_its_business =
            |it: &&mut Notice| matches!(it.kind, Kind::EvenManagers | Kind::SeatLent);
        verdict
            .notices
            .iter_mut()
            .filter(is_its_business)
            .for_each(|notice| notice.hint = Hint::default());
    }
    if ledger.holder.is_some() {
        for notice in verdict.notices.iter_mut().filter(|it| it.kind == Kind::EvenManagers) {
            notice.level = Level::Notice;
            notice.message = "an even number of managers is expected during an operation".into();
        }
        let is_under_way =
            |it: &&mut Notice| matches!(it.kind, Kind::RoleChange | Kind::CaRotation);
        for notice in verdict.notices.iter_mut().filter(is_under_way) {
            (notice.level, notice.hint) = (Level::Notice, Hint::default());
        }
        let operation = if newer.next_back().is_some() { None } else { parked.next_back() };
        let running =
            Kind::OperationRunning.warning(owed(ledger.to_string(), operation), let_it_finish());
        verdict.notices.push(Notice { level: Level::Notice, ..running });
    }
    verdict.notices.extend(parked.map(|operation| {
        let message = owed(format!("`{}` is unfinished", operation.title()), Some(operation));
        Kind::OperationParked.warning(message, operation.command_to_go_on())
    }));

    verdict.notices.extend(newer.map(|title| {
        Kind::OperationParked.warning(super::lock::started_by_newer(title), upgrade_hint())
    }));

    verdict.notices.extend(
        ledger
            .owed
            .iter()
            .filter_map(Operation::recovery)
            .map(|recovery| Kind::RotationsOwed.warning(recovery.owed(), swarmctl!("dr"))),
    );
    verdict.last_backup_at = ledger.last_backup_at;
    verdict.notices.extend(ledger.unproven_backup_at.map(|at| {
        let message = format!("the backup of {at:.0} has not passed its rehearsal");
        Kind::BackupUnproven.warning(message, swarmctl!("backup --rehearse"))
    }));
    if ledger.operations.last().and_then(Operation::recovery).is_some() {
        let hint = if ledger.holder.is_some() {
            hint!("let it finish; if its process has died: {}", swarmctl!("dr"))
        } else {
            go_on_with_recovery()
        };
        return point_to_recovery(verdict, hint);
    }

    // A new server has a new key, which only its operation can pin.
    let is_in_question = |it: &&Manager| {
        if verdict.state == State::WrongKey {
            it.has_wrong_key
        } else {
            it.condition != Condition::Live
        }
    };
    // A repair may have begun beside that operation, and has to end first.
    let in_hand: Vec<_> =
        ledger.operations.iter().flat_map(|it| &it.current).map(JobRecord::node).collect();
    let missing: Vec<_> =
        verdict.managers.iter().filter(is_in_question).map(|it| &it.name).collect();
    if let Some(operation) = ledger.operations.last()
        && let Some(work) = &operation.current
        && verdict.state != State::Healthy
        && missing.iter().all(|name| in_hand.contains(name))
    {
        let (node, title) = (work.node(), operation.title());
        verdict.hint = match ledger.holder {
            Some(_) => {
                hint!("{node} is expected to be away while `{title}` runs; {}", let_it_finish())
            }
            None => hint!("finish `{title}`: {}", operation.command_to_go_on()),
        };
    }
}

/// Any other command would be refused, or work against the recovery.
pub fn point_to_recovery(verdict: &mut Verdict, hint: Hint) {
    verdict.hint = hint!("a disaster recovery is unfinished; {}", &hint);
    verdict.notices.iter_mut().for_each(|notice| notice.hint = Hint::default());
}

pub fn add_backup_age(verdict: &mut Verdict, config: &Config, now: Timestamp) {
    let Some(limit) = config.backup.max_age else { return };
    let message = match verdict.last_backup_at {
        Some(at) if at.duration_since(now) > CLOCK_SKEW => {
            format!("the last backup is dated {at:.0}, which is yet to come, so its age is unknown")
        }
        Some(at) if now.duration_since(at) <= limit => return,
        Some(at) => format!("the last backup was taken at {at:.0}, more than {limit:#} ago"),
        None => "the swarm has no record of a backup".into(),
    };
    verdict.notices.push(Kind::BackupOld.warning(message, swarmctl!("backup")));
}
