//! The result of `risks`: one screen, one loss in full, Markdown or JSON.

mod details;
mod overview;
mod screen;

use jiff::Timestamp;
use serde_json::{Value, json};
use swarmctl_core::config::Config;
use swarmctl_core::plan::risks::{Risk, Risks, Severity};

pub struct Report<'a> {
    pub config: &'a Config,
    pub checked_at: Timestamp,
    pub risks: &'a Risks,
}

impl Report<'_> {
    pub fn json(&self) -> Value {
        let ranked = self.risks.ranked();
        let status = match ranked.first().map(|risk| risk.severity) {
            Some(Severity::Critical) => "critical",
            Some(Severity::Warning) => "warning",
            Some(Severity::Note) | None => "ok",
        };
        let rendered = |risk: &Risk| Risk {
            hint: risk.hint.render(&self.config.swarm_flags).to_string().into(),
            ..risk.clone()
        };
        json!({
            "status": status,
            "cluster": self.config.cluster_name(),
            "checked_at": self.checked_at,
            "zone_label": self.risks.zone_label,
            "risks": ranked.into_iter().map(rendered).collect::<Vec<_>>(),
            "losses": self.risks.losses,
        })
    }
}
