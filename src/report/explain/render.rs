//! An explanation as text, or as Markdown for someone without access to the cluster.

use swarmctl_core::problem::{Hint, Rendered, hint, listed, swarmctl};
use swarmctl_core::text::one_line;

use super::{Explanation, Obstacle, Resident, Unfinished};
use crate::report::markdown::{self, escaped};
use crate::report::{nodes, table, word};

const SERVICES: [&str; 5] = ["SERVICE", "TASKS", "HOST PORTS", "ON A DRAIN", "WHY"];

/// Its first line is a heading for the others.
type Paragraph = Vec<Hint>;

fn service(resident: &Resident) -> [String; 5] {
    let stopping = resident.tasks.iter().filter(|task| task.is_stopping).count();
    let tasks = match (resident.tasks.len(), stopping) {
        (all, 0) => all.to_string(),
        (all, _) => format!("{all} ({stopping} stopping)"),
    };
    let error = resident.tasks.iter().find_map(|task| task.error.as_ref());
    [
        resident.name.clone(),
        tasks,
        listed(&resident.host_ports),
        resident.effect.replace('-', " "),
        error.map_or(resident.detail.into(), |error| format!("{}; {error}", resident.detail)),
    ]
}

fn obstacle(obstacle: &Obstacle) -> Paragraph {
    let mut lines: Paragraph = obstacle.message.lines().map(Hint::from).collect();
    lines.push(hint!("remedy: {}", &obstacle.remedy));
    lines.extend(obstacle.flag.map(|flag| hint!("or pass: {}", flag.of(&obstacle.subject))));
    lines
}

fn operation(operation: &Unfinished) -> Paragraph {
    let Unfinished { title, operator, started_at, next_step, .. } = operation;
    let state = if operation.is_running { "running" } else { "unfinished" };
    let mut lines = vec![hint!("{title} is {state}; {operator} began it at {started_at:.0}")];
    lines.extend(operation.reason.iter().map(|reason| hint!("reason: {reason}")));
    lines.extend(operation.standing.iter().cloned().chain([hint!("hint: {}", next_step)]));
    lines
}

fn or_else(entries: Vec<Paragraph>, otherwise: &str) -> Vec<Paragraph> {
    if entries.is_empty() { vec![vec![otherwise.into()]] } else { entries }
}

impl Explanation {
    fn title(&self) -> String {
        let id = self.node.id.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        format!("{}{id} of {}, at {:.0}", self.node.name, self.cluster, self.checked_at)
    }

    fn status(&self) -> Vec<Paragraph> {
        let mut entries = Vec::new();
        if let Some(drain) = &self.drain {
            let state = if drain.tasks == 0 { "drained" } else { "draining" };
            let since = format!("{:.0} ({:#})", drain.since, drain.age(self.checked_at));
            let mut lines = vec![match &drain.by {
                Some(by) => hint!("{state} since {since}, at the request of {by}"),
                None => hint!("{state} since {since} or earlier; by whom is not recorded"),
            }];
            lines.extend(drain.reason.iter().map(|reason| hint!("reason: {reason}")));
            entries.push(lines);
        }
        let concern = self.node.concern();
        entries.extend(concern.map(|it| vec![it.message.into(), hint!("hint: {}", it.hint)]));
        match &self.operations {
            Some(operations) => entries.extend(operations.iter().map(operation)),
            None => entries.push(vec![
                "the lock could not be read, so an operation may be unfinished".into(),
                hint!("hint: {}", swarmctl!("quorum")),
            ]),
        }
        or_else(entries, "no drain and no unfinished operation")
    }

    fn side_effects(&self) -> Vec<Paragraph> {
        let of_services =
            self.services.iter().flat_map(|Resident { name, images, unknowns, .. }| {
                let images =
                    images.iter().map(move |it| hint!("for {name}, swarmctl will first {it}"));
                images.chain(
                    unknowns
                        .iter()
                        .map(move |why| hint!("it is unknown whether {name} will start: {why}")),
                )
            });
        of_services.chain(self.warnings.iter().map(Hint::from)).map(|line| vec![line]).collect()
    }

    fn sections(&self) -> [(&'static str, Vec<Paragraph>); 5] {
        let local = match &self.local_data {
            Some(items) => or_else(items.iter().map(|it| vec![hint!("{it}")]).collect(), "none"),
            None => vec![vec!["not inspected".into()]],
        };
        let obstacles = |all: &[Obstacle], otherwise| {
            let labelled = |it: &Obstacle| {
                let mut lines = obstacle(it);
                lines[0] = hint!("{}: {}", listed(it.kinds.iter().map(word)), &lines[0]);
                lines
            };
            or_else(all.iter().map(labelled).collect(), otherwise)
        };
        let nothing_more = if self.local_data.is_some() { "none" } else { "unknown" };
        [
            ("Status", self.status()),
            ("Local data and plain containers", local),
            ("Also on a drain", or_else(self.side_effects(), "nothing")),
            ("Blockers of a drain", obstacles(&self.blockers, "none")),
            (
                "Further blockers of replace and retire",
                obstacles(&self.removal_blockers, nothing_more),
            ),
        ]
    }

    pub fn text(&self) -> Rendered {
        let services: Vec<_> = self.services.iter().map(service).collect();
        let mut parts = vec![one_line(&self.title()), table(nodes::HEADER, &[self.node.cells()])];
        parts.push(if services.is_empty() {
            "No tasks.".into()
        } else {
            table(SERVICES, &services)
        });
        let mut text = Hint::from(parts.join("\n\n"));
        for (title, entries) in self.sections() {
            text.push(format!("\n\n{title}:"));
            for lines in entries {
                text.push(hint!(
                    "\n  {}",
                    Hint::join(lines.into_iter().map(Hint::one_line), "\n    ")
                ));
            }
        }
        text.render(&self.swarm_flags)
    }

    pub fn markdown(&self) -> String {
        let mut parts = vec![
            format!("# {}\n", escaped(&self.title())),
            markdown::table(nodes::HEADER, [self.node.cells()]),
            "CPU and memory are given as reserved/total.\n\n## Tasks\n".into(),
            match self.services.is_empty() {
                true => "None.\n".into(),
                false => markdown::table(SERVICES, self.services.iter().map(service)),
            },
        ];
        for (title, entries) in self.sections() {
            let entry = |lines: &Paragraph| {
                let lines: Vec<_> = lines.iter().map(|line| escaped(&line.text())).collect();
                format!("- {}\n", lines.join("\n  - "))
            };
            parts.push(format!("## {title}\n\n{}", entries.iter().map(entry).collect::<String>()));
        }
        parts.push(markdown::signature());
        parts.join("\n")
    }
}
