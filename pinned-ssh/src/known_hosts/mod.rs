//! Pinned host keys in known_hosts format, judged as OpenSSH judges them.

mod endpoint;
mod forget;
mod hosts;
mod judge;
mod names;
mod parse;

use std::collections::{BTreeSet, HashSet};

use ssh_key::public::KeyData;
use ssh_key::{HashAlg, PublicKey};

pub use endpoint::{Endpoint, EndpointError};
pub use forget::forget;
use hosts::Hosts;
pub(crate) use judge::{HostPins, Judgement};
pub use parse::ParseError;

#[derive(Clone, Debug, Default)]
pub struct KnownHosts {
    entries: Vec<KeyLine>,
}

#[derive(Clone, Debug)]
struct KeyLine {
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
    /// ssh skips a damaged line. This refuses it, as it may be a revocation.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let entries = parse::entries(text).map(|(_, entry)| entry);
        Ok(Self { entries: entries.collect::<Result<_, _>>()? })
    }

    /// A user's own file gathers lines for years, so only a damaged revocation is refused.
    pub fn add_usable_lines(&mut self, text: &str) -> Result<(), ParseError> {
        for (line, entry) in parse::entries(text) {
            if entry.is_ok() || line.to_ascii_lowercase().contains("@revoked") {
                self.entries.push(entry?);
            }
        }
        Ok(())
    }

    /// Whether some key or authority is trusted for it.
    pub fn knows(&self, endpoint: &Endpoint) -> bool {
        !HostPins::select(self, endpoint).is_empty()
    }

    /// Whether any host is pinned to the key with this fingerprint.
    pub fn has_pin(&self, wanted: &str) -> bool {
        self.entries.iter().any(|it| it.role == Role::Pin && fingerprint(&it.key) == wanted)
    }

    /// The lines that apply to `known_as`, written for `endpoint` alone.
    pub fn renamed_lines(
        &self,
        known_as: &Endpoint,
        endpoint: &Endpoint,
    ) -> ssh_key::Result<String> {
        let HostPins { mut exact, fallback, .. } = HostPins::select(self, known_as);
        if exact.iter().all(|entry| entry.role == Role::Revoked) {
            exact.extend(fallback);
        }
        let lines = exact.iter().map(|entry| line(entry.role, endpoint, &entry.key));
        Ok(lines.collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The plain, unrevoked pins.
    pub fn keys_for(&self, endpoint: &Endpoint) -> Vec<PublicKey> {
        let pins = HostPins::select(self, endpoint);
        let has_own = pins.exact.iter().any(|entry| entry.role == Role::Pin);
        let entries = if has_own { &pins.exact } else { &pins.fallback };
        entries
            .iter()
            .filter(|entry| entry.role == Role::Pin)
            .filter(|entry| matches!(pins.judge(&entry.key, None), Judgement::Trusted))
            .map(|entry| entry.key.clone())
            .collect()
    }

    /// known_hosts lines for this endpoint and no other. `proven`, the key that it was trusted
    /// with, stands in for the lines of its bare name, which would also cover other ports.
    pub fn lines_for(&self, endpoint: &Endpoint, proven: &PublicKey) -> ssh_key::Result<String> {
        let entries = HostPins::select(self, endpoint).exact;
        let unlisted = !lists(&entries, Role::Pin, proven.key_data());

        let own = entries.iter().map(|entry| (entry.role, &entry.key));
        own.chain(unlisted.then_some((Role::Pin, proven)))
            .map(|(role, key)| line(role, endpoint, key))
            .collect()
    }

    pub fn list(&self) -> Listing {
        let mut listing = Listing::default();
        let mut seen = HashSet::new();
        for entry in self.entries.iter().filter(|entry| entry.role != Role::Revoked) {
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
}

fn lists(entries: &[KeyLine], role: Role, key: &KeyData) -> bool {
    entries.iter().any(|entry| entry.role == role && entry.key.key_data() == key)
}

/// `SHA256:...`, as `ssh-keygen -l` prints it.
pub fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

fn line(role: Role, endpoint: &Endpoint, key: &PublicKey) -> ssh_key::Result<String> {
    let marker = match role {
        Role::Pin => "",
        Role::Authority => "@cert-authority ",
        Role::Revoked => "@revoked ",
    };
    Ok(format!("{marker}{} {}\n", endpoint.known_hosts_name(), key.to_openssh()?))
}

/// A line that pins the key, under a hashed name if `is_hashed`.
pub fn new_line(endpoint: &Endpoint, key: &PublicKey, is_hashed: bool) -> ssh_key::Result<String> {
    if !is_hashed {
        return line(Role::Pin, endpoint, key);
    }
    Ok(format!("{} {}\n", hosts::hashed(&endpoint.known_hosts_name())?, key.to_openssh()?))
}
