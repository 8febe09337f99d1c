//! One node's job, as far as it has got.

use std::any::type_name;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Admission, Answer, Departure, Detours, Disposal, Evacuation, Handover, Identity, PhaseRecord,
    Progress, Proposal, Provisioning, Publication, Rebalance, Rekeying, RunResult, Servicing,
    Substitution, Verification,
};
use crate::cluster::addresses::HostNetworks;
use crate::cluster::{Availability, HostKey, Labels, NodeId};

/// What every job remembers. The rest is in `progress`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", default)]
pub struct JobRecord {
    pub approved: Proposal,
    pub started_at: Timestamp,
    pub old: Identity,
    pub labels: Labels,
    pub availability: Availability,
    /// The old server's, if it could tell.
    pub networks: Option<HostNetworks>,
    pub engine_version: Option<String>,
    /// Serving replicas at the start, by service ID.
    pub service_counts: BTreeMap<String, usize>,
    /// Those that had a replica at the start, and had none when last looked at.
    pub services_down: BTreeSet<String>,
    /// When the wait began for services that may not come back.
    pub services_awaited_since: Option<Timestamp>,
    /// By service ID, for an abort.
    pub revivals: BTreeMap<String, Revival>,
    #[serde(default = "Detours::default")]
    pub detours: Detours,
    pub exposed_since: Option<Timestamp>,
    pub seconds_without_tolerance: f64,
    pub is_undone: bool,
    pub finished_at: Option<Timestamp>,
    #[serde(skip)]
    pub progress: Progress,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revival {
    /// Those that an abort of release 0.1 has added, and that must be taken away.
    pub constraints: BTreeSet<String>,
    pub is_applied: bool,
}

impl Default for JobRecord {
    fn default() -> Self {
        Self::new(Proposal::default())
    }
}

impl JobRecord {
    pub fn new(approved: Proposal) -> Self {
        Self {
            progress: Progress::new(approved.job),
            approved,
            started_at: Timestamp::UNIX_EPOCH,
            old: Identity::default(),
            labels: Labels::new(),
            availability: Availability::default(),
            networks: None,
            engine_version: None,
            service_counts: BTreeMap::new(),
            services_down: BTreeSet::new(),
            services_awaited_since: None,
            revivals: BTreeMap::new(),
            detours: Detours { adds_no_constraints: true, ..Detours::default() },
            exposed_since: None,
            seconds_without_tolerance: 0.0,
            is_undone: false,
            finished_at: None,
        }
    }

    pub fn node(&self) -> &String {
        &self.approved.node
    }

    pub fn evacuation(&self) -> &Evacuation {
        PhaseRecord::of(&self.progress)
    }

    pub fn departure(&self) -> &Departure {
        PhaseRecord::of(&self.progress)
    }

    pub fn substitution(&self) -> &Substitution {
        PhaseRecord::of(&self.progress)
    }

    pub fn provisioning(&self) -> &Provisioning {
        PhaseRecord::of(&self.progress)
    }

    pub fn admission(&self) -> &Admission {
        PhaseRecord::of(&self.progress)
    }

    pub fn publication(&self) -> &Publication {
        PhaseRecord::of(&self.progress)
    }

    pub fn verification(&self) -> &Verification {
        PhaseRecord::of(&self.progress)
    }

    pub fn handover(&self) -> &Handover {
        PhaseRecord::of(&self.progress)
    }

    pub fn disposal(&self) -> &Disposal {
        PhaseRecord::of(&self.progress)
    }

    pub fn rebalance(&self) -> &Rebalance {
        PhaseRecord::of(&self.progress)
    }

    pub fn servicing(&self) -> &Servicing {
        PhaseRecord::of(&self.progress)
    }

    pub fn rekeying(&self) -> &Rekeying {
        PhaseRecord::of(&self.progress)
    }

    /// Changes the record of a phase that this job must have.
    pub fn update<P: PhaseRecord>(&mut self, change: impl FnOnce(&mut P)) {
        let has_phase = P::of_mut(&mut self.progress).is_some();
        debug_assert!(has_phase, "`{}` has no {}", self.approved.job, type_name::<P>());
        self.update_if_any(change);
    }

