//! Past operations, for the audit.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use swarmctl_core::cluster::HostKey;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{
    GoalState, HostRekeying, Item, JobRecord, JournalEntry, Operation, Particulars, Proof,
    Recovery, Summary,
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
    /// This is absent if another machine ran it with a release that did not keep these.
    evidence: Option<Particulars>,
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
        let Summary { id, goal, title, status, operator, reason, started_at, evidence, .. } =
            summary;

        let operation = Operation {
            id,
            state: goal.map(GoalState::new).unwrap_or_default(),
            operator,
            reason,
            started_at,
            ..Operation::default()
        };
        Self { status, title, operation, events: Vec::new(), evidence }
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

/// One document for an auditor. `is_whole` says that the swarm could be asked.
pub fn audit(config: &Config, since: Option<Timestamp>, all: &[Summary], is_whole: bool) -> String {
    let period = since.map_or("All that is on record".into(), |at| format!("From {at:.0}"));
    let sources = match is_whole {
        true => {
            "this machine's journal, and the swarm's own record. The swarm keeps the last 64 runs of all \
                 machines, and among them the last 7 backups, rehearsals and refusals; older ones are only in \
                 the journal of the machine that ran them"
        }
        false => "this machine's journal alone, so what other machines have done is missing",
    };
    let mut counts = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for it in all {
        let kind = match it.title.split(' ').collect::<Vec<_>>()[..] {
            [first, second, ..] if first == "keys" || second.starts_with("--") => {
                format!("{first} {second}")
            }
            _ => it.title.split(' ').next().unwrap_or_default().to_owned(),
        };
        *counts.entry(kind).or_default().entry(&it.status).or_default() += 1;
    }
    let counts = counts.into_iter().map(|(kind, by_status)| {
        [kind, listed(by_status.iter().map(|(status, count)| format!("{count} {status}")))]
    });
    let runs = all.iter().map(|it| {
        let known = |text: fn(&Particulars) -> String| {
            it.evidence.as_ref().map_or("not known".into(), text)
        };
        [
            format!("{:.0}", it.started_at),
            it.id.clone(),
            it.title.clone(),
            it.status.clone(),
            it.operator.clone(),
            it.reason.clone().unwrap_or_default(),
            known(|it| it.overrides.clone()),
            known(|it| it.stopped_on.clone()),
        ]
    });
    let lines = |of: fn(&Particulars) -> &Vec<String>| {
        let rows = all.iter().flat_map(move |run| {
            let row = |line: &String| {
                [format!("{:.0}", run.started_at), run.id.clone(), run.status.clone(), line.clone()]
            };
            run.evidence.iter().flat_map(of).map(row).collect::<Vec<_>>()
        });
        rows.collect::<Vec<_>>()
    };
    let section = |title: &str, last: &str, rows: Vec<[String; 4]>| match rows.is_empty() {
        true => format!("## {title}\n\nNone is on record.\n"),
        false => {
            format!("## {title}\n\n{}", markdown::table(["Started", "ID", "Status", last], rows))
        }
    };
    let sections = [
        format!(
            "# Maintenance of {}\n\nCluster ID {}. {period}, until {:.0}. The sources are {sources}.\n",
            escaped(config.cluster_name()),
            escaped(&config.cluster.id),
            Timestamp::now()
        ),
        format!("## Summary\n\n{}", markdown::table(["Operation", "Runs"], counts)),
        section("Backups, rehearsals and restores", "File", lines(|it| &it.files)),
        section("Changes of host keys", "Fingerprints", lines(|it| &it.fingerprints)),
        format!(
            "## Every run\n\n{}",
            markdown::table(
                ["Started", "ID", "Operation", "Status", "By", "Reason", "Overrides", "Stopped on"],
                runs
            )
        ),
    ];
    sections.join("\n").trim_end().to_owned()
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
        Some(tick) => [item.to_string(), tick.how(), format!("{:.0}", tick.at), tick.note.clone()],
        None => [item.to_string(), "not done".into(), String::new(), String::new()],
    });
    let items = markdown::table(["Item", "How", "Time", "Note"], items);
    format!("## Checklist\n\n{items}\nLost: {}.\n", escaped(&recovery.loss()))
}

pub fn markdown(config: &Config, past: &Past) -> String {
    let operation = &past.operation;
    // Where they were not kept, "none" would be a claim.
    let known = |text: fn(&Particulars) -> String| {
        Some(past.evidence.as_ref().map_or("not known".into(), text))
    };
    let summary = fields([
        ("Operation", Some(operation.id.clone())),
        ("Status", Some(past.status.clone())),
        ("Started by", Some(operation.operator.clone())),
        ("Started", Some(format!("{:.0}", operation.started_at))),
        ("Last entry", past.events.last().map(|moment| format!("{:.0}", moment.at))),
        ("Reason", operation.reason.clone()),
        ("Overrides", known(|it| it.overrides.clone())),
        ("Host keys", known(|it| it.fingerprints.join("; "))),
        ("Backups", known(|it| it.files.join("; "))),
        ("Stopped on", known(|it| it.stopped_on.clone())),
        ("swarmctl", known(|it| it.tool_version.clone())),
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
