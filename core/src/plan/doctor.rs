//! What `doctor` judges of swarmctl's own set-up. The users' services and data are left to `risks`.

use super::guards::assessment::{Assessment, Verdict};
use super::guards::dependents::{self, Consent};
use super::guards::{diagnosis, leftovers, plan_guard};
use super::phases::publish;
use super::preflight;
use super::protocol::{Context, Inquiry, Phase, ToReplace};
use super::record::{Change, Forecast, Job, JobRequest};
use crate::cluster::diagnosis::{Ailment, Diagnosis};
use crate::cluster::hazards::unfinished;
use crate::cluster::{HostStatus, Machine, Machines, Raft, Snapshot, trust_hint};
use crate::config::Config;
use crate::problem::{Cause, Hint, Problem, hint, listed, swarmctl};
use crate::text::one_line;

const NONCE_FIX: &str = r#"
if the nodes share a nonce, give each its own, and check that a plain plan then replaces no server:
  resource "random_id" "nonce" {
    count       = var.manager_count
    byte_length = 4
  }
  resource "tls_private_key" "host_key" {
    count     = var.manager_count
    algorithm = "ED25519"
    lifecycle { replace_triggered_by = [random_id.nonce[count.index]] }
  }"#;

/// Whether the members of Raft go by exactly the configured names. If not, advice to change them
/// may follow, which needs a second look.
pub fn has_configured_managers(config: &Config, snapshot: &Snapshot) -> bool {
    Raft::of(snapshot, &config.cluster.id).is_ok_and(|raft| {
        raft.changing_role().is_none()
            && raft.members.len() == config.managers().count()
            && config.managers().all(|name| raft.member_named(name).is_some())
    })
}

/// The set-up for each manager's replacement, where there is a provisioner, and then each node.
pub fn assess(context: Context) -> Phase<Assessment> {
    let config = context.config;
    let replacements = config.managers().filter(|name| config.provisions(name));
    let jobs: Vec<_> =
        replacements.map(|name| JobRequest::new(Job::Replace, name, false)).collect();
    let mut assessment = preflight::assess_set_up(context, &jobs)?;
    suggest_own_nonces(config, &mut assessment);
    if jobs.is_empty() && !config.publishers.is_empty() {
        assessment.judge("publishers", context.check(Inquiry::Publishers)?);
    }
    if let Ok(view) = context.view()
        && let Ok(workloads) = view.workloads()?
    {
        assessment.judge("leftovers", leftovers::find(view.raft.nodes, workloads));
    }
    let mut unwell = diagnosis::of_all(&context)?;
    unwell.retain(|it| it.cause != Ailment::Silent);
    if let Ok(machines) = context.machines()? {
        let unexplained =
            config.nodes.keys().filter(|name| unwell.iter().all(|it| it.node != **name));
        let others = unexplained.filter_map(|name| disagreement(context, name, machines));
        assessment.judge("identities", unwell.iter().map(Diagnosis::problem).chain(others));
        // A wrong index also fails the plans, with an error of Terraform's that hides the cause.
        assessment.checks.rotate_right(1);
    }
    Ok(assessment)
}

/// Adds `NONCE_FIX` to one hint only: that of the last plan which does more than replace its node.
fn suggest_own_nonces(config: &Config, assessment: &mut Assessment) {
    let too_wide = assessment.proposals.iter().filter_map(|it| {
        let node = config.nodes.get(&it.node).filter(|node| node.key.is_some())?;
        let consent = Consent { config, overrides: &Default::default() };
        let Forecast { changes, dependents, .. } = &it.forecast;
        let changes = dependents::without_followers(consent, changes, &dependents.followers);
        plan_guard::extra_changes(&it.node, node, ToReplace::ALL, &changes)
    });
    let too_wide: Vec<_> = too_wide.collect();
    let problems = assessment.checks.iter_mut().flat_map(|check| match &mut check.verdict {
        Verdict::Failed { problems } => problems.as_mut_slice(),
        Verdict::Passed | Verdict::Overridden { .. } | Verdict::NotConfigured => &mut [],
    });
    if let Some(problem) = problems.rev().find(|problem| too_wide.contains(problem)) {
        problem.hint.push(NONCE_FIX);
    }
}