    /// The same for a phase that only some of the jobs in question have.
    pub fn update_if_any<P: PhaseRecord>(&mut self, change: impl FnOnce(&mut P)) {
        if let Some(phase) = P::of_mut(&mut self.progress) {
            change(phase);
        }
    }

    /// The node and server that are on their way out.
    pub fn outgoing(&self) -> &Identity {
        self.departure().failed.as_ref().unwrap_or(&self.old)
    }

    /// Marks the new server as failed, so that it is taken out and made again. `joined_as` is its
    /// node ID, if it joined before we recorded that.
    pub fn start_over(&mut self, server_id: Option<String>, joined_as: Option<NodeId>) {
        let node_id = (self.admission().new_node_id.clone())
            .or(joined_as)
            .unwrap_or_else(|| self.outgoing().node_id.clone());
        let mut failed = Identity { node_id, server_id, ..self.old.clone() };
        let keys =
            self.provisioning().new_server.host_keys.iter().filter_map(|it| HostKey::parse(it));
        failed.fingerprints.extend(keys.map(|key| key.fingerprint));
        failed.address = self.provisioning().new_server.address.clone().or(failed.address);
        let failed = Some(failed);
        self.services_awaited_since = None;
        self.update(|it: &mut Departure| *it = Departure { failed, ..Departure::default() });
        self.update(|it: &mut Evacuation| it.is_drained = false);
        self.update(|it: &mut Provisioning| {
            (it.is_applied, it.new_fingerprint) = (false, None);
            (it.new_server, it.plain_plan) = Default::default();
            it.followed.clear();
        });
        self.update(|it: &mut Admission| *it = Admission::default());
        // The address may change with the server.
        self.update(Publication::mark_outdated);
        self.update_if_any(|it: &mut Verification| *it = Verification::default());
    }

    /// The operator's word outranks whatever was learned of the new server's keys before.
    pub fn take_fingerprint(&mut self, typed: &str) {
        let mut known =
            self.provisioning().new_server.host_keys.iter().filter_map(|it| HostKey::parse(it));
        if known.any(|key| key.fingerprint == typed)
            || self.provisioning().apply_started_at.is_none() && self.approved.ends_server()
        {
            return;
        }
        self.update_if_any(|it: &mut Provisioning| {
            (it.new_server.typed_fingerprint, it.new_fingerprint) = (Some(typed.into()), None);
            it.new_server.host_keys.clear();
        });
        self.update_if_any(Publication::mark_outdated);
    }

    /// An answer counts only where its question has come up.
    pub fn take_answer(&mut self, answer: Answer) {
        let has_failed = self.servicing().has_run_failed;
        match answer {
            Answer::RunAgain if has_failed => self.update(|it: &mut Servicing| {
                (it.reruns, it.has_run_failed) = (it.reruns + 1, false)
            }),
            Answer::SkipRun if has_failed => {
                self.update(|it: &mut Servicing| it.run = Some(RunResult::Skipped))
            }
            Answer::Committed if self.publication().published_at.is_some() => {
                self.update_if_any(|it: &mut Rekeying| it.is_committed = true)
            }
            Answer::RunAgain | Answer::SkipRun | Answer::Committed => {}
        }
    }

    /// Goes forward again from an abort, under whichever ID the old server now has.
    pub fn take_back_abort(&mut self) {
        if let Some(id) = self.admission().new_node_id.clone() {
            self.old.node_id = id;
        }
        self.update(|it: &mut Admission| (it.new_node_id, it.is_admitted) = (None, false));
        self.update(|it: &mut Evacuation| it.is_drained = false);
        self.update(|it: &mut Departure| (it.has_left, it.fence) = (false, None));
        self.services_awaited_since = None;
        self.revivals.values_mut().for_each(|revival| revival.is_applied = false);
    }

    pub fn note_exposure(&mut self, is_exposed: bool, now: Timestamp) {
        if is_exposed {
            self.exposed_since.get_or_insert(now);
        } else if let Some(since) = self.exposed_since.take() {
            self.seconds_without_tolerance += now.duration_since(since).as_secs_f64();
        }
    }
}
