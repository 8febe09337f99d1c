//! The result of `health`: its status, and how it reads.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use swarmctl_core::cluster::health::{Defect, Deploy, Gap, Health, Replicas};
use swarmctl_core::cluster::quorum::Level;
use swarmctl_core::problem::{Hint, Problem, hint, listed, shell};
use swarmctl_core::text::one_line;

use super::metrics::Page;
use super::monitored::Monitored;
use super::quorum::Status;
use super::word;

const MOST_NAMED: usize = 5;

/// How the wait for a deploy has ended.
pub struct Ending {
    pub deploy: Deploy,
    /// What was still awaited when the time ran out.
    pub overdue: Option<String>,
}

pub struct Checkup {
    pub cluster: String,
    /// What a hint's command needs in order to reach this swarm.
    pub swarm_flags: String,
    pub health: Health,
    /// Why nothing could be checked.
    pub blinded_by: Option<Problem>,
    pub ending: Option<Ending>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Checkup {
    pub fn begun(swarm_flags: String, now: Timestamp) -> Self {
        let (cluster, health) = ("unknown".into(), Health::default());
        Self {
            cluster,
            swarm_flags,
            health,
            blinded_by: None,
            ending: None,
            started_at: now,
            finished_at: now,
        }
    }

    /// After a deploy, only its own defects decide the status.
    fn counts(&self, defect: &Defect) -> bool {
        self.ending.as_ref().is_none_or(|ending| ending.deploy.is_spoilt_by(defect))
    }

    fn defects(&self) -> impl Iterator<Item = &Defect> {
        self.health.defects.iter().filter(|defect| self.counts(defect))
    }

    fn overdue(&self) -> Option<&String> {
        self.ending.as_ref()?.overdue.as_ref()
    }

    fn summary(&self) -> String {
        if let Some(problem) = &self.blinded_by {
            return format!("cannot see: {}", problem.message.replace('\n', "; "));
        }
        let faults = self.defects().count();
        let Some(Ending { deploy, overdue }) = &self.ending else {
            return match self.status() {
                Status::Ok => self.passed(),
                Status::Unknown => "no fault was found, but not everything could be checked".into(),
                Status::Warning | Status::Critical => counted(faults, "fault"),
            };
        };
        let services = match deploy.services.len() {
            1..=MOST_NAMED => listed(&deploy.services),
            count => counted(count, "service"),
        };
        let outcome = match (overdue, self.status()) {
            (Some(what), _) => format!("has not ended in time; it still waits for {what}"),
            (_, Status::Ok) => "has ended, and works".into(),
            (_, Status::Unknown) => "has ended, but not everything could be checked".into(),
            (_, Status::Warning | Status::Critical) => "has failed".into(),
        };
        format!("the deploy of {services} {outcome}")
    }

    fn passed(&self) -> String {
        let Health { services, containers, ports, crossings, .. } = &self.health;
        let distinct = |names: BTreeSet<&String>| names.len();
        let running = containers.values().flatten().filter(|it| it.is_running()).count();
        format!(
            "{}, {}, {} and {} work on {}",
            counted(services.len(), "service"),
            counted(running, "plain container"),
            counted(distinct(ports.values().flatten().collect()), "port"),
            counted(distinct(crossings.iter().map(|it| &it.network).collect()), "overlay"),
            counted(containers.len(), "node"),
        )
    }

    fn render(&self, hint: &Hint) -> Option<String> {
        (!hint.is_empty()).then(|| hint.render(&self.swarm_flags).to_string())
    }

    /// The next step, where no defect or gap has one.
    fn own_hint(&self) -> Option<Hint> {
        let overdue = self.overdue().map(|_| {
            hint!(
                "wait again with a longer --timeout, or look at the replicas; on a manager: {}",
                shell!("docker service ls")
            )
        });
        self.blinded_by.as_ref().map(|problem| problem.hint.clone()).or(overdue)
    }
}

impl Monitored for Checkup {
    fn status(&self) -> Status {
        match self.defects().map(|defect| defect.level).max() {
            _ if self.blinded_by.is_some() => Status::Unknown,
            _ if self.overdue().is_some() => Status::Critical,
            Some(level) if level == Level::Critical || self.ending.is_some() => Status::Critical,
            Some(_) => Status::Warning,
            None if self.health.open_gaps().next().is_some() => Status::Unknown,
            None => Status::Ok,
        }
    }

