//! What a failure of the program means, and what to do about it.

use swarmctl_core::config;
use swarmctl_core::problem::{Cause, Fault, quoted};

use crate::live::process::runner::Output;

/// How the `cloud` and `remote` backends turn down a plan that they would run remotely.
const REMOTE_EXECUTION: [&str; 3] = [
    "Custom parallelism values are currently not supported",
    "Saved plans not allowed for workspaces with a VCS connection",
    "Saving a generated plan is currently not supported",
];
/// How `show` stumbles over a state that another version of a provider wrote. A plan upgrades it
/// only in memory, and only for its targets.
const OTHER_SCHEMA: [&str; 2] = ["unsupported attribute", "in state does not match version"];

pub fn stale(why: &str) -> Fault {
    let message = format!("the saved plan is stale: {why}");
    let hint = "make sure that nobody else is changing the cluster or its state";
    Cause::Terraform.problem(message, hint).transient()
}

/// A command that runs in our folder and workspace, wherever it is typed.
fn in_workspace(settings: &config::Terraform, arguments: &str) -> String {
    let workspace = settings.workspace.iter().map(|name| format!("TF_WORKSPACE={}", quoted(name)));
    let words = workspace.chain([quoted(&settings.command), arguments.into()]);
    let dir = quoted(&settings.dir.display().to_string());
    format!("cd {dir} && {}", words.collect::<Vec<_>>().join(" "))
}

/// The same, with our variable files.
fn by_hand(settings: &config::Terraform, arguments: &str) -> String {
    let flags: String =
        settings.var_file_flags().map(|flag| format!(" {}", quoted(&flag))).collect();
    in_workspace(settings, arguments) + &flags
}

pub fn explain(settings: &config::Terraform, verb: &str, output: &Output) -> Fault {
    let program = &settings.command;
    let says = |text: &str| output.stderr.contains(text);
    let problem = |hint: String| {
        Cause::Terraform.problem(format!("`{program} {verb}` {}", output.complaint()), hint)
    };
    if says("Saved plan is stale") {
        stale("the state has changed")
    } else if says("Error acquiring the state lock") {
        let unlock = in_workspace(settings, "force-unlock ID");
        problem(format!("let the other run finish; if it has died: {unlock}")).transient()
    } else if REMOTE_EXECUTION.into_iter().any(says) {
        let message = "this Terraform workspace runs its plans remotely, where anyone could \
                       confirm one and destroy a live server, so no plan was made";
        let hint = format!(
            "set the workspace's execution mode to Local in its settings, and give this machine \
             its variables and credentials; then check them: {}",
            by_hand(settings, "plan")
        );
        Cause::Terraform.problem(message, hint).permanent()
    } else if says("Failed to marshal") && OTHER_SCHEMA.into_iter().any(says) {
        problem(format!(
            "another version of a provider wrote the state; this updates it, and changes no \
             server: {}",
            by_hand(settings, "apply -refresh-only")
        ))
        .permanent()
    } else {
        problem(format!("correct what it reports, until this works: {}", by_hand(settings, "plan")))
            .permanent()
    }
}
