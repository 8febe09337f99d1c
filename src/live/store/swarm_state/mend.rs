//! Changing a node's swarm folder so that Docker starts on it, and finds the swarm.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use swarmctl_core::cluster::addresses::DEFAULT_LISTEN;
use swarmctl_core::cluster::{NodeId, Role};
use swarmctl_core::plan::protocol::MendOutlook;
use swarmctl_core::plan::record::Mend;

use super::raft_log::Rewriter;
use super::{ADDRESSES, Authority, CERTIFICATE, MANAGERS, SwarmFolder};
use crate::live::store::{certificate, node_key};

/// A certificate must outlast the restore, until Docker has renewed it.
const MARGIN: SignedDuration = SignedDuration::from_mins(20);

type Managers = BTreeMap<NodeId, SocketAddr>;

#[derive(Serialize, Deserialize)]
struct Peer {
    node_id: NodeId,
    addr: SocketAddr,
}

/// Reads state.json.
pub fn known_managers(text: &str) -> Option<Managers> {
    let peers: Vec<Peer> = serde_json::from_str(text).ok()?;
    Some(peers.into_iter().map(|it| (it.node_id, it.addr)).collect())
}

/// The flag's address is an IP, with or without a port.
fn moved(flag: &str, moves: &BTreeMap<IpAddr, IpAddr>) -> Option<String> {
    match flag.parse::<SocketAddr>() {
        Ok(old) => Some(SocketAddr::new(*moves.get(&old.ip())?, old.port()).to_string()),
        Err(_) => Some(moves.get(&flag.parse().ok()?)?.to_string()),
    }
}

impl SwarmFolder {
    pub fn is_expiring(&self, now: Timestamp) -> bool {
        certificate::validity(&self.text(CERTIFICATE))
            .is_some_and(|(_, until)| until < now + MARGIN)
    }

    /// A node that was removed or demoted must not get its rights back.
    pub fn renew(&mut self, authority: &Authority, now: Timestamp) -> Result<(), String> {
        let old = self.text(CERTIFICATE);
        let new = authority.keys.iter().find_map(|key| key.renew(&old, now)).ok_or(
            "its certificate has expired, and no Raft log has the key that signed it, as with an \
             external CA or after a rotation",
        )?;
        let is_owed = certificate::holder(&old).is_some_and(|(id, role)| {
            authority.nodes.get(&id).is_some_and(|it| *it == role || role == Role::Worker)
        });
        if !is_owed {
            return Err(
                "its certificate has expired, and it has since been removed or demoted".into()
            );
        }
        self.0.insert(CERTIFICATE.into(), new.into());
        Ok(())
    }

    /// `authority` is given if the certificate is to be renewed.
    pub fn mend(
        &mut self,
        mend: &Mend,
        unlocked_key: &str,
        authority: Option<&Authority>,
        now: Timestamp,
    ) -> Result<MendOutlook, String> {
        let mut outlook = MendOutlook::default();
        let (id, _) =
            certificate::holder(&self.text(CERTIFICATE)).ok_or("its certificate cannot be read")?;
        let in_log = self.mend_log(mend, unlocked_key, &mut outlook)?;
        if let Some(authority) = authority {
            self.renew(authority, now)?;
            outlook.changes.push("renew its certificate".into());
        }
        let own =
            mend.moves.iter().map(|(old, new)| format!("change its address from {old} to {new}"));
        outlook.changes.extend(own);

        let stored = known_managers(&self.text(MANAGERS));
        let by_default = mend
            .managers
            .iter()
            .map(|(id, ip)| (id.clone(), SocketAddr::new(*ip, DEFAULT_LISTEN.port())));
        let guess = by_default.map(|(id, at)| (id.clone(), in_log.get(&id).copied().unwrap_or(at)));
        let own_seat = in_log.get_key_value(&id).map(|(id, at)| (id.clone(), *at));
        let before = stored.clone().unwrap_or_else(|| guess.chain(own_seat).collect());
        let (mut after, mut moves) = (before.clone(), mend.moves.clone());
        for (id, at) in &mut after {
            let new = mend.managers.get(id).copied().unwrap_or(at.ip());
            moves.extend((new != at.ip()).then_some((at.ip(), new)));
            at.set_ip(new);
        }
        let is_stale = |(other, at): (&NodeId, &SocketAddr)| {
            (*other != id || mend.moves.is_empty())
                && mend.managers.get(other).is_some_and(|new| *new != at.ip())
        };
        if before.iter().chain(&in_log).any(is_stale) {
            outlook.changes.push("tell it the managers' new addresses".into());
        }
        if stored.is_none() && !after.is_empty() {
            outlook.changes.push("write state.json anew".into());
        }
        let peers = after.iter().map(|(id, addr)| Peer { node_id: id.clone(), addr: *addr });
        self.0.insert(MANAGERS.into(), json!(Vec::from_iter(peers)).to_string().into());

        let mut flags = self.json(ADDRESSES).as_object().cloned().unwrap_or_default();
        for (name, value) in &mut flags {
            // Two nodes may have swapped their addresses.
            let moves = if name == "RemoteAddr" { &moves } else { &mend.moves };
            if let Some(new) = value.as_str().and_then(|flag| moved(flag, moves)) {
                *value = new.into();
            }
        }
        if flags.is_empty() {
            let port = after.get(&id).unwrap_or(&DEFAULT_LISTEN).port();
            flags.insert(
                "ListenAddr".into(),
                SocketAddr::new(DEFAULT_LISTEN.ip(), port).to_string().into(),
            );
            // Docker takes the local address from its route to this one.
            let other = after.iter().min_by_key(|(other, _)| **other == id).map(|(_, at)| at);
            flags.extend(other.map(|at| ("RemoteAddr".into(), at.to_string().into())));
            flags.extend(after.get(&id).map(|at| ("AdvertiseAddr".into(), at.to_string().into())));
            outlook.changes.push("write docker-state.json anew".into());
        }
        self.0.insert(ADDRESSES.into(), Value::from(flags).to_string().into());
        Ok(outlook)
    }

    /// Returns the members' addresses as they were.
    fn mend_log(
        &mut self,
        mend: &Mend,
        unlocked_key: &str,
        outlook: &mut MendOutlook,
    ) -> Result<Managers, String> {
        let keys = node_key::log_keys(unlocked_key);
        let mut rewriter = Rewriter::new(&keys, &mend.managers);
        let damage = self.rewrite(&mut rewriter).err();
        match damage {
            Some(why) if !mend.may_cut_log => return Err(why),
            None if !(mend.may_cut_log && rewriter.has_torn_end) => return Ok(rewriter.found),
            _ => {}
        }
        outlook.losses = self.salvage(&keys, damage.map(|_| rewriter.last_index))?;
        outlook.changes.push(match outlook.losses.is_empty() {
            true => {
                "write its Raft log anew, without the damaged part, which holds no change".into()
            }
            false => "cut its Raft log at the damage".into(),
        });
        let mut rewriter = Rewriter::new(&keys, &mend.managers);
        self.rewrite(&mut rewriter).map(|()| rewriter.found)
    }
}
