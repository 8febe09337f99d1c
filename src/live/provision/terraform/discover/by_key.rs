//! Without a swarm to ask: the servers that depend on a key of their own, and their companions.
//!
//! A wrong pairing is caught: the host must then present that key, and the plan must pass the
//! guard.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use swarmctl_core::cluster::is_host;
use swarmctl_core::plan::guards::dependents;
use swarmctl_core::plan::protocol::Address;

use super::Server;
use super::state::{Resource, State};

const ADDRESS_ATTRIBUTES: [&str; 7] = [
    "ipv4_address",
    "public_ip",
    "access_ip_v4",
    "ip_address",
    "main_ip",
    "default_ip_address",
    "private_ip",
];
const SERVER_WORDS: [&str; 7] =
    ["_server", "_instance", "_droplet", "_machine", "_vm", "_container", "_vm_qemu"];

fn is_server(resource: &Resource) -> bool {
    SERVER_WORDS.iter().any(|word| resource.kind().ends_with(word))
}

/// A companion may be replaced with its server, which data must not be. An attached disk counts
/// too, since nobody looks at a companion again.
fn may_hold_data(resource: &Resource) -> bool {
    dependents::may_hold_data(&Address::of(resource.address))
        || ["_volume", "_disk"].iter().any(|word| resource.kind().ends_with(word))
}

fn name_and_host(server: &Resource) -> Server {
    let name = ["/hostname", "/name", "/tags/Name", "/label"]
        .into_iter()
        .find_map(|at| server.text(at).filter(|name| is_host(name)));
    let attribute =
        ADDRESS_ATTRIBUTES.into_iter().find(|name| server.text(&format!("/{name}")).is_some());
    let nested = ["/network_data/0/ip_address", "/network_interface/0/access_config/0/nat_ip"];
    let host = match attribute {
        Some(name) => server.text(&format!("/{name}")),
        None => nested.into_iter().find_map(|at| server.text(at)),
    };
    Server {
        name: name.unwrap_or_default().into(),
        provider_name: server.text("/name").map(Into::into),
        address: server.address.into(),
        kind: server.kind().into(),
        host: host.filter(|host| is_host(host)).map(Into::into),
        address_attribute: attribute.map(Into::into),
        ..Server::default()
    }
}

