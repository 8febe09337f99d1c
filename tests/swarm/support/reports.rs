//! What `nodes` and `explain` report as JSON.

use serde_json::Value;
use swarmctl_lab::Lab;

use super::swarmctl;

pub fn explain(lab: &Lab, node: &str) -> Value {
    swarmctl(lab, &format!("explain {node} --format json")).exits(0).json()
}

#[track_caller]
pub fn entry<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|it| it[key] == value);
    found.unwrap_or_else(|| panic!("no {key} {value} in {list:#}"))
}

/// The rows, and the number of Docker API calls that they took.
pub fn nodes(lab: &Lab) -> (Value, usize) {
    let ran = swarmctl(lab, "nodes -vv --format json").exits(0);
    let calls = ran.stderr.lines().filter(|line| line.contains("method=")).count();
    (ran.json()["nodes"].take(), calls)
}
