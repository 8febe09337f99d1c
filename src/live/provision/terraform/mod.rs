//! Terraform or OpenTofu. Only a saved plan that the guard has seen can be applied.

pub mod discover;
mod graph;
mod json;
mod outputs;
mod plan;
mod program;
mod whole_plan;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use swarmctl_core::cluster::Machines;
use swarmctl_core::config::{self, Config};
use swarmctl_core::plan::protocol::{Address, TerraformPlan, ToReplace, WholePlan};
use swarmctl_core::plan::record::{Change, Dependents};
use swarmctl_core::problem::{Cause, Fault, hint, shell, swarmctl};

pub use discover::{Discovery, Server};
pub use program::stale;

use crate::files;
use crate::live::process::runner::Runner;
use crate::live::swarm::docker::JoinTicket;
use graph::Graph;
use plan::Plan;
use program::Program;

/// In place of a node's name, for the file of a plan that is for no single node.
const NO_NODE: &str = "+";

/// The manager to join through, and what it gave.
pub type Join = (String, JoinTicket);

pub struct Terraform {
    config: Arc<Config>,
    settings: config::Terraform,
    runner: Arc<Runner>,
    program: Program,
    saved: BTreeMap<String, Saved>,
    /// It is read once, when it is first needed.
    graph: Option<Graph>,
}

/// What a node's saved plan was made with.
struct Saved {
    join: Option<Join>,
    plan: Value,
}

fn hash(path: &Path) -> Result<String, Fault> {
    Ok(format!("sha256:{}", files::checksum(fs::read(path).map_err(files::problem("read", path))?)))
}

impl Terraform {
    /// `None` unless it is configured.
    pub fn new(config: Arc<Config>, runner: Arc<Runner>) -> Option<Self> {
        let settings = config.terraform.clone()?;
        let deadline = config.timeouts.terraform.unsigned_abs();
        let program = Program::new(settings.clone(), deadline, runner.clone());
        Some(Self { settings, config, runner, program, saved: BTreeMap::new(), graph: None })
    }

    pub fn takes_join_token(&self) -> bool {
        self.settings.join_token_var.is_some()
    }

    fn plan_file(&self, node: &str) -> PathBuf {
        self.runner.scratch.path().join(format!("{node}.tfplan"))
    }

    /// With no cluster to join, both values are empty.
    fn variables_of(&self, join: Option<&Join>) -> Vec<(String, String)> {
        let values = join.map(|(_, it)| [it.token.clone(), it.address.clone()]).unwrap_or_default();
        let names = [&self.settings.join_token_var, &self.settings.join_address_var];
        let pairs = names.into_iter().zip(values);
        pairs.filter_map(|(name, value)| Some((name.clone()?, value))).collect()
    }

    fn state(&self) -> Result<Value, Fault> {
        let state = self.program.show(None)?;
        plan::require_state(&state)?;
        if state["values"].is_null() {
            let message = format!("Terraform's state in {} is empty", self.settings.dir.display());
            let hint =
                "check `terraform.dir` and `terraform.workspace`, and run `terraform init` there";
            return Err(Cause::Terraform.problem(message, hint).into());
        }
        Ok(state)
    }

    pub fn machines(&self) -> Result<Machines, Fault> {
        Ok(json::machines(&self.config, &self.settings, &self.state()?))
    }

    pub fn discover(&self) -> Result<Discovery, Fault> {
        Ok(discover::discover(&self.state()?))
    }

    /// What an ordinary apply would do. This plan cannot be applied.
    pub fn plan_everything(&self, ticket: JoinTicket) -> Result<Vec<Change>, Fault> {
        let variables = self.variables_of(Some(&(String::new(), ticket)));
        let plan = self.program.plan(&self.plan_file(NO_NODE), std::iter::empty(), &variables)?;
        Ok(Plan::read(&plan)?.changes())
    }

    fn graph(&mut self) -> Result<Graph, Fault> {
        let graph = match self.graph.take() {
            Some(graph) => graph,
            None => Graph::read(&self.program.graph()?)?,
        };
        Ok(self.graph.insert(graph).clone())
    }

    /// This plan cannot be applied.
    pub fn plan_whole(&mut self, flags: impl Iterator<Item = String>) -> Result<WholePlan, Fault> {
        let plan = self.program.plan(&self.plan_file(NO_NODE), flags, &self.variables_of(None))?;
        Ok(whole_plan::read(&Plan::read(&plan)?, &self.graph()?.with_state(&plan["prior_state"])))
    }

