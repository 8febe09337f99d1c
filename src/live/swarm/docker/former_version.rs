//! How a service's previous spec differs from its current one, and the command that returns to it.
//!
//! The answer is stored and printed, so it holds no value that may be a secret. The command reads
//! those from a stopped task of that version.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use swarmctl_core::plan::record::FormerVersion;
use swarmctl_core::problem::quoted;

/// The ledger is written at every step, so it stays small.
const LONGEST_COMMAND: usize = 1000;

/// A spec's settings, by the names that the report uses.
fn settings(spec: &Value) -> BTreeMap<String, &Value> {
    let template = &spec["TaskTemplate"];
    let mut all = BTreeMap::new();
    let (placement, container) = (&template["Placement"], &template["ContainerSpec"]);
    for (part, prefix) in [(spec, ""), (template, ""), (placement, ""), (container, "Container")] {
        for (name, value) in part.as_object().into_iter().flatten() {
            let name = if name == "Labels" { format!("{prefix}{name}") } else { name.clone() };
            all.insert(name, value);
        }
    }
    all.insert(FormerVersion::REPLICAS.into(), &spec["Mode"]["Replicated"]["Replicas"]);
    for name in ["TaskTemplate", "ContainerSpec", "Placement", "Mode", "ForceUpdate"] {
        all.remove(name);
    }
    all.retain(|_, value| !is_blank(value));
    all
}

/// Clients differ in whether they send what is empty.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(list) => list.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) | Value::String(_) => false,
    }
}

fn words(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn flag(name: &str, value: &str) -> String {
    format!("--{name} {}", quoted(value))
}

fn env_flags(then: &Value, now: &Value, task: Option<&str>) -> Option<Vec<String>> {
    let (then, now) = (words(then), words(now));
    let key = |entry: &str| entry.split('=').next().unwrap_or_default().to_owned();
    let newer = now.iter().map(|it| key(it)).filter(|it| then.iter().all(|old| key(old) != *it));
    let mut flags: Vec<_> = newer.map(|key| flag("env-rm", &key)).collect();
    for (index, _) in then.iter().enumerate().filter(|(_, entry)| !now.contains(entry)) {
        flags.push(format!(
            "--env-add \"$(docker inspect -f '{{{{index .Spec.ContainerSpec.Env {index}}}}}' {})\"",
            quoted(task?)
        ));
    }
    Some(flags)
}

/// `None` for a setting that no flag restores without showing its value.
fn flags(name: &str, then: &Value, now: &Value, task: Option<&str>) -> Option<Vec<String>> {
    let only_in = |ours, theirs, name| {
        let theirs = words(theirs);
        words(ours).into_iter().filter(move |it| !theirs.contains(it)).map(move |it| flag(name, it))
    };
    Some(match name {
        "Image" => vec![flag("image", then.as_str()?)],
        "Env" => env_flags(then, now, task)?,
        FormerVersion::REPLICAS => vec![format!("--replicas {}", then.as_u64()?)],
        FormerVersion::CONSTRAINTS => only_in(now, then, "constraint-rm")
            .chain(only_in(then, now, "constraint-add"))
            .collect(),
        _ => return None,
    })
}

/// `docker stack deploy` repeats the image in a label, which follows from the image.
fn differs(name: &str, then: &Value, now: &Value) -> bool {
    let without_image = |labels: &Value| {
        let mut labels = labels.as_object().cloned().unwrap_or_default();
        labels.remove("com.docker.stack.image");
        labels
    };
    if name == "Labels" { without_image(then) != without_image(now) } else { then != now }
}

/// `None` if a rollback would change nothing.
pub fn of(service: &Value, tasks: &[Value]) -> Option<FormerVersion> {
    let previous = service.get("PreviousSpec").filter(|spec| spec.is_object())?;
    let (then, now) = (settings(previous), settings(&service["Spec"]));
    let pair =
        |name: &String| [&then, &now].map(|it| it.get(name).copied().unwrap_or(&Value::Null));
    let differences: BTreeSet<_> = (then.keys().chain(now.keys()))
        .filter(|name| differs(name, pair(name)[0], pair(name)[1]))
        .cloned()
        .collect();
    let container = &previous["TaskTemplate"]["ContainerSpec"];
    let is_of_that_version = |task: &&Value| {
        let theirs = &task["Spec"]["ContainerSpec"];
        theirs == container && *theirs != service["Spec"]["TaskTemplate"]["ContainerSpec"]
    };
    let task = tasks.iter().filter(is_of_that_version).max_by_key(|it| it["CreatedAt"].as_str());
    let task = task.and_then(|task| task["ID"].as_str());
    let all_flags: Option<Vec<_>> =
        differences.iter().map(|name| flags(name, pair(name)[0], pair(name)[1], task)).collect();
    let name = quoted(service["Spec"]["Name"].as_str()?);
    let command =
        all_flags.map(|it| format!("docker service update {} {name}", it.concat().join(" ")));
    (!differences.is_empty()).then(|| FormerVersion {
        image: container["Image"].as_str().unwrap_or_default().to_owned(),
        differences,
        command: command.filter(|it| it.len() <= LONGEST_COMMAND),
        task: task.map(str::to_owned),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spec(container: Value) -> Value {
        json!({ "Name": "web", "TaskTemplate": { "ContainerSpec": container, "ForceUpdate": 0 } })
    }

    #[test]
    fn the_way_back_names_the_image_and_shows_no_variables_value() {
        let then = json!({ "Image": "web:1", "Env": ["A=1", "KEY=secret"] });
        let now = json!({ "Image": "web:2", "Env": ["A=1", "KEY=other", "NEW=1"] });
        let service = json!({ "Spec": spec(now), "PreviousSpec": spec(then.clone()) });
        let task = json!({ "ID": "t1", "Spec": { "ContainerSpec": then } });
        let version = of(&service, &[task]).unwrap();
        assert_eq!(
            version.command.unwrap(),
            "docker service update --env-rm NEW --env-add \"$(docker inspect -f '{{index \
             .Spec.ContainerSpec.Env 1}}' t1)\" --image web:1 web"
        );
        let without_task = of(&service, &[]).unwrap();
        assert_eq!((without_task.command, without_task.differences.len()), (None, 2));
    }

    #[test]
    fn a_forced_update_is_no_version() {
        let mut forced = spec(json!({ "Image": "web:1", "DNSConfig": {} }));
        forced["TaskTemplate"]["ForceUpdate"] = json!(1);
        let service = json!({ "Spec": forced, "PreviousSpec": spec(json!({ "Image": "web:1" })) });
        assert_eq!(of(&service, &[]), None);
    }
}
