//! A recovery's record while there is no cluster to keep it: on each host that answers, and here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use swarmctl_core::cluster::Snapshot;
use swarmctl_core::plan::protocol::RecoveryRecords;
use swarmctl_core::plan::record::Operation;
use swarmctl_core::problem::{Cause, Fault, hint, swarmctl};

use super::fleet::Fleet;
use crate::files;
use crate::live::keys::pins::Pins;
use crate::report::console;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Note {
    format: u32,
    written_at: Timestamp,
    operation: Operation,
}

fn parse(place: &str, text: &str) -> Result<Note, Fault> {
    serde_json::from_str::<Note>(text).ok().filter(|note| note.format == FORMAT).ok_or_else(|| {
        let message =
            format!("the record of a recovery on {place} is damaged, or from a newer swarmctl");
        let hint = "upgrade swarmctl; if no recovery is under way, delete recovery.json there";
        Cause::Recovery.problem(message, hint).permanent()
    })
}

fn answering(snapshot: &Snapshot) -> impl Iterator<Item = &String> {
    snapshot.hosts.iter().filter(|(_, status)| status.presents_pinned_key()).map(|(name, _)| name)
}

pub struct RecoveryNotes {
    fleet: Arc<Fleet>,
    /// The texts that this process started from, or wrote.
    known: Option<BTreeSet<String>>,
}

impl RecoveryNotes {
    pub fn new(fleet: Arc<Fleet>) -> Self {
        Self { fleet, known: None }
    }

    fn local_record(&self) -> PathBuf {
        self.fleet.config.state_dir.join("recovery.json")
    }

    pub fn read(&mut self, pins: &Pins) -> Result<RecoveryRecords, Fault> {
        let snapshot = self.fleet.last_snapshot();
        let mut texts =
            BTreeMap::from([("this machine", files::read_if_present(&self.local_record())?)]);
        for name in answering(&snapshot) {
            let text =
                self.fleet.on_shell(name, async |shell| shell.read_recovery_record().await)?;
            texts.insert(name, text.unwrap_or_default());
        }
        self.known.get_or_insert_with(|| texts.values().cloned().collect());
        let notes = texts
            .iter()
            .filter(|(_, text)| !text.trim().is_empty())
            .map(|(place, text)| parse(place, text));
        let mut notes = notes.collect::<Result<Vec<_>, _>>()?;
        notes.sort_by_key(|note| std::cmp::Reverse(note.written_at));
        let mut ids = BTreeSet::new();
        notes.retain(|note| ids.insert(note.operation.id.clone()));
        let pinned = pins.iter().map(|(name, pin)| (name.clone(), pin.key.fingerprint.clone()));
        // A server that is off can only be told from its successor by its pin.
        let Fleet { config, runtime, connector, .. } = &*self.fleet;
        let own = config.nodes.keys().filter(|name| config.makes_own_keys(name));
        let in_files = own.filter_map(|name| {
            Some((name.clone(), runtime.block_on(connector.pinned_key(name))?.1))
        });
        let proven = answering(&snapshot)
            .filter_map(|name| Some((name.clone(), self.fleet.proven_key(name)?)));
        Ok(RecoveryRecords {
            operations: notes.into_iter().map(|note| note.operation).collect(),
            fingerprints: proven.chain(in_files).chain(pinned).collect(),
        })
    }

    /// The survivor must take it. The other copies serve if the survivor dies too.
    pub fn write(&mut self, operation: &Operation) -> Result<(), Fault> {
        let Some(recovery) = operation.recovery() else {
            return Ok(());
        };
        let note =
            Note { format: FORMAT, written_at: Timestamp::now(), operation: operation.clone() };
        let text = serde_json::json!(note).to_string();
        let snapshot = self.fleet.last_snapshot();
        let known = self.known.get_or_insert_default();
        known.insert(text.clone());
        // The last writer wins, and the other stops before its next step.
        for name in answering(&snapshot) {
            let found = self.fleet.on_shell(name, async |shell| shell.read_recovery_record().await);
            if found.ok().flatten().is_some_and(|text| !known.contains(&text)) {
                let message = format!(
                    "another `dr` has changed the record on {name}, so this one has stopped"
                );
                let hint = hint!("agree on who runs it, then: {}", swarmctl!("dr"));
                return Err(Cause::Lock.problem(message, hint).permanent());
            }
        }
        let write = |name: &str| {
            self.fleet.on_shell(name, async |shell| shell.write_recovery_record(&text).await)
        };
        if !recovery.is_from_backup() {
            write(&recovery.survivor)?;
        }
        let others = answering(&snapshot)
            .filter(|name| recovery.is_from_backup() || **name != recovery.survivor);
        for fault in others.filter_map(|name| write(name).err()) {
            tracing::debug!("{}", fault.problem.message);
        }
        if let Err(problem) = files::store(&self.local_record(), &text) {
            console::warn(&problem.message);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_and_a_newer_one_is_refused() {
        let stored = include_str!("../../../tests/stored/recovery-1.json");
        let recovery = parse("a host", stored)
            .ok()
            .and_then(|note| note.operation.recovery().cloned())
            .unwrap();
        assert!(recovery.lost.contains_key("manager-3"));
        assert!(parse("a host", &stored.replace(r#""format":1"#, r#""format":2"#)).is_err());
    }
}
