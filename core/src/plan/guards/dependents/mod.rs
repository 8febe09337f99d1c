//! What depends on a node's server, and whether it can safely follow it.
//!
//! `-target` never takes in dependents. So they are read from a plan without targets, and those
//! that may follow are targeted along with the server.

mod hazard;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use crate::config::{self, Config};
use crate::plan::protocol::{Address, Context, Phase, PlannedResource, ToReplace, WholePlan};
use crate::plan::record::{Change, Dependents, Overrides, Proposal, Server, Verb};
use crate::problem::{Override, Problem, hint};
pub use hazard::may_hold_data;
use hazard::{Hazard, Judge};

/// Why a dependent is left for the next apply.
pub const NAMED: &str = "you have named it";

/// The dependents that the operator has named, by flag or in the config.
#[derive(Clone, Copy)]
pub struct Consent<'a> {
    pub config: &'a Config,
    pub overrides: &'a Overrides,
}

impl<'a> Consent<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        Self { config: context.config, overrides: context.overrides() }
    }

    fn names<'n>(mut named: impl Iterator<Item = &'n String>, address: &str) -> bool {
        let block = Address::of(address).block;
        named.any(|it| it == address || *it == block)
    }

    fn left(self) -> impl Iterator<Item = &'a String> {
        let configured = self.config.terraform.iter().flat_map(|it| &it.leave);
        configured.chain(self.overrides.values(Override::Leave))
    }

    pub fn leaves(self, address: &str) -> bool {
        Self::names(self.left(), address)
    }

    /// One that can follow may be what sets the new server up, so it is not left with its whole
    /// block.
    pub fn leaves_instance(self, address: &str) -> bool {
        self.left().any(|it| it == address)
    }

    fn follows(self, address: &str) -> bool {
        let configured = self.config.terraform.iter().flat_map(|it| &it.follow);
        Self::names(configured.chain(self.overrides.values(Override::Follow)), address)
    }
}

/// Returns the plan's changes that are to dependents of the node's server or keys. `with_siblings`
/// takes in the other instances of the node's own blocks, which may all depend on one key.
pub fn of<'p>(
    node: &config::Node,
    plan: &'p WholePlan,
    with_siblings: bool,
) -> impl Iterator<Item = &'p PlannedResource> {
    let block = |address: &String| Address::of(address).block;
    let roots: Vec<_> = node.server.iter().chain(node.keys()).map(block).collect();
    let own: BTreeSet<_> = node.addresses().map(block).collect();
    plan.resources.iter().filter(move |PlannedResource { change, .. }| {
        let block = block(&change.address);
        let counts = !own.contains(&block)
            || (with_siblings
                && change.action != Verb::Create
                && node.addresses().all(|it| *it != change.address));
        let needs = plan.needs.get(&block);
        counts && needs.is_some_and(|needs| roots.iter().any(|root| needs.contains(root)))
    })
}

/// The changes that are left for the plan guard: all but those that a follower may have.
pub fn without_followers(
    consent: Consent,
    changes: &[Change],
    followers: &BTreeSet<String>,
) -> Vec<Change> {
    let may_happen = |change: &&Change| match change.action {
        // Such as the invocation of an action.
        Verb::Other(_) => consent.follows(&change.address),
        _ => {
            followers.contains(&change.address)
                && !(change.destroys() && may_hold_data(&Address::of(&change.address)))
        }
    };
    changes.iter().filter(|change| !may_happen(change)).cloned().collect()
}

/// A dependent that cannot follow, and that the operator has not named.
struct Undecided<'p> {
    resource: &'p PlannedResource,
    hazard: Hazard,
}

fn sort<'p>(
    consent: Consent,
    name: &str,
    server: Server,
    plan: &'p WholePlan,
) -> (Dependents, Vec<Undecided<'p>>) {
    let node = &consent.config.nodes[name];
    let judge = Judge::new(consent.config, node, server == Server::GivenUp, plan);
    let (mut sorted, mut undecided, mut followers) =
        (Dependents::default(), Vec::new(), BTreeMap::new());
    for resource in of(node, plan, server == Server::Replaced) {
        let address = &resource.change.address;
        let hazard = judge.hazard(resource);
        let is_left =
            consent.leaves_instance(address) || (hazard.is_some() && consent.leaves(address));
        match hazard {
            _ if is_left => drop(sorted.left.insert(address.clone(), NAMED.into())),
            None => drop(followers.insert(address, resource)),
            Some(Hazard::UnknownType) if consent.follows(address) => {
                followers.insert(address, resource);
            }
            Some(Hazard::Provisioner) if consent.follows(address) => {
                // One for all servers may be what sets the new one up.
                if Address::of(address).index.is_empty() {
                    followers.insert(address, resource);
                } else {
                    sorted.afterwards.insert(address.clone());
                }
            }
            Some(hazard) => undecided.push(Undecided { resource, hazard }),
        }
    }
    // Whatever is held back holds back its own dependents in turn.
    loop {
        let held_back = judge.held_back(&followers);
        if held_back.is_empty() {
            break;
        }
        for (resource, hazard) in held_back {
            let address = &resource.change.address;
            followers.remove(address);
            match consent.leaves(address) {
                true => drop(sorted.left.insert(address.clone(), NAMED.into())),
                false => undecided.push(Undecided { resource, hazard }),
            }
        }
    }
    if server == Server::Replaced {
        let is_due = |address: &&String| {
            judge.sets_it_up(&Address::of(address)) && !consent.leaves_instance(address)
        };
        sorted.rerun = plan.idle_provisioners.iter().filter(is_due).cloned().collect();
    }
    sorted.followers = followers.into_keys().chain(&sorted.rerun).cloned().collect();
    (sorted, undecided)
}

