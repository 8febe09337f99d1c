//! Refusing a host that lacks a tool, before the job that needs it has begun.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::protocol::{Chore, Context, Inquiry, Phase};
use crate::plan::record::{Proposal, Reboot, Server};
use crate::problem::{Override, Problem};

/// Each chore of a job, with the host that it falls to.
fn chores<'p>(context: &Context, job: &'p Proposal) -> Phase<Vec<(&'p String, Chore)>> {
    let (node, mut chores) = (&job.node, Vec::new());
    chores.extend(job.rekeyed.keys().map(|host| (host, Chore::RotateKeys)));
    if let Some(asked) = job.maintenance.as_ref().filter(|_| context.snapshot.answers(node)) {
        chores.extend(asked.runs_something().then_some((node, Chore::RunCommand)));
        let reboot = match asked.reboot {
            Reboot::Never => None,
            Reboot::IfRequired if context.is_reboot_required(node)? != Ok(&true) => {
                Some(Chore::MayReboot)
            }
            Reboot::IfRequired | Reboot::Always => Some(Chore::Reboot),
        };
        chores.extend(reboot.map(|chore| (node, chore)));
    }
    if let Some(moving) = job.forecast.relocation.as_ref().filter(|it| !it.items.is_empty()) {
        chores.extend([node, &moving.to].map(|host| (host, Chore::MoveData)));
    }
    let erases =
        context.config.retire.erase.is_some() && !context.overrides().has(Override::SkipErase);
    if job.needs().server == Server::GivenUp && erases && !job.forecast.is_dead {
        chores.push((node, Chore::Erase));
    }
    Ok(chores)
}

/// Asks each host once. One that does not answer is refused by other checks, or is yet to be made.
pub fn lacking_for(context: &Context, jobs: &[Proposal]) -> Phase<Vec<Problem>> {
    let mut by_host = BTreeMap::<_, BTreeSet<_>>::new();
    for job in jobs {
        for (host, chore) in chores(context, job)? {
            by_host.entry(host).or_default().insert(chore);
        }
    }
    let mut problems = Vec::new();
    for (host, chores) in by_host {
        problems.extend(lacking_on(context, host, chores)?);
    }
    Ok(problems)
}

pub fn lacking_on(
    context: &Context,
    host: &str,
    chores: impl Into<BTreeSet<Chore>>,
) -> Phase<Vec<Problem>> {
    if !context.snapshot.answers(host) {
        return Ok(Vec::new());
    }
    context.check(Inquiry::Tools { node: host.to_owned(), chores: chores.into() })
}
