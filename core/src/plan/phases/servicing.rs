//! Running the update and the operator's command on a host, and rebooting it. The host itself keeps
//! track of both, so neither happens twice.

use crate::plan::protocol::{Action, Context, Fact, Phase, RunState, Step, View, WaitKind};
use crate::plan::record::{JobRecord, Maintenance, Reboot};
use crate::problem::{Cause, hint, swarmctl};
use crate::text::one_line;

/// Waits for a host that has been left alone with a command or a reboot.
pub fn await_return(view: &View, name: &str, what: &str) -> Step {
    let why = view.snapshot.engine(name).err().map(|why| format!(" ({why})")).unwrap_or_default();
    let hint = match view.snapshot.answers(name) {
        true => hint!(
            "read `journalctl -b -u docker` on {name}, and correct what it reports; then: {}",
            swarmctl!("resume")
        ),
        false => hint!(
            "look at its console, and resume once it is up; if it is lost for good: {}",
            view.config.dead_node_command(name)
        ),
    };
    WaitKind::Boot.wait(format!("{name} {what}{why}"), hint)
}

/// While the only manager is away there is no leader, and no lock to store an intent in.
pub fn await_sole_manager(context: Context) -> Phase {
    let is_away = |work: &&JobRecord| {
        let sent = &work.servicing;
        work.approved.forecast.is_sole_manager && (sent.is_run_sent || sent.is_reboot_sent)
    };
    let work = context.operation.current.as_ref().filter(is_away);
    let Some(name) = work.map(JobRecord::node).filter(|_| context.view().is_err()) else {
        return Ok(());
    };
    if context.snapshot.is_locked(name) {
        return Err(Step::ActLocally(Action::Unlock { node: name.clone() }.into()));
    }
    let view = context.without_raft();
    let wait = await_return(&view, name, "to lead the swarm again");
    Err(wait.with_wait_hint(|hint| match context.snapshot.answers(name) {
        true => hint,
        false => hint!(
            "look at its console, and once it is up: {}; if it is lost for good: {}",
            swarmctl!("resume"),
            swarmctl!("dr --from-backup FILE --identity KEY")
        ),
    }))
}

fn run_id(view: &View, work: &JobRecord) -> String {
    format!("{}-{}", view.operation.id, work.servicing.reruns + 1)
}

/// A host that is going down may fail any question, which is no reason to stop.
fn boot_id<'a>(view: &View<'a>, name: &str) -> Phase<&'a str> {
    let silent = || await_return(view, name, "to be up");
    if !view.snapshot.answers(name) {
        return Err(silent());
    }
    view.boot_id(name)?.map_err(|_| silent())
}

/// A host that cannot be asked may be going down, and so has not refused.
fn reboot_refusal(view: &View, name: &str) -> Phase<Option<String>> {
    if !view.snapshot.answers(name) {
        return Ok(None);
    }
    let lines = view.reboot_refusal(name)?.ok().filter(|lines| !lines.is_empty());
    Ok(lines.map(|lines| one_line(&lines.join(" "))))
}

/// The command's state once it is not running.
fn await_command<'a>(view: &View<'a>, work: &JobRecord) -> Phase<&'a RunState> {
    let (name, id) = (work.node(), run_id(view, work));
    let silent = || await_return(view, name, "to answer");
    if !view.snapshot.answers(name) {
        return Err(silent());
    }
    let state = view.run_state(name, &id)?.map_err(|_| silent())?;
    let keep = Action::KeepOutput { node: name.clone(), id: id.clone() };
    match state {
        RunState::Running => Err(WaitKind::Run.wait(
            format!("{} on {name} to end", work.approved.name_of_run()),
            hint!(
                "it is still running; read /var/lib/swarmctl/roll/{id}/output on {name}; to wait \
                 again: {}",
                swarmctl!("resume")
            ),
        )),
        RunState::Succeeded | RunState::Failed { .. } if !view.evidence.has_tried(&keep) => {
            Err(Step::ActLocally(keep.into()))
        }
        _ => Ok(state),
    }
}

