//! Finding what a backup could copy on each node.

use std::collections::{BTreeMap, BTreeSet};

use swarmctl_core::cluster::Workloads;
use swarmctl_core::plan::protocol::{
    AllHoldings, DataItem, DataKind, Holdings, LocalItem, Pull, PullCheck,
};
use swarmctl_core::plan::record::LocalKind;
use swarmctl_core::problem::Fault;

use super::Work;
use crate::live::swarm::docker::{Docker, SpecMounts};
use crate::live::swarm::fleet::Fleet;

pub fn holdings(fleet: &Fleet, nodes: &BTreeSet<String>) -> Result<AllHoldings, Fault> {
    let (specs, workloads) = fleet
        .on_manager(async |docker| tokio::try_join!(docker.spec_mounts(), docker.workloads()))?;
    let work = Work::new(fleet, false);
    let found = work.side_by_side("measuring the nodes' data", nodes, |node| {
        let found = of_node(&work, node, &specs, &workloads);
        Ok((node.clone(), found.map_err(|fault| fault.problem.message)))
    })?;
    let (mut all, mut pulls) = (AllHoldings::new(), BTreeMap::new());
    let mut candidates = Vec::new();
    for (node, found) in found {
        let (holdings, images) = match found {
            Ok((holdings, images)) => (Ok(holdings), images),
            Err(why) => (Err(why), Vec::new()),
        };
        for image in images {
            // Registries count requests, so each image is asked for once.
            if let Some((name, service_id)) = image.in_registry.clone() {
                let pull = Pull { host: node.clone(), image: name.clone(), service_id };
                pulls.entry(name).or_insert(pull);
            }
            candidates.push((node.clone(), image));
        }
        all.insert(node, holdings);
    }
    let answers = fleet.check_pulls(&pulls.values().cloned().collect());
    for (node, Image { id, in_registry, item }) in candidates {
        let answer = in_registry.and_then(|(name, _)| answers.get(pulls.get(&name)?));
        if !matches!(answer, Some(PullCheck::Works(_)))
            && let Some(Ok(holdings)) = all.get_mut(&node)
        {
            let known = holdings.images.entry(format!("{id} {}", item.name));
            known.and_modify(|it| it.users.extend(item.users.clone())).or_insert(item);
        }
    }
    Ok(all)
}

struct Image {
    id: String,
    /// The name that a registry may have it under, and the service whose login opens that.
    in_registry: Option<(String, String)>,
    item: DataItem,
}

/// Where the item's files can be read. A volume on a device is mounted only while it is in use.
pub(super) fn path_of(item: &LocalItem) -> Option<&str> {
    match item.kind {
        LocalKind::Bind => Some(&item.name),
        LocalKind::Volume => {
            item.path.as_deref().filter(|it| !(item.has_driver && it.ends_with("/_data")))
        }
        LocalKind::Container | LocalKind::Plugin => None,
    }
}

fn of_node(
    work: &Work,
    node: &str,
    specs: &[SpecMounts],
    workloads: &Workloads,
) -> Result<(Holdings, Vec<Image>), Fault> {
    let items = work.fleet.local_items_given(node, specs)?;
    let (keys, paths): (Vec<_>, Vec<_>) =
        items.iter().filter_map(|item| Some((item.key(), path_of(item)?))).unzip();
    let (look, running, images) = work.finish(async {
        let docker = work.fleet.docker(node).await?;
        let shell = docker.shell();
        let images = images_in_use(&docker, workloads);
        tokio::try_join!(shell.look_at(&paths, true), docker.running_containers(), images)
    })?;
    let sizes = keys.into_iter().zip(look.places);
    let sizes = sizes.filter_map(|(key, place)| Some((key, place?.bytes))).collect();
    Ok((Holdings { items, sizes, running, images: BTreeMap::new() }, images))
}

async fn images_in_use(docker: &Docker, workloads: &Workloads) -> Result<Vec<Image>, Fault> {
    let mut users = BTreeMap::<_, (Vec<_>, _)>::new();
    for service in workloads.services.iter().filter(|it| !it.needs.image.is_empty()) {
        let name = (service.needs.image.clone(), None);
        users.entry(name).or_insert((Vec::new(), service.id.clone())).0.push(service.name.clone());
    }
    for (container, name, id) in docker.images_of_plain_containers().await? {
        users.entry((name, Some(id))).or_default().0.push(container);
    }
    let mut images = Vec::new();
    for ((name, id), (users, service_id)) in users {
        let Some(image) = docker.image(id.as_ref().unwrap_or(&name)).await? else { continue };
        // A task names its image as Swarm will pull it, and a plain container's tag may have moved.
        let in_registry =
            image.digests.first().map(|digest| if id.is_some() { digest } else { &name });
        let item = DataItem {
            kind: DataKind::Image,
            name: image.name_to_save(&name),
            users,
            bytes: image.bytes,
            ..DataItem::default()
        };
        images.push(Image {
            in_registry: in_registry.map(|it| (it.clone(), service_id)),
            id: image.id,
            item,
        });
    }
    Ok(images)
}
