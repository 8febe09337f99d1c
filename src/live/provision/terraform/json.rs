//! Reading a state from `terraform show -json`. It holds private keys, so nothing here quotes its input.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use serde_json::Value;
use swarmctl_core::cluster::{HostKey, Machine, Machines, is_host};
use swarmctl_core::config::{Config, Terraform};

use super::outputs;
use crate::live::items;

fn gather<'a>(module: &'a Value, resources: &mut HashMap<&'a str, &'a Value>) {
    let current = items(&module["resources"]).filter(|resource| resource["deposed_key"].is_null());
    resources
        .extend(current.filter_map(|resource| Some((resource["address"].as_str()?, resource))));
    items(&module["child_modules"]).for_each(|child| gather(child, resources));
}

/// The state's resources, by their addresses.
pub fn resources(state: &Value) -> HashMap<&str, &Value> {
    let mut resources = HashMap::new();
    gather(&state["values"]["root_module"], &mut resources);
    resources
}

/// Calls `visit` with each string and number, and the keys and positions that lead to it.
pub fn walk(value: &Value, path: &mut Vec<String>, visit: &mut impl FnMut(&[String], &str)) {
    let mut below = |step: String, value: &Value| {
        path.push(step);
        walk(value, path, visit);
        path.pop();
    };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, it)| below(key.clone(), it)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, it)| below(at.to_string(), it));
        }
        Value::String(text) if !text.is_empty() => visit(path, text),
        Value::Number(number) => visit(path, &number.to_string()),
        Value::String(_) | Value::Bool(_) | Value::Null => {}
    }
}

/// `10.0.0.2` of `10.0.0.2/24`.
fn without_prefix(address: &str) -> &str {
    address.split('/').next().unwrap_or(address)
}

/// The key resource wins over an output, which a targeted apply can leave stale.
pub fn machines(config: &Config, settings: &Terraform, state: &Value) -> Machines {
    let resources = resources(state);
    let attribute = |address: &str, path: &str| {
        let pointer = format!("/values/{}", path.replace(['.', '['], "/").replace(']', ""));
        match resources.get(address)?.pointer(&pointer)? {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    };
    let public_key = |address: &str| HostKey::parse(&attribute(address, "public_key_openssh")?);
    let values = &state["values"]["outputs"];
    let key_outputs: Vec<_> = settings.key_outputs.iter().map(|it| &values[it]["value"]).collect();
    let declared = config.nodes.iter().filter(|(_, node)| node.addresses().next().is_some());
    let machines = declared.map(|(name, node)| {
        let [server, key_resource] =
            [&node.server, &node.key].map(|it| it.as_deref().unwrap_or_default());
        let holder = node.address_resource.as_deref().unwrap_or(server);
        let path = node.address_attribute.as_ref().unwrap_or(&settings.address_attribute);
        let address = attribute(holder, path);
        let address =
            address.map(|text| without_prefix(&text).to_owned()).filter(|text| is_host(text));
        let host = node.host.clone().or(address);
        let mut addresses = BTreeSet::new();
        for resource in [server, holder].iter().filter_map(|address| resources.get(address)) {
            walk(&resource["values"], &mut Vec::new(), &mut |_, text| {
                addresses.extend(without_prefix(text).parse().ok().as_ref().map(IpAddr::to_string));
            });
        }
        let key = public_key(key_resource).or_else(|| {
            let index = resources.get(server).map_or(&Value::Null, |server| &server["index"]);
            let names: Vec<_> =
                [name.as_str()].into_iter().chain(host.as_deref()).chain(index.as_str()).collect();
            let position = index.as_u64().and_then(|index| index.try_into().ok());
            outputs::key_of(&key_outputs, &names, position)
        });
        let machine = Machine {
            server_id: attribute(server, "id"),
            is_tainted: resources.get(server).is_some_and(|server| server["tainted"] == true),
            key_id: attribute(key_resource, "id"),
            key: key.filter(|_| node.key.is_some()),
            more_key_ids: node.more_keys.iter().map(|key| attribute(key, "id")).collect(),
            more_keys: node.more_keys.iter().filter_map(|key| public_key(key)).collect(),
            host,
            addresses,
        };
        (name.clone(), machine)
    });
    machines.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::outputs::tests::key;
    use super::*;

    #[test]
    fn a_stale_output_loses_to_the_key_resource() {
        let config = Config::parse(
            "version = 1\ncluster.id = 'c'\ngithub.repository = 'a/b'\nterraform = {}
             nodes.m1 = { role = 'manager', server = 'module.s.server[0]', key = 'module.s.key[0]' \
             }
             nodes.m2 = { role = 'manager', host = 'm2.example', server = 'server', key = 'opaque' \
             }",
        )
        .unwrap();
        let state = json!({ "values": {
            "outputs": { "manager_host_keys": { "value": { "10.0.0.1": key(1), "m2.example": key(2) + " comment\n" } } },
            "root_module": { "child_modules": [{ "resources": [
                { "address": "module.s.server[0]", "values": { "id": 42, "ipv4_address": "10.0.0.1" } },
                { "address": "module.s.key[0]", "values": { "public_key_openssh": key(3) + "\n" } },
            ] }] },
        } });
        let machines = machines(&config, &Terraform::default(), &state);
        let found = |name: &str| {
            (machines[name].host.clone().unwrap(), machines[name].key.clone().unwrap().openssh)
        };
        assert_eq!(found("m1"), ("10.0.0.1".into(), key(3)));
        assert_eq!(found("m2"), ("m2.example".into(), key(2)));
        assert_eq!(machines["m1"].server_id.as_deref(), Some("42"));
    }
}
