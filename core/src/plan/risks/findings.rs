//! What a loss means to the operator: each risk in words, with its severity and its fix.

use std::collections::{BTreeSet, HashMap};

use jiff::SignedDuration;

use super::casualty::Casualty;
use super::fate::{Obstacle, Outcome};
use super::loss::{Loss, LossKind, OnlyCopy};
use super::risk::{Kind, Risk, Severity};
use crate::cluster::hazards::{self, Hazards};
use crate::cluster::{
    Constraint, HostStatus, Mode, Node, NodeState, Service, Task, Workloads, placement, trust_hint,
};
use crate::plan::guards::blockers;
use crate::plan::phases::homes;
use crate::plan::phases::ports::ranges;
use crate::plan::protocol::{View, some_of};
use crate::problem::{Hint, hint, listed, quoted, shell, swarmctl};

/// The fewest managers that survive the loss of one.
const ENOUGH_MANAGERS: usize = 3;
/// A weekly backup, with room for a late start. `backup.max_age` takes its place.
const STALE_BACKUP: SignedDuration = SignedDuration::from_hours(8 * 24);

pub struct Findings<'v, 'a> {
    view: &'v View<'a>,
    services: HashMap<&'a str, (&'a Service, Vec<&'a Task>)>,
}

impl<'v, 'a> Findings<'v, 'a> {
    pub fn new(view: &'v View<'a>, workloads: &'a Workloads) -> Self {
        let services = workloads.by_service().map(|it| (it.0.name.as_str(), it)).collect();
        Self { view, services }
    }

    pub fn of_loss(&self, loss: &Loss) -> Vec<Risk> {
        let mut risks = Vec::from_iter(self.quorum(loss));
        for casualty in &loss.services {
            let found = self.without_data(casualty).into_iter().chain(outage(casualty));
            risks.extend(found.map(|risk| risk.about(&casualty.name)));
        }
        risks.extend(loss.served_storage.iter().map(file_server));
        risks.extend(loss.only_copies.iter().map(|it| only_copy(self.view, it)));
        risks.extend(loss.containers.iter().map(|name| container(name)));
        risks.extend(ports(loss));
        let title = loss.title();
        for risk in &mut risks {
            risk.message = format!("if {title} dies, {}", risk.message);
            match loss.kind {
                LossKind::Node => risk.node = Some(loss.name.clone()),
                LossKind::Zone => risk.zone = Some(loss.name.clone()),
            }
        }
        risks
    }

    /// The hazards, and the hosts that could not be searched for those or for data.
    pub fn of_hazards(&self, hazards: &Hazards, losses: &[Loss]) -> Vec<Risk> {
        let (mut risks, mut unchecked) = (Vec::new(), hazards.unchecked.clone());
        let nodes = losses.iter().filter(|loss| loss.kind == LossKind::Node);
        for (host, why) in nodes.flat_map(|loss| &loss.not_inspected) {
            unchecked.remove(host);
            let message =
                format!("the disk of {host} was not inspected, and may hold only copies: {why}");
            risks.push(self.not_checked(host, message));
        }
        for (host, why) in &unchecked {
            risks
                .push(self.not_checked(host, format!("{host} was not checked for hazards: {why}")));
        }
        for hazard in hazards.found.iter().cloned() {
            let severity = match hazard.severity {
                hazards::Severity::Critical => Severity::Critical,
                hazards::Severity::Warning => Severity::Warning,
            };
            let risk = Risk::new(severity, Kind::Hazard, hazard.message, hazard.hint);
            risks.push(Risk { cause: Some(hazard.kind.to_string()), node: hazard.node, ..risk });
        }
        risks
    }

    fn not_checked(&self, host: &str, message: String) -> Risk {
        let is_down = |node: &Node| node.hostname == host && node.state == NodeState::Down;
        let hint = match self.view.snapshot.hosts.get(host) {
            _ if self.view.raft.nodes.iter().any(is_down) => {
                hint!("bring it back, or retire it; see which fits: {}", swarmctl!("nodes"))
            }
            Some(HostStatus::Unpinned(_)) => trust_hint(host),
            Some(HostStatus::Up(_) | HostStatus::EngineDown(_)) => {
                hint!("correct that, then check the login: {}", swarmctl!("doctor"))
            }
            Some(_) => hint!("see what each host answers: {}", swarmctl!("keys show")),
            None => blockers::Kind::NotInspected.remedy(host),
        };
        let risk = Risk::new(Severity::Warning, Kind::NotChecked, message, hint);
        Risk { node: Some(host.into()), ..risk }
    }

