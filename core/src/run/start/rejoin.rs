//! The start of `rejoin`, which examines the node and plans the least repair.

use super::Start;
use crate::cluster::Raft;
use crate::plan::emergency::triage::{self, Patient, Treatment};
use crate::plan::guards::diagnosis;
use crate::plan::record::{Cure, Goal, GoalState, Job, JobRequest, Mending, Repair};
use crate::problem::{Cause, Problem, hint, shell, swarmctl};
use crate::run::drive::{Driver, Refusal};
use crate::run::{Event, Request, World};

impl<W: World> Driver<'_, W> {
    pub(super) fn start_rejoin(
        &mut self,
        request: &Request,
        patient: &Patient,
    ) -> Result<Start, Refusal> {
        let name = &patient.node;
        self.operation.state = GoalState::new(Goal::Mend);
        let mut treatment = None;
        if Raft::of(&self.observe(), &self.config.cluster.id).is_ok() {
            // This waits out a lease, and refuses beside an operation that runs.
            let seen = self.ledger_for_repair(true)?;
            self.note_parked(&seen);
            let own = self.parked.iter().filter(|it| it.rules().repair == Repair::OfDamagedNodes);
            let mut jobs = own.flat_map(|it| it.remaining()).filter(|job| job.node == *name);
            treatment = jobs.next().map(|job| Treatment::Job(job.job));
        }
        let treatment = match treatment {
            Some(unfinished) => unfinished,
            None => self.find_out(|context| triage::treatment(context, patient))?,
        };
        match treatment {
            Treatment::None if self.last_round.is_some() => Ok(Start::Nothing),
            Treatment::None => Err(vec![Cause::Membership.problem(
                format!("{name} needs no repair: Docker has loaded its swarm state, and the managers reach it"),
                hint!("see how its services stand: {}", swarmctl!("health")),
            )]),
            Treatment::InPlace(cures, survey) => {
                let own = |cures: &[(String, Cure)]| cures.iter().find(|it| it.0 == *name).cloned();
                if self.last_round.as_ref().is_some_and(|last| own(&last.cures) == own(&cures)) {
                    let is_full = own(&cures).is_some_and(|it| matches!(it.1, Cure::FreeSpace | Cure::Prune));
                    survey.notes.iter().for_each(|note| self.report(Event::Noted(note)));
                    return Err(vec![self.not_cured(name, is_full)?]);
                }
                self.operation.state = GoalState::Mend(Mending { node: name.clone(), cures, ..Mending::default() });
                self.present(survey).map(|()| Start::WithoutLock)
            }
            Treatment::Job(job) => self.start_rejoin_job(request, job, name),
        }
    }

    fn start_rejoin_job(
        &mut self,
        request: &Request,
        job: Job,
        name: &str,
    ) -> Result<Start, Refusal> {
        self.operation.state = GoalState::new(Goal::Rejoin);
        let job = JobRequest::new(job, name, !self.config.is_manager(name));
        self.start_jobs(request, Goal::Rejoin, &[job])
    }

    fn not_cured(&mut self, name: &str, is_full: bool) -> Result<Problem, Refusal> {
        let found = self.find_out(|context| diagnosis::of(&context, name))?;
        let why = found.map(|it| format!(": {}", it.message)).unwrap_or_default();
        let by_hand = match is_full {
            true => hint!("on {name}, free some of the rest yourself, or grow the disk"),
            false => hint!(
                "on {name}, read `{}`, and correct what it reports",
                shell!("journalctl -b -u docker")
            ),
        };
        let hint = hint!("{}; then: {}", by_hand, swarmctl!("rejoin", name));
        Ok(Cause::Membership.problem(format!("that has not cured {name}{why}"), hint))
    }
}
