//! Asking hosts and registries for what a task needs, and fetching images.

use std::collections::{BTreeMap, BTreeSet};

use super::ServiceRef;
use crate::cluster::needs::Supplies;
use crate::cluster::{Node, Platform, Service};
use crate::problem::listed;

/// Which hosts to ask, and for what. One question covers them all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SupplyQuery {
    pub hosts: BTreeSet<String>,
    pub images: BTreeSet<String>,
    pub paths: BTreeSet<String>,
}

/// By host name: what it has, or why it could not be asked.
pub type HostSupplies = BTreeMap<String, Result<Supplies, String>>;

/// Keeps a line short in a large swarm.
pub fn some_of(hosts: &[&String]) -> String {
    const MOST: usize = 5;
    match hosts.split_at_checked(MOST).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => format!("{} and {} more", listed(first), rest.len()),
        None => listed(hosts),
    }
}

/// A pull as Swarm would make it, with the registry login that is stored with the service.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pull {
    pub host: String,
    pub image: String,
    pub service_id: String,
}

impl Pull {
    pub fn of(service: &Service, node: &Node) -> Self {
        let (host, image) = (node.hostname.clone(), service.needs.image.clone());
        Self { host, image, service_id: service.id.clone() }
    }
}

#[derive(Clone, Debug)]
pub enum PullCheck {
    /// Holds the platforms that the registry lists, if any.
    Works(Vec<Platform>),
    Fails(String),
    /// It fails without a login, and the stored one could not be read, for this reason.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetch {
    pub image: String,
    pub to: String,
    pub source: ImageSource,
    /// One of the services that need it, whose login a pull uses.
    pub service: ServiceRef,
    /// `to` only keeps it while the one server that has it is replaced.
    pub is_for_safekeeping: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageSource {
    Registry,
    Node(String),
}

/// One phrase for each image and source.
pub fn describe_fetches(fetches: &[Fetch]) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for Fetch { image, to, source, .. } in fetches {
        let from = match source {
            ImageSource::Registry => None,
            ImageSource::Node(name) => Some(name),
        };
        let without_digest = image.split('@').next().unwrap_or(image);
        groups.entry((without_digest, from)).or_default().push(to);
    }
    let phrases = groups.into_iter().map(|((image, from), hosts)| match from {
        None => format!("pull {image} on {}", some_of(&hosts)),
        Some(from) => format!("copy {image} from {from} to {}", some_of(&hosts)),
    });
    phrases.collect()
}
