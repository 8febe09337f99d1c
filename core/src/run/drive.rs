//! Observe, decide, record the intent, act, record the outcome; repeat.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::expected_plan;
use super::lock::{self, Holder};
use super::retry::Backoff;
use super::{Event, World};
use crate::cluster::{HostKey, Machines, Raft, Snapshot, majority, parse_fingerprint};
use crate::config::Config;
use crate::plan::emergency::Survey;
use crate::plan::guards::assessment::Assessment;
use crate::plan::protocol::{
    Action, Context, Evidence, Fact, Finding, Inquiry, Stage, Step, Wait, WaitKind,
};
use crate::plan::record::{Mending, Operation};
use crate::problem::{Cause, Fault, Problem, hint, listed};

/// How often one step may succeed without effect before something is plainly undoing it.
const MOST_REPEATS: usize = 10;
/// How long a newcomer is not counted as a loss of tolerance. It only shapes the report, so it is
/// shorter than the grace before a demotion.
const FIRST_MESSAGE: SignedDuration = SignedDuration::from_secs(1);
/// For this long, a snapshot will do to choose the next look-up.
const SNAPSHOT_LASTS: SignedDuration = SignedDuration::from_secs(1);

pub(super) type Refusal = Vec<Problem>;

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        vec![problem]
    }
}

pub struct Driver<'a, W> {
    pub world: &'a mut W,
    pub config: &'a Config,
    pub operation: Operation,
    pub parked: Vec<Operation>,
    pub evidence: Evidence,
    /// `failover` takes the lock only to move a seat, and `dr` only once there is a leader.
    pub has_lock: bool,
    /// Something may have been done before the lock was taken.
    pub has_acted_locally: bool,
    pub assessment: Option<Assessment>,
    pub survey: Option<Survey>,
    /// The cures that have led on to this run.
    pub last_round: Option<Mending>,
    /// The plan was approved elsewhere, so nobody is there to approve a change.
    pub is_held_to_plan: bool,
}

/// The bounds that make every run end.
pub(super) struct Limits {
    waiting_since: BTreeMap<WaitKind, Timestamp>,
    /// What the last wait was for, and since when.
    awaited: Option<(String, Timestamp)>,
    repeats: BTreeMap<String, usize>,
    backoff: Backoff,
}

impl Limits {
    pub fn new(config: &Config) -> Self {
        Self {
            waiting_since: BTreeMap::new(),
            awaited: None,
            repeats: BTreeMap::new(),
            backoff: Backoff::new(config.timeouts.retry),
        }
    }

    fn progressed(&mut self, config: &Config, step: String) -> Result<(), Problem> {
        self.waiting_since.clear();
        self.awaited = None;
        self.backoff = Backoff::new(config.timeouts.retry);
        let repeats = self.repeats.entry(step.clone()).or_default();
        *repeats += 1;
        if *repeats >= MOST_REPEATS {
            return Err(Cause::Timeout.problem(
                format!("this step keeps being undone: {step}"),
                "find what else is changing the cluster",
            ));
        }
        Ok(())
    }
}

