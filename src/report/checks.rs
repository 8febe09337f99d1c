//! The result of `doctor`, with what each check is about.

use swarmctl_core::plan::guards::assessment::{Assessment, Verdict};

use super::table;

/// The names are fixed, since they are in the JSON.
fn subject(check: &str) -> &'static str {
    match check {
        "backup" => "Your backup workflow on GitHub has succeeded recently",
        "backups" => "`swarmctl backup` could encrypt and store the swarm's state",
        "cluster-id" => "Every manager is in the configured cluster",
        "commands" => "The commands in `checks.before` pass",
        "deploys" => "No deploy is running",
        "gate" => "`ci-check lint` passes, and a workflow runs it",
        "host-keys" => "Every host that CI must know presents its pinned key",
        "identities" => "Each host lets swarmctl in, and is the node that it should be",
        "leftovers" => "No task or previous spec keeps a temporary constraint",
        "local-pins" => "This machine's copy of the host keys agrees with Terraform",
        "location" => "The managers are in one location",
        "lock" => "No operation is running or unfinished",
        "managers" => "Each manager confirms the members and the leader",
        "new-server" => "A new server could be set up, and its key pinned",
        "ordinary-apply" => "A plain `terraform apply` would destroy no server",
        "plan-guard" => "Terraform would replace one node, and nothing else",
        "power" => "`power.status` says that each running host is on",
        "publishers" => "The host keys could be published",
        "root-access" => "The login can become root and control Docker, as emergencies need",
        "secret" => "The GitHub token can reach the secret with the host keys",
        "secret-age" => "That secret is newer than the host keys",
        "servers" => "Each configured server is its node's",
        "terraform-state" => "Terraform's state can be read",
        "verify-workflow" => "The verification workflow exists and is enabled",
        "webhook" => "The chat's webhook has a URL",
        _ => "",
    }
}

pub fn text(assessment: &Assessment) -> String {
    let rows = assessment.checks.iter().map(|check| {
        let result = match check.verdict {
            Verdict::Passed => "passed",
            Verdict::Failed { .. } => "FAILED",
            Verdict::Overridden { .. } | Verdict::NotConfigured => "not configured",
        };
        [check.name, result, subject(check.name)].map(String::from)
    });
    table(["CHECK", "RESULT", "PASSES WHEN"], &rows.collect::<Vec<_>>())
}

pub fn json(assessment: &Assessment, swarm_flags: &str) -> serde_json::Value {
    let mut checks = assessment.checks.clone();
    for check in &mut checks {
        if let Verdict::Failed { problems } = &mut check.verdict {
            *problems = super::rendered(problems, swarm_flags);
        }
    }
    serde_json::json!(checks)
}
