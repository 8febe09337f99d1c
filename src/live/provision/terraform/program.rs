//! Running Terraform or OpenTofu.

mod failure;
mod release;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;
use swarmctl_core::config;
use swarmctl_core::problem::{Cause, Fault};

use crate::live::process::runner::{Limit, Runner};
pub use failure::stale;
use release::Release;

/// Killing a plan or an apply can strand a state lock or lose a new server, so they get long to
/// stop.
const GRACE: Duration = Duration::from_secs(300);
const GRACE_OF_A_READ: Duration = Duration::from_secs(2);
const LOCKING: [&str; 2] = ["-input=false", "-lock-timeout=10s"];
/// Linux refuses to start a program with a variable of 128 KiB.
const LONGEST_VALUE: usize = 100_000;

/// Root variables by name. They go by the environment, since they may hold a token.
pub type Variables = [(String, String)];

pub struct Program {
    settings: config::Terraform,
    deadline: Duration,
    runner: Arc<Runner>,
    release: OnceLock<Release>,
}

/// A plan made by HCP Terraform's remote execution is a run that anyone there can confirm. The
/// `cloud` and `remote` backends refuse any parallelism but their default of 10 before they create
/// a run, and only if the execution is remote. So every plan asks for another one: the one in
/// the operator's `arguments`, or else 9.
fn flag_against_remote_runs(arguments: &str) -> String {
    let chosen = arguments.rsplit_once("-parallelism").and_then(|(_, rest)| {
        rest.split(['=', ' ', '"', '\'']).find(|word| !word.is_empty())?.parse::<u32>().ok()
    });
    format!("-parallelism={}", chosen.filter(|count| *count != 10).unwrap_or(9))
}

/// A plan's variables as `TF_VAR_` takes them: a string as it is, anything else as HCL.
fn variables_in(plan: &Value) -> Vec<(String, String)> {
    let all = plan["variables"].as_object().into_iter().flatten();
    let texts = all.filter_map(|(name, variable)| match &variable["value"] {
        Value::Null => None,
        Value::String(text) => Some((name.clone(), text.clone())),
        other => Some((name.clone(), other.to_string().replace("${", "$${").replace("%{", "%%{"))),
    });
    texts.filter(|(_, text)| text.len() <= LONGEST_VALUE && !text.contains('\0')).collect()
}

impl Program {
    pub fn new(settings: config::Terraform, deadline: Duration, runner: Arc<Runner>) -> Self {
        Self { settings, deadline, runner, release: OnceLock::new() }
    }

