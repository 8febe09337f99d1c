//! Getting the new pins to CI and to other operators.

use std::collections::BTreeSet;

use crate::cluster::{HostStatus, Machine, Machines, Role, Snapshot, trust_hint};
use crate::config::{Config, Publisher};
use crate::plan::protocol::{Action, Context, Phase, View, refuse_if_any};
use crate::plan::record::{JobRecord, JobRequest, Membership, Operation, Proposal, Server};
use crate::problem::{Cause, Override, Problem, hint, listed, swarmctl};

/// A key that its own host contradicts is never published.
pub fn contradicted_keys(config: &Config, snapshot: &Snapshot) -> Vec<Problem> {
    let published = config.nodes.iter().filter(|(_, node)| node.is_published());
    published.filter_map(|(name, _)| contradiction(config, snapshot, name)).collect()
}

fn contradiction(config: &Config, snapshot: &Snapshot, name: &str) -> Option<Problem> {
    let HostStatus::WrongKey { why, .. } = snapshot.hosts.get(name)? else {
        return None;
    };
    Some(Cause::HostKey.problem(
        format!("{name} does not present {}: {why}", config.expected_key(name)),
        hint!(
            "check the fingerprint on the console of {name}, and compare the keys: {}",
            swarmctl!("keys show")
        ),
    ))
}

pub fn keyless(name: &str) -> Problem {
    Cause::HostKey.problem(
        format!("Terraform gives no host key or no address for {name}"),
        format!("compare `nodes.{name}` with `terraform state list`"),
    )
}

/// Why the node has no key to publish.
pub fn missing_key(context: &Context, machines: &Machines, name: &str) -> Option<Problem> {
    if context.config.has_terraform_key(name) {
        let is_pinned =
            matches!(machines.get(name), Some(Machine { key: Some(_), host: Some(_), .. }));
        return (!is_pinned).then(|| keyless(name));
    }
    match context.snapshot.hosts.get(name)? {
        HostStatus::Unpinned(why) => {
            Some(Cause::HostKey.problem(format!("{name}: {why}"), trust_hint(name)))
        }
        _ => None,
    }
}

/// What would spoil the push, other than managers' keys, which their health check covers.
pub fn obstacles(context: &Context, machines: &Machines, targets: &[JobRequest]) -> Vec<Problem> {
    let config = context.config;
    let parked = || context.parked.iter().flat_map(Operation::remaining).map(|it| &it.request);
    let is_in_hand = |name: &String| targets.iter().chain(parked()).any(|it| it.node == *name);
    // A node that is yet to be added must not block the repair of a dead one.
    let is_unmade = |name: &String| {
        let is_absent =
            matches!(machines.get(name), Some(Machine { server_id: None, key_id: None, .. }));
        config.provisions(name) && is_absent && context.overrides().has(Override::Dead)
    };
    let published = config.nodes.iter().filter(|(_, node)| node.is_published());
    let others = published.filter(|(name, _)| !is_in_hand(name) && !is_unmade(name));
    let problems = others.filter_map(|(name, node)| {
        let contradicted =
            || contradiction(config, context.snapshot, name).filter(|_| node.role == Role::Worker);
        missing_key(context, machines, name).or_else(contradicted)
    });
    problems.collect()
}

/// The nodes whose keys are published once these jobs are done.
pub fn published<'a>(
    config: &Config,
    jobs: impl Iterator<Item = &'a JobRequest>,
) -> BTreeSet<String> {
    let nodes = config.nodes.iter().filter(|(_, node)| node.is_published());
    let mut names: BTreeSet<_> = nodes.map(|(name, _)| name.clone()).collect();
    for proposal @ JobRequest { node, is_worker, .. } in
        jobs.filter(|each| each.changes_membership())
    {
        names.remove(node);
        let is_wanted =
            config.nodes.get(node).is_some_and(|node| node.publish.unwrap_or(!is_worker));
        names.extend((is_wanted && !proposal.leaves_swarm()).then(|| node.clone()));
    }
    names
}

