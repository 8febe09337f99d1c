//! The plan for one node's data.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::cluster::Workloads;
use crate::cluster::system_paths::holds_no_data;
use crate::config::{Config, Recipe};
use crate::plan::guards::consent::{self, Names};
use crate::plan::protocol::{
    DataItem, DataKind, Group, Holdings, LocalItem, NodePlan, RunningContainer, WritableMount,
};
use crate::plan::record::LocalKind;
use crate::problem::{Cause, Problem, listed};

const EXCLUDED: &str = "it is excluded";
const IGNORED: &str = "it is in `cluster.ignore_data`";

pub struct Planner<'a> {
    config: &'a Config,
    node: &'a str,
    holdings: &'a Holdings,
    /// Its first items are those of `sources`, in their order.
    plan: NodePlan,
    sources: Vec<&'a LocalItem>,
    problems: Vec<Problem>,
}

fn is_mount_of(mount: &WritableMount, item: &LocalItem) -> bool {
    match item.kind {
        LocalKind::Volume => mount.volume.as_ref() == Some(&item.name),
        _ => mount.volume.is_none() && Path::new(&mount.source) == Path::new(&item.name),
    }
}

/// An agent that mounts `/` or Docker's own folder is no writer of all that lies below.
fn writes_to(mount: &WritableMount, item: &LocalItem) -> bool {
    let source = Path::new(&mount.source);
    let overlaps = |path: &String| {
        source.starts_with(path)
            || (Path::new(path).starts_with(source) && !holds_no_data(&mount.source, false))
    };
    let own_name = Some(&item.name).filter(|_| item.kind == LocalKind::Bind);
    is_mount_of(mount, item)
        || (source.is_absolute() && item.path.iter().chain(own_name).any(overlaps))
}

/// Whether restoring `outer` brings `item` back, at the place where its users look for it.
fn covers(outer: &LocalItem, item: &LocalItem) -> bool {
    let is_below = |path: &String| Path::new(&item.name).starts_with(path);
    !item.is(outer.kind, &outer.name)
        && item.lies_in(outer)
        && match item.kind {
            LocalKind::Volume => outer.kind == LocalKind::Bind || item.path != outer.path,
            _ if outer.kind == LocalKind::Volume && outer.has_driver => {
                item.path != outer.path && outer.path.iter().any(is_below)
            }
            _ => {
                is_below(&outer.name)
                    || (outer.kind == LocalKind::Volume && outer.path.iter().any(is_below))
            }
        }
}

impl<'a> Planner<'a> {
    /// Takes each exclusion that names an item out of `idle`.
    pub fn new(
        config: &'a Config,
        workloads: &Workloads,
        node: &'a str,
        holdings: &'a Holdings,
        idle: &mut BTreeSet<&String>,
    ) -> Self {
        let (plan, sources, problems) = Default::default();
        let mut it = Self { config, node, holdings, plan, sources, problems };
        it.plan.data.runs = holdings.running.iter().map(|one| one.user.clone()).collect();
        it.list_items(idle);
        it.read_recipes(workloads);
        it.nest();
        it.add_dumps();
        it.group();
        it
    }

