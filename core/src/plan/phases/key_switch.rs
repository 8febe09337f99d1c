//! Changing one running host's keys. The host goes back by itself unless the change is confirmed.

use crate::cluster::Node;
use crate::plan::protocol::{
    Action, Fact, Inquiry, KeySwitch, Phase, Step, View, WaitKind, refuse_if_any,
};
use crate::plan::record::HostRekeying;
use crate::problem::{Cause, hint, swarmctl};

fn await_host(view: &View, name: &str) -> Phase {
    if view.snapshot.answers(name) {
        return Ok(());
    }
    let why = view.snapshot.engine(name).err().unwrap_or_default();
    Err(WaitKind::KeySwitch.wait_because(
        format!("{name} to answer"),
        Some(why),
        hint!(
            "resume once it is back; if it is lost for good: {}",
            view.config.dead_node_command(name)
        ),
    ))
}

fn state<'a>(view: &View<'a>, name: &str) -> Phase<&'a KeySwitch> {
    await_host(view, name)?;
    Ok(view.key_switch(name)??)
}

fn await_sshd(name: &str, what: &str, reason: Option<&String>) -> Step {
    WaitKind::KeySwitch.wait_because(
        what,
        reason,
        hint!(
            "{name} goes back to its old keys by itself; read `journalctl -u ssh -u sshd` there, \
             then: {}",
            swarmctl!("resume")
        ),
    )
}

pub fn note_old(view: &View, node: &Node) -> Phase {
    await_host(view, &node.hostname)?;
    Err(Fact::OldKeys { node: node.into(), keys: view.host_keys(&node.hostname)??.to_vec() }.into())
}

pub fn stage(view: &View, name: &str, host: &HostRekeying) -> Phase {
    if !host.new.is_empty() {
        return Ok(());
    }
    Err(match state(view, name)? {
        KeySwitch::Staged(keys) => {
            Fact::KeysStaged { node: name.to_owned(), keys: keys.clone() }.into()
        }
        _ => Action::StageKeys { node: name.to_owned(), id: view.operation.id.clone() }.into(),
    })
}

/// `to_pin` are the keys that are to be pinned afterwards.
pub fn run(view: &View, name: &String, host: &HostRekeying, to_pin: Vec<String>) -> Phase {
    if host.is_switched {
        return Ok(());
    }
    let (node, id) = (name.to_owned(), view.operation.id.clone());
    let switch = Action::SwitchKeys { node: node.clone(), id: id.clone() };
    Err(match state(view, name)? {
        KeySwitch::Done => Fact::KeysSwitched(node).into(),
        KeySwitch::Switching => await_sshd(name, &format!("sshd on {name} to load its keys"), None),
        KeySwitch::Unconfirmed => {
            let problems = view.check(Inquiry::NewKeysWork {
                node: node.clone(),
                new: to_pin,
                old: host.old.clone(),
            })?;
            match problems.first() {
                Some(problem) => {
                    let what = format!("a login to {name} under its new keys");
                    await_sshd(name, &what, Some(&problem.message))
                }
                None => Action::ConfirmKeys { node, id }.into(),
            }
        }
        KeySwitch::WentBack(log) if view.evidence.has_succeeded(&switch) => Cause::HostKey.refuse(
            format!("{name} has gone back to its old host keys, which are still trusted\n{log}")
                .trim_end(),
            hint!("correct sshd's config on {name}, and try again: {}", swarmctl!("resume")),
        ),
        KeySwitch::Staged(keys) if keys.iter().any(|key| !host.new.contains(&key.openssh)) => {
            lost(name)
        }
        KeySwitch::Absent => lost(name),
        KeySwitch::Staged(_) | KeySwitch::WentBack(_) => {
            refuse_if_any(view.check(Inquiry::Sshd(node))?)?;
            switch.into()
        }
    })
}

/// Someone has deleted what was staged, so it is made and published again.
fn lost(name: &str) -> Step {
    Fact::KeysLost(name.to_owned()).into()
}

/// Ends the switch after an abort. A host whose new keys were confirmed keeps them.
pub fn give_up(view: &View, name: &str, host: &HostRekeying) -> Phase {
    if host.is_switched || !(host.is_switch_sent || view.snapshot.answers(name)) {
        return Ok(());
    }
    let discard = Action::DiscardKeys { node: name.to_owned(), id: view.operation.id.clone() };
    match state(view, name)? {
        // A staging that failed half way has left private keys too.
        KeySwitch::Absent if view.evidence.has_succeeded(&discard) => Ok(()),
        KeySwitch::Done => Err(Fact::KeysSwitched(name.to_owned()).into()),
        _ => Err(discard.into()),
    }
}