    fn quorum(&self, loss: &Loss) -> Option<Risk> {
        if loss.deploys_go_on {
            return None;
        }
        let raft = &self.view.raft;
        let backup = hint!("keep a backup elsewhere: {}", swarmctl!("backup --dry-run"));
        let is_everything = raft.nodes.iter().all(|node| loss.nodes.contains(&node.hostname));
        if is_everything && loss.kind == LossKind::Zone {
            let message = "the whole swarm dies with it".into();
            return Some(Risk::new(Severity::Warning, Kind::Quorum, message, backup));
        }
        let absent: Vec<_> = raft.absent().map(|node| &node.hostname).collect();
        let hint = match ENOUGH_MANAGERS.saturating_sub(raft.members.len()) {
            _ if !absent.is_empty() => {
                hint!("bring back {}: {}", listed(absent), swarmctl!("failover"))
            }
            0 if self.view.config.cluster.location_label.is_some() => backup,
            0 => {
                hint!("spread the managers over three zones that are close together, or {}", backup)
            }
            missing => self.more_managers(missing, backup),
        };
        let message = "the quorum is lost: nothing is deployed, restarted or rescheduled".into();
        Some(Risk::new(Severity::Critical, Kind::Quorum, message, hint))
    }

    fn more_managers(&self, missing: usize, backup: Hint) -> Hint {
        let is_fit = |node: &&Node| node.is_plain_worker() && node.state == NodeState::Ready;
        let mut workers: Vec<_> =
            self.view.raft.nodes.iter().filter(is_fit).map(|node| &node.hostname).collect();
        workers.sort();
        match workers.get(..missing) {
            Some(chosen) => {
                let grow = chosen.iter().fold(swarmctl!("managers 3"), |it, name| it.with(*name));
                hint!("have three managers: {}", grow)
            }
            None => hint!("add servers until three can be managers; till then, {}", backup),
        }
    }

    fn without_data(&self, casualty: &Casualty) -> Option<Risk> {
        let Casualty { name, starts_without, empty_on, other_data_on, .. } = casualty;
        let (finds, hosts) = match empty_on.is_empty() {
            false => ("an empty", empty_on),
            true => ("a stale or another replica's", other_data_on),
        };
        if hosts.is_empty() {
            return None;
        }
        let is_sure = casualty.replaced_at_least > 0 && *hosts == casualty.destinations;
        let starts = if is_sure { "starts" } else { "may start" };
        let (severity, who) = match casualty.replicas_left {
            0 => (Severity::Critical, format!("service {name}")),
            _ => (Severity::Warning, format!("a replica of service {name}")),
        };
        let is_volume = starts_without.iter().any(|name| !name.starts_with('/'));
        let noun = if is_volume { "volume" } else { "folder" };
        let what = format!(
            "{who} {starts} on {finds} {noun} ({})",
            some_of(&Vec::from_iter(starts_without))
        );
        let (cause, message, hint) = match &casualty.missing_storage {
            Some((host, lack)) => {
                let remedy = blockers::Kind::of_lack(lack).remedy(name);
                ("shared-storage", format!("{what}: {host} {lack}"), remedy)
            }
            None => ("local-data", what, self.keep_with_data(name)),
        };
        Some(Risk {
            cause: Some(cause.into()),
            ..Risk::new(severity, Kind::WithoutData, message, hint)
        })
    }

    fn keep_with_data(&self, name: &str) -> Hint {
        let (service, tasks) = &self.services[name];
        let hosts = homes::of_tasks(self.view, tasks);
        let others = self.view.raft.nodes.iter().filter(|node| {
            !hosts.contains(&node.hostname) && placement::is_allowed_now(service, node)
        });
        let constraints =
            Constraint::keeping_among(&hosts, service.mode, others.map(|node| &node.hostname));
        let mut flags: String =
            constraints.iter().map(|it| format!("--constraint-add {} ", quoted(it))).collect();
        if hosts.len() > 1 {
            if service.mode != Mode::Replicated(hosts.len()) {
                return "run one replica on each node, with --replicas-max-per-node 1 and \
                        constraints; or keep its data off the nodes"
                    .into();
            }
            flags += "--replicas-max-per-node 1 ";
        }
        hint!("tie it to its data: {}", shell!("docker service update {flags}{}", quoted(name)))
    }
}