    fn list_items(&mut self, idle: &mut BTreeSet<&String>) {
        let names = Names::of(&self.holdings.items);
        for source in &self.holdings.items {
            let bytes = self.holdings.sizes.get(&source.key());
            let exclusions = self.config.backup.exclude.iter();
            let exclusions: Vec<_> = exclusions.filter(|it| names.takes_in(it, source)).collect();
            idle.retain(|entry| !exclusions.contains(entry));
            let (kind, why_not) = match source.kind {
                LocalKind::Container => (DataKind::Container, None),
                LocalKind::Plugin => (DataKind::Volume, Some("that plugin lists no volumes")),
                LocalKind::Volume if source.path.is_none() => {
                    (DataKind::Volume, Some("only its plugin can read it"))
                }
                LocalKind::Volume if bytes.is_none() => {
                    (DataKind::Volume, Some("it is on a device of its own"))
                }
                LocalKind::Volume => (DataKind::Volume, None),
                // It is a socket, or has gone.
                LocalKind::Bind if bytes.is_none() => continue,
                LocalKind::Bind => (DataKind::Bind, None),
            };
            let is_ignored = consent::is_ignored(self.config, &names, source);
            let why_not = (is_ignored.then_some(IGNORED))
                .or(exclusions.first().and(Some(EXCLUDED)))
                .or(why_not);
            self.sources.push(source);
            self.plan.data.items.push(DataItem {
                kind,
                name: source.name.clone(),
                users: source.users.clone(),
                bytes: bytes.copied().unwrap_or(0),
                is_read_only: source.is_read_only,
                is_running: source.is_running,
                left_out: why_not.map(String::from),
                ..DataItem::default()
            });
        }
    }

    fn refuse(&mut self, user: &str, why: &str, hint: &str) {
        let message = format!("the backup settings of {user} on {} {why}", self.node);
        self.problems.push(Cause::Backup.problem(message, hint));
    }

    fn read_recipes(&mut self, workloads: &Workloads) {
        let services: BTreeMap<_, _> = workloads.services.iter().map(|it| (&it.name, it)).collect();
        for RunningContainer { user, labels, .. } in &self.holdings.running {
            let mut labels = labels.clone();
            labels.extend(services.get(user).into_iter().flat_map(|it| it.labels.clone()));
            match Recipe::of(self.config, user, &labels) {
                Ok(recipe) if recipe == Recipe::default() => {}
                Ok(recipe) => drop(self.plan.recipes.insert(user.clone(), recipe)),
                Err(why) => self.refuse(
                    user,
                    &why,
                    "the labels are swarmctl.backup.dump, .load, .replaces, .before and .after",
                ),
            }
        }
    }

    /// Marks the items that another's copy takes along.
    fn nest(&mut self) {
        let is_stored = |place: &usize| self.plan.data.items[*place].is_archived();
        let stored: Vec<_> = (0..self.sources.len()).filter(is_stored).collect();
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for source in stored.iter().map(|place| self.sources[*place]) {
            by_path.entry(source.path.as_deref().map(Path::new)).or_default().push(source);
        }
        for place in 0..self.sources.len() {
            let source = self.sources[place];
            let above = source.path.iter().flat_map(|path| Path::new(path).ancestors());
            let outer = above.filter_map(|path| by_path.get(&Some(path))).flatten();
            let outermost = outer.filter(|outer| covers(outer, source)).last();
            let (Some(outer), item) =
                (outermost.map(|it| it.key()), &mut self.plan.data.items[place])
            else {
                continue;
            };
            match item.left_out.as_deref() {
                Some(EXCLUDED) => {
                    self.problems.push(item.cannot_be_excluded_from(&outer, self.node))
                }
                None | Some(IGNORED) => (item.inside, item.left_out) = (Some(outer), None),
                Some(_) => {}
            }
        }
    }

