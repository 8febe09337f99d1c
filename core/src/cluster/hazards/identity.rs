//! Hosts that were cloned from one disk or image, and have kept what should tell them apart.

use std::collections::BTreeMap;

use super::hazard::{Hazard, Kind};
use crate::problem::{Hint, hint, listed, shell, swarmctl};

#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// The fingerprint of the key that it has proved.
    pub host_key: Option<String>,
    pub node_id: Option<String>,
    pub machine_id: Option<String>,
    pub engine_id: Option<String>,
}

struct Mark {
    name: &'static str,
    of: fn(&Identity) -> &Option<String>,
    harm: &'static str,
    /// It is given the host that is to change.
    cure: fn(&str) -> Hint,
}

const MARKS: [Mark; 4] = [
    Mark {
        name: "host key",
        of: |it| &it.host_key,
        harm: "so each can pass for the other",
        cure: |host| {
            hint!(
                "if they are different servers, give one a new key: {}",
                swarmctl!("keys rotate", host)
            )
        },
    },
    Mark {
        name: "node ID",
        of: |it| &it.node_id,
        harm: "so Swarm takes them for one node",
        cure: |host| {
            hint!(
                "give the clone an ID of its own; if that is {host}: {}",
                swarmctl!("rejoin", host)
            )
        },
    },
    Mark {
        name: "machine ID",
        of: |it| &it.machine_id,
        harm: "so DHCP may give them one address",
        cure: |host| {
            hint!(
                "on {host}, before its next reboot: {}",
                shell!(
                    "rm -f /etc/machine-id /var/lib/dbus/machine-id && systemd-machine-id-setup"
                )
            )
        },
    },
    Mark {
        name: "Docker engine ID",
        of: |it| &it.engine_id,
        harm: "so tools that go by it mix them up",
        cure: |host| {
            hint!(
                "on {host}, before Docker's next restart: {}",
                shell!("rm -f /var/lib/docker/engine-id /etc/docker/key.json")
            )
        },
    },
];

pub fn duplicates(hosts: &BTreeMap<&String, &Identity>) -> Vec<Hazard> {
    let mut hazards = Vec::new();
    for Mark { name, of, harm, cure } in MARKS {
        let mut holders = BTreeMap::<_, Vec<_>>::new();
        for (host, identity) in hosts {
            holders.entry(of(identity)).or_default().push(*host);
        }
        for hosts in holders.iter().filter(|(value, _)| value.is_some()).map(|(_, hosts)| hosts) {
            let [others @ .., last] = &hosts[..] else { continue };
            hazards.extend((!others.is_empty()).then(|| {
                let message = format!("{} and {last} have the same {name}, {harm}", listed(others));
                Kind::DuplicateIdentity.warning(last, message, cure(last))
            }));
        }
    }
    hazards
}
