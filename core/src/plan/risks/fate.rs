//! Whether a displaced service comes back by itself, from the scheduler's verdict and the hosts'.

use jiff::SignedDuration;
use serde::Serialize;

use crate::cluster::hazards::addresses::Shortage;
use crate::cluster::needs::Lack;
use crate::cluster::placement::Misfit;
use crate::cluster::placement::loss::{Displaced, Reasons, Successors};
use crate::cluster::{Mode, Node, Service};
use crate::plan::guards::blockers::Kind;
use crate::plan::guards::startup::everywhere::Welcome;
use crate::problem::listed;

/// The scheduler shuns a node once it has rejected a service five times within five minutes.
const LONGEST_DELAY_THAT_MOVES_ON: SignedDuration = SignedDuration::from_secs(50);

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    StaysDown,
    /// The scheduler's chance decides.
    MayStayDown,
    /// Something that its start depends on could not be checked.
    Unknown,
    ComesBack,
    KeepsServing,
}

/// Why not every replica is sure to come back.
#[derive(Clone, Debug)]
pub enum Obstacle {
    NoQuorum,
    Unknown(String),
    Known(Kind, String),
}

pub struct Fate<'a> {
    /// How many of the lost replicas run again.
    pub at_least: usize,
    pub at_most: usize,
    /// The nodes on which they may run.
    pub destinations: Vec<&'a Node>,
    pub obstacle: Option<Obstacle>,
}

impl Obstacle {
    pub fn why(&self) -> &str {
        match self {
            Self::NoQuorum => "without a quorum nothing is rescheduled",
            Self::Unknown(why) | Self::Known(_, why) => why,
        }
    }

    fn out_of_restarts() -> Self {
        Self::Known(Kind::RestartAttempts, "it has used up its restart attempts".into())
    }

    /// Names the node that comes closest to fitting, since that is the easiest to mend.
    fn of_misfits(reasons: &Reasons, is_contested: bool) -> Self {
        let is_lasting = |it: &Misfit| matches!(it, Misfit::Constraint(_) | Misfit::Platform);
        let refusing = reasons.iter().filter_map(|(host, misfits)| {
            let misfit = misfits.iter().filter(|it| **it != Misfit::TakenByOtherTasks);
            let misfit = misfit.min_by_key(|it| !is_lasting(it))?;
            Some((host, misfit, misfits.len()))
        });
        let closest = refusing.min_by_key(|(host, it, count)| (is_lasting(it), *count, *host));
        let Some((host, misfit, _)) = closest else {
            return Self::Known(Kind::Capacity, "no other node is left".into());
        };
        let why = match misfit {
            Misfit::Constraint(text) if reasons.iter().all(|it| it.1.contains(misfit)) => {
                format!("no other node meets `{text}`")
            }
            _ if is_contested => format!("if other tasks get there first, {host} {misfit}"),
            _ if reasons.len() == 1 => format!("{host} {misfit}"),
            _ => format!("{host} {misfit}, and no other node fits"),
        };
        Self::Known(Kind::of(misfit), why)
    }
}

/// Whether the host would start the task, with its data or without.
pub fn can_start(welcome: Option<&Welcome>) -> bool {
    welcome.is_some_and(|it| it.lacks.iter().all(|lack| lack.missing_data().is_some()))
}

fn rejection(node: &Node, welcome: Option<&Welcome>) -> Option<Obstacle> {
    let lacks: Vec<_> = welcome?.lacks.iter().filter(|it| it.missing_data().is_none()).collect();
    let kind = Kind::of_lack(lacks.first()?);
    Some(Obstacle::Known(kind, format!("{} {}", node.hostname, listed(lacks))))
}

/// Whether a task that one node rejects is tried until it has reached another.
fn moves_on(service: &Service) -> bool {
    service.restart_limit.is_none()
        && service.preferences == 0
        && service.restart_delay.is_none_or(|delay| delay <= LONGEST_DELAY_THAT_MOVES_ON)
}

impl<'a> Fate<'a> {
    /// `doubt` says why a start on a node is not certain, although it lacks nothing that is known.
    pub fn of<'w>(
        displaced: &Displaced<'a>,
        welcome: impl Fn(&Node) -> Option<&'w Welcome>,
        doubt: impl Fn(&Node) -> Option<String>,
    ) -> Self {
        let Displaced { service, lost, left, successors, .. } = displaced;
        let (mut at_least, mut at_most, mut destinations) = (0, 0, Vec::new());
        let obstacle = match successors {
            // It has one replica for each node, so it lacks none.
            Successors::NotMade(_) if service.mode == Mode::Global && *left > 0 => None,
            Successors::NotMade(why) => {
                Some(Obstacle::Known(Kind::of_unreplaced(service), (*why).into()))
            }
            Successors::NoQuorum => Some(Obstacle::NoQuorum),
            Successors::OutOfRestarts => Some(Obstacle::out_of_restarts()),
            Successors::Scheduled { nodes, fewest, most, reasons } => {
                let able: Vec<_> =
                    nodes.iter().copied().filter(|node| can_start(welcome(node))).collect();
                let rejection = nodes.iter().find_map(|node| rejection(node, welcome(node)));
                let doubts: Vec<_> = able.iter().filter_map(|node| doubt(node)).collect();
                // One node that is sure to start it will do, if it has room for whatever comes.
                let has_way_round = moves_on(service)
                    && doubts.len() < able.len()
                    && service.reservations == Default::default()
                    && service.host_ports.is_empty()
                    && (*lost == 1 || service.max_replicas_per_node.is_none());
                let doubt = doubts.into_iter().next().filter(|_| !has_way_round);
                let is_trapped = able.is_empty() || (rejection.is_some() && !moves_on(service));
                at_most = if able.is_empty() { 0 } else { *most };
                at_least = if is_trapped || doubt.is_some() { 0 } else { *fewest };
                destinations = able;
                // A node that would reject it is a better lead than one that is full for good.
                let rejection = rejection.filter(|_| is_trapped || most < lost);
                rejection
                    .or(reasons.as_ref().map(|it| Obstacle::of_misfits(it, fewest < most)))
                    .or(doubt.map(Obstacle::Unknown))
                    .or((at_least < *lost).then(Obstacle::out_of_restarts))
            }
        };
        Self { at_least, at_most, destinations, obstacle }
    }

    /// The tasks of all its services compete for the addresses that the network has left.
    pub fn short_of(self, shortage: &Shortage) -> Self {
        if self.at_most == 0 {
            return self;
        }
        let lack = shortage.lack();
        let why = format!("the network {} {lack}", shortage.network.name);
        let obstacle = Some(Obstacle::Known(Kind::of_lack(&lack), why));
        match lack {
            Lack::Addresses { free: 0, .. } => {
                Self { at_least: 0, at_most: 0, destinations: Vec::new(), obstacle }
            }
            _ => Self { at_least: 0, obstacle, ..self },
        }
    }

    /// `left` replicas go on serving.
    pub fn outcome(&self, left: usize) -> Outcome {
        match self.obstacle {
            _ if left > 0 => Outcome::KeepsServing,
            _ if self.at_least > 0 => Outcome::ComesBack,
            _ if self.at_most == 0 => Outcome::StaysDown,
            Some(Obstacle::Unknown(_)) => Outcome::Unknown,
            _ => Outcome::MayStayDown,
        }
    }
}
