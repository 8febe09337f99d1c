//! One operation per cluster: a lease kept, with the operations' records, in the Swarm's own store.
//!
//! The ledger is created once and from then on only changed by versioned updates. A delete is not
//! versioned, so it could remove another holder's lock.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::retry::Backoff;
use super::{Event, World};
use crate::plan::record::{Coverage, Operation, Summary};
use crate::problem::{Cause, Fault, Hint, Problem, hint, swarmctl};

pub fn let_it_finish() -> Hint {
    hint!("let it finish; if its process has died, take over: {}", swarmctl!("resume"))
}

pub fn upgrade_hint() -> Hint {
    hint!("upgrade swarmctl, then: {}", swarmctl!("resume"))
}

const POLL: SignedDuration = SignedDuration::from_millis(500);
const MOST_REMEMBERED: usize = 64;
/// Neither nightly backups, nor their rehearsals, nor refused runs may crowd out the rest.
const MOST_OF_A_KIND: usize = 7;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub holder: Option<Holder>,
    /// This makes every write a change, which is what a would-be taker watches for.
    pub writes: u64,
    /// Unfinished operations. The last is the holder's, or the one parked most recently.
    pub operations: Vec<Operation>,
    /// A recovery whose rotations were put off. It blocks nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<Operation>,
    /// The operations that have run lately, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub past: Vec<Summary>,
    pub last_backup_at: Option<Timestamp>,
    /// When a later backup was taken that has not passed its rehearsal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unproven_backup_at: Option<Timestamp>,
    /// What the last backup with the nodes' data holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_data_backup: Option<Coverage>,
    /// The ledger's ID is that of the operation that created it.
    pub id: String,
    /// The titles of unfinished operations that only a newer release can read.
    #[serde(skip)]
    pub newer: Vec<String>,
}

impl Ledger {
    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        let mut stored: Value = serde_json::from_str(text)?;
        let mut newer = Vec::new();
        for field in ["operations", "owed"] {
            let Some(operations) = stored.get_mut(field).and_then(Value::as_array_mut) else {
                continue;
            };
            operations.retain(|operation| {
                let is_known = Operation::deserialize(operation).is_ok();
                newer.extend((!is_known).then(|| title_of(operation)));
                is_known
            });
        }
        Ok(Self { newer, ..Self::deserialize(stored)? })
    }

    /// Notes how a run of `operation` has ended.
    pub fn remember(&mut self, operation: &Operation) {
        // The last one counts, and not the latest, since a clock may have been ahead.
        for copy in operation.copies().all().filter(|copy| copy.is_fetched) {
            (self.last_backup_at, self.unproven_backup_at) = match copy.is_backup() {
                true => (copy.started_at, None),
                false => (self.last_backup_at, copy.started_at),
            };
            if copy.is_backup() && copy.coverage.is_some() {
                self.last_data_backup.clone_from(&copy.coverage);
            }
        }
        self.past.retain(|it| it.id != operation.id);
        self.past.push(Summary::of(operation, operation.ending()));
        let kind = |it: &Summary| match it.goal.is_some_and(|goal| goal.rules().is_routine) {
            _ if it.status == "refused" => Some("refused".to_owned()),
            is_routine => is_routine.then(|| it.title.clone()),
        };
        let new = self.past.last().and_then(kind);
        let is_alike = |it: &Summary| new.is_some() && kind(it) == new;
        if self.past.iter().filter(|it| is_alike(it)).count() > MOST_OF_A_KIND
            && let Some(oldest) = self.past.iter().position(is_alike)
        {
            self.past.remove(oldest);
        }
        self.past.drain(..self.past.len().saturating_sub(MOST_REMEMBERED));
    }

    /// Takes out of the way what a killed process has left, if nothing depends on finishing it.
    pub fn put_off_what_can_wait(&mut self) {
        let waiting: Vec<_> = self.operations.extract_if(.., |it| it.can_wait()).collect();
        for mut operation in waiting {
            if operation.rules().is_routine {
                let killed =
                    Cause::Interrupted.problem("it was cut short", operation.command_to_go_on());
                operation.stopped_by.push(killed);
                self.remember(&operation);
            }
            self.owed.extend(operation.can_be_put_off().then_some(operation));
        }
    }

    /// A backup changes nothing that a deploy could meet, so a killed one cannot freeze them either.
    pub fn has_only_backup(&self) -> bool {
        matches!(&self.operations[..], [only] if only.rules().is_routine)
    }

    pub fn is_idle(&self) -> bool {
        self.operations.is_empty() && self.newer.is_empty()
    }

    /// Refuses while an operation is unfinished. Whoever held the lock is known to be gone.
    pub fn require_idle(&self) -> Result<(), Problem> {
        if self.is_idle() { Ok(()) } else { Err(busy(&Self { holder: None, ..self.clone() })) }
    }

    /// Taking the lock would write the ledger without the operations that we cannot read.
    pub fn require_understood(&self) -> Result<(), Problem> {
        self.newer.last().map_or(Ok(()), |title| {
            Err(Cause::Lock.problem(started_by_newer(title), upgrade_hint()))
        })
    }
}

