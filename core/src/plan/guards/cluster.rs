//! Whether the hosts that answer are the cluster, and the nodes, that were meant.

use crate::cluster::{Engine, HostStatus, NoLeader, Node, Snapshot};
use crate::config::Config;
use crate::plan::protocol::{Context, View, no_leader_hint};
use crate::problem::{Cause, Problem, hint, listed, swarmctl};
use crate::text::one_line;

pub fn wrong_clusters(config: &Config, snapshot: &Snapshot) -> Vec<Problem> {
    let expected = &config.cluster.id;
    let problem = |(name, engine): (&String, &Engine)| {
        let id = engine.cluster_id.as_ref().filter(|id| *id != expected && !expected.is_empty())?;
        Some(Cause::WrongCluster.problem(
            format!("{name} belongs to cluster {id}, not {expected}"),
            "check that this is the right swarmctl.toml and Terraform workspace, and its \
             `cluster.id`",
        ))
    };
    snapshot.engines().filter_map(problem).collect()
}

pub fn leaderless(context: &Context, why: &NoLeader) -> Vec<Problem> {
    let mut problems = wrong_clusters(context.config, context.snapshot);
    if let NoLeader::Mislisted(mislisting) = why {
        problems.push(mislisting.problem());
        return problems;
    }
    let answers = context.config.managers().map(|name| {
        let engine = context.snapshot.engine(name);
        let answer = engine.and_then(|engine| engine.nodes.as_ref().map_err(String::as_str));
        format!("\n{name}: {}", one_line(answer.err().unwrap_or("answers")))
    });
    let sees_any = context.snapshot.hosts.values().any(HostStatus::presents_pinned_key);
    let hint = match sees_any {
        true => no_leader_hint(),
        false => hint!(
            "no host let us in; check the network and the login, then see what each host \
             answers: {}",
            swarmctl!("keys show")
        ),
    };
    problems.push(Cause::Membership.problem(format!("{why}{}", answers.collect::<String>()), hint));
    problems
}

/// The node of that name, unless a host contradicts the list about it.
pub fn find<'a>(view: &View<'a>, name: &str) -> Result<Option<&'a Node>, Problem> {
    let named: Vec<_> = view.raft.nodes.iter().filter(|node| node.hostname == name).collect();
    let mut mislistings = view.snapshot.mislistings().into_iter();
    let mislisting = mislistings.find(|it| it.host == name || it.listed_as == name);
    match (&named[..], mislisting) {
        ([_, _, ..], mislisting) => Err(Cause::AmbiguousNode.problem(
            format!(
                "the name {name} is ambiguous: it belongs to {}",
                listed(named.iter().map(|node| &node.id))
            ),
            mislisting.map_or_else(
                || view.snapshot.shared_name_hint(name, view.raft.nodes),
                |mislisting| hint!("{mislisting}; {}", mislisting.hint()),
            ),
        )),
        (_, Some(mislisting)) => Err(mislisting.problem()),
        (named, None) => Ok(named.first().copied()),
    }
}
