//! Something that is not as it should be, how long it is given, and what becomes of it then.

use super::stakes::Stakes;
use crate::plan::protocol::{Fact, Phase, View, WaitKind};
use crate::problem::{Flag, Problem, hint};

pub struct Flaw {
    pub problem: Problem,
    /// Completes "waiting for".
    pub awaited: String,
    /// It is not waited for if time cannot help.
    pub patience: Option<WaitKind>,
    /// The override that accepts it. One without any is not held against the operation.
    pub lifted_by: Option<Flag>,
}

impl Flaw {
    pub fn given(self, patience: Option<WaitKind>) -> Self {
        Self { patience, ..self }
    }
}

/// What the comparison has found so far.
pub struct Tally<'a> {
    view: &'a View<'a>,
    can_stop: bool,
    pub worse: Vec<Problem>,
    /// These are old or accepted, and no probe of the swarm's health names them.
    pub excused: Vec<String>,
}

impl<'a> Tally<'a> {
    pub fn new(view: &'a View<'a>, stakes: &Stakes) -> Self {
        Self { view, can_stop: stakes.can_stop, worse: Vec::new(), excused: Vec::new() }
    }

    /// An abort is to leave things as they were, whatever the operator had accepted on the way.
    pub fn accepts(&self, flag: &Flag) -> bool {
        !self.view.operation.is_aborted && self.view.overrides().flags().contains(flag)
    }

    /// Waits while one of the flaws may yet clear, and then counts those that are held against us.
    pub fn settle(&mut self, flaws: Vec<Flaw>) -> Phase {
        let view = self.view;
        let is_accepted = |flaw: &Flaw| flaw.lifted_by.iter().any(|flag| self.accepts(flag));
        let (accepted, flaws): (Vec<_>, Vec<_>) = flaws.into_iter().partition(is_accepted);
        for Flaw { problem, awaited, patience, .. } in &flaws {
            // Once the outcome is certain, the rest only needs time to be told rightly.
            let patience =
                patience.map(|it| if self.worse.is_empty() { it } else { WaitKind::Grace });
            if let Some(kind) = patience.filter(|kind| !view.evidence.has_waited_out(*kind)) {
                if view.operation.current.iter().any(|it| it.services_awaited_since.is_none()) {
                    return Err(Fact::AwaitingServices.into());
                }
                let wait = kind.wait_because(awaited, Some(&problem.message), &problem.hint);
                return Err(wait.giving_way());
            }
        }
        self.excused.extend(accepted.into_iter().map(|flaw| flaw.problem.message));
        for Flaw { mut problem, lifted_by, .. } in flaws {
            let Some(flag) = lifted_by else { continue };
            if self.can_stop {
                let go_on = view.operation.command_to_go_on().with(flag);
                problem.hint.push(hint!("; or accept that, and go on: {}", go_on));
            }
            self.worse.push(problem);
        }
        Ok(())
    }
}