pub(super) fn started_by_newer(title: &str) -> String {
    format!("`{}` is unfinished, and a newer swarmctl started it", crate::text::one_line(title))
}

fn title_of(operation: &Value) -> String {
    let words = [&operation["goal"], &operation["current"]["approved"]["node"]];
    words.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub operator: String,
    /// Two holders have the same machine only if they can see each other's process IDs.
    pub machine: String,
    pub pid: u32,
    pub since: Timestamp,
    pub lease: SignedDuration,
}

/// How long after a renewal began its holder may start a call. Nobody takes over within a whole
/// lease, and the rest of it is for the call to finish.
pub fn safe_term(lease: SignedDuration) -> SignedDuration {
    lease * 3 / 4
}

#[derive(Clone, Debug, Default)]
pub struct Stored {
    /// This is `None` until the first operation creates the ledger.
    pub version: Option<u64>,
    pub ledger: Ledger,
}

impl Stored {
    fn added_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Summary> {
        self.ledger.past.iter().filter(|it| !earlier.ledger.past.iter().any(|old| old.id == it.id))
    }

    /// Whether nothing but refused runs and rehearsals was recorded since `earlier`.
    fn has_only_notes_beyond(&self, earlier: &Self) -> bool {
        let is_note = |it: &Summary| {
            it.status == "refused" || it.goal.is_some_and(|it| it.rules().is_routine)
        };
        earlier.version.is_some()
            && (self.ledger.writes, &self.ledger.id) == (earlier.ledger.writes, &earlier.ledger.id)
            && self.added_since(earlier).next().is_some()
            && self.added_since(earlier).all(is_note)
    }

    /// The ledger's ID, once `operation` has taken the lock.
    pub fn ledger_id(&self, operation: &Operation) -> String {
        if self.version.is_none() { operation.id.clone() } else { self.ledger.id.clone() }
    }
}

pub trait Store {
    /// Keeps this process's own writers from racing each other.
    fn turn(&self) -> impl Sized {}
    fn read(&self) -> Result<Stored, Fault>;
    /// Fails unless the store is still at `stored.version`.
    fn write(&self, stored: &Stored) -> Result<(), Fault>;
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let title = self
            .newer
            .last()
            .cloned()
            .or(self.operations.last().map(Operation::title))
            .unwrap_or_default();
        match &self.holder {
            Some(holder) => write!(
                f,
                "{} has been running `{title}` since {:.0}",
                holder.operator, holder.since
            ),
            None if self.is_idle() => write!(f, "no operation is running"),
            None => write!(f, "`{title}` is unfinished"),
        }
    }
}

pub fn busy(ledger: &Ledger) -> Problem {
    match ledger.holder {
        None if !ledger.newer.is_empty() => Cause::Lock.problem(ledger, upgrade_hint()),
        Some(_) => Cause::Lock.problem(format!("the cluster is locked: {ledger}"), let_it_finish()),
        None => {
            let go_on =
                ledger.operations.last().map_or(swarmctl!("resume"), Operation::command_to_go_on);
            Cause::Lock.problem(ledger, hint!("finish it first: {}", &go_on))
        }
    }
}

