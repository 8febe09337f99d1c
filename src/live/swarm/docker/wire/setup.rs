//! What an engine says of its own settings.

use serde::Deserialize;
use swarmctl_core::cluster::hazards::{Identity, Running};

use super::cluster::Membership;
use super::{nullable, unless_empty};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Setup {
    #[serde(rename = "ID", deserialize_with = "unless_empty")]
    id: Option<String>,
    docker_root_dir: String,
    driver: String,
    plugins: Plugins,
    swarm: Membership,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Plugins {
    #[serde(deserialize_with = "nullable")]
    log: Vec<String>,
}

impl Setup {
    pub fn into_parts(self) -> (Running, Identity) {
        let Self { id: engine_id, docker_root_dir: root, driver, plugins, swarm } = self;
        let running = Running { root, storage_driver: driver, log_drivers: plugins.log };
        (running, Identity { engine_id, node_id: swarm.node_id, ..Identity::default() })
    }
}
