//! Changing a manager's own address in its Raft log and snapshots.
//!
//! Docker takes that address from there for ever, whatever a force is told (moby#34306). The
//! formats are etcd's write-ahead log and snapshot, with Swarm's encryption around each payload.

use crypto_secretbox::XSalsa20Poly1305;
use crypto_secretbox::aead::{Aead, AeadCore, OsRng};
use prost::Message;

const METADATA: i64 = 1;
const ENTRY: i64 = 2;
const CHECKSUM: i64 = 4;
const SNAPSHOT: i64 = 5;
const MEMBERSHIP_CHANGE: i32 = 1;
const LENGTH_BITS: u32 = 56;

/// Each has every field of the original, so that none is lost. Those that stay are opaque.
macro_rules! messages {
    ($($name:ident { $($field:ident: $kind:ty = [$($attribute:tt)+],)+ })+) => {$(
        #[derive(Message)]
        struct $name { $(#[prost($($attribute)+)] $field: $kind,)+ }
    )+};
}

messages! {
    Record {
        kind: i64 = [int64, required, tag = "1"],
        crc: u32 = [uint32, required, tag = "2"],
        data: Vec<u8> = [bytes = "vec", tag = "3"],
    }
    Entry {
        kind: i32 = [int32, required, tag = "1"],
        term: u64 = [uint64, required, tag = "2"],
        index: u64 = [uint64, required, tag = "3"],
        data: Vec<u8> = [bytes = "vec", tag = "4"],
    }
    MembershipChange {
        id: u64 = [uint64, required, tag = "1"],
        kind: i32 = [int32, required, tag = "2"],
        raft_id: u64 = [uint64, required, tag = "3"],
        member: Option<Member> = [message, optional, tag = "4"],
    }
    Member {
        raft_id: u64 = [uint64, tag = "1"],
        node_id: String = [string, tag = "2"],
        address: String = [string, tag = "3"],
        status: Vec<u8> = [bytes = "vec", tag = "4"],
    }
    Sealed {
        algorithm: i32 = [int32, tag = "1"],
        data: Vec<u8> = [bytes = "vec", tag = "2"],
        nonce: Vec<u8> = [bytes = "vec", tag = "3"],
    }
    SnapshotFile {
        crc: u32 = [uint32, required, tag = "1"],
        data: Vec<u8> = [bytes = "vec", tag = "2"],
    }
    Snapshot {
        data: Vec<u8> = [bytes = "vec", tag = "1"],
        metadata: Vec<u8> = [bytes = "vec", tag = "2"],
    }
    SwarmSnapshot {
        version: i32 = [int32, tag = "1"],
        membership: Membership = [message, required, tag = "2"],
        store: Vec<u8> = [bytes = "vec", tag = "3"],
    }
    Membership {
        members: Vec<Member> = [message, repeated, tag = "1"],
        removed: Vec<u64> = [uint64, repeated, packed = "false", tag = "2"],
    }
}

type Outcome<T> = Result<T, &'static str>;

fn decode<M: Message + Default>(bytes: &[u8]) -> Outcome<M> {
    M::decode(bytes).or(Err("a record is malformed"))
}

/// Takes the next record's bytes off `rest`. The file ends in zeros.
fn next_frame<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (header, after) = rest.split_first_chunk()?;
    let header = Some(u64::from_le_bytes(*header)).filter(|header| *header != 0)?;
    let length = usize::try_from(header & ((1 << LENGTH_BITS) - 1)).ok()?;
    *rest = after.get(length.next_multiple_of(8)..).unwrap_or_default();
    Some(after.get(..length).unwrap_or(after))
}

/// A damaged length makes a frame take in the records that follow it.
fn holds_a_record(frame: &[u8]) -> bool {
    let starts_at = |offset: usize| {
        let record = next_frame(&mut &frame[offset..]).and_then(|it| decode::<Record>(it).ok());
        record.is_some_and(|it| (METADATA..=SNAPSHOT).contains(&it.kind))
    };
    (0..frame.len()).step_by(8).any(starts_at)
}

fn put_frame(file: &mut Vec<u8>, record: &Record) {
    let bytes = record.encode_to_vec();
    let padding = bytes.len().next_multiple_of(8) - bytes.len();
    let flag = if padding == 0 { 0 } else { (0x80 | padding as u64) << LENGTH_BITS };
    file.extend((bytes.len() as u64 | flag).to_le_bytes());
    file.extend(bytes);
    file.resize(file.len() + padding, 0);
}

/// The node ID of the manager that has written this log file.
pub fn node_id(file: &[u8]) -> Option<String> {
    let mut rest = file;
    let mut records = std::iter::from_fn(|| decode::<Record>(next_frame(&mut rest)?).ok());
    Some(decode::<Member>(&records.find(|record| record.kind == METADATA)?.data).ok()?.node_id)
}

pub struct Rewriter {
    keys: Vec<XSalsa20Poly1305>,
    node_id: String,
    address: String,
    /// The checksum runs on from one log file to the next.
    crc: Option<u32>,
    pub has_found_address: bool,
}

impl Rewriter {
    pub fn new(keys: Vec<XSalsa20Poly1305>, node_id: String, address: String) -> Self {
        Self { keys, node_id, address, crc: None, has_found_address: false }
    }

    /// Call it for each file in the order of their names.
    pub fn log(&mut self, file: &[u8]) -> Outcome<Vec<u8>> {
        let (mut rest, mut rewritten, mut crc_as_read) = (file, Vec::new(), 0);
        while let Some(frame) = next_frame(&mut rest) {
            let is_whole = |it: &Record| {
                it.kind == CHECKSUM || it.crc == crc32c::crc32c_append(crc_as_read, &it.data)
            };
            let Some(mut record) = decode(frame).ok().filter(is_whole) else {
                // The last record may have been half written. Raft had not acknowledged it.
                if frame.ends_with(&[0]) && !holds_a_record(frame) {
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
        if entry.kind == MEMBERSHIP_CHANGE {
            self.within(&mut entry.data, |change: &mut MembershipChange| {
                change.member.iter_mut().collect()
            })?;
            *bytes = entry.encode_to_vec();
        }
        Ok(())
    }

    pub fn snapshot(&mut self, file: &[u8]) -> Outcome<Vec<u8>> {
        let SnapshotFile { crc, data } = decode(file)?;
        if crc != crc32c::crc32c(&data) {
            return Err("it does not match its checksum");
        }
        let mut snapshot: Snapshot = decode(&data)?;
        self.within(&mut snapshot.data, |swarm: &mut SwarmSnapshot| {
            swarm.membership.members.iter_mut().collect()
        })?;
        let data = snapshot.encode_to_vec();
        Ok(SnapshotFile { crc: crc32c::crc32c(&data), data }.encode_to_vec())
    }

    /// Opens a payload, changes our address among its members, and seals it again. One that no key
    /// opens is from before the keys' last rotation, and Docker does not read it either.
    fn within<M: Message + Default>(
        &mut self,
        bytes: &mut Vec<u8>,
        members: impl Fn(&mut M) -> Vec<&mut Member>,
    ) -> Outcome<()> {
        let sealed: Sealed = decode(bytes)?;
        let Ok(nonce) = <[u8; 24]>::try_from(sealed.nonce) else { return Ok(()) };
        let open =
            |key| Some((key, XSalsa20Poly1305::decrypt(key, &nonce.into(), &*sealed.data).ok()?));
        let Some((key, plain)) = self.keys.iter().find_map(open) else { return Ok(()) };
        let mut message: M = decode(&plain)?;
        for member in members(&mut message).into_iter().filter(|it| it.node_id == self.node_id) {
            member.address.clone_from(&self.address);
            self.has_found_address = true;
        }
        let nonce = XSalsa20Poly1305::generate_nonce(OsRng);
        let data =
            key.encrypt(&nonce, &*message.encode_to_vec()).or(Err("a record is too large"))?;
        *bytes =
            Sealed { algorithm: sealed.algorithm, data, nonce: nonce.to_vec() }.encode_to_vec();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_file(payloads: &[&[u8]]) -> Vec<u8> {
        let (mut file, mut crc) = (Vec::new(), 0);
        put_frame(&mut file, &Record { kind: CHECKSUM, crc, data: Vec::new() });
        for (payload, index) in payloads.iter().zip(1..) {
            let data = Entry { kind: 0, term: 1, index, data: payload.to_vec() }.encode_to_vec();
            crc = crc32c::crc32c_append(crc, &data);
            put_frame(&mut file, &Record { kind: ENTRY, crc, data });
        }
        file
    }

    #[test]
    fn a_half_written_last_record_is_dropped_and_damage_is_refused() {
        let rewrite = |file: &[u8]| {
            Rewriter::new(Vec::new(), "a".into(), "b".into()).log(&[file, &[0; 64]].concat())
        };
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
                if let Ok(kept) = Rewriter::new(Vec::new(), "a".into(), "b".into()).log(&damaged) {
                    assert_eq!(kept.len(), whole.len(), "{length} times {byte:#x} at {start}");
                }
            }
        }
    }
}