/// The remedies of a drain would send a service away from its data, so one that has any gets
/// another.
fn remedy(casualty: &Casualty, obstacle: &Obstacle) -> (String, Hint) {
    let name = &casualty.name;
    match obstacle {
        Obstacle::Known(..) if !casualty.local_data.is_empty() => (
            "local-data".into(),
            "it has to wait for its data; replicate that, or move it to storage off the nodes"
                .into(),
        ),
        Obstacle::Known(kind @ blockers::Kind::Image, _) => (
            word(kind),
            hint!(
                "push the image to a registry; if the login has expired, run `docker login`, then: {}",
                shell!("docker service update --with-registry-auth {}", quoted(name))
            ),
        ),
        Obstacle::Known(kind, _) => (word(kind), kind.remedy(name)),
        Obstacle::NoQuorum | Obstacle::Unknown(_) => (
            "unknown".into(),
            "correct that; or run a replica on another node, which proves that it starts there"
                .into(),
        ),
    }
}

fn word(kind: &blockers::Kind) -> String {
    serde_json::json!(kind).as_str().unwrap_or_default().into()
}

fn outage(casualty: &Casualty) -> Option<Risk> {
    let name = &casualty.name;
    let obstacle = match &casualty.obstacle {
        // The lost quorum is the risk, and has the fix.
        Some(Obstacle::NoQuorum) => return None,
        Some(obstacle) => obstacle,
        None => {
            let is_stateless = casualty.local_data.is_empty() && casualty.starts_without.is_empty();
            return (casualty.outcome == Outcome::ComesBack && is_stateless).then(|| {
                let message = format!("service {name} is down until it has started elsewhere");
                let hint = "run replicas on several nodes";
                Risk::new(Severity::Note, Kind::ShortOutage, message, hint)
            });
        }
    };
    let Casualty { replicas_lost: lost, replicas_left: left, replaced_at_least, .. } = casualty;
    let (severity, kind, what) = match casualty.outcome {
        Outcome::StaysDown if matches!(obstacle, Obstacle::Known(blockers::Kind::Job, _)) => {
            (Severity::Warning, Kind::StaysDown, "is cut short".into())
        }
        Outcome::StaysDown => (Severity::Critical, Kind::StaysDown, "stays down".into()),
        Outcome::MayStayDown | Outcome::Unknown => {
            (Severity::Warning, Kind::MayStayDown, "may stay down".into())
        }
        Outcome::ComesBack | Outcome::KeepsServing => {
            let is_sure = *replaced_at_least == casualty.replaced_at_most;
            let verb = if is_sure { "is left" } else { "may be left" };
            let what =
                format!("{verb} with {} of {} replicas", left + replaced_at_least, left + lost);
            (Severity::Note, Kind::FewerReplicas, what)
        }
    };
    let (cause, hint) = remedy(casualty, obstacle);
    let message = format!("service {name} {what}: {}", obstacle.why());
    Some(Risk { cause: Some(cause), ..Risk::new(severity, kind, message, hint) })
}

fn only_copy(view: &View, OnlyCopy { item, is_vital, backed_up_at, .. }: &OnlyCopy) -> Risk {
    let unprotected = if *is_vital { Severity::Critical } else { Severity::Warning };
    let back_up = swarmctl!("backup --data");
    let (severity, what, hint) = match backed_up_at.map(|at| view.since(at)) {
        None => {
            let hint = hint!("back it up with `{}`, or list it in `cluster.ignore_data`", back_up);
            (unprotected, "has no other known copy".into(), hint)
        }
        Some(age) => {
            let what = format!(
                "its last backup is {:#} old",
                SignedDuration::from_mins(age.as_mins().max(1))
            );
            match age > view.config.backup.max_age.unwrap_or(STALE_BACKUP) {
                true => (unprotected, what, hint!("take a new one: {}", back_up)),
                false => (Severity::Note, what, "keep that backup off the swarm's servers".into()),
            }
        }
    };
    Risk::new(severity, Kind::OnlyCopy, format!("{item} goes with it, and {what}"), hint)
        .about(&item.name)
}

fn file_server((service, sources): (&String, &BTreeSet<String>)) -> Risk {
    let message =
        format!("service {service} loses {}, which is served from there", listed(sources));
    let hint = "back that up; to outlive the node, move it to a file server off the nodes";
    Risk::new(Severity::Critical, Kind::FileServer, message, hint).about(service)
}

fn container(name: &str) -> Risk {
    let message = format!("the plain container {name} stays down: Swarm moves only services");
    Risk::new(Severity::Critical, Kind::Container, message, "run it as a service").about(name)
}

fn ports(loss: &Loss) -> Option<Risk> {
    (!loss.ports.is_empty()).then(|| {
        let ports = some_of(&Vec::from_iter(&ranges(&loss.ports)));
        let message = format!("clients that are sent there get no answer on {ports}");
        let hint = "send them through a balancer that checks each node";
        Risk::new(Severity::Note, Kind::Ports, message, hint)
    })
}