pub fn servers(state: &State) -> Vec<Server> {
    let mut instances = BTreeMap::<_, Vec<_>>::new();
    for resource in &state.resources {
        instances.entry(&resource.instance).or_default().push(resource);
    }

    let mut found = Vec::new();
    for (instance, kin) in instances {
        // A worker may depend on the managers, and so on their keys, so the least dependent choose
        // first.
        let mut servers: Vec<_> = kin.iter().filter(|resource| is_server(resource)).collect();
        servers.sort_by_key(|server| server.needed_blocks.len());
        let all_keys: Vec<_> = kin.iter().filter(|key| key.public_key.is_some()).collect();
        // What has no index may be shared by all.
        let own: Vec<_> =
            kin.iter().filter(|other| !instance.is_empty() && !is_server(other)).collect();
        let mut claimed = BTreeSet::new();
        for resource in &servers {
            let mut server = name_and_host(resource);
            let is_confirmed = |key: &Resource| {
                let mut names = state.names_of(key);
                names.any(|name| *name == server.name || Some(name) == server.host.as_ref())
            };
            let keys =
                all_keys.iter().filter(|key| resource.needs(key) && !claimed.contains(key.address));
            let Some(key) = keys.max_by_key(|key| (is_confirmed(key), key.block.contains("host")))
            else {
                continue;
            };
            let nonce =
                own.iter().find(|nonce| nonce.is_nonce_of(key) && !claimed.contains(nonce.address));
            let address = state.names_of(key).find(|name| name.parse::<IpAddr>().is_ok());
            server.host = server.host.or(address.cloned());
            server.key = Some(key.address.into());
            server.public_key = key.public_key.clone();
            server.nonce = nonce.map(|nonce| nonce.address.into());
            for other in own.iter().filter(|other| other.public_key.is_none()) {
                let owner = servers.iter().rfind(|server| other.needs(server));
                if owner.is_some_and(|owner| owner.address == resource.address) {
                    match may_hold_data(other) {
                        true => server.storage.push(other.address.into()),
                        false => server.companions.push(other.address.into()),
                    }
                }
            }
            claimed.extend([key.address].into_iter().chain(nonce.map(|nonce| nonce.address)));
            found.push(server);
        }
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::tests::{key, resource};
    use super::super::{Server, discover};

    fn pairs(resources: Vec<Value>) -> Vec<String> {
        let found = discover(
            &json!({ "values": { "root_module": { "child_modules": [{ "resources": resources }] } } }),
        );
        let line = |it: &Server| {
            let key = it.key.as_ref().unwrap();
            format!("{} {key} {:?} {:?} {:?}", it.name, it.host, it.nonce, it.companions)
        };
        found.servers.iter().map(line).collect()
    }

    #[test]
    fn a_worker_that_depends_on_the_managers_keeps_its_own_key_and_no_volume_is_a_companion() {
        let shared = ["tls_private_key.deploy", "random_id.nonce", "tls_private_key.m"];
        let of_workers = [&shared[..], &["tls_private_key.w", "hcloud_server.m"]].concat();
        let found = pairs(vec![
            resource("random_id.nonce", &[], json!({})),
            resource("tls_private_key.deploy", &[], json!({ "public_key_openssh": key(9) })),
            resource(
                "tls_private_key.m[0]",
                &["random_id.nonce"],
                json!({ "public_key_openssh": key(1) }),
            ),
            resource("tls_private_key.w[0]", &[], json!({ "public_key_openssh": key(2) })),
            resource(
                "hcloud_server.m[0]",
                &shared,
                json!({ "name": "m1", "ipv4_address": "192.0.2.1" }),
            ),
            resource("hcloud_volume.data[0]", &["hcloud_server.m"], json!({})),
            resource("openstack_blockstorage_volume_v2.data[0]", &["hcloud_server.m"], json!({})),
            resource("upcloud_storage.data[0]", &["hcloud_server.m"], json!({})),
            resource("google_compute_attached_disk.data[0]", &["hcloud_server.m"], json!({})),
            resource("hcloud_server.a_worker[0]", &of_workers, json!({ "name": "w1" })),
            resource(
                "hcloud_server_network.w[0]",
                &["hcloud_server.m", "hcloud_server.a_worker"],
                json!({}),
            ),
        ]);
        assert_eq!(
            found,
            [
                r#"m1 tls_private_key.m[0] Some("192.0.2.1") None []"#,
                r#"w1 tls_private_key.w[0] None None ["hcloud_server_network.w[0]"]"#
            ]
        );
    }

    #[test]
    fn a_module_for_each_node_is_paired_by_its_instance() {
        let node = |name: &str, seed| {
            let at = |rest: &str| format!("module.node[\"{name}\"].{rest}");
            [
                resource(&at("random_id.n"), &[], json!({})),
                resource(
                    &at("tls_private_key.k"),
                    &["module.node.random_id.n"],
                    json!({ "public_key_openssh": key(seed) }),
                ),
                resource(
                    &at("aws_instance.vm"),
                    &["module.node.tls_private_key.k"],
                    json!({ "tags": { "Name": name } }),
                ),
            ]
        };
        let found = pairs([node("a.1", 1), node("b", 2)].concat());
        assert_eq!(
            found[0],
            r#"a.1 module.node["a.1"].tls_private_key.k None Some("module.node[\"a.1\"].random_id.n") []"#
        );
        assert!(found[1].starts_with(r#"b module.node["b"].tls_private_key.k"#));
    }
}