/// Whether the job changes what the publishers hold.
pub fn is_due(config: &Config, proposal: &JobRequest) -> bool {
    let needs = proposal.needs();
    if !proposal.rekeyed.is_empty() {
        let is_published = |name| config.nodes.get(name).is_some_and(|node| node.is_published());
        return proposal.nodes().any(is_published) && !config.publishers().is_empty();
    }
    let Some(node) = config.nodes.get(&proposal.node) else {
        // A record that no config names was never published, but a retired node may have been.
        return needs.server == Server::GivenUp
            && !proposal.is_worker
            && !config.publishers().is_empty();
    };
    let changes_keys = match needs.membership {
        Membership::OtherRole => node.publish.is_none(),
        Membership::Same
        | Membership::OtherId
        | Membership::Activated
        | Membership::Joins
        | Membership::Leaves => !proposal.is_worker || node.publish == Some(true),
    };
    needs.publishers.applies() && changes_keys && !config.publishers().is_empty()
}

/// What a push writes. A secret cannot be read back, so there is no difference to show.
pub fn describe(config: &Config, nodes: &BTreeSet<String>) -> String {
    let lines = config.keys.extra_lines.iter();
    let extra =
        lines.filter_map(|line| line.split_whitespace().find(|word| !word.starts_with('@')));
    let places = config.publishers().into_iter().map(|publisher| match publisher {
        Publisher::GitHubSecret(github) => {
            let environment = github.environment.iter().map(|name| format!(", environment {name}"));
            let environment: String = environment.collect();
            format!("overwrite {} in {}{environment}", github.secret, github.repository)
        }
        Publisher::File(_) => format!("overwrite {publisher}"),
        Publisher::Command(_) => format!("run {publisher}"),
    });
    let hosts = listed(nodes.iter().map(String::as_str).chain(extra));
    format!("{} with only: {hosts}", places.collect::<Vec<_>>().join(" and "))
}

pub fn action(config: &Config, nodes: BTreeSet<String>, is_first_try: bool) -> Action {
    Action::Publish { is_first_try, to: listed(config.publishers()), nodes }
}

pub fn push(view: &View, is_first_try: bool) -> Action {
    action(view.config, nodes_to_push(view, view.operation.current.as_ref()), is_first_try)
}

/// Returns the nodes whose keys CI needs after the finished jobs and `current`.
fn nodes_to_push(view: &View, current: Option<&JobRecord>) -> BTreeSet<String> {
    // The config has yet to follow a parked operation, which does not push a second time.
    let parked = view.parked.iter().flat_map(|other| other.done.iter().chain(&other.current));
    let pushed = parked.filter(|work| work.publication.may_have_published && !work.is_undone);
    let begun = pushed.chain(&view.operation.done).chain(current);
    let begun = begun.map(|work| &work.approved.request);
    let mut nodes = published(view.config, begun);
    let is_back =
        |name: &String| view.operation.nodes().any(|node| node == name) || view.raft.lists(name);
    // Whoever has a lost server has its key.
    nodes.retain(|name| !view.operation.has_given_up_server(name) || is_back(name));
    nodes.retain(|name| awaits_rebuild(view) != Some(name));
    nodes
}

/// A parked operation's new server that has the wrong key. It is left out, since that operation
/// cannot go on before a repair beside it has ended.
fn awaits_rebuild<'a>(view: &View<'a>) -> Option<&'a String> {
    let in_hand = view.parked.iter().filter_map(|other| other.current.as_ref());
    in_hand.map(JobRecord::node).find(|name| {
        !view.raft.lists(name) && contradiction(view.config, view.snapshot, name).is_some()
    })
}

