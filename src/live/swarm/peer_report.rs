//! Looking past the managers' own word: what the workers say, and probes of the Raft ports.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use swarmctl_core::cluster::{HostStatus, PeerReport, Probes, Raft, Snapshot};
use swarmctl_core::problem::Fault;
use tokio::time::{Instant, timeout, timeout_at};

use super::docker::Docker;
use super::fleet::Fleet;

/// A frozen host's kernel still accepts connections, so this sends what is not TLS and waits for
/// the process to hang up. Arguments: the seconds to wait, then a host and a port for each try.
const PROBE: &str = r#"
command -v bash >/dev/null
command -v timeout >/dev/null
try='exec 3<>"/dev/tcp/$1/$2" || exit; echo swarmctl-probe >&3; read -r -n1 <&3; exit 0'
seconds=$1 n=0
shift
while [ $# -gt 0 ]; do
  if timeout "$seconds" bash -c "$try" probe "$1" "$2" 2>/dev/null; then echo "$n yes"; else echo "$n no"; fi &
  n=$((n + 1))
  shift 2
done
wait"#;

impl Fleet {
    fn is_whole(&self, snapshot: &Snapshot) -> bool {
        Raft::of(snapshot, &self.config.cluster.id).is_ok_and(|raft| {
            raft.members.iter().all(|member| member.is_live())
                && self.config.managers().all(|name| raft.live().any(|it| it.hostname == *name))
        })
    }

    fn patience(&self) -> Duration {
        self.config.timeouts.connect.unsigned_abs()
    }

    /// Asks the hosts that the snapshot lacks, too. It costs nothing while every manager is live.
    pub fn peer_report(&self, snapshot: &Snapshot) -> PeerReport {
        if self.is_whole(snapshot) {
            return PeerReport { roster: self.roster.members(), ..PeerReport::default() };
        }
        self.runtime.block_on(async {
            let unasked = self.config.nodes.keys().filter(|it| !snapshot.hosts.contains_key(*it));
            let mut all = self.ask(unasked.collect()).await;
            all.hosts.extend(snapshot.hosts.clone());
            self.probe(&all).await
        })
    }

    /// A snapshot and its peer report within one deadline: the workers are asked, and the probes
    /// run, while a silent manager is still awaited.
    pub fn survey(&self) -> (Snapshot, PeerReport) {
        let (snapshot, probed) = self.runtime.block_on(self.survey_at_once());
        self.take_note(&snapshot, None);
        (snapshot, PeerReport { roster: self.roster.members(), ..probed })
    }

    async fn survey_at_once(&self) -> (Snapshot, PeerReport) {
        let (start, roster) = (Instant::now(), self.roster.members());
        let managers: BTreeSet<_> =
            self.config.managers().chain(roster.iter().map(|known| &known.name)).collect();
        let (first, rest): (Vec<_>, Vec<_>) =
            self.config.nodes.keys().partition(|name| managers.contains(name));
        let mut answers: FuturesUnordered<_> = first.iter().map(|name| self.status(name)).collect();
        let mut snapshot = Snapshot { now: Timestamp::now(), hosts: BTreeMap::new() };

        while let Ok(Some(answer)) = timeout_at(start + self.patience() / 5, answers.next()).await {
            snapshot.hosts.extend([answer]);
        }
        if answers.is_empty() && self.is_whole(&snapshot) {
            return (snapshot, PeerReport::default());
        }
        answers.extend(rest.iter().map(|name| self.status(name)));
        while let Ok(Some(answer)) = timeout_at(start + self.patience() / 2, answers.next()).await {
            snapshot.hosts.extend([answer]);
        }
        let so_far = snapshot.clone();
        let stragglers = async {
            while first.iter().any(|name| !snapshot.hosts.contains_key(*name)) {
                snapshot.hosts.extend(answers.next().await);
            }
            while let Ok(Some(answer)) = timeout_at(start + self.patience(), answers.next()).await {
                snapshot.hosts.extend([answer]);
            }
        };
        let (peer_report, ()) = tokio::join!(self.probe(&so_far), stragglers);
        for name in rest {
            let late = HostStatus::Unknown("it did not answer in time".into());
            snapshot.hosts.entry(name.clone()).or_insert(late);
        }
        (Snapshot { now: Timestamp::now(), ..snapshot }, peer_report)
    }

    async fn probe(&self, snapshot: &Snapshot) -> PeerReport {
        let roster = self.roster.members();
        let with_address = |name: &String| Some((name.clone(), self.connector.address(name)?));
        let ssh_hosts = self.config.managers().filter_map(with_address);
        let probes = Probes::plan(snapshot, &roster, &ssh_hosts.collect());
        let status = |name: &String| snapshot.hosts.get(name);
        let names = self.config.nodes.keys();
        let probers = names.filter(|name| status(name).is_none_or(HostStatus::presents_pinned_key));
        let patience = self.patience() / 2;
        let probes_by_host = probers.map(async |name| {
            let docker = async || self.link(name).docker().await.ok();
            let replies = async {
                // Only connecting is cut short: a busy witness is worth waiting for.
                let docker = timeout(patience, docker()).await.ok()??;
                probe(&docker, probes.addresses(), self.patience()).await.ok()
            };
            let (replies, is_awake) = tokio::join!(
                replies,
                timeout(patience, async { Some(docker().await?.is_awake().await) }),
            );
            tracing::debug!(witness = name, ?replies, ?is_awake);
            let awake = (is_awake == Ok(Some(true))).then(|| name.clone());
            let replies =
                replies.into_iter().flatten().map(|(address, answers)| (name, address, answers));
            (replies.collect::<Vec<_>>(), awake)
        });
        let (replies, awake): (Vec<_>, Vec<_>) = join_all(probes_by_host).await.into_iter().unzip();
        let awake = awake.into_iter().flatten().collect();
        PeerReport { awake, ..probes.conclude(roster, &replies.concat()) }
    }
}

/// Says for each Raft address whether a process answers this host there.
pub(super) async fn probe<'a>(
    docker: &Docker,
    addresses: impl Iterator<Item = &'a String>,
    patience: Duration,
) -> Result<Vec<(String, bool)>, Fault> {
    let targets: Vec<_> = addresses.filter_map(|it| Some((it, Probes::split(it)?))).collect();
    let seconds = format!("{:.2}", (patience / 4).as_secs_f64());
    let pairs = targets.iter().flat_map(|(_, (host, port))| [*host, *port]);
    let arguments: Vec<_> = [seconds.as_str()].into_iter().chain(pairs).collect();
    let said = docker.shell().run("probe the managers", patience, PROBE, &arguments).await?;
    let reply = |line: &str| {
        let (position, answer) = line.split_once(' ')?;
        Some((targets.get(position.parse::<usize>().ok()?)?.0.clone(), answer == "yes"))
    };
    Ok(said.lines().filter_map(reply).collect())
}
