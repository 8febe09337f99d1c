//! How each kind of job reads. No other report asks which job it has.

use swarmctl_core::cluster::HostKey;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{Job, JobRecord, RunResult};
use swarmctl_core::problem::{Hint, Override, hint, listed, shell, swarmctl};

pub struct Words {
    /// Reports the finished job.
    pub done: fn(&Config, &JobRecord) -> Hint,
    /// Reports the aborted job on the node of this name.
    pub undone: fn(&str, &JobRecord) -> Hint,
    /// Says beforehand what an abort will do.
    pub undoing: &'static str,
    /// Says when the node of this name is missed in Raft, and what would prevent that.
    pub exposure: Option<fn(&str) -> [String; 2]>,
    /// A recovery's checklist has shown the steps, so only the provisioner's changes are news.
    pub is_in_checklist: bool,
}

const PLAIN: Words = Words {
    done: plain,
    undone: |name, _| hint!("Aborted: {name} is as it was"),
    undoing: "its role, labels and availability, moved services and the stand-in go back to what \
              they were; tasks stay where they run",
    exposure: None,
    is_in_checklist: false,
};

pub fn of(job: Job) -> Words {
    match job {
        Job::Drain | Job::Activate | Job::Promote | Job::Demote | Job::Reseat => PLAIN,
        Job::Restore => Words { undone: left_alone, ..PLAIN },
        Job::Rejoin => Words { undone: left_alone, ..PLAIN },
        Job::Remove => Words { done: removed, undone: left_alone, ..PLAIN },
        Job::Retire => Words { done: retired, undone: server_kept, ..PLAIN },
        Job::Rebuild => {
            Words { done: rebuilt, undone: server_kept, is_in_checklist: true, ..PLAIN }
        }
        Job::Add => Words {
            undone: |name, _| {
                hint!("Aborted: {name} is not in the swarm; a server that was made for it stays")
            },
            ..PLAIN
        },
        Job::Replace => Words {
            done: replaced,
            undone: server_kept,
            exposure: Some(|name| {
                [
                    format!("until the new {name} is promoted"),
                    "a worker in `cluster.stand_ins`".into(),
                ]
            }),
            ..PLAIN
        },
        Job::Roll => Words {
            done: rolled,
            undone: |name, _| {
                hint!("Aborted: {name} is back at work; whatever was run there stays done")
            },
            exposure: Some(|name| {
                [format!("while {name} is away"), "if you have a worker, --stand-in WORKER".into()]
            }),
            ..PLAIN
        },
        Job::Rekey => Words {
            done: |_, work| rekeyed(work).into(),
            undone: |_, work| hint!("Aborted:\n{}", rekeyed(work)),
            undoing: "a host whose new keys were confirmed keeps them, and the others keep their old ones",
            ..PLAIN
        },
    }
}

pub fn summary(config: &Config, work: &JobRecord) -> Hint {
    let Words { done, undone, .. } = of(work.approved.job);
    if work.is_undone { undone(work.node(), work) } else { done(config, work) }
}

fn moved_data(work: &JobRecord) -> Vec<String> {
    let Some(relocation) = &work.approved.forecast.relocation else { return Vec::new() };
    let (name, to) = (work.node(), &relocation.to);
    let lost = work.handover.lost_data.clone().unwrap_or_default();
    let has_arrived = |item: &&String| match work.handover.lost_data {
        Some(_) => !lost.contains(*item),
        None => work.handover.moved_data.contains(*item),
    };
    let arrived = listed(relocation.items.keys().filter(has_arrived));
    let mut lines = Vec::new();
    if !arrived.is_empty() {
        lines.push(format!("  data      {arrived} on {to}"));
        if work.handover.lost_data.is_some() {
            lines.push(format!(
                "            {name} died before a last comparison: anything written there after \
                 the copy is lost"
            ));
        }
    }
    for (container, it) in &relocation.containers {
        if work.handover.moved_containers.contains(container) {
            let dns = match listed(&it.ports) {
                ports if ports.is_empty() => String::new(),
                ports => format!("; send the clients of {ports} there"),
            };
            lines.push(format!("  container {container} on {to}{dns}"));
        }
    }
    if !lost.is_empty() {
        lines.push(format!(
            "  LOST      {}, which had not reached {to} when {name} died",
            listed(&lost)
        ));
    }
    lines
}

/// An abort removes no copy, and leaves a service that has started at the destination there.
fn server_kept(name: &str, work: &JobRecord) -> Hint {
    let id = work.admission.new_node_id.as_ref().unwrap_or(&work.old.node_id);
    let mut text = hint!("Aborted: {name} keeps its server and key, as node {id}");
    let copies = listed(&work.handover.moved_data);
    if let Some(to) = work.approved.forecast.relocation.as_ref().map(|it| &it.to)
        && !copies.is_empty()
    {
        text.push(format!(
            "\n  {name} and {to} both hold {copies}; see which one each service uses before you \
             remove a copy"
        ));
    }
    if let Some(relocation) = &work.approved.forecast.relocation {
        for container in &work.handover.moved_containers {
            let to = &relocation.to;
            text.push(format!(
                "\n  the plain container {container} stays on {to}, and stopped on {name}"
            ));
        }
    }
    text
}

