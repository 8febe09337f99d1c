//! Bringing a backup's items to their nodes.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use swarmctl_core::plan::protocol::{DataItem, DataKind, Load, RestoreStep, Restoring};
use swarmctl_core::problem::{Cause, Fault, Problem, listed};
use swarmctl_core::text::one_line;

use super::{Work, copy, failed};
use crate::files::{self, checksum, plain_name};
use crate::live::locked;
use crate::live::store::backup_file::{self, Data, NodeIndex, StoredFile};
use crate::live::swarm::docker::Docker;
use crate::live::swarm::fleet::Fleet;
use crate::live::swarm::host::backup_data::{Look, Site, Standing};
use crate::live::swarm::remote_command::Stream;
use crate::report::console;

const GO_ON: &str = "correct that, and run the same command again; nothing that was there is lost";
/// Between the tries to start a plain container, whose network may not have reached the node yet.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(8)];

/// A backup's data, of which each file is checked once before it is used.
pub struct Source {
    pub data: Data,
    checked: Mutex<BTreeSet<String>>,
}

impl Source {
    pub fn new(data: Data) -> Self {
        Self { data, checked: Mutex::default() }
    }

    /// Each is a node of the backup with one of its items. Returns what is wrong with them.
    pub fn check<'i>(
        &self,
        fleet: &Fleet,
        items: impl Iterator<Item = (&'i String, &'i DataItem)>,
    ) -> Result<Vec<Problem>, Fault> {
        let (work, mut files) = (Work::new(fleet, false), Vec::new());
        for (node, item) in items {
            let file = self.data.index.file(node, item).transpose()?;
            files.extend(
                file.filter(|it| !locked(&self.checked).contains(&it.name))
                    .map(|it| (node, item, it)),
            );
        }
        let outcomes =
            work.side_by_side("checking the backup's data", files, |(node, item, file)| {
                work.finish(async { Ok(()) })?;
                let outcome = self.data.check(node, item, file);
                locked(&self.checked).extend(outcome.is_ok().then(|| file.name.clone()));
                work.bytes.fetch_add(file.bytes, std::sync::atomic::Ordering::Relaxed);
                Ok(outcome.err())
            })?;
        Ok(outcomes.into_iter().flatten().collect())
    }

    /// The same for every item.
    pub fn check_all(&self, fleet: &Fleet) -> Result<Vec<Problem>, Fault> {
        self.check(fleet, self.data.index.items().filter(|(_, item)| item.stored_with.is_none()))
    }
}

pub fn restore(fleet: &Fleet, source: &Source, restoring: &Restoring) -> Result<(), Fault> {
    if matches!(restoring.step, RestoreStep::Stage | RestoreStep::LoadDumps) {
        let items = restoring
            .loads
            .iter()
            .flat_map(|(old, it)| it.items.iter().map(move |item| (old, item)));
        source.check(fleet, items)?.into_iter().next().map_or(Ok(()), Err)?;
    }
    let work = Work::new(fleet, true);
    let done = work.side_by_side(&restoring.to_string(), &restoring.loads, |(old, load)| {
        let lacking = || backup_file::unusable(format!("it holds no data of {old}"));
        let index = source.data.index.nodes.get(old).ok_or_else(lacking)?;
        let (docker, look) = work.finish(async {
            let docker = fleet.docker(&load.to).await?;
            let look = docker.shell().look_at(&[], false).await?;
            Ok((docker.under(&fleet.permit), look))
        })?;
        let it =
            Restorer { work: &work, data: &source.data, restoring, old, index, load, docker, look };
        match restoring.step {
            RestoreStep::Stage => work.finish(it.stage()),
            RestoreStep::Place => work.finish(it.place()),
            RestoreStep::LoadDumps => it.load_dumps(),
            // One node's failure must not keep another's containers from being made.
            RestoreStep::MakeContainers => return Ok(work.finish(it.make_containers())),
            RestoreStep::TakeBack => work.finish(it.take_back()),
        }
        .map(Ok)
    })?;
    done.into_iter().collect()
}

