//! A Terraform plan, and what it is aimed at.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::Machine;
use crate::config;
use crate::plan::record::{Change, Identity};

#[derive(Clone, Debug)]
pub struct TerraformPlan {
    pub hash: String,
    pub changes: Vec<Change>,
    /// The node in the state that this plan starts from.
    pub before: Machine,
    /// What the plan would destroy although the provider protects it, and the attribute that says
    /// so.
    pub protected: Vec<(String, String)>,
}

/// A plan without targets. It is only read, and never applied.
#[derive(Clone, Debug, Default)]
pub struct WholePlan {
    pub resources: Vec<PlannedResource>,
    /// The indexes of each block's instances.
    pub instances: BTreeMap<String, BTreeSet<String>>,
    /// The instances that have a provisioner, and do not change.
    pub idle_provisioners: Vec<String>,
    /// For the blocks of those, and each block that changes: those that it depends on, at any
    /// depth.
    pub needs: BTreeMap<String, BTreeSet<String>>,
    pub changes_outputs: bool,
}

#[derive(Clone, Debug)]
pub struct PlannedResource {
    pub change: Change,
    pub has_provisioner: bool,
    /// The attributes whose change forces its replacement.
    pub forced_by: Vec<String>,
}

/// A resource's address, taken apart.
#[derive(Debug, PartialEq, Eq)]
pub struct Address {
    /// The address without its indexes, as in `module.node.hcloud_server.main`.
    pub block: String,
    /// The indexes of its modules and its own, as in `["a"][0]`.
    pub index: String,
}

impl Address {
    pub fn of(text: &str) -> Self {
        let (mut block, mut index) = (String::new(), String::new());
        let (mut in_index, mut in_quotes, mut is_escaped) = (false, false, false);
        for c in text.chars() {
            in_index |= c == '[';
            if in_index { &mut index } else { &mut block }.push(c);
            in_quotes ^= c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            in_index &= in_quotes || c != ']';
        }
        Self { block, index }
    }

    /// The resource's type.
    pub fn kind(&self) -> &str {
        self.block.rsplit('.').nth(1).unwrap_or_default()
    }
}

/// What Terraform has yet to make anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ToReplace {
    pub key: bool,
    pub server: bool,
}

impl ToReplace {
    pub const ALL: Self = Self { key: true, server: true };
    pub const NOTHING: Self = Self { key: false, server: false };
    pub const KEYS: Self = Self { key: true, server: false };

    /// Read from Terraform's state and not from our record, so that no crash rotates a key twice.
    pub fn since(node: &config::Node, outgoing: &Identity, machine: &Machine) -> Self {
        let is_old =
            |id: &Option<String>| id.as_ref().is_none_or(|id| outgoing.more_key_ids.contains(id));
        let is_key_old = machine.key_id.is_none() || machine.key_id == outgoing.key_id;
        let key = node.key.is_some() && (is_key_old || machine.more_key_ids.iter().any(is_old));
        let server = machine.server_id.is_none()
            || machine.server_id == outgoing.server_id
            || machine.is_tainted;
        Self { key, server: server || key }
    }

    pub fn addresses(self, node: &config::Node) -> Vec<&String> {
        let key = node.keys().chain(&node.nonce).filter(|_| self.key && node.key.is_some());
        key.chain(node.server.iter().filter(|_| self.server)).collect()
    }

    pub fn replace_flags(self, node: &config::Node) -> impl Iterator<Item = String> {
        self.addresses(node).into_iter().map(|address| format!("-replace={address}"))
    }

    /// What aims a plan at this, and at nothing outside the node.
    pub fn flags(self, node: &config::Node) -> impl Iterator<Item = String> {
        // A new key may be the trigger of its server's replacement.
        let targets =
            if self == Self::KEYS { self.addresses(node) } else { node.addresses().collect() };
        self.replace_flags(node)
            .chain(targets.into_iter().map(|address| format!("-target={address}")))
    }
}
