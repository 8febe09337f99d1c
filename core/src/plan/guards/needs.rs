//! Whether the config has the roles that a job needs. A job is never refused for this half way.

use crate::config::Config;
use crate::plan::record::{JobRequest, Listing, Need, Operation, Roles};
use crate::problem::{Cause, Override, Problem, hint, swarmctl};

pub fn of_job(config: &Config, proposal: &JobRequest, is_dead: bool) -> Option<Problem> {
    let (name, job) = (&proposal.node, proposal.job);
    if proposal.needs().provisioner != Need::Required || config.provisions(name) {
        return None;
    }
    let by_hand = match is_dead {
        true => hint!(
            "take it out now, and add a server of your own later: {}",
            config.dead_node_command(name)
        ),
        false => hint!(
            "make a server yourself, and let it take over: {}",
            swarmctl!("replace", name, "--with", "NEW")
        ),
    };
    Some(Cause::Config.problem(
        format!(
            "swarmctl cannot {job} {name}, because no provisioner is configured to make its \
             server"
        ),
        hint!(
            "give {name} a `server` in Terraform, or add a `[provisioner]` as docs/servers.md \
             shows; or {}",
            &by_hand
        ),
    ))
}

/// Going on with fewer roles would skip steps of the approved plan in silence.
pub fn to_resume(config: &Config, operation: &Operation) -> Option<Problem> {
    let needs_balancer = operation.balancer.values().any(Listing::is_open)
        || (!operation.is_aborted
            && operation.remaining().any(|it| !it.forecast.balancer.is_empty()));
    if needs_balancer
        && config.balancer.is_none()
        && !operation.overrides.has(Override::SkipBalancer)
    {
        return Some(Cause::Config.problem(
            format!(
                "`{}` was started with a `[balancer]`, which is not configured here",
                operation.title()
            ),
            hint!(
                "use the swarmctl.toml that it was started with, by --config FILE; or pass {}",
                Override::SkipBalancer
            ),
        ));
    }
    if operation.is_aborted {
        return None;
    }
    let (then, now) = (operation.started_with, Roles::of(config));
    let lacking = operation.remaining().map(|job| job.needs()).find_map(|needs| {
        if needs.provisioner.applies() && then.provisioner && !now.provisioner {
            return Some("Terraform or a `[provisioner]`");
        }
        (needs.publishers.applies() && then.publishers && !now.publishers)
            .then_some("a place to publish the host keys")
    });
    let problem = lacking.map(|role| {
        Cause::Config.problem(
            format!(
                "`{}` was started with {role}, which is not configured here",
                operation.title()
            ),
            "resume it with the swarmctl.toml that it was started with: pass --config FILE",
        )
    });
    problem.or_else(|| operation.remaining().find_map(|it| of_job(config, it, it.forecast.is_dead)))
}
