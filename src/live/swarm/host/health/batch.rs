//! The probes that share one shell: their steps for health_steps.sh, and what its output means.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use swarmctl_core::cluster::health::{Answer, Namespace, Probe, Trial};

use super::{dns, printf_format};

const IP_AND_UDP_HEADERS: u32 = 28;
const NOT_FOUND: &str = "127";
const TOO_SLOW: &str = "the host was too slow to answer";
const QUEUES_BEFORE: &str = "queues,before";
const QUEUES_AFTER: &str = "queues,after";

/// An answer, or why the probe was not made.
type Tried = Result<Answer, String>;

/// One step's output. Without a status, its time has run out.
#[derive(Default)]
struct Said<'a> {
    lines: Vec<&'a str>,
    status: Option<&'a str>,
}

/// One batch's output.
#[derive(Default)]
pub struct Report<'a> {
    /// What came before the first step, such as nsenter's complaint.
    preamble: Vec<&'a str>,
    steps: Vec<Said<'a>>,
}

impl<'a> Report<'a> {
    pub fn all_in(output: &'a str, count: usize) -> Option<Vec<Self>> {
        let mut reports: Vec<_> = (0..count).map(|_| Self::default()).collect();
        for line in output.strip_suffix("end\n")?.lines() {
            let (number, text) = line.split_once(' ')?;
            let report = reports.get_mut(number.parse::<usize>().ok()?)?;
            match (report.steps.last_mut(), text.strip_prefix("= ")) {
                _ if text == ">" => report.steps.push(Said::default()),
                (Some(step), Some(status)) => step.status = Some(status),
                (Some(step), None) => step.lines.push(text),
                (None, _) => report.preamble.push(text),
            }
        }
        Some(reports)
    }
}

pub struct Batch<'a> {
    pub seconds: usize,
    /// Each has its position among the host's trials. All have one namespace.
    members: Vec<(usize, &'a Trial)>,
    closed_port: u16,
}

impl<'a> Batch<'a> {
    pub fn new(seconds: usize, members: Vec<(usize, &'a Trial)>, closed_port: u16) -> Self {
        Self { seconds, members, closed_port }
    }

    fn probes(&self) -> impl Iterator<Item = &'a Probe> {
        self.members.iter().map(|(_, trial)| &trial.probe)
    }

    /// Names are asked for in groups, and so have no step of their own.
    fn step(&self, probe: &Probe) -> Option<String> {
        Some(match probe {
            Probe::Connect(to) | Probe::Ingress(to) => format!("connect,{},{}", to.ip(), to.port()),
            Probe::VirtualIp { address, .. } => format!("connect,{address},{}", self.closed_port),
            Probe::FullSize { to, mtu } => {
                format!("full_size,{to},{}", mtu.saturating_sub(IP_AND_UDP_HEADERS))
            }
            Probe::Backends => "backends".into(),
            Probe::Link(address) => format!("link_with,{address}"),
            Probe::GossipComplaints => "gossip_complaints".into(),
            Probe::StoppedByHand(folder) => {
                format!("stopped_by_hand,{}", printf_format(folder.as_bytes()))
            }
            Probe::Resolve(_) => return None,
        })
    }

    fn balanced_step(&self, balancer: &str) -> String {
        format!("balanced,{balancer},{:04X}", self.closed_port)
    }

