//! Gossip, overlay traffic and full-size packets between pairs of nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use super::blame::{Blamed, Break, blame};
use super::defect::restart_hint;
use super::probe::{Answer, Namespace, Probe};
use super::survey::{Outcomes, Survey, Trials};
use super::{Crossing, Defect, Gap, Health, Kind, Overlay, Sighting, Subject};
use crate::cluster::quorum::Level;
use crate::problem::{Hint, hint, listed};

const GOSSIP_PORT: u16 = 7946;
/// Nothing listens on it in a balancer's namespace.
const DISCARD_PORT: u16 = 9;
/// A busy host misses a gossip packet now and then. A blocked one misses one each second.
const LEAST_COMPLAINTS: usize = 4;
const MTU_OPTION: &str = "com.docker.network.driver.mtu";

pub(super) enum Purpose<'a> {
    Gossip(&'a str),
    GossipOverUdp,
    Crossing(&'a str, &'a Overlay),
    FullSize(&'a str, &'a Overlay),
    Link,
}

enum GossipFailure {
    Tcp,
    Udp,
    Unacquainted,
}

type Host<'a> = (&'a str, &'a Sighting);

/// Each pair in both directions.
fn pairs<'a>(survey: &Survey<'a>) -> Vec<(Host<'a>, Host<'a>)> {
    let all = || survey.seen.iter().map(|(name, sighting)| (*name, *sighting));
    let pairs = all().flat_map(|one| all().map(move |other| (one, other)));
    pairs
        .filter(|((one, _), (other, _))| one != other && survey.scope.has_pair(one, other))
        .collect()
}

/// By name, the overlays that carry traffic. Every swarm has an ingress, and many do not use it.
fn in_use<'a>(survey: &Survey<'a>) -> BTreeMap<&'a String, &'a Overlay> {
    let uses_mesh = survey.services.iter().any(|(service, _)| service.uses_mesh);
    let all = survey.seen.values().flat_map(|sighting| &sighting.overlays);
    all.filter(|it| uses_mesh || !it.is_ingress).map(|it| (&it.name, it)).collect()
}

pub(super) fn plan<'a>(survey: &Survey<'a>) -> Trials<Purpose<'a>> {
    let mut trials = Trials::new();
    // An unused ingress stands in for the other overlays, on a node that has no task yet.
    let largest = in_use(survey).values().map(|overlay| overlay.link_mtu).max();
    for ((node, own), (peer, theirs)) in pairs(survey) {
        if let Some(address) = theirs.address {
            let probe = Probe::Connect(SocketAddr::new(address, GOSSIP_PORT));
            trials.add(node, Namespace::Host, probe, Purpose::Gossip(peer));
        }
        for overlay in own.overlays.iter().filter(|overlay| overlay.address.is_some()) {
            let Some(to) = theirs.overlay(&overlay.id).and_then(|it| it.address) else { continue };
            let mut add =
                |probe, purpose| trials.add(node, Namespace::balancer(overlay), probe, purpose);
            add(
                Probe::Connect(SocketAddr::new(to, DISCARD_PORT)),
                Purpose::Crossing(peer, overlay),
            );
            if let Some(largest) = largest {
                let mtu = overlay.mtu(overlay.link_mtu.min(largest));
                add(Probe::FullSize { to, mtu }, Purpose::FullSize(peer, overlay));
            }
        }
    }
    // A node without a task does not tell its data path, so it is taken to be set up as the rest.
    let is_usual =
        survey.seen.values().all(|it| it.data_path.is_none_or(|own| it.address == Some(own)));
    for (node, sighting) in survey.seen.iter().filter(|_| survey.up.len() > 1) {
        let data_path = sighting.data_path.or(sighting.address.filter(|_| is_usual));
        trials.add(node, Namespace::Host, Probe::GossipComplaints, Purpose::GossipOverUdp);
        if let Some(address) = data_path.filter(|_| largest.is_some()) {
            trials.add(node, Namespace::Host, Probe::Link(address), Purpose::Link);
        }
    }
    trials
}

/// The nodes of each defect that lets no traffic pass.
pub(super) struct Cuts(Vec<BTreeSet<String>>);

