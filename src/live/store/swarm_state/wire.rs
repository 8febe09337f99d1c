//! The formats of Raft's files: etcd's write-ahead log and snapshot, with Swarm's encryption around
//! each payload.

use crypto_secretbox::XSalsa20Poly1305;
use crypto_secretbox::aead::{Aead, AeadCore, OsRng};
use prost::Message;

pub const METADATA: i64 = 1;
pub const ENTRY: i64 = 2;
pub const HARD_STATE: i64 = 3;
pub const CHECKSUM: i64 = 4;
pub const SNAPSHOT: i64 = 5;
pub const MEMBERSHIP_CHANGE: i32 = 1;
const LENGTH_BITS: u32 = 56;

macro_rules! messages {
    ($($name:ident { $($field:ident: $kind:ty = [$($attribute:tt)+],)+ })+) => {$(
        #[derive(Clone, prost::Message)]
        pub struct $name { $(#[prost($($attribute)+)] pub $field: $kind,)+ }
    )+};
}
pub(super) use messages;

// Each has every field of the original, so that none is lost. Those that stay are opaque.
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
    Position {
        index: u64 = [uint64, required, tag = "1"],
        term: u64 = [uint64, required, tag = "2"],
    }
    SnapshotMetadata {
        members: Vec<u8> = [bytes = "vec", tag = "1"],
        index: u64 = [uint64, required, tag = "2"],
        term: u64 = [uint64, required, tag = "3"],
    }
    HardState {
        term: u64 = [uint64, required, tag = "1"],
        vote: u64 = [uint64, required, tag = "2"],
        commit: u64 = [uint64, required, tag = "3"],
    }
    Membership {
        members: Vec<Member> = [message, repeated, tag = "1"],
        removed: Vec<u64> = [uint64, repeated, packed = "false", tag = "2"],
    }
}

pub type Outcome<T> = Result<T, &'static str>;

pub fn decode<M: Message + Default>(bytes: &[u8]) -> Outcome<M> {
    M::decode(bytes).or(Err("a record is malformed"))
}

/// Takes the next record's bytes off `rest`. The file ends in zeros.
pub fn next_frame<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (header, after) = rest.split_first_chunk()?;
    let header = Some(u64::from_le_bytes(*header)).filter(|header| *header != 0)?;
    let length = usize::try_from(header & ((1 << LENGTH_BITS) - 1)).ok()?;
    *rest = after.get(length.next_multiple_of(8)..).unwrap_or_default();
    Some(after.get(..length).unwrap_or(after))
}

pub fn put_frame(file: &mut Vec<u8>, record: &Record) {
    let bytes = record.encode_to_vec();
    let padding = bytes.len().next_multiple_of(8) - bytes.len();
    let flag = if padding == 0 { 0 } else { (0x80 | padding as u64) << LENGTH_BITS };
    file.extend((bytes.len() as u64 | flag).to_le_bytes());
    file.extend(bytes);
    file.resize(file.len() + padding, 0);
}

impl SnapshotFile {
    pub fn read(file: &[u8]) -> Outcome<Snapshot> {
        let Self { crc, data } = decode(file)?;
        if crc == crc32c::crc32c(&data) {
            decode(&data)
        } else {
            Err("it does not match its checksum")
        }
    }
}

impl Sealed {
    /// Returns the key that fits, and the payload. One that no key opens is damaged, or from before
    /// the keys' last rotation.
    pub fn open<'k>(
        &self,
        keys: &'k [XSalsa20Poly1305],
    ) -> Option<(&'k XSalsa20Poly1305, Vec<u8>)> {
        let nonce = <[u8; 24]>::try_from(&*self.nonce).ok()?.into();
        keys.iter().find_map(|key| Some((key, key.decrypt(&nonce, &*self.data).ok()?)))
    }

    pub fn seal(key: &XSalsa20Poly1305, plain: &[u8]) -> Outcome<Vec<u8>> {
        let nonce = XSalsa20Poly1305::generate_nonce(OsRng);
        let data = key.encrypt(&nonce, plain).or(Err("a record is too large"))?;
        // The number is that of NaCl's secretbox.
        Ok(Self { algorithm: 1, data, nonce: nonce.to_vec() }.encode_to_vec())
    }
}

/// Makes a whole log file of these kinds of record and their data.
pub fn log_file(records: impl IntoIterator<Item = (i64, Vec<u8>)>) -> Vec<u8> {
    let (mut file, mut crc) = (Vec::new(), 0);
    for (kind, data) in [(CHECKSUM, Vec::new())].into_iter().chain(records) {
        crc = crc32c::crc32c_append(crc, &data);
        put_frame(&mut file, &Record { kind, crc, data });
    }
    file
}
