//! The verdict of each check.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::plan::protocol::Phase;
use crate::plan::record::{Overrides, Proposal};
use crate::problem::{Override, Problem};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Failed {
        problems: Vec<Problem>,
    },
    #[serde(rename = "lifted")]
    Overridden {
        flag: Override,
    },
    NotConfigured,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub checks: Vec<Check>,
    pub proposals: Vec<Proposal>,
}

impl Assessment {
    pub fn problems(&self) -> Vec<Problem> {
        let mut all: Vec<Problem> = Vec::new();
        for check in &self.checks {
            if let Verdict::Failed { problems } = &check.verdict {
                all.extend(problems.iter().cloned());
            }
        }
        // One cause, such as a refused token, fails several checks.
        let mut seen = BTreeSet::new();
        all.retain(|problem| seen.insert(problem.message.clone()));
        all
    }

    pub fn note(&mut self, name: &'static str, verdict: Verdict) {
        match (self.checks.iter_mut().find(|check| check.name == name), verdict) {
            (None, verdict) => self.checks.push(Check { name, verdict }),
            (
                Some(Check { verdict: Verdict::Failed { problems }, .. }),
                Verdict::Failed { problems: more },
            ) => problems.extend(more),
            (Some(check), failed @ Verdict::Failed { .. }) => check.verdict = failed,
            (Some(_), _) => {}
        }
    }

    pub fn judge(&mut self, name: &'static str, problems: impl IntoIterator<Item = Problem>) {
        let problems: Vec<_> = problems.into_iter().collect();
        let verdict =
            if problems.is_empty() { Verdict::Passed } else { Verdict::Failed { problems } };
        self.note(name, verdict);
    }

    pub fn judge_if(
        &mut self,
        name: &'static str,
        is_configured: bool,
        check: impl FnOnce() -> Phase<Vec<Problem>>,
    ) -> Phase {
        match is_configured {
            true => self.judge(name, check()?),
            false => self.note(name, Verdict::NotConfigured),
        }
        Ok(())
    }

    /// Skips the check if the operator has given `flag`.
    pub fn judge_unless(
        &mut self,
        name: &'static str,
        is_configured: bool,
        (given, flag): (&Overrides, Override),
        check: impl FnOnce() -> Phase<Vec<Problem>>,
    ) -> Phase {
        if is_configured && given.has(flag) {
            self.note(name, Verdict::Overridden { flag });
            return Ok(());
        }
        self.judge_if(name, is_configured, check)
    }
}
