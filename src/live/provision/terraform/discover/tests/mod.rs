//! States as `terraform show -json` gives them, and what is found in them.

mod doubts;
mod keys;
mod providers;

use serde_json::{Value, json};
use swarmctl_core::plan::protocol::Address;

pub use super::super::outputs::tests::key;
use super::{Discovery, Member, Server, discover_members};

pub fn resource(address: &str, needs: &[&str], values: Value) -> Value {
    let block = Address::of(address).block;
    let mut parts = block.rsplit('.');
    let (name, kind, mode) = (parts.next(), parts.next(), parts.next());
    let mode = if mode == Some("data") { "data" } else { "managed" };
    json!({ "address": address, "mode": mode, "type": kind, "name": name, "depends_on": needs, "values": values })
}

fn state(resources: Vec<Value>) -> Value {
    let in_module = |it: &Value| it["address"].as_str().unwrap().starts_with("module.");
    let (inner, outer): (Vec<_>, Vec<_>) = resources.into_iter().partition(in_module);
    let root = json!({ "resources": outer, "child_modules": [{ "resources": inner }] });
    json!({ "format_version": "1.0", "values": { "root_module": root } })
}

/// The resources of servers 1 to 3.
fn three(of: impl Fn(usize) -> Vec<Value>) -> Vec<Value> {
    (1..=3).flat_map(of).collect()
}

/// A node that has `swarm` on an interface, and that we log in to at `login`.
fn member(name: &str, swarm: &str, login: &str) -> Member {
    Member {
        name: name.into(),
        swarm_addresses: vec![swarm.into(), "0.0.0.0".into()],
        login_addresses: vec![login.into()],
        interface_addresses: vec!["127.0.0.1/8".into(), format!("{swarm}/24")],
        ..Member::default()
    }
}

/// Nodes 1 to 3. Each `#` stands for the number.
fn members(name: &str, swarm: &str, login: &str) -> Vec<Member> {
    let nth = |n| member(&numbered(name, n), &numbered(swarm, n), &numbered(login, n));
    (1..=3).map(nth).collect()
}

/// `#` becomes the number, and `@` the index that `count` gives it.
fn numbered(text: &str, n: usize) -> String {
    text.replace('#', &n.to_string()).replace('@', &(n - 1).to_string())
}

/// A resource of server `n`, with its address and all its texts numbered.
fn nth(n: usize, address: &str, needs: &[&str], values: Value) -> Value {
    let values = serde_json::from_str(&numbered(&values.to_string(), n)).unwrap();
    resource(&numbered(address, n), needs, values)
}

fn find(resources: &[Value], members: &[Member]) -> Discovery {
    discover_members(&state(resources.to_vec()), members, &|_, _| Some(false))
}

fn line(server: &Server) -> String {
    let source = match (&server.address_resource, &server.address_attribute) {
        (Some(resource), Some(attribute)) => format!("{resource} {attribute}"),
        (None, Some(attribute)) => attribute.clone(),
        (_, None) => format!("fixed {}", server.host.as_ref().unwrap()),
    };
    format!("{}: {} at {source}", server.name, server.address)
}

/// All three are found, as `expected` says once it is numbered.
#[track_caller]
fn assert_finds(resources: &[Value], members: &[Member], expected: &str) {
    let found = find(resources, members);
    assert_eq!(found.left_out, []);
    let lines: Vec<_> = found.servers.iter().map(line).collect();
    assert_eq!(lines, [1, 2, 3].map(|n| numbered(expected, n)));
    assert!(found.servers.iter().all(|it| it.key.is_none() && it.companions.is_empty()));
}
