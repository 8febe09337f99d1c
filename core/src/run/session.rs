//! One invocation: find or plan the operation, ask, take the lock, drive, and let go.

use jiff::{SignedDuration, Timestamp};

use super::drive::{Driver, LONGEST_ELECTION, PREFLIGHT_PATIENCE};
use super::lock::{self, Holder, Stored};
use super::request::{arrange, continued};
use super::retry::Backoff;
use super::{Aim, Event, Request, World};
use crate::cluster::{HostStatus, NoLeader, Raft};
use crate::config::Config;
use crate::plan;
use crate::plan::emergency::Survey;
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::cluster::leaderless;
use crate::plan::guards::needs;
use crate::plan::jobs::{abort, rekey, remove, resize, roll};
use crate::plan::phases::provision;
use crate::plan::protocol::{Context, Evidence, Inquiry, Step};
use crate::plan::record::{Deferral, Goal, JobRecord, JobRequest, Operation, Publication, Roles};
use crate::plan::{preflight, push_keys};
use crate::problem::{Cause, Problem};

const LONGEST_LAG: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug)]
pub struct Outcome {
    /// Absent when nothing was changed, unless a dry run found one.
    pub operation: Option<Operation>,
    pub assessment: Option<Assessment>,
    pub survey: Option<Survey>,
    pub deferred: Option<Deferral>,
    /// Empty on success.
    pub problems: Vec<Problem>,
}

pub fn execute(world: &mut impl World, config: &Config, request: &Request) -> Outcome {
    let operation = Operation {
        id: request.id.clone(),
        goal: request.aim.goal(),
        operator: request.holder.operator.clone(),
        reason: request.reason.clone(),
        tool_version: env!("CARGO_PKG_VERSION").into(),
        overrides: request.overrides.clone(),
        started_with: Roles::of(config),
        ..Operation::default()
    };
    let mut driver = Driver {
        world,
        config,
        operation,
        parked: Vec::new(),
        evidence: Evidence::default(),
        has_lock: false,
        has_acted_locally: false,
        survey: None,
    };
    let mut assessment = None;
    let mut has_started = false;
    let ended = driver.prepare(request, &mut assessment).and_then(|start| {
        if request.is_dry_run || matches!(start, Start::Nothing) {
            return Ok(());
        }
        let me = driver.start(&start, &request.holder).map_err(|problem| vec![problem])?;
        has_started = true;
        driver.run_to_end(&me)
    });
    // Until then nothing was stored, so the record in memory describes nothing real.
    let is_real = has_started || driver.has_acted_locally || request.is_dry_run;
    let deferred = driver.operation.deferred.clone();
    let operation = Some(driver.operation)
        .filter(|operation| is_real && (operation.has_begun() || operation.is_aborted));
    Outcome {
        operation,
        assessment,
        deferred,
        survey: driver.survey,
        problems: ended.err().unwrap_or_default(),
    }
}

pub(super) enum Start {
    Nothing,
    /// Holds the ledger that the plan was made against.
    UnderLock(Box<Stored>),
    WithoutLock,
}

