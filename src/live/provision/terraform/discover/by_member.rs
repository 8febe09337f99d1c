//! With a swarm to ask: each node's server, and what its table in the config needs.

use std::collections::{HashMap, HashSet};

use super::host_keys::{HostKeys, Presents};
use super::machine::{self, Machine};
use super::member::{Marks, Member};
use super::pairing::{self, LeftOut};
use super::state::{Resource, State};
use super::{Server, by_key};

fn with_address(marks: &Marks, machine: &Machine) -> Server {
    let server = machine.resource;
    let source = marks.addresses().find_map(|ip| Some((ip, machine.source_of(ip)?)));
    let ip = source.map(|(ip, _)| ip).or_else(|| marks.addresses().next());
    let holder = source.map(|(_, (holder, _))| holder.address);
    Server {
        name: marks.member.name.clone(),
        provider_name: server.text("/name").map(Into::into),
        address: server.address.into(),
        kind: server.kind().into(),
        host: ip.map(|ip| ip.to_string()),
        address_attribute: source.map(|(_, (_, path))| path.into()),
        address_resource: holder.filter(|holder| *holder != server.address).map(Into::into),
        is_paired_by_name_alone: machine.addresses.is_empty(),
        ..Server::default()
    }
}

/// `usual` is the same server as `init` finds it without a swarm.
fn with_keys(mut server: Server, keys: &[&Resource], usual: Option<Server>) -> Server {
    let Some((key, more)) = keys.split_first() else { return server };
    let usual = usual.unwrap_or_default();
    // Terraform's keys are published under this address, and CI may lack our way in.
    if usual.address_attribute.is_some() {
        (server.host, server.address_attribute) = (usual.host, usual.address_attribute);
        server.address_resource = None;
    }
    Server {
        key: Some(key.address.into()),
        public_key: key.public_key.clone(),
        more_keys: more.iter().map(|key| key.address.into()).collect(),
        companions: usual.companions,
        storage: usual.storage,
        is_paired_by_name_alone: false,
        ..server
    }
}

/// What has no index may be shared by all.
fn nonces_of<'s>(state: &'s State<'s>, key: &Resource<'s>) -> impl Iterator<Item = &'s str> {
    let nonces = state.needed_by(key, |nonce| nonce.is_nonce_of(key)).into_iter();
    let own = nonces.filter(|nonce| !key.instance.is_empty() && nonce.instance == key.instance);
    own.map(|nonce| nonce.address)
}

pub fn servers<'s>(
    state: &'s State<'s>,
    members: &'s [Member],
    presents: Presents,
) -> (Vec<Server>, Vec<LeftOut>) {
    let (marks, machines) = (Marks::of_all(members), machine::all_in(state));
    let host_keys = HostKeys::new(state, members);
    let (mut pairs, mut left_out) = (Vec::new(), Vec::new());
    for (marks, paired) in marks.iter().zip(pairing::pair(&marks, &machines, &host_keys)) {
        match paired {
            Ok(machine) => pairs.push((marks, machine)),
            Err(doubt) => left_out.push(doubt),
        }
    }
    // A worker may depend on the managers, and so on their keys, so the least dependent choose
    // first.
    pairs.sort_by_key(|(_, machine)| machine.resource.needed_blocks.len());

    let mut usual: HashMap<_, _> =
        by_key::servers(state).into_iter().map(|server| (server.address.clone(), server)).collect();
    let (mut servers, mut claimed) = (Vec::new(), HashSet::new());
    let hosts: Vec<_> = pairs.iter().map(|(marks, machine)| (marks.member, *machine)).collect();
    for ((marks, machine), mut keys) in pairs.into_iter().zip(host_keys.of_all(&hosts, presents)) {
        keys.retain(|key| claimed.insert(key.address));
        let nonce =
            keys.iter().flat_map(|key| nonces_of(state, key)).find(|nonce| claimed.insert(nonce));
        let server = Server { nonce: nonce.map(Into::into), ..with_address(marks, machine) };
        servers.push(with_keys(server, &keys, usual.remove(machine.resource.address)));
    }
    servers.sort_by(|a, b| a.name.cmp(&b.name));
    (servers, left_out)
}