fn retired(config: &Config, work: &JobRecord) -> Hint {
    let name = work.node();
    let mut lines = vec![hint!("Retired {name}; the join tokens are rotated")];
    lines.extend(moved_data(work).into_iter().map(Hint::from));
    lines.extend(stranded(work));
    lines.push(hint!(
        "  disk      {}",
        if work.disposal.is_erased { "erased" } else { "NOT erased" }
    ));
    let again = match work.departure.fence {
        Some(_) => swarmctl!("retire", name, Override::Dead.of(name)),
        None => swarmctl!("retire", name, Override::DiscardData.of(name), Override::SkipErase),
    };
    lines.push(match config.nodes.get(name).filter(|_| !work.provisioning.is_applied) {
        _ if !config.has_terraform_server(name) => {
            "  server    left as it is, outside the swarm; delete it yourself".into()
        }
        Some(node) => hint!(
            "  server    still declared; delete {} from Terraform, then: {}",
            listed(node.addresses()),
            &again
        ),
        None => "  server    destroyed".into(),
    });
    if !work.approved.is_worker {
        lines.push(hint!("  take {name} out of any workflow that names it"));
    }
    Hint::join(lines, "\n")
}

fn stranded(work: &JobRecord) -> impl Iterator<Item = Hint> {
    work.disposal.stranded.iter().map(|(service, command)| {
        hint!(
            "  DOWN      {service} needed {}; to run it without what was there: {}",
            work.node(),
            shell!("{command}")
        )
    })
}

fn exposure(work: &JobRecord) -> String {
    match work.seconds_without_tolerance {
        0.0 if work.approved.keeps_seat() => {
            format!("not seen, but a quick restart of Docker on {} may go unnoticed", work.node())
        }
        0.0 => "never; the swarm could lose a manager throughout".into(),
        seconds => {
            format!("for {seconds:.1} s, one more failed manager would have cost the quorum")
        }
    }
}

fn or_none(text: Option<&String>) -> &str {
    text.map_or("none", String::as_str)
}

fn plain(_: &Config, work: &JobRecord) -> Hint {
    let verb = if work.approved.nodes().count() > 1 { "are" } else { "is" };
    let (nodes, outcome) = (listed(work.approved.nodes()), work.approved.job.outcome());
    let headline = format!("{nodes} {verb} {outcome}");
    Hint::join([headline].into_iter().chain(overlay(work)), "\n")
}

fn overlay(work: &JobRecord) -> Option<String> {
    work.admission.overlay.as_ref().map(|check| format!("  overlay   {check}"))
}

fn rebuilt(_: &Config, work: &JobRecord) -> Hint {
    let key = or_none(work.provisioning.new_fingerprint.as_ref());
    hint!("Rebuilt {}, with key {key}", work.node())
}

fn removed(_: &Config, work: &JobRecord) -> Hint {
    let name = work.node();
    let headline = hint!("Removed {name} from the swarm; its server and its disk are untouched");
    Hint::join([headline].into_iter().chain(stranded(work)), "\n")
}

fn rolled(_: &Config, work: &JobRecord) -> Hint {
    let (name, it) = (work.node(), &work.servicing);
    let mut lines = vec![format!("Rolled {name}")];
    let asked = work.approved.maintenance.clone().unwrap_or_default();
    if let Some(run) = it.run {
        let result = match run {
            RunResult::Succeeded => "succeeded",
            RunResult::Skipped => "FAILED, and accepted",
        };
        lines.extend(asked.patch.map(|_| format!("  update    {result}")));
        lines.extend(asked.command.map(|_| format!("  command   {result}")));
    }
    lines.push(format!("  rebooted  {}", if it.has_rebooted { "yes" } else { "no" }));
    lines.extend((!work.approved.is_worker).then(|| format!("  exposed   {}", exposure(work))));
    lines.extend(overlay(work));
    Hint::join(lines, "\n")
}

fn rekeyed(work: &JobRecord) -> String {
    let fingerprints = |keys: &[String]| {
        let keys = keys.iter().filter_map(|it| HostKey::parse(it));
        keys.map(|key| format!("{} ({})", key.fingerprint, key.algorithm()))
            .collect::<Vec<_>>()
            .join("\n            ")
    };
    let hosts = work.rekeying.hosts.iter().map(|(name, host)| match host.is_switched {
        true => format!(
            "Rotated the host keys of {name}\n  old keys  {}\n  new keys  {}",
            fingerprints(&host.old),
            fingerprints(&host.new)
        ),
        false => format!("{name} keeps its host keys"),
    });
    hosts.collect::<Vec<_>>().join("\n")
}

fn left_alone(_: &str, work: &JobRecord) -> Hint {
    let names = listed(work.approved.nodes());
    let stands = if work.approved.nodes().count() == 1 { "it stands" } else { "they stand" };
    hint!("Aborted: nothing more is done to {names}; see how {stands}: {}", swarmctl!("nodes"))
}

fn replaced(_: &Config, work: &JobRecord) -> Hint {
    let mut lines = vec![
        format!("Replaced {}", work.node()),
        format!(
            "  node ID   {} -> {}",
            work.old.node_id,
            or_none(work.admission.new_node_id.as_ref().map(|id| &id.0))
        ),
        format!("  old key   {}", or_none(work.old.fingerprint.as_ref())),
        format!("  new key   {}", or_none(work.provisioning.new_fingerprint.as_ref())),
        format!("  exposed   {}", exposure(work)),
        format!(
            "  verified  {}",
            work.verification.verified_by.as_ref().map_or("no workflow was run", |run| &run.url)
        ),
    ];
    lines.extend(overlay(work));
    match &work.verification.overlapping_deploys {
        None => lines.push("  deploys   not checked".into()),
        Some(overlaps) if overlaps.is_empty() => lines.push("  deploys   none overlapped".into()),
        Some(overlaps) => {
            lines.extend(overlaps.iter().map(|overlap| format!("  deploy    {overlap}")))
        }
    }
    Hint::join(lines, "\n")
}
