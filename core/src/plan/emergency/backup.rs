//! The goal of backing up the Raft state from a follower, or from a sole manager.

use super::{Survey, backup_data, cold_copy};
use crate::cluster::{Node, Raft, Snapshot};
use crate::config::Config;
use crate::plan::guards::cluster::leaderless;
use crate::plan::guards::services::unfinished_updates;
use crate::plan::guards::tools;
use crate::plan::phases::{compare, leftovers};
use crate::plan::protocol::{
    Action, Chore, Context, Fact, Inquiry, Phase, Step, View, WaitKind, refuse_if_any, wait_out,
};
use crate::plan::record::{ColdCopy, Overrides, Rehearsal};
use crate::problem::{Cause, Override, Problem, hint, swarmctl};

/// Picks the follower that runs the least, and a stand-in only if there is no other. A sole manager
/// is copied itself, since a pause is far shorter than Raft waits for anyone.
pub fn source(view: &View) -> Phase<Option<String>> {
    let mut followers = Vec::new();
    for node in view.raft.live().filter(|node| may_be_paused(view, node)) {
        let load = view.containers(&node.hostname)?.map_or(usize::MAX, <[String]>::len);
        followers.push((node.stands_in_for().is_some(), load, &node.hostname));
    }
    Ok(followers.into_iter().min().map(|(.., name)| name.clone()))
}

fn may_be_paused(view: &View, node: &Node) -> bool {
    !node.is_leader() || view.raft.members.len() == 1
}

/// Picks a manager that answers, and the leader only if there is no other.
pub fn rehearsal_host<'c>(config: &'c Config, snapshot: &Snapshot) -> Option<&'c String> {
    let raft = Raft::of(snapshot, &config.cluster.id).ok();
    let leads = |name: &&String| raft.as_ref().is_some_and(|raft| raft.is_led_by(name));
    config.managers().filter(|name| snapshot.answers(name)).min_by_key(leads)
}

pub fn lacks_recipient(config: &Config, overrides: &Overrides) -> bool {
    config.backup.recipients.is_empty() && !overrides.has(Override::Plaintext)
}

pub fn destination_problems(context: &Context) -> Phase<Vec<Problem>> {
    if lacks_recipient(context.config, context.overrides()) {
        return Ok(vec![Cause::Backup.problem(
            "a backup holds every secret of the swarm, and there is nobody to encrypt it to",
            hint!(
                "give an age or SSH public key, as in --recipient ~/.ssh/id_ed25519.pub or in \
                 `backup.recipients`; or pass {}",
                Override::Plaintext
            ),
        )]);
    }
    context.check(Inquiry::BackupFolder)
}

pub fn no_source() -> Problem {
    Cause::Membership.problem(
        "no follower is live, so there is none to copy",
        hint!("see why: {}", swarmctl!("quorum")),
    )
}

fn against_pausing(view: &View, node: &str) -> Vec<Problem> {
    let mut problems = view.unhealthy_managers(None);
    problems.extend(view.unfinished_role_change());
    if view.raft.member_named(node).is_none_or(|it| !may_be_paused(view, it.node)) {
        problems.push(Cause::Membership.problem(
            format!("{node} is not a follower"),
            hint!("let swarmctl choose one: {}", swarmctl!("backup")),
        ));
    }
    problems
}

