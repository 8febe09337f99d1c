//! A drained node: since when, at whose request, and whether that is too long.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::notice::{Kind, Level, Notice};
use crate::cluster::{Availability, Labels, Node, NodeId, SINCE_LABEL, Task};
use crate::problem::{shell, swarmctl};

pub const BY_LABEL: &str = "swarmctl.drain.by";
pub const REASON_LABEL: &str = "swarmctl.drain.reason";
/// What `--discard-data` named, as a JSON list.
pub const GIVEN_UP_LABEL: &str = "swarmctl.drain.given-up";

pub fn is_drain_label(key: &str) -> bool {
    [SINCE_LABEL, BY_LABEL, REASON_LABEL, GIVEN_UP_LABEL].contains(&key)
}

#[derive(Clone, Debug, Serialize)]
pub struct Drain {
    pub node: String,
    pub node_id: NodeId,
    pub since: Timestamp,
    /// Nobody is recorded for a drain begun with plain docker, which may be older than `since`.
    pub by: Option<String>,
    pub reason: Option<String>,
    pub tasks: usize,
    #[serde(skip)]
    labels: Labels,
}

impl Drain {
    pub fn of(node: &Node, tasks: &[Task]) -> Option<Self> {
        if node.availability != Availability::Drain {
            return None;
        }
        let left: Vec<_> = tasks.iter().filter(|task| task.host() == Some(&node.id)).collect();
        let label = |key| node.labels.get(key).map(|it| it.trim()).filter(|it| !it.is_empty());
        // Plain docker leaves the labels on when it activates a node. A task that is younger than
        // the labels shows that they are from an earlier drain.
        let signed =
            label(SINCE_LABEL).and_then(|text| text.parse::<Timestamp>().ok()).filter(|since| {
                left.iter().all(|task| task.created_at.as_second() <= since.as_second())
            });
        let signature = |key| signed.and(label(key)).map(str::to_owned);
        Some(Self {
            node: node.hostname.clone(),
            node_id: node.id.clone(),
            since: signed.unwrap_or(node.updated_at),
            by: signature(BY_LABEL),
            reason: signature(REASON_LABEL),
            tasks: left.len(),
            labels: node.labels.clone(),
        })
    }

    pub fn age(&self, now: Timestamp) -> SignedDuration {
        SignedDuration::from_secs(now.duration_since(self.since).as_secs().max(0))
    }

    /// The node's labels override `limits`.
    pub fn notices(&self, limits: DrainLimits, now: Timestamp) -> Vec<Notice> {
        let (name, age) = (&self.node, self.age(now));
        let mut notices = Vec::new();
        let mut reached = None;
        for (level, key, default) in [
            (Level::Notice, "swarmctl.drain.notice-after", limits.notice_after),
            (Level::Warning, "swarmctl.drain.warning-after", limits.warning_after),
            (Level::Critical, "swarmctl.drain.critical-after", limits.critical_after),
        ] {
            let own = self.labels.get(key).map(|text| text.trim().to_lowercase().parse());
            if let Some(Err(_)) = own {
                notices.push(Kind::DrainUnreadable.warning(
                    format!("the label {key} of {name} is not a duration, so {default:#} applies"),
                    shell!("docker node update --label-add {key}=48h {}", self.node_id),
                ));
            }
            if age >= own.and_then(Result::ok).unwrap_or(default) {
                reached = Some(level);
            }
        }
        let tasks = if self.tasks == 1 { "1 task".into() } else { format!("{} tasks", self.tasks) };
        let slow = Kind::SlowDrain.warning(
            format!("{name} has been draining for {age:#}, and still has {tasks}"),
            swarmctl!("explain", name),
        );
        notices.extend(reached.map(|level| Notice { level, ..slow }));
        notices.into_iter().map(|notice| Notice { node: Some(name.clone()), ..notice }).collect()
    }
}

/// The ages at which a drain that still has tasks raises `quorum`.
#[derive(Clone, Copy, Debug, Deserialize, SmartDefault)]
#[serde(deny_unknown_fields, default)]
pub struct DrainLimits {
    #[default(SignedDuration::from_mins(10))]
    pub notice_after: SignedDuration,
    #[default(SignedDuration::from_hours(2))]
    pub warning_after: SignedDuration,
    #[default(SignedDuration::from_hours(24))]
    pub critical_after: SignedDuration,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minutes: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes)
    }

    /// The node was last changed at minute 100.
    fn drain(labels: &[(&str, &str)], task_created_at: i64) -> Drain {
        let node = Node {
            availability: Availability::Drain,
            updated_at: at(100),
            labels: labels
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect(),
            ..Node::default()
        };
        let task = Task {
            service_id: "web".into(),
            node_id: Some(node.id.clone()),
            created_at: at(task_created_at),
            ..Task::default()
        };
        Drain::of(&node, &[task]).unwrap()
    }

    fn raised(drain: &Drain, minutes: i64) -> Vec<(Kind, Level)> {
        let notices = drain.notices(DrainLimits::default(), at(100 + minutes));
        notices.iter().map(|notice| (notice.kind, notice.level)).collect()
    }

    #[test]
    fn the_level_rises_at_ten_minutes_two_hours_and_a_day() {
        let drain = drain(&[], 0);
        assert_eq!(raised(&drain, 9), []);
        for (minutes, level) in [
            (10, Level::Notice),
            (119, Level::Notice),
            (120, Level::Warning),
            (1439, Level::Warning),
            (1440, Level::Critical),
        ] {
            assert_eq!(raised(&drain, minutes), [(Kind::SlowDrain, level)], "{minutes}");
        }
    }

    #[test]
    fn a_label_overrides_a_limit_or_is_reported() {
        let with = |text| drain(&[("swarmctl.drain.critical-after", text)], 0);
        assert_eq!(raised(&with(" 5M "), 5), [(Kind::SlowDrain, Level::Critical)]);
        assert_eq!(raised(&with("soon"), 5), [(Kind::DrainUnreadable, Level::Warning)]);
    }

    #[test]
    fn the_signature_of_an_earlier_drain_is_ignored() {
        let labels = [(SINCE_LABEL, "1970-01-01T00:50:00Z"), (BY_LABEL, "ops")];
        let (own, stale) = (drain(&labels, 40), drain(&labels, 60));
        assert_eq!((own.since, own.by), (at(50), Some("ops".into())));
        assert_eq!((stale.since, stale.by), (at(100), None));
    }
}
