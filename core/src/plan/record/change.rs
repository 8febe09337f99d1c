//! The changes of a Terraform plan, and what becomes of a server's dependents.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::problem::listed;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Create,
    Update,
    Replace,
    Delete,
    /// Deletes the old object that an interrupted create-before-destroy left behind.
    DeleteDeposed,
    #[serde(untagged)]
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub address: String,
    pub action: Verb,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = match &self.action {
            Verb::Create => "create",
            Verb::Update => "update",
            Verb::Replace => "replace",
            Verb::Delete => "delete",
            Verb::DeleteDeposed => "delete the deposed",
            Verb::Other(verb) => verb,
        };
        write!(f, "{verb} {}", self.address)
    }
}

impl Change {
    pub fn makes(&self) -> bool {
        matches!(self.action, Verb::Create | Verb::Replace)
    }

    pub fn destroys(&self) -> bool {
        matches!(self.action, Verb::Replace | Verb::Delete)
    }
}

/// What becomes of the resources that depend on a node's server, and would change with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Dependents {
    /// These are applied with the server.
    pub followers: BTreeSet<String>,
    /// The followers that set this server up, and that no trigger would run again.
    pub rerun: BTreeSet<String>,
    /// These run a provisioner for another server, so they are applied one at a time, at the end.
    pub afterwards: BTreeSet<String>,
    /// These are not applied, each for the reason given.
    pub left: BTreeMap<String, String>,
}

/// What a plain plan shows of the server's dependents, once the job is done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum PlanCheck {
    #[display("nothing that depends on the server is left to apply")]
    Clean,
    #[display("LEFT for your next apply: {}", listed(changes))]
    Due { changes: Vec<Change> },
    #[display("NOT checked: {why}")]
    NotChecked { why: String },
}
