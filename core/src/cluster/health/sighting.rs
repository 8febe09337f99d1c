//! What one host's Docker says that it has.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ContainerState {
    #[default]
    Running,
    /// It runs, and its health check has yet to pass.
    Starting,
    Unhealthy,
    Restarting,
    Paused,
    Stopped,
}

/// A container that is no task of a service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PlainContainer {
    pub id: String,
    pub name: String,
    pub state: ContainerState,
    /// Its restart policy is `always` or `unless-stopped`.
    pub restarts: bool,
    pub is_removed_on_exit: bool,
    pub exit_code: i64,
    /// Why Docker could not start it.
    pub error: Option<String>,
    /// Where Docker keeps its record. It is known once the container has been started.
    #[serde(skip)]
    pub folder: Option<String>,
}

impl PlainContainer {
    pub fn is_running(&self) -> bool {
        use ContainerState::{Running, Starting, Unhealthy};
        matches!(self.state, Running | Starting | Unhealthy)
    }
}
