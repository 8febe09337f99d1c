//! Docker's swarm folder in memory, out of a backup or from a host.

mod history;
mod mend;
mod nodes;
mod raft_log;
mod salvage;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
pub use history::Authority;
use history::History;
pub use mend::known_managers;
use raft_log::Rewriter;
use serde_json::{Value, json};
use swarmctl_core::cluster::addresses::{DEFAULT_LISTEN, HostNetworks};
use swarmctl_core::cluster::{Node, NodeId, NodeState};
use swarmctl_core::config::is_plain_name;

use super::{node_key, private_tar};
use crate::live::items;

const KEY: &str = "swarm/certificates/swarm-node.key";
const CERTIFICATE: &str = "swarm/certificates/swarm-node.crt";
const MANAGERS: &str = "swarm/state.json";
const ADDRESSES: &str = "swarm/docker-state.json";

/// The folder's files, by their paths. Each error says why the folder is of no use.
#[derive(Clone, Default)]
pub struct SwarmFolder(BTreeMap<String, Vec<u8>>);

impl SwarmFolder {
    pub fn unpack(archive: &[u8]) -> Result<Self, String> {
        let read = || {
            let mut files = BTreeMap::new();
            for entry in tar::Archive::new(MultiGzDecoder::new(archive)).entries()? {
                let mut entry = entry?;
                // A backup's index holds secrets that no host needs.
                if entry.header().entry_type().is_file()
                    && entry.path_bytes().starts_with(b"swarm/")
                {
                    let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                    entry.read_to_end(files.entry(path).or_default())?;
                }
            }
            Ok(Self(files))
        };
        read().map_err(|error: io::Error| format!("it is truncated or damaged ({error})"))
    }

    pub fn pack(&self) -> Result<Vec<u8>, String> {
        let write = || {
            let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
            for (path, bytes) in &self.0 {
                private_tar::append(&mut archive, path, bytes)?;
            }
            archive.into_inner()?.finish()
        };
        write().map_err(|error| error.to_string())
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

    fn files<'a>(&'a self, ending: &'a str) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(path, _)| path.ends_with(ending)).map(|(_, file)| &**file)
    }

    /// What its Raft log knows of the CA and the nodes.
    pub fn authority(&self, unlocked_key: &str) -> Authority {
        History::read(self, &node_key::log_keys(unlocked_key)).authority()
    }

    /// The nodes that its Raft log lists. Of several records with one name, it gives the one in use.
    pub fn nodes(&self, unlocked_key: &str) -> Vec<Node> {
        let history = History::read(self, &node_key::log_keys(unlocked_key));
        let mut nodes: Vec<_> = history.nodes().filter(|it| is_plain_name(&it.hostname)).collect();
        let own = self.node_id();
        nodes.sort_by_key(|it| (own.as_ref() == Some(&it.id.0), it.state == NodeState::Ready));
        let by_name: BTreeMap<_, _> =
            nodes.into_iter().map(|it| (it.hostname.clone(), it)).collect();
        by_name.into_values().collect()
    }

    /// A paused node gets no task, so the restored swarm starts nothing until it is told to.
    pub fn pause(&mut self, nodes: &BTreeSet<NodeId>, unlocked_key: &str) -> Result<(), String> {
        let (keys, no_moves) = (node_key::log_keys(unlocked_key), BTreeMap::new());
        let mut rewriter = Rewriter::new(&keys, &no_moves);
        rewriter.paused.clone_from(nodes);
        self.rewrite(&mut rewriter)
    }

    /// Checks each of Raft's files, and gives the members their new addresses. Nothing changes
    /// unless all are sound.
    fn rewrite(&mut self, rewriter: &mut Rewriter) -> Result<(), String> {
        let mut rewritten = Vec::new();
        // The snapshots sort before the log, as they come before it.
        for (path, file) in &self.0 {
            let file = match path.rsplit_once('.') {
                Some((_, "wal")) => rewriter.log(file),
                Some((_, "snap")) => rewriter.snapshot(file),
                _ => continue,
            };
            rewritten
                .push((path.clone(), file.map_err(|why| format!("{path} is damaged: {why}"))?));
        }
        self.0.extend(rewritten);
        Ok(())
    }

    pub fn node_id(&self) -> Option<String> {
        self.files(".wal").find_map(raft_log::node_id)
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
    ) -> Result<(), String> {
        let port = self.address().unwrap_or(DEFAULT_LISTEN).port();
        let address = SocketAddr::new(ip, port).to_string();
        let node_id = NodeId(self.node_id().ok_or("its Raft log does not say whose it is")?);
        let (keys, own) = (node_key::log_keys(unlocked_key), [(node_id.clone(), ip)].into());
        let mut rewriter = Rewriter::new(&keys, &own);
        self.rewrite(&mut rewriter)?;
        if !rewriter.found.contains_key(&node_id) {
            return Err(
                "its Raft log is in a form that swarmctl cannot read, as with FIPS, so it \
                        needs a server with its old address"
                    .into(),
            );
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
