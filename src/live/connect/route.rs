//! Everything that one SSH connection needs.

use std::path::PathBuf;

use pinned_ssh::known_hosts::Endpoint;
use pinned_ssh::ssh::Identity;
use swarmctl_core::cluster::HostKey;
use swarmctl_core::config::Destination;
use swarmctl_core::problem::quoted;

use crate::live::keys::known_hosts::Files;

#[derive(Clone, Debug)]
pub struct Route {
    /// What the operator would give to ssh for this host.
    pub label: String,
    /// The ssh config that was read for it in place of the usual one.
    pub ssh_config: Option<PathBuf>,
    pub endpoint: Endpoint,
    /// What its pins are filed under.
    pub known_as: Endpoint,
    /// Its address, where an authority vouches for that as well as for its name.
    pub also_known_as: Option<Endpoint>,
    pub user: String,
    pub identity: Identity,
    pub pins: PinSource,
    pub proxy: Proxy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PinSource {
    /// The keys come from Terraform, or from `ssh.jump.host_key`. The files are only for the
    /// operator's own ssh.
    Keys(Vec<HostKey>, Option<Files>),
    Files(Files),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Proxy {
    None,
    Jump(Box<Route>),
    Command(String),
}

/// Two routes are the same connection however they were typed.
impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        self.connection() == other.connection()
    }
}

impl Route {
    fn connection(&self) -> impl PartialEq {
        let Self {
            label: _,
            ssh_config: _,
            endpoint,
            known_as,
            also_known_as,
            user,
            identity,
            pins,
            proxy,
        } = self;
        (endpoint, known_as, also_known_as, user, identity, pins, proxy)
    }

    /// The arguments with which ssh would log in the same way, quoted for a shell. They spell out
    /// what may have come from DEST or swarmctl.toml, which ssh does not know.
    pub fn ssh_arguments(&self) -> String {
        let destination = |hop: &Self| {
            let (user, port) = (Some(hop.user.clone()), Some(hop.endpoint.port));
            Destination { user, host: hop.label.clone(), port }.to_string()
        };
        let mut jumps: Vec<_> = self.hops().skip(1).map(destination).collect();
        jumps.reverse();
        let key_file = match &self.identity {
            Identity::File(file) => Some(file.display().to_string()),
            Identity::Agent | Identity::Configured(_) => None,
        };
        let host = &self.endpoint.host;
        let options = [
            ("-F", self.ssh_config.as_ref().map(|file| file.display().to_string())),
            ("-o", (*host != self.label).then(|| format!("HostName={host}"))),
            ("-J", (!jumps.is_empty()).then(|| jumps.join(","))),
            ("-i", key_file),
            ("-l", Some(self.user.clone())),
            ("-p", Some(self.endpoint.port.to_string())),
        ];
        let given = options.into_iter().filter_map(|(flag, value)| Some((flag, quoted(&value?))));
        given.map(|(flag, value)| format!("{flag} {value} ")).collect::<String>()
            + &quoted(&self.label)
    }

    pub fn files(&self) -> Option<&Files> {
        match &self.pins {
            PinSource::Keys(_, files) => files.as_ref(),
            PinSource::Files(files) => Some(files),
        }
    }

    /// This host, and then the jump hosts in front of it.
    pub fn hops(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |route| match &route.proxy {
            Proxy::Jump(jump) => Some(jump),
            Proxy::None | Proxy::Command(_) => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(label: &str, host: &str, proxy: Proxy) -> Route {
        let endpoint = Endpoint { host: host.into(), port: 2222 };
        Route {
            label: label.into(),
            ssh_config: None,
            known_as: endpoint.clone(),
            endpoint,
            also_known_as: None,
            user: "deploy".into(),
            identity: Identity::File("my key".into()),
            pins: PinSource::Keys(Vec::new(), None),
            proxy,
        }
    }

    #[test]
    fn the_ssh_command_has_the_user_port_key_and_jump_host() {
        let jump = route("gate", "192.0.2.1", Proxy::None);
        let arguments = route("web", "10.0.0.9", Proxy::Jump(jump.into())).ssh_arguments();
        assert_eq!(
            shlex::split(&arguments).unwrap().join("|"),
            "-o|HostName=10.0.0.9|-J|deploy@gate:2222|-i|my key|-l|deploy|-p|2222|web"
        );
    }
}
