//! The actions of emergencies and backups that take more than one call.

mod backups;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use jiff::Timestamp;
use swarmctl_core::cluster::addresses::{DEFAULT_LISTEN, HostNetworks};
use swarmctl_core::cluster::{KnownManager, Node, NodeId, Role};
use swarmctl_core::plan::emergency::UNLOCK_KEY_HINT;
use swarmctl_core::plan::emergency::backup::rehearsal_host;
use swarmctl_core::plan::protocol::KeyFit;
use swarmctl_core::plan::record::BackupFile;
use swarmctl_core::problem::{Cause, Fault, Problem, hint, listed, swarmctl};

use crate::live::data::Source;
use crate::live::process::commands::Commands;
use crate::live::process::runner::Runner;
use crate::live::process::unlock::{self, UnlockKey};
use crate::live::store::backup_file::{Data, Manifest, unusable};
use crate::live::store::node_key;
use crate::live::store::swarm_state::{Authority, SwarmFolder};
use crate::live::swarm::docker::Docker;
use crate::live::swarm::fleet::Fleet;
use crate::live::swarm::host::Swap;
use crate::report::console;
use crate::report::rehearsal::Rehearsal;
use backups::Backups;

const BACKUP: &str = "the backup";

pub struct Rescue {
    pub(super) fleet: Arc<Fleet>,
    runner: Arc<Runner>,
    unlock_key: Option<UnlockKey>,
    /// The backup that a recovery restores.
    backup: Option<SwarmFolder>,
    /// The nodes that it lists.
    pub(super) backup_nodes: Vec<Node>,
    pub backups: Backups,
    /// What each manager's log knows of the CA. Its key is never written anywhere.
    pub(super) authorities: BTreeMap<String, Authority>,
}

impl Rescue {
    pub fn new(fleet: Arc<Fleet>, runner: Arc<Runner>) -> Self {
        Self {
            fleet,
            runner,
            unlock_key: None,
            backup: None,
            backup_nodes: Vec::new(),
            backups: Backups::default(),
            authorities: BTreeMap::new(),
        }
    }

