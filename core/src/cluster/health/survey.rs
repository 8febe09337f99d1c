//! What each part of the check is given, and how it asks for probes.

use std::collections::BTreeMap;

use super::probe::{Answer, Namespace, Probe, Trial};
use super::services::UpNodes;
use super::{Scope, Sighting};
use crate::cluster::{Service, Task, Workloads};
use crate::problem::Problem;

pub(super) struct Survey<'a> {
    pub up: UpNodes<'a>,
    pub services: Vec<(&'a Service, Vec<&'a Task>)>,
    pub workloads: &'a Workloads,
    pub seen: BTreeMap<&'a str, &'a Sighting>,
    pub scope: &'a Scope,
}

/// Probes, each with what its judge needs to know of it.
pub(super) struct Trials<Purpose>(Vec<(Purpose, Trial)>);

/// A probe's node, its purpose and its answer. Those that were not tried are left out.
pub(super) type Outcomes<Purpose> = Vec<(String, Purpose, Answer)>;

/// By node and reason: the kinds of check that were not made.
pub(super) type Untried = BTreeMap<(String, String), (Problem, Vec<&'static str>)>;

impl<Purpose> Trials<Purpose> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn add(&mut self, node: &str, namespace: Namespace, probe: Probe, purpose: Purpose) {
        self.0.push((purpose, Trial { node: node.to_owned(), namespace, probe }));
    }

    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.0.iter().map(|(_, trial)| trial)
    }

    /// Takes its own answers from the front of `answers`.
    pub fn answered(
        self,
        what: &'static str,
        answers: &mut impl Iterator<Item = Answer>,
        untried: &mut Untried,
    ) -> Outcomes<Purpose> {
        let mut outcomes = Vec::new();
        for (purpose, Trial { node, .. }) in self.0 {
            match answers.next().expect("each probe has an answer") {
                Answer::NotTried(problem) => {
                    let entry = untried.entry((node, problem.message.clone()));
                    let (_, checks) = entry.or_insert((problem, Vec::new()));
                    checks.push(what);
                    checks.dedup();
                }
                answer => outcomes.push((node, purpose, answer)),
            }
        }
        outcomes
    }
}
