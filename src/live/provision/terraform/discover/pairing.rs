//! Which server is which node. A wrong pairing would destroy the wrong server, so any doubt leaves
//! the node out.
//!
//! Names and private addresses repeat from one swarm to the next, as between staging and
//! production. Instance IDs, host keys and public addresses do not.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::IpAddr;

use super::host_keys::HostKeys;
use super::machine::{Machine, is_public, short_name};
use super::member::Marks;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    NothingMatches,
    /// Several servers fit the node, or several nodes fit the server.
    Ambiguous,
    /// The server has the node's name, and none of its addresses.
    OtherAddress,
    OtherPublicAddress,
    OtherInstanceId,
    OtherHostKey,
    /// The node is Down, so its address may have gone to a server of another name.
    AddressMayBeReused,
    /// It fits, but other nodes show that this state is another swarm's.
    OtherSwarm,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub node: String,
    pub doubt: Doubt,
    /// The servers that come into question.
    pub candidates: Vec<String>,
}

/// How well a server fits a node. The fields are in the order of their weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    has_id_or_key: bool,
    has_swarm_address: bool,
    has_public_address: bool,
    has_address: bool,
    has_name: bool,
}

impl Fit {
    fn of(marks: &Marks, machine: &Machine, keys: &HostKeys) -> Self {
        let has_any = |addresses: &[IpAddr]| machine.ips().any(|ip| addresses.contains(&ip));
        let has_name = machine.is_named(&marks.member.name);
        let has_swarm_address = has_any(&marks.swarm);
        // We may log in through a port that another server forwards.
        let has_address =
            has_swarm_address || has_any(&marks.interfaces) || (has_name && has_any(&marks.login));
        let public: Vec<_> = marks.addresses().filter(|ip| is_public(*ip)).collect();
        Self {
            has_id_or_key: marks.instance_id.is_some_and(|id| instance_id(machine) == Some(id))
                || keys.is_proven_for(marks.member, machine),
            has_swarm_address,
            has_public_address: has_address && has_any(&public),
            has_address,
            has_name,
        }
    }

    /// No server of another swarm could fit so well.
    fn is_certain(self) -> bool {
        self.has_id_or_key || self.has_public_address
    }
}

/// Scaleway puts the zone in front.
fn instance_id<'m>(machine: &'m Machine) -> Option<&'m str> {
    machine.id.as_deref()?.rsplit('/').next()
}

/// Some providers give cloud-init an ID of another sort than Terraform's, which says nothing.
fn are_ids_of_one_sort(ids: [&str; 2]) -> bool {
    let sorts: [fn(&str) -> bool; 4] = [
        |id| id.len() >= 6 && id.bytes().all(|byte| byte.is_ascii_digit()),
        |id| id.split('-').map(str::len).eq([8, 4, 4, 4, 12]),
        |id| id.starts_with("i-"),
        |id| id.starts_with("ocid1."),
    ];
    sorts.iter().any(|is_of_sort| ids.into_iter().all(is_of_sort))
}

fn contradiction(marks: &Marks, machine: &Machine, fit: Fit, keys: &HostKeys) -> Option<Doubt> {
    let ids = marks.instance_id.zip(instance_id(machine));
    let both_are_public = |ours: IpAddr| {
        let is_alike = |theirs: IpAddr| is_public(theirs) && theirs.is_ipv4() == ours.is_ipv4();
        is_public(ours) && machine.ips().any(is_alike)
    };
    if fit.is_certain() {
        None
    } else if !fit.has_address && !machine.addresses.is_empty() {
        Some(Doubt::OtherAddress)
    } else if ids.is_some_and(|ids| are_ids_of_one_sort(ids.into())) {
        Some(Doubt::OtherInstanceId)
    } else if marks.addresses().any(both_are_public) {
        Some(Doubt::OtherPublicAddress)
    } else if keys.is_disproven_for(marks.member, machine) {
        Some(Doubt::OtherHostKey)
    } else if marks.member.is_down && !fit.has_name {
        Some(Doubt::AddressMayBeReused)
    } else {
        None
    }
}

/// A server by its position among the machines, or else why not, and the candidates.
type Choice = Result<(usize, Fit), (Doubt, Vec<usize>)>;

struct Chooser<'c> {
    machines: &'c [Machine<'c>],
    keys: &'c HostKeys<'c>,
    by_address: HashMap<IpAddr, Vec<usize>>,
    by_short_name: HashMap<String, Vec<usize>>,
    node_names: HashSet<String>,
}

