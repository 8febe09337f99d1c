//! How each goal starts: it finds its unfinished operation or plans a new one, and changes nothing.
//!
//! This file holds the steps that several goals share.

mod backup;
mod cut_off;
mod failover;
mod jobs;
mod key_push;
mod recovery;
mod rejoin;
mod unattended;
mod unfinished;

use jiff::SignedDuration;

use super::drive::{Driver, LONGEST_ELECTION, Limits, Refusal};
use super::lock::{self, Stored};
use super::{Event, Request, RequestKind, World};
use crate::cluster::{HostStatus, Raft};
use crate::plan::emergency::Survey;
use crate::plan::guards::cluster::leaderless;
use crate::plan::protocol::{Context, Inquiry, Step};
use crate::plan::record::Goal;
use crate::problem::{Cause, Problem};

/// Before anything has started, a prompt answer is worth more than a long retry.
const PREFLIGHT_PATIENCE: SignedDuration = SignedDuration::from_secs(3);

pub enum Start {
    Nothing,
    /// Holds the ledger that the plan was made against.
    UnderLock(Box<Stored>),
    WithoutLock,
}

impl<W: World> Driver<'_, W> {
    pub(super) fn prepare(&mut self, request: &Request) -> Result<Start, Refusal> {
        match &request.kind {
            RequestKind::Nodes(goal, jobs) => self.start_jobs(request, *goal, jobs),
            RequestKind::Managers(count, named) => self.start_resize(*count, named),
            RequestKind::Resume => self.start_resume(request),
            RequestKind::Abort => self.start_abort(request),
            RequestKind::Failover => self.start_failover(),
            RequestKind::Rejoin(patient) => self.start_rejoin(request, patient),
            RequestKind::Unattended => self.start_unattended(),
            RequestKind::Backup { node, rehearses } => self.start_backup(node.as_ref(), *rehearses),
            RequestKind::Recover(choices) => self.start_recovery(request, choices),
            RequestKind::PushKeys => self.start_key_push(request),
        }
    }

    /// The emergency commands do not call this. They work from the local pins, since Terraform's
    /// backend may be down too.
    fn read_keys(&mut self) {
        if self.config.has_provisioner() {
            self.look(Inquiry::Machines, PREFLIGHT_PATIENCE);
        }
    }

    /// Until the ledger is read, only the journal knows of keys that are being rotated.
    fn read_keys_mid_rotation(&mut self) {
        if self.config.terraform.is_some() {
            let last = self.world.last_operation(Goal::must_be_finished);
            self.parked.extend(last.filter(|it| it.rules().rotates_host_keys));
        }
        self.read_keys();
        self.parked.clear();
    }

    /// Sits out an election, but not a cluster that we cannot see or that is another one.
    fn await_leader(&mut self) -> Result<(), Vec<Problem>> {
        let (since, deadline) = (self.world.now(), LONGEST_ELECTION.min(self.config.timeouts.raft));
        loop {
            let snapshot = self.observe();
            let Err(why) = Raft::of(&snapshot, &self.config.cluster.id) else {
                return Ok(());
            };
            let problems = leaderless(&self.context(&snapshot), &why);
            let elapsed = snapshot.now.duration_since(since);
            let is_hopeless = !snapshot.hosts.values().any(HostStatus::presents_pinned_key)
                || problems.iter().any(|problem| problem.cause == Cause::WrongCluster);
            if is_hopeless || elapsed >= deadline || self.world.is_interrupted() {
                return Err(problems);
            }
            self.report(Event::Waiting { what: "a leader", reason: None, elapsed, deadline });
            self.world.sleep(SignedDuration::from_millis(500));
        }
    }

    /// Returns the ledger once nobody alive holds the lock.
    fn await_ledger(&mut self, patience: SignedDuration) -> Result<Stored, Problem> {
        let seen = lock::await_free(self.world, patience)?;
        seen.ledger.require_understood()?;
        Ok(seen)
    }

    /// Returns the ledger for a goal that cannot start beside an unfinished operation.
    fn await_idle_ledger(&mut self) -> Result<Stored, Refusal> {
        self.await_leader()?;
        let mut seen = self.await_ledger(self.config.timeouts.retry)?;
        self.park_unfinished(&mut seen);
        seen.ledger.require_idle()?;
        Ok(seen)
    }

    /// Drops the operations that can wait. The others stay in the ledger, beside the new one.
    fn park_unfinished(&mut self, seen: &mut Stored) {
        seen.ledger.put_off_what_can_wait();
        self.note_parked(seen);
    }

    /// A parked operation may have hosts that are changing over to new keys.
    fn note_parked(&mut self, seen: &Stored) {
        self.parked.clone_from(&seen.ledger.operations);
        if let Some(machines) = self.evidence.machines().cloned() {
            self.trust(machines);
        }
    }

    fn present(&mut self, survey: Survey) -> Result<(), Refusal> {
        self.report(Event::Surveyed(&survey));
        self.accept(survey)
    }

    /// Keeps the survey for the report, and refuses if one of its checks has failed.
    fn accept(&mut self, survey: Survey) -> Result<(), Refusal> {
        let problems = self.assessment.insert(survey.assessment.clone()).problems();
        self.survey = Some(survey);
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// Answers a question that only looks.
    fn find_out<T>(&mut self, question: impl Fn(Context) -> Result<T, Step>) -> Result<T, Refusal> {
        self.find_out_within(PREFLIGHT_PATIENCE, question)
    }

    /// `patience` is how long a look that fails is tried again.
    fn find_out_within<T>(
        &mut self,
        patience: SignedDuration,
        question: impl Fn(Context) -> Result<T, Step>,
    ) -> Result<T, Vec<Problem>> {
        let (mut snapshot, mut limits) = (self.observe(), Limits::new(self.config));
        while !self.world.is_interrupted() {
            let inquiry = match question(self.context(&snapshot)) {
                Ok(answer) => return Ok(answer),
                Err(Step::Wait(wait)) => {
                    self.wait(&wait, &mut limits).map_err(|problem| vec![problem])?;
                    snapshot = self.observe();
                    continue;
                }
                Err(step) => step.inquiry()?,
            };
            let is_slow = inquiry.is_slow();
            self.look(inquiry, patience);
            if is_slow {
                snapshot = self.observe();
            }
        }
        Err(vec![Cause::Interrupted.problem("interrupted", "run the same command again")])
    }
}
