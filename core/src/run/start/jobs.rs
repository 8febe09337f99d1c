//! The start of every goal that is a queue of jobs.

use super::Start;
use crate::plan::jobs::{rekey, remove, resize, roll};
use crate::plan::preflight;
use crate::plan::record::{Copies, Goal, GoalState, JobRequest, Operation, Repair, Selection};
use crate::problem::{Cause, Override, Problem, hint, swarmctl};
use crate::run::drive::{Driver, Refusal};
use crate::run::lock::{self, Stored};
use crate::run::{Event, Request, World};

impl<W: World> Driver<'_, W> {
    pub(super) fn start_jobs(
        &mut self,
        request: &Request,
        goal: Goal,
        jobs: &[JobRequest],
    ) -> Result<Start, Refusal> {
        let rules = goal.rules();
        if rules.rotates_host_keys {
            self.read_keys_mid_rotation()
        } else {
            self.read_keys()
        }
        let regained = if rules.replaces_servers { self.regain_way_in(request)? } else { None };
        if request.is_dry_run && regained.is_some() {
            return Ok(Start::Nothing);
        }
        let mut seen = match self.await_leader() {
            Ok(()) => self.await_ledger(self.config.timeouts.retry)?,
            // The preflight reports it, along with everything else.
            Err(_) => Stored::default(),
        };
        self.park_unfinished(&mut seen);
        if let Some(index) = self.parked.iter().position(|it| continues(goal, jobs, it)) {
            self.take_up(index, regained, request)?;
            self.accept_repeated_command(goal, jobs)?;
            return self.go_on(seen);
        }
        if !is_repair(request, jobs, &self.parked) {
            seen.ledger.require_idle()?;
        }
        let jobs = self.select(goal, jobs)?;
        self.plan_jobs(&jobs, seen)
    }

    /// `managers` never continues an operation, which would go on to the count that was asked first.
    pub(super) fn start_resize(
        &mut self,
        count: usize,
        named: &[String],
    ) -> Result<Start, Refusal> {
        self.read_keys();
        let seen = self.await_idle_ledger()?;
        let jobs = self.find_out(|context| resize::wanted(context, count, named))?;
        self.plan_jobs(&jobs, seen)
    }

    /// The command has found its unfinished operation, and may undo it or be refused.
    fn accept_repeated_command(&mut self, goal: Goal, jobs: &[JobRequest]) -> Result<(), Refusal> {
        if self.operation.rules().undone_by == Some(goal) {
            return self.abort();
        }
        let title = self.operation.title();
        if self.operation.is_aborted {
            // Going on would do the opposite of what was asked, and exit 0.
            return Err(vec![Cause::Lock.problem(
                format!("the abort of `{title}` is unfinished"),
                hint!("finish it first: {}", swarmctl!("resume")),
            )]);
        }
        match self.find_out(|context| roll::deferral(&context, jobs.iter()))? {
            None => Ok(()),
            Some(deferral) => Err(vec![Cause::Lock.problem(
                format!(
                    "`{title}` is unfinished, and does not go on by itself because {}",
                    deferral.why
                ),
                hint!("finish the node in hand: {}", swarmctl!("resume")),
            )]),
        }
    }

    /// Returns the jobs that are to run, which may be none.
    fn select(&mut self, goal: Goal, asked: &[JobRequest]) -> Result<Vec<JobRequest>, Refusal> {
        self.watch_hosts_of(asked);
        match goal.rules().selection {
            Selection::AsAsked => Ok(asked.to_vec()),
            Selection::RecordIfGone => self.find_out(|context| {
                asked.iter().map(|job| remove::in_place_of(context, job)).collect()
            }),
            Selection::GroupedByKey => self.find_out(|context| rekey::jobs_for(context, asked)),
            Selection::OnlyIfDue => match self
                .find_out(|context| roll::deferral(&context, asked.iter()))?
            {
                None => {
                    let (wanted, notes) = self.find_out(|context| roll::wanted(context, asked))?;
                    notes.iter().for_each(|note| self.report(Event::Noted(note)));
                    Ok(wanted)
                }
                deferred => {
                    self.operation.state = GoalState::Jobs {
                        goal,
                        deferred,
                        restarts: Vec::new(),
                        copies: Copies::default(),
                    };
                    Ok(Vec::new())
                }
            },
        }
    }

    /// Each look at the swarm asks the hosts of the queued jobs too.
    fn watch_hosts_of(&mut self, jobs: &[JobRequest]) {
        self.operation.queue = jobs.iter().cloned().map(Into::into).collect();
    }

    fn plan_jobs(&mut self, jobs: &[JobRequest], seen: Stored) -> Result<Start, Refusal> {
        if jobs.is_empty() {
            return Ok(Start::Nothing);
        }
        self.watch_hosts_of(jobs);
        let (assessment, before) = self.find_out(|context| {
            let mut assessment = preflight::assess(context, jobs)?;
            preflight::health::assess(context, &mut assessment).map(|before| (assessment, before))
        })?;
        self.operation.checkup.before = before;
        self.operation.queue = assessment.proposals.clone();
        self.report(Event::Assessed(&assessment));
        let problems = self.assessment.insert(assessment).problems();
        if problems.is_empty() {
            return Ok(Start::UnderLock(seen.into()));
        }
        Err(self.rival_since(&seen).map_or(problems, Refusal::from))
    }

    /// An operation that began during our preflight explains its findings, and makes their hints
    /// harmful.
    fn rival_since(&self, seen: &Stored) -> Option<Problem> {
        let latest = self.world.read().ok()?;
        (latest.version != seen.version && !latest.ledger.operations.is_empty())
            .then(|| lock::busy(&latest.ledger))
    }
}

/// Whether asking for these jobs continues, or undoes, the unfinished operation.
fn continues(goal: Goal, jobs: &[JobRequest], operation: &Operation) -> bool {
    let rules = goal.rules();
    let asked: Vec<_> = jobs.iter().map(|job| &job.node).collect();
    let names: Vec<_> = operation.nodes().collect();
    let has_same_nodes = names.len() == asked.len()
        && asked.iter().all(|name| names.contains(name))
        && (!rules.is_ordered || names == asked);
    if operation.goal() != goal {
        return has_same_nodes && operation.rules().undone_by == Some(goal);
    }
    let is_taken_back = operation.is_aborted
        && operation.remaining().map(|job| &job.node).eq(asked.iter().copied());
    let has_left_some_out =
        rules.selection == Selection::OnlyIfDue && names.iter().all(|name| asked.contains(name));
    // Going on would run the earlier command in place of this one, on other nodes or in other hours.
    let earlier = operation.proposals().next().and_then(|job| job.maintenance.as_ref());
    let asks_the_same = jobs.first().and_then(|job| job.maintenance.as_ref()) == earlier;
    (has_same_nodes || is_taken_back || has_left_some_out) && asks_the_same
}

/// A repair may start beside parked operations, unless one of them is working on its node.
fn is_repair(request: &Request, jobs: &[JobRequest], parked: &[Operation]) -> bool {
    let is_in_hand = |name: &String| {
        let mut in_hand = parked.iter().flat_map(|operation| &operation.current);
        in_hand.any(|work| work.node() == name && !work.approved.is_in_place())
    };
    let needs_repair = |name: &String| match request.kind.rules().repair {
        Repair::Never => false,
        Repair::OfDeadNodes => request.overrides.names(Override::Dead, name),
        Repair::OfDamagedNodes => true,
    };
    jobs.iter().all(|job| needs_repair(&job.node) && !is_in_hand(&job.node))
}
