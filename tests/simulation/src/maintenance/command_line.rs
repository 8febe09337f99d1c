//! What `src/cli` does around the loop: a line becomes a request, and the config follows the jobs.

use swarmctl_core::cluster::Role;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{Goal, Job, JobRequest, Maintenance, Operation, Overrides};
use swarmctl_core::problem::Problem;
use swarmctl_core::run::RequestKind;

use super::observed::DATABASE;
use super::truth::labels_of;

pub struct Line<'a>(Vec<&'a str>);

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.split(' ').collect())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }

    pub fn values(&self, flag: &str) -> impl Iterator<Item = String> {
        self.0.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].to_owned())
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            dead: self.values("--dead").collect(),
            discard_data: self.values("--discard-data").collect(),
            dns_moved: self.values("--dns-moved").collect(),
            no_stand_in: self.has("--no-stand-in"),
            accept_outage: self.has("roll").then(|| DATABASE.into()).into_iter().collect(),
            ..Overrides::default()
        }
    }

    pub fn kind(&self, config: &Config) -> Result<RequestKind, Problem> {
        let job = |job, name: &str| {
            Ok::<_, Problem>(JobRequest::new(job, name, config.node(name)?.role == Role::Worker))
        };
        let (goal, jobs) = match self.0[..] {
            ["replace", old, "--with", new] => {
                let retire = JobRequest { move_to: Some(new.into()), ..job(Job::Retire, old)? };
                let add = JobRequest::new(Job::Add, new, retire.is_worker);
                (Goal::ReplaceWith, vec![JobRequest { succeeds: Some(old.into()), ..add }, retire])
            }
            ["replace", ref rest @ ..] => {
                let names = rest.iter().take_while(|word| !word.starts_with("--"));
                let jobs = names.map(|name| job(Job::Replace, name));
                (Goal::Replace, jobs.collect::<Result<_, _>>()?)
            }
            ["roll", ref names @ ..] => {
                let maintenance =
                    Some(Maintenance { command: Some("upgrade".into()), ..Maintenance::default() });
                let jobs = names.iter().map(|name| {
                    Ok(JobRequest { maintenance: maintenance.clone(), ..job(Job::Roll, name)? })
                });
                (Goal::Roll, jobs.collect::<Result<_, Problem>>()?)
            }
            ["keys", "rotate", ref names @ ..] => (
                Goal::RotateKeys,
                names.iter().map(|name| job(Job::Rekey, name)).collect::<Result<_, _>>()?,
            ),
            ["drain", name] => (Goal::Drain, vec![job(Job::Drain, name)?]),
            ["activate", name, "--rebalance"] => {
                (Goal::Activate, vec![JobRequest { rebalances: true, ..job(Job::Activate, name)? }])
            }
            ["add", name] => {
                (Goal::Add, vec![JobRequest { labels: labels_of(name), ..job(Job::Add, name)? }])
            }
            ["retire", name, ..] => (Goal::Retire, vec![job(Job::Retire, name)?]),
            ["managers", count] => {
                return Ok(RequestKind::Managers(count.parse().unwrap(), Vec::new()));
            }
            ["abort"] => return Ok(RequestKind::Abort),
            ["resume", ..] => return Ok(RequestKind::Resume),
            _ => unreachable!("{:?} is not simulated", self.0),
        };
        Ok(RequestKind::Nodes(goal, jobs))
    }
}

/// As `src/live/store/config_file.rs` does.
pub fn follow_jobs(config: &mut Config, operation: &Operation) {
    for work in operation.done.iter().filter(|work| !work.is_undone) {
        let (name, job) = (work.node(), work.approved.job);
        if !matches!(job, Job::Add | Job::Retire | Job::Promote | Job::Demote) {
            continue;
        }
        let is_retired = job == Job::Retire;
        if is_retired || !work.approved.is_worker {
            config.cluster.stand_ins.retain(|other| other != name);
        }
        if is_retired && work.provisioning.is_applied {
            config.nodes.remove(name);
        } else if let Some(node) = config.nodes.get_mut(name) {
            let is_worker = is_retired || work.approved.is_worker;
            node.role = if is_worker { Role::Worker } else { Role::Manager };
            node.publish = is_retired.then_some(false).or(node.publish);
        }
    }
}
