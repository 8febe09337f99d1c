//! The result of `nodes`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use swarmctl_core::cluster::diagnosis::{Ailment, Diagnosis};
use swarmctl_core::cluster::{
    Availability, Inventory, KeyCheck, KeyState, Mislisting, Node, NodeId, NodeState, Role,
    dead_node_command, trust_hint,
};
use swarmctl_core::config::Config;
use swarmctl_core::problem::{Cause, Hint, Problem, hint, listed, quoted, shell, swarmctl};
use swarmctl_core::text::one_line;

use super::{Format, markdown, table, word};

pub const HEADER: [&str; 10] =
    ["NODE", "ROLE", "STATE", "ZONE", "ENGINE", "CPU", "MEMORY", "TASKS", "KEY", "NOTES"];

#[derive(Clone, Copy, Default, Serialize)]
struct Load {
    tasks: usize,
    reserved_nano_cpus: i64,
    total_nano_cpus: i64,
    reserved_memory_bytes: i64,
    total_memory_bytes: i64,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub name: String,
    /// A configured node that is not in the swarm has no ID.
    pub id: Option<NodeId>,
    is_configured: bool,
    role: Role,
    state: Option<NodeState>,
    reachability: Option<&'static str>,
    is_leader: bool,
    availability: Option<Availability>,
    zone: Option<String>,
    engine_version: Option<String>,
    has_version_skew: bool,
    down_since: Option<Timestamp>,
    is_lost: bool,
    #[serde(flatten)]
    load: Load,
    host_key: KeyCheck,
    /// This is `None` if the host cannot tell.
    pub needs_reboot: Option<bool>,
    /// This configured host has the node's ID, although the node is listed under another name.
    claimed_by: Option<String>,
    /// Why the node is not well, if its host has shown that.
    diagnosis: Option<Diagnosis>,
    #[serde(skip)]
    mislisting: Option<Mislisting>,
    /// This says what to do about a lost node.
    #[serde(skip)]
    way_out: Hint,
}

impl Load {
    fn plus(self, other: Self) -> Self {
        Self {
            tasks: self.tasks + other.tasks,
            reserved_nano_cpus: self.reserved_nano_cpus + other.reserved_nano_cpus,
            total_nano_cpus: self.total_nano_cpus + other.total_nano_cpus,
            reserved_memory_bytes: self.reserved_memory_bytes + other.reserved_memory_bytes,
            total_memory_bytes: self.total_memory_bytes + other.total_memory_bytes,
        }
    }

    fn cpu(&self) -> String {
        let cores = |nanos: i64| (nanos as f64 / 1e7).round() / 100.0;
        format!("{}/{}", cores(self.reserved_nano_cpus), cores(self.total_nano_cpus))
    }

    fn memory(&self) -> String {
        let gib = |bytes: i64| bytes as f64 / f64::from(1 << 30);
        format!("{:.1}/{:.1} GiB", gib(self.reserved_memory_bytes), gib(self.total_memory_bytes))
    }
}

/// Returns the commonest Docker version. The leader's wins a tie.
fn usual_version(nodes: &[Node]) -> Option<&String> {
    let mut votes = BTreeMap::<_, (usize, bool)>::new();
    for node in nodes.iter().filter(|node| !node.engine_version.is_empty()) {
        let (count, leads) = votes.entry(&node.engine_version).or_default();
        *count += 1;
        *leads |= node.is_leader();
    }
    votes.into_iter().max_by_key(|(_, votes)| *votes).map(|(version, _)| version)
}

/// Removal is advised only for a node that no host and no peer has heard from. A lost manager is
/// replaced: retiring it would leave one too few.
fn way_out(config: &Config, inventory: &Inventory, node: &Node) -> Hint {
    let Inventory { nodes, snapshot, keys, .. } = inventory;
    let (name, id) = (quoted(&node.hostname), &node.id);
    if let Some(mislisting) = inventory.mislistings().find(Mislisting::discredits_the_list) {
        return mislisting.hint();
    }
    if !node.is_lost_to_peers() {
        return hint!(
            "the other managers still reach it, so leave its role as it is; see: {}",
            swarmctl!("quorum")
        );
    }
    if nodes.iter().any(|other| other.hostname == node.hostname && other.id != *id) {
        return match snapshot.hosts.contains_key(&node.hostname) {
            true => snapshot.shared_name_hint(&node.hostname, nodes),
            false => hint!(
                "another node has the same name; if this record is of an earlier server, remove \
                 it: {}",
                swarmctl!("retire", &id.0)
            ),
        };
    }
    let removal = match (keys.get(&node.hostname).map(|key| key.state), node.role) {
        (Some(KeyState::Matches), _) => {
            return hint!(
                "{name} answers over SSH, so look at Docker on it: {}; {}",
                shell!("systemctl status docker"),
                shell!("journalctl -u docker")
            );
        }
        _ if !config.lists(&node.hostname) => swarmctl!("retire", &id.0),
        (Some(KeyState::Unreachable), Role::Manager) => config.dead_node_command(&node.hostname),
        (Some(KeyState::Unreachable), Role::Worker) => dead_node_command(&node.hostname, false),
        _ => return hint!("{name} could not be asked; find out why: {}", swarmctl!("keys show")),
    };
    hint!("if it will not come back: {}", &removal)
}

