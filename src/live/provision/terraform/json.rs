//! Reading `terraform show -json`. It holds private keys, so nothing here quotes its input.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use serde_json::Value;
use swarmctl_core::cluster::{HostKey, Machine, Machines, is_host};
use swarmctl_core::config::{Config, Terraform};
use swarmctl_core::plan::record::{Change, Verb};

use super::outputs;
use crate::live::items;

/// What Hetzner, Google, Alibaba, Exoscale, AWS, Proxmox and Scaleway call delete protection.
const PROTECTIONS: [&str; 6] = [
    "delete_protection",
    "deletion_protection",
    "destroy_protected",
    "disable_api_termination",
    "protection",
    "protected",
];

fn gather<'a>(module: &'a Value, resources: &mut HashMap<&'a str, &'a Value>) {
    let current = items(&module["resources"]).filter(|resource| resource["deposed_key"].is_null());
    resources
        .extend(current.filter_map(|resource| Some((resource["address"].as_str()?, resource))));
    items(&module["child_modules"]).for_each(|child| gather(child, resources));
}

/// By address.
pub fn resources(state: &Value) -> HashMap<&str, &Value> {
    let mut resources = HashMap::new();
    gather(&state["values"]["root_module"], &mut resources);
    resources
}

/// `10.0.0.2` of `10.0.0.2/24`.
fn without_prefix(address: &str) -> &str {
    address.split('/').next().unwrap_or(address)
}

fn gather_addresses(value: &Value, addresses: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => {
            addresses.extend(without_prefix(text).parse().ok().as_ref().map(IpAddr::to_string))
        }
        Value::Array(items) => items.iter().for_each(|item| gather_addresses(item, addresses)),
        Value::Object(fields) => {
            fields.values().for_each(|field| gather_addresses(field, addresses))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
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
    let key_outputs: Vec<_> = settings
        .key_outputs
        .iter()
        .map(|output| &state["values"]["outputs"][output]["value"])
        .collect();
    let declared = config.nodes.iter().filter(|(_, node)| node.addresses().next().is_some());
    let machines = declared.map(|(name, node)| {
        let [server, key_resource] =
            [&node.server, &node.key].map(|it| it.as_deref().unwrap_or_default());
        let holder = node.address_resource.as_deref().unwrap_or(server);
        let address = attribute(
            holder,
            node.address_attribute.as_ref().unwrap_or(&settings.address_attribute),
        );
        let address =
            address.map(|text| without_prefix(&text).to_owned()).filter(|text| is_host(text));
        let host = node.host.clone().or(address);
        let mut addresses = BTreeSet::new();
        for resource in [server, holder].iter().filter_map(|address| resources.get(address)) {
            gather_addresses(&resource["values"], &mut addresses);
        }
        let key = public_key(key_resource).or_else(|| {
            let index = resources.get(server).map_or(&Value::Null, |server| &server["index"]);
            let names: Vec<_> =
                [name.as_str()].into_iter().chain(host.as_deref()).chain(index.as_str()).collect();
            outputs::key_of(
                &key_outputs,
                &names,
                index.as_u64().and_then(|index| index.try_into().ok()),
            )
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

/// Of one entry in a plan's `resource_changes`.
pub fn change(resource: &Value) -> Option<Change> {
    let actions: Vec<_> = items(&resource["change"]["actions"]).filter_map(Value::as_str).collect();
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
    Some(Change { address: resource["address"].as_str().unwrap_or_default().to_owned(), action })
}

pub fn changes(plan: &Value) -> Vec<Change> {
    let invocations = items(&plan["action_invocations"]).map(|action| Change {
        address: action["address"].as_str().unwrap_or("action").to_owned(),
        action: Verb::Other("invoke".into()),
    });
    items(&plan["resource_changes"]).filter_map(change).chain(invocations).collect()
}

/// What the plan would destroy against a provider's protection, with the attribute that sets it.
pub fn protected(plan: &Value) -> Vec<(String, String)> {
    let found = items(&plan["resource_changes"]).filter_map(|resource| {
        let change = change(resource).filter(Change::destroys)?;
        let before = &resource["change"]["before"];
        // AWS lifts its protection by itself under `force_destroy`.
        let is_lifted =
            |name: &str| name == "disable_api_termination" && before["force_destroy"] == true;
        let attribute =
            PROTECTIONS.into_iter().find(|name| before[name] == true && !is_lifted(name))?;
        Some((change.address, attribute.to_owned()))
    });
    found.collect()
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

    #[test]
    fn protection_and_actions_are_read_from_a_plan() {
        let resource = |address: &str, actions: &[&str], before: Value| json!({ "address": address, "change": { "actions": actions, "before": before } });
        let plan = json!({
        "resource_changes": [
        resource("hcloud_server.a", &["delete", "create"], json!({ "delete_protection": true })),
        resource("hcloud_server.b", &["update"], json!({ "delete_protection": true })),
        resource("hcloud_server.c", &["delete"], json!({ "delete_protection": false })),
        resource("aws_instance.d", &["delete"], json!({ "disable_api_termination": true })),
        ],
        "action_invocations": [{ "address": "action.hcloud_server_reboot.all" }],
        });
        let found: Vec<_> = protected(&plan).into_iter().map(|(address, _)| address).collect();
        assert_eq!(found, ["hcloud_server.a", "aws_instance.d"]);
        assert_eq!(changes(&plan)[4].to_string(), "invoke action.hcloud_server_reboot.all");
    }
}
