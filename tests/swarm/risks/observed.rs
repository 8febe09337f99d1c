//! What really runs and what the disks really hold, read without swarmctl.

use std::collections::BTreeSet;

use serde_json::Value;
use swarmctl_lab::Lab;

#[derive(Debug)]
pub struct Container {
    pub id: String,
    pub host: &'static str,
    /// Its service's name, or else its own.
    pub name: String,
    pub is_plain: bool,
    pub ports: Vec<String>,
    /// The folder on the host that it has at /data.
    pub data: Option<String>,
    pub may_write: bool,
}

pub struct Task {
    pub service: String,
    pub node_id: String,
    pub is_wanted: bool,
    /// It runs, or the scheduler has found no node for it.
    pub is_settled: bool,
    pub is_rejected: bool,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Docker's client would cost more than the rest of the test.
fn list(lab: &Lab, host: &str, path: &str) -> Option<Vec<Value>> {
    let request = format!(
        r"printf 'GET {path} HTTP/1.0\r\n\r\n' | socat -t5 - UNIX:/run/docker.sock,shut-none"
    );
    serde_json::from_str(lab.try_exec(host, &request).ok()?.lines().last()?).ok()
}

/// Those that run on these hosts.
pub fn containers(lab: &Lab, hosts: &[&'static str]) -> Vec<Container> {
    let read = |host, listed: Value| {
        let service = listed["Labels"]["com.docker.swarm.service.name"].as_str();
        let ports = listed["Ports"].as_array().into_iter().flatten();
        Container {
            id: text(&listed["Id"]),
            host,
            name: service.map_or(text(&listed["Names"][0]).replace('/', ""), String::from),
            is_plain: service.is_none(),
            ports: ports.map(|it| format!("{}/{}", it["PublicPort"], text(&it["Type"]))).collect(),
            data: match text(&listed["Mounts"][0]["Type"]).as_str() {
                "bind" => Some(text(&listed["Mounts"][0]["Source"])),
                "volume" => Some(format!(
                    "/var/lib/docker/volumes/{}/_data",
                    text(&listed["Mounts"][0]["Name"])
                )),
                _ => None,
            },
            may_write: listed["Mounts"][0]["RW"] == true,
        }
    };
    let on = |host: &&'static str| {
        let listed = list(lab, host, "/containers/json").unwrap();
        listed.into_iter().map(|it| read(*host, it)).collect::<Vec<_>>()
    };
    hosts.iter().flat_map(on).collect()
}

/// There are none if that host has no leader, or a service has no task yet.
pub fn tasks(lab: &Lab, manager: &str) -> Option<Vec<Task>> {
    let (services, tasks) = (list(lab, manager, "/services")?, list(lab, manager, "/tasks")?);
    let mut all = Vec::new();
    for service in services {
        let own: Vec<_> = tasks.iter().filter(|it| it["ServiceID"] == service["ID"]).collect();
        own.first()?;
        all.extend(own.into_iter().map(|task| {
            let (state, has_error) = (&task["Status"]["State"], task["Status"]["Err"].is_string());
            Task {
                service: text(&service["Spec"]["Name"]),
                node_id: text(&task["NodeID"]),
                is_wanted: task["DesiredState"] == "running" || task["DesiredState"] == "ready",
                is_settled: state == "running" || (state == "pending" && has_error),
                is_rejected: state == "rejected",
            }
        }));
    }
    Some(all)
}

/// Each volume or folder that has rows on these hosts, with those rows.
pub fn rows(lab: &Lab, hosts: &[&str]) -> BTreeSet<(String, String)> {
    let script = "grep -sH . /var/lib/docker/volumes/*/_data/rows /srv/*/rows || true";
    let read = |line: &str| {
        let (path, rows) = line.split_once("/rows:").unwrap();
        let name = path.trim_start_matches("/var/lib/docker/volumes/").trim_end_matches("/_data");
        (name.to_owned(), rows.to_owned())
    };
    let on = |host: &&str| lab.exec(host, script).lines().map(read).collect::<Vec<_>>();
    hosts.iter().flat_map(on).collect()
}