/// Lists every node that is in the swarm or in the config, sorted by name.
pub fn rows(config: &Config, inventory: &Inventory) -> Vec<Row> {
    let mut loads = HashMap::<&str, Load>::new();
    for task in &inventory.workloads.tasks {
        if let Some(id) = task.host() {
            let load = loads.entry(&id.0).or_default();
            load.tasks += 1;
            load.reserved_nano_cpus += task.reservations.nano_cpus;
            load.reserved_memory_bytes += task.reservations.memory_bytes;
        }
    }
    let usual = usual_version(&inventory.nodes);
    let zone_label = config.zone_label_among(&inventory.nodes);
    let named = |name: &String, role| Row {
        name: name.clone(),
        role,
        is_configured: config.nodes.contains_key(name),
        host_key: inventory.keys.get(name).cloned().unwrap_or_default(),
        ..Row::default()
    };
    let member = |node: &Node| {
        let down_since = (node.state == NodeState::Down).then_some(node.updated_at);
        let version = Some(&node.engine_version).filter(|version| !version.is_empty());
        let is_long_ago = |since| inventory.now.duration_since(since) > config.cluster.lost_after;
        let is_lost = down_since.is_some_and(is_long_ago);
        let mislisting = inventory.snapshot.mislisting_of(node);
        Row {
            claimed_by: mislisting.as_ref().map(|it| it.host.clone()),
            mislisting,
            way_out: if is_lost { way_out(config, inventory, node) } else { Hint::default() },
            id: Some(node.id.clone()),
            state: Some(node.state),
            reachability: (node.seat.as_ref())
                .map(|seat| if seat.is_reachable { "reachable" } else { "unreachable" }),
            is_leader: node.is_leader(),
            availability: Some(node.availability),
            zone: node.label(zone_label).cloned(),
            engine_version: version.cloned(),
            has_version_skew: version.is_some() && version != usual,
            down_since,
            is_lost,
            load: Load {
                total_nano_cpus: node.resources.nano_cpus,
                total_memory_bytes: node.resources.memory_bytes,
                ..loads.get(node.id.0.as_str()).copied().unwrap_or_default()
            },
            ..named(&node.hostname, node.role)
        }
    };
    let claimants: BTreeSet<_> = inventory.mislistings().map(|it| it.host).collect();
    let absent = config
        .nodes
        .iter()
        .filter(|(name, _)| !inventory.lists(name) && !claimants.contains(*name));
    let mut rows: Vec<_> = (inventory.nodes.iter().map(member))
        .chain(absent.map(|(name, node)| named(name, node.role)))
        .collect();
    rows.sort_by(|one, other| (&one.name, &one.id).cmp(&(&other.name, &other.id)));
    rows
}

impl Row {
    pub fn cells(&self) -> [String; 10] {
        let notes = [
            (self.mislisting.is_some(), "mislisted"),
            (self.is_lost, "lost"),
            (self.has_version_skew, "other Docker version"),
            (self.needs_reboot == Some(true), "needs a reboot"),
            (self.id.is_none(), "not in the swarm"),
            (!self.is_configured && self.mislisting.is_none(), "not in swarmctl.toml"),
        ];
        let exceptions = [
            self.availability.filter(|it| *it != Availability::Active).map(word),
            self.reachability.filter(|it| *it != "reachable").map(String::from),
        ]
        .into_iter()
        .flatten();
        let if_member = |text: String| self.id.as_ref().map(|_| text);
        [
            Some(self.name.clone()),
            Some(if self.is_leader { "leader".into() } else { word(self.role) }),
            self.state.map(|state| listed([word(state)].into_iter().chain(exceptions))),
            self.zone.clone(),
            self.engine_version.clone(),
            if_member(self.load.cpu()),
            if_member(self.load.memory()),
            if_member(self.load.tasks.to_string()),
            Some(word(self.host_key.state).replace('-', " ")),
            Some(listed(notes.iter().filter(|it| it.0).map(|it| it.1))),
        ]
        .map(|cell| cell.unwrap_or("-".into()))
    }

