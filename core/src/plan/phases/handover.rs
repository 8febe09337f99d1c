//! Carrying out a relocation: stop, copy, compare, start.
//!
//! A deploy may run while the operation is parked, and start a service on either copy. So the
//! record says only what was true once. The hosts are asked again before a service starts, before
//! the node leaves, and before its disk is given up.

mod abort;
mod containers;

use std::collections::{BTreeMap, BTreeSet};

pub use abort::settle;

use super::replicas;
use crate::cluster::{Constraint, Node, NodeState, Service, Task};
use crate::plan::guards::{consent, relocate, startup};
use crate::plan::protocol::{Action, Fact, Phase, Presence, Step, View, WaitKind};
use crate::plan::record::{
    Comparison, JobRecord, LocalKind, MovingContainer, Relocation, Scheduling,
};
use crate::problem::{Cause, Flag, Hint, Override, Problem, hint, listed, quoted, shell, swarmctl};

/// An approved relocation, as far as it has got.
struct Move<'a> {
    view: &'a View<'a>,
    work: &'a JobRecord,
    from: &'a Node,
    relocation: &'a Relocation,
    /// The items whose source the operator has given up since.
    given_up: BTreeSet<&'a String>,
    /// Leaves out those that are given up.
    containers: Vec<&'a MovingContainer>,
}

/// A service of the relocation.
struct User<'a> {
    service: &'a Service,
    now: Scheduling,
    /// What it is started with again.
    recorded: &'a Scheduling,
}

impl User<'_> {
    fn is_stopped_by_us(&self) -> bool {
        self.now == self.recorded.stopped()
    }

    fn reschedule(&self, scheduling: Scheduling) -> Phase {
        if self.now == scheduling {
            return Ok(());
        }
        Err(Action::Reschedule { service: self.service.into(), scheduling }.into())
    }
}

/// Brings the data and its services to the destination, with whatever has appeared since the plan.
pub fn run(view: &View, work: &JobRecord, from: &Node) -> Phase {
    let relocation = relocate::revise(view, &work.approved, from)?;
    if relocation != work.approved.forecast.relocation {
        return Err(Step::Confirm(work.approved.revised(|it| it.relocation = relocation)));
    }
    Move::of(view, work, from)?.map_or(Ok(()), |it| it.run())
}

/// Passes only if the source holds nothing that the destination has not received.
pub fn verify(view: &View, work: &JobRecord, from: &Node) -> Phase {
    let Some(it) = Move::of(view, work, from)? else { return Ok(()) };
    it.items().try_for_each(|(name, kind)| it.verify(name, kind))?;
    it.await_containers()
}

/// Checks only the destination's copy, which needs no answer from the source.
pub fn verify_destination(view: &View, work: &JobRecord, from: &Node) -> Phase {
    let Some(it) = Move::of(view, work, from)? else { return Ok(()) };
    for (name, kind) in it.items() {
        if it.was_received(name) && it.at_destination(name, kind)? != Presence::Restored {
            return Err(it.copy_is_gone(name).into());
        }
    }
    Ok(())
}

/// Saves what it can once the source has died. A service whose data has all arrived starts; the
/// others stay stopped.
pub fn salvage(view: &View, work: &JobRecord, from: &Node) -> Phase {
    let Some(it) = Move::of(view, work, from)?.filter(|_| work.handover.lost_data.is_none()) else {
        return Ok(());
    };
    let mut lost = BTreeSet::new();
    for (name, kind) in it.items() {
        let has_arrived = match it.at_destination(name, kind)? {
            Presence::Restored => true,
            Presence::Other => work.handover.moved_data.contains(name),
            Presence::Absent | Presence::Empty => false,
        };
        lost.extend((!has_arrived).then(|| name.clone()));
    }
    for user in it.users()? {
        if it.must_start(&user) && !lost.iter().any(|name| user.service.has_mount(name)) {
            it.note_redeploy(&user)?;
            user.reschedule(it.scheduling_on(&user, &it.relocation.to))?;
        }
    }
    lost.extend(
        it.containers.iter().filter(|one| !it.has_moved(one)).map(|it| it.ran.name.clone()),
    );
    Err(Fact::Salvaged { lost }.into())
}

