//! A node's inventory, arranged so that asking it about every service takes no search.

use std::collections::{BTreeSet, HashMap};

use crate::cluster::{Node, NodeState, Service};
use crate::plan::guards::consent::not_ignored;
use crate::plan::phases::homes;
use crate::plan::protocol::{Counterpart, LocalItem, Phase, View};
use crate::plan::record::LocalKind;

#[derive(Default)]
pub struct Disk<'a> {
    /// Why it could not be inspected. The other fields are empty then.
    pub gap: Option<String>,
    /// Its items, less those that the config says may die with a server.
    pub items: Vec<&'a LocalItem>,
    pub running_containers: Vec<&'a LocalItem>,
    by_user: HashMap<&'a str, Vec<&'a LocalItem>>,
    names: BTreeSet<(LocalKind, &'a str)>,
}

impl<'a> Disk<'a> {
    pub fn of(view: &View<'a>, node: &Node) -> Phase<Self> {
        let found = match view.snapshot.engine(&node.hostname) {
            Ok(engine) if engine.is_node(&node.id) => {
                view.local_data(&node.hostname)?.map_err(|problem| problem.message.clone())
            }
            _ if node.state == NodeState::Down => Err("it is Down".into()),
            Ok(_) => Err(format!("the host of that name is not node {}", node.id)),
            Err(why) if view.config.nodes.contains_key(&node.hostname) => Err(why.into()),
            Err(_) => Err("it is not in swarmctl.toml".into()),
        };
        let all = match found {
            Ok(all) => all,
            Err(why) => return Ok(Self { gap: Some(why), ..Self::default() }),
        };
        let items: Vec<_> = not_ignored(view.config, all).collect();
        let mut by_user = HashMap::<_, Vec<_>>::new();
        for item in &items {
            item.users.iter().for_each(|user| by_user.entry(&**user).or_default().push(*item));
        }
        Ok(Self {
            gap: None,
            items,
            running_containers: all.iter().filter(|item| item.is_running).collect(),
            by_user,
            names: all.iter().map(|item| (item.kind, item.name.as_str())).collect(),
        })
    }

    /// What a task of the service leaves behind here. A disk that was not inspected holds all that
    /// the service mounts.
    pub fn data_of(&self, view: &View, service: &Service) -> Vec<LocalItem> {
        if self.gap.is_some() {
            return homes::mounted(view, service);
        }
        let used = self.by_user.get(service.name.as_str()).into_iter().flatten().copied();
        let is_read = |item: &LocalItem| item.is_read_only && service.has_mount(&item.name);
        used.filter(|item| homes::is_data_of(service, item) || is_read(item)).cloned().collect()
    }

    /// What a task on `host`, whose disk this is, finds in the place of another node's item.
    pub fn counterpart(&self, host: &str, item: &LocalItem) -> Counterpart {
        if item.is_read_only {
            // Where the path is missing, the task is rejected. What differs is meant to, like a
            // host's own certificate.
            let is_empty = item.elsewhere.get(host) == Some(&Counterpart::Empty);
            return if is_empty { Counterpart::Empty } else { Counterpart::Same };
        }
        match self.names.contains(&(item.kind, item.name.as_str())) {
            true => Counterpart::Different,
            false => Counterpart::Empty,
        }
    }
}
