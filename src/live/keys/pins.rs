//! Terraform's keys as known_hosts text: the local copy, and `--known-hosts`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pinned_ssh::known_hosts::{Endpoint, KnownHosts};
use swarmctl_core::cluster::{HostKey, Machines, is_host};
use swarmctl_core::config::{Config, Ssh};
use swarmctl_core::problem::{Cause, Problem};

use crate::files;

const MOST_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    pub endpoint: Endpoint,
    pub key: HostKey,
    /// Its keys of other types.
    pub more_keys: Vec<HostKey>,
}

/// Each node's name, and its pin.
pub type Pins = BTreeMap<String, Pin>;

impl Pin {
    pub fn keys(&self) -> impl Iterator<Item = &HostKey> {
        [&self.key].into_iter().chain(&self.more_keys)
    }

    /// known_hosts lines, each with this ending.
    pub fn lines(&self, ending: &str) -> String {
        let host = self.endpoint.known_hosts_name();
        self.keys().map(|key| format!("{host} {}{ending}\n", key.openssh)).collect()
    }
}

fn endpoint_of(config: &Config, node_port: Option<u16>, host: String) -> Endpoint {
    Endpoint { host, port: node_port.or(config.ssh.port).unwrap_or(Ssh::PORT) }
}

fn pin(
    config: &Config,
    name: &str,
    found_host: Option<&str>,
    key: HostKey,
) -> Option<(String, Pin)> {
    let node = config.nodes.get(name).filter(|node| node.key.is_some())?;
    let host = node.host.as_deref().or(found_host).filter(|host| is_host(host))?.to_owned();
    let endpoint = endpoint_of(config, node.port, host);
    Some((name.to_owned(), Pin { endpoint, key, more_keys: Vec::new() }))
}

pub fn of(config: &Config, machines: &Machines) -> Pins {
    let pins = machines.iter().filter_map(|(name, machine)| {
        let (name, pin) = pin(config, name, machine.host.as_deref(), machine.key.clone()?)?;
        Some((name, Pin { more_keys: machine.more_keys.clone(), ..pin }))
    });
    pins.collect()
}

/// The jump host as the config has it.
pub fn configured_jump(config: &Config) -> Option<Pin> {
    let jump = config.ssh.jump.as_ref()?;
    let endpoint = Endpoint { host: jump.host.clone(), port: jump.port.unwrap_or(Ssh::PORT) };
    Some(Pin { endpoint, key: HostKey::parse(&jump.host_key)?, more_keys: Vec::new() })
}

/// A jump host that is a node has that node's key, which a replacement changes.
pub fn jump(config: &Config, pins: &Pins) -> Option<Pin> {
    let configured = configured_jump(config)?;
    let of_node = pins.values().find(|pin| pin.endpoint == configured.endpoint);
    Some(of_node.cloned().unwrap_or(configured))
}

/// Ordinary known_hosts lines, each with its node's name as the comment.
pub fn local_text(pins: &Pins) -> String {
    pins.iter().map(|(name, pin)| pin.lines(&format!(" {name}"))).collect()
}

pub fn local_path(config: &Config) -> PathBuf {
    config.state_dir.join("known_hosts")
}

/// The host of a name in known_hosts, which may be `[host]:port`.
pub fn bare_host(name: &str) -> &str {
    name.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(name, |(host, _port)| host)
}

pub fn load(config: &Config) -> Result<Pins, Problem> {
    let text = files::read_if_present(&local_path(config))?;
    let pins = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let [host, kind, key, name] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        pin(config, name, Some(bare_host(host)), HostKey::parse(&format!("{kind} {key}"))?)
    });
    let mut merged = Pins::new();
    for (name, pin) in pins {
        match merged.get_mut(&name).filter(|first| first.endpoint == pin.endpoint) {
            Some(first) => first.more_keys.push(pin.key),
            None => drop(merged.insert(name, pin)),
        }
    }
    Ok(merged)
}

/// The local pins, with those of `--known-hosts` laid over them.
pub fn load_with(config: &Config, known_hosts: Option<&Path>) -> Result<Pins, Problem> {
    let pins = load(config)?;
    let Some(path) = known_hosts else { return Ok(pins) };
    if config.nodes.values().all(|node| node.key.is_none()) {
        return Err(Cause::Usage.problem(
            "--known-hosts stands in for Terraform's keys, and no node has its key from Terraform",
            "name that file as `UserKnownHostsFile` in an ssh config, and pass --ssh-config FILE",
        ));
    }
    let text = files::read_text_up_to(path, MOST_BYTES).map_err(|error| error.to_string());
    text.and_then(|text| overlay(config, pins, &text)).map_err(|why| {
        Cause::Usage.problem(
            format!("cannot use {}: {why}", path.display()),
            "give lines of the form `HOST ssh-ed25519 KEY NODE-NAME`",
        )
    })
}

pub fn save(config: &Config, pins: &Pins) -> Result<(), Problem> {
    // For `ssh -J`. Without a node's name, `load` passes over it.
    let jump = jump(config, pins).map(|pin| pin.lines("")).unwrap_or_default();
    files::store(&local_path(config), &(local_text(pins) + &jump))
}

/// Lays an ordinary known_hosts file over `pins`. A line is for the node that its comment names,
/// or else for the node whose configured or last-known host it matches.
fn overlay(config: &Config, mut pins: Pins, text: &str) -> Result<Pins, String> {
    let file = KnownHosts::parse(text).map_err(|error| error.to_string())?;
    let keys_for = |at: &Endpoint| Vec::from_iter(file.keys_for(at).iter().filter_map(HostKey::of));
    let by_comment = |name: &String| {
        text.lines().rev().find_map(|line| {
            let words: Vec<_> = line.trim_start_matches('\u{feff}').split_whitespace().collect();
            let [hosts, kind, key, comment] = words[..] else { return None };
            let endpoint: Endpoint = hosts.split(',').next()?.parse().ok()?;
            let key = HostKey::parse(&format!("{kind} {key}"))?;
            (comment == name && keys_for(&endpoint).contains(&key))
                .then(|| pin(config, name, Some(&endpoint.host), key))?
        })
    };
    let by_host = |name: &String| {
        let node = config.nodes.get(name)?;
        let host = node.host.clone().or(pins.get(name).map(|pin| pin.endpoint.host.clone()))?;
        let endpoint = endpoint_of(config, node.port, host);
        // Of several, the last Ed25519 key: new lines are appended.
        let keys = keys_for(&endpoint).into_iter();
        let key = keys.max_by_key(|key| key.is_ed25519())?;
        pin(config, name, Some(&endpoint.host), key)
    };
    let given: Pins =
        config.nodes.keys().filter_map(|name| by_comment(name).or_else(|| by_host(name))).collect();
    if given.is_empty() {
        return Err("no line has a node's name as its comment, or matches a node's host".into());
    }
    pins.retain(|_, pin| {
        // Any of them may be among those that the file revokes.
        pin.more_keys.clear();
        let with_pin = KnownHosts::parse(&format!("{text}\n{}", pin.lines("")));
        with_pin.is_ok_and(|unrevoked| !unrevoked.keys_for(&pin.endpoint).is_empty())
    });
    pins.extend(given);
    Ok(pins)
}
