//! Taking the host keys that another machine has changed from the swarm's record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use pinned_ssh::known_hosts::fingerprint;
use ssh_key::PublicKey;
use swarmctl_core::cluster::{
    Ballot, HostKey, KeyRecord, Node, NodeState, RecordedHost, Role, is_host,
};
use swarmctl_core::config::Config;
use swarmctl_core::problem::Problem;

use crate::live::connect::{Connector, Urgency};
use crate::live::keys::pins;
use crate::live::swarm::docker::Docker;
use crate::report::console;

/// What a manager with a leader has shown.
struct Witness {
    docker: Docker,
    nodes: Vec<Node>,
    record: KeyRecord,
}

enum Answer {
    Manager(Box<Witness>),
    Worker,
    /// Without a leader, no manager can read the record.
    Leaderless,
}

async fn ask(connector: Arc<Connector>, config: Arc<Config>, name: String) -> Option<Answer> {
    let session = connector.reach(&name, Urgency::Routine).await.ok()?;
    connector.keep(&session);
    let docker = Docker::over_ssh(&name, session, &config);
    let engine = docker.engine().await.ok().filter(|it| it.hostname == name)?;
    if !engine.is_manager {
        return Some(Answer::Worker);
    }
    let Ok(nodes) = engine.nodes else { return Some(Answer::Leaderless) };
    engine.cluster_id.filter(|id| *id == config.cluster.id)?;
    let record = docker.key_record().await.ok()?;
    Some(Answer::Manager(Witness { docker, nodes, record }.into()))
}

/// Whether this machine has yet to follow the record, or to tell the swarm that it has.
pub fn is_news(connector: &Connector, config: &Config, record: &KeyRecord) -> bool {
    let own = config.watch.name.as_ref().and_then(|name| record.watchers.get(name));
    connector.directory.known().followed_keys.unwrap_or(0) != record.serial
        || own.is_some_and(|it| it.has_followed != record.serial)
}

/// A node that was out of the swarm at the last look, as during its replacement, may be the very
/// host that a command starts from. It is added as a worker, and so has no vote.
fn with_remembered_nodes(connector: &Connector, config: &Config) -> Config {
    let (mut config, known) = (config.clone(), connector.directory.known());
    if config.discovers_nodes() {
        let names = known.nodes.keys().chain(&known.destination_node);
        names.for_each(|name| config.discover(name, Role::Worker));
    }
    config
}

/// Says whether a pin or an address has changed. What cannot be followed stays refused, and the
/// command then says why.
pub async fn follow(connector: &Arc<Connector>, config: &Config) -> bool {
    let config = &Arc::new(with_remembered_nodes(connector, config));
    let known = config.managers().cloned().collect();
    // A worker is not trusted to say that it has become a manager, unless it may stand in.
    let voters = config.managers().chain(&config.cluster.stand_ins).cloned();
    let (managers, stand_ins): (Vec<_>, Vec<_>) = voters.partition(|it| config.is_manager(it));
    let (mut ballots, mut witness) = (BTreeMap::new(), None::<Box<Witness>>);
    let is_decided = |it: &Witness, ballots: &_| {
        it.record.hosts.keys().all(|host| KeyRecord::agreed(host, &known, ballots).is_some())
    };
    'asking: for group in [managers, stand_ins] {
        // They run on after we have stopped waiting, since sshd punishes a login that is given up.
        let spawn = |name: String| {
            let answer = tokio::spawn(ask(connector.clone(), config.clone(), name.clone()));
            async { (name, answer.await.ok().flatten()) }
        };
        let mut answers: FuturesUnordered<_> = group.into_iter().map(spawn).collect();
        while let Some((name, answer)) = answers.next().await {
            match answer {
                Some(Answer::Manager(it)) => {
                    let seated = it.nodes.iter().filter(|node| node.seat.is_some());
                    let listed = seated.map(|node| node.hostname.clone()).collect();
                    ballots.insert(name, Ballot::Manager(listed, it.record.clone()));
                    witness = Some(it);
                }
                Some(Answer::Worker) => drop(ballots.insert(name, Ballot::Worker)),
                Some(Answer::Leaderless) if witness.is_none() => return false,
                Some(Answer::Leaderless) | None => {}
            }
            if witness.as_ref().is_some_and(|it| is_decided(it, &ballots)) {
                break 'asking;
            }
        }
    }
    let Some(witness) = witness else { return false };
    let (mut has_changed, mut is_whole) = (false, is_decided(&witness, &ballots));
    for name in witness.record.hosts.keys().filter(|name| config.nodes.contains_key(*name)) {
        let Some(entry) = KeyRecord::agreed(name, &known, &ballots) else { continue };
        let is_up = |it: &Node| it.hostname == *name && it.state == NodeState::Ready;
        let host = Host { connector, config, name, entry };
        match host.follow(witness.nodes.iter().any(is_up)).await {
            Ok(is_new) => has_changed |= is_new,
            Err(problem) => {
                is_whole = false;
                console::warn(format!(
                    "the new keys of {name} are not pinned: {}",
                    problem.message
                ));
            }
        }
    }
    if is_whole && is_news(connector, config, &witness.record) {
        acknowledge(connector, config, &witness).await;
    }
    has_changed
}

