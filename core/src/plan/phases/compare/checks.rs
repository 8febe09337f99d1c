//! The operator's own checks in `checks.after`, which also run beforehand.

use std::collections::BTreeSet;

use super::flaw::{Flaw, Tally};
use super::stakes::Stakes;
use crate::cluster::{Availability, NodeState};
use crate::plan::protocol::{Inquiry, Phase, View, WaitKind};
use crate::problem::{Override, Problem};

/// What `--accept-unready` calls them.
pub const CHECK: &str = "checks.after";

/// Runs the checks, and gives the failures by name. One that is told the node's name is about that
/// node, and so is run only `with_own`.
fn run<'a>(view: &View<'a>, node: &str, with_own: bool) -> Phase<Vec<(&'a String, Problem)>> {
    let mut failures = Vec::new();
    for (name, command) in &view.config.checks.after {
        if with_own || !command.iter().any(|word| word.contains("{name}")) {
            let inquiry = Inquiry::CheckAfter { node: node.to_owned(), name: name.clone() };
            failures.extend(view.check(inquiry)?.into_iter().map(|problem| (name, problem)));
        }
    }
    Ok(failures)
}

/// The checks that fail before anything is done. That a node which is out of service fails its own
/// is no old fault.
pub fn failing(view: &View, node: &str) -> Phase<BTreeSet<String>> {
    let is_in_service = view.raft.nodes.iter().any(|it| {
        it.hostname == node
            && it.state == NodeState::Ready
            && it.availability == Availability::Active
    });
    Ok(run(view, node, is_in_service)?.into_iter().map(|(name, _)| name.clone()).collect())
}

/// Returns how many fail. A monitoring query may lag, so a new failure is given time.
pub(super) fn compare(view: &View, stakes: &Stakes, tally: &mut Tally) -> Phase<usize> {
    let operation = view.operation;
    let node = (stakes.work.map(|work| work.node()))
        .or(operation.recovery().map(|recovery| &recovery.survivor))
        .or(operation
            .copies()
            .all()
            .last()
            .map(|copy| &copy.node)
            .filter(|_| stakes.before.is_some()));
    // A failover could not tell an old failure from a new one, and runs unattended.
    let Some(node) = node else { return Ok(0) };
    let is_admitted = stakes.work.is_some_and(|work| work.admission.is_admitted);
    let failures = run(view, node, stakes.left_out.is_none() || is_admitted)?;
    let (count, mut flaws) = (failures.len(), Vec::new());
    for (name, problem) in failures {
        if stakes.before.is_some_and(|before| before.failing_checks.contains(name)) {
            tally.excused.push(format!("`{CHECK}.{name}` fails, as it did before"));
            continue;
        }
        flaws.push(Flaw {
            problem,
            awaited: format!("the commands in `{CHECK}` to pass"),
            patience: Some(WaitKind::Checks),
            lifted_by: Some(Override::AcceptUnready.of(CHECK)),
        });
    }
    tally.settle(flaws).map(|()| count)
}
