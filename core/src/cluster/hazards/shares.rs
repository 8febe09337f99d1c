//! Folders that a service expects on a shared file system, on nodes that have not mounted it.
//!
//! Docker takes the bare mount point for the folder, so the task starts there without its data.

use std::collections::{BTreeMap, BTreeSet};

use super::hazard::{Hazard, Kind, Severity};
use crate::cluster::mounts::{Mount, Share};
use crate::cluster::needs::{Supplies, is_system_path};
use crate::cluster::{Mode, Node, Role, Service, Task, placement};
use crate::problem::{hint, listed, quoted, shell};

/// The nodes whose hosts have answered, each with what it has.
pub type Supplied<'a> = [(&'a Node, &'a Supplies)];

/// The paths and the volumes of the service that may lie on a share.
pub fn sources(service: &Service) -> impl Iterator<Item = &String> {
    service.needs.paths.iter().filter(|path| !is_system_path(path)).chain(&service.needs.volumes)
}

/// The share that the service has behind `source`: where it runs, or else where it may run.
pub fn usual<'a>(
    hosts: &Supplied<'a>,
    service: &Service,
    runs_on: impl Fn(&Node) -> bool,
    source: &str,
) -> Option<Share<'a>> {
    let shared = hosts.iter().filter_map(|(node, its)| Some((*node, its.folders.share(source)?)));
    let allowed = shared.filter(|(node, _)| placement::is_allowed_now(service, node));
    allowed.min_by_key(|(node, _)| !runs_on(node)).map(|(_, share)| share)
}

/// The services that one mount of a node fails, and how badly.
struct Harm<'a> {
    mount: &'a Mount,
    is_mounted: bool,
    severity: Severity,
    services: BTreeSet<&'a String>,
}

/// What the services that may run on `node` would miss there, now or after a reboot.
pub fn hazards<'a>(
    hosts: &Supplied<'a>,
    services: &[(&'a Service, Vec<&Task>)],
    node: &Node,
    supplies: &'a Supplies,
) -> Vec<Hazard> {
    let (folders, mut harms) = (&supplies.folders, BTreeMap::new());
    let is_allowed =
        |service: &Service| placement::is_allowed(service, node, node.role == Role::Manager);
    for (service, tasks) in services.iter().filter(|(service, _)| is_allowed(service)) {
        let runs_on = |node: &Node| tasks.iter().any(|task| task.serves_on(&node.id));
        for source in sources(service) {
            let usual = usual(hosts, service, runs_on, source);
            let passing = folders.share(source).filter(|it| !folders.is_permanent(it.mount));
            let (mount, is_mounted) = match (folders.lacks(source, usual.as_ref()), passing) {
                (Some(mount), _) => (mount, false),
                (None, Some(share)) => (share.mount, true),
                (None, None) => continue,
            };
            // A global service may mean each node's own folder, and a missing one is rejected.
            let starts_empty =
                service.mode != Mode::Global && supplies.paths.get(source) != Some(&false);
            let is_critical =
                !is_mounted && (starts_empty || folders.missing_mount(source).is_some());
            let new = Harm { mount, is_mounted, severity: Severity::Warning, services: [].into() };
            let harm = harms.entry((&mount.target, is_mounted)).or_insert(new);
            harm.services.insert(&service.name);
            if is_critical {
                harm.severity = Severity::Critical;
            }
        }
    }
    harms.into_values().map(|harm| harm.hazard(&node.hostname, supplies)).collect()
}

impl Harm<'_> {
    fn hazard(&self, name: &str, supplies: &Supplies) -> Hazard {
        let Mount { source, target, .. } = self.mount;
        let (target, services) = (target.display().to_string(), listed(&self.services));
        let message = match self.is_mounted {
            true => format!(
                "{target} on {name} is not in its fstab, so after a reboot {services} may start \
                 there without the data"
            ),
            false => format!(
                "{name} does not have {source} mounted at {target}, so {services} would not find \
                 the data there"
            ),
        };
        let hint = match !self.is_mounted && supplies.folders.is_permanent(self.mount) {
            true => hint!("on {name}: {}", shell!("mount {}", quoted(&target))),
            false if self.is_mounted => hint!("add it to /etc/fstab on {name}"),
            false => hint!(
                "mount it on {name}, and add it to /etc/fstab; or keep {services} off that node \
                 with a constraint"
            ),
        };
        Hazard { severity: self.severity, ..Kind::UnmountedShare.critical(name, message, hint) }
    }
}
