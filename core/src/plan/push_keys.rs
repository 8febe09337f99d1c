//! The goal of `keys push`: giving every publisher the keys that are pinned now.

use super::guards::cluster::wrong_clusters;
use super::phases::publish;
use super::protocol::{Action, Context, Inquiry, Phase, refuse_if_any};
use super::record::Publication;
use crate::cluster::HostStatus;
use crate::problem::{Override, Problem};

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<String>,
    pub warnings: Vec<String>,
}

/// A dead host or a lost quorum does not keep CI from getting the right keys.
pub fn plan(context: Context) -> Phase<Plan> {
    let (config, machines) = (context.config, context.machines()??);
    let nodes = publish::published(config, std::iter::empty());
    let mut problems: Vec<Problem> = publish::contradicted_keys(config, context.snapshot);
    let mut plan = Plan::default();
    for name in &nodes {
        match (publish::missing_key(&context, machines, name), context.snapshot.hosts.get(name)) {
            (Some(problem), _) => problems.push(problem),
            (None, Some(HostStatus::Unreachable(why) | HostStatus::Unknown(why))) => {
                plan.warnings.push(format!("this key is not confirmed by its host: {name}: {why}"));
            }
            (None, _) => {}
        }
    }
    problems.extend(wrong_clusters(config, context.snapshot));
    if config.github_secret().is_some() && !context.overrides().has(Override::IgnoreSecretCheck) {
        problems.extend(context.check(Inquiry::Secret)?);
    }
    problems.extend(context.check(Inquiry::Publishers)?);
    refuse_if_any(problems)?;
    plan.steps.extend((!config.publishers().is_empty()).then(|| publish::describe(config, &nodes)));
    plan.steps.extend(config.keys.distribute.is_some().then(|| "run `keys.distribute`".into()));
    Ok(plan)
}

pub fn run(context: Context, push: &Publication) -> Phase {
    let config = context.config;
    let must_push = push.published_at.is_none() && !config.publishers().is_empty();
    let must_distribute = !push.is_distributed && config.keys.distribute.is_some();
    if context.operation.is_aborted || !(must_push || must_distribute) {
        return Ok(());
    }
    plan(context)?;
    Err(match must_push {
        true => {
            publish::action(config, publish::published(config, std::iter::empty()), false).into()
        }
        false => Action::Distribute { without: None }.into(),
    })
}
