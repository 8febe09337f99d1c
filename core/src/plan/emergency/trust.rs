//! Restoring trust after a disaster: publishing the new pins, and rotating whatever a lost manager
//! knew.

use super::checklist::{checked, left_open};
use crate::cluster::NodeState;
use crate::plan::jobs::rekey;
use crate::plan::phases::publish;
use crate::plan::protocol::{Action, Context, Fact, Phase, View, WaitKind, refuse_if_any};
use crate::plan::record::{Item, Job, JobRequest, Proof, Recovery};
use crate::plan::{preflight, queue};
use crate::problem::{Cause, Override, hint, shell, swarmctl};

/// CI cannot deploy while it pins the keys of servers that are gone.
pub fn publish_pins(context: &Context, recovery: &Recovery) -> Phase {
    if recovery.has(Item::Pins) {
        return Ok(());
    }
    let (config, view) = (context.config, context.await_leader()?);
    let mut actions =
        Vec::from_iter((!config.publishers().is_empty()).then(|| publish::push(&view, false)));
    actions
        .extend(config.keys.distribute.is_some().then_some(Action::Distribute { without: None }));
    if actions.is_empty() {
        return Err(left_open(Item::Pins, "done: no publisher is configured"));
    }
    let Some(action) = actions.into_iter().find(|it| !context.evidence.has_succeeded(it)) else {
        return Err(checked(Item::Pins, ""));
    };
    // Without new servers, the local pins will do, and the provisioner may be down.
    if context.operation.done.iter().any(|work| work.approved.ends_server()) {
        view.machines()??;
    }
    refuse_if_any(publish::contradicted_keys(config, context.snapshot))?;
    Err(action.into())
}

pub fn rotate_secrets(context: &Context, recovery: &Recovery) -> Phase {
    if recovery.has(Item::Ca) {
        return Ok(());
    }
    let view = context.await_leader()?;
    if !recovery.has(Item::JoinTokens) {
        return Err(Action::RotateJoinTokens.into());
    }
    if !recovery.has(Item::UnlockKey) {
        if !view.swarm()??.is_autolocked {
            return Err(checked(Item::UnlockKey, "not needed: autolock is off"));
        }
        // A manager that is away would still need the old key.
        view.await_steady(None)?;
        return Err(
            Action::RotateUnlockKey { is_stored: view.config.unlock.store.is_some() }.into()
        );
    }
    rotate_ca(&view, recovery)
}

fn rotate_ca(view: &View, recovery: &Recovery) -> Phase {
    if view.overrides().has(Override::CaRotated) {
        return Err(Fact::Ticked(Item::Ca, Proof::Attested, String::new()).into());
    }
    let settings = view.swarm()??;
    if settings.has_external_ca {
        let hint = hint!(
            "rotate it yourself with `docker swarm ca --rotate --external-ca ...`, then: {}",
            swarmctl!("dr", Override::CaRotated)
        );
        return Err(Cause::Recovery.refuse("the swarm has an external CA", hint));
    }
    let to = recovery.ca_rotation.unwrap_or(settings.ca_rotations + 1);
    if settings.ca_rotations >= to && !settings.is_rotating_ca {
        return Err(checked(Item::Ca, ""));
    }
    // A rotation waits for every node, for ever.
    if let Some(node) = view.raft.nodes.iter().find(|node| node.state != NodeState::Ready) {
        let name = &node.hostname;
        let give_up = if view.config.is_manager(name) {
            view.config.dead_node_command(name)
        } else if view.config.nodes.contains_key(name)
            && !recovery.lost.contains_key(name)
            && !recovery.kept.contains(name)
        {
            swarmctl!("dr --lost", name)
        } else {
            shell!("docker node rm --force {}", node.id)
        };
        return Err(WaitKind::Raft.wait(
            format!("{name} to be Ready for the CA's rotation"),
            hint!("bring it back, or give it up: {}", &give_up),
        ));
    }
    if settings.ca_rotations >= to {
        return Err(WaitKind::Tasks.wait(
            "every node to have its new certificate",
            hint!(
                "see which has not: {}",
                shell!("docker node ls --format '{{{{.Hostname}}}} {{{{.TLSStatus}}}}'")
            ),
        ));
    }
    view.await_steady(None)?;
    Err(Action::RotateCa { to }.into())
}

/// The rebuilt managers have new keys already. The kept ones follow, one at a time.
pub fn rotate_host_keys(context: &Context, recovery: &Recovery) -> Phase {
    if recovery.has(Item::HostKeys) {
        return Ok(());
    }
    queue::each_node(*context)?;
    let (view, pinned) = (context.await_leader()?, &context.recovery_records()??.fingerprints);
    let done_to =
        |name: &String| context.operation.done.iter().find(|it| it.node() == name && !it.is_undone);
    // The operator may have rotated it with another command.
    let has_new_key = |name: &String| {
        done_to(name).is_some()
            || recovery.kept_fingerprints.get(name).is_some_and(|old| pinned.get(name) != Some(old))
    };
    let is_listed = |name: &&String| view.raft.lists(name);
    if let Some(name) = recovery.kept.iter().filter(is_listed).find(|name| !has_new_key(name)) {
        let jobs = rotation(&view, recovery, name)?;
        return Err(Fact::Queued(jobs.into_iter().map(Into::into).collect()).into());
    }
    let note = if recovery.kept.is_empty() { "not needed: no manager has survived" } else { "" };
    Err(checked(Item::HostKeys, note))
}

/// Replaces the server if the first plan said so and that still costs no data and no service.
fn rotation(view: &View, recovery: &Recovery, name: &str) -> Phase<Vec<JobRequest>> {
    let job = |job| vec![JobRequest::new(job, name, !view.config.is_manager(name))];
    if recovery.to_replace.contains(name) && !recovery.makes_no_servers {
        let problems = preflight::assess(**view, &job(Job::Replace))?.problems();
        if problems.iter().all(queue::may_pass) && view.raft.members.len() >= 3 {
            return Ok(job(Job::Replace));
        }
    }
    rekey::jobs_for(**view, &job(Job::Rekey))
}
