//! The invariants, judged on the ground truth alone. Nothing here may use swarmctl's code.

use std::collections::BTreeSet;

use super::truth::{Deed, Record, Truth, WORKER, labels_of};

const MOST_CALLS: usize = 20_000;

pub type Verdict = Result<(), String>;

/// Who acts, and on whose behalf.
pub struct Actor {
    pub pid: u32,
    pub lock_holder: Option<u32>,
    /// When it last looked at the cluster. A later death is not its fault.
    pub looked_at: i64,
    pub operation: String,
    pub target: String,
    pub is_aborting: bool,
}

#[derive(Default)]
pub struct Checker {
    pub may_grow_from_one: bool,
    rotations: BTreeSet<(String, String)>,
    dispatches: BTreeSet<(String, Option<u32>)>,
    calls: usize,
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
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

impl Checker {
    pub fn call(&mut self) -> Verdict {
        self.calls += 1;
        require(self.calls < MOST_CALLS, || "the run does not end".into())
    }

    pub fn takeover(&self, is_holder_alive: bool) -> Verdict {
        require(!is_holder_alive, || "a live holder was displaced".into())
    }

    /// Call just before the deed takes effect.
    pub fn deed(&mut self, truth: &Truth, actor: &Actor, deed: &Deed) -> Verdict {
        require(actor.lock_holder == Some(actor.pid), || format!("{deed:?} without the lock"))?;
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
            Deed::Destroy(name) => require(seats.iter().all(|seat| seat.name != name), || {
                format!("still in Raft: {deed:?}")
            }),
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
            Deed::Trust(name) => trust(name),
            Deed::Publish(pins) => pins.iter().try_for_each(|(name, key)| {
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
            Deed::Demote(_) | Deed::Other => Ok(()),
        }
    }

    pub fn has_rotated(&self, name: &str) -> bool {
        self.rotations.iter().any(|(_, rotated)| rotated == name)
    }

    /// Call once no operation is left and the cluster has settled.
    pub fn end(&self, truth: &Truth) -> Verdict {
        require(truth.kept_off.is_empty(), || "a service keeps our constraint".into())?;
        for (name, resources) in &truth.state {
            let listed = |node: &&Record| !node.is_removed && node.name == *name;
            let [node] = truth.records.iter().filter(listed).collect::<Vec<_>>()[..] else {
                return Err(format!("{name} is not listed exactly once"));
            };
            let is_manager = name != WORKER;
            require(node.wants_seat == is_manager, || format!("{name} has the wrong role"))?;
            require(!node.is_drained, || format!("{name} is left drained"))?;
            require(node.labels == labels_of(name), || format!("{name} has lost its labels"))?;
            require(!is_manager || truth.secret.get(name) == resources.key.as_ref(), || {
                format!("the secret lacks the key of {name}")
            })?;
        }
        Ok(())
    }
}
