//! Reading `terraform show -json`. It holds private keys, so nothing here quotes its input.

use std::collections::HashMap;

use serde_json::Value;

use crate::cluster::{HostKey, Machine, Machines};
use crate::config::Config;
use crate::plan::guard::{Change, Verb};

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn gather<'a>(module: &'a Value, resources: &mut HashMap<&'a str, &'a Value>) {
    let current = items(&module["resources"]).filter(|resource| resource["deposed_key"].is_null());
    resources
        .extend(current.filter_map(|resource| Some((resource["address"].as_str()?, resource))));
    items(&module["child_modules"]).for_each(|child| gather(child, resources));
}

/// The key resource wins over an output, which a targeted apply can leave stale.
pub fn machines(config: &Config, state: &Value) -> Machines {
    let mut resources = HashMap::new();
    gather(&state["values"]["root_module"], &mut resources);
    let attribute = |address: &str, name: &str| match &resources.get(address)?["values"][name] {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let from_outputs = |entry: &str| {
        config.terraform.key_outputs.iter().find_map(|output| {
            state["values"]["outputs"][output]["value"][entry]
                .as_str()
                .map(str::to_owned)
        })
    };
    let machines = config.nodes.iter().map(|(name, node)| {
        let host = node
            .host
            .clone()
            .or_else(|| attribute(&node.server, &config.terraform.address_attribute));
        let key = attribute(&node.key, "public_key_openssh")
            .or_else(|| from_outputs(name))
            .or_else(|| from_outputs(host.as_ref()?));
        let machine = Machine {
            server_id: attribute(&node.server, "id"),
            is_tainted: resources
                .get(node.server.as_str())
                .is_some_and(|server| server["tainted"] == true),
            key_id: attribute(&node.key, "id"),
            key: key.as_deref().and_then(HostKey::parse),
            host,
        };
        (name.clone(), machine)
    });
    machines.collect()
}

pub fn changes(plan: &Value) -> Vec<Change> {
    let changes = items(&plan["resource_changes"]).filter_map(|resource| {
        let actions: Vec<_> = items(&resource["change"]["actions"])
            .filter_map(Value::as_str)
            .collect();
        let action = match actions[..] {
            _ if resource["change"]["importing"].is_object() => Verb::Other("import".into()),
            ["no-op" | "read"] => return None,
            ["create"] => Verb::Create,
            ["update"] => Verb::Update,
            ["delete", "create"] | ["create", "delete"] => Verb::Replace,
            ["delete"] if resource["deposed"].is_string() => Verb::DeleteDeposed,
            ["delete"] => Verb::Delete,
            _ => Verb::Other(actions.join("+")),
        };
        Some(Change {
            address: resource["address"].as_str().unwrap_or_default().to_owned(),
            action,
        })
    });
    changes.collect()
}
