//! What this process has found out beyond the snapshot, and when each finding stops counting.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::action_profile::Outdates;
use super::{Action, Fact, Finding, Inquiry, WaitKind};
use crate::cluster::hazards::{AllHostFacts, HostFacts};
use crate::cluster::{Machines, NodeId, Raft, Snapshot};
use crate::problem::Problem;

/// For this long, a host's settings are taken to be as they were.
const FACTS_LAST: SignedDuration = SignedDuration::from_mins(2);

/// Per member: its ID and name, whether it is live, and whether it leads.
type MemberStates = Vec<(NodeId, String, bool, bool)>;

#[derive(Debug, Default)]
pub struct Evidence {
    findings: BTreeMap<Inquiry, Result<Finding, Problem>>,
    unchanged: Option<(MemberStates, Timestamp)>,
    /// The hosts that acted as managers in the last snapshot.
    acting: BTreeSet<String>,
    /// What this process has tried for the node in hand, and whether it succeeded.
    tried: Vec<(Action, bool)>,
    /// The waits that have given way at their deadline.
    waited_for: BTreeSet<WaitKind>,
    waited_out: BTreeSet<WaitKind>,
    /// The last look at each host's settings, unless we have changed that host since.
    examined: BTreeMap<String, (Timestamp, HostFacts)>,
    /// The time of the last snapshot.
    now: Timestamp,
}

impl Evidence {
    pub fn found(&self, inquiry: &Inquiry) -> Option<&Result<Finding, Problem>> {
        self.findings.get(inquiry)
    }

    pub fn machines(&self) -> Option<&Machines> {
        match self.found(&Inquiry::Machines)? {
            Ok(Finding::Machines(machines)) => Some(machines),
            _ => None,
        }
    }

    pub fn learn(&mut self, inquiry: Inquiry, finding: Result<Finding, Problem>) {
        if inquiry.is_slow() {
            self.time_passed();
        }
        if let Inquiry::Plan { node, .. } = &inquiry {
            // Only a node's newest plan is kept on disk.
            self.findings.retain(
                |known, _| !matches!(known, Inquiry::Plan { node: other, .. } if other == node),
            );
            if let (Ok(Finding::Plan(plan)), Some(Ok(Finding::Machines(machines)))) =
                (&finding, self.findings.get_mut(&Inquiry::Machines))
            {
                machines.insert(node.clone(), plan.before.clone());
            }
        }
        if let Inquiry::Digest { .. } = &inquiry {
            // That is slow too, and a service may have been started meanwhile.
            self.findings
                .retain(|known, _| !matches!(known, Inquiry::Workloads | Inquiry::LocalData(_)));
        }
        if let Ok(Finding::HostFacts(all)) = &finding {
            self.examined.retain(|name, _| !all.contains_key(name));
            let known = all.iter().filter_map(|(name, facts)| Some((name, facts.clone().ok()?)));
            self.examined.extend(known.map(|(name, facts)| (name.clone(), (self.now, facts))));
        }
        self.findings.insert(inquiry, finding);
    }

    /// The settings of these hosts, if each was examined a moment ago and has been left alone.
    pub fn recent_facts(&self, names: &BTreeSet<String>) -> Option<AllHostFacts> {
        let recent = |name: &String| {
            let (at, facts) = self.examined.get(name)?;
            let age = self.now.duration_since(*at);
            (!age.is_negative() && age < FACTS_LAST).then(|| (name.clone(), Ok(facts.clone())))
        };
        names.iter().map(recent).collect()
    }

    pub fn time_passed(&mut self) {
        self.findings.retain(|inquiry, _| !inquiry.is_volatile());
    }

    fn forget_plans(&mut self) {
        self.findings.retain(|inquiry, _| !inquiry.is_plan());
    }

    /// Call after every try, whatever its outcome.
    pub fn acted(&mut self, action: &Action, has_succeeded: bool) {
        let outdates = action.profile().outdates;
        if outdates != Outdates::Nothing || !has_succeeded {
            self.time_passed();
        }
        self.examined
            .retain(|name, _| outdates != Outdates::Everything && !action.changes_host(name));
        match outdates {
            Outdates::Nothing | Outdates::NoPlan => {}
            Outdates::Plans => self.forget_plans(),
            Outdates::Everything => self.findings.clear(),
        }
        self.tried.push((action.clone(), has_succeeded));
        // A further try of a cure does not start the waiting afresh.
        self.waited_for.clear();
        self.waited_out.retain(|_| action.may_fail());
    }

