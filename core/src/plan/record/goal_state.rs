//! What each kind of goal remembers, and how that is stored in format 1.

use serde::{Deserialize, Serialize};

use super::goal::GoalKind;
use super::{ColdCopy, Copies, Deferral, Failover, Goal, Mending, Publication, Recovery, Restart};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Flat", into = "Flat")]
pub enum GoalState {
    Jobs {
        goal: Goal,
        /// The nodes that a roll has left for later.
        deferred: Option<Deferral>,
        restarts: Vec<Restart>,
        /// A sole manager is backed up before it gets a second.
        copies: Copies,
    },
    Failover {
        failover: Failover,
        restarts: Vec<Restart>,
        /// It deletes the copy that a killed backup has left.
        copies: Copies,
    },
    Backup(Copies),
    Recovery {
        /// This is absent until the operator has named the survivor and the lost managers.
        recovery: Option<Box<Recovery>>,
        copies: Copies,
    },
    KeyPush(Publication),
    Mend(Mending),
}

impl GoalState {
    /// The state of a goal that has done nothing yet.
    pub fn new(goal: Goal) -> Self {
        Flat { goal, ..Flat::default() }.into()
    }

    pub fn goal(&self) -> Goal {
        match self {
            Self::Jobs { goal, .. } => *goal,
            Self::Failover { .. } => Goal::Failover,
            Self::Backup(_) => Goal::Backup,
            Self::Recovery { .. } => Goal::Recover,
            Self::KeyPush(_) => Goal::PushKeys,
            Self::Mend(_) => Goal::Mend,
        }
    }

    pub fn recovery_mut(&mut self) -> Option<&mut Recovery> {
        let Self::Recovery { recovery, .. } = self else { return None };
        recovery.as_deref_mut()
    }
}

impl Default for GoalState {
    fn default() -> Self {
        Self::new(Goal::default())
    }
}

/// Format 1 has the fields of every goal side by side, in the operation's own object.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Flat {
    goal: Goal,
    restarts: Vec<Restart>,
    #[serde(skip_serializing_if = "Failover::is_blank")]
    failover: Failover,
    copy: Option<ColdCopy>,
    copies: Vec<ColdCopy>,
    recovery: Option<Box<Recovery>>,
    key_push: Option<Publication>,
    deferred: Option<Deferral>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mending: Option<Mending>,
}

impl From<Flat> for GoalState {
    fn from(flat: Flat) -> Self {
        let Flat { goal, restarts, failover, copy, copies, recovery, key_push, deferred, mending } =
            flat;
        let copies = Copies { in_hand: copy, ended: copies };
        match goal.rules().kind {
            GoalKind::Jobs => Self::Jobs { goal, deferred, restarts, copies },
            GoalKind::Mend => Self::Mend(mending.unwrap_or_default()),
            GoalKind::Failover => Self::Failover { failover, restarts, copies },
            GoalKind::Backup => Self::Backup(copies),
            GoalKind::Recovery => Self::Recovery { recovery, copies },
            GoalKind::KeyPush => Self::KeyPush(key_push.unwrap_or_default()),
        }
    }
}

impl From<GoalState> for Flat {
    fn from(state: GoalState) -> Self {
        let goal = state.goal();
        let with = |Copies { in_hand, ended }| Self {
            goal,
            copy: in_hand,
            copies: ended,
            ..Self::default()
        };
        match state {
            GoalState::Jobs { deferred, restarts, copies, .. } => {
                Self { deferred, restarts, ..with(copies) }
            }
            GoalState::Mend(mending) => Self { goal, mending: Some(mending), ..Self::default() },
            GoalState::Failover { failover, restarts, copies } => {
                Self { failover, restarts, ..with(copies) }
            }
            GoalState::Backup(copies) => with(copies),
            GoalState::Recovery { recovery, copies } => Self { recovery, ..with(copies) },
            GoalState::KeyPush(push) => Self { goal, key_push: Some(push), ..Self::default() },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::record::Operation;

    const AT: &str = "2026-12-25T16:47:29Z";

    /// Opens a record that has these fields beside the blank ones that release 0.1 always wrote, and
    /// requires that it is written back the same.
    fn reopened(own: Value) -> Operation {
        let mut stored = json!({
            "id": "1", "restarts": [], "copy": null, "copies": [], "recovery": null,
            "key_push": null, "deferred": null,
        });
        stored.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        let operation: Operation = serde_json::from_value(stored.clone()).unwrap();
        let written = json!(operation);
        for (name, value) in stored.as_object().unwrap() {
            assert_eq!(written.get(name), Some(value), "{name}");
        }
        assert_eq!(written.get("failover"), stored.get("failover"));
        assert_eq!(written.get("state"), None);
        operation
    }

    fn copy(id: &str) -> Value {
        json!({
            "node": "m2", "id": id, "stays_on_host": false, "started_at": AT, "is_fetched": true,
            "failure": null,
        })
    }

    fn restarts() -> Value {
        json!([{ "node": "m2", "at": AT, "has_failed": false }])
    }

    #[test]
    fn a_stored_roll_opens_whole() {
        let deferred = json!({ "nodes": ["w1"], "why": "it is outside the allowed hours" });
        let it = reopened(json!({ "goal": "roll", "restarts": restarts(), "deferred": deferred }));
        assert_eq!((it.goal(), it.restarts().len()), (Goal::Roll, 1));
        assert_eq!(it.deferred().unwrap().nodes, ["w1"]);
    }

    #[test]
    fn a_stored_failover_opens_whole() {
        let failover = json!({
            "is_unattended": true, "overdue": ["m2"], "may_move_seats": true, "has_acted": true,
            "has_moved_seats": true, "loans": { "w1": "m2", "w2": null },
        });
        let it = reopened(json!({
            "goal": "failover", "failover": failover, "restarts": restarts(), "copies": [copy("a")],
        }));
        assert_eq!(it.title(), "failover --unattended");
        assert_eq!(it.restarts()[0].node, "m2");
    }

    #[test]
    fn a_stored_backup_opens_whole() {
        let it = reopened(json!({ "goal": "backup", "copy": copy("b"), "copies": [copy("a")] }));
        assert_eq!(it.copies().all().map(|it| &it.id).collect::<Vec<_>>(), ["a", "b"]);
        assert!(it.is_owed());
    }

    #[test]
    fn a_stored_key_push_opens_whole() {
        let push = Publication { may_have_published: true, ..Publication::default() };
        let it = reopened(json!({ "goal": "push-keys", "key_push": push }));
        assert!(it.has_begun() && it.state == GoalState::KeyPush(push));
    }

    #[test]
    fn a_stored_recovery_opens_whole() {
        let sample = include_str!("../../../../tests/stored/operation-dr-1.json");
        let Operation { state, .. } = serde_json::from_str(sample).unwrap();
        let (stored, written) = (serde_json::from_str::<Value>(sample).unwrap(), json!(state));
        assert_eq!(written["recovery"]["checklist"], stored["recovery"]["checklist"]);
        let it = reopened(
            json!({ "goal": "recover", "recovery": written["recovery"], "copies": [copy("a")] }),
        );
        assert_eq!(it.recovery().unwrap().survivor, stored["recovery"]["survivor"]);
    }

    #[test]
    fn a_goal_that_only_a_newer_release_knows_does_not_open() {
        assert!(serde_json::from_value::<Operation>(json!({ "goal": "unheard-of" })).is_err());
    }
}
