//! Checking a manager's Raft log and snapshots, and changing the members' addresses in them.
//!
//! Docker takes those addresses from there for ever, whatever a force is told (moby#34306).

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use crypto_secretbox::XSalsa20Poly1305;
use prost::Message;
use swarmctl_core::cluster::NodeId;
use swarmctl_core::cluster::addresses::DEFAULT_LISTEN;

use super::nodes::pause_within;
use super::wire::{
    CHECKSUM, ENTRY, Entry, MEMBERSHIP_CHANGE, METADATA, Member, MembershipChange, Outcome, Record,
    SNAPSHOT, Sealed, SnapshotFile, SwarmSnapshot, decode, next_frame, put_frame,
};

/// The field numbers that lead to the nodes: a request's actions, and a snapshot's store.
const NODES_OF_CHANGE: [u32; 2] = [2, 2];
const NODES_OF_SNAPSHOT: [u32; 2] = [3, 1];

/// A damaged length makes a frame take in the records that follow it.
fn holds_a_record(frame: &[u8]) -> bool {
    let starts_at = |offset: usize| {
        let record = next_frame(&mut &frame[offset..]).and_then(|it| decode::<Record>(it).ok());
        record.is_some_and(|it| (METADATA..=SNAPSHOT).contains(&it.kind))
    };
    (0..frame.len()).step_by(8).any(starts_at)
}

/// The node ID of the manager that has written this log file.
pub fn node_id(file: &[u8]) -> Option<String> {
    let mut rest = file;
    let mut records = std::iter::from_fn(|| decode::<Record>(next_frame(&mut rest)?).ok());
    Some(decode::<Member>(&records.find(|record| record.kind == METADATA)?.data).ok()?.node_id)
}

pub struct Rewriter<'a> {
    keys: &'a [XSalsa20Poly1305],
    addresses: &'a BTreeMap<NodeId, IpAddr>,
    /// The checksum runs on from one log file to the next.
    crc: Option<u32>,
    /// The last address that each member had, before any change.
    pub found: BTreeMap<NodeId, SocketAddr>,
    /// The index of the last entry that was whole.
    pub last_index: u64,
    pub has_torn_end: bool,
    /// These nodes become paused wherever they are Active.
    pub paused: BTreeSet<NodeId>,
}

impl<'a> Rewriter<'a> {
    pub fn new(keys: &'a [XSalsa20Poly1305], addresses: &'a BTreeMap<NodeId, IpAddr>) -> Self {
        let found = BTreeMap::new();
        Self {
            keys,
            addresses,
            crc: None,
            found,
            last_index: 0,
            has_torn_end: false,
            paused: BTreeSet::new(),
        }
    }

    /// Call it for each file in the order of their names.
    pub fn log(&mut self, file: &[u8]) -> Outcome<Vec<u8>> {
        let (mut rest, mut rewritten, mut crc_as_read) = (file, Vec::new(), 0);
        while let Some(frame) = next_frame(&mut rest) {
            let is_whole = |it: &Record| {
                // The checksum does not cover the kind.
                let is_known = (METADATA..=SNAPSHOT).contains(&it.kind);
                it.kind == CHECKSUM
                    || (is_known && it.crc == crc32c::crc32c_append(crc_as_read, &it.data))
            };
            let Some(mut record) = decode(frame).ok().filter(is_whole) else {
                // The last record may have been half written. Raft had not acknowledged it.
                // A whole one that only has a wrong length is followed by zeros too.
                let written = frame.iter().rposition(|byte| *byte != 0).map_or(0, |at| at + 1);
                let has_wrong_length = (written..written + 8).any(|end| {
                    frame.get(..end).and_then(|it| decode(it).ok()).is_some_and(|it| is_whole(&it))
                });
                if frame.ends_with(&[0; 8]) && !has_wrong_length && !holds_a_record(frame) {
                    self.has_torn_end = true;
                    break;
                }
                return Err("a record does not match its checksum");
            };
            crc_as_read = record.crc;
            if record.kind == ENTRY {
                self.entry(&mut record.data)?;
            }
            record.crc = crc32c::crc32c_append(self.crc.unwrap_or(record.crc), &record.data);
            self.crc = Some(record.crc);
            put_frame(&mut rewritten, &record);
        }
        match rest.iter().all(|byte| *byte == 0) {
            true => Ok(rewritten),
            false => Err("it goes on after a record that is missing or cut short"),
        }
    }

