//! Coming to trust the new server. Its key is Terraform's, or someone vouches for it; it is never
//! taken from the network.

use std::collections::BTreeSet;

use super::host::await_boot;
use super::provision;
use crate::cluster::{Availability, HostKey, HostStatus, Machine};
use crate::plan::protocol::{
    Action, Context, Fact, NewHost, Phase, Step, View, WaitKind, refuse_if_any,
};
use crate::plan::record::{JobRecord, KeySource, Proposal};
use crate::problem::{Cause, Hint, Problem, hint, shell, swarmctl};

const ON_CONSOLE: &str = "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub";

/// Returns `None` when Terraform makes the key.
pub fn source(context: &Context, proposal: &Proposal) -> Phase<Option<KeySource>> {
    let config = context.config;
    if !config.makes_own_keys(&proposal.node) {
        return Ok(None);
    }
    if config.new_server.host_keys.is_some() {
        return Ok(Some(KeySource::Command));
    }
    // A further server is taken to be set up as the managers are.
    let managers = config.managers().filter(|name| context.snapshot.answers(name));
    let model = proposal.ends_server().then_some(&proposal.node).into_iter().chain(managers).next();
    let is_certified = match model {
        Some(name) => context.access(name)?.is_ok_and(|it| it.is_by_authority),
        None => false,
    };
    Ok(Some(if is_certified { KeySource::Authority } else { KeySource::Operator }))
}

pub fn new_host(work: &JobRecord, machine: &Machine) -> NewHost {
    NewHost {
        node: work.node().clone(),
        id: machine.server_id.clone().unwrap_or_default(),
        address: machine.host.clone().unwrap_or_default(),
    }
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    let it = &work.provisioning;
    if it.new_fingerprint.is_some() {
        return pin_recorded(view, work);
    }
    let machine = view.machine(work.node())?;
    // It may have joined by itself, and must not run tasks while it is in doubt.
    if let Some(HostStatus::WrongKey { .. } | HostStatus::Unpinned(_)) =
        view.snapshot.hosts.get(work.node())
        && !work.admission.is_admitted
        && let Some(node) = provision::joined_node(view.raft.nodes, work, &machine)
        && node.availability == Availability::Active
    {
        return Err(Action::Drain(node.into()).into());
    }
    redirect(view, work, machine.host.as_ref())?;
    match view.config.has_terraform_key(work.node()) {
        true => confirm_terraforms(view, work, &machine),
        false => learn_own(view, work, &machine),
    }
}

/// Acts once in each process, since an operation may be resumed on another machine.
fn on_this_machine(context: &Context, work: &JobRecord, action: Action) -> Phase {
    if context.config.reads_ssh_config(work.node()) && !context.evidence.has_tried(&action) {
        return Err(Step::ActLocally(action.into()));
    }
    Ok(())
}

fn pin(context: &Context, work: &JobRecord, keys: Vec<String>) -> Phase {
    let former = [&work.old, work.outgoing()]
        .into_iter()
        .flat_map(|it| it.fingerprints.iter().chain(&it.fingerprint))
        .cloned()
        .collect();
    on_this_machine(context, work, Action::Pin { node: work.node().clone(), keys, former })
}

fn redirect(context: &Context, work: &JobRecord, address: Option<&String>) -> Phase {
    let Some(to) = address.cloned() else { return Ok(()) };
    let former = work.old.address.iter().chain(&work.outgoing().address);
    let from: BTreeSet<_> = former.filter(|it| **it != to).cloned().collect();
    if from.is_empty() {
        return Ok(());
    }
    on_this_machine(context, work, Action::Redirect { node: work.node().clone(), from, to })
}

pub fn pin_recorded(context: &Context, work: &JobRecord) -> Phase {
    let new = &work.provisioning.new_server;
    // Release 0.1 recorded neither, and nothing is recorded for a server that was pinned before.
    if new.host_keys.is_empty() && new.address.is_none() {
        return Ok(());
    }
    redirect(context, work, new.address.as_ref())?;
    pin(context, work, new.host_keys.clone())
}

/// Only this node's key has changed, and the live host presents it.
fn confirm_terraforms(view: &View, work: &JobRecord, machine: &Machine) -> Phase {
    let (name, machines) = (work.node(), view.machines()??);
    let Some(fingerprint) =
        machine.fingerprint().filter(|new| Some(*new) != work.old.fingerprint.as_ref())
    else {
        return Err(Cause::Terraform.refuse(
            format!("after the apply, Terraform shows no new host key for {name}"),
            hint!("its output may be stale; run: {}", shell!("terraform apply -refresh-only")),
        ));
    };
    let changed = work.provisioning.other_fingerprints.iter().filter(|(other, before)| {
        machines.get(*other).and_then(Machine::fingerprint) != Some(before)
    });
    let problems = changed.map(|(other, _)| {
        Cause::HostKey.problem(
            format!(
                "the host key of {other} changed in Terraform too, which this operation \
                 did not do"
            ),
            hint!(
                "find out who changed it and check `{}`; resuming accepts the change",
                swarmctl!("keys show")
            ),
        )
    });
    refuse_if_any(problems.collect())?;
    let keys: Vec<_> = machine.key.iter().chain(&machine.more_keys).cloned().collect();
    pin(view, work, keys.iter().map(|key| key.openssh.clone()).collect())?;
    match view.snapshot.hosts.get(name) {
        Some(status) if status.presents_pinned_key() => Err(Fact::NewKey {
            fingerprint: fingerprint.clone(),
            keys,
            address: machine.host.clone(),
        }
        .into()),
        Some(HostStatus::WrongKey { why, .. }) => Err(WaitKind::Boot.wait_because(
            format!("{name} to present Terraform's key"),
            Some(why),
            hint!(
                "nothing was published; correct how the server gets its key, then make it again: \
                 {}",
                view.operation.command_to_go_on().with("--rebuild")
            ),
        )),
        _ => Err(await_boot(view, name, "to boot")),
    }
}

