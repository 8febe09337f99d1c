//! The state's resources and outputs, indexed for discovery.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;
use swarmctl_core::cluster::HostKey;
use swarmctl_core::plan::protocol::Address;

use super::super::{json, outputs};
use crate::live::items;

static INDEX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\[(\d+|"(\\.|[^"\\])*")\]"#).expect("the pattern is constant"));

pub struct Resource<'a> {
    pub address: &'a str,
    /// The address without its indexes, and those indexes.
    pub block: String,
    pub instance: Vec<&'a str>,
    /// Terraform records the blocks that a resource depends on at any depth, and no instances.
    pub needed_blocks: HashSet<String>,
    pub public_key: Option<HostKey>,
    value: &'a Value,
}

impl<'a> Resource<'a> {
    fn new(address: &'a str, value: &'a Value) -> Self {
        let needed = items(&value["depends_on"]).filter_map(Value::as_str);
        Self {
            address,
            block: Address::of(address).block,
            instance: INDEX.find_iter(address).map(|found| found.as_str()).collect(),
            needed_blocks: needed.map(|it| Address::of(it).block).collect(),
            public_key: value["values"]["public_key_openssh"].as_str().and_then(HostKey::parse),
            value,
        }
    }

    pub fn kind(&self) -> &'a str {
        self.value["type"].as_str().unwrap_or_default()
    }

    pub fn values(&self) -> &'a Value {
        &self.value["values"]
    }

    pub fn text(&self, pointer: &str) -> Option<&'a str> {
        self.values().pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn needs(&self, other: &Self) -> bool {
        self.needed_blocks.contains(&other.block)
    }

    pub fn is_nonce_of(&self, key: &Self) -> bool {
        self.kind().starts_with("random_") && key.needs(self)
    }
}

pub struct State<'a> {
    /// They are in the order of their addresses, and data sources are left out.
    pub resources: Vec<Resource<'a>>,
    /// Positions in `resources`, by block.
    blocks: HashMap<String, Vec<usize>>,
    /// Each output, with the host keys in it.
    outputs: Vec<(&'a String, Vec<outputs::OutputKey>)>,
    /// By key, the names and addresses that the outputs file it under.
    filed_under: HashMap<String, Vec<String>>,
}

impl<'a> State<'a> {
    pub fn read(state: &'a Value) -> Self {
        let mut resources: Vec<_> = json::resources(state)
            .into_iter()
            .filter(|(_, value)| value["mode"] != "data")
            .map(|(address, value)| Resource::new(address, value))
            .collect();
        resources.sort_by_key(|resource| resource.address);
        let mut blocks = HashMap::<_, Vec<_>>::new();
        for (position, resource) in resources.iter().enumerate() {
            blocks.entry(resource.block.clone()).or_default().push(position);
        }

        let outputs: Vec<_> = (state["values"]["outputs"].as_object().into_iter().flatten())
            .map(|(name, output)| (name, outputs::entries(&output["value"])))
            .collect();
        let mut filed_under = HashMap::<_, Vec<_>>::new();
        for entry in outputs.iter().flat_map(|(_, entries)| entries) {
            filed_under.entry(entry.key.openssh.clone()).or_default().extend(entry.names.clone());
        }
        Self { resources, blocks, outputs, filed_under }
    }

    /// Every instance of the blocks that `resource` depends on and `is_wanted` accepts, in order.
    pub fn needed_by(
        &self,
        resource: &Resource<'a>,
        is_wanted: impl Fn(&Resource) -> bool,
    ) -> Vec<&Resource<'a>> {
        let blocks = resource.needed_blocks.iter().filter_map(|block| self.blocks.get(block));
        let mut blocks: Vec<_> = blocks.filter(|it| is_wanted(&self.resources[it[0]])).collect();
        blocks.sort_by_key(|block| block[0]);
        blocks.into_iter().flatten().map(|position| &self.resources[*position]).collect()
    }

    /// The names and addresses that the outputs file this key under.
    pub fn names_of(&self, key: &Resource) -> std::slice::Iter<'_, String> {
        let names = key.public_key.as_ref().and_then(|key| self.filed_under.get(&key.openssh));
        names.map(Vec::as_slice).unwrap_or_default().iter()
    }

    /// The names of the outputs that hold any of these keys.
    pub fn outputs_with<'k>(&self, keys: impl Iterator<Item = &'k HostKey>) -> Vec<String> {
        let keys: HashSet<_> = keys.map(|key| &key.openssh).collect();
        let holds_one = |entry: &outputs::OutputKey| keys.contains(&entry.key.openssh);
        let outputs = self.outputs.iter().filter(|(_, entries)| entries.iter().any(holds_one));
        outputs.map(|(name, _)| (*name).clone()).collect()
    }
}
