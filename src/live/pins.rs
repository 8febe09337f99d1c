//! Terraform's keys as known_hosts text: the local copy, and the secret for CI.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::path::PathBuf;

use ci_check::known_hosts::Endpoint;

use super::files;
use crate::cluster::{HostKey, Machines, is_host};
use crate::config::Config;
use crate::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    pub endpoint: Endpoint,
    pub key: HostKey,
}

/// By node name.
pub type Pins = BTreeMap<String, Pin>;

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.endpoint.known_hosts_name(), self.key.openssh)
    }
}

fn pin(
    config: &Config,
    name: &str,
    found_host: Option<&str>,
    key: HostKey,
) -> Option<(String, Pin)> {
    let node = config.nodes.get(name)?;
    let host = node.host.as_deref().or(found_host).filter(|host| is_host(host))?.to_owned();
    Some((
        name.to_owned(),
        Pin { endpoint: Endpoint { host, port: node.port.unwrap_or(config.ssh.port) }, key },
    ))
}

pub fn of(config: &Config, machines: &Machines) -> Pins {
    machines
        .iter()
        .filter_map(|(name, machine)| {
            pin(config, name, machine.host.as_deref(), machine.key.clone()?)
        })
        .collect()
}

pub fn jump(config: &Config) -> Option<Pin> {
    let jump = config.ssh.jump.as_ref()?;
    Some(Pin {
        endpoint: Endpoint { host: jump.host.clone(), port: jump.port.unwrap_or(22) },
        key: HostKey::parse(&jump.host_key)?,
    })
}

/// The whole value of the secret. It cannot be read back, so it is never patched.
pub fn secret(config: &Config, pins: &Pins) -> String {
    let published = pins
        .iter()
        .filter(|(name, _)| config.nodes.get(*name).is_some_and(|node| node.is_published()));
    let lines = published
        .map(|(_, pin)| pin.to_string())
        .chain(config.keys.extra_lines.iter().map(|line| line.trim().to_owned()));
    lines.map(|line| line + "\n").collect()
}

/// Ordinary known_hosts lines, each with its node's name as the comment.
pub fn local_text(pins: &Pins) -> String {
    pins.iter().map(|(name, pin)| format!("{pin} {name}\n")).collect()
}

pub fn local_path(config: &Config) -> PathBuf {
    config.state_dir.join("known_hosts")
}

pub fn load(config: &Config) -> Result<Pins, Problem> {
    let text = files::read_if_present(&local_path(config))?;
    let pins = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let [host, kind, key, name] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let host = host
            .strip_prefix('[')
            .and_then(|rest| rest.split_once(']'))
            .map_or(host, |(host, _port)| host);
        pin(config, name, Some(host), HostKey::parse(&format!("{kind} {key}"))?)
    });
    Ok(pins.collect())
}

pub fn save(config: &Config, pins: &Pins) -> Result<(), Problem> {
    let path = local_path(config);
    let write = || {
        files::create_private_dir(&config.state_dir)?;
        let mut file = tempfile::NamedTempFile::new_in(&config.state_dir)?;
        file.write_all(local_text(pins).as_bytes())?;
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(files::problem("write", &path))
}