impl Cuts {
    pub fn of(health: &Health) -> Self {
        let subjects = health.defects.iter().map(|defect| &defect.subject);
        Self(subjects.filter(|it| it.kind.is_cut()).map(|it| it.nodes.clone()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn separate(&self, one: &str, other: &str) -> bool {
        one != other && self.0.iter().any(|nodes| nodes.iter().all(|it| it == one || it == other))
    }
}

pub(super) fn judge<'a>(health: &mut Health, survey: &Survey<'a>, outcomes: Outcomes<Purpose<'a>>) {
    let (mut gossip, mut complaints) = (unacquainted(survey), Vec::new());
    let (mut silent, mut lost, mut links) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (from, purpose, answer) in outcomes {
        match (purpose, answer) {
            (Purpose::Gossip(to), answer) if answer != Answer::Accepted => {
                gossip.push(Break { from, to, detail: GossipFailure::Tcp });
            }
            (Purpose::GossipOverUdp, Answer::Names(names)) => {
                let peers = names.iter().filter_map(|name| named_in_gossip(survey, &from, name));
                complaints.extend(peers.map(|to| Break {
                    from: from.clone(),
                    to,
                    detail: GossipFailure::Udp,
                }));
            }
            (Purpose::Crossing(to, overlay), answer) if answer.has_arrived() => {
                health.crossings.insert(Crossing {
                    network: overlay.name.clone(),
                    from,
                    to: to.into(),
                });
            }
            (Purpose::Crossing(to, detail), _) => silent.push(Break { from, to, detail }),
            (Purpose::FullSize(to, detail), answer) if !answer.has_arrived() => {
                lost.push(Break { from, to, detail });
            }
            (Purpose::Link, Answer::Link { name, mtu }) => drop(links.insert(from, (name, mtu))),
            _ => {}
        }
    }
    if complaints.len() >= LEAST_COMPLAINTS {
        gossip.extend(complaints);
    }
    // Each kind of break would cause the next, so only the first is reported.
    health.defects.extend(blame(gossip).iter().map(no_gossip));
    let cuts = Cuts::of(health);
    silent.retain(|it| !cuts.separate(&it.from, it.to));
    health.defects.extend(blame(silent).iter().map(no_traffic));
    outsiders(health, survey);
    let cuts = Cuts::of(health);
    lost.retain(|it| !cuts.separate(&it.from, it.to));
    health.defects.extend(small_links(survey, &links, &mut lost));
    health.defects.extend(blame(lost).iter().map(no_full_size));
}

fn named_in_gossip<'a>(survey: &Survey<'a>, node: &str, name: &str) -> Option<&'a str> {
    let address = survey.seen.get(node)?.overlays.iter().find_map(|it| it.peers.get(name))?;
    survey.seen.iter().find(|(_, it)| it.address == Some(*address)).map(|(peer, _)| *peer)
}

/// The pairs that share an overlay, of which one has not heard so from the other.
fn unacquainted<'a>(survey: &Survey<'a>) -> Vec<Break<'a, GossipFailure>> {
    let mut breaks = Vec::new();
    for ((node, own), (peer, theirs)) in pairs(survey) {
        let lists_node =
            |overlay: &Overlay| overlay.peers.values().any(|it| Some(*it) == own.address);
        let is_unheard = |overlay: &Overlay| {
            let there = theirs.overlay(&overlay.id).filter(|it| it.address.is_some());
            lists_node(overlay) && there.is_some_and(|it| !lists_node(it))
        };
        if own.overlays.iter().any(is_unheard) {
            breaks.push(Break {
                from: node.to_owned(),
                to: peer,
                detail: GossipFailure::Unacquainted,
            });
        }
    }
    breaks
}

fn defect<Detail>(kind: Kind, blamed: &Blamed<Detail>, message: String, hint: Hint) -> Defect {
    let subject = Subject { kind, name: None, nodes: blamed.nodes.clone() };
    Defect::new(subject, Level::Critical, message, hint)
}

fn no_gossip(blamed: &Blamed<GossipFailure>) -> Defect {
    let (place, suspects) = (blamed.place(), blamed.suspects());
    let blocked: BTreeSet<_> = (blamed.breaks.iter())
        .filter_map(|it| match it.detail {
            GossipFailure::Tcp => Some("7946/tcp"),
            GossipFailure::Udp => Some("7946/udp"),
            GossipFailure::Unacquainted => None,
        })
        .collect();
    let effect = "so they do not learn where each other's tasks are";
    let open = format!("open 7946/tcp and 7946/udp to the other nodes on {suspects}");
    if blocked.is_empty() {
        let message = format!("no gossip has passed {place}, {effect}");
        // Gossip can miss a node. Each exchanges all that it knows with one peer every 30 seconds.
        let hint = hint!(
            "just after a deploy, look again in a minute; otherwise {open}; if they have been open \
             for two minutes, {}",
            restart_hint(&blamed.nodes)
        );
        return Defect { is_passing: true, ..defect(Kind::Gossip, blamed, message, hint) };
    }
    // Only Docker's log tells of UDP, and it still does just after the loss has ended.
    let is_passing = !blocked.contains("7946/tcp");
    let hint = if is_passing { format!("{open}, and look again after 10 seconds") } else { open };
    let message = format!("gossip ({}) does not pass {place}, {effect}", listed(blocked));
    Defect { is_passing, ..defect(Kind::Gossip, blamed, message, hint.into()) }
}

