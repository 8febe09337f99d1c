//! Which of the nodes' data a backup copies, and how each copy is kept from being torn.

mod node;

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::NodeState;
use crate::plan::guards::tools;
use crate::plan::protocol::{Chore, DataItem, DataKind, Group, NodePlan, Phase, SpeedTest, View};
use crate::problem::{Cause, Problem, listed, quoted};
use crate::text::size;

/// A group that would be done in time at this speed is not timed.
const SLOWEST_BYTES_A_SECOND: u64 = 500_000;

#[derive(Default)]
pub struct DataPlan {
    pub nodes: BTreeMap<String, NodePlan>,
    /// The nodes whose data cannot be copied, with the reason.
    pub gaps: BTreeMap<String, String>,
    pub problems: Vec<Problem>,
    /// The entries of `backup.exclude` that name nothing.
    pub idle_exclusions: Vec<String>,
}

pub fn plan(view: &View) -> Phase<DataPlan> {
    let mut plan = DataPlan::default();
    let excluded = &view.config.backup.exclude;
    let mut idle: BTreeSet<_> = excluded.iter().collect();
    let mut names = BTreeSet::new();
    for node in view.raft.nodes.iter().filter(|node| !node.hostname.is_empty()) {
        let name = &node.hostname;
        if let Some(entry) = excluded.iter().find(|it| it.strip_prefix("disk:") == Some(name)) {
            idle.remove(entry);
        } else if !view.config.nodes.contains_key(name) {
            plan.gaps.insert(name.clone(), "it is not in swarmctl.toml".into());
        } else if node.state == NodeState::Down {
            plan.gaps.insert(name.clone(), "it is Down".into());
        } else {
            names.insert(name.clone());
        }
    }
    // A stale record may have the name of a node that works.
    plan.gaps.retain(|name, _| !names.contains(name));
    let workloads = view.workloads()??;
    let mut stored_images = BTreeMap::new();
    for (name, holdings) in view.holdings(names)?? {
        let holdings = match holdings {
            Ok(holdings) => holdings,
            Err(why) => {
                plan.gaps.insert(name.clone(), why.clone());
                continue;
            }
        };
        let mut planner = node::Planner::new(view.config, workloads, name, holdings, &mut idle);
        planner.add_images(&mut stored_images, &mut idle);
        let (node, problems) = planner.finish();
        plan.problems.extend(problems);
        plan.nodes.insert(name.clone(), node);
    }
    plan.idle_exclusions = idle.into_iter().cloned().collect();
    Ok(plan)
}

fn items<'a>(node: &'a NodePlan, group: &'a Group) -> impl Iterator<Item = &'a DataItem> {
    group.items.iter().map(|place| &node.data.items[*place])
}

fn bytes(node: &NodePlan, group: &Group) -> u64 {
    items(node, group).map(|item| item.bytes).sum()
}

impl DataPlan {
    /// What stands against the copy, including each pause that would last too long.
    pub fn obstacles(&self, view: &View) -> Phase<Vec<Problem>> {
        let mut problems = self.problems.clone();
        let limit = view.config.backup.max_pause;
        let seconds = limit.as_secs().max(1).unsigned_abs();
        let mut tests = BTreeMap::new();
        for (name, node) in &self.nodes {
            let largest = node.groups.iter().filter(|it| !it.paused.is_empty());
            let Some(group) = largest.max_by_key(|group| bytes(node, group)) else { continue };
            let needed = bytes(node, group) / seconds;
            if let Some(item) = items(node, group).max_by_key(|item| item.bytes)
                && needed > SLOWEST_BYTES_A_SECOND
            {
                let (kind, name_of_item) = (item.kind, item.name.clone());
                let test = SpeedTest { kind, name: name_of_item, bytes_a_second: needed * 2 };
                tests.insert(name.clone(), test);
            }
        }
        for (name, node) in &self.nodes {
            if node.data.stored().any(DataItem::is_archived) {
                problems.extend(tools::lacking_on(view, name, [Chore::BackUpData])?);
            }
        }
        if tests.is_empty() || !problems.is_empty() {
            return Ok(problems);
        }
        for (name, speed) in view.copy_speeds(tests)?? {
            let node = &self.nodes[name];
            for group in node.groups.iter().filter(|it| !it.paused.is_empty()) {
                let expected = bytes(node, group) / (*speed).max(1);
                if expected >= seconds {
                    let how_long = format!("about {expected} s, at {} a second", size(*speed));
                    problems.push(too_long(name, node, group, &how_long, seconds));
                }
            }
        }
        Ok(problems)
    }