    pub fn recorded(&mut self, fact: &Fact) {
        match fact {
            Fact::Begun(_) => {
                self.forget_plans();
                // Registries count requests, so their answers are kept, but not past the prompt.
                self.findings.retain(|inquiry, _| !matches!(inquiry, Inquiry::Pulls(_)));
            }
            Fact::AlreadyApplied | Fact::ServerMade(..) | Fact::NewServerFailed { .. } => {
                self.findings.clear()
            }
            // Which keys are trusted follows from the record, each time that the servers are read.
            Fact::KeysStaged { .. } | Fact::OverlapEnded => {
                drop(self.findings.remove(&Inquiry::Machines))
            }
            Fact::Finished => {
                let Self { unchanged, examined, now, .. } = std::mem::take(self);
                *self = Self { unchanged, examined, now, ..Self::default() }
            }
            Fact::Fenced(..)
            | Fact::BackOn
            | Fact::Drained { .. }
            | Fact::StaysOutOfBalancer { .. }
            | Fact::Homes(..)
            | Fact::Overwriting(..)
            | Fact::Released
            | Fact::Steered(..)
            | Fact::AwaitingServices
            | Fact::ServicesDown(..)
            | Fact::SurvivorRestart(..)
            | Fact::JoinedOtherNetworks { .. }
            | Fact::OtherEngine(..)
            | Fact::HasImages(..)
            | Fact::Before(..)
            | Fact::AboutToStop(..)
            | Fact::Reactivated
            | Fact::Redeployed(..)
            | Fact::HandedOver(..)
            | Fact::InUseAtDestination(..)
            | Fact::CopyOutdated(..)
            | Fact::Relocated(..)
            | Fact::Salvaged { .. }
            | Fact::Stranded(..)
            | Fact::StandInGivenUp(..)
            | Fact::SeatKept(..)
            | Fact::SeatGivenBack(..)
            | Fact::OldServerGone
            | Fact::KeyProven { .. }
            | Fact::NewKey { .. }
            | Fact::BootId(..)
            | Fact::RunFailed(..)
            | Fact::RunSucceeded(..)
            | Fact::RebootDue { .. }
            | Fact::Rebooted(..)
            | Fact::Deferred(..)
            | Fact::OldKeys { .. }
            | Fact::OverlapBegan
            | Fact::KeysLost(..)
            | Fact::KeysSwitched(..)
            | Fact::WatchersMissed(..)
            | Fact::LoginsCompared(..)
            | Fact::Booted(..)
            | Fact::Followed(..)
            | Fact::PlanChecked(..)
            | Fact::Joined { .. }
            | Fact::Admitted
            | Fact::VerifiedBy(..)
            | Fact::Compared(..)
            | Fact::Audited(..)
            | Fact::Aborted
            | Fact::Queued(..)
            | Fact::LostIsOff(..)
            | Fact::ServerKept(..)
            | Fact::Remembered(..)
            | Fact::Ticked(..)
            | Fact::CopyChosen(..)
            | Fact::CopyFailed(..)
            | Fact::CopyEnded
            | Fact::Stored(..)
            | Fact::Restoring(..)
            | Fact::RestoreSkips(..)
            | Fact::Swept
            | Fact::LeadsOn
            | Fact::Abandoned => {}
        }
    }

    pub fn wait_out(&mut self, kind: WaitKind) {
        self.waited_out.insert(kind);
    }

    pub fn wait_for(&mut self, kind: WaitKind) {
        self.waited_for.insert(kind);
    }

    /// Whether such a wait has begun since the last action.
    pub fn has_waited_for(&self, kind: WaitKind) -> bool {
        self.waited_for.contains(&kind)
    }

    pub fn has_waited_out(&self, kind: WaitKind) -> bool {
        self.waited_out.contains(&kind)
    }

    /// Yields the oldest first.
    pub fn tries(&self) -> impl DoubleEndedIterator<Item = &Action> {
        self.tried.iter().map(|(action, _)| action)
    }

    pub fn has_tried(&self, action: &Action) -> bool {
        self.tried.iter().any(|(tried, _)| tried == action)
    }

    pub fn has_failed(&self, action: &Action) -> bool {
        self.tried.iter().any(|(tried, has_succeeded)| tried == action && !has_succeeded)
    }

    pub fn successes(&self) -> impl Iterator<Item = &Action> {
        self.tried.iter().filter(|(_, has_succeeded)| *has_succeeded).map(|(action, _)| action)
    }

    pub fn has_succeeded(&self, action: &Action) -> bool {
        self.successes().any(|done| done == action)
    }

    /// Forgets a peer report in which a manager that has started since is silent. Going by that
    /// report would restart the manager.
    pub fn saw_hosts(&mut self, snapshot: &Snapshot) {
        let acting: BTreeSet<_> =
            snapshot.acting_managers().map(|(name, _)| name.clone()).collect();
        if let Some(Ok(Finding::PeerReport(report))) = self.found(&Inquiry::PeerReport)
            && acting.difference(&self.acting).any(|name| report.silent.contains(name))
        {
            self.findings.remove(&Inquiry::PeerReport);
        }
        self.acting = acting;
    }

    pub fn saw(&mut self, raft: Option<&Raft>, now: Timestamp) {
        self.now = now;
        let states = raft.map(|raft| {
            let members = raft.members.iter();
            members
                .map(|member| {
                    (
                        member.node.id.clone(),
                        member.node.hostname.clone(),
                        member.is_live(),
                        member.node.is_leader(),
                    )
                })
                .collect()
        });
        if states.as_ref() != self.unchanged.as_ref().map(|(states, _)| states) {
            self.unchanged = states.map(|states| (states, now));
        }
    }

    /// How long every sample has shown the same members, in the same health, under the same leader.
    pub fn steady_for(&self, now: Timestamp) -> SignedDuration {
        self.unchanged
            .as_ref()
            .map_or(SignedDuration::ZERO, |(_, since)| now.duration_since(*since))
    }
}
