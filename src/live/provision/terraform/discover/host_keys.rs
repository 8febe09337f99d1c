//! Which of the state's keys are a server's host keys. One that it depends on may as well be the
//! login key, so the host has the last word.

use std::collections::{HashMap, HashSet};

use swarmctl_core::cluster::HostKey;

use super::attributes::parse_address;
use super::machine::Machine;
use super::member::Member;
use super::state::{Resource, State};

/// Whether the node of this name proves that it holds this key. `None` if it does not answer.
pub type Presents<'p> = &'p dyn Fn(&str, &HostKey) -> Option<bool>;

const ED25519: &str = "ssh-ed25519";

fn algorithm_of<'r>(key: &'r Resource) -> &'r str {
    key.public_key.as_ref().map(HostKey::algorithm).unwrap_or_default()
}

/// `key["a"]` and `key["a-rsa"]` may be meant for `server["a"]`, and `key["ab"]` is not.
fn is_indexed_like(key: &Resource, server: &Resource) -> bool {
    let pieces =
        |index: &'_ str| index.trim_matches(['[', ']', '"']).replace(['_', '.', '/', ':'], "-");
    let extends = |(ours, theirs): (&&str, &&str)| {
        ours == theirs || format!("-{}-", pieces(ours)).contains(&format!("-{}-", pieces(theirs)))
    };
    key.instance.len() == server.instance.len()
        && key.instance.iter().zip(&server.instance).all(extends)
}

pub struct HostKeys<'s> {
    state: &'s State<'s>,
    /// By node name, the key of the state that the node alone proved when we logged in.
    proven: HashMap<&'s str, &'s Resource<'s>>,
    /// The keys that any node proved.
    taken: HashSet<&'s str>,
}

impl<'s> HostKeys<'s> {
    pub fn new(state: &'s State<'s>, members: &'s [Member]) -> Self {
        let mut holders = HashMap::<_, Vec<_>>::new();
        for member in members {
            if let Some(key) = &member.proven_key {
                holders.entry(&key.fingerprint).or_default().push(member.name.as_str());
            }
        }
        let (mut proven, mut taken) = (HashMap::new(), HashSet::new());
        for key in &state.resources {
            let Some(names) = key.public_key.as_ref().and_then(|it| holders.get(&it.fingerprint))
            else {
                continue;
            };
            taken.insert(key.address);
            // A key that nodes share cannot be rotated for one of them.
            if let [name] = names[..] {
                proven.entry(name).or_insert(key);
            }
        }
        Self { state, proven, taken }
    }

    fn proven(&self, member: &Member, machine: &Machine) -> Option<&'s Resource<'s>> {
        self.proven.get(member.name.as_str()).copied().filter(|key| machine.resource.needs(key))
    }

    /// Ed25519 keys come first.
    fn candidates(&self, machine: &Machine<'s>) -> Vec<&'s Resource<'s>> {
        let mut keys = self.state.needed_by(machine.resource, |it| it.public_key.is_some());
        keys.retain(|key| is_indexed_like(key, machine.resource));
        keys.sort_by_key(|key| algorithm_of(key) != ED25519);
        keys
    }

    fn is_listed_in_an_output(&self, key: &Resource, machine: &Machine) -> bool {
        self.state.names_of(key).any(|name| match parse_address(name) {
            Some(ip) => machine.ips().any(|own| own == ip),
            None => machine.is_named(name),
        })
    }

    pub fn is_proven_for(&self, member: &Member, machine: &Machine) -> bool {
        self.proven(member, machine).is_some_and(|key| is_indexed_like(key, machine.resource))
    }

    /// The state gives the server a host key, and the node has another of the same type.
    pub fn is_disproven_for(&self, member: &Member, machine: &Machine<'s>) -> bool {
        let Some(proven) = &member.proven_key else { return false };
        let is_host_key = |key: &Resource| {
            self.is_listed_in_an_output(key, machine)
                || (!key.instance.is_empty() && key.block.contains("host"))
        };
        self.proven(member, machine).is_none()
            && (self.candidates(machine).into_iter())
                .any(|key| algorithm_of(key) == proven.algorithm() && is_host_key(key))
    }

    /// Returns `None` if the host does not answer.
    fn presented(
        &self,
        member: &Member,
        machine: &Machine<'s>,
        presents: Presents,
    ) -> Option<Vec<&'s Resource<'s>>> {
        let mut found = Vec::from_iter(self.proven(member, machine));
        let settled = member.proven_key.as_ref().map(HostKey::algorithm);
        // Clients would go on choosing the host's own key, whatever else Terraform gave it.
        if found.is_empty() && settled == Some(ED25519) {
            return Some(found);
        }
        for key in self.candidates(machine) {
            let kind = algorithm_of(key);
            let is_open = Some(kind) != settled
                && !found.iter().any(|it| algorithm_of(it) == kind)
                && !self.taken.contains(key.address);
            let Some(public_key) = key.public_key.as_ref().filter(|_| is_open) else { continue };
            match presents(&member.name, public_key) {
                Some(true) => found.push(key),
                None if found.is_empty() && settled.is_none() => return None,
                Some(false) | None => {}
            }
        }
        Some(found)
    }

    /// Gives each server one key of each type, Ed25519 first. A server that makes its own keys gets
    /// none.
    pub fn of_all(
        &self,
        pairs: &[(&Member, &Machine<'s>)],
        presents: Presents,
    ) -> Vec<Vec<&'s Resource<'s>>> {
        let answers: Vec<_> = pairs
            .iter()
            .map(|(member, machine)| self.presented(member, machine, presents))
            .collect();
        let presented = || answers.iter().flatten().flatten();
        let blocks: HashSet<_> = presented().map(|key| &key.block).collect();
        let mut claimed: HashSet<_> = presented().map(|key| key.address).collect();
        let keys_of = |(answer, (_, machine)): (&Option<Vec<_>>, &(_, &Machine<'s>))| {
            // A dead server is the one that most needs replacing, so its neighbours must vouch.
            let mut keys = answer.clone().unwrap_or_else(|| {
                let mut keys = self.candidates(machine);
                keys.retain(|key| {
                    (blocks.contains(&key.block) || self.is_listed_in_an_output(key, machine))
                        && claimed.insert(key.address)
                });
                keys
            });
            keys.sort_by_key(|key| (algorithm_of(key) != ED25519, algorithm_of(key)));
            keys.dedup_by_key(|key| algorithm_of(key));
            keys
        };
        answers.iter().zip(pairs).map(keys_of).collect()
    }
}
