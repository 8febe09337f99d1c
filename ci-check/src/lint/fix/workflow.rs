//! Mends a GitHub workflow: each finding where it is written, and each job that then needs pins.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::advice::Obstacle;
use super::callers::Callers;
use super::edit::Edit;
use super::job::{Job, Need};
use super::secret::HOST_KEYS;
use super::{Mending, action, layout, setting};
use crate::lint::report::Finding;
use crate::lint::scan::text::Text;
use crate::lint::scan::tree::{self, Item};
use crate::lint::scan::{actions, pattern};

/// A part of the workflow that the runner itself acts on. Jobs and steps go by their positions.
#[derive(Clone, Copy)]
enum Site<'w> {
    Script(usize, usize),
    Action(usize, usize),
    /// A step's variable, or the ssh config that an action writes for later steps.
    Setting(usize, usize),
    /// A variable of one job, or of all.
    Variable(Option<usize>, &'w Text),
    /// An action's input, which takes effect in its container or on a server.
    Input,
}

fn extent(first: &Text, last: &Text) -> RangeInclusive<usize> {
    first.origin(0)..=last.origin(last.len()).max(first.origin(0))
}

fn entries<'w>(parent: &'w Item, key: &str) -> Vec<(&'w Text, RangeInclusive<usize>)> {
    let written = parent.entries_at(key).filter(|(_, value)| !value.is_alias);
    written.filter_map(|(name, value)| Some((name, extent(name, value.text()?)))).collect()
}

/// They are in order of position.
fn sites<'w>(workflow: &'w Item, jobs: &[Job<'w>]) -> Vec<(RangeInclusive<usize>, Site<'w>)> {
    let variables = |parent, job| {
        entries(parent, "env").into_iter().map(move |(name, at)| (at, Site::Variable(job, name)))
    };
    let mut sites: Vec<_> = variables(workflow, None).collect();
    for (at, job) in jobs.iter().enumerate() {
        sites.extend(variables(job.item, Some(at)));
        for (index, step) in job.steps.iter().enumerate().filter(|(_, it)| !it.is_alias) {
            for (key, site) in [("run", Site::Script(at, index)), ("uses", Site::Action(at, index))]
            {
                sites.extend(step.text_at(key).map(|text| (extent(text, text), site)));
            }
            let callee = actions::callee(step).map(|(_, name)| name);
            let is_local = |key: &str, name: &str| match callee.as_deref() {
                None => key == "env",
                Some("shimataro/ssh-key-action") => name == "config",
                Some(_) => false,
            };
            for key in ["env", "with"] {
                let site =
                    |name| if is_local(key, name) { Site::Setting(at, index) } else { Site::Input };
                sites.extend(entries(step, key).into_iter().map(|(name, at)| (at, site(name))));
            }
        }
    }
    sites.sort_by_key(|(extent, _)| *extent.start());
    sites
}

/// The steps whose connections a variable of this name may govern.
fn users_of(name: &str, job: &Job) -> Vec<usize> {
    let client = match name {
        _ if name.starts_with("ANSIBLE_") => pattern!(r"(?m)\bansible-playbook\b|^\s*ansible\s"),
        "GIT_SSH_COMMAND" => pattern!(r"\bgit\s.*\b(push|pull|fetch|clone|submodule)\b"),
        _ => pattern!(r"\b(rsync|sshpass)\s"),
    };
    let is_user = |step: &Item| {
        step.text_at("run").is_some_and(|it| it.contains(name) || client.is_match(it))
    };
    (0..job.steps.len()).filter(|index| is_user(&job.steps[*index])).collect()
}

fn mend_finding(
    source: &str,
    finding: &Finding,
    site: Site,
    jobs: &mut [Job],
) -> Result<Vec<Edit>, Obstacle> {
    let steps: Vec<_> = match site {
        Site::Input => return Err(Obstacle::RunsElsewhere),
        Site::Script(job, step) | Site::Action(job, step) | Site::Setting(job, step) => {
            vec![(job, step)]
        }
        Site::Variable(only, name) => {
            let own = jobs.iter().enumerate().filter(|(at, _)| only.is_none_or(|it| it == *at));
            own.flat_map(|(at, job)| users_of(name, job).into_iter().map(move |it| (at, it)))
                .collect()
        }
    };
    if steps.is_empty() || !steps.iter().all(|(job, step)| jobs[*job].can_guard(*step)) {
        return Err(Obstacle::NoPlaceForPins);
    }
    if steps.iter().any(|(job, step)| jobs[*job].would_miss_pins(*step))
        && !matches!(site, Site::Action(..))
    {
        return Err(Obstacle::OwnKnownHosts);
    }
    let script = match site {
        Site::Action(job, step) => return action::mend(source, &mut jobs[job], step),
        Site::Script(job, step) => {
            Some(jobs[job].scripts[step].as_ref().ok_or(Obstacle::NoRecipe)?)
        }
        _ => None,
    };
    // It has no quotes, and so fits into every kind of YAML scalar.
    let edit = setting::mend(source, finding, script, &format!("printenv {HOST_KEYS}"))?;
    steps.into_iter().for_each(|(job, step)| jobs[job].need(step, Need::KnownHosts));
    Ok(vec![edit])
}

/// A reusable workflow that lists its secrets gets no others.
fn declarations(source: &str, workflow: &Item, secrets: &BTreeSet<String>) -> Vec<Edit> {
    let listed = workflow.get("on").and_then(|it| it.get("workflow_call")?.get("secrets"));
    let declare = |name: &String| {
        let listed = listed.filter(|it| it.get(name).is_none())?;
        layout::add_lines(source, listed, 0, &format!("{name}:\n  required: false"))
    };
    secrets.iter().filter_map(declare).collect()
}

pub fn mend(source: &str, findings: &[Finding], callers: &Callers) -> Mending {
    let documents = tree::parse(&Text::of_file(source)).unwrap_or_default();
    let Some(workflow) = documents.first() else {
        return Mending::of(findings, |_| Err(Obstacle::NoRecipe));
    };
    let jobs = workflow.entries_at("jobs").map(|(_, job)| Job::new(source, workflow, job));
    let mut jobs: Vec<_> = jobs.collect();
    let sites = sites(workflow, &jobs);
    let mut mending = Mending::of(findings, |finding| {
        let before =
            &sites[..sites.partition_point(|(extent, _)| *extent.start() <= finding.offset)];
        let site = before.last().filter(|(extent, _)| extent.contains(&finding.offset));
        mend_finding(source, finding, site.ok_or(Obstacle::NoRecipe)?.1, &mut jobs)
    });
    let mut secrets = BTreeSet::new();
    for job in &mut jobs {
        for (index, step) in job.steps.iter().enumerate() {
            let reached = step.text_at("run").and_then(|it| callers.reached_from(it, false));
            if let Some(hosts) = reached.filter(|_| job.can_guard(index)) {
                let variables = job.variables(step);
                let filled_in =
                    hosts.iter().flat_map(|it| variables.cases_of(&variables.filled_in(it)));
                job.further_hosts.extend(filled_in.filter_map(|it| super::hosts::with_port(&it)));
                job.need(index, Need::KnownHosts);
            }
        }
        let (used, edits) = job.guards();
        secrets.extend(used);
        mending.edits.extend(edits);
    }
    mending.edits.extend(declarations(source, workflow, &secrets));
    mending
}
