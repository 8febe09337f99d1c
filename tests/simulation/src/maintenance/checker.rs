//! The invariants, judged on the ground truth alone. Nothing here may use swarmctl's code.

use std::collections::{BTreeMap, BTreeSet};

use super::client_checker;
use super::data_checker::{self, keeps_data};
use super::errand::Errand;
use super::setup::Setup;
use super::truth::{Deed, Joining, NEWCOMER, Record, STAND_IN, Task, Truth};
use super::users;
use crate::harness::violation::{Verdict, require};

const MOST_CALLS: usize = 20_000;

/// Who acts, and on whose behalf.
pub struct Actor {
    pub pid: u32,
    pub lock_holder: Option<u32>,
    /// When it last looked at the cluster. A later death is not its fault.
    pub looked_at: i64,
    pub saw_tasks_at: i64,
    pub operation: String,
    pub target: String,
    pub is_aborting: bool,
}

#[derive(Default)]
pub struct Checker {
    pub may_grow_from_one: bool,
    /// A worker is there to stand in, and nobody has waived it or died.
    pub has_stand_in: bool,
    pub has_seen_death: bool,
    /// No service is in the way of the stand-in's keeping its seat through an operation.
    pub expects_kept_seat: bool,
    /// The operations that have promoted the stand-in.
    seatings: BTreeSet<String>,
    rotations: BTreeSet<(String, String)>,
    dispatches: BTreeSet<(String, Option<u32>)>,
    /// The nodes that were in the swarm when the join tokens last changed.
    token_holders: Option<BTreeSet<String>>,
    rolls: BTreeMap<String, u64>,
    calls: usize,
}

/// Whether the voters, less `silenced`, are a majority of `seats`.
fn has_quorum(truth: &Truth, actor: &Actor, seats: &[&Record], silenced: Option<u32>) -> bool {
    let votes = |seat: &Record| {
        truth.hosts.get(&seat.name).is_some_and(|host| {
            host.node == Some(seat.id) && host.died_at.is_none_or(|at| at > actor.looked_at)
        })
    };
    let voters = seats.iter().filter(|seat| Some(seat.id) != silenced && votes(seat));
    2 * voters.count() > seats.len()
}

fn contradicts(truth: &Truth, actor: &Actor, name: &str, key: Option<u32>) -> bool {
    truth.hosts.get(name).is_some_and(|host| {
        host.boots_at <= actor.looked_at && host.died_at.is_none() && Some(host.key) != key
    })
}

/// What must hold at every moment.
fn watch(truth: &Truth) -> Verdict {
    data_checker::watch(truth)?;
    client_checker::watch(truth)?;
    for (name, host) in truth
        .hosts
        .iter()
        .filter(|(name, host)| host.rotation.is_some() && truth.secret.contains_key(*name))
    {
        let is_published = [&truth.secret, &truth.more_in_secret]
            .iter()
            .any(|keys| keys.get(name) == Some(&host.key));
        require(is_published, || format!("CI cannot log in to {name}"))?;
    }
    let is_idle = |node: &Record| node.is_drained && !node.wants_seat;
    require(truth.has_newcomer_passed || truth.named(NEWCOMER).is_none_or(is_idle), || {
        "work for a node before its readiness passed".into()
    })
}

impl Checker {
    pub fn call(&mut self, truth: &Truth) -> Verdict {
        self.calls += 1;
        watch(truth)?;
        require(self.calls < MOST_CALLS, || "the run does not end".into())
    }

    pub fn takeover(&self, is_holder_alive: bool) -> Verdict {
        require(!is_holder_alive, || "a live holder was displaced".into())
    }