/// Runs before a live server is drained and its key goes. Nothing but a push shows that a token may
/// write, so today's keys are pushed. No repair waits for that: its key is lost already.
pub fn prove(view: &View, proposal: &Proposal) -> Phase {
    let (config, lifted) = (view.config, view.overrides());
    let is_repair = proposal.forecast.is_dead
        || lifted.names(Override::Dead, &proposal.node)
        || view.operation.rules().is_urgent;
    if is_repair
        || lifted.has(Override::IgnoreSecretCheck)
        || !proposal.ends_server()
        || !is_due(config, proposal)
        || config.publishers().iter().all(Publisher::is_file)
    {
        return Ok(());
    }
    // The preflight refuses a state that cannot be read, and another node's doubtful key.
    let Ok(machines) = view.machines()? else { return Ok(()) };
    let (doubtful, nodes): (BTreeSet<_>, _) =
        nodes_to_push(view, None).into_iter().partition(|it| {
            missing_key(view, machines, it)
                .or_else(|| contradiction(config, view.snapshot, it))
                .is_some()
        });
    let is_whole = doubtful.iter().all(|name| *name == proposal.node) && !nodes.is_empty();
    let proof = Action::ProvePublishers { nodes };
    if is_whole && !view.evidence.has_succeeded(&proof) { Err(proof.into()) } else { Ok(()) }
}

/// Whoever resumes may have another token. Once the node has begun to leave, finishing comes first.
pub fn prove_again(view: &View, work: &JobRecord) -> Phase {
    let node = view.raft.node(&work.old.node_id);
    let has_its_role = node.is_some_and(|it| work.approved.is_worker || it.role == Role::Manager);
    let is_whole = !work.departure.has_left && work.provisioning.apply_started_at.is_none();
    if has_its_role && is_whole { prove(view, &work.approved) } else { Ok(()) }
}

/// Straight after the apply, since CI cannot deploy until then. A failure does not hold up the
/// promotion.
pub fn try_once(view: &View, work: &JobRecord) -> Phase {
    let first_try = push(view, true);
    if !is_unpushed(view.config, work)
        || view.evidence.has_tried(&first_try)
        || !contradicted_keys(view.config, view.snapshot).is_empty()
    {
        return Ok(());
    }
    match view.machines()? {
        Ok(_) => Err(first_try.into()),
        Err(_) => Ok(()),
    }
}

fn is_unpushed(config: &Config, work: &JobRecord) -> bool {
    work.publication.published_at.is_none() && is_due(config, &work.approved)
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    let must_distribute = view.config.keys.distribute.is_some()
        && (work.approved.needs().server != Server::Kept || !work.approved.rekeyed.is_empty())
        && !work.publication.is_distributed;
    let must_push = work.publication.published_at.is_none()
        && view.operation.done.iter().chain([work]).any(|it| is_unpushed(view.config, it));
    if !must_distribute && !must_push {
        return Ok(());
    }
    view.machines()??;
    let leaver = work.approved.leaves_swarm().then(|| work.node());
    let left_out = awaits_rebuild(view).filter(|_| leaver.is_none() || !must_distribute);
    let excused = left_out.and_then(|name| contradiction(view.config, view.snapshot, name));
    let mut problems = contradicted_keys(view.config, view.snapshot);
    problems.retain(|it| Some(it) != excused.as_ref());
    refuse_if_any(problems)?;
    let without = leaver.or(left_out).cloned();
    Err(if must_distribute { Action::Distribute { without } } else { push(view, false) }.into())
}

/// An aborted job still makes the push that the one before it has left to it.
pub fn for_earlier_jobs(view: &View, work: &JobRecord) -> Phase {
    let earlier = view.operation.done.last().filter(|it| !it.is_undone);
    let is_owed = earlier.is_some_and(|it| is_unpushed(view.config, it));
    if !is_owed || work.publication.published_at.is_some() {
        return Ok(());
    }
    view.machines()??;
    refuse_if_any(contradicted_keys(view.config, view.snapshot))?;
    Err(action(view.config, nodes_to_push(view, None), false).into())
}
