//! The plans of an operation's jobs. What several nodes have in common is said once.

use swarmctl_core::config::Config;
use swarmctl_core::plan::jobs;
use swarmctl_core::plan::record::{Operation, Proposal};
use swarmctl_core::problem::listed;
use swarmctl_core::text::join_lines;

use super::job_words;

/// A shared plan calls the node in hand by this name.
const ANY_NODE: &str = "NODE";

/// A step, a detail below a step, or a remark after the steps.
struct Line<'a> {
    /// How it reads for the first of its jobs.
    own: String,
    /// How it reads for any node. Lines that agree in this are one line.
    general: String,
    jobs: Vec<&'a Proposal>,
    details: Vec<Line<'a>>,
}

impl<'a> Line<'a> {
    /// `anonymous` is the same job's plan for `ANY_NODE`. A line of it is taken only if the node's
    /// name turns it into this very line, so a shared plan says nothing that the node's own does not.
    fn new(job: &'a Proposal, own: &str, anonymous: &[String]) -> Self {
        let general = anonymous
            .iter()
            .flat_map(|text| text.lines())
            .find(|line| line.replace(ANY_NODE, &job.node) == own);
        let general = general.unwrap_or(own).into();
        Self { own: own.into(), general, jobs: vec![job], details: Vec::new() }
    }

    /// Says whom it is for, unless that is everyone `among` whom it stands.
    fn text(&self, among: &[&Proposal]) -> String {
        let text = if self.jobs.len() == 1 { &self.own } else { &self.general };
        let nodes = match &self.jobs[..] {
            jobs if jobs.len() == among.len() => return text.clone(),
            [first, _, ..]
                if among.iter().filter(|it| it.is_worker == first.is_worker).eq(&self.jobs) =>
            {
                if first.is_worker { "the workers" } else { "the managers" }.into()
            }
            jobs => listed(jobs.iter().map(|job| &job.node)),
        };
        let (margin, words) = text.split_at(text.len() - text.trim_start().len());
        format!("{margin}for {nodes}: {words}")
    }
}

/// Adds one job's lines to those of the jobs before it. Each job's lines keep their order.
fn merge<'a>(all: &mut Vec<Line<'a>>, more: impl IntoIterator<Item = Line<'a>>) {
    let (mut next, mut unmatched) = (0, Vec::new());
    for line in more {
        let Some(place) = (next..all.len()).find(|place| all[*place].general == line.general)
        else {
            unmatched.push(line);
            continue;
        };
        all[place].jobs.extend(line.jobs);
        merge(&mut all[place].details, line.details);
        next = place + unmatched.len() + 1;
        all.splice(place..place, unmatched.drain(..));
    }
    all.append(&mut unmatched);
}

/// Gives one plan for each run of jobs of the same kind.
pub fn text<'a>(
    config: &Config,
    operation: &Operation,
    proposals: impl IntoIterator<Item = &'a Proposal>,
) -> Vec<String> {
    let proposals: Vec<_> = proposals.into_iter().collect();
    let is_for_one = |job: &Proposal| job.nodes().count() == 1;
    let runs = proposals.chunk_by(|a, b| a.job == b.job && is_for_one(a) && is_for_one(b));
    runs.map(|run| shared_plan(config, operation, run)).collect()
}

fn shared_plan(config: &Config, operation: &Operation, run: &[&Proposal]) -> String {
    let (mut steps, mut all_remarks, mut with_any_node) = (Vec::new(), Vec::new(), config.clone());
    for &job in run {
        let mut renamed = job.clone();
        let request = &mut renamed.request;
        request.node = ANY_NODE.into();
        let new_keys = request.rekeyed.remove(&job.node);
        request.rekeyed.extend(new_keys.map(|it| (ANY_NODE.into(), it)));
        with_any_node
            .nodes
            .extend(config.nodes.get(&job.node).map(|it| (ANY_NODE.into(), it.clone())));
        let anonymous =
            [jobs::steps(&with_any_node, operation, &renamed), remarks(config, &renamed)].concat();

        let line = |own: &str| Line::new(job, own, &anonymous);
        let step = |text: &String| {
            let (first, details) = text.split_once('\n').unwrap_or((text, ""));
            Line { details: details.lines().map(line).collect(), ..line(first) }
        };
        merge(&mut steps, jobs::steps(config, operation, job).iter().map(step));
        merge(&mut all_remarks, remarks(config, job).iter().map(|text| line(text)));
    }
    let in_turn = if run.len() > 1 { format!(", one {ANY_NODE} at a time") } else { String::new() };
    let mut lines =
        vec![format!("Plan for {}{in_turn}", listed(run.iter().flat_map(|job| job.nodes())))];
    for (step, number) in steps.iter().zip(1..) {
        lines.push(format!("  {number}. {}", step.text(run)));
        lines.extend(step.details.iter().map(|detail| detail.text(&step.jobs)));
    }
    lines.extend(all_remarks.iter().map(|remark| remark.text(run)));
    join_lines(lines)
}

