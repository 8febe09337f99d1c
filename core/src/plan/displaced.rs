//! The services that are known to run without their data, outside any operation.

use std::collections::BTreeMap;

use super::phases::homes;
use super::protocol::{Context, Phase, View};
use super::record::{LocalKind, Operation};
use crate::cluster::health::{Defect, Kind};
use crate::cluster::placement::is_allowed_now;
use crate::cluster::quorum::Level;
use crate::cluster::{Constraint, GIVEN_UP_LABEL, Mode, Node, Service, Task, Workloads};
use crate::problem::{Problem, hint, listed, quoted, shell};

pub fn may_be_any(workloads: &Workloads) -> bool {
    workloads.services.iter().any(homes::may_have_data)
}

/// An unfinished operation has recorded where the data is. Otherwise only a service's tasks tell.
pub fn find<'a>(
    context: Context<'a>,
    nodes: &'a [Node],
    unfinished: &'a [Operation],
) -> Phase<Vec<Defect>> {
    let view_of = |operation| {
        let mut view = Context { operation, ..context }.without_raft();
        view.raft.nodes = nodes;
        view
    };
    let mut found = BTreeMap::new();
    for operation in unfinished {
        for (name, Problem { message, hint, .. }) in homes::strays(&view_of(operation))? {
            found.insert(
                name.clone(),
                Defect::of_service(Kind::Data, &name, Level::Critical, message, hint),
            );
        }
    }
    let view = view_of(context.operation);
    for (service, tasks) in view.workloads()??.by_service() {
        if !found.contains_key(&service.name) {
            found.extend(rescheduled(&view, service, &tasks)?.map(|it| (service.name.clone(), it)));
        }
    }
    Ok(found.into_values().collect())
}

/// Its one replica began on another node, which has a volume of it, and nobody has sent it away.
fn rescheduled(view: &View, service: &Service, tasks: &[&Task]) -> Phase<Option<Defect>> {
    let node_of = |task: &&Task| view.raft.node(task.node_id.as_ref()?);
    let has_run = |task: &&&Task| !task.has_failed && node_of(task).is_some();
    let first = tasks.iter().filter(has_run).min_by_key(|task| task.created_at).and_then(node_of);
    let (Some(home), Some(host)) =
        (first, tasks.iter().find(|it| it.is_serving()).and_then(node_of))
    else {
        return Ok(None);
    };
    let has_strayed = service.mode == Mode::Replicated(1)
        && home.hostname != host.hostname
        && !service.needs.volumes.is_empty()
        && is_allowed_now(service, home)
        && !home.labels.contains_key(GIVEN_UP_LABEL);
    if !has_strayed {
        return Ok(None);
    }
    let (name, home, host) = (&service.name, &home.hostname, &host.hostname);
    let items = homes::needed_on(view, service, home)?;
    let volumes = listed(items.iter().filter(|it| it.kind == LocalKind::Volume).map(|it| &it.name));
    let tie = |node| {
        let constraint = quoted(&Constraint::keeping_on(node));
        shell!("docker service update --detach --constraint-add {constraint} {}", quoted(name))
    };
    Ok((!volumes.is_empty()).then(|| {
        let message = format!("service {name} has moved to {host}, and left its data on {home} ({volumes})");
        let hint = hint!(
            "save what it has written on {host}, and bring it back: {}; or, if it needs nothing from {home}, keep it where it is: {}",
            tie(home),
            tie(host)
        );
        Defect::of_service(Kind::Data, name, Level::Warning, message, hint)
    }))
}
