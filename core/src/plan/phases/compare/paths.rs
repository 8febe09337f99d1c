//! What only a probe shows: the paths between nodes, the ports, service DNS and virtual IPs.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::flaw::{Flaw, Tally};
use super::stakes::Stakes;
use crate::cluster::NodeState;
use crate::cluster::health::{Defect, Health, Kind, Scope};
use crate::plan::protocol::{Phase, View, WaitKind};
use crate::plan::record::OverlayCheck;
use crate::problem::{Flag, Override, Problem, hint, swarmctl};

/// What `--accept-unready` calls them.
pub const CHECK: &str = "overlay";
const TIME_TO_ATTACH: SignedDuration = SignedDuration::from_secs(10);

pub fn acceptance() -> Flag {
    Override::AcceptUnready.of(CHECK)
}

pub fn is_accepted(view: &View) -> bool {
    view.overrides().names(Override::AcceptUnready, CHECK)
}

/// Holds a node back from work while its paths are broken. It may be on no overlay network yet,
/// which proves nothing. The nodes learn of each other by gossip, which takes some seconds.
pub fn await_at(view: &View, node: &str) -> Phase {
    if is_accepted(view) || view.operation.is_aborted || view.operation.rules().is_urgent {
        return Ok(());
    }
    let Ok(health) = view.health(Scope::node(node))? else { return Ok(()) };
    health.path_defects(node).next().map_or(Ok(()), |defect| {
        Err(WaitKind::Overlay.wait_because(
            "traffic to cross the overlay networks",
            Some(&defect.message),
            hint!(
                "{}; to go on regardless: {}",
                &defect.hint,
                swarmctl!("resume", Override::AcceptUnready.of(CHECK))
            ),
        ))
    })
}

pub(super) fn flaw(problem: Problem, awaited: &str) -> Flaw {
    let (awaited, patience) = (awaited.to_owned(), Some(WaitKind::Overlay));
    Flaw { problem, awaited, patience, lifted_by: Some(acceptance()) }
}

/// `named` are the services and containers that were found wanting before the probe. That their
/// ports do not answer is no news.
pub(super) fn compare(
    view: &View,
    stakes: &Stakes,
    health: &Health,
    named: &BTreeSet<&String>,
    tally: &mut Tally,
) -> Phase {
    let is_at_touched_node =
        |it: &&Defect| it.subject.nodes.iter().any(|it| stakes.has_touched(it));
    let candidates = match stakes.before {
        Some(before) => health.worse_than(&before.baseline),
        None if stakes.is_recovery => health.defects.iter().collect(),
        None => health.defects.iter().filter(is_at_touched_node).collect(),
    };
    let is_meant =
        |name: &String| named.contains(name) || tally.accepts(&Override::AcceptOutage.of(name));
    let mut flaws = Vec::new();
    for defect in candidates {
        let subject = &defect.subject;
        if stakes.left_out.is_some_and(|node| subject.nodes.contains(node)) {
            continue;
        }
        let flaw = flaw(defect.problem(), &format!("this to work again: {subject}"));
        flaws.extend(match (subject.kind, &subject.name) {
            // Services are compared by their replicas, and a deploy is not ours.
            (Kind::Replicas | Kind::Update | Kind::Data, _) => None,
            // Nothing that we do takes another node down, and a repair may leave its own so.
            (Kind::Node, _) => stakes.before.and(is_at_touched_node(&defect).then_some(flaw)),
            (Kind::Container, Some(name)) => (!is_meant(name))
                .then(|| Flaw { lifted_by: Some(Override::AcceptOutage.of(name)), ..flaw }),
            (kind, _) if kind.is_route() && !defect.services.is_empty() => {
                (!defect.services.iter().all(is_meant)).then_some(flaw)
            }
            _ => Some(flaw),
        });
    }
    let gaps = stakes.before.into_iter().flat_map(|before| health.gaps_since(&before.baseline));
    let is_ours = |node: &String| {
        stakes.has_touched(node) && stakes.left_out != Some(node) && view.raft.lists(node)
    };
    flaws.extend(
        gaps.filter(|gap| gap.node.as_ref().is_some_and(is_ours))
            .map(|gap| flaw(gap.problem(), &format!("a check of {}", gap.what))),
    );
    tally.settle(flaws)
}

/// How the node that the job has brought into service stands, for its report.
pub(super) fn summary(
    view: &View,
    stakes: &Stakes,
    health: &Health,
) -> Phase<Option<OverlayCheck>> {
    let is_in_service = stakes.left_out.is_none() && !view.operation.is_aborted;
    let Some(work) = stakes.work.filter(|work| work.admission.is_admitted && is_in_service) else {
        return Ok(None);
    };
    let name = work.node();
    if let Some(defect) = health.path_defects(name).next() {
        return Ok(Some(OverlayCheck::Failed { why: defect.message.clone() }));
    }
    let crossings = || health.reached_from(name);
    if crossings().next().is_some() {
        let networks = crossings().map(|it| it.network.clone()).collect();
        let peers = crossings().map(|it| it.to.clone()).collect();
        return Ok(Some(OverlayCheck::Passed { networks, peers }));
    }
    if let Some(gap) = health.gaps_at(name).next() {
        return Ok(Some(OverlayCheck::NotChecked { why: gap.why.clone() }));
    }
    let mut others = view.raft.nodes.iter().filter(|it| it.hostname != *name);
    let is_new = work.admission.admitted_at.is_some_and(|at| view.since(at) < TIME_TO_ATTACH);
    if is_new && others.any(|it| it.state == NodeState::Ready) {
        let what = format!("{name} to join the overlay networks");
        return Err(WaitKind::Raft.wait(what, hint!("go on: {}", swarmctl!("resume"))));
    }
    let why = format!("{name} shares no overlay network with another node that could be asked");
    Ok(Some(OverlayCheck::NotChecked { why }))
}
