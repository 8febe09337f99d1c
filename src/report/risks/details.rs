//! Losses in full: as text for one, and as Markdown for an audit.

use swarmctl_core::plan::phases::ports::ranges;
use swarmctl_core::plan::risks::{Casualty, Loss, LossKind, Risk};
use swarmctl_core::problem::listed;
use swarmctl_core::text::one_line;

use super::{Report, overview};
use crate::report::markdown::{self, escaped};
use crate::report::{table, word, wrap};

const SERVICES: [&str; 4] = ["SERVICE", "REPLICAS LOST", "OUTCOME", "WHY"];
/// A renderer wraps Markdown's cells, so they may be wider than a terminal's.
const MARKDOWN_CELL: usize = 40;

fn service(casualty: &Casualty) -> [String; 4] {
    let Casualty { replicas_lost: lost, replicas_left: left, destinations, .. } = casualty;
    let mut details = Vec::from_iter(casualty.why.clone());
    if !destinations.is_empty() {
        details.push(format!("it may go to {}", listed(destinations)));
    }
    let data = listed(&casualty.starts_without);
    for (hosts, state) in [(&casualty.empty_on, "is empty"), (&casualty.other_data_on, "differs")] {
        details.extend((!hosts.is_empty()).then(|| format!("{data} {state} on {}", listed(hosts))));
    }
    [
        casualty.name.clone(),
        format!("{lost} of {}", lost + left),
        word(casualty.outcome).replace('-', " "),
        details.join("; "),
    ]
}

/// All but its services, a line each.
fn facts(loss: &Loss) -> Vec<String> {
    let or_none = |text: String| if text.is_empty() { "none".into() } else { text };
    let zone = (loss.kind == LossKind::Zone).then(|| format!("Nodes: {}", listed(&loss.nodes)));
    let deploys = match loss.deploys_go_on {
        true => "Deploys go on, through a manager that is left",
        false => "Deploys stop: the quorum is lost",
    };
    let mut lines: Vec<_> = zone.into_iter().chain([deploys.into()]).collect();
    lines
        .push(format!("Ports that stop answering there: {}", or_none(listed(ranges(&loss.ports)))));
    if loss.not_inspected.is_empty() || !loss.containers.is_empty() {
        lines.push(format!(
            "Plain containers that stay down: {}",
            or_none(listed(&loss.containers))
        ));
    }
    let copies = loss.only_copies.iter();
    lines.extend(copies.map(|copy| format!("Only copy, on {}: {}", copy.node, copy.item)));
    lines.extend(
        loss.served_storage.iter().map(|(service, sources)| {
            format!("Served from there to {service}: {}", listed(sources))
        }),
    );
    let obstacles = loss.against_return.iter();
    lines.extend(obstacles.map(|why| format!("Power alone would not bring it back: {why}")));
    let gaps = loss.not_inspected.iter();
    lines.extend(gaps.map(|(node, why)| format!("The disk of {node} was not inspected: {why}")));
    lines
}

impl Report<'_> {
    pub fn in_full(&self) -> String {
        let mut parts = Vec::new();
        for loss in &self.risks.losses {
            let facts: String =
                facts(loss).iter().map(|it| format!("\n  {}", one_line(it))).collect();
            let heading = format!("If {} dies:{facts}", one_line(&loss.title()));
            parts.push(wrap::prose(&heading.into(), table::WIDTH));
            let rows: Vec<_> = loss.services.iter().map(service).collect();
            parts.extend((!rows.is_empty()).then(|| table::table(SERVICES, &rows)));
        }
        let paragraph = |risk| overview::paragraph(risk, "", &self.config.swarm_flags);
        let risks: Vec<_> = self.risks.ranked().into_iter().map(paragraph).collect();
        parts.push(if risks.is_empty() { overview::NO_RISKS.into() } else { risks.join("\n") });
        parts.join("\n\n")
    }

    pub fn markdown(&self) -> String {
        let (losses, ranked) = (&self.risks.losses, self.risks.ranked());
        let row = |risk: &&Risk| [word(risk.severity), risk.message.clone(), risk.hint.text()];
        let mut parts = vec![
            format!(
                "# Risks of {}, at {:.0}\n",
                escaped(self.config.cluster_name()),
                self.checked_at
            ),
            markdown::table(
                overview::HEADER,
                losses.iter().map(|it| overview::row(it, MARKDOWN_CELL)),
            ),
            "## Risks, worst first\n".into(),
            match ranked.is_empty() {
                true => format!("{}\n", overview::NO_RISKS),
                false => markdown::table(["SEVERITY", "RISK", "FIX"], ranked.iter().map(row)),
            },
        ];
        for loss in losses {
            let facts: String =
                facts(loss).iter().map(|it| format!("- {}\n", escaped(it))).collect();
            parts.push(format!("## If {} dies\n\n{facts}", escaped(&loss.title())));
            if !loss.services.is_empty() {
                parts.push(markdown::table(SERVICES, loss.services.iter().map(service)));
            }
        }
        parts.push(markdown::signature());
        parts.join("\n")
    }
}
