//! The swarmctl.toml that `init` writes.

use std::collections::BTreeMap;

use pinned_ssh::known_hosts::Endpoint;
use swarmctl_core::cluster::Role;
use swarmctl_core::config::{Destination, GitHub, Jump, Terraform};

use crate::live::provision::terraform::{Discovery, Server};
use crate::live::store::repository::Workflows;

const NEW_SERVER: &str = r#"
# Optional, for servers that make their own host keys; see swarmctl's docs/servers.md.
# `host_keys` prints a new server's public keys or fingerprints from the provider's console.
# Without it, a host CA that you trust is used, or swarmctl asks you for the fingerprint.
# `prepare` sets the new server up, if it does not install Docker by itself.
# [new_server]
# host_keys = ["./console-keys", "{name}", "{id}"]
# prepare = ["ansible-playbook", "--limit", "{name}", "site.yml"]
"#;

const HCLOUD_POWER: &str = r#"
[power]
on = ["hcloud", "server", "poweron", "{name}"]
off = ["hcloud", "server", "poweroff", "{name}"]
status = ["hcloud", "server", "describe", "{name}", "-o", "format={{.Status}}"]
"#;

const OTHER_POWER: &str = r#"
# Optional: lets swarmctl power a dead manager off or on. `status` prints on, off or absent.
# [power]
# on = ["./power", "on", "{name}"]
# off = ["./power", "off", "{name}"]
# status = ["./power", "status", "{name}"]
"#;

#[derive(Default)]
pub struct Draft {
    /// With a destination, the ssh config says how to log in, and the swarm lists the nodes.
    pub destination: Option<Destination>,
    pub ssh_config: Option<String>,
    pub cluster_id: String,
    pub location_label: Option<String>,
    pub plugins: Vec<String>,
    pub user: String,
    pub port: u16,
    pub identity_file: Option<String>,
    pub sudo: bool,
    pub jump: Option<Jump>,
    /// This is Terraform's command. It is empty without Terraform.
    pub terraform: String,
    pub terraform_dir: String,
    pub var_files: Vec<String>,
    pub join_variables: Option<(String, String)>,
    pub found: Discovery,
    /// The keys are the servers' addresses. It is empty until the swarm has been asked.
    pub roles: BTreeMap<String, Role>,
    /// This is empty without GitHub.
    pub repository: String,
    pub api_url: Option<String>,
    pub workflows: Workflows,
}

fn line(key: &str, value: impl Into<toml::Value>) -> String {
    format!("{key} = {}\n", value.into())
}

fn optional(key: &str, value: Option<impl Into<toml::Value>>) -> String {
    value.map(|value| line(key, value)).unwrap_or_default()
}

fn list(key: &str, values: &[String]) -> String {
    optional(key, (!values.is_empty()).then(|| values.to_vec()))
}

fn endpoint(jump: &Jump) -> Endpoint {
    Endpoint { host: jump.host.clone(), port: jump.port.unwrap_or(22) }
}

impl Draft {
    fn address_attribute(&self) -> Option<&str> {
        let servers = self.found.servers.iter().filter(|it| it.address_resource.is_none());
        servers.filter_map(|server| server.address_attribute.as_deref()).next()
    }

    /// Says how the node's address is found, unless `terraform.address_attribute` does.
    fn address(&self, server: &Server) -> String {
        let (attribute, resource) =
            (server.address_attribute.as_deref(), server.address_resource.as_deref());
        if attribute.is_some() && resource.is_none() && attribute == self.address_attribute() {
            String::new()
        } else if attribute.is_some() && self.destination.is_some() {
            optional("address_resource", resource) + &optional("address_attribute", attribute)
        } else {
            optional("host", server.host.as_deref())
        }
    }

    fn is_worker(&self, server: &Server) -> bool {
        self.roles.get(&server.address) == Some(&Role::Worker)
    }

    fn node(&self, server: &Server) -> String {
        [
            format!("\n[nodes.{}]\n", toml_edit::Key::new(&server.name)),
            line("role", if self.is_worker(server) { "worker" } else { "manager" }),
            self.address(server),
            line("server", server.address.as_str()),
            optional("key", server.key.as_deref()),
            list("more_keys", &server.more_keys),
            optional("nonce", server.nonce.as_deref()),
            list("companions", &server.companions),
        ]
        .concat()
    }

