//! The result of `quorum`: its status, and how it reads.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use swarmctl_core::cluster::quorum::{Kind, Level, Manager, Notice, State, Verdict};
use swarmctl_core::problem::Hint;
use swarmctl_core::text::{join_lines, keeping_lines, one_line};

use super::{chat, table, word};

const CRITICAL_WITHOUT_LEADER: SignedDuration = SignedDuration::from_mins(2);
const DETAIL_WIDTH: usize = 240;

/// The values are the exit codes of a Nagios plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

pub struct Check {
    pub cluster: String,
    /// What the hint's command needs in order to reach this swarm.
    pub swarm_flags: String,
    pub verdict: Verdict,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub leaderless_since: Option<Timestamp>,
}

fn row(manager: &Manager) -> [String; 3] {
    let detail = manager.detail.as_deref().unwrap_or(if manager.is_leader { "leader" } else { "" });
    // Docker's long explanation of a missing leader would fill the screen.
    let detail = detail.split(". ").next().unwrap_or_default().replace('\n', " ");
    [manager.name.clone(), word(manager.condition), detail.chars().take(DETAIL_WIDTH).collect()]
}

/// Only an operation's notice has further lines, which list what it owes.
fn notice_text(notice: &Notice) -> String {
    let message = match notice.kind {
        Kind::OperationRunning | Kind::OperationParked => keeping_lines(&notice.message),
        _ => one_line(&notice.message),
    };
    format!("{}: {message}", word(notice.level))
}

impl Check {
    pub fn leaderless_for(&self) -> SignedDuration {
        let since = self.leaderless_since.unwrap_or(self.finished_at);
        SignedDuration::from_secs(self.finished_at.duration_since(since).as_secs().max(0))
    }

    pub fn status(&self) -> Status {
        let verdict = &self.verdict;
        let gravest = verdict.notices.iter().map(|notice| notice.level).max();
        match verdict.state {
            _ if verdict.is_lost || self.leaderless_for() >= CRITICAL_WITHOUT_LEADER => {
                Status::Critical
            }
            _ if gravest == Some(Level::Critical) => Status::Critical,
            State::QuorumLost | State::Split => Status::Critical,
            State::CannotSee => Status::Unknown,
            State::Autolocked | State::WrongKey if !verdict.has_quorum => Status::Unknown,
            State::Healthy if gravest < Some(Level::Warning) => Status::Ok,
            _ => Status::Warning,
        }
    }

    pub fn is_quiet(&self) -> bool {
        self.status() == Status::Ok && self.verdict.notices.is_empty()
    }

    fn summary(&self) -> String {
        let mut parts = vec![self.verdict.summary.replace('\n', " ")];
        if self.leaderless_for().is_positive() {
            parts.push(format!("no leader for {:#}", self.leaderless_for()));
        }
        let least =
            if self.verdict.state == State::Healthy { Level::Warning } else { Level::Critical };
        let grave = self.verdict.notices.iter().filter(|it| it.level >= least);
        parts.extend(grave.filter_map(|it| Some(it.message.lines().next()?.to_owned())));
        parts.join("; ")
    }

    fn headline(&self) -> String {
        format!("{} {}: {}", word(self.status()).to_uppercase(), self.cluster, self.summary())
    }

    fn render(&self, hint: &Hint) -> String {
        hint.render(&self.swarm_flags).to_string()
    }

    /// Picks the one next step: the verdict's own, or else that of the gravest notice.
    fn hint(&self) -> Option<String> {
        let of_notices = self.verdict.notices.iter().rev().filter(|it| !it.hint.is_empty());
        let own = Some(&self.verdict.hint).filter(|hint| !hint.is_empty());
        own.or(of_notices.max_by_key(|it| it.level).map(|it| &it.hint)).map(|it| self.render(it))
    }

    fn advice(&self) -> impl Iterator<Item = String> {
        let comfort =
            "Running tasks carry on without a quorum, but nothing is deployed or rescheduled.";
        let comfort = self.verdict.is_leaderless().then(|| comfort.to_owned());
        comfort.into_iter().chain(self.hint().map(|hint| format!("hint: {hint}")))
    }

    pub fn text(&self) -> String {
        let rows: Vec<_> = self.verdict.managers.iter().map(row).collect();
        let mut lines = vec![one_line(&self.headline())];
        lines.extend((!rows.is_empty()).then(|| table(["MANAGER", "STATE", "DETAIL"], &rows)));
        lines.extend(self.verdict.last_backup_at.map(|at| {
            let minutes = self.finished_at.duration_since(at).as_mins().max(0);
            format!(
                "The last backup was taken at {at:.0}, {}h {}m ago.",
                minutes / 60,
                minutes % 60
            )
        }));
        let notices = self.verdict.notices.iter();
        lines.extend(notices.map(notice_text));
        lines.extend(self.advice().map(|line| one_line(&line)));
        lines.join("\n")
    }

    pub fn chat_message(&self) -> String {
        join_lines(
            [self.headline()].into_iter().chain(self.advice()).map(|line| chat::inert(&line)),
        )
    }

    pub fn json(&self) -> Value {
        let verdict = &self.verdict;
        let notices = verdict
            .notices
            .iter()
            .map(|it| Notice { hint: self.render(&it.hint).into(), ..it.clone() });
        json!({
            "status": self.status(),
            "state": verdict.state,
            "cluster": self.cluster,
            "summary": self.summary(),
            "hint": self.hint(),
            "has_quorum": verdict.has_quorum,
            "leader": verdict.leader(),
            "tolerance": verdict.tolerance,
            "leaderless_since": self.leaderless_since,
            "managers": verdict.managers,
            "notices": notices.collect::<Vec<_>>(),
            "drains": verdict.drains,
            "last_backup_at": verdict.last_backup_at,
            "checked_at": self.finished_at,
        })
    }
}