    /// Makes no plan if nothing depends on the node.
    pub fn dependents(&mut self, name: &str, to_replace: ToReplace) -> Result<WholePlan, Fault> {
        let (config, mut graph) = (self.config.clone(), self.graph()?);
        let node = config.node(name)?;
        if to_replace == ToReplace::NOTHING {
            graph = graph.with_state(&self.state()?);
        }
        let block = |address: &String| Address::of(address).block;
        let own: BTreeSet<_> = node.addresses().map(block).collect();
        let mut roots = node.server.iter().chain(node.keys()).map(block);
        if to_replace != ToReplace::KEYS
            && roots.all(|root| graph.dependents(&root).is_subset(&own))
        {
            return Ok(WholePlan::default());
        }
        self.plan_whole(to_replace.replace_flags(node))
    }

    /// The private halves of the node's host keys, as OpenSSH stores them.
    pub fn private_keys(&self, name: &str) -> Result<Vec<String>, Fault> {
        let state = self.state()?;
        let resources = json::resources(&state);
        let private_key = |address: &String| {
            let resource = resources.get(address.as_str());
            let key = resource.and_then(|it| it["values"]["private_key_openssh"].as_str());
            let message = format!("Terraform's state has no `private_key_openssh` for {address}");
            let hint = hint!("make it a `tls_private_key`; or: {}", swarmctl!("replace", name));
            key.map(str::to_owned).ok_or_else(|| Cause::Terraform.problem(message, hint).into())
        };
        self.config.node(name)?.keys().map(private_key).collect()
    }

    /// Changes the state alone.
    pub fn refresh_outputs(&self) -> Result<(), Fault> {
        let (file, variables) = (self.plan_file(NO_NODE), self.variables_of(None));
        let refresh_only = ["-refresh-only".to_owned()].into_iter();
        let plan = match self.program.plan(&file, refresh_only, &variables) {
            Ok(plan) => plan,
            // OpenTofu 1.11 cannot make such a plan beside an ephemeral resource. A plain plan
            // that changes no resource does the same.
            Err(fault) => match self.program.plan(&file, std::iter::empty(), &variables) {
                Ok(plan) if Plan::read(&plan)?.changes().is_empty() => plan,
                _ => return Err(fault),
            },
        };
        if !Plan::read(&plan)?.changes().is_empty() {
            let message =
                "a refresh-only plan would change resources, so the outputs stay as they are";
            let hint = hint!("look at: {}", shell!("terraform plan -refresh-only"));
            return Err(Cause::PlanGuard.problem(message, hint).into());
        }
        self.program.apply(&file, &plan, &variables)
    }

    pub fn plan(
        &mut self,
        name: &str,
        to_replace: ToReplace,
        join: Option<Join>,
        dependents: &Dependents,
    ) -> Result<TerraformPlan, Fault> {
        let (node, file) = (self.config.node(name)?, self.plan_file(name));

        self.saved.remove(name);
        let targets = dependents.followers.iter().map(|it| format!("-target={it}"));
        let reruns = dependents.rerun.iter().filter(|_| to_replace.server);
        let reruns = reruns.map(|it| format!("-replace={it}"));
        let flags = to_replace.flags(node).chain(targets).chain(reruns);
        let variables = self.variables_of(join.as_ref());
        let plan = self.program.plan(&file, flags, &variables)?;
        let typed = Plan::read(&plan)?;
        // A variable file outranks the environment, and could bring back an old token.
        let is_unused =
            |(name, value): &&(String, String)| plan["variables"][name]["value"] != *value;
        if let Some((variable, _)) = variables.iter().find(is_unused) {
            let message = format!(
                "the plan does not use the value that swarmctl gave to the variable `{variable}`"
            );
            let hint = "declare it in the root module, and set it in no variable file";
            return Err(Cause::PlanGuard.problem(message, hint).into());
        }
        let mut machines = json::machines(&self.config, &self.settings, &plan["prior_state"]);
        let before = machines.remove(name).unwrap_or_default();
        let (changes, protected) = (typed.changes(), typed.protected());
        self.saved.insert(name.to_owned(), Saved { join, plan });
        Ok(TerraformPlan { hash: hash(&file)?, changes, before, protected })
    }

    pub fn planned_join(&self, name: &str) -> Option<&Join> {
        self.saved.get(name)?.join.as_ref()
    }

    pub fn apply(&mut self, name: &str, inspected_hash: &str) -> Result<(), Fault> {
        let file = self.plan_file(name);
        let is_inspected = hash(&file)? == inspected_hash;
        let Some(saved) = self.saved.remove(name).filter(|_| is_inspected) else {
            return Err(stale("it is not the one that was inspected"));
        };
        let applied =
            self.program.apply(&file, &saved.plan, &self.variables_of(saved.join.as_ref()));
        // The scratch folder goes on exit in any case.
        let _ = fs::remove_file(file);
        applied.map_err(|fault| Fault { may_have_happened: true, ..fault })
    }
}