impl<W: World> Driver<'_, W> {
    fn prepare(
        &mut self,
        request: &Request,
        assessed: &mut Option<Assessment>,
    ) -> Result<Start, Vec<Problem>> {
        if let Some(problem) = needs::of_goal(self.config, request.aim.goal()) {
            return Err(vec![problem]);
        }
        match &request.aim {
            Aim::Failover => return self.plan_failover(),
            Aim::Unattended => return self.plan_unattended(),
            Aim::Recover(choices) if !self.is_recovery_in_ledger() => {
                return self.plan_recovery(request, choices).map(|()| Start::WithoutLock);
            }
            // These work from the local pins, with Terraform's backend down.
            Aim::Recover(_) | Aim::Backup { .. } => {}
            Aim::Nodes(..) | Aim::Managers(..) | Aim::Resume | Aim::Abort | Aim::PushKeys => {
                // Until the ledger is read, only the journal knows of keys that are being rotated.
                let may_continue = matches!(
                    request.aim,
                    Aim::Resume | Aim::Abort | Aim::Nodes(Goal::RotateKeys, _)
                );
                if may_continue && self.config.terraform.is_some() {
                    self.parked.extend(
                        self.world
                            .last_operation(Goal::must_be_finished)
                            .filter(|it| matches!(it.goal, Goal::RotateKeys | Goal::Recover)),
                    );
                }
                self.read_keys();
                self.parked.clear();
            }
        }
        let regained = match self.cut_off_operation(request) {
            Some(operation) => Some(self.regain_way_in(operation, request)?),
            None => None,
        };
        if request.is_dry_run && regained.is_some() {
            return Ok(Start::Nothing);
        }
        let has_leader = match request.aim {
            Aim::PushKeys
                if Raft::of(&self.observe().with_own_names(), &self.config.cluster.id).is_err() =>
            {
                // Without a leader there is no lock to take, and nobody else can hold it.
                return self.plan_key_push().map(|()| Start::WithoutLock);
            }
            Aim::PushKeys => Ok(()),
            // A new server may have joined under another name, which going on puts right.
            Aim::Resume => match Raft::of(&self.observe(), &self.config.cluster.id) {
                Err(NoLeader::Mislisted(it)) if !it.is_dockers_mistake() => Ok(()),
                _ => self.await_leader(),
            },
            _ => self.await_leader(),
        };
        let mut seen = match (has_leader, &request.aim) {
            (Ok(()), _) => lock::await_free(self.world, self.config.timeouts.retry)
                .map_err(|problem| vec![problem])?,
            // The preflight reports it, along with everything else.
            (Err(_), Aim::Nodes(..)) => Stored::default(),
            (Err(problems), _) => return Err(problems),
        };
        seen.ledger.require_understood().map_err(|problem| vec![problem])?;
        arrange(&request.aim, &mut seen, || self.world.last_operation(Goal::must_be_finished));
        self.parked = seen.ledger.operations.clone();
        if let Some(machines) = self.evidence.machines().cloned() {
            self.trust(machines);
        }
        match (continued(request, &seen.ledger).map_err(|problem| vec![problem])?, &request.aim) {
            (Some(index), _) => {
                self.operation = self.parked.remove(index);
                let is_regained = regained.is_some_and(|local| self.catch_up_with(local));
                // The server has been made again already.
                let request =
                    &Request { rebuild: request.rebuild && !is_regained, ..request.clone() };
                self.reopen(request).map_err(|problem| vec![problem])?;
                if request.aim == Aim::Abort
                    || (request.aim.goal() == Goal::Activate
                        && self.operation.goal != Goal::Activate)
                {
                    self.find_out(self.config.timeouts.retry, abort::check)?;
                    self.operation.abort();
                } else if self.operation.is_aborted && matches!(request.aim, Aim::Nodes(..)) {
                    // Going on would do the opposite of what was asked, and exit 0.
                    return Err(vec![Cause::Lock.problem(
                        format!("the abort of `{}` is unfinished", self.operation.title()),
                        "finish it first: swarmctl resume",
                    )]);
                }
                if let Aim::Nodes(Goal::Roll, jobs) = &request.aim
                    && let Some(deferral) = self.find_out(PREFLIGHT_PATIENCE, |context| {
                        roll::deferral(&context, jobs.iter())
                    })?
                {
                    return Err(vec![Cause::Lock.problem(
                        format!(
                            "`{}` is unfinished, and does not go on by itself because {}",
                            self.operation.title(),
                            deferral.why
                        ),
                        "finish the node in hand: swarmctl resume",
                    )]);
                }
                if let Some(problem) = needs::to_resume(self.config, &self.operation) {
                    return Err(vec![problem]);
                }
                self.report(Event::Found);
            }
            (None, Aim::Nodes(Goal::Retire, jobs)) => {
                // So that their hosts are asked too.
                self.operation.queue = jobs.iter().cloned().map(Into::into).collect();
                let jobs: Vec<_> = self.find_out(PREFLIGHT_PATIENCE, |context| {
                    jobs.iter().map(|job| remove::in_place_of(context, job)).collect()
                })?;
                self.plan_jobs(&jobs, &seen, assessed)?;
            }
            (None, Aim::Nodes(Goal::Roll, jobs)) => {
                self.operation.queue = jobs.iter().cloned().map(Into::into).collect();
                self.operation.deferred = self.find_out(PREFLIGHT_PATIENCE, |context| {
                    roll::deferral(&context, jobs.iter())
                })?;
                if self.operation.deferred.is_some() {
                    return Ok(Start::Nothing);
                }
                let jobs =
                    self.find_out(PREFLIGHT_PATIENCE, |context| roll::wanted(context, jobs))?;
                if jobs.is_empty() {
                    return Ok(Start::Nothing);
                }
                self.plan_jobs(&jobs, &seen, assessed)?;
            }
            (None, Aim::Nodes(Goal::RotateKeys, jobs)) => {
                self.operation.queue = jobs.iter().cloned().map(Into::into).collect();
                let jobs =
                    self.find_out(PREFLIGHT_PATIENCE, |context| rekey::jobs_for(context, jobs))?;
                self.plan_jobs(&jobs, &seen, assessed)?;
            }
            (None, Aim::Nodes(_, jobs)) => self.plan_jobs(jobs, &seen, assessed)?,
            (None, Aim::Managers(count, named)) => {
                let jobs = self.find_out(PREFLIGHT_PATIENCE, |context| {
                    resize::wanted(context, *count, named)
                })?;
                if jobs.is_empty() {
                    return Ok(Start::Nothing);
                }
                self.plan_jobs(&jobs, &seen, assessed)?;
            }
            (None, Aim::Backup { node, rehearses }) => {
                self.plan_backup(node.as_ref(), *rehearses)?
            }
            (None, Aim::PushKeys) => self.plan_key_push()?,
            (
                None,
                Aim::Resume | Aim::Abort | Aim::Failover | Aim::Unattended | Aim::Recover(_),
            ) => {
                return Ok(Start::Nothing);
            }
        }
        Ok(Start::UnderLock(seen.into()))
    }

    fn read_keys(&mut self) {
        if self.config.has_provisioner() {
            self.look(Inquiry::Machines, PREFLIGHT_PATIENCE);
        }
    }

    fn plan_key_push(&mut self) -> Result<(), Vec<Problem>> {
        let plan = self.find_out(PREFLIGHT_PATIENCE, push_keys::plan)?;
        plan.warnings.iter().for_each(|warning| self.report(Event::Warned(warning)));
        self.report(Event::Outlined(&plan.steps));
        self.operation.key_push = Some(Publication::default());
        Ok(())
    }

    fn plan_jobs(
        &mut self,
        jobs: &[JobRequest],
        seen: &Stored,
        assessed: &mut Option<Assessment>,
    ) -> Result<(), Vec<Problem>> {
        // So that their hosts are asked too.
        self.operation.queue = jobs.iter().cloned().map(Into::into).collect();
        let assessment = assessed
            .insert(self.find_out(PREFLIGHT_PATIENCE, |context| preflight::assess(context, jobs))?);
        self.operation.queue = assessment.proposals.clone();
        self.report(Event::Assessed(assessment));
        let problems = assessment.problems();
        if problems.is_empty() {
            Ok(())
        } else {
            Err(self.rival_since(seen).map_or(problems, |rival| vec![rival]))
        }
    }

    /// An operation that began during our preflight explains its findings, and makes their hints
    /// harmful.
    fn rival_since(&self, seen: &Stored) -> Option<Problem> {
        let latest = self.world.read().ok()?;
        (latest.version != seen.version && !latest.ledger.operations.is_empty())
            .then(|| lock::busy(&latest.ledger))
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

    /// Answers a question that only looks.
    pub fn find_out<T>(
        &mut self,
        patience: SignedDuration,
        question: impl Fn(Context) -> Result<T, Step>,
    ) -> Result<T, Vec<Problem>> {
        let mut snapshot = self.observe();
        while !self.world.is_interrupted() {
            let inquiry = match question(self.context(&snapshot)) {
                Ok(answer) => return Ok(answer),
                Err(step) => step.inquiry()?,
            };
            let is_slow = inquiry.is_plan();
            self.look(inquiry, patience);
            if is_slow {
                snapshot = self.observe();
            }
        }
        Err(vec![Cause::Interrupted.problem("interrupted", "run the same command again")])
    }

    pub fn reopen(&mut self, request: &Request) -> Result<(), Problem> {
        if request.rebuild {
            self.read_keys();
        }
        let snapshot = self.observe();
        let operation = &mut self.operation;
        operation.overrides.add(request.overrides.clone());
        let is_named_dead = |work: &JobRecord| request.overrides.dead.contains(work.node());
        if matches!(request.aim, Aim::Nodes(Goal::Replace, _))
            || operation.current.as_ref().is_some_and(is_named_dead)
        {
            operation.take_back_abort();
        }
        operation.reason = operation.reason.take().or(request.reason.clone());
        operation.copies.retain(|copy| copy.failure.is_none());
        operation.has_swept = false;
        // The swarm has changed since an earlier run took its copy. The sweep deletes that one.
        if request.aim != Aim::Abort
            && !operation.is_aborted
            && let Some(copy) = operation.copy.as_mut().filter(|copy| !copy.stays_on_host)
        {
            *copy = copy.again(snapshot.now, &copy.node);
        }
        if let (Some(recovery), Aim::Recover(choices)) = (&mut operation.recovery, &request.aim) {
            super::start::recovery::amend(self.config, recovery, choices, &request.overrides)?;
        }
        let Some(work) = &mut operation.current else {
            return Ok(());
        };
        if let Some(answer) = request.answer {
            work.take_answer(answer);
        }
        if operation.stopped_by.iter().any(|problem| problem.cause == Cause::HostKey) {
            work.provisioning.other_fingerprints.clear();
        }
        let it = &work.provisioning;
        let server_id =
            self.evidence.machines().and_then(|all| all.get(work.node())?.server_id.as_ref());
        let is_made = it.new_server.is_made_by_us
            && server_id.is_some()
            && server_id != work.outgoing().server_id.as_ref();
        if request.rebuild
            && (it.is_applied
                || is_made
                || it.new_server.is_created
                || it.new_fingerprint.is_some())
        {
            let machines = self.evidence.machines().ok_or_else(|| {
                Cause::Terraform.problem(
                    "--rebuild needs the servers' state, which could not be read",
                    "see why: swarmctl doctor",
                )
            })?;
            let machine = machines.get(work.node()).cloned().unwrap_or_default();
            let snapshot = snapshot.with_own_names();
            let raft = Raft::of(&snapshot, &self.config.cluster.id).ok();
            let joined_as =
                raft.and_then(|raft| provision::joined_node(raft.nodes, work, &machine));
            work.start_over(machine.server_id, joined_as.map(|node| node.id.clone()));
        } else if let Some(typed) = &request.fingerprint
            && self.config.makes_own_keys(work.node())
        {
            work.take_fingerprint(typed);
        }
        Ok(())
    }

    /// Asks, opens the window and takes the lock.
    fn start(&mut self, start: &Start, holder: &Holder) -> Result<Holder, Problem> {
        self.world.confirm()?;
        let now = self.world.now();
        let me = Holder { since: now, ..holder.clone() };
        if self.operation.started_at == Timestamp::UNIX_EPOCH {
            self.operation.started_at = now;
        }
        let nodes = match self.operation.recovery {
            Some(_) => self.config.managers().count() + 1,
            None => self.operation.remaining().count().max(1),
        };
        let nodes = i32::try_from(nodes).unwrap_or(1);
        self.operation.window_ends_at = now + self.config.window.length * nodes;
        self.operation.stopped_by.clear();

        let Start::UnderLock(seen) = start else {
            return Ok(me);
        };
        self.operation.ledger_id = seen.ledger_id(&self.operation);
        let (retry, operations) =
            (self.config.timeouts.retry, self.with_parked(Some(&self.operation)));
        Backoff::new(retry).persist(self.world, &self.operation, |world| {
            lock::take(world, seen, &me, &operations)
        })?;
        self.has_lock = true;
        self.world.keep_lease(Some(&me));
        Ok(me)
    }

    fn run_to_end(&mut self, me: &Holder) -> Result<(), Vec<Problem>> {
        self.evidence.time_passed();
        self.report(Event::Started);

        let ended = self.drive(me, plan::next);
        self.drop_copies(me);
        self.world.keep_lease(None);
        self.operation.stopped_by = ended.clone().err().unwrap_or_default();
        let released = if self.operation.has_lost_lock() { Ok(()) } else { self.release(me) };
        self.report(if ended.is_ok() { Event::Finished } else { Event::Stopped });
        let problems: Vec<_> = ended.err().into_iter().flatten().chain(released.err()).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// One try, and never while a holder is writing the ledger.
    fn remember_without_lock(&mut self) {
        if self.operation.failover.has_acted
            && let Ok(mut stored) = self.world.read()
            && stored.ledger.holder.is_none()
            && stored.ledger.newer.is_empty()
        {
            stored.ledger.id = stored.ledger_id(&self.operation);
            stored.ledger.remember(&self.operation);
            let _ = self.world.write(&stored);
        }
    }

    /// Frees the lock. An unfinished operation stays in the ledger, parked.
    fn release(&mut self, me: &Holder) -> Result<(), Problem> {
        if !self.has_lock {
            // The note of the last intent serves if this one fails.
            let _ = self.world.save_recovery(&self.operation);
            self.remember_without_lock();
            return Ok(());
        }
        let is_parked = self.operation.has_begun()
            && self.operation.is_owed()
            && !self.operation.can_be_put_off();
        let operations = self.with_parked(is_parked.then_some(&self.operation));
        let owed = self.operation.can_be_put_off().then(|| Operation {
            queue: Vec::new(),
            is_aborted: false,
            ..self.operation.clone()
        });
        let retry = self.config.timeouts.retry;
        let backoff = if self.world.is_interrupted() {
            Backoff::despite_interrupt(LONGEST_ELECTION.min(retry))
        } else {
            Backoff::new(retry)
        };
        let free = |world: &W| {
            lock::amend(world, me, |ledger| {
                (ledger.holder, ledger.operations) = (None, operations.clone());
                ledger.owed.extend(owed.clone());
                if self.operation.has_begun() {
                    ledger.remember(&self.operation);
                }
            })
        };
        let released = backoff.persist(self.world, &self.operation, |world| match free(world) {
            // A manager that lags may list the lock as it was before we took it.
            Err(fault) if fault.problem.cause == Cause::Lock => {
                world.sleep(LONGEST_LAG);
                free(world)
            }
            freed => freed,
        });
        match released {
            // No longer ours: an earlier try went through, or another operator has taken over.
            Err(problem) if problem.cause != Cause::Lock => Err(Cause::Lock.problem(
                format!("the lock could not be freed, so deploys stay frozen: {}", problem.message),
                "once the managers answer again: swarmctl resume",
            )),
            _ => Ok(()),
        }
    }
}