    /// Call just before the deed takes effect.
    pub fn deed(&mut self, truth: &Truth, actor: &Actor, deed: &Deed) -> Verdict {
        require(actor.lock_holder == Some(actor.pid), || format!("{deed:?} without the lock"))?;
        client_checker::deed(truth, deed, actor.saw_tasks_at, self.has_seen_death)?;
        let mut seats: Vec<_> = truth.records.iter().filter(|node| node.has_seat).collect();
        let record = |id| truth.records.iter().find(|node| node.id == id);
        let trust = |name: &str| {
            require(!contradicts(truth, actor, name, truth.state[name].key), || {
                format!("unpinned key trusted: {deed:?} on {name}")
            })
        };
        let alone = |id| {
            let is_pending = |node: &Record| !node.is_removed && node.wants_seat != node.has_seat;
            require(!truth.records.iter().any(|node| node.id != id && is_pending(node)), || {
                format!("two membership changes at once: {deed:?}")
            })
        };
        match *deed {
            Deed::Promote(id) => {
                let Some(newcomer) = record(id).filter(|node| !node.wants_seat) else {
                    return Ok(());
                };
                let is_excused = seats.len() == 1 && self.may_grow_from_one;
                if newcomer.name == STAND_IN && self.expects_kept_seat && self.has_stand_in {
                    require(self.seatings.insert(actor.operation.clone()), || {
                        "the stand-in lost its seat between two managers".into()
                    })?;
                }
                seats.push(newcomer);
                require(is_excused || has_quorum(truth, actor, &seats, Some(id)), || {
                    format!("quorum lost if the newcomer fails: {deed:?}")
                })?;
                alone(id).and(trust(&newcomer.name))
            }
            Deed::Demote(id) if record(id).is_some_and(|node| node.wants_seat) => {
                seats.retain(|seat| seat.id != id);
                require(has_quorum(truth, actor, &seats, None), || {
                    format!("quorum lost by {deed:?}")
                })?;
                alone(id)
            }
            Deed::Remove(id) => require(seats.iter().all(|seat| seat.id != id), || {
                format!("still in Raft: {deed:?}")
            }),
            Deed::Destroy(name) | Deed::Erase(name) => {
                require(seats.iter().all(|seat| seat.name != name), || {
                    format!("still in Raft: {deed:?}")
                })?;
                keeps_data(truth, name, deed)
            }
            Deed::Overwrite(name) => keeps_data(truth, name, deed),
            Deed::Drain(name) => require(truth.dns.as_deref() != Some(name), || {
                format!("DNS still points at it: {deed:?}")
            })
            .and(users::may_drain(truth, name)),
            Deed::RotateTokens => {
                let members = truth.records.iter().filter(|node| !node.is_removed);
                self.token_holders = Some(members.map(|node| node.name.clone()).collect());
                Ok(())
            }
            Deed::Roll(count) => {
                let first = *self.rolls.entry(actor.operation.clone()).or_insert(count);
                require(count == first, || "a service was rolled twice".into())?;
                require(truth.named(&actor.target).is_some_and(|node| !node.is_drained), || {
                    "a service was rolled onto a drained node".into()
                })
            }
            Deed::Silence(name) => {
                let host = truth.hosts.get(name).filter(|host| host.died_at.is_none());
                let silenced = host.and_then(|host| host.node);
                require(silenced.is_none() || has_quorum(truth, actor, &seats, silenced), || {
                    format!("quorum lost by {deed:?}")
                })
            }
            Deed::Rotate(name) => {
                require(!actor.is_aborting, || format!("{name} rotated after an abort"))?;
                require(name == actor.target, || format!("{name} rotated, but not the target"))?;
                require(self.rotations.insert((actor.operation.clone(), name.into())), || {
                    format!("rotated twice: {name}")
                })
            }
            Deed::Create(name, joins) | Deed::SetUp(name, joins) => {
                if let Deed::Create(..) = deed {
                    require(!truth.hosts.contains_key(name), || {
                        format!("a server was made twice: {name}")
                    })?;
                    require(!actor.is_aborting && name == actor.target, || {
                        format!("{name} was made unasked")
                    })?;
                    self.rotations.insert((actor.operation.clone(), name.into()));
                } else {
                    trust(name)?;
                }
                let (newcomer, is_excused) =
                    (Record::default(), seats.len() == 1 && self.may_grow_from_one);
                seats.push(&newcomer);
                require(
                    joins != Some(Joining::AsManager)
                        || is_excused
                        || has_quorum(truth, actor, &seats, None),
                    || format!("quorum lost if the newcomer fails: {deed:?}"),
                )
            }
            Deed::Trust(name) => trust(name),
            Deed::Run(name) | Deed::Reboot(name) => {
                let (host, node) = (&truth.hosts[name], truth.named(name).unwrap());
                let is_busy = |task: &Task| task.node == node.id;
                require(
                    node.is_drained
                        && !truth
                            .tasks
                            .iter()
                            .chain(truth.database.iter().flat_map(|it| &it.task))
                            .any(is_busy),
                    || format!("a node with tasks was disturbed: {deed:?}"),
                )?;
                require(has_quorum(truth, actor, &seats, Some(node.id)), || {
                    format!("quorum lost by {deed:?}")
                })?;
                require(!(self.has_stand_in && node.has_seat), || {
                    format!("a manager has not stepped down: {deed:?}")
                })?;
                require(host.runs.values().all(|(ends_at, _)| *ends_at <= truth.now), || {
                    format!("its command is still running: {deed:?}")
                })?;
                let is_first = match deed {
                    Deed::Run(_) => host.runs.values().all(|(_, status)| *status != 0),
                    _ => host.reboots == 0,
                };
                require(is_first, || format!("done twice: {deed:?}"))?;
                let others_away = truth
                    .records
                    .iter()
                    .filter(|other| !other.is_removed && other.is_drained && other.id != node.id);
                require(others_away.count() == 0 || self.has_seen_death, || {
                    format!("two nodes are out at once: {deed:?}")
                })
            }
            Deed::Confirm(name) => {
                let works =
                    truth.hosts[name].rotation.as_ref().is_some_and(|it| !it.refuses_logins);
                require(works, || format!("keys that let nobody in were confirmed on {name}"))?;
                require(self.rotations.insert((actor.operation.clone(), name.into())), || {
                    format!("rotated twice: {name}")
                })
            }
            Deed::Publish(pins, more) => pins.iter().try_for_each(|(name, key)| {
                let key =
                    more.get(name).filter(|it| truth.state[name].key == Some(**it)).unwrap_or(key);
                let is_terraforms = truth.state[name].key == Some(*key);
                require(is_terraforms && !contradicts(truth, actor, name, Some(*key)), || {
                    format!("a stale or contradicted key was published for {name}")
                })
            }),
            Deed::Dispatch => {
                let server = truth.state[&actor.target].server;
                require(self.dispatches.insert((actor.operation.clone(), server)), || {
                    format!("dispatched twice for {}", actor.target)
                })
            }
            Deed::Demote(_) | Deed::SendClients(..) | Deed::Other => Ok(()),
        }
    }

