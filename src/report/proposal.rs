//! The plan, as the operator reads it before answering.

use swarmctl_core::config::Config;
use swarmctl_core::plan::guards::assessment::{Assessment, Verdict};
use swarmctl_core::plan::jobs;
use swarmctl_core::plan::jobs::changes;
use swarmctl_core::plan::record::{Job, Operation, Proposal};
use swarmctl_core::problem::{Hint, hint, listed};
use swarmctl_core::text::{join_lines, one_line};

use super::checklist;

pub fn assessment(config: &Config, operation: &Operation, assessment: &Assessment) -> String {
    let mut lines =
        vec![format!("Preflight checks of the cluster named \"{}\"", config.cluster_name())];
    for (label, select) in [
        ("passed", (|verdict| matches!(verdict, Verdict::Passed)) as fn(&Verdict) -> bool),
        ("FAILED", |verdict| matches!(verdict, Verdict::Failed { .. })),
        ("overridden", |verdict| matches!(verdict, Verdict::Overridden { .. })),
        ("optional and not configured", |verdict| matches!(verdict, Verdict::NotConfigured)),
    ] {
        let names: Vec<_> = assessment
            .checks
            .iter()
            .filter(|check| select(&check.verdict))
            .map(|check| check.name)
            .collect();
        if !names.is_empty() {
            lines.push(format!("  {label}: {}", listed(names)));
        }
    }
    lines.extend(overrides(operation));
    if assessment.problems().is_empty() {
        lines.extend(assessment.proposals.iter().map(|each| proposal(config, operation, each)));
    }
    lines.join("\n")
}

fn overrides(operation: &Operation) -> Option<String> {
    Some(operation.overrides.line())
        .filter(|flags| !flags.is_empty())
        .map(|flags| format!("  overrides: {}", one_line(&flags)))
}

fn indented(line: String) -> String {
    format!("  {}", one_line(&line))
}

pub fn continuation(config: &Config, operation: &Operation) -> Hint {
    let mut lines = vec![format!(
        "{} `{}`, started by {} at {:.0}",
        if operation.is_aborted { "Aborting" } else { "Continuing" },
        one_line(&operation.title()),
        one_line(&operation.operator),
        operation.started_at
    )];
    lines.extend(
        operation
            .stopped_by
            .iter()
            .map(|problem| format!("  it stopped on: {}", problem.message.replace('\n', "\n    "))),
    );
    lines.extend(overrides(operation));
    lines.extend(operation.recovery().into_iter().flat_map(checklist::lines).map(indented));
    let standing = jobs::standing(config, operation).into_iter();
    let past =
        lines.into_iter().map(Hint::from).chain(standing.map(|it| hint!("  {}", it.one_line())));
    let mut lines: Vec<String> = Vec::new();
    match &operation.current {
        Some(work) if operation.is_aborted && work.approved.job == Job::Rekey => lines.push(
            "  a host whose new keys were confirmed keeps them, and the others keep their old ones"
                .into(),
        ),
        Some(_) if operation.is_aborted => lines.push(
            "  its role, labels and availability, moved services and the stand-in go back to what \
             they were; tasks stay where they run"
                .into(),
        ),
        Some(work) if work.departure.failed.is_some() && !work.provisioning.is_applied => {
            lines.push(format!(
                "  the new server of {} is made again; if it does not let us in, its disk is not \
                 inspected",
                work.node()
            ));
        }
        Some(work)
            if work.provisioning.apply_started_at.is_none()
                && work.approved.job != Job::Rebuild =>
        {
            lines.push(proposal(config, operation, &work.approved))
        }
        _ => {}
    }
    lines.extend(
        operation
            .queue
            .iter()
            .filter(|_| operation.recovery().is_none())
            .map(|queued| proposal(config, operation, queued)),
    );
    Hint::join(past.chain(lines.into_iter().map(Hint::from)), "\n")
}

pub fn changed(config: &Config, operation: &Operation, changed: &Proposal) -> String {
    let provisioner =
        if config.has_terraform_server(&changed.node) { "Terraform" } else { "`[provisioner]`" };
    match &operation.current {
        Some(work) if work.provisioning.apply_started_at.is_some() => {
            format!("{provisioner} has yet to:{}", changes(changed))
        }
        _ if changed.job == Job::Rebuild => {
            let left: String = left_dependents(changed).map(|line| format!("\n{line}")).collect();
            format!("To rebuild {}, {provisioner} will:{}{left}", changed.node, changes(changed))
        }
        _ if operation.recovery().is_some() => proposal(config, operation, changed),
        _ => format!("The plan has changed.\n{}", proposal(config, operation, changed)),
    }
}

fn left_dependents(proposal: &Proposal) -> impl Iterator<Item = String> {
    proposal.forecast.dependents.left.iter().map(|(address, why)| {
        format!("  LEFT for your next apply: {}, because {}", one_line(address), one_line(why))
    })
}

pub fn proposal(config: &Config, operation: &Operation, proposal: &Proposal) -> String {
    let node = &proposal.node;
    let steps = jobs::steps(config, operation, proposal);
    let mut lines = vec![format!("Plan for {}", listed(proposal.nodes()))];
    for (step, number) in steps.iter().zip(1..) {
        lines.extend(format!("  {number}. {step}").lines().map(str::to_owned));
    }
    if proposal.forecast.tolerance_meanwhile == 0
        && proposal.job == Job::Replace
        && !proposal.is_worker
    {
        lines.push(format!(
            "  EXPOSED: until the new {node} is promoted, one more failed manager costs the quorum"
        ));
        if config.cluster.stand_ins.is_empty() {
            lines.push("    a worker in `cluster.stand_ins` would prevent this".into());
        }
    }
    if proposal.forecast.tolerance_meanwhile == 0
        && proposal.job == Job::Roll
        && !proposal.is_worker
    {
        lines.push(format!(
            "  EXPOSED: while {node} is away, one more failed manager costs the quorum"
        ));
        if config.cluster.stand_ins.is_empty() {
            lines.push("  if you have a worker, --stand-in WORKER would prevent this".into());
        }
    }
    if proposal.forecast.is_way_in {
        lines.push(format!(
            "  CUT OFF: the other managers are reached through {node}, so swarmctl cannot see \
             them from its destruction until its new server is pinned"
        ));
    }
    lines.extend(left_dependents(proposal));
    lines.extend(
        proposal
            .forecast
            .unfit_stand_ins
            .iter()
            .map(|(name, why)| format!("  {name} cannot stand in: {why}")),
    );
    lines.extend(
        proposal
            .forecast
            .outages
            .iter()
            .map(|(service, why)| format!("  OUTAGE of {service}: {why}")),
    );
    for (service, unknowns) in &proposal.forecast.unknowns {
        lines.extend(
            unknowns.iter().map(|why| format!("  UNKNOWN whether {service} will start: {why}")),
        );
    }
    lines.extend(proposal.forecast.warnings.iter().map(|warning| format!("  WARNING: {warning}")));
    lines.extend(
        proposal.forecast.discards.iter().map(|item| format!("  DESTROYED with {node}: {item}")),
    );
    join_lines(lines)
}