    /// Two rows have one name if a host has left a stale record, which the message then names.
    pub fn take_in(&mut self, diagnoses: &[Diagnosis]) {
        let is_its = |it: &&Diagnosis| match (it.cause, &self.id) {
            (Ailment::Silent, _) => false,
            (Ailment::StaleRecord, Some(id)) => it.message.starts_with(&format!("the record {id}")),
            _ => it.node == self.name,
        };
        self.diagnosis = diagnoses.iter().rfind(is_its).cloned();
    }

    /// Says what the operator should act on, if anything.
    pub fn concern(&self) -> Option<Problem> {
        if let Some(diagnosis) = &self.diagnosis {
            return Some(diagnosis.problem());
        }
        if let Some(mislisting) = &self.mislisting {
            return Some(mislisting.problem());
        }
        let name = one_line(&self.name);
        let detail = self.host_key.detail.as_deref().unwrap_or("it has no pin");
        match (self.host_key.state, self.down_since) {
            (KeyState::Wrong, _) => Some(Cause::HostKey.problem(
                format!("{name}: {detail}"),
                hint!("do not log in to it; compare the keys: {}", swarmctl!("keys show")),
            )),
            (_, Some(since)) if self.is_lost => Some(
                Cause::Membership
                    .problem(format!("{name} has been Down since {since:.0}"), &self.way_out),
            ),
            (KeyState::Matches, _) => None,
            (KeyState::NotPinned, _) if self.host_key.detail.is_some() => {
                Some(Cause::HostKey.problem(
                    format!("swarmctl cannot log in to {name}: {detail}"),
                    trust_hint(&self.name),
                ))
            }
            _ => (self.is_configured && self.id.is_some()).then(|| {
                let message = format!("the host key of {name} is not confirmed: {detail}");
                Cause::HostKey.problem(
                    message,
                    hint!(
                        "check that the host is up, then compare its key: {}",
                        swarmctl!("keys show")
                    ),
                )
            }),
        }
    }
}

fn zones(rows: &[Row]) -> impl Iterator<Item = (Option<&String>, Vec<&Row>, Load)> {
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        zones.entry((row.zone.is_none(), row.zone.as_ref())).or_default().push(row);
    }
    zones.into_iter().map(|((_, zone), rows)| {
        let load = rows.iter().map(|row| row.load).fold(Load::default(), Load::plus);
        (zone, rows, load)
    })
}

pub fn json(rows: &[Row], by_zone: bool) -> Value {
    let mut document = json!({ "nodes": rows });
    if by_zone {
        let zone = |(zone, rows, load): (_, Vec<&Row>, Load)| {
            let mut totals = json!(load);
            totals["zone"] = json!(zone);
            totals["nodes"] = rows.iter().map(|row| row.name.as_str()).collect();
            totals
        };
        document["zones"] = zones(rows).map(zone).collect();
    }
    document
}

pub fn text(rows: &[Row], by_zone: bool, format: Format) -> String {
    let grid = |cells: Vec<_>| match format {
        Format::Markdown => markdown::table(HEADER, cells).trim_end().to_owned(),
        _ => table(HEADER, &cells),
    };
    if !by_zone {
        return grid(rows.iter().map(Row::cells).collect());
    }
    let groups = zones(rows).map(|(zone, rows, load)| {
        let zone = zone.map_or("No zone".into(), |zone| format!("Zone {zone}"));
        let title =
            format!("{zone}: tasks {}, CPU {}, memory {}", load.tasks, load.cpu(), load.memory());
        let grid = grid(rows.into_iter().map(Row::cells).collect());
        match format {
            Format::Markdown => format!("## {}\n\n{grid}", markdown::escaped(&title)),
            _ => format!("{}\n{grid}", one_line(&title)),
        }
    });
    groups.collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use swarmctl_core::cluster::Seat;

    #[test]
    fn the_usual_version_is_the_commonest_or_else_the_leaders() {
        let node = |version: &str| Node { engine_version: version.into(), ..Node::default() };
        let seat = Some(Seat { is_leader: true, is_reachable: true, address: String::new() });
        let nodes = [Node { seat, ..node("27") }, node("28"), node("28")];
        assert_eq!(usual_version(&nodes).unwrap(), "28");
        assert_eq!(usual_version(&nodes[..2]).unwrap(), "27");
    }
}