/// A rotation waits for this. If it fails, the next run tries again.
async fn acknowledge(connector: &Connector, config: &Config, witness: &Witness) {
    let serial = witness.record.serial;
    connector.directory.update(|known| known.followed_keys = Some(serial));
    let Some(name) = &config.watch.name else { return };
    let note = |record: &mut KeyRecord| {
        record.watchers.get_mut(name).into_iter().for_each(|it| it.has_followed = serial)
    };
    let written = witness.docker.amend_key_record(note).await;
    tracing::debug!(serial, ?written);
}

/// One node, and its entry that the managers agree on.
struct Host<'a> {
    connector: &'a Connector,
    config: &'a Config,
    name: &'a String,
    entry: &'a RecordedHost,
}

impl Host<'_> {
    /// The fingerprints that are pinned for it on any route, and whether an authority vouches for it.
    async fn pinned(&self) -> Result<(BTreeSet<String>, bool), Problem> {
        let (mut pinned, mut is_certified) = (BTreeSet::new(), false);
        for (_, route) in self.connector.routes(self.name).await? {
            let pool = &self.connector.pool;
            is_certified |= pool.is_by_authority(&route)?;
            pinned.extend(pool.pins(&route)?.keys_for(&route.known_as).iter().map(fingerprint));
        }
        Ok((pinned, is_certified))
    }

    /// Says whether this machine still had an address that the node has left.
    async fn follow_address(&self) -> Result<bool, Problem> {
        let Self { connector, name, entry, .. } = self;
        let Some(to) = entry.address.as_ref().filter(|it| is_host(it)) else { return Ok(false) };
        let hosts = connector.routes(name).await?.into_iter().map(|(_, it)| it.endpoint.host);
        let is_left = |host: &String| {
            entry.former_addresses.contains(host) && !self.config.has_terraform_key(name)
        };
        let from: BTreeSet<_> = hosts.filter(is_left).collect();
        let moved = connector.directory.node(name).moved.unwrap_or_default();
        if from.is_empty() || (from.is_subset(&moved.from) && moved.to == *to) {
            return Ok(false);
        }
        connector.redirect(name, &from, to).await;
        connector.directory.update_node(name, |node| node.server_address = Some(to.clone()));
        Ok(true)
    }

    /// The copy of Terraform's keys serves while Terraform cannot be read.
    fn follow_in_local_copy(&self, keys: &[PublicKey]) -> Result<bool, Problem> {
        let mut all = self.connector.pins();
        let mut keys: Vec<_> = keys.iter().filter_map(HostKey::of).collect();
        let (Some(pin), false) = (all.get_mut(self.name), keys.is_empty()) else {
            return Ok(false);
        };
        (pin.key, pin.more_keys) = (keys.remove(0), keys);
        if self.entry.former_addresses.contains(&pin.endpoint.host) {
            let address = self.entry.address.clone().filter(|it| is_host(it));
            pin.endpoint.host = address.unwrap_or(pin.endpoint.host.clone());
        }
        self.connector.trust(&all);
        pins::save(self.config, &all).map(|()| true)
    }

    async fn follow(&self, is_up: bool) -> Result<bool, Problem> {
        let Self { connector, config, name, entry } = self;
        // Terraform's key is not known here yet, so there is nothing to bring up to date.
        if config.has_terraform_key(name) && connector.pin(name).is_none() {
            return Ok(false);
        }
        let (mut pinned, is_certified) = self.pinned().await?;
        let is_outdated = entry.outdates(&pinned);
        let has_moved = (is_outdated || pinned.is_empty()) && self.follow_address().await?;
        if has_moved && !is_outdated {
            pinned = self.pinned().await?.0;
        }
        let current = Vec::from_iter(entry.fingerprints());
        // Its key may have been changed by hand since, so the host must show that it has this one.
        let is_unpinned = pinned.is_empty() && !is_certified && !current.is_empty();
        let is_due = is_outdated
            || (is_unpinned && is_up && connector.proven_key(name, &current).await.is_ok());
        if !is_due {
            return Ok(has_moved);
        }
        let keys: Vec<_> =
            entry.keys.iter().filter_map(|key| PublicKey::from_openssh(key).ok()).collect();
        let mut has_changed = self.follow_in_local_copy(&keys)?;
        if config.reads_ssh_config(name) {
            let former = entry.retired.iter().cloned().collect();
            let others: Vec<_> = config.managers().filter(|it| it != name).cloned().collect();
            has_changed |= connector.repin(name, &keys, &former, &others).await?;
        }
        let gained = keys.iter().map(fingerprint).find(|it| entry.fresh.contains(it));
        if let Some(key) = gained.filter(|_| has_changed && pinned.is_disjoint(&entry.fresh)) {
            console::warn(format!(
                "swarmctl on another machine has given {name} the host key {key}; most managers \
                 confirm that, so it is now pinned here too"
            ));
        }
        Ok(has_changed || has_moved)
    }
}
