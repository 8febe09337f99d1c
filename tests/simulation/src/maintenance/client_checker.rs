//! The invariants for the balancer and the store. Like `checker.rs`, it uses none of swarmctl's
//! code.

use std::collections::BTreeSet;

use super::truth::{CLIENTS_LINGER, Deed, Task, Truth};
use crate::harness::violation::{Verdict, require};

/// `saw_tasks_at` is when the actor last read the tasks. A later failure is not its fault.
pub fn deed(truth: &Truth, deed: &Deed, saw_tasks_at: i64, has_seen_death: bool) -> Verdict {
    match *deed {
        Deed::Drain(name) | Deed::Silence(name) | Deed::Run(name) | Deed::Reboot(name) => {
            has_healthy_siblings(truth, name, saw_tasks_at)?;
            // A host that is back may still be taken for dead.
            if has_seen_death { Ok(()) } else { has_no_clients(truth, name, deed) }
        }
        Deed::SendClients(name, address) => {
            require(truth.state[name].address.to_string() == address, || {
                format!("clients are sent to an old address of {name}")
            })?;
            require(truth.proxy_answers(name) || has_seen_death, || {
                format!("clients are sent to {name} before it serves")
            })
        }
        _ => Ok(()),
    }
}

fn has_no_clients(truth: &Truth, name: &str, deed: &Deed) -> Verdict {
    let Some(balancer) = truth.balancer.as_ref().filter(|_| truth.host_up(name).is_some()) else {
        return Ok(());
    };
    let has_just_left =
        balancer.left_at.get(name).is_some_and(|at| truth.now < at + CLIENTS_LINGER);
    let is_listed = balancer.entries.iter().any(|entry| entry.0 == name);
    require(!truth.proxy_answers(name) || !(is_listed || has_just_left), || {
        format!("clients are still sent there: {deed:?}")
    })
}

fn has_healthy_siblings(truth: &Truth, name: &str, saw_tasks_at: i64) -> Verdict {
    let Some(store) = &truth.store else { return Ok(()) };
    let Some(own) = store.homes.iter().position(|home| home == name) else { return Ok(()) };
    let was_healthy = |slot| store.is_healthy(slot, saw_tasks_at);
    let is_down = |slot: &usize| !was_healthy(*slot) && !store.is_healthy(*slot, truth.now);
    let serves = was_healthy(own) && store.is_healthy(own, truth.now);
    require(!serves || !(0..3).any(|slot| is_down(&slot)), || {
        format!("a second replica was taken away with {name}")
    })
}

pub fn watch(truth: &Truth) -> Verdict {
    let Some(store) = &truth.store else { return Ok(()) };
    let is_at_home = |(replica, home): (&Option<Task>, &String)| {
        let home = truth.named(home).map(|node| node.id);
        replica.as_ref().is_none_or(|task| Some(task.node) == home)
    };
    require(store.replicas.iter().zip(&store.homes).all(is_at_home), || {
        "a replica started without its data".into()
    })
}

/// `may_lack_some` after an abort for a node that was dead, which stays out if it comes back later.
pub fn end(truth: &Truth, may_lack_some: bool) -> Verdict {
    let serving = || truth.records.iter().filter(|node| !node.is_removed && !node.is_drained);
    if let Some(store) = &truth.store {
        let mut replicas = store.replicas.iter().zip(&store.homes);
        require(
            replicas.all(|(it, home)| it.is_some() == serving().any(|node| node.name == *home)),
            || "a replica is not back".into(),
        )?;
    }
    let Some(balancer) = &truth.balancer else { return Ok(()) };
    let entry = |name: &String| (name.clone(), truth.state[name].address.to_string());
    let due: BTreeSet<_> = serving().map(|node| entry(&node.name)).collect();
    require(balancer.entries == due || (may_lack_some && balancer.entries.is_subset(&due)), || {
        format!("the balancer is left with {:?}, not {due:?}", balancer.entries)
    })
}
