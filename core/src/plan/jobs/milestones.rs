//! The main steps of a running job, and which of them its record shows as done.

use crate::plan::record::{Job, JobRecord, Reboot};

pub struct Milestone {
    pub text: String,
    pub is_done: bool,
}

fn step(text: String, is_done: bool) -> Option<Milestone> {
    Some(Milestone { text, is_done })
}

/// The last one is done when the job is, so it is never marked.
pub fn milestones(work: &JobRecord) -> Vec<Milestone> {
    let (node, plan) = (work.node(), &work.approved);
    let drain = step(format!("drain {node}"), work.evacuation.is_drained)
        .filter(|_| !plan.forecast.is_dead);
    let stand_in =
        (plan.forecast.stand_in.as_ref().filter(|_| !work.substitution.is_stand_in_given_up))
            .and_then(|name| {
                step(format!("promote the stand-in {name}"), work.substitution.stand_in.is_some())
            });
    let take_out = step(
        format!("take {node} out of the swarm"),
        work.departure.has_left || work.provisioning.apply_started_at.is_some(),
    );
    let make = step(format!("make the new server of {node}"), work.provisioning.is_applied);
    let pin = step(
        format!("check the host key of the new {node}"),
        work.provisioning.new_fingerprint.is_some(),
    );
    let join = step(format!("join {node} to the swarm"), work.admission.new_node_id.is_some());
    let admit = step(format!("put {node} into service"), work.admission.is_admitted);
    let verify = step("check that the swarm and its services are healthy".into(), false);
    let steps = match plan.job {
        Job::Replace if plan.forecast.is_dead => vec![take_out, make, pin, join, admit, verify],
        Job::Replace => vec![drain, stand_in, take_out, make, pin, join, admit, verify],
        Job::Rebuild => vec![make, pin, join, admit, verify],
        Job::Add => vec![make.filter(|_| !plan.forecast.changes.is_empty()), join, admit, verify],
        Job::Rejoin => vec![join, admit, verify],
        Job::Retire => {
            let move_data = plan.forecast.relocation.as_ref().and_then(|it| {
                step(format!("move the local data to {}", it.to), work.handover.is_relocated)
            });
            let tokens = step("rotate the join tokens".into(), work.disposal.has_rotated_tokens);
            vec![
                move_data,
                drain,
                take_out,
                tokens,
                step(format!("dispose of the disk and server of {node}, as planned"), false),
            ]
        }
        Job::Roll => [vec![drain, stand_in], servicing(work), vec![admit, verify]]
            .into_iter()
            .flatten()
            .collect(),
        Job::Rekey => rekeying(work),
        Job::Drain | Job::Activate | Job::Remove | Job::Promote | Job::Demote => {
            vec![step(plan.title(), false)]
        }
    };
    let mut steps: Vec<_> = steps.into_iter().flatten().collect();
    // A step that was not needed leaves no trace in the record.
    let reached = steps.iter().rposition(|step| step.is_done).unwrap_or(0);
    steps[..reached].iter_mut().for_each(|step| step.is_done = true);
    steps
}

fn servicing(work: &JobRecord) -> Vec<Option<Milestone>> {
    let (node, done) = (work.node(), &work.servicing);
    let Some(plan) = &work.approved.maintenance else { return Vec::new() };
    let reboot = match (plan.reboot, done.is_reboot_due) {
        (Reboot::Never, _) | (_, Some(false)) => None,
        (Reboot::IfRequired, None) => step(format!("reboot {node}, if it needs that"), false),
        _ => step(format!("reboot {node}"), done.has_rebooted),
    };
    let run = step(format!("run the command on {node}"), done.run.is_some());
    vec![run.filter(|_| plan.command.is_some()), reboot]
}

fn rekeying(work: &JobRecord) -> Vec<Option<Milestone>> {
    let (done, count) = (&work.rekeying, work.approved.nodes().count());
    let staged = done.hosts.values().filter(|host| !host.new.is_empty()).count();
    let switched = done.hosts.values().filter(|host| host.is_switched).count();
    vec![
        step(format!("put new keys on each host ({staged} of {count})"), staged == count),
        step("trust the new keys beside the old ones".into(), done.overlap_began_at.is_some()),
        step(
            format!("switch each host to its new keys ({switched} of {count})"),
            switched == count,
        ),
        step("stop trusting the old keys".into(), false),
    ]
}