    fn ssh(&self) -> String {
        if let Some(destination) = &self.destination {
            let host = line("host", destination.to_string());
            let config = optional("config", self.ssh_config.as_deref());
            return format!("\n[ssh]\n{host}{config}");
        }
        let jump = self.jump.as_ref().map(|jump| {
            [
                "\n[ssh.jump]\n".into(),
                line("host", jump.host.as_str()),
                optional("port", jump.port.map(i64::from)),
                optional("user", jump.user.as_deref()),
                line("host_key", jump.host_key.as_str()),
            ]
            .concat()
        });
        let identity = match self.identity_file.as_deref() {
            Some(file) => line("identity_file", file),
            None => "# The SSH agent is used, unless identity_file is set.\n".into(),
        };
        [
            "\n[ssh]\n".into(),
            line("user", self.user.as_str()),
            line("port", i64::from(self.port)),
            identity,
            optional("sudo", self.sudo.then_some(true)),
            jump.unwrap_or_default(),
        ]
        .concat()
    }

    fn has_all_keys(&self) -> bool {
        self.found.servers.iter().all(|server| server.key.is_some())
    }

    /// `{name}` is the host name, and under any other name hcloud may know another server.
    fn power(&self) -> &'static str {
        let is_known_to_hcloud = |server: &Server| {
            server.kind == "hcloud_server" && server.provider_name.as_ref() == Some(&server.name)
        };
        if self.found.servers.iter().all(is_known_to_hcloud) { HCLOUD_POWER } else { OTHER_POWER }
    }

    /// Lists what the shipped workflows need in order to use this login.
    pub fn ci_settings(&self) -> Vec<String> {
        let mut settings = vec![format!("the variable PRODUCTION_SSH_USER={}", self.user)];
        settings.extend(self.jump.iter().map(|jump| {
            let user = jump.user.as_deref().unwrap_or(&self.user);
            format!("the variable PRODUCTION_JUMP_HOST={user}@{}", endpoint(jump))
        }));
        settings.extend(self.sudo.then(|| "DOCKER_SUDO=true in the freeze step".into()));
        settings
    }

    fn terraform(&self) -> String {
        let defaults = Terraform::default();
        let command = Some(self.terraform.as_str()).filter(|it| *it != defaults.command);
        let attribute = self.address_attribute().filter(|it| *it != defaults.address_attribute);
        let join = match &self.join_variables {
            Some((token, at)) => {
                line("join_token_var", &**token) + &line("join_address_var", &**at)
            }
            None => "# New servers are joined over SSH.\n".into(),
        };
        let mut parts = vec![
            "\n[terraform]\n".into(),
            optional("command", command),
            line("dir", self.terraform_dir.as_str()),
            list("var_files", &self.var_files),
            list("key_outputs", &self.found.key_outputs),
            optional("address_attribute", attribute),
            join,
        ];
        parts.extend(self.found.servers.iter().map(|server| self.node(server)));
        parts.extend((!self.has_all_keys()).then(|| NEW_SERVER.into()));
        parts.concat() + self.power()
    }

    /// With `--host`, the nodes may be reached at other addresses than CI uses. So the secret is
    /// overwritten only where Terraform gives the keys and their addresses, and a workflow is seen
    /// to read it.
    fn publishes(&self) -> bool {
        self.destination.is_none()
            || (!self.terraform.is_empty()
                && self.has_all_keys()
                && self.workflows.secret.is_some())
    }

    fn github(&self) -> String {
        let workflows = &self.workflows;
        let secret = match self.publishes() {
            true => {
                "# Each rotation overwrites this secret with the managers' keys, and \
                 `keys.extra_lines`.\n"
                    .to_owned()
                    + &line("secret", workflows.secret.clone().unwrap_or(GitHub::default().secret))
            }
            false => {
                "# To have swarmctl keep CI's host keys current, see its docs/publishers.md.\n"
                    .to_owned()
                    + &line("publish", false)
                    + &optional("secret", workflows.secret.as_deref())
            }
        };
        let verify = match workflows.verify.as_deref() {
            Some(file) => line("verify_workflow", file),
            None if self.publishes() => "# Proves after each rotation that CI can still log in. \
                                         Copy it from swarmctl's workflows.\n# verify_workflow = \
                                         \"verify-host-keys.yml\"\n"
                .into(),
            None => String::new(),
        };
        [
            "\n[github]\n".into(),
            line("repository", self.repository.as_str()),
            optional("api_url", self.api_url.as_deref()),
            secret,
            line("deploy_workflows", workflows.deploy.clone()),
            optional("backup_workflow", workflows.backup.as_deref()),
            verify,
        ]
        .concat()
    }

    pub fn text(&self) -> String {
        let worker = self.found.servers.iter().find(|server| self.is_worker(server));
        let stand_in = worker.map(|server| {
            format!(
                "# A worker that holds a manager's seat during a replacement. It then sees every \
                 secret.\n# {}",
                line("stand_ins", vec![server.name.as_str()])
            )
        });
        let mut parts = vec![
            "# Check this file with `swarmctl doctor`. Relative paths start at its \
             folder.\nversion = 1\n\n[cluster]\n"
                .into(),
            line("id", self.cluster_id.as_str()),
            optional("name", self.destination.as_ref().map(|it| it.host.as_str())),
            optional("location_label", self.location_label.as_deref()),
            list("required_plugins", &self.plugins),
            stand_in.unwrap_or_default(),
            self.ssh(),
        ];
        parts.extend((!self.terraform.is_empty()).then(|| self.terraform()));
        parts.extend((!self.repository.is_empty()).then(|| self.github()));
        if let Some(jump) = &self.jump {
            let pin = format!("{} {}", endpoint(jump).known_hosts_name(), jump.host_key);
            parts.extend(["\n[keys]\n".into(), line("extra_lines", vec![pin])]);
        }
        if self.destination.is_none() {
            parts.push("\n# [backup]\n# recipients = [\"an age or SSH public key\"]\n".into());
        }
        parts.concat()
    }
}