fn networks(blamed: &Blamed<&Overlay>) -> String {
    listed(BTreeSet::from_iter(blamed.breaks.iter().map(|it| &it.detail.name)))
}

fn no_traffic(blamed: &Blamed<&Overlay>) -> Defect {
    let message = format!("no traffic passes {} on {}", blamed.place(), networks(blamed));
    let needed = match blamed.breaks.iter().filter(|it| it.detail.is_encrypted).count() {
        0 => "4789/udp",
        count if count == blamed.breaks.len() => "IP protocol 50 (ESP)",
        _ => "4789/udp and IP protocol 50 (ESP)",
    };
    let suspects = blamed.suspects();
    let hint = hint!(
        "open {needed} to the other nodes on {suspects}, and check that their --data-path-addr \
         are on one network; if all that holds, {}",
        restart_hint(&blamed.nodes)
    );
    defect(Kind::Overlay, blamed, message, hint)
}

/// The nodes that are on no overlay with another. With an ingress network, each should be.
fn outsiders(health: &mut Health, survey: &Survey) {
    let is_on_ingress = |it: &Sighting| it.ingress().is_some_and(|it| it.address.is_some());
    let has_ingress = survey.seen.values().any(|it| is_on_ingress(it));
    for (node, sighting) in survey.seen.iter().filter(|(_, it)| !is_on_ingress(it)) {
        if has_ingress {
            let subject = Subject::new(Kind::Overlay, None, &[node]);
            let hint = hint!("if that lasts for a minute, {}", restart_hint(&subject.nodes));
            let message = format!("{node} has not joined the ingress network");
            if !Cuts::of(health).0.contains(&subject.nodes) {
                health.defects.push(Defect::new(subject, Level::Critical, message, hint));
            }
        } else if survey.up.len() > 1 && sighting.overlays.is_empty() {
            let what = format!("overlay traffic on {node}");
            health.gaps.push(Gap::inherent(what, "it is on no overlay network"));
        }
    }
}

fn smaller_overlays(networks: &str, mtu: &str) -> String {
    format!("make {networks} again with the driver option {MTU_OPTION}={mtu}")
}

/// The nodes whose own interface is too small for an overlay. The kernel may hide that from a
/// probe, by fragmenting for ten minutes after the first loss. It takes their breaks out of `lost`.
fn small_links(
    survey: &Survey,
    links: &BTreeMap<String, (String, u32)>,
    lost: &mut Vec<Break<&Overlay>>,
) -> Vec<Defect> {
    let overlays = in_use(survey);
    let needed = overlays.values().map(|overlay| overlay.link_mtu).max().unwrap_or_default();
    let small: Vec<_> = links.iter().filter(|(_, (_, mtu))| *mtu < needed).collect();
    let is_everywhere = small.len() > 1 && small.len() == links.len();
    let mut defects = Vec::new();
    for group in small.chunks(if is_everywhere { small.len() } else { 1 }) {
        let Some((node, (link, mtu))) = group.iter().min_by_key(|(_, (_, mtu))| mtu) else {
            continue;
        };
        let nodes = if is_everywhere { Vec::new() } else { vec![node.as_str()] };
        let place = if is_everywhere { "the nodes" } else { node.as_str() };
        let networks = listed(overlays.values().filter(|it| it.link_mtu > *mtu).map(|it| &it.name));
        let count = lost.len();
        lost.retain(|it| !is_everywhere && it.from != **node && it.to != *node);
        defects.push(Defect::new(
            Subject::new(Kind::PacketSize, None, &nodes),
            if lost.len() < count { Level::Critical } else { Level::Warning },
            format!(
                "{link} on {place} has an MTU of {mtu}, and full-size packets on {networks} need \
                 {needed}, so large answers may hang"
            ),
            format!(
                "raise that MTU to {needed}, or {}",
                smaller_overlays(&networks, &mtu.to_string())
            ),
        ));
    }
    defects
}

fn no_full_size(blamed: &Blamed<&Overlay>) -> Defect {
    let (place, networks) = (blamed.place(), networks(blamed));
    let message =
        format!("full-size packets are lost {place} on {networks}, so large answers hang");
    let hint = hint!(
        "the way between them carries only smaller packets; raise its MTU, or {}",
        smaller_overlays(&networks, "THAT_MTU")
    );
    defect(Kind::PacketSize, blamed, message, hint)
}