    fn run(
        &self,
        verb: &str,
        arguments: Vec<OsString>,
        variables: &Variables,
    ) -> Result<String, Fault> {
        let settings = &self.settings;
        tracing::debug!(command = settings.command, verb, ?arguments);
        let arguments = [verb.into(), "-no-color".into()].into_iter().chain(arguments);
        let mut command = duct::cmd(&settings.command, arguments)
            .dir(&settings.dir)
            .env("TF_IN_AUTOMATION", "1")
            // Or `version` waits for HashiCorp's word on newer ones.
            .env("CHECKPOINT_DISABLE", "1");
        // Its logs hold private keys.
        let names = env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"TF_LOG")) {
            command = command.env_remove(name);
        }
        if let Some(workspace) = &settings.workspace {
            command = command.env("TF_WORKSPACE", workspace);
        }
        for (name, value) in variables {
            command = command.env(format!("TF_VAR_{name}"), value);
        }
        if verb == "apply" {
            command = self.runner.permitted(&command);
        }
        let grace = if ["plan", "apply"].contains(&verb) { GRACE } else { GRACE_OF_A_READ };
        let output = self.runner.run(&command, &Limit { deadline: self.deadline, grace });
        match output.failure {
            None => Ok(output.stdout),
            Some(_) => Err(failure::explain(settings, verb, &output)),
        }
    }

    fn release(&self) -> Result<Release, Fault> {
        if let Some(release) = self.release.get() {
            return Ok(*release);
        }
        let release = Release::parse(&self.run("version", Vec::new(), &[])?).ok_or_else(|| {
            Cause::Terraform.problem(
                format!("`{} version` names neither Terraform nor OpenTofu", self.settings.command),
                "`terraform.command` must be the program itself, or a wrapper that passes every \
                 subcommand on",
            )
        })?;
        Ok(*self.release.get_or_init(|| release))
    }

    /// Whether there are variable files, and `rule` holds for this program.
    fn has_var_files_and(&self, rule: fn(Release) -> bool) -> Result<bool, Fault> {
        Ok(!self.settings.var_files.is_empty() && rule(self.release()?))
    }

    fn var_files_if(&self, rule: fn(Release) -> bool) -> Result<Vec<OsString>, Fault> {
        let are_taken = self.has_var_files_and(rule)?;
        Ok(self.settings.var_file_flags().filter(|_| are_taken).map(Into::into).collect())
    }

    /// A saved plan, or else the state.
    pub fn show(&self, plan: Option<&Path>) -> Result<Value, Fault> {
        let mut arguments = vec!["-json".into()];
        arguments.extend(self.var_files_if(Release::reads_with_var_files)?);
        arguments.extend(plan.map(Into::into));
        serde_json::from_str(&self.run("show", arguments, &[])?).map_err(|error| {
            let (program, line, column) = (&self.settings.command, error.line(), error.column());
            let message =
                format!("`{program} show -json` gave no JSON (line {line}, column {column})");
            let hint = "`terraform.command` must be the program itself, or a wrapper that prints \
                        nothing of its own";
            Cause::Terraform.problem(message, hint).permanent()
        })
    }

    /// Saves a plan in `file`, and returns it as JSON.
    pub fn plan(
        &self,
        file: &Path,
        flags: impl Iterator<Item = String>,
        variables: &Variables,
    ) -> Result<Value, Fault> {
        let given = ["TF_CLI_ARGS_plan", "TF_CLI_ARGS"].map(|it| env::var(it).unwrap_or_default());
        let ours = [format!("-out={}", file.display()), flag_against_remote_runs(&given.join(" "))];
        let arguments = LOCKING.map(String::from).into_iter().chain(ours);
        let arguments = arguments.chain(self.settings.var_file_flags()).chain(flags);
        self.run("plan", arguments.map(Into::into).collect(), variables)?;
        let plan = self.show(Some(file))?;
        if self.has_var_files_and(Release::applies_with_environment)? {
            self.require_readable_without_var_files(file, &plan)?;
        }
        Ok(plan)
    }

    /// The apply comes after the node is out, which is too late to learn that it lacks the key.
    fn require_readable_without_var_files(&self, file: &Path, plan: &Value) -> Result<(), Fault> {
        let shown = self.run("show", vec!["-json".into(), file.into()], &variables_in(plan));
        shown.map(drop).map_err(|mut fault| {
            fault.problem.hint = "before 1.11, OpenTofu applies a saved plan without \
                                  `terraform.var_files`: upgrade it, or keep the encryption's \
                                  variables out of terraform.tfvars and *.auto.tfvars"
                .into();
            fault
        })
    }

    /// `plan` is what [`Self::plan`] returned for that file.
    pub fn apply(&self, file: &Path, plan: &Value, variables: &Variables) -> Result<(), Fault> {
        let mut arguments = Vec::from(LOCKING.map(OsString::from));
        arguments.extend(self.var_files_if(Release::applies_with_var_files)?);
        arguments.push(file.into());
        let mut variables = variables.to_vec();
        if self.has_var_files_and(Release::applies_with_environment)? {
            variables.extend(variables_in(plan));
        }
        self.run("apply", arguments, &variables).map(drop)
    }

    /// What depends on what in the configuration, in the DOT language.
    pub fn graph(&self) -> Result<String, Fault> {
        self.run("graph", self.var_files_if(Release::reads_with_var_files)?, &[])
    }
}
