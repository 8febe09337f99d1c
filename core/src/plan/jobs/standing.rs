//! Where an unfinished operation stands, in words.

use crate::config::Config;
use crate::plan::phases::publish;
use crate::plan::record::{
    JobRecord, JobRequest, ListingState, Operation, Proposal, Recovery, Server,
};
use crate::problem::{Hint, Override, hint, listed, swarmctl};

/// What an unfinished operation has done and still owes.
pub fn standing(config: &Config, operation: &Operation) -> Vec<Hint> {
    let mut lines: Vec<_> = operation
        .done
        .iter()
        .map(|work| format!("{} is {}", listed(work.approved.nodes()), work.approved.job.outcome()))
        .collect();
    if let Some(work) = &operation.current {
        let node = work.node();
        lines.push(position(operation, work));
        if let (Some(name), Some(_), false) = (
            &work.approved.forecast.stand_in,
            &work.substitution.stand_in,
            work.admission.is_admitted,
        ) {
            lines.push(format!("{name} was promoted to stand in"));
        }
        if work.approved.forecast.is_way_in
            && work.provisioning.apply_started_at.is_some()
            && work.provisioning.new_fingerprint.is_none()
        {
            lines.push(format!(
                "the managers are out of reach until the new {node} is pinned, so resume on the \
                 machine that began this"
            ));
        }
        if !work.approved.forecast.tied.held.is_empty() {
            lines.push(format!(
                "do not deploy {} meanwhile, which would start it away from its data",
                listed(&work.approved.forecast.tied.held)
            ));
        }
        if !work.detours.moved.is_empty() && !work.evacuation.is_drained {
            lines.push(format!("{node} is paused, so it gets no new task"));
        }
        if !work.detours.paused.is_empty() {
            lines.push(format!(
                "these nodes get no new task until this goes on: {}",
                listed(&work.detours.paused)
            ));
        }
        if let Some(since) = work.exposed_since {
            lines.push(format!("since {since:.0}, one more failed manager would cost the quorum"));
        }
        if let Some(relocation) = work
            .approved
            .forecast
            .relocation
            .as_ref()
            .filter(|it| !it.services.is_empty() || !it.containers.is_empty())
            .filter(|_| !work.handover.is_relocated)
        {
            lines.push(format!(
                "{} may be stopped, for the move to {}",
                listed(relocation.services.keys().chain(relocation.containers.keys())),
                relocation.to
            ));
        }
        if let Some(lost) = work.handover.lost_data.as_ref().filter(|lost| !lost.is_empty()) {
            lines.push(format!("{} had not been copied when {node} died", listed(lost)));
        }
        let is_key_changed = work.provisioning.apply_started_at.is_some()
            && work.approved.needs().server == Server::Replaced;
        if is_key_changed
            && publish::is_due(config, &work.approved)
            && work.publication.published_at.is_none()
            && !operation.is_aborted
        {
            lines.push(format!(
                "{} still pins the old key of {node}, so deploys to it fail until the new key is \
                 pushed",
                config.published_in()
            ));
        }
    }
    lines.extend(operation.kept_seat.iter().map(|seat| {
        format!("{} stays a manager, as the stand-in, until this is finished or aborted", seat.name)
    }));
    lines.extend(
        operation
            .copies()
            .in_hand
            .iter()
            .filter(|copy| copy.started_at.is_some())
            .map(|copy| format!("the copy on {} is not finished", copy.node)),
    );
    let unsettled = operation.balancer.iter().filter(|(_, listing)| listing.is_open());
    lines.extend(unsettled.map(|(node, listing)| match listing.state {
        ListingState::OutSince(_) => format!("{node} is out of the balancer"),
        ListingState::Unsure | ListingState::In => format!("{node} may be out of the balancer"),
    }));
    for (node, ran) in &operation.checkup.stopped {
        lines.extend(ran.iter().flatten().filter_map(|it| {
            let (name, policy) = (&it.name, it.restart_policy.as_ref()?);
            Some(format!(
                "the plain container {name} on {node} may lack `--restart {policy}` meanwhile"
            ))
        }));
    }
    let drained = operation.recovery().filter(|it| it.has_drained_survivor());
    lines.extend(
        drained.map(|it| format!("{} is drained, for a restart of its Docker", it.survivor)),
    );
    lines.extend(operation.recovery().map(Recovery::owed));
    let queued =
        operation.queue.iter().map(|Proposal { request: JobRequest { node, .. }, forecast }| {
            match forecast.pauses_for_dns {
                true => hint!(
                    "{node} waits for DNS to point at its successor; then: {}",
                    swarmctl!("resume", Override::DnsMoved.of(node))
                ),
                false => hint!("nothing has been done to {node} yet"),
            }
        });
    lines.into_iter().map(Hint::from).chain(queued).collect()
}

fn position(operation: &Operation, work: &JobRecord) -> String {
    let (node, job) = (work.node(), work.approved.job);
    if operation.is_aborted && !work.approved.is_in_place() {
        return match job.needs().server {
            Server::New => format!("{node} is being taken out of the swarm again"),
            Server::Kept | Server::Replaced | Server::GivenUp => {
                format!("{node} keeps its server, and is being put back as it was")
            }
        };
    }
    (super::definition(job).position)(work)
        .unwrap_or_else(|| format!("{node} is not yet {}", job.outcome()))
}