/// What is to become of each dependent, and what stands against the job.
pub fn inspect(
    context: &Context,
    proposal: &Proposal,
    to_replace: ToReplace,
) -> Phase<(Dependents, Vec<Problem>)> {
    let name = &proposal.node;
    let plan = match context.dependents(name, to_replace)? {
        Ok(plan) => plan,
        Err(_)
            if context.operation.rules().is_urgent
                || context.overrides().has(Override::IgnoreDependents) =>
        {
            let why = "a plan without targets fails".to_owned();
            let left = [(format!("whatever depends on {name}"), why)].into();
            return Ok((Dependents { left, ..Dependents::default() }, Vec::new()));
        }
        Err(problem) => {
            let hint = hint!(
                "{}; if a plan fails only for a new server, as with `for_each` over IDs or \
                 addresses, go by names there; or pass {}, and run `terraform apply` straight \
                 afterwards",
                &problem.hint,
                Override::IgnoreDependents
            );
            return Ok((Dependents::default(), vec![Problem { hint, ..problem.clone() }]));
        }
    };
    let (mut sorted, mut undecided) =
        sort(Consent::of(context), name, proposal.needs().server, plan);
    if !undecided.is_empty()
        && proposal.needs().server == Server::Replaced
        && let Ok(before) = context.plain_plan()?
    {
        let due: BTreeMap<_, _> =
            before.resources.iter().map(|it| (&it.change.address, &it.change.action)).collect();
        // A firewall must take in the new server, whatever else was due for it.
        let is_not_our_doing = |it: &mut Undecided| {
            let Change { address, action } = &it.resource.change;
            due.get(address) == Some(&action)
                && (*action == Verb::Create || !matches!(it.hazard, Hazard::Needs(_)))
        };
        for it in undecided.extract_if(.., is_not_our_doing) {
            sorted.left.insert(it.resource.change.address.clone(), "it was due before".into());
        }
    }
    // A recovery brings the quorum back first.
    if context.operation.rules().is_urgent {
        let why = |it: Undecided| (it.resource.change.address.clone(), it.hazard.to_string());
        sorted.left.extend(undecided.drain(..).map(why));
    }
    let mut by_block = BTreeMap::<_, Vec<_>>::new();
    for it in &undecided {
        let block = Address::of(&it.resource.change.address).block;
        by_block.entry((block, &it.hazard)).or_default().push(it.resource);
    }
    let problems =
        by_block.iter().map(|((block, hazard), resources)| hazard.problem(name, block, resources));
    Ok((sorted, problems.collect()))
}

/// A provisioner that is not run with the new server may be the one that installs its Docker.
pub fn set_up_warnings(
    context: &Context,
    proposal: &Proposal,
    to_replace: ToReplace,
) -> Phase<Vec<String>> {
    let (name, sorted) = (&proposal.node, &proposal.forecast.dependents);
    let (Ok(plan), None, Some(server)) = (
        context.dependents(name, to_replace)?,
        &context.config.new_server.prepare,
        &context.config.node(name)?.server,
    ) else {
        return Ok(Vec::new());
    };
    let block = |address: &String| Address::of(address).block;
    let due = plan.resources.iter().filter(|it| it.has_provisioner).map(|it| &it.change.address);
    let changed = proposal.forecast.changes.iter().map(|it| &it.address);
    let running: BTreeSet<_> = changed.chain(&sorted.followers).map(block).collect();
    let mut blocks: BTreeSet<_> = due.chain(&plan.idle_provisioners).map(block).collect();
    let is_server = |it: &String| Address::of(it).kind() == Address::of(server).kind();
    blocks.retain(|it| {
        !running.contains(it)
            && !is_server(it)
            && plan.needs.get(it).is_some_and(|needs| needs.contains(&block(server)))
    });
    let warning = |block| {
        format!(
            "the provisioner of {block} is not run with the new {name}; if that server needs it \
             to get Docker, configure `new_server.prepare` first"
        )
    };
    Ok(blocks.into_iter().map(warning).collect())
}

/// Returns the resources that depend on the node's keys and not on its server, and can follow new
/// keys unasked.
pub fn of_keys(context: &Context, name: &str, plan: &WholePlan) -> Dependents {
    let server = context.config.nodes[name].server.as_deref();
    let server = server.map(|it| Address::of(it).block).unwrap_or_default();
    let (Dependents { mut followers, .. }, _) =
        sort(Consent::of(context), name, Server::Kept, plan);
    followers.retain(|it| {
        plan.needs.get(&Address::of(it).block).is_some_and(|needs| !needs.contains(&server))
    });
    Dependents { followers, ..Dependents::default() }
}