impl<W: World> Driver<'_, W> {
    pub fn report(&mut self, event: Event) {
        self.world.report(&self.operation, event);
    }

    pub fn observe(&mut self) -> Snapshot {
        let snapshot = self.world.observe(&self.operation);
        let raft = Raft::of(&snapshot, &self.config.cluster.id).ok();
        self.evidence.saw(raft.as_ref(), snapshot.now);
        self.evidence.saw_hosts(&snapshot);
        self.note_tolerance(&snapshot, raft);
        snapshot
    }

    fn note_tolerance(&mut self, snapshot: &Snapshot, raft: Option<Raft>) {
        // The leader lists a newcomer as Unreachable until its first message, though it can vote.
        // Two members have no tolerance either way.
        let is_joining = raft.as_ref().is_some_and(|raft| {
            raft.members.len() > self.config.managers().count().max(2)
                && self.evidence.steady_for(snapshot.now) < FIRST_MESSAGE
        });
        if let Some(work) = &mut self.operation.current {
            let keeps_seat = work.approved.keeps_seat();
            let running = snapshot.acting_managers().count();
            match &raft {
                Some(raft) => work.note_exposure(raft.is_exposed() && !is_joining, snapshot.now),
                // A leader that reboots leaves an election behind.
                None if keeps_seat && running <= majority(self.config.managers().count()) => {
                    work.note_exposure(true, snapshot.now)
                }
                None => {}
            }
        }
        if !is_joining {
            self.report(Event::Observed { tolerance: raft.and_then(|raft| raft.tolerance()) });
        }
    }

    pub fn context<'s>(&'s self, snapshot: &'s Snapshot) -> Context<'s> {
        Context {
            config: self.config,
            operation: &self.operation,
            parked: &self.parked,
            snapshot,
            evidence: &self.evidence,
        }
    }

    /// Trusts Terraform's keys, and also the old keys of a host that is changing over to them.
    pub fn trust(&mut self, mut machines: Machines) {
        let jobs = self.parked.iter().chain([&self.operation]).flat_map(|it| &it.current);
        for rekeying in jobs.map(|work| &work.rekeying).filter(|it| !it.has_overlap_ended) {
            for (name, machine) in
                machines.iter_mut().filter(|(name, _)| self.config.has_terraform_key(name))
            {
                for key in rekeying.trusted(name).iter().filter_map(|key| HostKey::parse(key)) {
                    match &machine.key {
                        None => machine.key = Some(key),
                        Some(first) if *first == key || machine.more_keys.contains(&key) => {}
                        Some(_) => machine.more_keys.push(key),
                    }
                }
            }
        }
        self.world.trust(&machines);
    }

    pub fn look(&mut self, inquiry: Inquiry, patience: SignedDuration) {
        self.report(Event::Looking(&inquiry));
        let finding = Backoff::new(patience)
            .persist(self.world, &self.operation, |world| world.look(&inquiry));
        if let Ok(Finding::Machines(machines)) = &finding {
            self.trust(machines.clone());
        }
        self.evidence.learn(inquiry, finding);
    }

    /// Also makes the look-ups that follow from it. Any other step is decided from a new snapshot.
    fn look_in_a_row(&mut self, first: Inquiry, snapshot: &Snapshot, next: fn(Context) -> Step) {
        let mut step = Step::Look(first);
        while let Step::Look(inquiry) = step {
            let retry = self.config.timeouts.retry;
            let patience = if inquiry.is_polled() { SignedDuration::ZERO } else { retry };
            self.look(inquiry, patience);
            if self.world.is_interrupted() || self.world.now() > snapshot.now + SNAPSHOT_LASTS {
                return;
            }
            step = next(self.context(snapshot));
        }
    }

    pub fn drive(&mut self, me: &Holder, next: fn(Context) -> Step) -> Result<(), Vec<Problem>> {
        let mut limits = Limits::new(self.config);
        loop {
            let snapshot = self.observe();
            let mut step = next(self.context(&snapshot));
            // Recording takes no time, so the snapshot still holds.
            while let Step::Record(fact) = step {
                let node = self.operation.remaining().next().map(|job| {
                    if matches!(*fact, Fact::Finished) {
                        listed(job.nodes())
                    } else {
                        job.node.clone()
                    }
                });
                let node = node.unwrap_or_default();
                limits.progressed(self.config, format!("{node}: {}", fact.describe(&node)))?;
                self.evidence.recorded(&fact);
                fact.clone().record(&mut self.operation, snapshot.now);
                self.report(Event::Recorded(&fact, &node));
                // The new job may act before the next look.
                if matches!(*fact, Fact::Begun(_)) {
                    self.note_tolerance(
                        &snapshot,
                        Raft::of(&snapshot, &self.config.cluster.id).ok(),
                    );
                }
                step = next(self.context(&snapshot));
            }
            let went_on = match step {
                Step::Done => return Ok(()),
                _ if self.world.is_interrupted() => Err(self.why_interrupted(me)),
                Step::Refuse(problems) => return Err(problems),
                Step::Record(_) => Ok(()),
                Step::Look(inquiry) => {
                    self.look_in_a_row(inquiry, &snapshot, next);
                    Ok(())
                }
                Step::Confirm(proposal)
                    if self.is_held_to_plan
                        && !expected_plan::allows(&self.operation, &proposal) =>
                {
                    self.report(Event::PlanChanged(&proposal));
                    let problem = expected_plan::changed_meanwhile(&proposal);
                    self.operation.unapproved = Some(*proposal);
                    Err(problem)
                }
                Step::Confirm(proposal) => {
                    self.report(Event::PlanChanged(&proposal));
                    self.evidence.time_passed();
                    // A recovery has asked everything at its start. The plan guard still holds.
                    let consent = if self.operation.rules().is_urgent {
                        Ok(())
                    } else {
                        self.world.confirm()
                    };
                    consent.map(|()| self.operation.approve(*proposal))
                }
                Step::SeizeLock => self.seize_lock(me),
                Step::Wait(wait) => self.wait(&wait, &mut limits),
                Step::AskFingerprint { question, unanswered } => {
                    self.ask_fingerprint(&question).ok_or(unanswered)
                }
                Step::Act(action) => {
                    let outcome = self.act(&action, me, true);
                    self.go_on_after(&action, outcome, me, &mut limits)
                }
                Step::ActLocally(action) => {
                    let outcome = self.act(&action, me, false);
                    self.go_on_after(&action, outcome, me, &mut limits)
                }
            };
            went_on?;
        }
    }

    fn go_on_after(
        &mut self,
        action: &Action,
        outcome: Result<(), Fault>,
        me: &Holder,
        limits: &mut Limits,
    ) -> Result<(), Problem> {
        match outcome {
            Ok(()) => limits
                .progressed(self.config, format!("{action} [{}]", self.operation.done.len() + 1)),
            Err(_) if self.world.is_interrupted() => Err(self.why_interrupted(me)),
            Err(fault) => limits.backoff.pause(self.world, &self.operation, fault),
        }
    }

    /// Returns `None` if the operator types nothing.
    fn ask_fingerprint(&mut self, question: &str) -> Option<()> {
        let answer = self.world.ask(question).filter(|answer| !answer.is_empty())?;
        self.evidence.time_passed();
        match parse_fingerprint(&answer) {
            Ok(typed) => {
                let work = self.operation.current.as_mut()?;
                work.provisioning.new_server.typed_fingerprint = Some(typed);
            }
            Err(how) => self.report(Event::Warned(how)),
        }
        Some(())
    }

    /// The lease keeper interrupts too, when it finds the lock taken.
    fn why_interrupted(&self, me: &Holder) -> Problem {
        match self.has_lock.then(|| lock::amend(self.world, me, |_| {})) {
            Some(Err(fault)) if fault.problem.cause == Cause::Lock => fault.problem,
            _ => Cause::Interrupted.problem(
                "interrupted",
                hint!(
                    "see where things stand, without changing anything: {}",
                    self.operation.command_to_go_on().with("--dry-run")
                ),
            ),
        }
    }

    pub(super) fn wait(&mut self, wait: &Wait, limits: &mut Limits) -> Result<(), Problem> {
        let now = self.world.now();
        let elapsed = now.duration_since(*limits.waiting_since.entry(wait.kind).or_insert(now));
        let deadline = wait.kind.deadline(&self.config.timeouts);
        if elapsed >= deadline && wait.gives_way {
            self.evidence.wait_out(wait.kind);
            return Ok(());
        }
        if elapsed >= deadline {
            return Err(wait.timed_out(deadline));
        }
        self.evidence.wait_for(wait.kind);
        self.report(Event::Waiting {
            what: &wait.what,
            reason: wait.reason.as_deref(),
            elapsed,
            deadline,
        });
        // Each look costs every manager CPU time, so it looks less often while nothing changes.
        limits.awaited.take_if(|(what, _)| *what != wait.what);
        let (_, unchanged_since) = limits.awaited.get_or_insert((wait.what.clone(), now));
        let (shortest, longest) =
            if wait.kind.asks_others() { (1000, 10_000) } else { (100, 1000) };
        self.world.sleep(
            (now.duration_since(*unchanged_since) / 20)
                .clamp(SignedDuration::from_millis(shortest), SignedDuration::from_millis(longest)),
        );
        self.evidence.time_passed();
        Ok(())
    }

    /// Tries the action once. Whatever goes wrong, the next decision is made from a new snapshot.
    pub(super) fn act(
        &mut self,
        action: &Action,
        me: &Holder,
        is_stored: bool,
    ) -> Result<(), Fault> {
        let mut intended = self.operation.clone();
        action.record(Stage::Intended, &mut intended, self.world.now());
        let renewed_at = self.world.now();
        // This is also the check that the lock is still ours.
        if is_stored && let Err(fault) = self.save(me, &intended) {
            self.evidence.time_passed();
            return Err(fault);
        }
        // Without a lock there is no renewal to count from, and notes wait long for dead hosts.
        let since = if self.has_lock { renewed_at } else { self.world.now() };
        self.operation = intended.clone();
        self.report(Event::Intent(action));

        let outcome = self.world.act(action, since + lock::safe_term(me.lease));
        self.evidence.acted(action, outcome.is_ok());
        match &outcome {
            Ok(()) => action.record(Stage::Done, &mut self.operation, self.world.now()),
            Err(fault) if !fault.may_have_happened => {
                action.record(Stage::NotDone, &mut self.operation, self.world.now())
            }
            Err(_) => {}
        }
        if is_stored && self.operation != intended {
            // If this fails, the next intent carries it.
            let _ = self.save(me, &self.operation.clone());
        }
        match &outcome {
            Ok(()) => self.report(Event::Acted(action)),
            Err(fault) => self.report(Event::Failed(action, &fault.problem)),
        }
        if action.may_fail() { Ok(()) } else { outcome }
    }

    pub fn with_parked(&self, operation: Option<&Operation>) -> Vec<Operation> {
        self.parked.iter().chain(operation).cloned().collect()
    }

    /// Takes the lock from any holder. Whatever the ledger held belongs to a cluster that is gone.
    fn seize_lock(&mut self, me: &Holder) -> Result<(), Problem> {
        let mut operation = self.operation.clone();
        Backoff::new(self.config.timeouts.retry).persist(self.world, &self.operation, |world| {
            // Further managers follow. If this leader is lost too, the note must not lead to
            // another force.
            world.save_recovery(&self.operation)?;
            let mut seen = world.read()?;
            operation.ledger_id = seen.ledger_id(&operation);
            if seen.ledger.holder.as_ref() != Some(me)
                && seen.ledger.operations.iter().any(|other| other.id == operation.id)
            {
                return Err(lock::busy(&seen.ledger).permanent());
            }
            if let Some(recovery) =
                operation.state.recovery_mut().filter(|_| seen.ledger.holder.as_ref() != Some(me))
            {
                recovery.supersede(&seen.ledger.operations);
            }
            // This recovery does all that an earlier one still owed.
            seen.ledger.owed.clear();
            lock::take(world, &seen, me, std::slice::from_ref(&operation))
                .map_err(|fault| fault.problem.transient())
        })?;
        (self.operation, self.has_lock) = (operation, true);
        self.world.keep_lease(Some(me));
        // Marks the hosts' notes as closed. If this fails, the ledger's record outranks them.
        let _ = self.world.save_recovery(&self.operation);
        Ok(())
    }

    pub fn save(&mut self, me: &Holder, operation: &Operation) -> Result<(), Fault> {
        if !self.has_lock {
            return self.world.save_recovery(operation);
        }
        lock::amend(self.world, me, |ledger| ledger.operations = self.with_parked(Some(operation)))
    }
}

pub const LONGEST_ELECTION: SignedDuration = SignedDuration::from_secs(25);
