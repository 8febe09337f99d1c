//! One host's pinned connection, made again whenever it breaks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use swarmctl_core::cluster::{HostStatus, Role};
use swarmctl_core::config::Config;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::docker::Docker;
use crate::live::connect::{Connector, Urgency};

/// How long a host that has just failed may hold up a snapshot. Its attempt goes on meanwhile.
const GRACE: Duration = Duration::from_millis(200);

pub struct Link {
    name: String,
    connector: Arc<Connector>,
    config: Arc<Config>,
    is_urgent: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    docker: Option<Docker>,
    attempt: Option<JoinHandle<Result<Docker, HostStatus>>>,
    failure: Option<HostStatus>,
}

impl Link {
    pub fn new(name: &str, connector: Arc<Connector>, config: Arc<Config>) -> Arc<Self> {
        let (name, is_urgent) = (name.to_owned(), AtomicBool::new(false));
        Arc::new(Self { name, connector, config, is_urgent, state: Mutex::default() })
    }

    /// The swarm has just heard from the host, so the next try does not wait for its turn.
    pub fn skip_next_pause(&self) {
        self.is_urgent.store(true, Ordering::Relaxed);
    }

    async fn connect(self: Arc<Self>) -> Result<Docker, HostStatus> {
        let is_urgent = self.is_urgent.swap(false, Ordering::Relaxed);
        let urgency = if is_urgent { Urgency::Now } else { Urgency::Routine };
        let session =
            self.connector.reach(&self.name, urgency).await.map_err(|why| why.status())?;
        let docker = Docker::over_ssh(&self.name, session, &self.config);
        // Only these could be strangers unnoticed: a key from Terraform proves which node this is,
        // and every snapshot checks the managers' IDs.
        let directory = &self.connector.directory;
        if directory.node(&self.name).role == Some(Role::Worker)
            && !self.config.has_terraform_key(&self.name)
            && docker.engine().await.is_ok_and(|engine| directory.known().is_stranger(&engine))
        {
            let why = "its name or address leads to a node of another swarm";
            return Err(HostStatus::Unknown(why.into()));
        }
        Ok(docker)
    }

    pub async fn docker(self: &Arc<Self>) -> Result<Docker, HostStatus> {
        let state = &mut *self.state.lock().await;
        let is_usable =
            |it: &&Docker| it.session().is_some_and(|it| self.connector.pool.is_usable(it));
        if let Some(docker) = state.docker.as_ref().filter(is_usable) {
            return Ok(docker.clone());
        }
        let attempt = state.attempt.get_or_insert_with(|| tokio::spawn(self.clone().connect()));
        let outcome = match &state.failure {
            Some(failure) => {
                tokio::time::timeout(GRACE, attempt).await.map_err(|_| failure.clone())?
            }
            None => attempt.await,
        };
        *state = State::default();
        match outcome.expect("connecting does not panic") {
            Ok(docker) => Ok(state.docker.insert(docker).clone()),
            Err(failure) => Err(state.failure.insert(failure).clone()),
        }
    }

    pub async fn status(self: &Arc<Self>) -> HostStatus {
        let docker = match self.docker().await {
            Ok(docker) => docker,
            Err(status) => return status,
        };
        let engine_down = match docker.ask_engine().await {
            Ok(Ok(engine)) => return HostStatus::Up(engine),
            Ok(Err(unreadable)) => return HostStatus::Unknown(unreadable.problem.message),
            Err(fault) => HostStatus::EngineDown(fault.problem.message),
        };
        match docker.session() {
            // The host may have lost power. A new connection tells.
            Some(session) if !self.connector.pool.still_answers(session).await => {
                self.docker().await.err().unwrap_or(engine_down)
            }
            Some(_) => docker.crashed_engine().await.map_or(engine_down, HostStatus::Up),
            None => engine_down,
        }
    }
}
