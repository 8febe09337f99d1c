//! Prometheus's text format, and the result of `quorum` in it.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use swarmctl_core::cluster::quorum::{Condition, Level, Manager, State};
use swarmctl_core::text::one_line;

use super::quorum::{Check, Status};
use super::word;

type Labels = Vec<(&'static str, String)>;

pub struct Page<'a> {
    command: &'a str,
    cluster: &'a str,
    lines: Vec<String>,
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", one_line(value).replace('\\', r"\\").replace('"', r#"\""#))
}

impl<'a> Page<'a> {
    pub fn new(command: &'a str, cluster: &'a str) -> Self {
        Self { command, cluster, lines: Vec::new() }
    }

    /// A repeated series would have the collector drop the whole file, so they go through a map.
    pub fn gauges<V: Display>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, V)>,
    ) {
        let name = format!("swarmctl_{}_{name}", self.command);
        self.lines.extend([format!("# HELP {name} {help}"), format!("# TYPE {name} gauge")]);
        let series = |(labels, value): (Labels, V)| {
            let labels = labels.iter().map(|(name, value)| format!(",{}", label(name, value)));
            (label("swarm", self.cluster) + &labels.collect::<String>(), value)
        };
        for (labels, value) in samples.into_iter().map(series).collect::<BTreeMap<_, _>>() {
            self.lines.push(format!("{name}{{{labels}}} {value}"));
        }
    }

    fn gauge(&mut self, name: &str, help: &str, value: Option<impl Display>) {
        self.gauges(name, help, value.map(|value| (Vec::new(), value)));
    }

    pub fn status(&mut self, status: Status) {
        self.gauge("status", "0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.", Some(status as u8));
    }

    pub fn finish(mut self, started_at: Timestamp, finished_at: Timestamp) -> String {
        self.gauge(
            "check_duration_seconds",
            "Time that the check took.",
            Some(finished_at.duration_since(started_at).as_secs_f64()),
        );
        self.gauge(
            "last_check_timestamp_seconds",
            "When the check last ran.",
            Some(finished_at.as_second()),
        );
        self.lines.join("\n")
    }
}

pub fn render(check: &Check) -> String {
    let verdict = &check.verdict;
    let is_live = |manager: &Manager| manager.condition == Condition::Live;
    let per_manager = |is_so: &dyn Fn(&Manager) -> bool| -> Vec<_> {
        let sample = |it: &Manager| (vec![("node", it.name.clone())], u8::from(is_so(it)));
        verdict.managers.iter().map(sample).collect()
    };
    let mut page = Page::new("quorum", &check.cluster);
    page.status(check.status());
    page.gauges(
        "state",
        "1 for the verdict.",
        State::ALL.map(|state| (vec![("state", word(state))], u8::from(state == verdict.state))),
    );
    page.gauge(
        "confirmed",
        "1 if a leader and a live majority are confirmed.",
        Some(u8::from(verdict.has_quorum)),
    );
    page.gauge("managers", "Members of Raft, as last known.", Some(verdict.members()));
    page.gauge("managers_live", "Members confirmed as live.", Some(verdict.count(is_live)));
    page.gauge(
        "failure_tolerance",
        "Further managers that may fail. Absent without a confirmed quorum.",
        verdict.tolerance,
    );
    page.gauge(
        "leaderless_seconds",
        "Time since a check first found no leader.",
        Some(check.leaderless_for().as_secs()),
    );
    page.gauges("manager_live", "1 if this manager is confirmed as live.", per_manager(&is_live));
    page.gauges(
        "manager_leader",
        "1 if this manager is the confirmed leader.",
        per_manager(&|manager| verdict.leader() == Some(&manager.name)),
    );
    let at = |level| verdict.notices.iter().filter(|notice| notice.level == level).count();
    page.gauges(
        "notices",
        "Notices at each level.",
        [Level::Notice, Level::Warning, Level::Critical]
            .map(|level| (vec![("level", word(level))], at(level))),
    );
    page.gauges(
        "notice",
        "1 for each notice.",
        verdict.notices.iter().map(|it| {
            let node = it.node.clone().unwrap_or_default();
            (vec![("kind", word(it.kind)), ("level", word(it.level)), ("node", node)], 1)
        }),
    );
    let drains = || verdict.drains.iter().flatten().map(|it| (vec![("node", it.node.clone())], it));
    page.gauges(
        "drain_seconds",
        "Age of each drain that still has tasks.",
        drains().map(|(labels, drain)| (labels, drain.age(check.finished_at).as_secs())),
    );
    page.gauges(
        "drain_tasks",
        "Tasks that are still on a drained node.",
        drains().map(|(labels, drain)| (labels, drain.tasks)),
    );
    page.gauge(
        "backup_age_seconds",
        "Time since the last backup, on any machine. Absent if there was none.",
        verdict.last_backup_at.map(|at| check.finished_at.duration_since(at).as_secs()),
    );
    page.finish(check.started_at, check.finished_at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_forge_or_repeat_a_series() {
        let mut page = Page::new("quorum", "lab");
        let names = ["a\"} 1\nup\u{202e}", r#"a"} 1\nup\u{202e}"#];
        page.gauges("live", "", names.map(|name| (vec![("node", name.into())], 1)));
        let series = r#"swarmctl_quorum_live{swarm="lab",node="a\"} 1\\nup\\u{202e}"} 1"#;
        assert_eq!(page.lines[2..], [series]);
    }
}
