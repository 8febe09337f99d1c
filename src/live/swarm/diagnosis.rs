//! Gathering the evidence for a diagnosis, for the commands that only look.

use futures_util::future::join_all;
use swarmctl_core::cluster::diagnosis::{Diagnosis, Examination};
use swarmctl_core::cluster::{PeerReport, Snapshot};
use swarmctl_core::plan::guards::diagnosis::provisioned;
use tokio::time::timeout;

use super::fleet::Fleet;

impl Fleet {
    /// Asks the hosts that the snapshot lacks, too. One that is slow is left out.
    pub fn diagnose(&self, mut snapshot: Snapshot, peer_report: &PeerReport) -> Vec<Diagnosis> {
        let patience = self.config.timeouts.connect.unsigned_abs();
        let unasked = self.config.nodes.keys().filter(|name| !snapshot.hosts.contains_key(*name));
        let asked = unasked.map(async |name| timeout(patience / 2, self.status(name)).await);
        let answers = self.runtime.block_on(join_all(asked));
        snapshot.hosts.extend(answers.into_iter().flatten());
        self.take_note(&snapshot, None);

        let names = snapshot.hosts.keys().filter(|name| snapshot.answers(name)).cloned().collect();
        // A host that is not well is often slow too.
        let look = async { timeout(patience * 4, self.host_facts(&names)).await };
        let facts = &self.runtime.block_on(look).unwrap_or_default();
        let (snapshot, provisioned) = (&snapshot.with_own_names(), &provisioned(&self.config));
        Examination { snapshot, facts, peer_report, provisioned }.all()
    }
}
