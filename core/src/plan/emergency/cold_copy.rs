//! Copying a manager's state while its Docker is paused.

use super::checklist::checked;
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::tools;
use crate::plan::phases::leftovers;
use crate::plan::protocol::{Action, Chore, Context, CopyState, Fact, KeyFit, Phase, WaitKind};
use crate::plan::record::{ColdCopy, Item, Recovery};
use crate::problem::{Cause, Hint, Problem, hint, swarmctl};

pub const UNLOCK_KEY_HINT: &str = "give the key in $SWARMCTL_UNLOCK_KEY, or configure `unlock.get`";

/// Checks that the node could copy its state, and open it again.
pub fn assess(context: &Context, node: &str, assessment: &mut Assessment) -> Phase {
    assessment.judge("unlock-key", restart_problem(context, node)?);
    assessment.judge("hosts", tools::lacking_on(context, node, [Chore::CopyState])?);
    Ok(())
}

/// Without its key, the state of an autolocked manager can be neither restored nor forced.
fn restart_problem(context: &Context, node: &str) -> Phase<Option<Problem>> {
    let problem = |why: &str, hint: Hint| {
        let message = format!("the swarm state of {node} could not be opened again: {why}");
        Some(Cause::Unlock.problem(message, hint))
    };
    Ok(match context.key_fit(node)? {
        Ok(KeyFit::NotLocked | KeyFit::Fits) => None,
        Ok(KeyFit::NoKey) => {
            problem("the swarm is autolocked, and no unlock key was given", UNLOCK_KEY_HINT.into())
        }
        Ok(KeyFit::DoesNotFit) => problem(
            "the unlock key does not fit",
            "with quorum, `docker swarm unlock-key` shows the current one".into(),
        ),
        Ok(KeyFit::Unknown) => problem(
            "its key file has a format that swarmctl cannot test",
            hint!(
                "with quorum, turn autolock off for now; without, do not restart it, and bring a \
                 second manager back: {}",
                swarmctl!("failover")
            ),
        ),
        Err(problem) => Some(problem.clone()),
    })
}

/// This is done once the copy is where it belongs, or has failed, and Docker runs on.
pub fn take(context: &Context, copy: &ColdCopy, may_stop: impl FnOnce() -> Phase) -> Phase {
    let (node, id) = (copy.node.clone(), copy.id.clone());
    let hint = hint!(
        "look at {node}; if `docker ps` hangs there, run `systemctl kill --signal CONT docker`; \
         then: {}",
        context.operation.command_to_go_on()
    );
    let is_wanted = !context.operation.is_aborted && copy.failure.is_none() && !copy.is_fetched;
    let state = context.copy_state(&node, &id)?.map_err(|problem| {
        WaitKind::Copy.wait_because(format!("{node} to answer"), Some(&problem.message), &hint)
    })?;
    // After a clock has gone back, an earlier copy may lie there under this ID.
    let state = if copy.started_at.is_some() { state } else { &CopyState::Absent };
    match state {
        CopyState::Absent if is_wanted => {
            may_stop()?;
            if let Some(problem) = restart_problem(context, &node)? {
                return Err(problem.into());
            }
            let is_autolocked = *context.key_fit(&node)?? == KeyFit::Fits;
            let stays_on_host = copy.stays_on_host;
            return Err(Action::StartCopy { node, id, is_autolocked, stays_on_host }.into());
        }
        CopyState::Running => return Err(WaitKind::Copy.wait(format!("the copy on {node}"), hint)),
        CopyState::Failed(why) if copy.failure.is_none() => {
            return Err(Fact::CopyFailed(why.clone()).into());
        }
        _ => {}
    }
    if !copy.stays_on_host && context.snapshot.is_locked(&node) {
        return Err(Action::Unlock { node }.into());
    }
    match state {
        CopyState::Absent => Ok(()),
        CopyState::Done if copy.stays_on_host => Ok(()),
        CopyState::Done if is_wanted => {
            Err(Action::FetchCopy { node, id, awaits_rehearsal: copy.awaits_rehearsal() }.into())
        }
        _ => Err(Action::DiscardCopy { node, id }.into()),
    }
}

/// Once the recovered swarm works, nobody will go back to the survivor's copy or to a state that
/// was set aside.
pub fn delete_after_recovery(context: &Context, recovery: &Recovery) -> Phase {
    let (operation, survivor) = (context.operation, &recovery.survivor);
    // A job in hand may be rotating keys.
    if operation.has_swept || operation.current.is_some() {
        return Ok(());
    }
    let view = context.await_leader()?;
    let holders = recovery.lost.keys().filter(|name| recovery.keeps_server(name)).chain([survivor]);
    for name in holders.filter(|name| view.snapshot.answers(name)) {
        let is_clear = leftovers::delete_on(&view, name)??.is_empty();
        let gone = format!("a copy was on {survivor}, until the recovery was proven");
        if is_clear
            && operation.copies().ended.iter().any(|copy| copy.stays_on_host && copy.node == *name)
            && recovery.checklist.get(&Item::State).is_some_and(|tick| tick.note != gone)
        {
            return Err(checked(Item::State, gone));
        }
    }
    leftovers::delete_everywhere(&view)?;
    Err(Fact::Swept.into())
}