/// Terraform's address, the host, its key and its node ID must all be the same node's.
fn disagreement(context: Context, name: &String, machines: &Machines) -> Option<Problem> {
    let node = &context.config.nodes[name];
    let differs =
        |why: String, hint: Hint| Some(Cause::Membership.problem(format!("{name}: {why}"), hint));
    let machine = machines.get(name).cloned().unwrap_or_default();
    if let (Some(server), None) = (&node.server, &machine.server_id) {
        return differs(
            format!("Terraform's state has no {server}"),
            hint!(
                "compare with `terraform state list`; if it is yet to be made: {}",
                swarmctl!("add", name)
            ),
        );
    }
    if let Some(problem) = publish::missing_key(&context, machines, name) {
        return Some(problem);
    }
    let engine = match context.snapshot.hosts.get(name)? {
        HostStatus::Up(engine) => engine,
        HostStatus::WrongKey { why, presented } => {
            let is_presented = |machine: &Machine| machine.fingerprint() == Some(presented);
            if let Some((other, _)) =
                machines.iter().find(|(other, machine)| *other != name && is_presented(machine))
            {
                return differs(
                    format!("its host presents the key that swarmctl.toml gives to {other}"),
                    hint!(
                        "correct the indexes under `nodes.{name}` and `nodes.{other}`; compare \
                         with: {}",
                        swarmctl!("init --dry-run")
                    ),
                );
            }
            let hint = match &node.key {
                Some(key) => hint!(
                    "check that {key} is this server's host key, and that the server installs it; \
                     if the key is newly declared, put it on the running server: {}",
                    swarmctl!("keys rotate --all")
                ),
                None => hint!("do not log in to it; compare the keys: {}", swarmctl!("keys show")),
            };
            return differs(why.clone(), hint);
        }
        HostStatus::Unpinned(why) => return differs(why.clone(), trust_hint(name)),
        other => {
            return differs(
                other.engine().err()?.into(),
                hint!("check the host, and {}", context.config.login_settings(name)),
            );
        }
    };
    if engine.hostname != *name {
        return differs(
            format!(
                "{} calls itself {}",
                node.server.as_deref().unwrap_or("its host"),
                one_line(&engine.hostname)
            ),
            "name each table under `nodes` after its host, and check the indexes of its addresses"
                .into(),
        );
    }
    let raft = context.view().ok()?.raft;
    let mut records = raft.nodes.iter().filter(|node| node.hostname == *name);
    let stuck = records.find_map(unfinished::role_change);
    // Its Docker may give no node ID then, although it is in the swarm.
    if let Some(hazard) = stuck.or_else(|| unfinished::of_engine(context.snapshot, name)) {
        return Some(Cause::Membership.problem(hazard.message, hazard.hint));
    }
    match engine.node_id.as_ref().and_then(|id| raft.node(id)) {
        // `retire` leaves a node so while Terraform still has its server.
        None if node.publish == Some(false) && node.server.is_some() => differs(
            "it is not in this swarm, and Terraform still has its server".into(),
            hint!(
                "to bring it back: {}; to have its server destroyed, delete it from Terraform \
                 (docs/nodes.md shows how with `count`), then: {}",
                swarmctl!("add", name),
                swarmctl!("retire", name)
            ),
        ),
        None => differs("it is not in this swarm".into(), swarmctl!("add", name).into()),
        Some(listed) if listed.role != node.role => differs(
            "its role differs from swarmctl.toml".into(),
            hint!("correct one of them; see: {}", swarmctl!("nodes")),
        ),
        Some(_) => None,
    }
}

pub fn replaced_servers(config: &Config, changes: &[Change]) -> Option<Problem> {
    let is_hit = |server: &String| {
        changes.iter().any(|change| change.address == *server && change.destroys())
    };
    let hit = config.nodes.iter().filter(|(_, node)| node.server.as_ref().is_some_and(is_hit));
    let hit: Vec<_> = hit.map(|(name, _)| name).collect();
    (!hit.is_empty()).then(|| {
        Cause::PlanGuard.problem(
            format!(
                "an ordinary `terraform apply`, with a new join token, would destroy {}",
                listed(hit)
            ),
            "read `terraform plan`; if the token is the cause, add to the servers: lifecycle { \
             ignore_changes = [user_data] }, and `replace_triggered_by` their key",
        )
    })
}
