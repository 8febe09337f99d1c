//! Past operations, for the audit.

use jiff::Timestamp;
use serde::Serialize;
use swarmctl_core::cluster::HostKey;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{
    GoalState, HostRekeying, Item, JobRecord, JournalEntry, Operation, Proof, Recovery, Summary,
};
use swarmctl_core::problem::listed;

use super::markdown::{self, escaped};
use super::{services, table};

#[derive(Serialize)]
pub struct Past {
    status: String,
    title: String,
    /// Without a line in this machine's journal, it has only the fields of a summary.
    operation: Operation,
    events: Vec<Moment>,
}

#[derive(Serialize)]
struct Moment {
    at: Timestamp,
    operator: String,
    event: String,
    text: String,
}

/// Says how an operation stands, given the event of its last journal entry.
pub fn status(event: &str, operation: &Operation) -> &'static str {
    if JournalEntry::ends_run(event) { operation.ending() } else { "unfinished" }
}

impl Past {
    pub fn new(summary: Summary) -> Self {
        let Summary { id, goal, title, status, operator, reason, started_at, .. } = summary;

        let operation = Operation {
            id,
            state: goal.map(GoalState::new).unwrap_or_default(),
            operator,
            reason,
            started_at,
            ..Operation::default()
        };
        Self { status, title, operation, events: Vec::new() }
    }

    pub fn add(&mut self, JournalEntry { at, operator, event, text, operation }: JournalEntry) {
        self.events.push(Moment { at, operator, event, text });
        if let Some(operation) = operation {
            self.operation = operation;
        }
    }
}

pub fn list(all: impl Iterator<Item = Summary>) -> String {
    let row =
        |it: Summary| [it.id, it.status, it.title, it.operator, it.reason.unwrap_or("-".into())];
    table(["ID", "STATUS", "OPERATION", "BY", "REASON"], &all.map(row).collect::<Vec<_>>())
}

fn fields<const N: usize>(rows: [(&str, Option<String>); N]) -> String {
    let value =
        |value: Option<String>| value.filter(|text| !text.is_empty()).unwrap_or("none".into());
    markdown::table(["Field", "Value"], rows.map(|(name, text)| [name.into(), value(text)]))
}

fn job(work: &JobRecord) -> String {
    let deploys =
        work.verification.overlapping_deploys.as_ref().map_or("not checked".into(), listed);
    let fence = work.departure.fence.map(|fence| match fence {
        Proof::Checked => "off, by the power command".to_owned(),
        Proof::Attested => "off, by the operator's word".to_owned(),
    });
    let plans = work
        .provisioning
        .plans
        .iter()
        .map(|plan| format!("{} ({})", plan.hash, listed(&plan.changes)));
    let rotated = |keys: fn(&HostRekeying) -> &Vec<String>| {
        let hosts = work.rekeying.hosts.iter().filter(|(_, host)| host.is_switched);
        let fingerprints = hosts.flat_map(|(name, host)| {
            let keys = keys(host).iter().filter_map(|key| HostKey::parse(key));
            keys.map(move |key| format!("{} of {name}", key.fingerprint))
        });
        Some(listed(fingerprints))
    };
    let table = fields([
        ("Old node ID", Some(work.old.node_id.to_string())),
        ("New node ID", work.admission.new_node_id.as_ref().map(ToString::to_string)),
        ("Old fingerprint", work.old.fingerprint.clone().or(rotated(|host| &host.old))),
        (
            "New fingerprint",
            work.provisioning.new_fingerprint.clone().or(rotated(|host| &host.new)),
        ),
        ("Plans applied", Some(plans.collect::<Vec<_>>().join("; "))),
        ("Fence", fence),
        (
            "Data moved",
            work.approved.forecast.relocation.as_ref().map(|relocation| {
                format!("{} to {}", listed(&work.handover.moved_data), relocation.to)
            }),
        ),
        ("Disk erased", work.disposal.is_erased.then(|| "yes".into())),
        (
            "Stand-in",
            work.substitution.stand_in.as_ref().and(work.approved.forecast.stand_in.clone()),
        ),
        ("Outages in the plan", Some(listed(work.approved.forecast.outages.keys()))),
        ("Seconds without tolerance", Some(format!("{:.1}", work.seconds_without_tolerance))),
        ("Still without tolerance since", work.exposed_since.map(|at| format!("{at:.0}"))),
        ("Secret pushed", work.publication.published_at.map(|at| format!("{at:.0}"))),
        ("Verifying run", work.verification.verified_by.as_ref().map(|run| run.url.clone())),
        ("Overlapping deploys", Some(deploys)),
    ]);
    format!("## {} ({})\n\n{table}", escaped(work.node()), work.approved.job)
}

fn recovery(recovery: &Recovery) -> String {
    let items = Item::ALL.map(|item| match recovery.checklist.get(&item) {
        Some(tick) => {
            let how = if tick.is_left_open() { "not done".into() } else { tick.proof.to_string() };
            [item.to_string(), how, format!("{:.0}", tick.at), tick.note.clone()]
        }
        None => [item.to_string(), "not done".into(), String::new(), String::new()],
    });
    let items = markdown::table(["Item", "How", "Time", "Note"], items);
    format!("## Checklist\n\n{items}\nLost: {}.\n", escaped(&recovery.loss()))
}

pub fn markdown(config: &Config, past: &Past) -> String {
    let operation = &past.operation;
    // The swarm's summary does not hold these, and "none" would be a claim.
    let if_journaled = |text| Some(if past.events.is_empty() { "not known".into() } else { text });
    let summary = fields([
        ("Operation", Some(operation.id.clone())),
        ("Status", Some(past.status.clone())),
        ("Started by", Some(operation.operator.clone())),
        ("Started", Some(format!("{:.0}", operation.started_at))),
        ("Last entry", past.events.last().map(|moment| format!("{:.0}", moment.at))),
        ("Reason", operation.reason.clone()),
        ("Overrides", if_journaled(operation.overrides.line())),
        ("Stopped on", if_journaled(listed(operation.stopped_by.iter().map(|it| &it.message)))),
        ("swarmctl", if_journaled(operation.tool_version.clone())),
    ]);
    let moments = past.events.iter().map(|moment| {
        [
            format!("{:.0}", moment.at),
            moment.operator.clone(),
            moment.event.clone(),
            moment.text.clone(),
        ]
    });
    let mut sections = vec![format!(
        "# {} on {}\n\n{summary}",
        escaped(&past.title),
        escaped(config.cluster_name())
    )];
    sections.extend(operation.recovery().map(recovery));
    sections.extend(operation.done.iter().chain(&operation.current).map(job));
    let changes: Vec<_> = services::lasting_changes(operation)
        .map(|text| format!("- {}\n", escaped(&text.text().replace("\n  ", "; "))))
        .collect();
    sections.extend((!changes.is_empty()).then(|| format!("## Services\n\n{}", changes.concat())));
    sections.push(match past.events.is_empty() {
        true => "The swarm keeps only this summary. The steps are in the journal of the machine \
                 that ran it."
            .into(),
        false => format!(
            "## Steps taken from this machine\n\n{}",
            markdown::table(["Time", "By", "Event", "What"], moments)
        ),
    });
    sections.join("\n").trim_end().to_owned()
}
