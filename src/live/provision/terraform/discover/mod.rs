//! Finding servers, their addresses and their host keys in a state that we know nothing about.

mod attributes;
mod by_key;
mod by_member;
mod host_keys;
mod machine;
mod member;
mod pairing;
mod state;
#[cfg(test)]
mod tests;

use serde_json::Value;
use swarmctl_core::cluster::HostKey;
use swarmctl_core::problem::Fault;

pub use host_keys::Presents;
pub use member::Member;
pub use pairing::{Doubt, LeftOut};

use super::Terraform;
use state::State;

#[derive(Clone, Debug, Default)]
pub struct Server {
    /// The node's host name.
    pub name: String,
    /// What the provider calls it, which may be something else.
    pub provider_name: Option<String>,
    /// The resource's address in Terraform.
    pub address: String,
    pub kind: String,
    pub host: Option<String>,
    /// Where `host` is read from, if it can be read again after a replacement.
    pub address_attribute: Option<String>,
    /// The resource that has that attribute, if it is not the server.
    pub address_resource: Option<String>,
    /// There is none if the server makes its own host keys.
    pub key: Option<String>,
    pub public_key: Option<HostKey>,
    pub more_keys: Vec<String>,
    pub nonce: Option<String>,
    pub companions: Vec<String>,
    /// Volumes that depend on it, and are left out of `companions`.
    pub storage: Vec<String>,
    /// The state has no address for it that could confirm the pairing.
    pub is_paired_by_name_alone: bool,
}

#[derive(Debug, Default)]
pub struct Discovery {
    pub servers: Vec<Server>,
    pub key_outputs: Vec<String>,
    /// The swarm's nodes for which no server was chosen.
    pub left_out: Vec<LeftOut>,
}

impl Discovery {
    fn of(state: &State, servers: Vec<Server>, left_out: Vec<LeftOut>) -> Self {
        let keys = servers.iter().flat_map(|server| &server.public_key);
        Self { key_outputs: state.outputs_with(keys), servers, left_out }
    }
}

/// The servers that depend on a key of their own.
pub fn discover(state: &Value) -> Discovery {
    let state = State::read(state);
    Discovery::of(&state, by_key::servers(&state), Vec::new())
}

fn discover_members(state: &Value, members: &[Member], presents: Presents) -> Discovery {
    let state = State::read(state);
    let (servers, left_out) = by_member::servers(&state, members, presents);
    Discovery::of(&state, servers, left_out)
}

impl Terraform {
    /// The servers of these nodes, whatever their provider.
    pub fn discover_members(
        &self,
        members: &[Member],
        presents: Presents,
    ) -> Result<Discovery, Fault> {
        Ok(discover_members(&self.state()?, members, presents))
    }
}
