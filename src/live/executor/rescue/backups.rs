//! Storing a backup, proving it, and opening one for a restore.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use swarmctl_core::plan::protocol::{Catalogue, DataItem, NodePlan, Restoring};
use swarmctl_core::plan::record::{BackupFile, Goal, GoalState, Operation};
use swarmctl_core::problem::{Cause, Fault, Problem, swarmctl};
use swarmctl_core::run::{Request, lock};

use super::Rescue;
use crate::live::Executor;
use crate::live::data::{self, Copied, Source};
use crate::live::store::backup_file::{self, Backup, Data, Written};
use crate::live::store::journal::Journal;
use crate::report::console;

#[derive(Default)]
pub struct Backups {
    /// The nodes' data for the backup that is being taken.
    copied: Option<Copied>,
    unproven: Option<Unproven>,
    /// The backup that this process has written last.
    pub written: Option<BackupFile>,
    /// Whether that one has its final name.
    pub is_accepted: bool,
    /// The backup that is being restored.
    opened: Option<(Arc<Backup>, Option<Source>)>,
}

/// A backup that awaits its rehearsal.
struct Unproven {
    node: String,
    file: Written,
    archive: Vec<u8>,
    data: Option<Data>,
}

impl Rescue {
    pub fn copy_data(&mut self, nodes: &BTreeMap<String, NodePlan>) -> Result<(), Fault> {
        // An earlier try's folder goes first, since it has the same name.
        self.backups.copied = None;
        self.backups.copied = Some(data::copy(&self.fleet, nodes)?);
        Ok(())
    }

    pub fn has_copied_data(&self) -> bool {
        self.backups.copied.is_some()
    }

    pub fn fetch_copy(
        &mut self,
        node: &str,
        id: &str,
        awaits_rehearsal: bool,
    ) -> Result<(), Fault> {
        let archive = self.fleet.on_shell(node, async |shell| shell.fetch_cold_copy(id).await)?;
        let copied = self.backups.copied.as_ref().map(|it| (&it.workshop, &it.index));
        let (file, data) = Written::new(&self.fleet.config, id, &archive, copied)?;
        (self.backups.copied, self.backups.written) = (None, Some(file.described()));
        if !awaits_rehearsal {
            return self.accept(&file);
        }
        self.backups.unproven = Some(Unproven { node: node.into(), file, archive, data });
        Ok(())
    }

    pub fn rehearse_fetched(&mut self) -> Result<(), Fault> {
        let Unproven { node, file, archive, data } =
            self.backups.unproven.take().ok_or_else(|| {
                Cause::Backup
                    .problem("this run has fetched no backup", swarmctl!("backup --rehearse"))
            })?;
        let rehearsal = self.rehearse(&node, &archive, data).map_err(|problem| {
            let kept = format!("the backup is kept as {}", file.path.display());
            Problem { message: format!("{}; {kept}", problem.message), ..problem }
        })?;
        console::note(rehearsal.text());
        self.accept(&file)
    }

    fn accept(&mut self, file: &Written) -> Result<(), Fault> {
        console::note(format!("Stored {}", file.accept()?.display()));
        self.backups.is_accepted = true;
        Ok(())
    }

    /// The command line has opened it already, so the record's path to it need not hold here.
    pub fn use_backup(&mut self, backup: Arc<Backup>) {
        let source = backup.data.clone().map(Source::new);
        self.backups.opened = Some((backup, source));
    }

    pub fn opened(&mut self, file: &BackupFile) -> Result<&(Arc<Backup>, Option<Source>), Problem> {
        if self.backups.opened.as_ref().is_none_or(|(it, _)| it.file.sha256 != file.sha256) {
            let again = "run the command that began this again, with --from-backup and --identity";
            let mut backup = backup_file::open(&file.path, file.identity.as_deref());
            if backup.as_ref().is_ok_and(|it| it.file.sha256 != file.sha256) {
                let message =
                    format!("{} is not the backup that this began with", file.path.display());
                backup = Err(Cause::Backup.problem(message, again));
            }
            let mut backup = backup.map_err(|problem| problem.with_hint(again))?;
            backup.exclude(&file.excluded)?;
            self.use_backup(Arc::new(backup));
        }
        Ok(self.backups.opened.as_ref().expect("it has just been set"))
    }

    pub fn catalogue(&mut self, file: &BackupFile) -> Result<Catalogue, Problem> {
        let nodes = self.backup_nodes.clone();
        let (backup, _) = self.opened(file)?;
        let data = backup.data.iter().flat_map(|it| &it.index.nodes);
        let data = data.map(|(name, node)| (name.clone(), node.data.clone())).collect();
        Ok(Catalogue { source: backup.manifest.node.clone(), nodes, data })
    }

    /// What is wrong with the files of these items, which are given by node and key.
    pub fn damage(
        &mut self,
        file: &BackupFile,
        keys: &BTreeMap<String, BTreeSet<String>>,
    ) -> Result<Vec<Problem>, Fault> {
        let fleet = self.fleet.clone();
        let (_, Some(source)) = self.opened(file)? else { return Ok(Vec::new()) };
        let is_asked = |(node, item): &(&String, &DataItem)| {
            keys.get(*node).is_some_and(|it| it.contains(&item.key()))
        };
        source.check(&fleet, source.data.index.items().filter(is_asked))
    }

    pub fn restore_data(&mut self, restoring: &Restoring) -> Result<(), Fault> {
        let fleet = self.fleet.clone();
        let (_, source) = self.opened(&restoring.backup)?;
        let source =
            source.as_ref().ok_or_else(|| backup_file::unusable("it holds no data".into()))?;
        data::restore(&fleet, source, restoring)
    }
}

impl Executor {
    /// Adds a rehearsal to this machine's journal, and to the swarm's history if the lock is free.
    pub fn remember_rehearsal(
        &self,
        request: &Request,
        file: BackupFile,
        failure: Option<&Problem>,
    ) {
        let operation = Operation {
            id: format!("{}-rehearsal", request.id),
            state: GoalState::new(Goal::Backup),
            operator: request.holder.operator.clone(),
            reason: request.reason.clone(),
            tool_version: env!("CARGO_PKG_VERSION").into(),
            started_at: request.holder.since,
            stopped_by: failure.into_iter().cloned().collect(),
            rehearsed: Some(file),
            ..Operation::default()
        };
        let event = if failure.is_some() { "stopped" } else { "finished" };
        match Journal::open(&self.config) {
            Ok(mut journal) => journal.append(&operation, event, operation.title()),
            Err(problem) => console::warn(problem.message),
        }
        self.fleet.observe(self.config.managers(), None);
        lock::remember_if_free(&*self.fleet, &operation, false);
    }
}
