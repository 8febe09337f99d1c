//! Which item a name in `--discard-data` or `cluster.ignore_data` stands for.
//!
//! A name with its kind, such as `volume:db`, stands for that item. A bare name does so only while
//! nothing of another kind has it too.

use std::collections::BTreeSet;
use std::path::Path;

use crate::config::Config;
use crate::plan::protocol::{Context, Counterpart, LocalItem, Phase};
use crate::plan::record::LocalKind;
use crate::problem::Override;

const DISK: &str = "disk:";

/// The keys of everything that a bare name could mean on one disk.
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn of(items: &[LocalItem]) -> Self {
        Self(items.iter().map(LocalItem::key).collect())
    }

    /// Includes what the approved plan gave up, so that a name never passes on to a newcomer.
    pub fn in_operation(context: &Context, items: &[LocalItem]) -> Self {
        let mut names = Self::of(items);
        let approved =
            context.operation.current.iter().flat_map(|work| &work.approved.forecast.given_up);
        names.0.extend(approved.cloned());
        names
    }

    fn has_other_than(&self, kind: Option<LocalKind>, name: &str) -> bool {
        LocalKind::ALL.iter().any(|other| Some(*other) != kind && self.0.contains(&other.key(name)))
    }

    /// The shortest name that stands for the item alone.
    pub fn label(&self, kind: LocalKind, name: &str) -> String {
        if self.has_other_than(Some(kind), name) { kind.key(name) } else { name.into() }
    }

    pub fn stands_for(&self, typed: &str, kind: LocalKind, name: &str) -> bool {
        // Compared as paths, since a shell's completion ends a folder with a slash.
        [kind.key(name), self.label(kind, name)].iter().any(|it| Path::new(it) == Path::new(typed))
    }

    /// Whether an entry of a list stands for the item, or for a folder that holds it.
    pub fn takes_in(&self, entry: &str, item: &LocalItem) -> bool {
        let folder = Path::new(entry.strip_prefix(&LocalKind::Bind.key("")).unwrap_or(entry));
        // An agent that mounts `/` must not hide every other path.
        let is_above = folder.is_absolute()
            && folder != Path::new("/")
            && Path::new(&item.name).starts_with(folder);
        is_above || self.stands_for(entry, item.kind, &item.name)
    }

    pub fn is_given_up(&self, context: &Context, kind: LocalKind, name: &str) -> bool {
        let mut given_up = context.overrides().values(Override::DiscardData);
        given_up.any(|typed| self.stands_for(typed, kind, name))
    }

    /// The shortest name that stands for the whole disk of `node`.
    pub fn label_of_disk(&self, node: &str) -> String {
        if self.has_other_than(None, node) { disk_key(node) } else { node.into() }
    }

    pub fn is_disk_given_up(&self, context: &Context, node: &str) -> bool {
        let names = [disk_key(node), self.label_of_disk(node)];
        names.iter().any(|name| context.overrides().names(Override::DiscardData, name))
    }
}

fn disk_key(node: &str) -> String {
    format!("{DISK}{node}")
}

pub fn is_ignored(config: &Config, names: &Names, item: &LocalItem) -> bool {
    config.cluster.ignore_data.iter().any(|entry| names.takes_in(entry, item))
}

/// All but what the config says may die with a server.
pub fn not_ignored<'a>(
    config: &'a Config,
    items: &'a [LocalItem],
) -> impl Iterator<Item = &'a LocalItem> {
    let names = Names::of(items);
    items.iter().filter(move |item| !is_ignored(config, &names, item))
}

/// Returns the items that are not ignored, and that exist only on this disk.
pub fn valued<'a>(
    config: &'a Config,
    items: &'a [LocalItem],
) -> impl Iterator<Item = &'a LocalItem> {
    not_ignored(config, items).filter(|item| item.nodes_with(Counterpart::Same).next().is_none())
}

/// The names on the node's disk, as far as it can be inspected.
pub fn names_on(context: &Context, node: &str) -> Phase<Names> {
    let items = match context.snapshot.engine(node) {
        Ok(_) => context.local_data(node)?.unwrap_or_default(),
        Err(_) => &[],
    };
    Ok(Names::in_operation(context, items))
}

/// The disk is inspected only if a name might stand for the item.
pub fn is_given_up(context: &Context, node: &str, kind: LocalKind, name: &str) -> Phase<bool> {
    Ok(Names::of(&[]).is_given_up(context, kind, name)
        && names_on(context, node)?.is_given_up(context, kind, name))
}

pub fn is_disk_given_up(context: &Context, node: &str) -> Phase<bool> {
    Ok(Names::of(&[]).is_disk_given_up(context, node)
        && names_on(context, node)?.is_disk_given_up(context, node))
}

#[cfg(test)]
mod tests {
    use super::*;
    use LocalKind::{Bind, Container, Volume};

    #[test]
    fn a_name_stands_for_one_item_at_most() {
        let items = [(Container, "db"), (Volume, "db"), (Volume, "rows"), (Bind, "/srv/a")];
        let names = Names::of(&items.map(|(kind, name)| LocalItem::new(kind, name)));
        for (typed, expected) in [
            ("db", None),
            ("container:db", Some(items[0])),
            ("volume:db", Some(items[1])),
            ("rows", Some(items[2])),
            ("volume:rows", Some(items[2])),
            ("container:rows", None),
            ("/srv/a/", Some(items[3])),
            ("bind:/srv/a", Some(items[3])),
            ("/srv", None),
        ] {
            let meant = items.iter().filter(|(kind, name)| names.stands_for(typed, *kind, name));
            assert_eq!(Vec::from_iter(meant.copied()), Vec::from_iter(expected), "{typed}");
        }
        assert_eq!(["rows", "web-1"].map(|it| names.label_of_disk(it)), ["disk:rows", "web-1"]);
    }
}