impl<'a> Move<'a> {
    fn of(view: &'a View<'a>, work: &'a JobRecord, from: &'a Node) -> Phase<Option<Self>> {
        let Some(relocation) = &work.approved.forecast.relocation else { return Ok(None) };
        let mut given_up = BTreeSet::new();
        for (name, kind) in &relocation.items {
            given_up.extend(consent::is_given_up(view, work.node(), *kind, name)?.then_some(name));
        }
        let mut containers = Vec::new();
        for (name, container) in &relocation.containers {
            if !consent::is_given_up(view, work.node(), LocalKind::Container, name)? {
                containers.push(container);
            }
        }
        Ok(Some(Self { view, work, from, relocation, given_up, containers }))
    }

    /// Leaves out the items that are given up.
    fn items(&self) -> impl Iterator<Item = (&'a String, LocalKind)> {
        let items = self.relocation.items.iter().map(|(name, kind)| (name, *kind));
        items.filter(|(name, _)| !self.given_up.contains(name))
    }

    fn items_of(&self, user: &User<'a>) -> impl Iterator<Item = (&'a String, LocalKind)> {
        let service = user.service;
        self.items().filter(move |(name, _)| service.has_mount(name))
    }

    /// The flag that gives the item up.
    fn discard(&self, name: &str) -> Flag {
        let names = consent::Names::in_operation(self.view, &[]);
        Override::DiscardData.of(&names.label(self.relocation.items[name], name))
    }

