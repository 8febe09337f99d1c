//! The four optional roles: key source, provisioner, publishers and CI.

use std::path::Path;

use derive_more::Display;

use super::{Command, Config, GitHub, PublisherTable};
use crate::cluster::dead_node_command;

/// Takes the whole known_hosts text for the nodes that CI logs in to.
#[derive(Clone, Copy, Debug, Display)]
pub enum Publisher<'a> {
    #[display("GitHub")]
    GitHubSecret(&'a GitHub),
    #[display("{}", _0.display())]
    File(&'a Path),
    // Its arguments may hold a token.
    #[display("`{}`", _0.first().map_or("", String::as_str))]
    Command(&'a Command),
}

impl Publisher<'_> {
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }
}

impl Config {
    /// Without such a key, the node's pins come from the known_hosts files that the ssh config
    /// names.
    pub fn has_terraform_key(&self, name: &str) -> bool {
        self.nodes.get(name).is_some_and(|node| node.key.is_some())
    }

    /// Otherwise the node is reached by swarmctl.toml alone, which a config of release 0.1 expects.
    pub fn reads_ssh_config(&self, name: &str) -> bool {
        self.discovers_nodes() || self.ssh.config.is_some() || !self.has_terraform_key(name)
    }

    pub fn provisions(&self, name: &str) -> bool {
        self.has_terraform_server(name) || self.has_server_by_commands(name)
    }

    pub fn has_terraform_server(&self, name: &str) -> bool {
        self.nodes.get(name).is_some_and(|node| node.server.is_some())
    }

    pub fn has_server_by_commands(&self, name: &str) -> bool {
        self.provisioner.is_some() && self.nodes.get(name).is_some_and(|node| node.server.is_none())
    }

    pub fn has_provisioner(&self) -> bool {
        self.terraform.is_some() || self.provisioner.is_some()
    }

    /// Whether its new server will have host keys that nobody knows beforehand.
    pub fn makes_own_keys(&self, name: &str) -> bool {
        self.provisions(name) && !self.has_terraform_key(name)
    }

    /// Whether one host may carry the connections to the others.
    pub fn may_use_jump_host(&self) -> bool {
        self.ssh.jump.is_some() || self.nodes.keys().any(|name| self.reads_ssh_config(name))
    }

    pub fn github_secret(&self) -> Option<&GitHub> {
        self.github.as_ref().filter(|github| github.publish)
    }

    pub fn publishers(&self) -> Vec<Publisher<'_>> {
        let listed = self.publishers.iter().map(|table| match table {
            PublisherTable::File(path) => Publisher::File(path),
            PublisherTable::Command(command) => Publisher::Command(command),
        });
        self.github_secret().map(Publisher::GitHubSecret).into_iter().chain(listed).collect()
    }

    /// Where the keys are published, as the subject of a sentence.
    pub fn published_in(&self) -> String {
        match self.publishers()[..] {
            [Publisher::GitHubSecret(github)] => github.secret.clone(),
            [Publisher::File(path)] => path.display().to_string(),
            _ => "CI's known_hosts".into(),
        }
    }

    pub fn watches_deploys(&self) -> bool {
        self.github.as_ref().is_some_and(|github| !github.deploy_workflows.is_empty())
    }

    /// It reads the secret, so it proves nothing unless the keys are pushed there.
    pub fn verify_workflow(&self) -> Option<(&GitHub, &String)> {
        self.github_secret().and_then(|github| Some((github, github.verify_workflow.as_ref()?)))
    }

    /// Completes "manager-2 does not present".
    pub fn expected_key(&self, name: &str) -> &'static str {
        if self.has_terraform_key(name) { "Terraform's key" } else { "its pinned key" }
    }

    /// Completes "check", for a host that did not let us in.
    pub fn login_settings(&self, name: &str) -> String {
        match self.reads_ssh_config(name) {
            true => format!("that ssh logs in to {name}, by that name or by its address"),
            false => format!("`[ssh]` and `nodes.{name}` in swarmctl.toml"),
        }
    }

    pub fn dead_node_command(&self, name: &str) -> crate::problem::Command {
        dead_node_command(name, self.provisions(name))
    }
}