/// `may_stop` returns once the host may go down. It is asked just before each of the two steps.
pub fn run(
    view: &View,
    work: &JobRecord,
    asked: &Maintenance,
    may_stop: impl Fn() -> Phase,
) -> Phase {
    let (name, it) = (work.node(), &work.servicing);
    let Some(first_boot) = &it.boot_id else {
        return Err(Fact::BootId(boot_id(view, name)?.to_owned()).into());
    };
    let is_due =
        asked.runs_something() || asked.reboot == Reboot::Always || it.is_reboot_due == Some(true);
    let is_untouched = !it.is_run_sent && !it.is_reboot_sent && !it.has_rebooted;
    // The host need not be asked anything in each turn of a drain.
    if is_due && is_untouched && view.snapshot.answers(name) {
        may_stop()?;
    }
    if asked.runs_something() && it.run.is_none() {
        let run = asked.name_of_run();
        return Err(match await_command(view, work)? {
            // Only a reboot after the command counts.
            RunState::Absent if boot_id(view, name)? != first_boot => {
                Fact::BootId(boot_id(view, name)?.to_owned()).into()
            }
            RunState::Absent | RunState::Running => {
                may_stop()?;
                let (node, command) = (name.clone(), asked.command.clone());
                Action::RunCommand { node, id: run_id(view, work), patch: asked.patch, command }
                    .into()
            }
            RunState::Succeeded => Fact::RunSucceeded(name.clone()).into(),
            RunState::Failed { .. } if !it.has_run_failed => Fact::RunFailed(name.clone()).into(),
            RunState::Failed { status, output } => {
                let how = status.map_or("was cut short, as by a reboot".into(), |status| {
                    format!("has failed with exit status {status}")
                });
                Cause::Command.refuse(
                    format!("{run} on {name} {how}\n{output}").trim_end(),
                    hint!(
                        "fix the cause on {name}, which stays drained; then go on without \
                         {run} with `{}`, or: {}",
                        swarmctl!("resume --skip-run"),
                        swarmctl!("resume --run-again")
                    ),
                )
            }
        });
    }
    if it.has_rebooted || it.is_reboot_due == Some(false) {
        return Ok(());
    }
    // The command or a person may have rebooted it.
    if boot_id(view, name)? != first_boot {
        return Err(Fact::Rebooted(name.clone()).into());
    }
    match (asked.reboot, it.is_reboot_due) {
        (Reboot::Never, _) => return Ok(()),
        (Reboot::IfRequired, None) => {
            let is_due = *view.is_reboot_required(name)??;
            return Err(Fact::RebootDue { node: name.clone(), is_due }.into());
        }
        _ => {}
    }
    let reboot = Action::Reboot { node: name.clone(), boot_id: first_boot.clone() };
    if view.evidence.has_succeeded(&reboot) {
        if let Some(why) = reboot_refusal(view, name)? {
            let hint = hint!(
                "correct that on {name}, which stays drained, then: {}; or put it back to work \
                 without the reboot: {}",
                swarmctl!("resume"),
                swarmctl!("abort")
            );
            let message = format!("{name} has refused to reboot: {why}");
            return Err(Cause::Command.refuse(message, hint));
        }
        return Err(WaitKind::Boot.wait(
            format!("{name} to reboot"),
            hint!(
                "see what holds it up with `systemctl list-jobs` on {name}; to ask it again: {}",
                swarmctl!("resume")
            ),
        ));
    }
    may_stop()?;
    Err(reboot.into())
}

/// An abort lets a running command end. A reboot that may have been sent is seen through, unless
/// the host has refused it.
pub fn await_quiet(view: &View, work: &JobRecord, may_stop: impl Fn() -> Phase) -> Phase {
    let it = &work.servicing;
    if it.is_reboot_sent {
        if !it.has_rebooted && reboot_refusal(view, work.node())?.is_some() {
            return Ok(());
        }
        let asked = Maintenance { reboot: Reboot::Always, ..Maintenance::default() };
        return run(view, work, &asked, may_stop);
    }
    if it.is_run_sent && it.run.is_none() {
        await_command(view, work)?;
    }
    Ok(())
}