fn is_old(work: &JobRecord, fingerprint: &String) -> bool {
    work.old.fingerprints.contains(fingerprint)
        || work.outgoing().fingerprints.contains(fingerprint)
}

pub fn console_hint(view: &View, name: &str) -> Hint {
    hint!(
        "on the console of the new {name}, run `{ON_CONSOLE}`, then give the fingerprint that it \
         prints: {}",
        view.operation.command_to_go_on().with("--fingerprint").with("SHA256:...")
    )
}

fn kept_its_key(view: &View, name: &str) -> Problem {
    Cause::HostKey.problem(
        format!("the new {name} has the old server's host key, which its image probably holds"),
        hint!(
            "give it new keys with `rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh`; \
             then, {}",
            console_hint(view, name)
        ),
    )
}

fn learn_own(view: &View, work: &JobRecord, machine: &Machine) -> Phase {
    let (name, it) = (work.node(), &work.provisioning);
    let new = &it.new_server;
    // A server that was there before, and that the operator has pinned already.
    let is_known =
        !new.is_made_by_us && !work.approved.ends_server() && view.snapshot.answers(name);
    let is_certified = work.approved.forecast.key_source == Some(KeySource::Authority)
        && new.typed_fingerprint.is_none();
    if !is_known {
        if new.host_keys.is_empty() && !is_certified {
            let key = prove(view, work, machine)?;
            return Err(Fact::KeyProven { key, address: machine.host.clone() }.into());
        }
        pin(view, work, new.host_keys.clone())?;
    }
    match view.snapshot.hosts.get(name) {
        Some(HostStatus::WrongKey { why, .. } | HostStatus::Unpinned(why)) if is_certified => {
            return Err(WaitKind::HostKey.wait_because(
                format!("{name} to present a certificate of your host CA"),
                Some(why),
                console_hint(view, name),
            ));
        }
        _ if !view.snapshot.answers(name) => return Err(await_boot(view, name, "to boot")),
        _ => {}
    }
    // The host has proved one key, so its word on its other keys can be taken.
    let (proven, others) =
        view.host_keys(name)??.split_first().ok_or_else(|| await_boot(view, name, "to boot"))?;
    if is_old(work, &proven.fingerprint) {
        return Err(kept_its_key(view, name).into());
    }
    let fresh = others.iter().filter(|key| !is_old(work, &key.fingerprint));
    let keys =
        [proven].into_iter().chain(fresh).filter(|_| !is_certified && !is_known).cloned().collect();
    Err(Fact::NewKey {
        fingerprint: proven.fingerprint.clone(),
        keys,
        address: machine.host.clone().filter(|_| !is_known),
    }
    .into())
}

/// A key that someone has vouched for, and that the new server has shown it holds.
fn prove(view: &View, work: &JobRecord, machine: &Machine) -> Phase<HostKey> {
    let (name, hint) = (work.node(), console_hint(view, work.node()));
    let typed = &work.provisioning.new_server.typed_fingerprint;
    let vouched = match typed {
        Some(typed) if is_old(work, typed) => return Err(kept_its_key(view, name).into()),
        Some(typed) => vec![typed.clone()],
        None if view.config.new_server.host_keys.is_some() => from_command(view, work, machine)?,
        None => {
            return Err(Step::AskFingerprint {
                question: format!(
                    "On the console of the new {name}, run `{ON_CONSOLE}`.\nIts fingerprint \
                     (Enter stops here): "
                ),
                unanswered: Cause::HostKey.problem(
                    format!(
                        "the new {name} has made its own host key, and nobody has vouched for it \
                         yet"
                    ),
                    hint,
                ),
            });
        }
    };
    match view.proven_key(name, vouched)? {
        Ok([key, ..]) => Ok(key.clone()),
        Err(problem) if problem.cause == Cause::HostKey && typed.is_some() => {
            Err(problem.clone().with_hint(hint).into())
        }
        other => {
            let why = other.err().map(|problem| &problem.message);
            Err(WaitKind::HostKey.wait_because(
                format!("{name} to prove its host key"),
                why,
                silent_server_hint(view, name),
            ))
        }
    }
}

/// A console log fills some time after the boot, and a store may still hold the old server's keys.
fn from_command(view: &View, work: &JobRecord, machine: &Machine) -> Phase<Vec<String>> {
    let why = match view.vouched_keys(new_host(work, machine))? {
        Ok([]) => "it has printed none so far".to_owned(),
        Ok(all) if all.iter().all(|it| is_old(work, it)) => "it prints the old server's".to_owned(),
        Ok(all) => return Ok(all.iter().filter(|it| !is_old(work, it)).cloned().collect()),
        Err(problem) => problem.message.clone(),
    };
    let name = work.node();
    Err(WaitKind::HostKey.wait_because(
        format!("`new_server.host_keys` to print the keys of the new {name}"),
        Some(why),
        silent_server_hint(view, name),
    ))
}

fn silent_server_hint(view: &View, name: &str) -> Hint {
    let rebuild = view.operation.command_to_go_on().with("--rebuild");
    let on_console = console_hint(view, name);
    hint!("if it has not booted, make it again with `{}`; otherwise, {}", rebuild, on_console)
}
