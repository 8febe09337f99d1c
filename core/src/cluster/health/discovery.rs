//! How a container finds a service: by its name, and through its virtual IP.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::probe::{Answer, Namespace, Probe};
use super::routes::{Miss, Misses, Route};
use super::services::serving_at;
use super::survey::{Outcomes, Survey, Trials};
use super::{Kind, Overlay};
use crate::cluster::{Mode, Service, TaskState};
use crate::problem::{hint, listed, shell};

/// Docker cuts a DNS answer off at 512 bytes.
const MOST_IN_ANSWER: usize = 20;

/// A service on one network.
#[derive(Clone)]
pub(super) struct Member<'a> {
    service: &'a Service,
    virtual_ip: Option<IpAddr>,
    /// The addresses of its tasks that serve. There is at least one.
    tasks: BTreeSet<IpAddr>,
}

pub(super) enum Purpose<'a> {
    Backends(&'a Overlay),
    Name(&'a Overlay, Member<'a>),
    VirtualIp(&'a Overlay, &'a Service),
}

/// By network ID.
fn members<'a>(survey: &Survey<'a>) -> BTreeMap<&'a String, Vec<Member<'a>>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (service, tasks) in survey.services.iter().filter(|(it, _)| it.mode != Mode::Job) {
        let mut addresses = BTreeMap::<_, BTreeSet<_>>::new();
        let serving = tasks.iter().copied().filter(|task| serving_at(task, &survey.up).is_some());
        for (network, address) in serving.flat_map(|task| &task.addresses) {
            addresses.entry(network).or_default().insert(*address);
        }
        for (network, tasks) in addresses {
            let virtual_ip = service.virtual_ips.get(network).copied();
            members.entry(network).or_default().push(Member { service, virtual_ip, tasks });
        }
    }
    members
}

/// By network ID, the addresses that a task or a plain container may still hold.
fn held<'a>(survey: &Survey<'a>) -> BTreeSet<(&'a String, IpAddr)> {
    let tasks = survey.workloads.tasks.iter().filter(|task| task.state != TaskState::Ended);
    tasks.flat_map(|task| &task.addresses).map(|(network, address)| (network, *address)).collect()
}

pub(super) fn plan<'a>(survey: &Survey<'a>) -> Trials<Purpose<'a>> {
    let (mut trials, members) = (Trials::new(), members(survey));
    for (node, sighting) in &survey.seen {
        for overlay in sighting.overlays.iter().filter(|overlay| overlay.address.is_some()) {
            let members = members.get(&overlay.id).map_or(&[][..], Vec::as_slice);
            if members.iter().any(|member| member.virtual_ip.is_some()) {
                trials.add(
                    node,
                    Namespace::balancer(overlay),
                    Probe::Backends,
                    Purpose::Backends(overlay),
                );
            }
            // Ingress has no names, and its virtual IPs are tried by their published ports.
            let Some(client) = overlay.client.filter(|_| !overlay.is_ingress) else { continue };
            for member in members {
                let mut add =
                    |probe, purpose| trials.add(node, Namespace::Container(client), probe, purpose);
                let name = format!("{}.{}", member.service.name, overlay.name);
                add(Probe::Resolve(name), Purpose::Name(overlay, member.clone()));
                if let Some(address) = member.virtual_ip.filter(|_| !overlay.returns_directly) {
                    let balancer = Namespace::balancer_name(overlay);
                    add(
                        Probe::VirtualIp { address, balancer },
                        Purpose::VirtualIp(overlay, member.service),
                    );
                }
            }
        }
    }
    trials
}

fn route(kind: Kind, service: &Service) -> Route {
    Route { kind, name: service.name.clone(), service: service.name.clone() }
}

fn miss(overlay: &Overlay, why: &str) -> Miss {
    Miss::new(format!("{why} (network {})", overlay.name))
}

pub(super) fn judge(misses: &mut Misses, survey: &Survey, outcomes: Outcomes<Purpose>) {
    let (members, held) = (members(survey), held(survey));
    for (node, purpose, answer) in outcomes {
        match purpose {
            Purpose::Backends(overlay) => {
                let members = members.get(&overlay.id).into_iter().flatten();
                for member in members.filter(|member| member.virtual_ip.is_some()) {
                    let miss = unbalanced(overlay, member, &answer);
                    misses.note(route(Kind::VirtualIp, member.service), &node, miss);
                }
                if let Answer::Addresses(backends) = answer {
                    for address in
                        backends.into_iter().filter(|it| !held.contains(&(&overlay.id, *it)))
                    {
                        let stale = format!("{address} on {}", overlay.name);
                        misses.stale.entry(node.clone()).or_default().push(stale);
                    }
                }
            }
            Purpose::Name(overlay, member) => {
                let why = misnamed(&member, &answer, |it| held.contains(&(&overlay.id, it)));
                misses.note(
                    route(Kind::Dns, member.service),
                    &node,
                    why.map(|why| miss(overlay, &why)),
                );
            }
            Purpose::VirtualIp(overlay, service) => {
                let miss = (!answer.has_arrived()).then(|| miss(overlay, &answer.failure()));
                misses.note(route(Kind::VirtualIp, service), &node, miss);
            }
        }
    }
}

/// One connection reaches only one task, so the balancer's table must show the others.
fn unbalanced(overlay: &Overlay, member: &Member, answer: &Answer) -> Option<Miss> {
    let Answer::Addresses(backends) = answer else {
        let hint = hint!(
            "load it with `{}` and restart Docker, or give the service `endpoint_mode: dnsrr`",
            shell!("modprobe ip_vs")
        );
        return Some(Miss { hint: Some(hint), ..Miss::new("the kernel has no IPVS".into()) });
    };
    let (left_out, all) = (member.tasks.difference(backends).count(), member.tasks.len());
    (left_out > 0 && !member.service.is_updating()).then(|| Miss {
        omits_task: true,
        ..miss(overlay, &format!("it leaves out {left_out} of {all} tasks"))
    })
}

fn misnamed(member: &Member, answer: &Answer, is_held: impl Fn(IpAddr) -> bool) -> Option<String> {
    let Answer::Addresses(found) = answer else { return Some(answer.failure()) };
    if member.service.is_updating() {
        return None;
    }
    if found.is_empty() {
        return Some("the name is not known".into());
    }
    // An alias of another service may add addresses of its own.
    let is_right = match member.virtual_ip {
        Some(address) => found.contains(&address),
        None => {
            found.iter().all(|address| is_held(*address))
                && (member.tasks.len() > MOST_IN_ANSWER || member.tasks.is_subset(found))
        }
    };
    let right = member.virtual_ip.map_or_else(|| listed(&member.tasks), |it| it.to_string());
    (!is_right).then(|| format!("it gives {} in place of {right}", listed(found)))
}