pub fn left_dependents(proposal: &Proposal) -> impl Iterator<Item = String> {
    let left = proposal.forecast.dependents.left.iter();
    left.map(|(address, why)| format!("  LEFT for your next apply: {address}, because {why}"))
}

/// Says what the job costs, and what is not known.
fn remarks(config: &Config, proposal: &Proposal) -> Vec<String> {
    let (node, it) = (&proposal.node, &proposal.forecast);
    let mut lines = Vec::new();
    if let Some(exposure) = job_words::of(proposal.job).exposure
        && it.tolerance_meanwhile == 0
        && !proposal.is_worker
    {
        let [when, remedy] = exposure(node);
        lines.push(format!("  EXPOSED: {when}, one more failed manager costs the quorum"));
        if config.cluster.stand_ins.is_empty() {
            lines.push(format!("    {remedy} would prevent this"));
        }
    }
    if it.is_way_in && proposal.ends_server() {
        lines.push(format!(
            "  CUT OFF: the other managers are reached through {node}, so swarmctl cannot see \
             them from its destruction until its new server is pinned"
        ));
    }
    lines.extend(left_dependents(proposal));
    lines.extend(
        it.unfit_stand_ins.iter().map(|(name, why)| format!("  {name} cannot stand in: {why}")),
    );
    lines.extend(it.outages.iter().map(|(service, why)| format!("  OUTAGE of {service}: {why}")));
    if !it.ports.is_empty() {
        lines.push(format!(
            "  PORTS that stop answering at {node}: {}",
            listed(it.ports.described())
        ));
        lines.extend((!it.balancer.leaves).then(|| match config.balancer {
            Some(_) => format!(
                "    {node} is not taken out of the balancer, so requests that go there are lost"
            ),
            None => format!(
                "    requests that go there are lost, since no `[balancer]` is configured to take \
                 {node} out of a balancer or DNS"
            ),
        }));
    }
    for (service, unknowns) in &it.unknowns {
        lines.extend(
            unknowns.iter().map(|why| format!("  UNKNOWN whether {service} will start: {why}")),
        );
    }
    lines.extend(it.warnings.iter().map(|warning| format!("  WARNING: {warning}")));
    lines.extend(it.discards.iter().map(|item| format!("  DESTROYED with {node}: {item}")));
    lines
}

#[cfg(test)]
mod tests {
    use swarmctl_core::plan::record::{Change, Job, JobRequest, NewKeys, Verb};

    use super::*;

    /// The simulation cannot give a running server a key from Terraform.
    #[test]
    fn a_rotation_of_terraforms_keys_has_one_plan_that_says_what_differs() {
        let names = ["w1", "w2", "m1", "m2"];
        let node = |name: &str| {
            let role = if name.starts_with('m') { "manager" } else { "worker" };
            format!("nodes.{name} = {{ role = '{role}', server = 's.{name}', key = 'k.{name}' }}\n")
        };
        let head = "version = 1\ncluster.id = 'a'\nterraform = {}\ngithub = { repository = 'a/b', secret = 'PINS' }\n";
        let config = Config::parse(&(head.to_owned() + &names.map(node).concat())).unwrap();
        let mut queue = names.map(|name| {
            let mut job = Proposal::from(JobRequest::new(Job::Rekey, name, name.starts_with('w')));
            job.request.rekeyed = [(name.into(), NewKeys::MadeByTerraform)].into();
            job.forecast.changes =
                vec![Change { address: format!("k.{name}"), action: Verb::Replace }];
            job.forecast.warnings = ["compare the fingerprints".into()].into();
            job
        });
        queue[1].forecast.warnings.insert("$NODE on w2 is\nslow".into());
        let operation = Operation { queue: queue.to_vec(), ..Operation::default() };
        assert_eq!(
            text(&config, &operation, &queue).concat().lines().collect::<Vec<_>>(),
            [
                "Plan for w1, w2, m1, m2, one NODE at a time",
                "  1. apply with Terraform:",
                "       for w1: replace k.w1",
                "       for w2: replace k.w2",
                "       for m1: replace k.m1",
                "       for m2: replace k.m2",
                "  2. put Terraform's new keys, and new ones of every other type, on NODE",
                "  3. for the workers: trust the new keys beside the old ones",
                "  4. for the managers: trust the new keys beside the old ones; overwrite PINS in a/b with only: m1, m2",
                "  5. for the managers: wait for the deploys that have only the old keys",
                "  6. reload sshd with the new keys, and log in with them pinned; if that fails, the host goes back to its old keys by itself",
                "  7. stop trusting the old keys",
                r"  for w2: WARNING: $NODE on w2 is\nslow",
                "  WARNING: compare the fingerprints",
            ]
        );
    }
}
