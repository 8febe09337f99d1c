//! The state's servers, each with its names and with every address that is its own.

use std::collections::HashMap;
use std::net::IpAddr;

use super::attributes::{self, OwnAddress, has_word};
use super::state::{Resource, State};

/// These may refer to one server and hold an address, which then is theirs or a copy.
const NOT_PART_TYPES: &str =
    "lb elb alb balancer loadbalancer firewall rule route record rdns dns gateway";
const MOVABLE_TYPES: &str = "eip elastic floating floatingip reserved public";

pub struct Machine<'s> {
    pub resource: &'s Resource<'s>,
    pub id: Option<String>,
    names: Vec<String>,
    /// Each comes with its holder: the server, or a part such as its network attachment.
    pub addresses: Vec<(&'s Resource<'s>, OwnAddress)>,
}

/// Does what a cloud does to turn `Swarm Manager 1` into a host name.
fn normal(name: &str) -> String {
    let pieces = name.split(|c: char| !c.is_alphanumeric() && c != '.').filter(|it| !it.is_empty());
    pieces.collect::<Vec<_>>().join("-").to_lowercase()
}

/// It is equal for any two names that [`Machine::is_named`] takes for the same.
pub fn short_name(name: &str) -> String {
    normal(name.split('.').next().unwrap_or_default())
}

/// Whether only one host in the world has this address.
pub fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            let is_shared_by_carriers = matches!(ip.octets(), [100, 64..128, ..]);
            !ip.is_private() && !is_shared_by_carriers
        }
        IpAddr::V6(ip) => !ip.is_unique_local(),
    }
}

impl<'s> Machine<'s> {
    fn new(resource: &'s Resource<'s>) -> Self {
        let names = attributes::names(resource).iter().map(|name| normal(name)).collect();
        let mut machine =
            Self { resource, id: attributes::id(resource), names, addresses: Vec::new() };
        machine.add_addresses_of(resource);
        machine
    }

    fn add_addresses_of(&mut self, holder: &'s Resource<'s>) {
        self.addresses.extend(attributes::own_addresses(holder).into_iter().map(|it| (holder, it)));
    }

    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().map(|(_, address)| address.ip)
    }

    pub fn short_names(&self) -> impl Iterator<Item = String> {
        self.names.iter().map(|name| short_name(name))
    }

    /// One of the two names may lack its domain.
    pub fn is_named(&self, host_name: &str) -> bool {
        let (full, short) = (normal(host_name), short_name(host_name));
        self.names.iter().any(|name| *name == full || *name == short || short_name(name) == full)
    }

    /// The resource and the path at which the address can be read again after a replacement.
    pub fn source_of(&self, ip: IpAddr) -> Option<(&'s Resource<'s>, &str)> {
        let sources = self.addresses.iter().filter(|(_, address)| address.ip == ip);
        let sources = sources.filter_map(|(holder, it)| Some((*holder, it, it.path.as_deref()?)));
        let best = sources.min_by_key(|(holder, address, path)| {
            // A new server reports the address that it had before a floating one was attached.
            let is_movable = is_public(ip) && has_word(holder.kind(), MOVABLE_TYPES);
            let is_part = holder.address != self.resource.address;
            (!is_movable, is_part, address.is_request, path.split('.').count(), *path)
        });
        best.map(|(holder, _, path)| (holder, path))
    }
}

/// Which resources refer to which: both ways, by their positions.
///
/// A link needs both an ID and a dependency: the ID names the instance, and the dependency rules
/// out numbers that are equal by chance.
fn links(resources: &[Resource], servers: &[Owner]) -> Vec<Vec<usize>> {
    let mut by_id = HashMap::<_, Vec<_>>::new();
    for (position, resource) in resources.iter().enumerate() {
        // A subnet is no part of a server, even if only one server is in it.
        if servers[position] == Owner::Unknown && attributes::own_addresses(resource).is_empty() {
            continue;
        }
        for id in attributes::own_ids(resource) {
            by_id.entry(id).or_default().push(position);
        }
    }
    // An interface's ID is in its own resource and in its server. More holders share something
    // else.
    by_id.retain(|_, holders| holders.len() <= 8);
    let mut links = vec![Vec::new(); resources.len()];
    for (from, resource) in resources.iter().enumerate() {
        let ids = attributes::references(resource);
        for &to in ids.iter().filter_map(|id| by_id.get(id)).flatten() {
            if resource.needs(&resources[to]) {
                links[from].push(to);
                links[to].push(from);
            }
        }
    }
    links
}

/// `owners` with one more step of links: whatever is linked to one server alone, or to its parts.
fn widen(resources: &[Resource], links: &[Vec<usize>], owners: &[Owner]) -> Vec<Owner> {
    let owner = |(position, resource): (usize, &Resource)| match owners[position] {
        Owner::Unknown if has_word(resource.kind(), NOT_PART_TYPES) => Owner::Unknown,
        Owner::Unknown => {
            let linked = links[position].iter().map(|other| owners[*other]);
            let mut servers = linked.filter(|owner| matches!(owner, Owner::Server(_)));
            match servers.next() {
                Some(first) if servers.all(|other| other == first) => first,
                Some(_) => Owner::Several,
                None => Owner::Unknown,
            }
        }
        known @ (Owner::Server(_) | Owner::Several) => known,
    };
    resources.iter().enumerate().map(owner).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Unknown,
    /// The number is the server's position among the machines.
    Server(usize),
    Several,
}

pub fn all_in<'s>(state: &'s State<'s>) -> Vec<Machine<'s>> {
    let (mut machines, mut servers) = (Vec::new(), Vec::new());
    for resource in &state.resources {
        let is_server = attributes::is_server(resource);
        servers.push(if is_server { Owner::Server(machines.len()) } else { Owner::Unknown });
        machines.extend(is_server.then(|| Machine::new(resource)));
    }
    // The second step leads from an attachment to the floating address that it attaches.
    let links = links(&state.resources, &servers);
    let owners = widen(&state.resources, &links, &widen(&state.resources, &links, &servers));
    for (position, resource) in state.resources.iter().enumerate() {
        if let (Owner::Unknown, Owner::Server(owner)) = (servers[position], owners[position]) {
            machines[owner].add_addresses_of(resource);
        }
    }
    machines
}