/// Changes the ledger, provided that `me` still holds it. A lost lock is a permanent fault.
pub fn amend(
    store: &impl Store,
    me: &Holder,
    change: impl FnOnce(&mut Ledger),
) -> Result<(), Fault> {
    let _turn = store.turn();
    let mut stored = store.read()?;
    if stored.version.is_none() {
        return Err(Cause::Lock
            .problem(
                "this process has stopped, because its lock, the Swarm config swarmctl-lock, has \
                 been deleted",
                hint!("go on from the journal, on this machine: {}", swarmctl!("resume")),
            )
            .permanent());
    }
    if stored.ledger.holder.as_ref() != Some(me) {
        let message = format!("this process has lost the lock, and has stopped: {}", stored.ledger);
        return Err(Cause::Lock
            .problem(
                message,
                hint!("talk to whoever took it over before you run `{}`", swarmctl!("resume")),
            )
            .permanent());
    }
    change(&mut stored.ledger);
    stored.ledger.writes += 1;
    store.write(&stored)
}

/// Adds a run that took no lock to the swarm's history. It tries once, and never while the lock is
/// held, since the holder's next write would fail.
pub fn remember_if_free(store: &impl Store, operation: &Operation, may_create: bool) {
    if let Ok(mut stored) = store.read()
        && (may_create || stored.version.is_some())
        && stored.ledger.holder.is_none()
        && stored.ledger.newer.is_empty()
    {
        stored.ledger.id = stored.ledger_id(operation);
        stored.ledger.remember(operation);
        let _ = store.write(&stored);
    }
}

/// Returns the ledger once nobody alive holds it. It uses only our clock, so skew does not matter.
pub fn await_free(world: &mut impl World, patience: SignedDuration) -> Result<Stored, Problem> {
    let nothing = Operation::default();
    let read =
        |world: &mut _| Backoff::new(patience).persist(world, &nothing, |world| Store::read(world));
    let first = read(world)?;
    let Some(holder) = first.ledger.holder.as_ref().filter(|holder| !world.is_gone(holder)) else {
        return Ok(first);
    };
    let what = format!("the lock to be renewed or to expire ({})", first.ledger);
    let since = world.now();
    loop {
        let elapsed = world.now().duration_since(since);
        let latest = read(world)?;
        if latest.ledger.holder.is_none()
            || (latest.version == first.version && elapsed >= holder.lease)
        {
            return Ok(latest);
        }
        if latest.version != first.version || world.is_interrupted() {
            return Err(busy(&latest.ledger));
        }
        world.report(
            &nothing,
            Event::Waiting { what: &what, reason: None, elapsed, deadline: holder.lease },
        );
        world.sleep(POLL);
    }
}

/// Takes the lock, unless anything has been done since the ledger was `seen`.
pub fn take(
    store: &impl Store,
    seen: &Stored,
    me: &Holder,
    operations: &[Operation],
) -> Result<(), Fault> {
    let latest = store.read()?;
    if latest.ledger.holder.as_ref() == Some(me) {
        return Ok(());
    }
    if latest.version != seen.version && !latest.has_only_notes_beyond(seen) {
        return Err(match latest.ledger.holder {
            Some(_) => busy(&latest.ledger),
            None => Cause::Lock.problem(
                "another operation ran while this one was being planned",
                "run this command again",
            ),
        }
        .permanent());
    }
    let mut ledger = Ledger {
        holder: Some(me.clone()),
        writes: seen.ledger.writes + 1,
        operations: operations.to_vec(),
        newer: Vec::new(),
        ..seen.ledger.clone()
    };
    ledger.past.extend(latest.added_since(seen).cloned());
    if let Some(operation) = operations.last() {
        ledger.id.clone_from(&operation.ledger_id);
    }
    store.write(&Stored { version: latest.version, ledger })
}
