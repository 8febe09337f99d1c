//! How the cluster and each host stand, as the emergency commands judge it and show it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::cluster::quorum::{State, Verdict};
use crate::cluster::{HostStatus, Node, PeerReport, SwarmState};
use crate::plan::guards::assessment::Assessment;
use crate::plan::protocol::{Context, Phase};
use crate::problem::listed;

/// The condition of a blank server.
pub const NO_SWARM: &str = "in no swarm";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Survey {
    pub summary: String,
    pub hosts: Vec<Host>,
    /// What will be done, in order.
    pub steps: Vec<String>,
    /// What the operator should know before agreeing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub assessment: Assessment,
}

#[derive(Clone, Debug, Serialize)]
pub struct Host {
    pub name: String,
    pub condition: String,
    /// The services and plain containers that run there. They are unknown if Docker does not
    /// answer.
    pub runs: Option<Vec<String>>,
}

impl Survey {
    pub fn of(context: &Context) -> Phase<Self> {
        let peer_report = context.peer_report()??;
        let mut hosts = Vec::new();
        for (name, status) in &context.snapshot.hosts {
            let runs = match status {
                HostStatus::Up(_) => context.containers(name)?.ok().map(<[String]>::to_vec),
                _ => None,
            };
            let condition = condition(name, status, peer_report);
            hosts.push(Host { name: name.clone(), condition, runs });
        }
        Ok(Self { summary: verdict(context)?.summary, hosts, ..Self::default() })
    }

    /// Says what a restart of this host's Docker would stop.
    pub fn stopping(&self, name: &str) -> String {
        match self.hosts.iter().find(|host| host.name == name).and_then(|host| host.runs.as_ref()) {
            Some(runs) if runs.is_empty() => "nothing runs there".into(),
            Some(runs) => format!("this stops {}", listed(runs)),
            None => "this stops whatever still runs there".into(),
        }
    }
}

pub fn verdict(context: &Context) -> Phase<Verdict> {
    Ok(Verdict::against(context.snapshot, context.peer_report()??, &context.config.expected()))
}

/// Returns the state, and whether it is settled: no election runs, and no leader lists the dead as
/// Reachable.
pub fn settled(context: Context) -> Phase<(State, bool)> {
    let (verdict, peer_report) = (verdict(&context)?, context.peer_report()??);
    let lists_the_dead = |nodes: &Vec<Node>| {
        nodes.iter().any(|node| {
            node.is_reachable_member()
                && context.snapshot.engine(&node.hostname).is_err()
                && !peer_report.running.contains(&node.hostname)
        })
    };
    let mut lists = context.snapshot.engines().flat_map(|(_, engine)| &engine.nodes);
    let is_stale = lists.any(|nodes| lists_the_dead(nodes) || verdict.state == State::QuorumLost);
    let is_busy = context.snapshot.hosts.iter().any(|(name, status)| {
        matches!(status, HostStatus::EngineDown(_)) && peer_report.running.contains(name)
    });
    // Without a leader the members are only presumed, so any two managers may be a majority.
    let running = context.snapshot.acting_managers().count();
    let may_elect = verdict.state == State::Election || (running > 1 && !verdict.has_quorum);
    Ok((verdict.state, !may_elect && !is_stale && !is_busy))
}

/// Every host that is, or when last heard of was, in Raft.
pub fn last_known_managers(context: &Context, peer_report: &PeerReport) -> BTreeSet<String> {
    let engines = context.snapshot.engines();
    let says_so =
        engines.filter(|(_, engine)| engine.is_manager || engine.state == SwarmState::Locked);
    let roster = peer_report.roster.iter().map(|known| &known.name);
    let listed = roster.filter(|name| context.snapshot.engine(name).is_err());
    context.config.managers().chain(says_so.map(|(name, _)| name)).chain(listed).cloned().collect()
}

fn condition(name: &String, status: &HostStatus, peer_report: &PeerReport) -> String {
    let peers = if peer_report.running.contains(name) { ", but its Raft port answers" } else { "" };
    let engine = match status {
        HostStatus::Up(engine) => engine,
        HostStatus::EngineDown(_) => return format!("Docker does not answer{peers}"),
        HostStatus::WrongKey { .. } => return format!("wrong host key{peers}"),
        HostStatus::Unreachable(_) => return format!("unreachable{peers}"),
        HostStatus::Unknown(why) | HostStatus::Unpinned(why) => {
            return format!("cannot see ({why}){peers}");
        }
    };
    if let Some(why) = engine.load_error() {
        return why.into();
    }
    match (&engine.nodes, engine.state) {
        (_, SwarmState::Locked) => "manager, autolocked".into(),
        (_, SwarmState::Inactive) => NO_SWARM.into(),
        (Ok(nodes), _) => {
            let leader = engine.leader().map_or("nobody", |node| &node.hostname);
            let members = nodes.iter().filter(|node| node.seat.is_some()).count();
            format!("manager, one of {members}, led by {leader}")
        }
        (_, SwarmState::Active) if !engine.is_manager => "worker".into(),
        _ if engine.is_manager || peer_report.running.contains(name) => {
            "manager without a leader; its state is intact".into()
        }
        _ => "its swarm node has not started".into(),
    }
}
