//! Terraform's keys as known_hosts text: the local copy, and the secret for CI.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, thread};

use ci_check::known_hosts::{Endpoint, KnownHosts};
use futures_util::future::join_all;
use jiff::SignedDuration;

use super::process::Runner;
use super::scratch::Scratch;
use super::terraform::Terraform;
use super::{Services, files};
use crate::cluster::{HostKey, Machines, Sight, is_host};
use crate::config::Config;
use crate::problem::{Cause, Problem};
use crate::report::console;

const MOST_BYTES: u64 = 4 << 20;
const REFRESH_DEADLINE: SignedDuration = SignedDuration::from_secs(15);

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
pub fn secret(config: &Config, pins: &Pins, nodes: &BTreeSet<String>) -> String {
    let published = pins.iter().filter(|(name, _)| nodes.contains(*name));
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
    files::store(&local_path(config), &local_text(pins))
}

/// Lays an ordinary known_hosts file over `pins`. A line is for the node that its comment names,
/// or else for the node whose configured or last-known host it matches.
fn overlay(config: &Config, mut pins: Pins, text: &str) -> Result<Pins, String> {
    let file = KnownHosts::parse(text).map_err(|error| error.to_string())?;
    let keys_for = |endpoint: &Endpoint| -> Vec<_> {
        let keys = file.keys_for(endpoint);
        keys.iter().filter_map(|key| HostKey::parse(&key.to_openssh().ok()?)).collect()
    };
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
        let endpoint = Endpoint { host, port: node.port.unwrap_or(config.ssh.port) };
        // Of several, the last Ed25519 key: new lines are appended.
        let keys = keys_for(&endpoint).into_iter();
        let key = keys.max_by_key(|key| key.openssh.starts_with("ssh-ed25519"))?;
        pin(config, name, Some(&endpoint.host), key)
    };
    let given: Pins =
        config.nodes.keys().filter_map(|name| by_comment(name).or_else(|| by_host(name))).collect();
    if given.is_empty() {
        return Err("no line has a node's name as its comment, or matches a node's host".into());
    }
    pins.retain(|_, pin| {
        let with_pin = KnownHosts::parse(&format!("{text}\n{pin}"));
        with_pin.is_ok_and(|unrevoked| !unrevoked.keys_for(&pin.endpoint).is_empty())
    });
    pins.extend(given);
    Ok(pins)
}

fn read_given(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| error.to_string())?;
    if text.len() as u64 > MOST_BYTES {
        return Err("it is larger than the limit of 4 MiB".into());
    }
    Ok(text)
}

impl Services {
    /// Needs neither GitHub nor Terraform, but asks Terraform once if a manager's pin does not fit.
    pub fn for_emergency(
        config: Config,
        known_hosts: Option<&Path>,
        is_read_only: bool,
    ) -> Result<Self, Problem> {
        let mut services = Self::with_known_hosts(config, known_hosts, is_read_only)?;
        let is_refused = async |name: &String| match services.fleet.link(name) {
            Ok(link) => matches!(link.docker().await, Err(Sight::WrongKey(_))),
            Err(_) => false,
        };
        let refusals =
            services.runtime.block_on(join_all(services.config.managers().map(is_refused)));
        if services.lacks_a_pin() || refusals.contains(&true) {
            services.refresh_pins(is_read_only);
        }
        Ok(services)
    }

    pub(super) fn with_known_hosts(
        config: Config,
        known_hosts: Option<&Path>,
        is_read_only: bool,
    ) -> Result<Self, Problem> {
        let mut services = Self::new(config, is_read_only)?;

        if let Some(path) = known_hosts {
            services.pins = read_given(path)
                .and_then(|text| overlay(&services.config, services.pins.clone(), &text))
                .map_err(|why| {
                    Cause::Usage.problem(
                        format!("cannot use {}: {why}", path.display()),
                        "give lines of the form `HOST ssh-ed25519 KEY NODE-NAME`",
                    )
                })?;
            services.fleet.trust(&services.pins);
        }
        Ok(services)
    }

    pub(super) fn lacks_a_pin(&self) -> bool {
        self.config.managers().any(|name| !self.pins.contains_key(name))
    }

    /// Says whether Terraform gave other pins. Its backend may be down too, which only warns.
    pub(super) fn refresh_pins(&mut self, is_read_only: bool) -> bool {
        let fresh = match self.machines_in_haste() {
            Ok(machines) => of(&self.config, &machines),
            Err(why) => {
                let why = why.lines().take(2).collect::<Vec<_>>().join(": ");
                console::warn(&format!("the pins were not refreshed from Terraform: {why}"));
                return false;
            }
        };
        if let Some(Err(problem)) = (!is_read_only).then(|| save(&self.config, &fresh)) {
            console::warn(&problem.message);
        }
        self.fleet.trust(&fresh);
        std::mem::replace(&mut self.pins, fresh) != self.pins
    }

    fn machines_in_haste(&self) -> Result<Machines, String> {
        let mut config = Config::clone(&self.config);
        let deadline = config.timeouts.terraform.min(REFRESH_DEADLINE);
        config.timeouts.terraform = deadline;
        let scratch = Scratch::new().map_err(|problem| problem.message)?;
        let runner = Runner { scratch, interrupt: self.interrupt.clone() };
        let terraform = Terraform::new(Arc::new(config), Arc::new(runner));
        // Terraform gets minutes to stop after its deadline. A read is not worth waiting for.
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let machines = terraform.machines();
            drop(terraform);
            sender.send(machines).is_ok()
        });
        match receiver.recv_timeout(deadline.unsigned_abs() + Duration::from_secs(1)) {
            Ok(machines) => machines.map_err(|fault| fault.problem.message),
            Err(_) => Err(format!("no answer within {deadline:#}")),
        }
    }
}