    fn users(&self) -> Phase<Vec<User<'a>>> {
        let user = |service: &'a Service| {
            let recorded = self.relocation.services.get(&service.name)?;
            Some(User { service, now: Scheduling::of(service)?, recorded })
        };
        Ok(self.view.workloads()??.services.iter().filter_map(user).collect())
    }

    /// The checksum that both copies had when the item was handed over.
    fn handed_over(&self, name: &str) -> Option<&'a str> {
        match self.work.handover.handed_over.get(name)? {
            Comparison::Same(digest) => Some(digest),
            Comparison::NotCompared | Comparison::GoneFromSource => None,
        }
    }

    /// Whether there was something to hand over, and both copies were then the same.
    fn was_received(&self, name: &str) -> bool {
        self.handed_over(name).is_some()
    }

    fn was_not_compared(&self, name: &str) -> bool {
        self.work.handover.handed_over.get(name) == Some(&Comparison::NotCompared)
    }

    /// A deploy can start a service on its new copy before we do, and release 0.1 recorded no
    /// checksums. Such a copy is the newest, so it is never made again.
    fn note_early_starts(&self) -> Phase {
        let users = self.users()?;
        let is_in_use = |name: &String| {
            users.iter().any(|user| {
                user.service.has_mount(name)
                    && user.now.replicas > 0
                    && user.now.is_pinned_to(&self.relocation.to)
            })
        };
        let copied = self.work.handover.moved_data.iter();
        let early: BTreeMap<_, _> = copied
            .filter(|name| !self.work.handover.handed_over.contains_key(*name) && is_in_use(name))
            .map(|name| (name.clone(), Comparison::NotCompared))
            .collect();
        if early.is_empty() { Ok(()) } else { Err(Fact::InUseAtDestination(early).into()) }
    }

    fn scheduling_on(&self, user: &User, host: &str) -> Scheduling {
        user.recorded.unpinned_from(&self.relocation.to).moved(self.from, host)
    }

    /// We stopped it, or a deploy has taken it away from its data.
    fn must_start(&self, user: &User<'a>) -> bool {
        let is_away_from_data = !user.now.is_pinned_to(&self.relocation.to);
        (user.is_stopped_by_us() && user.recorded.replicas > 0)
            || (is_away_from_data && self.items_of(user).next().is_some())
    }

    fn run(&self) -> Phase {
        self.note_early_starts()?;
        let (users, to) = (self.users()?, &self.relocation.to);
        let pending: Vec<_> = self
            .items()
            .filter(|(name, _)| !self.work.handover.handed_over.contains_key(*name))
            .collect();
        let is_affected = |user: &&User<'a>| {
            self.must_start(user) || pending.iter().any(|(name, _)| user.service.has_mount(name))
        };
        let affected: Vec<_> = users.iter().filter(is_affected).collect();
        self.fetch_images(&affected)?;
        self.stop(&affected)?;
        self.stop_containers(&pending)?;
        if !pending.is_empty() {
            return Err(Fact::HandedOver(self.copy(&pending)?).into());
        }
        for user in affected {
            self.items_of(user).try_for_each(|(name, kind)| self.verify(name, kind))?;
            user.reschedule(self.scheduling_on(user, to))?;
        }
        self.move_containers()?;
        if self.work.handover.is_relocated {
            return Ok(());
        }
        self.await_containers()?;
        // It may have been down at the start, as after a drain.
        replicas::await_in_full(self.view, |service| {
            self.relocation.services.contains_key(&service.name)
        })?;
        Err(Fact::Relocated(to.clone()).into())
    }

    /// This comes before anything stops. The source may be the only node that has an image.
    fn fetch_images(&self, users: &[&User<'a>]) -> Phase {
        let nodes = self.view.raft.nodes;
        let Some(to) = nodes.iter().find(|node| node.hostname == self.relocation.to) else {
            return Ok(());
        };
        let services: Vec<_> = users.iter().map(|user| user.service).collect();
        let prospects = startup::on_node(self.view, nodes, self.view.workloads()??, &services, to)?;
        let fetches = prospects.fetches(|name| !self.view.accepts_outage(name));
        if fetches.is_empty() {
            return Ok(());
        }
        Err(Action::FetchImages { fetches, is_required: true }.into())
    }

    /// What a deploy has changed is kept. No replicas at all may be our own doing.
    fn note_redeploy(&self, user: &User) -> Phase {
        let replicas =
            if user.now.replicas == 0 { user.recorded.replicas } else { user.now.replicas };
        let scheduling = Scheduling { replicas, ..user.now.clone() };
        if scheduling == *user.recorded {
            return Ok(());
        }
        Err(Fact::Redeployed(user.service.name.clone(), scheduling).into())
    }

    /// Refuses to stop a service that has since been changed so that it could not follow its data.
    fn require_movable(&self, user: &User<'a>) -> Phase {
        let (name, to) = (&user.service.name, &self.relocation.to);
        let destination = self.view.raft.nodes.iter().find(|node| node.hostname == *to);
        let is_unmet = |text: &String| {
            let judged = Constraint::parse(text).zip(destination);
            judged.is_some_and(|(constraint, node)| !constraint.is_met(node, node.seat.is_some()))
        };
        let (why, flag) = match user.now.moved(self.from, to).constraints.into_iter().find(is_unmet)
        {
            _ if user.now.replicas == 0 => return Ok(()),
            _ if user.now.replicas > 1 => {
                (format!("{} replicas", user.now.replicas), "--replicas 1".to_owned())
            }
            Some(text) => {
                (format!("the constraint {text}"), format!("--constraint-rm {}", quoted(&text)))
            }
            None => return Ok(()),
        };
        let discards = self.items_of(user).map(|(name, _)| self.discard(name));
        Err(Cause::LocalData.refuse(
            format!("service {name} now has {why}, so it cannot move to {to} with its data"),
            hint!(
                "run `docker service update --detach {flag} {}` and resume; or leave the \
                 service alone and give up its data on {}: {}",
                quoted(name),
                self.work.node(),
                swarmctl!("resume", discards.collect::<Vec<_>>())
            ),
        ))
    }

    fn stop(&self, users: &[&User<'a>]) -> Phase {
        users.iter().try_for_each(|user| self.require_movable(user))?;
        for user in users {
            self.note_redeploy(user)?;
            user.reschedule(user.recorded.stopped())?;
        }
        // A node that is Down never reports that its tasks have stopped.
        let may_write = |task: &&Task| {
            let node = task.host().and_then(|id| self.view.raft.node(id));
            node.is_some_and(|node| node.id == self.from.id || node.state != NodeState::Down)
        };
        for task in self.view.workloads()??.tasks.iter().filter(may_write) {
            if let Some(user) = users.iter().find(|user| user.service.id == task.service_id) {
                let name = &user.service.name;
                return Err(WaitKind::Tasks.wait(
                    format!("service {name} to stop"),
                    hint!(
                        "see why with: {}",
                        shell!("docker service ps --no-trunc {}", quoted(name))
                    ),
                ));
            }
        }
        Ok(())
    }

    /// Returns each item's digest once all are the same on both nodes.
    fn copy(&self, items: &[(&String, LocalKind)]) -> Phase<BTreeMap<String, Comparison>> {
        let (from, to) = (self.work.node(), &self.relocation.to);
        let mut present = Vec::new();
        for (name, kind) in items.iter().copied() {
            if self.at_source(name, kind)? != Presence::Absent {
                present.push((name, kind));
            }
        }
        let copy = |name: &String, kind| -> Step {
            let (name, operation) = (name.clone(), self.view.operation.id.clone());
            Action::MoveData { from: from.clone(), to: to.clone(), kind, name, operation }.into()
        };
        if let Some((name, kind)) =
            present.iter().find(|(name, _)| !self.work.handover.moved_data.contains(*name))
        {
            return Err(copy(name, *kind));
        }
        let mut digests: BTreeMap<_, _> =
            items.iter().map(|(name, _)| ((*name).clone(), Comparison::GoneFromSource)).collect();
        for (name, kind) in present {
            let digest = self.view.digest(from, kind, name)??;
            if self.at_destination(name, kind)? != Presence::Restored
                || self.view.digest(to, kind, name)?? != digest
            {
                return Err(copy(name, kind));
            }
            digests.insert(name.clone(), Comparison::Same(digest.to_owned()));
        }
        Ok(digests)
    }

    fn at_source(&self, name: &str, kind: LocalKind) -> Phase<Presence> {
        Ok(*self.view.presence(self.work.node(), kind, name)??)
    }

    fn at_destination(&self, name: &str, kind: LocalKind) -> Phase<Presence> {
        let (from, to) = (self.work.node(), &self.relocation.to);
        self.view.presence(to, kind, name)?.copied().map_err(|problem| {
            Cause::LocalData.refuse(
                format!("the copy of {name} on {to} cannot be checked: {}", problem.message),
                hint!(
                    "bring {to} back and resume; or give up {name} on {from} unchecked: {}",
                    swarmctl!("resume", self.discard(name))
                ),
            )
        })
    }

    /// The destination may have moved on since the handover. The source may not.
    fn verify(&self, name: &str, kind: LocalKind) -> Phase {
        if matches!(self.at_source(name, kind)?, Presence::Absent | Presence::Empty) {
            return Ok(());
        }
        let handed_over = self.handed_over(name);
        let digest_on = |node| -> Phase<_> { Ok(Some(self.view.digest(node, kind, name)??)) };
        if self.was_not_compared(name) {
            return match self.at_destination(name, kind)? {
                Presence::Absent => Err(Fact::CopyOutdated(name.to_owned()).into()),
                _ if digest_on(self.work.node())? == digest_on(&self.relocation.to)? => Ok(()),
                _ => Err(self.not_compared(name).into()),
            };
        }
        let is_unchanged = digest_on(self.work.node())? == handed_over;
        // An erase that was cut short leaves a source that must never be copied.
        let may_copy = !self.work.disposal.has_begun_erase;
        let outdated = || Fact::CopyOutdated(name.to_owned()).into();
        Err(match self.at_destination(name, kind)? {
            Presence::Restored if is_unchanged => return Ok(()),
            Presence::Absent if may_copy => outdated(),
            Presence::Restored if may_copy && digest_on(&self.relocation.to)? == handed_over => {
                outdated()
            }
            _ if is_unchanged => self.copy_is_gone(name).into(),
            _ => self.diverged(name).into(),
        })
    }

    fn diverged(&self, name: &str) -> Problem {
        let (from, to) = (self.work.node(), &self.relocation.to);
        let message = format!(
            "{name} has changed on {from} since it was moved to {to}, and neither copy may \
             replace the other"
        );
        Cause::LocalData.problem(message, self.choices(name))
    }

    fn not_compared(&self, name: &str) -> Problem {
        let (from, to) = (self.work.node(), &self.relocation.to);
        Cause::LocalData.problem(
            format!(
                "{name} was moved to {to} and has been in use there, and no checksum shows that \
                 the copy on {from} has not changed too"
            ),
            hint!(
                "if nothing has written to it on {from} since the move, give up that old copy: {}",
                swarmctl!("resume", self.discard(name))
            ),
        )
    }

    fn copy_is_gone(&self, name: &str) -> Problem {
        let (from, to) = (self.work.node(), &self.relocation.to);
        let message = format!(
            "{name} on {to} has been emptied or made anew since it was moved there, so {from} may \
             hold the only copy"
        );
        Cause::LocalData.problem(message, self.choices(name))
    }

    fn choices(&self, name: &str) -> Hint {
        let (from, to) = (self.work.node(), &self.relocation.to);
        let users = self.users().unwrap_or_default();
        let users = users.iter().filter(|user| user.service.has_mount(name));
        let keep_source = match self.work.disposal.has_begun_erase {
            true => format!("save what you need from {from}"),
            false => format!(
                "to keep the copy on {from}, scale its services ({}) to 0, remove {name} on {to} \
                 and resume",
                listed(users.map(|user| &user.service.name))
            ),
        };
        hint!(
            "{keep_source}; to keep only the copy on {to}: {}",
            swarmctl!("resume", self.discard(name))
        )
    }
}