    pub fn has_rotated(&self, name: &str) -> bool {
        self.rotations.iter().any(|(_, rotated)| rotated == name)
    }

    /// Call once no operation is left and the cluster has settled. `managers` are those of the
    /// config, which has followed the jobs.
    pub fn end(
        &self,
        truth: &Truth,
        setup: &Setup,
        managers: &[&String],
        is_done: bool,
    ) -> Verdict {
        watch(truth)?;
        client_checker::end(truth, setup.aborts && (self.has_seen_death || setup.is_target_dead))?;
        let (errand, target) = (setup.errand, &setup.targets[0]);
        let (mut published, mut secret) = (BTreeMap::new(), truth.secret.clone());
        for (name, resources) in &truth.state {
            let listed = |node: &&Record| !node.is_removed && node.name == *name;
            match truth.records.iter().filter(listed).collect::<Vec<_>>()[..] {
                [] if errand.retires() && name == target => self.retired(truth, setup, name)?,
                // It is turned away, but the config still asks for its key.
                [] if name == NEWCOMER && !is_done => drop(secret.remove(name)),
                [node] => {
                    let is_manager = managers.contains(&name);
                    require(node.wants_seat == is_manager, || {
                        format!("{name} has the wrong role")
                    })?;
                    let stays_drained = if is_done { Errand::Drain } else { Errand::Activate };
                    settled(setup, node, name == target && errand == stays_drained)?;
                    published.extend(
                        resources.key.filter(|_| is_manager).map(|key| (name.clone(), key)),
                    );
                }
                _ => return Err(format!("{name} is not listed exactly once")),
            }
        }
        require(secret == published, || format!("the secret holds {secret:?}, not {published:?}"))?;
        require(truth.more_in_secret.is_empty(), || "the secret still holds a second key".into())?;
        let was_manager = usize::from(setup.is_target_manager());
        let asked = match errand {
            Errand::Managers(count) => count,
            Errand::Add => setup.managers + was_manager,
            Errand::Retire => setup.managers - was_manager,
            _ => setup.managers,
        };
        let count = truth.records.iter().filter(|node| node.wants_seat).count();
        require(!is_done || count == asked, || format!("{count} managers are left, not {asked}"))
    }

    fn retired(&self, truth: &Truth, setup: &Setup, name: &str) -> Verdict {
        require(self.token_holders.as_ref().is_some_and(|names| !names.contains(name)), || {
            format!("the join tokens were not rotated after {name} left")
        })?;
        let host = truth.hosts.get(name);
        require(!setup.is_undeclared || host.is_none(), || format!("{name} is not destroyed"))?;
        require(host.is_none_or(|host| host.is_erased || host.was_fenced), || {
            format!("{name} is neither erased nor fenced")
        })
    }
}

fn settled(setup: &Setup, node: &Record, is_drained: bool) -> Verdict {
    let name = &node.name;
    require(node.is_drained == is_drained, || format!("{name} has the wrong availability"))?;
    require(node.other_name.as_ref().is_none_or(|(_, until)| *until < i64::MAX), || {
        format!("{name} has another name")
    })?;
    let mut labels = node.labels.clone();
    labels.retain(|key, _| !(is_drained && key.starts_with("swarmctl.drain.")));
    require(labels == setup.labels(name), || format!("{name} has the wrong labels"))
}
