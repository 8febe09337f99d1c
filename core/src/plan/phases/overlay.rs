//! Proof that traffic crosses the overlay networks between a new node and the others.

use jiff::SignedDuration;

use crate::cluster::NodeState;
use crate::plan::protocol::{Fact, Phase, View, WaitKind};
use crate::plan::record::{JobRecord, OverlayCheck};
use crate::problem::{Override, hint, listed, swarmctl};

pub const CHECK: &str = "overlay";
const MOST_PEERS: usize = 20;
const TIME_TO_ATTACH: SignedDuration = SignedDuration::from_secs(10);

/// Runs before the node gets work. It may be on no overlay network yet, which proves nothing.
pub fn verify_if_attached(view: &View, work: &JobRecord) -> Phase {
    if work.admission.overlay.is_some() {
        return Ok(());
    }
    match probe(view, work)? {
        OverlayCheck::NotChecked { .. } => Ok(()),
        check => Err(Fact::OverlayChecked(check).into()),
    }
}

/// Runs once the node has its tasks, and with them its other networks.
pub fn verify(view: &View, work: &JobRecord) -> Phase {
    if work.admission.overlay.is_some() {
        return Ok(());
    }
    let check = probe(view, work)?;
    let is_new = work.admission.admitted_at.is_some_and(|at| view.since(at) < TIME_TO_ATTACH);
    if is_new && matches!(check, OverlayCheck::NotChecked { .. }) {
        let what = format!("{} to join the overlay networks", work.node());
        return Err(WaitKind::Overlay.wait(what, hint!("go on: {}", swarmctl!("resume"))));
    }
    Err(Fact::OverlayChecked(check).into())
}

fn probe(view: &View, work: &JobRecord) -> Phase<OverlayCheck> {
    let name = work.node();
    let ready = view.raft.nodes.iter().filter(|node| node.state == NodeState::Ready);
    let peers = (ready.map(|node| node.hostname.clone()))
        .filter(|peer| peer != name && view.config.nodes.contains_key(peer));
    Ok(match view.crossings(name, peers.take(MOST_PEERS).collect())? {
        Err(problem) => OverlayCheck::NotChecked { why: problem.message.clone() },
        Ok([]) => OverlayCheck::NotChecked {
            why: format!("{name} shares no overlay network with another node that could be asked"),
        },
        Ok(crossings) if crossings.iter().all(|crossing| crossing.is_answered) => {
            OverlayCheck::Passed {
                networks: crossings.iter().map(|it| it.network.clone()).collect(),
                peers: crossings.iter().map(|it| it.peer.clone()).collect(),
            }
        }
        Ok(crossings) => {
            let silent = crossings.iter().filter(|crossing| !crossing.is_answered);
            let silent = listed(silent.map(|it| format!("{} on {}", it.peer, it.network)));
            let why = format!("{name} gets no answer from {silent}");
            if !view.overrides().names(Override::AcceptUnready, CHECK) {
                // The nodes learn of each other by gossip, which takes some seconds.
                return Err(WaitKind::Overlay.wait_because(
                    "traffic to cross the overlay networks",
                    Some(why),
                    hint!(
                        "open 4789/udp and 7946/tcp and udp between those nodes, and IP protocol \
                         50 for an encrypted network; check that their --data-path-addr are on one \
                         network; if all that holds, restart Docker on {name}, or on the node \
                         where a new cluster was forced; to go on regardless: {}",
                        swarmctl!("resume", Override::AcceptUnready.of("overlay"))
                    ),
                ));
            }
            OverlayCheck::Failed { why }
        }
    })
}
