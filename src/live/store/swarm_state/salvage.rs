//! Making a sole manager's damaged Raft log anew, from its snapshot and the entries that follow it.

use std::collections::BTreeSet;

use crypto_secretbox::XSalsa20Poly1305;
use prost::Message;
use swarmctl_core::text::one_line;

use super::history::{Change, History};
use super::wire::{
    ENTRY, HARD_STATE, HardState, MEMBERSHIP_CHANGE, METADATA, Position, SNAPSHOT, SnapshotFile,
    log_file,
};
use super::{CERTIFICATE, SwarmFolder};
use crate::live::store::certificate;

const FIRST_LOG: &str = "swarm/raft/wal-v3-encrypted/0000000000000000-0000000000000000.wal";

impl SwarmFolder {
    /// Returns what is lost. `damaged_after` is the index of the last entry before the damage,
    /// unless that is only a last record that was half written.
    pub(super) fn salvage(
        &mut self,
        keys: &[XSalsa20Poly1305],
        damaged_after: Option<u64>,
    ) -> Result<Vec<String>, String> {
        let (history, own) = (History::read(self, keys), self.text(CERTIFICATE));
        let is_trusted = history.authority().keys.iter().any(|key| key.has_signed(&own));
        let seat = certificate::holder(&own).and_then(|(id, _)| history.member(&id));
        let changes_seats = history.cut_off.iter().any(|it| it.entry.kind == MEMBERSHIP_CHANGE);
        let seat = seat.filter(|_| is_trusted && !changes_seats).ok_or(
            "its Raft log is damaged, and what comes before the damage lacks the swarm's present \
             CA or managers",
        )?;

        let ((term, commit), start) = (history.position(), history.start());
        let newest_term = history.cut_off.iter().map(|it| it.entry.term).fold(term, u64::max);
        let head = [
            (METADATA, seat.encode_to_vec()),
            (SNAPSHOT, Position { term: start.0, index: start.1 }.encode_to_vec()),
        ];
        let entries = history.kept.iter().map(|it| (ENTRY, it.entry.encode_to_vec()));
        let state = (HARD_STATE, HardState { term: newest_term, vote: 0, commit }.encode_to_vec());
        let is_damaged =
            |path: &str, file: &[u8]| path.ends_with(".snap") && SnapshotFile::read(file).is_err();
        self.0.retain(|path, file| !path.contains(".wal") && !is_damaged(path, file));
        self.0.insert(FIRST_LOG.into(), log_file(head.into_iter().chain(entries).chain([state])));

        let actions = history.cut_off.iter().flat_map(Change::actions);
        let subjects: BTreeSet<_> = actions.filter_map(|it| it.subject()).collect();
        let is_unclear =
            !history.cut_off.is_empty() || damaged_after.is_some_and(|it| it >= commit);
        let unreadable = is_unclear.then(|| "whatever the damaged part held".to_owned());
        let named = subjects.iter().map(|it| format!("the later changes to {}", one_line(it)));
        Ok(named.chain(unreadable).collect())
    }
}