    /// One line for each item, as a step of the plan.
    pub fn steps(&self, most_seconds: i64) -> Vec<String> {
        let mut steps = Vec::new();
        for (name, node) in &self.nodes {
            let mut groups = vec![None; node.data.items.len()];
            for group in &node.groups {
                group.items.iter().for_each(|place| groups[*place] = Some(group));
            }
            for (item, group) in node.data.items.iter().zip(groups) {
                let paused = group.map(|it| listed(&it.paused)).filter(|it| !it.is_empty());
                let prepared = group.map(|it| listed(&it.prepared)).filter(|it| !it.is_empty());
                let how = [
                    paused
                        .map(|it| format!(", while {it} is PAUSED, for {most_seconds} s at most")),
                    prepared.map(|it| format!(", between the `before` and `after` of {it}")),
                ];
                let (how, size) = (how.into_iter().flatten().collect::<String>(), size(item.bytes));
                steps.push(match item.kind {
                    _ if !item.is_archived() && item.is_files() => continue,
                    _ if item.left_out.is_some() || item.stored_with.is_some() => continue,
                    _ if item.dumped_by.is_some() => continue,
                    DataKind::Container => format!("{name}: copy the settings of the {item}"),
                    DataKind::Dump => {
                        let is_its = |it: &&DataItem| it.dumped_by.as_ref() == Some(&item.name);
                        let replaced = listed(node.data.items.iter().filter(is_its));
                        format!("{name}: take the {item}, in place of its {replaced} ({size})")
                    }
                    DataKind::Image => {
                        format!("{name}: copy the {item} ({size}), which no registry confirms")
                    }
                    DataKind::Volume | DataKind::Bind => {
                        format!("{name}: copy the {item} ({size}){how}")
                    }
                });
            }
        }
        steps
    }

    /// What the backup will not hold.
    pub fn notes(&self) -> Vec<String> {
        let all = || {
            self.nodes
                .iter()
                .flat_map(|(name, it)| it.data.items.iter().zip([name].into_iter().cycle()))
        };
        let items = all().filter_map(|(item, node)| {
            Some(format!("Left out: the {item} on {node}, since {}.", item.left_out.as_ref()?))
        });
        let nodes = (self.gaps.iter())
            .map(|(node, why)| format!("LEFT OUT: all data on {node}, since {why}."));
        let layers = all().any(|(item, _)| item.kind == DataKind::Container).then(|| {
            "Left out: what plain containers have written outside their volumes and bind mounts."
                .to_owned()
        });
        let idle = self.idle_exclusions.iter();
        let idle = idle.map(|entry| format!("The exclusion `{entry}` names no item."));
        nodes.chain(items).chain(layers).chain(idle).collect()
    }
}

/// The refusal of a pause that would take `how_long`, or has.
pub fn too_long(name: &str, node: &NodePlan, group: &Group, how_long: &str, most: u64) -> Problem {
    let (users, what) = (listed(&group.paused), listed(items(node, group)));
    let exclusions: Vec<_> =
        items(node, group).map(|it| format!("--exclude {}", quoted(&it.key()))).collect();
    Cause::Backup.problem(
        format!(
            "{users} would be paused for {how_long}, to copy the {what} on {name} ({}); the limit \
             is {most} s",
            size(bytes(node, group))
        ),
        format!(
            "give it the labels swarmctl.backup.dump and swarmctl.backup.load; or \
             swarmctl.backup.before and swarmctl.backup.after, where `true` will do if its files \
             are safe to copy while it runs; or allow a longer pause, as in --max-pause 10m; or \
             pass {}",
            exclusions.join(" ")
        ),
    )
}
