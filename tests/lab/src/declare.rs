//! Changing which hosts the operator's files declare. Nothing is applied.

use std::fs;

use toml_edit::{Array, Item, table, value};

use crate::Lab;
use crate::hosts::role_and_index;

impl Lab {
    /// Declares the next host of a role, such as `worker-3`, in Terraform and in swarmctl.toml.
    pub fn declare(&self, host: &str) {
        let (role, index) = role_and_index(host);
        self.set_count(role, index + 1);
        self.edit_config(|config| config["nodes"][host] = self.node_table(host));
    }

    /// Deletes the last host of a role from Terraform alone.
    pub fn undeclare(&self, host: &str) {
        let (role, index) = role_and_index(host);
        self.set_count(role, index);
    }

    fn set_count(&self, role: &str, count: u8) {
        let path = self.terraform_dir().join(format!("{role}s.auto.tfvars"));
        fs::write(path, format!("{role}_count = {count}\n")).expect("the lab's folder is writable");
    }

    pub(crate) fn node_table(&self, host: &str) -> Item {
        let (role, index) = role_and_index(host);
        let resource = |name: String| value(format!("module.swarm.{name}[{index}]"));
        let mut node = table();
        node["role"] = value(role);
        node["host"] = value(self.address(host));
        node["server"] = resource(format!("docker_container.{role}"));
        node["key"] = resource(format!("tls_private_key.host_key_{role}"));
        node["nonce"] = resource(format!("random_id.{role}_host_key_nonce"));
        node["companions"] = value(Array::new());
        node
    }
}
