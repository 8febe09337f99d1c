//! Reading a lab without swarmctl, and asserting on what is there.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use swarmctl_lab::{Lab, MANAGERS, Node};

/// The hostnames of Raft's members.
pub fn managers(lab: &Lab) -> Vec<String> {
    let seated = lab.nodes().into_iter().filter(|node| node.reachability.is_some());
    seated.map(|node| node.hostname).collect()
}

/// Whether Raft commits a write through this manager.
pub fn is_writable(lab: &Lab, manager: &str) -> bool {
    lab.try_exec(manager, "echo x | timeout 10 docker config create \"probe-$(date +%s%N)\" -")
        .is_ok()
}

pub fn github_token(lab: &Lab) -> String {
    lab.env().into_iter().find(|(name, _)| *name == "GH_ENTERPRISE_TOKEN").unwrap().1
}

/// What Terraform has printed since `log_applies`.
pub fn applies(lab: &Lab) -> String {
    fs::read_to_string(lab.dir().join("applies")).unwrap_or_default()
}

pub fn keys_made(lab: &Lab) -> usize {
    applies(lab)
        .lines()
        .filter(|line| line.contains("tls_private_key") && line.contains("Creation complete"))
        .count()
}

pub fn dispatches(lab: &Lab) -> usize {
    lab.github().requests().iter().filter(|(_, path)| path.ends_with("/dispatches")).count()
}

/// Reads the lock's state as a deploy script does: `held`, `parked` or `free`.
pub fn lock_state(lab: &Lab) -> String {
    lab.exec(
        &lab.leader(),
        r#"docker config inspect swarmctl-lock --format '{{index .Spec.Labels "swarmctl.state"}}'"#,
    )
}

/// The cluster before a replacement, read without swarmctl.
pub struct Before {
    nodes: Vec<Node>,
    fingerprints: BTreeMap<&'static str, String>,
    keeps_id: Option<String>,
}

impl Before {
    pub fn of(lab: &Lab) -> Self {
        Self {
            nodes: lab.nodes(),
            fingerprints: MANAGERS.map(|host| (host, lab.fingerprint(host))).into(),
            keeps_id: None,
        }
    }

    /// From now on, this host must keep its node ID even if its server is replaced.
    pub fn expect_same_id(&mut self, host: &str) {
        self.keeps_id = Some(host.into());
    }

    /// Asserts that exactly `replaced` are new, and that everything else is as it was.
    #[track_caller]
    pub fn assert_cluster(&self, lab: &Lab, replaced: &[&str]) {
        let nodes = lab.nodes();
        assert_eq!(nodes.len(), self.nodes.len(), "{nodes:#?}");
        assert_eq!(nodes.iter().filter(|node| node.leader).count(), 1);
        for (old, new) in self.nodes.iter().zip(nodes) {
            let has_new_id = replaced.contains(&old.hostname.as_str())
                && self.keeps_id.as_ref() != Some(&old.hostname);
            assert_eq!(new.id != old.id, has_new_id, "the node ID of {}", old.hostname);
            assert_eq!(
                Node { id: old.id.clone(), leader: old.leader, state: old.state.clone(), ..new },
                *old
            );
        }
        for (host, old) in &self.fingerprints {
            assert_eq!(lab.fingerprint(host) != *old, replaced.contains(host), "the key of {host}");
        }
        assert_eq!(lab.planned_replacements(), [""; 0]);
    }

    /// Also asserts that CI can log in to every manager, and that the lock is free.
    #[track_caller]
    pub fn assert_replaced(&self, lab: &Lab, replaced: &[&str]) {
        self.assert_cluster(lab, replaced);
        for host in MANAGERS {
            assert!(lab.ssh_login(host, &lab.secret()), "the secret does not fit {host}");
        }
        assert_eq!(lock_state(lab), "free");
    }
}

/// One request to Docker's API on manager-1. `body` holds no `'`, `%` or backslash.
pub fn call_api(lab: &Lab, request: &str, body: &str) -> Value {
    let head = format!("Content-Type: application/json\\r\\nContent-Length: {}", body.len());
    // The end of its input would cancel the request, so that comes only after the answer.
    let script = format!(
        "cd \"$(mktemp -d)\"; {{ printf '{request} HTTP/1.0\\r\\n{head}\\r\\n\\r\\n{body}'; until [ \
         -s answer ]; do sleep 0.05; done; }} | docker system dial-stdio >answer; cat answer"
    );
    let answer = lab.exec("manager-1", &script);
    assert!(answer.starts_with("HTTP/1.0 20"), "{answer}");
    serde_json::from_str(answer.lines().last().unwrap()).unwrap()
}

/// A part of the service, such as `/Spec`, without the defaults that `docker inspect` fills in.
pub fn inspected(lab: &Lab, service: &str, pointer: &str) -> Value {
    let service = call_api(lab, &format!("GET /services/{service}"), "");
    service.pointer(pointer).cloned().unwrap_or_default()
}

/// The service's spec, less the count that a move raises.
pub fn settings_of(lab: &Lab, service: &str) -> Value {
    let mut spec = inspected(lab, service, "/Spec");
    spec["TaskTemplate"]["ForceUpdate"].take();
    spec
}

pub fn constraints_of(lab: &Lab, service: &str) -> Vec<String> {
    let listed = inspected(lab, service, "/Spec/TaskTemplate/Placement/Constraints");
    serde_json::from_value::<Option<_>>(listed).unwrap().unwrap_or_default()
}

pub fn hosts_running(lab: &Lab, service: &str) -> Vec<String> {
    let list = format!(
        "docker service ps {service} --filter desired-state=running --format '{{{{.Node}}}} \
         {{{{.CurrentState}}}}'"
    );
    let listed = lab.exec(&lab.leader(), &list);
    listed.lines().filter_map(|line| Some(line.split_once(" Running")?.0.to_owned())).collect()
}