    fn names(&self) -> Vec<&'a str> {
        let name = |probe: &'a Probe| {
            if let Probe::Resolve(name) = probe { Some(name.as_str()) } else { None }
        };
        self.probes().filter_map(name).filter(|name| dns::is_valid(name)).collect()
    }

    fn steps(&self) -> Vec<String> {
        let has_ingress = self.probes().any(|probe| matches!(probe, Probe::Ingress(_)));
        let queues = |step: &str| has_ingress.then(|| step.to_owned());
        let balancers = self.probes().filter_map(|probe| match probe {
            Probe::VirtualIp { balancer, .. } => Some(self.balanced_step(balancer)),
            _ => None,
        });
        (queues(QUEUES_BEFORE).into_iter())
            .chain(self.probes().filter_map(|probe| self.step(probe)))
            .chain(queues(QUEUES_AFTER))
            .chain(BTreeSet::from_iter(balancers))
            .chain(self.names().chunks(dns::AT_ONCE).map(dns::step))
            .collect()
    }

    pub fn line(&self) -> String {
        let namespace = match &self.members[0].1.namespace {
            Namespace::Host => "host".into(),
            Namespace::Balancer(name) => name.clone(),
            Namespace::Container(process) => format!("/proc/{process}/ns/net"),
        };
        format!("{} {namespace} {}", self.seconds, self.steps().join(" "))
    }

    pub fn answers(&self, report: &Report) -> Vec<(usize, Tried)> {
        let said: BTreeMap<_, _> = self.steps().into_iter().zip(&report.steps).collect();
        let begun = |step: &str| match said.get(step) {
            Some(said) => said.lacking_tool().map_or(Ok(*said), Err),
            None => Err(report.preamble.last().map_or(TOO_SLOW, |why| why).to_owned()),
        };
        let lines = |step: &str| begun(step).and_then(Said::finished);
        let grown = lines(QUEUES_BEFORE).and_then(|before| Ok(grown(before, lines(QUEUES_AFTER)?)));
        let (mut balanced, mut resolved) = (BTreeMap::new(), BTreeMap::new());
        for names in self.names().chunks(dns::AT_ONCE) {
            let found = begun(&dns::step(names)).map(|said| dns::answers(names, &said.lines));
            for (position, name) in names.iter().enumerate() {
                resolved.insert(
                    *name,
                    found.as_ref().map(|all| all[position].clone()).map_err(String::clone),
                );
            }
        }
        let mut answer = |probe: &'a Probe| {
            let said = match (probe, self.step(probe)) {
                (Probe::Resolve(name), _) => {
                    return resolved.get(name.as_str()).cloned().unwrap_or(Ok(Answer::Absent));
                }
                (_, step) => begun(&step.unwrap_or_default())?,
            };
            match (probe, said.outcome()) {
                (Probe::Ingress(to), Answer::Accepted) if grown.as_ref()?.contains(&to.port()) => {
                    Ok(Answer::NotForwarded)
                }
                (
                    Probe::VirtualIp { address, balancer },
                    reply @ (Answer::Accepted | Answer::Refused),
                ) => {
                    let read = || lines(&self.balanced_step(balancer)).map(passed_on);
                    let passed = balanced.entry(balancer).or_insert_with(read).as_ref()?;
                    Ok(if passed.contains(address) { reply } else { Answer::NotForwarded })
                }
                (Probe::Backends, _) => backends(said.finished()?),
                (Probe::Link(_), _) => link(said.finished()?),
                (Probe::GossipComplaints, _) => {
                    Ok(Answer::Names(said.lines.iter().map(|it| it.to_string()).collect()))
                }
                (Probe::StoppedByHand(_), _) => stopped_by_hand(said.finished()?),
                (_, outcome) => Ok(outcome),
            }
        };
        self.members.iter().map(|(position, trial)| (*position, answer(&trial.probe))).collect()
    }
}

impl<'a> Said<'a> {
    fn lacking_tool(&self) -> Option<String> {
        let complaint = self.lines.iter().find(|line| line.ends_with(" not found"));
        let own = self.lines.last().filter(|_| self.status == Some(NOT_FOUND));
        complaint.or(own).map(|why| why.to_string())
    }

    fn finished(&self) -> Result<&[&'a str], String> {
        self.status.map(|_| self.lines.as_slice()).ok_or_else(|| TOO_SLOW.to_owned())
    }

    fn outcome(&self) -> Answer {
        let complaint = self.lines.iter().rev().find_map(|line| Some(line.rsplit_once(": ")?.1));
        match (self.status, complaint) {
            (Some("0"), _) => Answer::Accepted,
            _ if self.lines.iter().any(|line| line.contains("Connection refused")) => {
                Answer::Refused
            }
            (Some(_), Some(why)) => Answer::Failed(why.to_lowercase()),
            _ => Answer::Silent,
        }
    }
}

fn hex_address(word: &str) -> Option<IpAddr> {
    Some(Ipv4Addr::from(u32::from_str_radix(word, 16).ok()?).into())
}

fn not_understood(lines: &[&str]) -> String {
    format!("the answer {:?} is not understood", lines.first().unwrap_or(&""))
}

/// The ports at which more connections wait than before. dockerd holds each ingress port open, but
/// accepts nothing, so a connection that its rules have not turned aside stays in that queue.
fn grown(before: &[&str], after: &[&str]) -> BTreeSet<u16> {
    let queue = |line: &&str| {
        let (address, queues) = line.split_once(' ')?;
        let hex = |text: &str| u32::from_str_radix(text.rsplit_once(':')?.1, 16).ok();
        Some(((address.to_owned(), u16::try_from(hex(address)?).ok()?), hex(queues)?))
    };
    let before: BTreeMap<_, _> = before.iter().filter_map(queue).collect();
    let has_grown =
        |(socket, waiting): &(_, u32)| before.get(socket).is_some_and(|it| waiting > it);
    after.iter().filter_map(queue).filter(has_grown).map(|((_, port), _)| port).collect()
}

