//! What a restore has not brought back.

use std::collections::BTreeMap;

use super::flaw::{Flaw, Tally};
use crate::cluster::{Mode, Service, Task};
use crate::plan::phases::restore::{self, services};
use crate::plan::protocol::{Phase, View};
use crate::problem::Override;

/// Returns the names of the services and plain containers that do not run.
pub fn compare(view: &View, tally: &mut Tally) -> Phase<Vec<String>> {
    let Some(it) = view.operation.restore.as_ref().filter(|_| !view.operation.is_aborted) else {
        return Ok(Vec::new());
    };
    let mut missing = services::stranded(view, it)?;
    missing.extend(restore::missing_containers(view, it)?);
    let flaws = missing.iter().map(|(name, problem)| Flaw {
        problem: problem.clone(),
        awaited: String::new(),
        patience: None,
        lifted_by: Some(Override::AcceptOutage.of(name)),
    });
    tally.settle(flaws.collect())?;
    Ok(missing.into_iter().map(|(name, _)| name).collect())
}

/// How each service stands, for the report of a restore.
pub fn replicas(view: &View) -> Phase<BTreeMap<String, String>> {
    let Some(restore) = &view.operation.restore else { return Ok(BTreeMap::new()) };
    let state = |(service, tasks): (&Service, Vec<&Task>)| {
        let serving = tasks.iter().filter(|task| task.is_serving()).count();
        let state = match service.mode {
            _ if view.operation.recovery().is_none() && !restore.awaits(&service.name) => {
                return None;
            }
            _ if service.awaits_data() => "stopped, without its data".into(),
            Mode::Replicated(wanted) => format!("{serving} of {wanted} running"),
            Mode::Global => format!("{serving} running"),
            Mode::Job => return None,
        };
        Some((service.name.clone(), state))
    };
    Ok(view.workloads()??.by_service().filter_map(state).collect())
}
