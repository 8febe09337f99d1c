//! `restore`, and the options by which other commands take data from a backup.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use swarmctl_core::plan::protocol::DataItem;
use swarmctl_core::plan::record::{self, Goal, Heir, Job};
use swarmctl_core::problem::{Cause, Problem, hint, listed, swarmctl};
use swarmctl_core::run::RequestKind;
use swarmctl_core::text::one_line;

use super::arguments::job_for;
use super::order::{Change, Order};
use super::overrides;
use crate::live::Target;
use crate::live::store::backup_file::{self, Backup, NodeIndex};

#[derive(Args)]
pub struct FromBackup {
    /// Take the data from this file of `swarmctl backup --data`
    #[arg(long, value_name = "FILE")]
    pub from_backup: Option<PathBuf>,
    /// The age identity or SSH private key that opens the backup
    #[arg(long, value_name = "FILE", requires = "from_backup")]
    pub identity: Option<PathBuf>,
    /// Restore all but this item of the backup; a service that needs it stays stopped
    #[arg(long, value_name = "ITEM", requires = "from_backup")]
    exclude: Vec<String>,
}

pub fn require_same_swarm(backup: &Backup, target: &Target) -> Result<(), Problem> {
    let (node, id) = (one_line(&backup.manifest.node), &backup.manifest.cluster_id);
    let ours = match target.cluster.id.as_str() {
        ours if ours == id => return Ok(()),
        "" => "this machine does not know the ID of this swarm".into(),
        ours => format!("this swarm is {ours}"),
    };
    let message = format!("the backup is of {node} in cluster {}, but {ours}", one_line(id));
    Err(Cause::WrongCluster.problem(message, "check the file, and `cluster.id`"))
}

impl FromBackup {
    pub fn open(&self) -> Result<Option<Backup>, Problem> {
        let Some(path) = &self.from_backup else { return Ok(None) };
        let mut backup = backup_file::open(path, self.identity.as_deref())?;
        backup.exclude(&self.exclude.iter().cloned().collect())?;
        Ok(Some(backup))
    }

    /// Has the order bring all that the backup holds of `old` to the node `to`.
    pub fn add_to(&self, order: Order, old: &str, to: &str) -> Result<Order, Problem> {
        match self.open()? {
            Some(backup) => with_restore(order, backup, old, to, BTreeSet::new()),
            None => Ok(order),
        }
    }
}

fn nodes(backup: &Backup) -> Result<impl Iterator<Item = (&String, &NodeIndex)> + Clone, Problem> {
    let data = backup.data.as_ref().ok_or_else(|| {
        let message = format!("{} holds only the swarm's state, and no data", backup.file.name());
        Cause::Backup
            .problem(message, hint!("name a file that `{}` wrote", swarmctl!("backup --data")))
    })?;
    Ok(data.index.nodes.iter())
}

fn with_restore(
    mut order: Order,
    backup: Backup,
    old: &str,
    to: &str,
    only: BTreeSet<String>,
) -> Result<Order, Problem> {
    require_same_swarm(&backup, &order.target)?;
    let nodes = nodes(&backup)?;
    let (_, node) = nodes.clone().find(|(name, _)| *name == old).ok_or_else(|| {
        let known = format!("it has that of {}", one_line(&listed(nodes.map(|(name, _)| name))));
        Cause::Backup.problem(format!("the backup has no data of {}", one_line(old)), known)
    })?;
    let heir = Heir { old_id: node.node_id.clone(), to: Some(to.into()), ..Heir::default() };
    order.request.restore = Some(record::Restore {
        backup: backup.file.clone(),
        heirs: [(old.to_owned(), heir)].into(),
        only,
        replaces_newer: true,
        ..record::Restore::default()
    });
    order.backup = Some(Arc::new(backup));
    Ok(order)
}

#[derive(Args)]
#[command(args = overrides::of(overrides::RESTORE))]
#[command(mut_arg("from_backup", |it| it.required(true)))]
pub struct Restore {
    /// A volume, a bind mount's path, or container:NAME or image:NAME [default: all of --node]
    #[arg(value_name = "ITEM")]
    items: Vec<String>,
    #[command(flatten)]
    source: FromBackup,
    /// The node that had it when the backup was taken [default: the only one that did]
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    /// The node that is to get it [default: the same]
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    #[command(flatten)]
    change: Change,
}

/// A bare name stands for a volume or a bind mount.
fn is_named(item: &DataItem, typed: &str) -> bool {
    Path::new(&item.key()) == Path::new(typed)
        || (item.is_files() && Path::new(&item.name) == Path::new(typed))
}

impl Restore {
    pub fn order(self, target: Target) -> Result<Order, Problem> {
        let backup = self.source.open()?.expect("the option is required");
        let (old, only) = self.choose(&backup)?;
        let to = self.to.unwrap_or(old.clone());
        let job = job_for(&target, Job::Restore, &to).map_err(|it| {
            it.clone()
                .with_hint(hint!("name the node that is to get the data with --to; {}", it.hint))
        })?;
        let order = Order::new(target, RequestKind::Nodes(Goal::Restore, vec![job]), self.change);
        with_restore(order, backup, &old, &to, only)
    }

    /// The node of the backup, and the keys of the items.
    fn choose(&self, backup: &Backup) -> Result<(String, BTreeSet<String>), Problem> {
        let all = nodes(backup)?;
        let holds =
            |it: &NodeIndex, typed: &String| it.data.items.iter().any(|item| is_named(item, typed));
        let is_meant = |(name, it): &(&String, &NodeIndex)| {
            self.node.iter().all(|node| node == *name)
                && self.items.iter().all(|typed| holds(it, typed))
        };
        let found: Vec<_> = all.clone().filter(is_meant).collect();
        let line = |(name, it): (&String, &NodeIndex)| {
            format!("\n{name}: {}", one_line(&listed(it.data.stored().map(DataItem::key))))
        };
        let holds = format!("the backup holds:{}", all.map(line).collect::<String>());
        let (name, node) = match found[..] {
            _ if self.items.is_empty() && self.node.is_none() => {
                return Err(
                    Cause::Usage.problem("name the items to restore, or a node with --node", holds)
                );
            }
            [one] => one,
            [] => {
                return Err(
                    Cause::Usage.problem("no node of the backup has all that is named", holds)
                );
            }
            _ => {
                let message =
                    format!("several nodes have that: {}", listed(found.iter().map(|it| it.0)));
                return Err(Cause::Usage.problem(message, "choose one with --node NODE"));
            }
        };
        let mut keys = BTreeSet::new();
        for item in node
            .data
            .items
            .iter()
            .filter(|item| self.items.iter().any(|typed| is_named(item, typed)))
        {
            let filled = node.data.items.iter().find(|it| {
                item.key() == format!("dump:{}", it.dumped_by.as_deref().unwrap_or_default())
            });
            let (why, hint) = match (&item.left_out, &item.inside) {
                (Some(why), _) => {
                    (format!("it was left out, since {why}"), "use another backup".into())
                }
                (_, Some(outer)) => {
                    (format!("it is stored as a part of {outer}"), format!("restore {outer}"))
                }
                _ => {
                    keys.insert(filled.unwrap_or(item).key());
                    continue;
                }
            };
            return Err(
                Cause::Backup.problem(format!("the {item} cannot be restored: {why}"), hint)
            );
        }
        Ok((name.clone(), keys))
    }
}