    fn is_quiet(&self) -> bool {
        self.status() == Status::Ok
    }

    fn text(&self) -> String {
        let mut lines = Vec::new();
        let mut add = |line: String, hint: &Hint| {
            lines.push(line);
            lines.extend(self.render(hint).map(|hint| format!("  hint: {hint}")));
        };
        let headline =
            format!("{} {}: {}", word(self.status()).to_uppercase(), self.cluster, self.summary());
        add(headline, &self.own_hint().unwrap_or_default());
        for defect in self.defects() {
            add(format!("{}: {}", word(defect.level), defect.message), &defect.hint);
        }
        for gap in &self.health.gaps {
            add(gap.to_string(), &gap.hint);
        }
        for defect in self.health.defects.iter().filter(|defect| !self.counts(defect)) {
            add(format!("apart from this deploy: {}", defect.message), &defect.hint);
        }
        Vec::from_iter(lines.iter().map(|line| one_line(line))).join("\n")
    }

    fn json(&self) -> Value {
        let health = &self.health;
        let fault = |it: &Defect| {
            json!({
                "kind": it.subject.kind,
                "name": it.subject.name,
                "nodes": it.subject.nodes,
                "level": it.level,
                "services": it.services,
                "message": it.message,
                "hint": self.render(&it.hint),
                "counts": self.counts(it),
            })
        };
        let gap = |it: &Gap| {
            json!({
                "node": it.node,
                "what": it.what,
                "why": it.why,
                "hint": self.render(&it.hint),
                "counts": !it.is_inherent,
            })
        };
        let deploy = |it: &Ending| json!({ "services": it.deploy.services, "overdue": it.overdue });
        let first =
            self.defects().map(|it| &it.hint).chain(health.open_gaps().map(|it| &it.hint)).next();
        json!({
            "status": self.status(),
            "cluster": self.cluster,
            "summary": self.summary(),
            "hint": self.own_hint().as_ref().or(first).and_then(|hint| self.render(hint)),
            "faults": Vec::from_iter(health.defects.iter().map(fault)),
            "not_checked": Vec::from_iter(health.gaps.iter().map(gap)),
            "services": health.services,
            "containers": health.containers,
            "ports": health.ports,
            "crossings": health.crossings,
            "deploy": self.ending.as_ref().map(deploy),
            "checked_at": self.finished_at,
        })
    }

    fn metrics(&self) -> String {
        let health = &self.health;
        let mut page = Page::new("health", &self.cluster);
        page.status(self.status());
        let at = |level| health.defects.iter().filter(|defect| defect.level == level).count();
        page.gauges(
            "faults",
            "Faults at each level.",
            [Level::Warning, Level::Critical]
                .map(|level| (vec![("level", word(level))], at(level))),
        );
        let labels = |Defect { subject, level, .. }: &Defect| {
            vec![
                ("kind", word(subject.kind)),
                ("level", word(level)),
                ("name", subject.name.clone().unwrap_or_default()),
                ("nodes", listed(&subject.nodes)),
            ]
        };
        page.gauges("fault", "1 for each fault.", health.defects.iter().map(|it| (labels(it), 1)));
        page.gauges(
            "not_checked",
            "1 for each node on which a check could not be made.",
            health.open_gaps().map(|it| (vec![("node", it.node.clone().unwrap_or_default())], 1)),
        );
        let per_service = |count: fn(&Replicas) -> usize| {
            health
                .services
                .iter()
                .map(move |(name, it)| (vec![("service", name.clone())], count(it)))
        };
        page.gauges("replicas_running", "Replicas that run.", per_service(|it| it.serving));
        page.gauges("replicas_wanted", "Replicas that should run.", per_service(|it| it.wanted));
        page.finish(self.started_at, self.finished_at)
    }
}
