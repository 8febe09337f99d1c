//! Pinned host keys in known_hosts format, judged as OpenSSH judges them.

mod endpoint;
mod hosts;
mod judge;
mod parse;

use std::collections::HashSet;

use ssh_key::public::KeyData;
use ssh_key::{HashAlg, PublicKey};

pub use endpoint::{Endpoint, EndpointError};
use hosts::Hosts;
pub(crate) use judge::{HostPins, Judgement};
pub use parse::ParseError;

#[derive(Clone, Debug)]
pub struct KnownHosts {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
struct Entry {
    line: usize,
    role: Role,
    hosts: Hosts,
    key: PublicKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Pin,
    Authority,
    Revoked,
}

/// The hosts that the pins name, and the numbers of the lines whose hosts cannot be listed.
#[derive(Debug, Default)]
pub struct Listing {
    pub endpoints: Vec<Endpoint>,
    pub wildcard_lines: Vec<usize>,
    /// Hashed names, and names that ssh never looks up, such as `host:2222` or `[host]:22`.
    pub unreadable_lines: Vec<usize>,
}

impl KnownHosts {
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        parse::entries(text).map(|entries| Self { entries })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The plain, unrevoked pins.
    pub fn keys_for(&self, endpoint: &Endpoint) -> Vec<PublicKey> {
        let entries = self.in_force(endpoint);
        entries
            .iter()
            .filter(|entry| entry.role == Role::Pin)
            .filter(|entry| !lists(&entries, Role::Revoked, entry.key.key_data()))
            .map(|entry| entry.key.clone())
            .collect()
    }

    /// known_hosts lines that give this endpoint, and no other, the trust it has here.
    pub fn lines_for(&self, endpoint: &Endpoint) -> ssh_key::Result<String> {
        let name = endpoint.known_hosts_name();
        let line = |entry: &Entry| {
            let marker = match entry.role {
                Role::Pin => "",
                Role::Authority => "@cert-authority ",
                Role::Revoked => "@revoked ",
            };
            Ok(format!("{marker}{name} {}\n", entry.key.to_openssh()?))
        };
        self.in_force(endpoint).iter().map(line).collect()
    }

    pub fn list(&self) -> Listing {
        let mut listing = Listing::default();
        let mut seen = HashSet::new();
        for entry in self
            .entries
            .iter()
            .filter(|entry| entry.role != Role::Revoked)
        {
            let Hosts::Patterns(patterns) = &entry.hosts else {
                listing.unreadable_lines.push(entry.line);
                continue;
            };
            for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
                match pattern.parse::<Endpoint>() {
                    Ok(endpoint) if endpoint.known_hosts_name() == *pattern => {
                        if seen.insert(pattern) {
                            listing.endpoints.push(endpoint);
                        }
                    }
                    _ if pattern.contains(['*', '?']) => listing.wildcard_lines.push(entry.line),
                    _ => listing.unreadable_lines.push(entry.line),
                }
            }
        }
        listing.wildcard_lines.dedup();
        listing
    }

    /// The endpoint's own lines, and those of its bare name that they do not override.
    fn in_force(&self, endpoint: &Endpoint) -> Vec<Entry> {
        let HostPins {
            mut exact,
            mut fallback,
            ..
        } = HostPins::select(self, endpoint);
        fallback.retain(|entry| match entry.role {
            Role::Pin => exact.iter().all(|own| own.role != Role::Pin),
            Role::Authority => true,
            Role::Revoked => exact.iter().all(|own| own.key != entry.key),
        });
        exact.append(&mut fallback);
        exact
    }
}

fn lists(entries: &[Entry], role: Role, key: &KeyData) -> bool {
    entries
        .iter()
        .any(|entry| entry.role == role && entry.key.key_data() == key)
}

/// `SHA256:...`, as `ssh-keygen -l` prints it.
pub fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}
