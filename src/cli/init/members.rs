//! What the swarm and its hosts say about each node, by which its server is found in the state.

use std::net::IpAddr;
use std::time::Duration;

use futures_util::future::join_all;
use pinned_ssh::ssh::Failure;
use swarmctl_core::cluster::{HostKey, NodeState, Probes, Snapshot};

use crate::live::connect::{Route, Unreached, first_success};
use crate::live::provision::terraform::discover::Member;
use crate::live::swarm::fleet::Fleet;

/// This script needs no root, and prints what it can. The first two lines are always there.
const IDENTIFY: &str = r#"echo "${SSH_CONNECTION-}"
echo "$(cat /var/lib/cloud/data/instance-id 2>/dev/null)"
PATH=$PATH:/usr/sbin:/sbin ip -o address show 2>/dev/null || true"#;
/// These bridges have the same addresses on every host that runs Docker or libvirt.
const LOCAL_BRIDGES: [&str; 3] = ["docker", "br-", "virbr"];
const PATIENCE: Duration = Duration::from_secs(10);

pub fn all(fleet: &Fleet, snapshot: &Snapshot) -> Vec<Member> {
    let named = snapshot.with_own_names();
    let nodes = named.engines().find_map(|(_, engine)| engine.nodes.as_ref().ok());
    let members = fleet.config.nodes.keys().filter_map(|name| {
        // A name that was used before has several records.
        let records = nodes?.iter().filter(|node| node.hostname == *name);
        let node =
            records.max_by_key(|it| (it.is_reachable_member(), it.state == NodeState::Ready))?;
        let in_raft = node.seat.as_ref().and_then(|seat| Probes::split(&seat.address));
        // A name may lead to another host than the node, which must not speak for it.
        let engine = snapshot.engine(name).ok().filter(|it| it.node_id.as_ref() == Some(&node.id));
        let addresses = [
            in_raft.map(|(host, _)| host.to_owned()),
            engine.and_then(|engine| engine.address.clone()),
            Some(node.address.clone()),
        ];
        let member = Member {
            name: name.clone(),
            is_down: node.state != NodeState::Ready && engine.is_none(),
            swarm_addresses: addresses.into_iter().flatten().collect(),
            ..Member::default()
        };
        Some((member, engine.is_some()))
    });
    fleet.runtime.block_on(join_all(members.map(async |(mut member, answers)| {
        if answers {
            ask_host(fleet, &mut member).await;
        }
        member
    })))
}

/// A host that does not answer is no error: it only leaves less evidence.
async fn ask_host(fleet: &Fleet, member: &mut Member) {
    let Ok(docker) = fleet.docker(&member.name).await else { return };
    member.proven_key = docker.session().and_then(|session| HostKey::of(session.host_key()));
    if let Ok(routes) = fleet.connector.pinned_routes(&member.name).await {
        member.login_addresses = addresses_of(&routes[0].1).await;
    }
    if let Ok(said) = docker.shell().run("identify the host", PATIENCE, IDENTIFY, &[]).await {
        take_in(member, &said);
    }
}

/// Behind a jump host, a name may mean something else than it does here.
async fn addresses_of(route: &Route) -> Vec<String> {
    let host = route.endpoint.host.as_str();
    if host.parse::<IpAddr>().is_ok() {
        return vec![host.to_owned()];
    }
    if route.hops().count() > 1 {
        return Vec::new();
    }
    let found = tokio::time::timeout(PATIENCE, tokio::net::lookup_host((host, 0))).await;
    found.into_iter().flatten().flatten().map(|socket| socket.ip().to_string()).collect()
}

fn take_in(member: &mut Member, said: &str) {
    let mut lines = said.lines();
    // The client's address and port, and then the server's.
    let arrived_at = lines.next().and_then(|line| line.split(' ').nth(2)).map(String::from);
    member.login_addresses.extend(arrived_at.clone());
    member.interface_addresses.extend(arrived_at);
    member.instance_id = lines.next().filter(|id| !id.is_empty()).map(Into::into);
    // Such as `2: eth0  inet 10.0.0.5/24 brd 10.0.0.255 scope global eth0`.
    for line in lines {
        if let [_, interface, _, address, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && !LOCAL_BRIDGES.iter().any(|bridge| interface.starts_with(bridge))
        {
            member.interface_addresses.push(address.into());
        }
    }
}

/// Whether the node proves that it holds the key, or `None` if it does not answer. Nothing logs in.
pub fn presents(fleet: &Fleet, name: &str, key: &HostKey) -> Option<bool> {
    let (connector, pool) = (&fleet.connector, &fleet.connector.pool);
    fleet.runtime.block_on(async {
        let routes = match connector.pinned_routes(name).await {
            Ok(pinned) if fleet.last_snapshot().answers(name) => pinned[..1].to_vec(),
            _ => connector.routes(name).await.ok()?,
        };
        let attempts = routes.iter().map(|(_, route)| {
            pool.key_with_fingerprint(route, std::slice::from_ref(&key.fingerprint))
        });
        let Err(failures) = first_success(attempts, pool.deadline()).await else {
            return Some(true);
        };
        let has_other_keys = |failure: &Unreached| {
            let Unreached::Ssh(_, error) = failure else { return false };
            !error.at_jump && matches!(error.failure, Failure::Mismatch { .. })
        };
        failures.iter().any(has_other_keys).then_some(false)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_s_own_addresses_are_kept_and_docker_s_bridges_are_not() {
        let said = "198.51.100.7 50122 10.0.0.5 22\ni-0abc\n2: eth0    inet 10.0.0.5/24 brd \
                    10.0.0.255 scope global eth0\n3: docker0    inet 172.17.0.1/16 scope global \
                    docker0\n4: wg0    inet6 fd00::5/64 scope global\n";
        let mut member = Member::default();
        take_in(&mut member, said);
        assert_eq!(member.login_addresses, ["10.0.0.5"]);
        assert_eq!(member.interface_addresses, ["10.0.0.5", "10.0.0.5/24", "fd00::5/64"]);
        assert_eq!(member.instance_id.as_deref(), Some("i-0abc"));
    }
}