/// Restores one node of the backup on one host.
pub(super) struct Restorer<'a> {
    pub work: &'a Work<'a>,
    data: &'a Data,
    restoring: &'a Restoring,
    old: &'a str,
    pub index: &'a NodeIndex,
    pub load: &'a Load,
    pub docker: Docker,
    pub look: Look,
}

impl Restorer<'_> {
    pub fn items(&self, kind: DataKind) -> impl Iterator<Item = &DataItem> {
        self.load.items.iter().filter(move |item| item.kind == kind)
    }

    fn archived(&self) -> impl Iterator<Item = &DataItem> {
        self.load.items.iter().filter(|item| item.is_archived())
    }

    fn file(&self, item: &DataItem) -> Result<&StoredFile, Problem> {
        let lacking = || backup_file::unusable(format!("it has no file for the {item}"));
        self.data.index.file(self.old, item).ok_or_else(lacking)?
    }

    pub fn definition(&self, key: &str) -> Result<&Value, Problem> {
        let lacking =
            || backup_file::unusable(format!("its index does not define {}", one_line(key)));
        self.index.definitions.get(key).ok_or_else(lacking)
    }

    /// What a name gets for the copy that was there before.
    fn suffix(&self) -> String {
        format!(".before-{}", plain_name(&self.restoring.operation))
    }

    /// The host's note of the plain containers that this restore has stopped.
    fn note(&self) -> String {
        format!("stopped-{}", plain_name(&self.restoring.operation))
    }

    /// A volume that is not there has none.
    pub async fn site(&self, item: &DataItem) -> Result<Option<Site>, Fault> {
        let id =
            format!("{:.24}", checksum(format!("{}/{}", self.restoring.operation, item.key())));
        if item.kind == DataKind::Bind {
            return Ok(Some(Site { id, path: item.name.clone(), volume: String::new() }));
        }
        let Some((definition, path)) = self.docker.volume(&item.name).await? else {
            return Ok(None);
        };
        let is_dockers = definition["Options"].as_object().is_none_or(|options| options.is_empty());
        if definition["Driver"] != "local"
            || (!is_dockers && path.ends_with("/_data"))
            || !backup_file::is_plain_path(&path)
        {
            let message = format!(
                "the {item} on {} has a driver or a device that swarmctl cannot fill",
                self.load.to
            );
            return Err(Cause::LocalData
                .problem(message, "remove that volume, and run the same command again")
                .into());
        }
        Ok(Some(Site {
            id,
            path,
            volume: if is_dockers { item.name.clone() } else { String::new() },
        }))
    }

    /// Sends the item's file to a script on the host, which `start` opens.
    pub async fn send(
        &self,
        what: &str,
        item: &DataItem,
        start: impl Future<Output = std::io::Result<Stream>>,
    ) -> Result<String, Fault> {
        let file = self.file(item)?;
        let open = || -> std::io::Result<Box<dyn Read>> {
            let compressed = self.data.open(file)?;
            Ok(if self.look.has_zstd {
                compressed
            } else {
                Box::new(backup_file::decompressing(compressed)?)
            })
        };
        let source = open().map_err(files::problem("read", &self.data.folder.join(&file.name)))?;
        let sent = async { self.work.send(source, start.await?).await };
        sent.await
            .map_err(|error| failed(&format!("{what} the {item}"), &self.load.to, &error, GO_ON))
    }

    async fn stage(&self) -> Result<(), Fault> {
        let (shell, to) = (self.docker.shell(), &self.load.to);
        let engine_id = self.docker.setup().await?.1.engine_id;
        let is_same_server = self.index.machine.is_some()
            && self.index.machine == copy::machine(&self.look, engine_id);
        for image in self.items(DataKind::Image) {
            if !self.docker.has_image(&image.name).await? {
                self.send("load", image, shell.feed_docker(&self.look, &["load", "--quiet"]))
                    .await?;
            }
        }
        for volume in self.items(DataKind::Volume) {
            self.docker.create_volume(self.definition(&volume.key())?).await?;
        }
        for item in self.archived() {
            let (Some(site), file) = (self.site(item).await?, self.file(item)?) else { continue };
            // A file system that keeps no time of birth gives 0, and inodes repeat.
            let is_same = |identity: &str| {
                is_same_server || (identity == file.identity && !identity.ends_with(".0"))
            };
            match shell.standing(&site).await? {
                Standing::Staged | Standing::Restored => continue,
                Standing::Occupied(identity)
                    if !self.restoring.replaces_newer && is_same(&identity) =>
                {
                    console::note(format!("        {to}: the {item} has survived, and is kept"));
                    continue;
                }
                Standing::Occupied(_) | Standing::Vacant => {}
            }
            let warnings =
                self.send("restore", item, shell.stage(&self.look, &site, item.bytes)).await?;
            shell.confirm_staged(&site).await?;
            if !warnings.is_empty() {
                console::warn(format!(
                    "restoring the {item} on {to}: {}",
                    one_line(&listed(warnings.lines()))
                ));
            }
            console::note(format!("        {to}: the {item} has arrived"));
        }
        Ok(())
    }

    async fn place(&self) -> Result<(), Fault> {
        let (shell, to) = (self.docker.shell(), &self.load.to);
        for item in self.archived() {
            let gone = || {
                let message = format!("the copy of the {item} that was sent to {to} is gone");
                Cause::LocalData
                    .problem(message, "end this with `swarmctl abort`, and restore it again")
            };
            let site = self.site(item).await?.ok_or_else(gone)?;
            match shell.standing(&site).await? {
                Standing::Staged => self.swap_in(item, &site).await?,
                // The run that placed it may have been killed before it named the earlier copy.
                Standing::Restored => {}
                Standing::Occupied(_) if !self.restoring.replaces_newer => continue,
                Standing::Occupied(_) | Standing::Vacant => return Err(gone().into()),
            }
            if let Some(name) = shell.kept_as(&site, &self.suffix()).await? {
                console::warn(format!(
                    "what the {item} held on {to} is kept as {}; delete it once all is well",
                    one_line(&name)
                ));
            }
        }
        Ok(())
    }

    async fn swap_in(&self, item: &DataItem, site: &Site) -> Result<(), Fault> {
        let users = self.docker.containers_mounting(&site.path, &item.name).await?;
        if let Some(task) = users.iter().find(|it| it.is_task) {
            let (to, user) = (&self.load.to, &task.user);
            let message = format!("the {item} on {to} is still mounted by a task of {user}");
            let hint = "scale that service to 0, and run the same command again";
            return Err(Cause::LocalData.problem(message, hint).transient());
        }
        let ids: Vec<_> = users.iter().map(|it| it.id.as_str()).collect();
        let is_file = self.file(item)?.is_file;
        self.docker.shell().place(site, is_file, &self.suffix(), &self.note(), &ids).await
    }

    async fn take_back(&self) -> Result<(), Fault> {
        self.remove_loader().await?;
        for item in self.archived() {
            if let Some(site) = self.site(item).await? {
                self.docker.shell().take_back(&site, &self.suffix()).await?;
            }
        }
        self.docker.shell().start_noted(&self.note()).await
    }

    /// One may need another, so the oldest goes first. A failure does not hold up the rest.
    async fn make_containers(&self) -> Result<(), Fault> {
        let mut outcome = self.docker.shell().start_noted(&self.note()).await;
        let definition = |item| Ok((self.definition(&DataItem::key(item))?, item));
        let mut containers =
            self.items(DataKind::Container).map(definition).collect::<Result<Vec<_>, Problem>>()?;
        containers.sort_by_key(|(definition, _)| definition["Created"].as_str());
        let all: Vec<_> = self.index.definitions.values().collect();
        for (definition, item) in containers {
            let (networks, runs) = (&self.index.networks, item.is_running);
            let make = || self.docker.restore_container(definition, &all, networks, runs);
            let mut made = make().await;
            for pause in PAUSES {
                if made.as_ref().is_err_and(|fault| fault.retry_after.is_some()) {
                    tokio::time::sleep(pause).await;
                    made = make().await;
                }
            }
            if let Err(fault) = &made {
                console::warn(format!("the {item} is not back: {}", fault.problem.message));
            }
            outcome = outcome.and(made);
        }
        // The comparison at the end names what does not run, and how to start it.
        outcome.map_err(|fault| fault.problem.permanent())
    }
}
