//! Docker's swarm folder out of a backup, in memory, made fit for a host with another address.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::{Value, json};
use swarmctl_core::cluster::addresses::{DEFAULT_LISTEN, HostNetworks};
use swarmctl_core::problem::{Cause, Problem};

use super::raft_log::{self, Rewriter};
use super::{ANOTHER, damaged};
use crate::live::items;
use crate::live::store::{certificate, node_key};

const KEY: &str = "swarm/certificates/swarm-node.key";
const CERTIFICATE: &str = "swarm/certificates/swarm-node.crt";
const MANAGERS: &str = "swarm/state.json";
const ADDRESSES: &str = "swarm/docker-state.json";

/// The folder's files, by their paths.
#[derive(Clone)]
pub struct SwarmFolder(BTreeMap<String, Vec<u8>>);

fn unusable(why: impl std::fmt::Display) -> Problem {
    Cause::Backup.problem(format!("the backup cannot be restored: {why}"), ANOTHER)
}

impl SwarmFolder {
    pub fn unpack(archive: &[u8]) -> Result<Self, Problem> {
        let read = || {
            let mut files = BTreeMap::new();
            for entry in tar::Archive::new(MultiGzDecoder::new(archive)).entries()? {
                let mut entry = entry?;
                if entry.header().entry_type().is_file() {
                    let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                    entry.read_to_end(files.entry(path).or_default())?;
                }
            }
            Ok(Self(files))
        };
        read().map_err(|error: io::Error| unusable(damaged(error).message))
    }

    pub fn pack(&self) -> Result<Vec<u8>, Problem> {
        let write = || {
            let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
            for (path, bytes) in &self.0 {
                let mut header = tar::Header::new_gnu();
                header.set_size(bytes.len() as u64);
                header.set_mode(0o600);
                header.set_uid(0);
                header.set_gid(0);
                archive.append_data(&mut header, path, &**bytes)?;
            }
            archive.into_inner()?.finish()
        };
        write().map_err(unusable)
    }

    fn text(&self, path: &str) -> String {
        String::from_utf8_lossy(self.0.get(path).map_or(&[], Vec::as_slice)).into_owned()
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap_or_default()
    }

    pub fn node_key(&self) -> String {
        self.text(KEY)
    }

    pub fn set_node_key(&mut self, pem: String) {
        self.0.insert(KEY.into(), pem.into());
    }

    /// Docker does not start on an expired certificate.
    pub fn require_unexpired(&self, now: Timestamp) -> Result<(), Problem> {
        match certificate::validity(&self.text(CERTIFICATE)) {
            Some((_, until)) if until < now => Err(Cause::Backup.problem(
                format!(
                    "the backup cannot be restored: its swarm certificate expired at {until:.0}"
                ),
                "use a newer backup",
            )),
            _ => Ok(()),
        }
    }

    pub fn node_id(&self) -> Option<String> {
        let mut logs = self.0.iter().filter(|(path, _)| path.ends_with(".wal"));
        logs.find_map(|(_, file)| raft_log::node_id(file))
    }

    /// The Raft address that its manager had.
    pub fn address(&self) -> Option<SocketAddr> {
        let (id, managers) = (self.node_id()?, self.json(MANAGERS));
        let own = items(&managers).find(|it| it["node_id"] == id).map(|it| it["addr"].clone());
        own.unwrap_or(self.json(ADDRESSES)["AdvertiseAddr"].take()).as_str()?.parse().ok()
    }

    /// `unlocked_key` is the node's key file without autolock.
    pub fn move_to(
        &mut self,
        ip: IpAddr,
        host: &HostNetworks,
        unlocked_key: &str,
    ) -> Result<(), Problem> {
        let port = self.address().unwrap_or(DEFAULT_LISTEN).port();
        let address = SocketAddr::new(ip, port).to_string();
        let node_id =
            self.node_id().ok_or_else(|| unusable("its Raft log does not say whose it is"))?;
        let mut rewriter =
            Rewriter::new(node_key::log_keys(unlocked_key), node_id.clone(), address.clone());
        for (path, file) in &mut self.0 {
            let rewritten = match path.rsplit_once('.') {
                Some((_, "wal")) => rewriter.log(file),
                Some((_, "snap")) => rewriter.snapshot(file),
                _ => continue,
            };
            *file = rewritten.map_err(|why| unusable(format!("{path} is damaged: {why}")))?;
        }
        if !rewriter.has_found_address {
            return Err(Cause::Backup.problem(
                "the backup cannot be given another address, since its Raft log is in a form that \
                 swarmctl cannot read, as with FIPS",
                "restore it on a server that has its old address",
            ));
        }
        let mut flags = self.json(ADDRESSES).as_object().cloned().unwrap_or_default();
        let data_path =
            flags.get("DataPathAddr").and_then(|it| host.address_near(it.as_str()?.parse().ok()?));
        // Docker finds another by itself, if the advertised one is translated outside the host.
        let local = Some(ip).filter(|ip| ip.is_loopback() || host.address_near(*ip) == Some(*ip));
        let any_address = if ip.is_ipv4() { DEFAULT_LISTEN.ip() } else { IpAddr::from([0u16; 8]) };
        let listen = SocketAddr::new(any_address, port);
        for (flag, value) in [
            ("AdvertiseAddr", address.clone()),
            ("ListenAddr", listen.to_string()),
            ("DataPathAddr", data_path.map(|it| it.to_string()).unwrap_or_default()),
            ("LocalAddr", local.map(|it| it.to_string()).unwrap_or_default()),
            ("RemoteAddr", String::new()),
        ] {
            flags.insert(flag.into(), value.into());
        }
        self.0.insert(ADDRESSES.into(), json!(flags).to_string().into());
        let managers = json!([{ "node_id": node_id, "addr": address }]);
        self.0.insert(MANAGERS.into(), managers.to_string().into());
        Ok(())
    }
}
