//! One thing that would go wrong, with its fix.

use derive_more::Display;
use serde::Serialize;

use crate::problem::Hint;

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    #[display("CRITICAL")]
    Critical,
    #[display("WARNING")]
    Warning,
    #[display("NOTE")]
    Note,
}

/// Within a severity, the worst comes first: what spoils data, then what loses it, then outages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    WithoutData,
    Quorum,
    Hazard,
    NotChecked,
    FileServer,
    OnlyCopy,
    StaysDown,
    Container,
    MayStayDown,
    FewerReplicas,
    ShortOutage,
    Ports,
}

#[derive(Clone, Debug, Serialize)]
pub struct Risk {
    pub severity: Severity,
    pub kind: Kind,
    /// Risks of one kind and one cause have the same sort of fix.
    pub cause: Option<String>,
    /// The node whose loss it follows, or that has the hazard.
    pub node: Option<String>,
    pub zone: Option<String>,
    /// The service, data or container that it concerns, unless that is the whole node or zone.
    pub subject: Option<String>,
    pub message: String,
    pub hint: Hint,
}

impl Risk {
    pub(super) fn new(
        severity: Severity,
        kind: Kind,
        message: String,
        hint: impl Into<Hint>,
    ) -> Self {
        let hint = hint.into();
        Self { severity, kind, cause: None, node: None, zone: None, subject: None, message, hint }
    }

    pub(super) fn about(self, subject: &str) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// Whether it is so already, and not only after a loss.
    pub(super) fn is_present(&self) -> bool {
        matches!(self.kind, Kind::Hazard | Kind::NotChecked)
    }

    pub fn rank(&self) -> (Severity, Kind) {
        (self.severity, self.kind)
    }
}