    /// The users whose running containers can write to the item, or to one inside it.
    fn writers(&self, place: usize) -> BTreeSet<&'a String> {
        let (key, items) = (self.plan.data.items[place].key(), &self.plan.data.items);
        let parts = (0..self.sources.len())
            .filter(|other| *other == place || items[*other].inside.as_ref() == Some(&key));
        let parts: Vec<_> = parts.map(|other| self.sources[other]).collect();
        let is_writer = |it: &&RunningContainer| {
            it.writes.iter().any(|mount| parts.iter().any(|part| writes_to(mount, part)))
        };
        self.holdings.running.iter().filter(is_writer).map(|it| &it.user).collect()
    }

    fn add_dumps(&mut self) {
        for (user, recipe) in self.plan.recipes.clone() {
            if recipe.dump.is_some()
                && let Err((why, hint)) = self.add_dump(&user, &recipe)
            {
                self.refuse(&user, &why, &hint);
            }
        }
    }

    fn add_dump(&mut self, user: &String, recipe: &Recipe) -> Result<(), (String, String)> {
        let mut containers = self.holdings.running.iter().filter(|it| it.user == *user);
        let (Some(container), None) = (containers.next(), containers.next()) else {
            let hint = "run one replica a node, or use `before` and `after`";
            return Err(("name a dump, and it has several containers there".into(), hint.into()));
        };
        let place_of = |mount| self.sources.iter().position(|item| is_mount_of(mount, item));
        let mounts: BTreeMap<_, _> = (container.writes.iter())
            .filter_map(|mount| Some((Path::new(&mount.target), place_of(mount)?)))
            .collect();
        let named = recipe.replaces.as_ref().and_then(|path| mounts.get(Path::new(path)));
        let only =
            mounts.values().next().filter(|_| mounts.len() == 1 && recipe.replaces.is_none());
        let Some(&place) = named.or(only) else {
            let paths = listed(mounts.keys().map(|path| path.display()));
            let hint = match mounts.is_empty() {
                true => "give it a volume for its data".into(),
                false => format!(
                    "set `replaces`, or the label swarmctl.backup.replaces, to one of: {paths}"
                ),
            };
            return Err(("do not say which volume or bind mount its dump stands for".into(), hint));
        };
        let (item, writers) = (&self.plan.data.items[place], self.writers(place));
        if item.left_out.is_some() {
            return Ok(());
        }
        if item.inside.is_some() || writers.iter().any(|writer| *writer != user) {
            let why = format!("name a dump for the {item}, whose files others use too");
            return Err((why, "give it a volume of its own, or use `before` and `after`".into()));
        }
        let (name, users, bytes) = (user.clone(), vec![user.clone()], item.bytes);
        self.plan.data.items[place].dumped_by = Some(user.clone());
        let dump = DataItem { kind: DataKind::Dump, name, users, bytes, ..DataItem::default() };
        self.plan.data.items.push(dump);
        Ok(())
    }

    /// Items that have a writer in common are copied in one pause.
    fn group(&mut self) {
        for place in 0..self.sources.len() {
            let item = &self.plan.data.items[place];
            if !item.is_archived() {
                continue;
            }
            let writers =
                if item.dumped_by.is_some() { BTreeSet::new() } else { self.writers(place) };
            let prepares =
                |user: &String| self.plan.recipes.get(user).is_some_and(Recipe::prepares);
            let (prepared, paused) = writers.iter().copied().cloned().partition(prepares);
            let mut group = Group { items: vec![place], paused, prepared };
            let shares_writer = |other: &mut Group| {
                other.paused.iter().chain(&other.prepared).any(|user| writers.contains(user))
            };
            for other in self.plan.groups.extract_if(.., shares_writer) {
                group.items.extend(other.items);
                group.paused.extend(other.paused);
                group.prepared.extend(other.prepared);
            }
            group.items.sort_unstable();
            self.plan.groups.push(group);
        }
    }

    /// `stored` has the node with which each image is stored, by its key in the holdings.
    pub fn add_images(
        &mut self,
        stored: &mut BTreeMap<String, String>,
        idle: &mut BTreeSet<&String>,
    ) {
        for (id, image) in &self.holdings.images {
            let mut image = image.clone();
            let is_meant = |entry: &&String| **entry == image.key() || **entry == image.name;
            match self.config.backup.exclude.iter().find(is_meant) {
                Some(entry) => {
                    idle.remove(entry);
                    image.left_out = Some(EXCLUDED.into());
                }
                None => {
                    let first = stored.entry(id.clone());
                    let first = first.or_insert(self.node.to_owned());
                    image.stored_with = (first != self.node).then(|| first.clone());
                }
            }
            self.plan.data.items.push(image);
        }
    }

    pub fn finish(self) -> (NodePlan, Vec<Problem>) {
        (self.plan, self.problems)
    }
}