impl<'c> Chooser<'c> {
    fn new(members: &[Marks], machines: &'c [Machine<'c>], keys: &'c HostKeys<'c>) -> Self {
        let mut by_address = HashMap::<_, Vec<_>>::new();
        let mut by_short_name = HashMap::<_, Vec<_>>::new();
        for (position, machine) in machines.iter().enumerate() {
            for ip in machine.ips() {
                by_address.entry(ip).or_default().push(position);
            }
            for name in machine.short_names() {
                by_short_name.entry(name).or_default().push(position);
            }
        }
        // A Down node's name may be what the server was called before it was renamed.
        let running = members.iter().filter(|marks| !marks.member.is_down);
        let node_names = running.map(|marks| short_name(&marks.member.name)).collect();
        Self { machines, keys, by_address, by_short_name, node_names }
    }

    /// The best fit comes first.
    fn candidates(&self, marks: &Marks) -> Vec<(usize, Fit)> {
        let by_address = marks.addresses().filter_map(|ip| self.by_address.get(&ip));
        let by_name = self.by_short_name.get(&short_name(&marks.member.name));
        let positions: BTreeSet<_> = by_address.chain(by_name).flatten().copied().collect();
        let mut fits: Vec<_> = (positions.into_iter())
            .map(|position| (position, Fit::of(marks, &self.machines[position], self.keys)))
            .filter(|(_, fit)| fit.has_address || fit.has_name)
            .collect();
        fits.sort_by_key(|(_, fit)| std::cmp::Reverse(*fit));
        fits
    }

    fn choose(&self, marks: &Marks) -> Choice {
        let candidates = self.candidates(marks);
        let doubt = |(position, fit): &(usize, Fit)| {
            contradiction(marks, &self.machines[*position], *fit, self.keys)
        };
        let mut possible = candidates.iter().filter(|candidate| doubt(candidate).is_none());
        let Some(&(best, fit)) = possible.next() else {
            let first = candidates.first().and_then(|first| Some((doubt(first)?, vec![first.0])));
            return Err(first.unwrap_or((Doubt::NothingMatches, Vec::new())));
        };
        // The address says one thing and the names another, as after DHCP has swapped addresses.
        let is_crossed = !fit.is_certain()
            && !fit.has_name
            && (candidates.iter().any(|(_, other)| other.has_name)
                || self.machines[best].short_names().any(|name| self.node_names.contains(&name)));
        // A name alone will do only where nothing else comes into question.
        let is_guess = !fit.is_certain() && !fit.has_address && candidates.len() > 1;
        if is_crossed || is_guess || possible.any(|(_, other)| *other == fit) {
            return Err((Doubt::Ambiguous, candidates.iter().map(|it| it.0).collect()));
        }
        Ok((best, fit))
    }
}

/// Finds each member's server.
pub fn pair<'c>(
    members: &[Marks],
    machines: &'c [Machine<'c>],
    keys: &'c HostKeys<'c>,
) -> Vec<Result<&'c Machine<'c>, LeftOut>> {
    let chooser = Chooser::new(members, machines, keys);
    let choices: Vec<_> = members.iter().map(|marks| chooser.choose(marks)).collect();

    let mut claims = HashMap::<_, Vec<_>>::new();
    for (position, fit) in choices.iter().flatten() {
        claims.entry(*position).or_default().push(*fit);
    }
    let shows_other_swarm = |choice: &Choice| {
        use Doubt::{OtherHostKey, OtherInstanceId, OtherPublicAddress};
        matches!(choice, Err((OtherPublicAddress | OtherInstanceId | OtherHostKey, _)))
    };
    let is_other_swarm = choices.iter().any(shows_other_swarm)
        && !choices.iter().flatten().any(|(_, fit)| fit.is_certain());

    let settle = |(marks, choice): (&Marks, Choice)| {
        let (doubt, candidates) = match choice {
            Ok((position, _)) if is_other_swarm => (Doubt::OtherSwarm, vec![position]),
            Ok((position, fit)) => {
                // Only a certain claim beats another.
                let is_rival = |other: &&Fit| other.is_certain() || !fit.is_certain();
                if claims[&position].iter().filter(is_rival).count() == 1 {
                    return Ok(&machines[position]);
                }
                (Doubt::Ambiguous, vec![position])
            }
            Err(doubt) => doubt,
        };
        let candidates = candidates.into_iter().map(|it| machines[it].resource.address.into());
        Err(LeftOut { node: marks.member.name.clone(), doubt, candidates: candidates.collect() })
    };
    members.iter().zip(choices).map(settle).collect()
}
