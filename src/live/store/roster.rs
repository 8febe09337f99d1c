//! The members of Raft when a leader was last seen, kept in managers.json.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use swarmctl_core::cluster::KnownManager;

use super::cache;
use crate::files;
use crate::live::locked;

pub struct Roster {
    path: PathBuf,
    may_write: AtomicBool,
    seen: Mutex<Option<Vec<KnownManager>>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    managers: Vec<KnownManager>,
}

impl Roster {
    pub fn in_dir(state_dir: &Path) -> Self {
        let path = state_dir.join("managers.json");
        Self { path, may_write: AtomicBool::new(false), seen: Mutex::default() }
    }

    /// From now on, each answer from a leader refreshes the file.
    pub fn keep(&self) {
        self.may_write.store(true, Ordering::Relaxed);
    }

    fn stored(&self) -> Option<Vec<KnownManager>> {
        cache::read(&self.path).map(|it: Stored| it.managers)
    }

    pub fn members(&self) -> Vec<KnownManager> {
        locked(&self.seen).clone().or_else(|| self.stored()).unwrap_or_default()
    }

    /// A machine that has never seen the swarm goes by what a backup says.
    pub fn presume(&self, managers: Vec<KnownManager>) {
        if self.members().is_empty() {
            *locked(&self.seen) = Some(managers);
        }
    }

    /// A failed write is only logged: without the file, the configured managers count as members.
    pub fn update(&self, managers: Vec<KnownManager>) {
        let is_news = locked(&self.seen).replace(managers.clone()).as_ref() != Some(&managers);
        if is_news
            && self.may_write.load(Ordering::Relaxed)
            && self.stored().as_ref() != Some(&managers)
        {
            let written = files::store(&self.path, &cache::text(&Stored { managers }));
            tracing::debug!(path = ?self.path, ?written);
        }
    }
}
