//! What an operator can ask for, and the one table of how the goals differ.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    #[default]
    Replace,
    Failover,
    Backup,
    Recover,
    Drain,
    Activate,
    Add,
    Retire,
    Managers,
    /// `replace OLD --with NEW`.
    #[serde(rename = "succeed")]
    ReplaceWith,
    PushKeys,
    Roll,
    RotateKeys,
    Rejoin,
    /// The part of `rejoin` that is done on the hosts alone.
    Mend,
    Restore,
}

/// Shared code goes by these rules, and never by which goal is running.
#[derive(Clone, Copy, Debug)]
pub struct GoalRules {
    pub(super) kind: GoalKind,
    /// The command that its title starts with. Without one, the title lists its jobs.
    pub command: Option<&'static str>,
    pub selection: Selection,
    pub repair: Repair,
    /// Asking for that goal on the same nodes aborts this one, if it is unfinished.
    pub undone_by: Option<Goal>,
    /// It is parked if it stops short. Otherwise it is simply started again.
    pub must_be_finished: bool,
    /// It runs while the swarm may have no leader, and asks every host.
    pub is_emergency: bool,
    /// It runs on a schedule, and changes nothing that a deploy could meet.
    pub is_routine: bool,
    /// The same nodes in another order are another request.
    pub is_ordered: bool,
    /// Once it has begun, nothing but the swarm's own health stops it between two jobs.
    pub is_indivisible: bool,
    /// Asking for it again turns an abort forward, and makes a jump host that it has destroyed.
    pub replaces_servers: bool,
    /// While it is unfinished, a host may present either its old keys or its new ones.
    pub rotates_host_keys: bool,
    /// A configured manager that the swarm does not list is no obstacle.
    pub expects_missing_managers: bool,
    /// It may promote a second manager without `--grow-from-one`.
    pub grows_from_one: bool,
    /// Nothing that can be seen to later holds it up: a changed plan, a dependent in Terraform
    /// or a publisher that is not proven.
    pub is_urgent: bool,
    /// `--dead` and `--rebuild` may give up any server, even one that answers or was to be kept.
    pub may_give_up_any_server: bool,
}

/// Says which variant of `GoalState` a goal has.
#[derive(Clone, Copy, Debug)]
pub(super) enum GoalKind {
    Jobs,
    Failover,
    Backup,
    Recovery,
    KeyPush,
    Mend,
}

/// How the jobs that were asked for become the jobs that run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    AsAsked,
    /// Of a node that is gone, only the record is removed.
    RecordIfGone,
    /// Nodes that have nothing to do are left out, and all may be deferred.
    OnlyIfDue,
    /// Nodes that share a host key are rotated in one job.
    GroupedByKey,
}

/// A repair may start while another operation is parked, which may be waiting for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repair {
    Never,
    OfDeadNodes,
    OfDamagedNodes,
}

impl GoalRules {
    /// A queue of jobs, with no rule of its own.
    pub const PLAIN: Self = Self {
        kind: GoalKind::Jobs,
        command: None,
        selection: Selection::AsAsked,
        repair: Repair::Never,
        undone_by: None,
        must_be_finished: true,
        is_emergency: false,
        is_routine: false,
        is_ordered: false,
        is_indivisible: false,
        replaces_servers: false,
        rotates_host_keys: false,
        expects_missing_managers: false,
        grows_from_one: false,
        is_urgent: false,
        may_give_up_any_server: false,
    };
}

impl Goal {
    pub fn rules(self) -> GoalRules {
        let plain = GoalRules::PLAIN;
        let titled = |kind, command| GoalRules { kind, command: Some(command), ..plain };
        match self {
            Self::Activate | Self::Restore => plain,
            Self::Drain => GoalRules { undone_by: Some(Self::Activate), ..plain },
            Self::Add => GoalRules { expects_missing_managers: true, ..plain },
            Self::Rejoin => GoalRules { repair: Repair::OfDamagedNodes, ..plain },
            Self::ReplaceWith => GoalRules { is_ordered: true, ..plain },
            // An even number of managers is no place to stop.
            Self::Managers => GoalRules { is_indivisible: true, ..plain },
            Self::Retire => GoalRules {
                selection: Selection::RecordIfGone,
                repair: Repair::OfDeadNodes,
                undone_by: Some(Self::Activate),
                ..plain
            },
            Self::Replace => GoalRules {
                repair: Repair::OfDeadNodes,
                replaces_servers: true,
                ..titled(GoalKind::Jobs, "replace")
            },
            Self::Roll => {
                GoalRules { selection: Selection::OnlyIfDue, ..titled(GoalKind::Jobs, "roll") }
            }
            Self::RotateKeys => GoalRules {
                selection: Selection::GroupedByKey,
                rotates_host_keys: true,
                ..titled(GoalKind::Jobs, "keys rotate")
            },
            Self::PushKeys => titled(GoalKind::KeyPush, "keys push"),
            // All of its state is in the swarm.
            Self::Failover => GoalRules {
                must_be_finished: false,
                is_emergency: true,
                ..titled(GoalKind::Failover, "failover")
            },
            // The hosts show what is left to do.
            Self::Mend => GoalRules {
                must_be_finished: false,
                is_emergency: true,
                ..titled(GoalKind::Mend, "rejoin")
            },
            // A backup is better taken again than finished.
            Self::Backup => GoalRules {
                must_be_finished: false,
                is_routine: true,
                ..titled(GoalKind::Backup, "backup")
            },
            Self::Recover => GoalRules {
                is_emergency: true,
                rotates_host_keys: true,
                expects_missing_managers: true,
                grows_from_one: true,
                is_urgent: true,
                may_give_up_any_server: true,
                ..titled(GoalKind::Recovery, "dr")
            },
        }
    }

    pub fn must_be_finished(self) -> bool {
        self.rules().must_be_finished
    }
}
