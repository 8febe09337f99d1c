//! What deserves a word, whatever the verdict.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Expected;
use crate::cluster::hazards::{Hazard, unfinished};
use crate::cluster::{Mislisting, Node, Snapshot};
use crate::problem::{Hint, hint, listed, swarmctl};
use crate::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Shown, but the check is still OK.
    Notice,
    Warning,
    Critical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    EvenManagers,
    SeveralLocations,
    DuplicateIdentity,
    MislistedNode,
    RoleChange,
    CaRotation,
    ManagerCannotStart,
    WorkerDown,
    OperationRunning,
    OperationParked,
    LockUnreadable,
    StateNotKept,
    SlowDrain,
    DrainUnreadable,
    SeatLent,
    RotationsOwed,
    DiskFilling,
    CertificateExpiring,
    VitalsUnreadable,
    BackupOld,
    BackupUnproven,
}

#[derive(Clone, Debug, Serialize)]
pub struct Notice {
    pub kind: Kind,
    pub level: Level,
    pub node: Option<String>,
    pub message: String,
    pub hint: Hint,
}

impl Kind {
    pub fn warning(self, message: impl Into<String>, hint: impl Into<Hint>) -> Notice {
        let (message, hint) = (message.into(), hint.into());
        Notice { kind: self, level: Level::Warning, node: None, message, hint }
    }

    pub fn of(self, hazard: Hazard) -> Notice {
        Notice { node: hazard.node, ..self.warning(hazard.message, hazard.hint) }
    }
}

pub fn mislisted(mislisting: &Mislisting) -> Notice {
    let notice = Kind::MislistedNode.warning(mislisting.to_string(), mislisting.hint());
    Notice { node: Some(mislisting.host.clone()), ..notice }
}

pub fn about(snapshot: &Snapshot, nodes: &[Node], expected: &Expected) -> Vec<Notice> {
    let members: Vec<_> = nodes.iter().filter(|node| node.seat.is_some()).collect();
    let changing = nodes.iter().filter(|node| snapshot.mislisting_of(node).is_none());
    let mut notices: Vec<_> =
        changing.filter_map(unfinished::role_change).map(|it| Kind::RoleChange.of(it)).collect();
    if members.len().is_multiple_of(2) {
        let count = members.len();
        notices.push(Kind::EvenManagers.warning(
            format!("{count} managers survive no more failures than {} would", count - 1),
            hint!(
                "see a plan for an odd number: {}",
                swarmctl!("managers", &(count - 1).to_string(), "--dry-run")
            ),
        ));
    }
    if let Some(label) = expected.location_label {
        let locations: BTreeSet<_> = members.iter().filter_map(|node| node.label(label)).collect();
        if locations.len() > 1 {
            notices.push(Kind::SeveralLocations.warning(
                format!("the managers are in several locations: {}", one_line(&listed(locations))),
                format!("move them to one location, or correct their label `{label}`"),
            ));
        }
    }
    for member in &members {
        let is_known = |name: &&String| {
            expected.managers.contains(name) || nodes.iter().any(|node| node.hostname == **name)
        };
        let Some(owner) = member.stands_in_for().filter(is_known) else { continue };
        let notice = Kind::SeatLent.warning(
            one_line(&format!(
                "{} stands in for {owner}, and becomes a worker again once {owner} is back or \
                 replaced",
                member.hostname
            )),
            swarmctl!("failover"),
        );
        notices.push(Notice { node: Some(member.hostname.clone()), ..notice });
    }
    for member in members {
        let others = || nodes.iter().filter(|other| other.id != member.id);
        let claims = snapshot.engines().filter(|(_, it)| it.is_node(&member.id));
        let shared = [
            (claims.count() > 1, "node ID"),
            (member.shares_raft_address(nodes), "Raft address"),
            (others().any(|other| other.hostname == member.hostname), "host name"),
        ];
        if let Some((_, what)) = shared.into_iter().find(|(is_shared, _)| *is_shared) {
            let notice = Kind::DuplicateIdentity.warning(
                format!(
                    "{} ({}) shares its {what} with another node",
                    one_line(&member.hostname),
                    member.id
                ),
                snapshot.shared_name_hint(&member.hostname, nodes),
            );
            notices.push(Notice { node: Some(member.hostname.clone()), ..notice });
        }
    }
    notices
}