pub fn survey(
    context: Context,
    named: Option<&String>,
    rehearses: bool,
) -> Phase<(Survey, ColdCopy)> {
    let view = context.view().map_err(|why| Step::Refuse(leaderless(&context, &why)))?;
    let node = match named {
        Some(name) => name.clone(),
        None => source(&view)?.ok_or_else(no_source)?,
    };
    let mut survey = Survey::of(&context)?;
    let checks = &mut survey.assessment;
    checks.judge("managers", against_pausing(&view, &node));
    checks.judge("service-updates", unfinished_updates(view.workloads()??));
    checks.judge("backups", destination_problems(&context)?);
    cold_copy::assess(&context, &node, checks)?;
    if rehearses && let Some(host) = rehearsal_host(context.config, context.snapshot) {
        checks.judge("hosts", tools::lacking_on(&context, host, [Chore::Rehearse])?);
    }
    let mut data_steps = Vec::new();
    if context.config.backup.data {
        let data = backup_data::plan(&view)?;
        checks.judge("data", data.obstacles(&view)?);
        (data_steps, survey.notes) =
            (data.steps(context.config.backup.max_pause.as_secs()), data.notes());
    }
    let form =
        if context.config.backup.recipients.is_empty() { "IN PLAINTEXT" } else { "encrypted" };
    let stall = if view.raft.members.len() < 3 { ", and a deploy waits up to 2 s" } else { "" };
    survey.steps = vec![
        format!(
            "pause Docker on {node} while its swarm state is copied; its containers keep running{stall}"
        ),
        format!("store the copy, {form}, in {}", context.config.backup.dir.display()),
        format!("see that {node} is still Reachable"),
    ];
    survey.steps.splice(..0, data_steps);
    survey.steps.extend(context.config.backup.ship.is_some().then(|| "run `backup.ship`".into()));
    let (rehearsal, has_data) =
        (rehearses.then_some(Rehearsal::NotPassed), context.config.backup.data);
    Ok((
        survey,
        ColdCopy { rehearsal, has_data, ..ColdCopy::new(context.snapshot.now, &node, false) },
    ))
}

/// Backs a sole manager up before the first job, since a second manager that fails costs the quorum.
pub fn before_growth(context: Context) -> Phase {
    let (operation, copies) = (context.operation, context.operation.copies());
    if copies.in_hand.is_some() || copies.ended.iter().any(|copy| copy.failure.is_some()) {
        return run(context);
    }
    let is_due = copies.ended.is_empty() && !operation.has_begun() && !operation.is_aborted;
    match context.view() {
        Ok(view) if is_due && view.backs_up_before_growth() => {
            let node = source(&view)?.ok_or_else(no_source)?;
            Err(Fact::CopyChosen(ColdCopy::new(context.snapshot.now, &node, false)).into())
        }
        _ => Ok(()),
    }
}

pub fn run(context: Context) -> Phase {
    let copies = context.operation.copies();
    let Some(copy) = &copies.in_hand else {
        let problems = copies.ended.iter().flat_map(|it| it.failed().into_iter().chain(it.gaps()));
        return refuse_if_any(problems.collect());
    };
    // A follower that has died for good must not keep the operation parked.
    if context.operation.is_aborted && !context.snapshot.answers(&copy.node) {
        return Err(Fact::CopyEnded.into());
    }
    cold_copy::take(&context, copy, || {
        // Whoever resumes it may lack the recipients that were given at its start.
        refuse_if_any(destination_problems(&context)?)?;
        let view = context.await_leader()?;
        compare::before::take(&view, &copy.node)?;
        // The data may take hours, and the host keeps its copy of the state for minutes.
        if copy.has_data && copy.coverage.is_none() {
            let backup_data::DataPlan { nodes, gaps, problems, .. } = backup_data::plan(&view)?;
            refuse_if_any(problems)?;
            return Err(Action::CopyData { nodes, gaps }.into());
        }
        view.await_steady(None)?;
        if !view.raft.live().any(|node| node.hostname == copy.node && may_be_paused(&view, node))
            && let Some(other) = source(&view)?
        {
            let again = copy.again(context.snapshot.now, &other);
            return Err(
                Fact::CopyChosen(ColdCopy { coverage: copy.coverage.clone(), ..again }).into()
            );
        }
        let mut obstacles = against_pausing(&view, &copy.node);
        obstacles.extend(unfinished_updates(view.workloads()??));
        wait_out(WaitKind::Raft, "every manager to confirm that it is healthy", &obstacles)?;
        if context.operation.has_swept {
            return Ok(());
        }
        leftovers::delete_everywhere(&view)?;
        Err(Fact::Swept.into())
    })?;
    if copy.is_fetched
        && copy.file.is_none()
        && let Some(file) = context.stored_backup()??
    {
        return Err(Fact::Stored(file.clone()).into());
    }
    if copy.is_fetched && copy.awaits_rehearsal() && !context.operation.is_aborted {
        return Err(Action::RehearseBackup.into());
    }
    context.await_leader()?.await_steady(None)?;
    Err(Fact::CopyEnded.into())
}