    fn entry(&mut self, bytes: &mut Vec<u8>) -> Outcome<()> {
        let mut entry: Entry = decode(bytes)?;
        self.last_index = entry.index;
        if entry.kind == MEMBERSHIP_CHANGE {
            self.within(&mut entry.data, |change: &mut MembershipChange| {
                change.member.iter_mut().collect()
            })?;
            *bytes = entry.encode_to_vec();
        } else if self.pause(&mut entry.data, &NODES_OF_CHANGE)? {
            *bytes = entry.encode_to_vec();
        }
        Ok(())
    }

    /// Returns whether the sealed payload has changed.
    fn pause(&self, bytes: &mut Vec<u8>, path: &[u32]) -> Outcome<bool> {
        if self.paused.is_empty() {
            return Ok(false);
        }
        let Some((key, mut plain)) = decode::<Sealed>(bytes)?.open(self.keys) else {
            return Ok(false);
        };
        let has_changed = pause_within(&mut plain, path, &self.paused)?;
        if has_changed {
            *bytes = Sealed::seal(key, &plain)?;
        }
        Ok(has_changed)
    }

    pub fn snapshot(&mut self, file: &[u8]) -> Outcome<Vec<u8>> {
        let mut snapshot = SnapshotFile::read(file)?;
        self.within(&mut snapshot.data, |swarm: &mut SwarmSnapshot| {
            swarm.membership.members.iter_mut().collect()
        })?;
        self.pause(&mut snapshot.data, &NODES_OF_SNAPSHOT)?;
        let data = snapshot.encode_to_vec();
        Ok(SnapshotFile { crc: crc32c::crc32c(&data), data }.encode_to_vec())
    }

    /// Opens a payload, changes the addresses among its members, and seals it again. One that no
    /// key opens is from before the keys' last rotation, and Docker does not read it either.
    fn within<M: Message + Default>(
        &mut self,
        bytes: &mut Vec<u8>,
        members: impl Fn(&mut M) -> Vec<&mut Member>,
    ) -> Outcome<()> {
        let Some((key, plain)) = decode::<Sealed>(bytes)?.open(self.keys) else { return Ok(()) };
        let mut message: M = decode(&plain)?;
        for member in members(&mut message) {
            let (id, old) =
                (NodeId(member.node_id.clone()), member.address.parse().unwrap_or(DEFAULT_LISTEN));
            if let Some(new) = self.addresses.get(&id) {
                member.address = SocketAddr::new(*new, old.port()).to_string();
            }
            self.found.insert(id, old);
        }
        *bytes = Sealed::seal(key, &message.encode_to_vec())?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::wire;
    use super::*;

    fn log_file(payloads: &[&[u8]]) -> Vec<u8> {
        let entry =
            |(data, index): (&&[u8], _)| Entry { kind: 0, term: 1, index, data: data.to_vec() };
        wire::log_file(payloads.iter().zip(1..).map(|it| (ENTRY, entry(it).encode_to_vec())))
    }

    #[test]
    fn a_half_written_last_record_is_dropped_and_damage_is_refused() {
        let rewrite =
            |file: &[u8]| Rewriter::new(&[], &BTreeMap::new()).log(&[file, &[0; 64]].concat());
        let (first, whole) = (log_file(&[b"first"]), log_file(&[b"first", &[7; 100]]));
        assert_eq!(rewrite(&whole), Ok(whole.clone()));
        assert_eq!(rewrite(&whole[..whole.len() - 50]), Ok(first.clone()));
        let mut damaged = whole;
        damaged[first.len() - 10] ^= 1;
        assert!(rewrite(&damaged).is_err());
    }

    #[test]
    fn damage_before_the_last_record_never_passes_for_the_end_of_the_log() {
        let payloads: [&[u8]; 3] = [&[7; 30], &[8; 41], &[9; 52]];
        let whole = log_file(&payloads);
        let padded = [&whole[..], &[0; 512]].concat();
        for start in 0..log_file(&payloads[..2]).len() - 8 {
            for (length, byte) in [(1, 0x01), (1, 0xff), (8, 0x00), (8, 0xa5)] {
                let mut damaged = padded.clone();
                damaged[start..start + length].fill(byte);
                if let Ok(kept) = Rewriter::new(&[], &BTreeMap::new()).log(&damaged) {
                    assert_eq!(kept.len(), whole.len(), "{length} times {byte:#x} at {start}");
                }
            }
        }
    }
}