    fn commands(&self) -> Commands<'_> {
        Commands { config: &self.fleet.config, runner: &self.runner }
    }

    /// The key is asked for only when it is needed, since `unlock.get` may open a vault.
    fn current_unlock_key(&mut self) -> Result<Option<UnlockKey>, Problem> {
        if self.unlock_key.is_none() {
            self.unlock_key = unlock::obtain(&self.commands())?;
        }
        Ok(self.unlock_key.clone())
    }

    pub fn key_fit(&mut self, node: &str) -> Result<KeyFit, Fault> {
        match self.fleet.on_shell(node, async |shell| shell.node_key_lock(None).await)? {
            KeyFit::NoKey => {
                let key = self.current_unlock_key()?;
                self.fleet.on_shell(node, async |shell| shell.node_key_lock(key.as_ref()).await)
            }
            fit => Ok(fit),
        }
    }

    fn key_for(&mut self, node: &str) -> Result<UnlockKey, Problem> {
        self.current_unlock_key()?.ok_or_else(|| {
            Cause::Unlock.problem(
                format!("{node} is autolocked, and no unlock key was given"),
                UNLOCK_KEY_HINT,
            )
        })
    }

    pub(super) fn unlock(&mut self, node: &str) -> Result<(), Fault> {
        let key = self.key_for(node)?;
        self.fleet.change_host(node, async |docker| docker.unlock(&key).await)
    }

    pub(super) fn unlock_on_disk(&mut self, node: &str) -> Result<(), Fault> {
        let key = self.key_for(node)?;
        self.fleet.change_by_shell(node, async |shell| shell.unlock_on_disk(&key).await)
    }

    pub(super) fn rotate_unlock_key(&mut self) -> Result<(), Fault> {
        if !unlock::can_deliver(&self.fleet.config) {
            let message = "there is no way to hand over a new unlock key, so it was not rotated";
            let hint =
                hint!("configure `unlock.store`, or go on from a terminal: {}", swarmctl!("dr"));
            return Err(Cause::Unlock.problem(message, hint).into());
        }
        self.fleet.change_swarm(Docker::rotate_unlock_key)?;
        self.unlock_key = self.fleet.on_manager(Docker::unlock_key)?;
        Ok(self.unlock_key.iter().try_for_each(|key| unlock::deliver(&self.commands(), key))?)
    }

    pub(super) fn start_copy(
        &self,
        node: &str,
        id: &str,
        is_autolocked: bool,
        stays_on_host: bool,
    ) -> Result<(), Fault> {
        let (cluster, has_data) = (&self.fleet.config.cluster.id, self.has_copied_data());
        let manifest = Manifest::new(cluster, node, Timestamp::now(), is_autolocked, has_data);
        self.fleet.change_by_shell(node, async |shell| {
            shell.start_cold_copy(id, &manifest, stays_on_host).await
        })
    }

    /// The folder's key file, as it would be without autolock. `owner` is a node, or the backup.
    pub(super) fn unlocked_key(
        &mut self,
        owner: &str,
        folder: &SwarmFolder,
    ) -> Result<String, Problem> {
        let pem = folder.node_key();
        if !pem.contains("ENCRYPTED") {
            return Ok(pem);
        }
        node_key::unlocked(&pem, self.key_for(owner)?.bytes()).map_err(|_| match owner {
            BACKUP => Cause::Unlock.problem(
                "the unlock key does not fit this backup",
                "give the key of the backup's day in $SWARMCTL_UNLOCK_KEY",
            ),
            node => unlock::wrong_key(node),
        })
    }

    /// Docker does not start on an expired certificate, so the backup gets a new one.
    fn open_backup(&mut self, archive: &[u8]) -> Result<SwarmFolder, Problem> {
        let (mut backup, now) = (SwarmFolder::unpack(archive).map_err(unusable)?, Timestamp::now());
        if backup.is_expiring(now) {
            let authority = backup.authority(&self.unlocked_key(BACKUP, &backup)?);
            backup.renew(&authority, now).map_err(unusable)?;
            console::note("The backup's swarm certificate has run out, so it gets a new one.");
        }
        Ok(backup)
    }

    /// The backup as a throwaway dockerd can start it. Whatever would spoil a restore fails here
    /// too.
    fn on_loopback(&mut self, backup: &SwarmFolder) -> Result<SwarmFolder, Problem> {
        let (key, mut moved) = (self.unlocked_key(BACKUP, backup)?, backup.clone());
        moved
            .move_to(Ipv4Addr::LOCALHOST.into(), &HostNetworks::default(), &key)
            .map_err(unusable)?;
        moved.set_node_key(key);
        Ok(moved)
    }

    /// Tries it now, before a server is destroyed for a backup that could not be restored. Returns
    /// the nodes that it lists.
    pub fn restore_from(&mut self, archive: &[u8]) -> Result<&[Node], Problem> {
        let backup = self.open_backup(archive)?;
        self.on_loopback(&backup)?;
        self.backup_nodes = backup.nodes(&self.unlocked_key(BACKUP, &backup)?);
        let port = backup.address().unwrap_or(DEFAULT_LISTEN).port();
        let manager = |node: &Node| {
            let is_known =
                node.role == Role::Manager && self.fleet.config.nodes.contains_key(&node.hostname);
            let address =
                SocketAddr::new(node.address.parse().ok().filter(|_| is_known)?, port).to_string();
            Some(KnownManager {
                name: node.hostname.clone(),
                id: node.id.clone(),
                address,
                ..KnownManager::default()
            })
        };
        self.fleet.roster.presume(self.backup_nodes.iter().filter_map(manager).collect());
        self.backup = Some(backup);
        Ok(&self.backup_nodes)
    }

    pub(super) fn restore_state(
        &mut self,
        node: &str,
        advertise: Option<&str>,
        file: Option<&BackupFile>,
        paused: &BTreeSet<NodeId>,
    ) -> Result<(), Fault> {
        if let Some(file) = file.filter(|_| self.backup.is_none()) {
            let opened = self.opened(file)?.0.clone();
            self.restore_from(&opened.archive)?;
        }
        let mut backup = self.backup.clone().ok_or_else(|| {
            Cause::Usage.problem(
                "the backup has yet to be restored",
                hint!("name it again: {}", swarmctl!("dr --from-backup FILE --identity KEY")),
            )
        })?;
        let key = self.unlocked_key(BACKUP, &backup)?;
        backup.pause(paused, &key).map_err(unusable)?;
        let host = self.fleet.on_shell(node, async |shell| shell.networks().await)?;
        let old = backup.address().map(|it| it.ip());
        let reached_at = self.fleet.connector.address(node).and_then(|it| it.parse().ok());
        let new = advertise
            .and_then(|it| it.parse().ok())
            .or(old.and_then(|old| host.address_near(old)))
            .or(reached_at)
            .ok_or_else(|| {
                let own = host.interfaces.iter().map(|it| it.address);
                let own = listed(own.filter(|it| !it.is_loopback()));
                Cause::Usage.problem(
                    format!(
                        "{node} is not on the network that its Raft address was on, and has these \
                         addresses: {own}"
                    ),
                    "run the same command again, with the one that the other nodes reach: \
                     --advertise-addr IP",
                )
            })?;
        if Some(new) != old {
            console::note(format!("{node} gets the Raft address {new}."));
            backup.move_to(new, &host, &key).map_err(unusable)?;
        }
        let archive = backup.pack().map_err(unusable)?;
        self.fleet
            .change_by_shell(node, async |shell| shell.restore_state(&archive, Swap::Backup).await)
    }

    /// It runs on a manager, which holds the swarm's secrets anyway, and on a follower if there is
    /// one. `source` is the node that the backup was taken from.
    pub fn rehearse(
        &mut self,
        source: &str,
        archive: &[u8],
        data: Option<Data>,
    ) -> Result<Rehearsal, Problem> {
        let data = data.map(Source::new);
        if let Some(data) = &data {
            data.check_all(&self.fleet)?.into_iter().next().map_or(Ok(()), Err)?;
        }
        let nodes = data.into_iter().flat_map(|it| it.data.index.nodes);
        let data = nodes.map(|(name, it)| (name, it.data)).collect();
        let backup = self.open_backup(archive)?;
        let (source_id, archive) =
            (backup.node_id(), self.on_loopback(&backup)?.pack().map_err(unusable)?);
        let config = &self.fleet.config;
        let snapshot = self.fleet.observe(config.managers(), None);
        let host = rehearsal_host(config, &snapshot).ok_or_else(|| {
            Cause::Backup.problem(
                "no manager answers, so there is no host for the rehearsal",
                hint!("see why: {}", swarmctl!("quorum")),
            )
        })?;
        console::note(format!(
            "Starting the backup in a throwaway dockerd on {host}, which takes about half a \
             minute."
        ));
        let mut holds = self.fleet.on_shell(host, async |shell| shell.rehearse(&archive).await)?;
        // The throwaway dockerd is that node, but registers under the name of the host it runs on.
        for node in holds.iter_mut().filter(|it| Some(&it.id) == source_id.as_ref()) {
            node.name = source.into();
        }
        let live = self.fleet.on_manager(async |docker| docker.shell().swarm_contents().await);
        let live = live.map_err(|fault| fault.problem.message);
        Ok(Rehearsal { host: host.clone(), holds, live, data })
    }
}
