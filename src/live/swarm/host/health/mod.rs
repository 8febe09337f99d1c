//! Makes the probes of a swarm's health on one host.
//!
//! Each network namespace gets one shell, which makes its probes in a row: on a healthy swarm none
//! takes a millisecond. Whatever fails or is cut off there is tried again in a shell of its own.

mod batch;
mod dns;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use swarmctl_core::cluster::health::{Answer, Probe, Trial};
use swarmctl_core::problem::{Cause, Fault};

use self::batch::{Batch, Report};
use super::QUICK;
use crate::live::swarm::shell::Shell;

const SCRIPT: &str = concat!(include_str!("../common.sh"), include_str!("../health.sh"));
const STEPS: &str = include_str!("../health_steps.sh");
const WHAT: &str = "probe the networks";
const BATCHES_AT_ONCE: usize = 64;
const FIRST_SECONDS: usize = 2;
/// This lets TCP send a lost packet twice more.
const SECOND_SECONDS: usize = 4;
const PROBES_A_SECOND: usize = 100;

/// IPVS remembers a connection for seconds, so each look takes another port, above those that
/// Linux hands out.
fn closed_port() -> u16 {
    61_000 + (RandomState::new().hash_one(()) % 4_500) as u16
}

/// A format for printf that gives these bytes, and holds no separator of ours.
fn printf_format(bytes: &[u8]) -> String {
    let escape = |byte: &u8| match byte.is_ascii_alphanumeric() {
        true => char::from(*byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    bytes.iter().map(escape).collect()
}

fn deserves_second_try(trial: &Trial, answer: &Answer) -> bool {
    let has_failed = matches!(
        answer,
        Answer::Silent | Answer::Failed(_) | Answer::NotForwarded | Answer::NotTried(_)
    );
    has_failed && trial.probe != Probe::GossipComplaints
}

impl Shell<'_> {
    /// Answers each trial, in their order.
    pub async fn probe(&self, trials: &[&Trial]) -> Vec<Answer> {
        let mut answers = vec![Answer::Silent; trials.len()];
        if let Err(Fault { problem, .. }) = self.try_twice(trials, &mut answers).await {
            let hint = format!("on {}, the probes need root or `sudo -n`, and nsenter", self.host);
            answers.fill(Answer::NotTried(problem.with_hint(hint)));
        }
        answers
    }

    async fn try_twice(&self, trials: &[&Trial], answers: &mut [Answer]) -> Result<(), Fault> {
        let port = closed_port();
        let mut shared = BTreeMap::<_, Vec<_>>::new();
        for (position, trial) in trials.iter().copied().enumerate() {
            // A large journal is slow to open, which must hold up nothing else.
            let key = (&trial.namespace, trial.probe == Probe::GossipComplaints);
            shared.entry(key).or_default().push((position, trial));
        }
        let batches = shared.into_values().map(|members| {
            Batch::new(FIRST_SECONDS + members.len() / PROBES_A_SECOND, members, port)
        });
        self.run_batches(batches.collect(), answers).await?;

        let (mut alone, mut names) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let failed = trials.iter().copied().enumerate();
        for (position, trial) in failed.filter(|(at, it)| deserves_second_try(it, &answers[*at])) {
            match trial.probe {
                Probe::Resolve(_) => {
                    names.entry(&trial.namespace).or_default().push((position, trial))
                }
                _ => alone.push(vec![(position, trial)]),
            }
        }
        alone.extend(names.values().flat_map(|all| all.chunks(dns::AT_ONCE)).map(<[_]>::to_vec));
        let batches = alone.into_iter().map(|members| Batch::new(SECOND_SECONDS, members, port));
        self.run_batches(batches.collect(), answers).await
    }

    async fn run_batches(
        &self,
        batches: Vec<Batch<'_>>,
        answers: &mut [Answer],
    ) -> Result<(), Fault> {
        let Some(longest) = batches.iter().map(|batch| batch.seconds).max() else { return Ok(()) };
        let seconds = batches.len().div_ceil(BATCHES_AT_ONCE) * (longest + SECOND_SECONDS);
        let deadline = QUICK + Duration::from_secs(seconds as u64);
        let input: String = batches.iter().map(|batch| batch.line() + "\n").collect();
        let arguments = [STEPS, &BATCHES_AT_ONCE.to_string()];
        let said = self.exchange(WHAT, deadline, SCRIPT, &arguments, input.as_bytes()).await?;
        let said = String::from_utf8_lossy(&said);
        let reports = Report::all_in(&said, batches.len());
        let reports = reports.ok_or_else(|| self.not_understood(WHAT, &said))?;
        let not_tried = |why: &str| {
            let hint = format!(
                "run this again; the probes need nsenter on {}, and bash or else nc, ping and nslookup",
                self.host
            );
            Answer::NotTried(Cause::Command.problem(why, hint))
        };
        for (batch, report) in batches.iter().zip(&reports) {
            for (position, answer) in batch.answers(report) {
                answers[position] = answer.unwrap_or_else(|why| not_tried(&why));
            }
        }
        Ok(())
    }
}