#[cfg(test)]
mod tests {
    use swarmctl_core::config::Config;

    use super::*;

    fn server(name: &str, resource: Option<&str>, attribute: Option<&str>) -> Server {
        Server {
            name: name.into(),
            provider_name: Some(name.into()),
            address: format!("hcloud_server.node[\"{name}\"]"),
            kind: "hcloud_server".into(),
            host: Some("10.0.1.1".into()),
            address_resource: resource.map(Into::into),
            address_attribute: attribute.map(Into::into),
            ..Server::default()
        }
    }

    fn text(servers: Vec<Server>) -> String {
        let draft = Draft {
            destination: Some("prod".parse().unwrap()),
            cluster_id: "abc".into(),
            terraform: "terraform".into(),
            found: Discovery { servers, ..Discovery::default() },
            ..Draft::default()
        };
        draft.text()
    }

    #[test]
    fn an_address_is_fixed_only_if_the_state_has_no_attribute_for_it() {
        let config = Config::parse(&text(vec![
            server("a", Some("hcloud_server_network.a"), Some("ip")),
            server("b", None, Some("network.0.ip")),
            server("c", None, Some("ipv4_address")),
            server("d", None, None),
        ]))
        .unwrap();
        assert_eq!(config.terraform.unwrap().address_attribute, "network.0.ip");
        let found = config.nodes.values().map(|node| {
            [&node.address_resource, &node.address_attribute, &node.host].map(Option::as_deref)
        });
        assert_eq!(
            Vec::from_iter(found),
            [
                [Some("hcloud_server_network.a"), Some("ip"), None],
                [None, None, None],
                [None, Some("ipv4_address"), None],
                [None, None, Some("10.0.1.1")],
            ]
        );
    }

    #[test]
    fn the_example_for_new_servers_is_valid_once_it_is_uncommented() {
        let uncommented = ["[new_server]", "host_keys =", "prepare ="]
            .into_iter()
            .fold(text(vec![server("a", None, None)]), |text, start| {
                text.replace(&format!("# {start}"), start)
            });
        let new_server = Config::parse(&uncommented).unwrap().new_server;
        assert!(new_server.host_keys.is_some() && new_server.prepare.is_some());
    }

    #[test]
    fn hetzner_s_power_commands_are_written_only_if_it_knows_the_servers_by_their_host_names() {
        let has_power = |server| Config::parse(&text(vec![server])).unwrap().power.is_some();
        assert!(has_power(server("a", None, None)));
        assert!(!has_power(Server { provider_name: Some("b".into()), ..server("a", None, None) }));
    }
}
