//! A node as its provisioner knows it, and how its host, keys and fingerprints are read from text.

use std::collections::{BTreeMap, BTreeSet};

use pinned_ssh::known_hosts::fingerprint;
use ssh_key::PublicKey;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostKey {
    /// The type and the key, without a comment.
    pub openssh: String,
    pub fingerprint: String,
}

impl HostKey {
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        let key = PublicKey::from_openssh(&bare).ok()?;
        Some(Self { openssh: bare, fingerprint: fingerprint(&key) })
    }

    pub fn of(key: &PublicKey) -> Option<Self> {
        Self::parse(&key.to_openssh().ok()?)
    }

    pub fn is_ed25519(&self) -> bool {
        self.algorithm() == "ssh-ed25519"
    }

    /// Returns the key's type, such as `ssh-ed25519`.
    pub fn algorithm(&self) -> &str {
        self.openssh.split(' ').next().unwrap_or_default()
    }
}

/// Any part may be missing after an apply that stopped half way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    pub server_id: Option<String>,
    pub is_tainted: bool,
    pub key_id: Option<String>,
    pub key: Option<HostKey>,
    /// The IDs of the keys in `nodes.NAME.more_keys`.
    pub more_key_ids: Vec<Option<String>>,
    pub more_keys: Vec<HostKey>,
    pub host: Option<String>,
    /// Every IP address that the provisioner gives for the server.
    pub addresses: BTreeSet<String>,
}

impl Machine {
    pub fn fingerprint(&self) -> Option<&String> {
        self.key.as_ref().map(|key| &key.fingerprint)
    }
}

/// The keys are the nodes' names.
pub type Machines = BTreeMap<String, Machine>;

/// Whether `text` names one host, and so cannot act as a pattern in a known_hosts line.
pub fn is_host(text: &str) -> bool {
    text.parse::<std::net::IpAddr>().is_ok()
        || (!text.is_empty()
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)))
}

/// The one fingerprint in `text`, which may be pasted with the rest of its line.
pub fn parse_fingerprint(text: &str) -> Result<String, &'static str> {
    let mut found = fingerprints_in(text);
    let only = found.next().filter(|_| found.next().is_none());
    only.ok_or("give one fingerprint: SHA256: and the 43 characters after it")
}

pub fn fingerprints_in(text: &str) -> impl Iterator<Item = String> {
    let is_whole = |hash: &&str| {
        hash.len() == 43 && hash.chars().all(|c| c.is_ascii_alphanumeric() || "+/".contains(c))
    };
    let words = text.split(|c: char| c.is_whitespace() || "\"',".contains(c));
    words
        .filter_map(|word| word.split_once(':'))
        .filter(|(kind, _)| kind.eq_ignore_ascii_case("sha256"))
        .map(|(_, hash)| hash.trim_end_matches('='))
        .filter(is_whole)
        .map(|hash| format!("SHA256:{hash}"))
}