/// The virtual IPs in lines of /proc/net/ip_vs_conn.
fn passed_on(lines: &[&str]) -> BTreeSet<IpAddr> {
    lines.iter().filter_map(|line| hex_address(line.split_whitespace().nth(3)?)).collect()
}

/// Reads /proc/net/ip_vs. A task that is stopping has the weight 0.
fn backends(lines: &[&str]) -> Tried {
    let backend = |line: &&str| match Vec::from_iter(line.split_whitespace())[..] {
        ["->", to, _, weight, ..] if weight != "0" => hex_address(to.split_once(':')?.0),
        _ => None,
    };
    match lines.first() {
        None => Ok(Answer::Absent),
        Some(title) if title.starts_with("IP Virtual Server") => {
            Ok(Answer::Addresses(lines.iter().filter_map(backend).collect()))
        }
        Some(_) => Err(not_understood(lines)),
    }
}

fn link(lines: &[&str]) -> Tried {
    let Some(line) = lines.first() else { return Ok(Answer::Absent) };
    let read = |(name, mtu): (&str, &str)| {
        Some(Answer::Link { name: name.into(), mtu: mtu.parse().ok()? })
    };
    line.split_once(' ').and_then(read).ok_or_else(|| not_understood(lines))
}

fn stopped_by_hand(lines: &[&str]) -> Tried {
    let flag = lines.last().and_then(|line| line.rsplit_once(':')?.1.parse().ok());
    flag.map(Answer::Flag).ok_or_else(|| not_understood(lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `output` has a `|` for each line break.
    fn answers(probes: &[Probe], output: &str) -> Vec<Tried> {
        let trial = |probe: &Probe| Trial {
            node: "n".into(),
            namespace: Namespace::Host,
            probe: probe.clone(),
        };
        let trials: Vec<_> = probes.iter().map(trial).collect();
        let output: String =
            output.split('|').flat_map(|line| ["0 ", line, "\n"]).chain(["end\n"]).collect();
        let reports = Report::all_in(&output, 1).unwrap();
        let answers =
            Batch::new(1, trials.iter().enumerate().collect(), 0xF000).answers(&reports[0]);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    fn port(probe: fn(std::net::SocketAddr) -> Probe, number: u16) -> Probe {
        probe(([172, 18, 0, 1], number).into())
    }

    #[test]
    fn a_probe_that_was_cut_off_is_silent_and_one_that_never_began_is_not_tried() {
        let probes = [1, 2, 3, 4].map(|number| port(Probe::Connect, number));
        let said = ">|= 0|>|probe: connect: Connection refused|= 1|>";
        let expected =
            [Ok(Answer::Accepted), Ok(Answer::Refused), Ok(Answer::Silent), Err(TOO_SLOW.into())];
        assert_eq!(answers(&probes, said), expected);
        assert_eq!(
            answers(&probes[..1], "nsenter: no such file"),
            [Err("nsenter: no such file".into())]
        );
        assert_eq!(answers(&probes[..1], ">|no nc|= 127"), [Err("no nc".into())]);
        assert!(Report::all_in("0 >\n0 = 0\n", 1).is_none());
    }

    #[test]
    fn a_connection_that_dockerd_itself_takes_is_no_answer() {
        let queues =
            |waiting| format!(">|00:0050 00000000:00000003|00:0051 00000000:0000000{waiting}|= 0");
        let said = format!("{}|>|= 0|>|= 0|{}", queues(0), queues(1));
        let probes = [80, 81].map(|number| port(Probe::Ingress, number));
        assert_eq!(answers(&probes, &said), [Ok(Answer::Accepted), Ok(Answer::NotForwarded)]);
    }

    #[test]
    fn a_refusal_proves_a_virtual_ip_only_if_ipvs_has_passed_the_connection_on() {
        let probes = [2, 3].map(|last| Probe::VirtualIp {
            address: [10, 0, 1, last].into(),
            balancer: "lb".into(),
        });
        let refused = ">|connect: Connection refused|= 1";
        let said = format!(
            "{refused}|{refused}|>|TCP 0A000109 9C40 0A000102 F000 0A000105 F000 CLOSE 9|= 0"
        );
        assert_eq!(answers(&probes, &said), [Ok(Answer::Refused), Ok(Answer::NotForwarded)]);
    }
}
