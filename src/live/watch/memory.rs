//! What one run tells the next: since when a leader is missing or a node drains, and what the chat
//! was last told.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use swarmctl_core::cluster::NodeId;
use swarmctl_core::cluster::quorum::{Kind, State};
use swarmctl_core::config::Config;
use swarmctl_core::problem::Problem;

use super::runtime;
use crate::files;
use crate::live::store::cache;
use crate::live::web::notify::Webhook;
use crate::report::quorum::{Check, Status};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct News {
    state: State,
    status: Status,
}

#[derive(Serialize, Deserialize)]
struct Memory {
    checked_at: Timestamp,
    leaderless_since: Option<Timestamp>,
    announced: News,
    #[serde(default)]
    draining_since: BTreeMap<NodeId, Timestamp>,
}

impl Memory {
    /// A first run that finds all well has no news.
    const FIRST: Self = Self {
        checked_at: Timestamp::UNIX_EPOCH,
        leaderless_since: None,
        announced: News { state: State::Healthy, status: Status::Ok },
        draining_since: BTreeMap::new(),
    };

    /// Any later change of a node moves the only time that Docker has for its drain.
    fn age_drains(&mut self, check: &mut Check, config: Option<&Config>) {
        let Some(drains) = &mut check.verdict.drains else { return };
        let limits = config.map(|config| config.drain).unwrap_or_default();
        for drain in drains.iter_mut() {
            let remembered = self.draining_since.get(&drain.node_id);
            drain.since = remembered.map_or(drain.since, |since| drain.since.min(*since));
            check.verdict.notices.extend(drain.notices(limits, check.finished_at));
        }
        self.draining_since = drains.iter().map(|it| (it.node_id.clone(), it.since)).collect();
    }

    fn write(&self, path: &Path) -> Result<(), Problem> {
        files::store_unsynced(path, &cache::text(self))
    }
}

/// The lock is held across the post, so that runs that overlap send one message between them.
fn take_turn(path: &Path) -> Result<File, Problem> {
    let lock = path.with_extension("lock");
    let take = || {
        files::create_private_dir(path.parent().unwrap_or(path))?;
        let file = File::create(&lock)?;
        file.lock()?;
        Ok(file)
    };
    take().map_err(files::problem("write", &lock))
}

/// Completes `check` from the file at `path`, and posts it if it is news.
pub fn recall_and_announce(check: &mut Check, path: &Path, config: Option<&Config>) {
    let webhook = config.map(Webhook::if_usable);
    let turn = take_turn(path);
    let mut memory = cache::read(path).unwrap_or(Memory::FIRST);
    memory.age_drains(check, config);
    check.leaderless_since = match check.verdict.is_leaderless() {
        true => Some(memory.leaderless_since.unwrap_or(check.finished_at)),
        false => None,
    };
    // A run that began later has already spoken. A time in the future is only a clock set back.
    if (check.started_at..Timestamp::now()).contains(&memory.checked_at) {
        return;
    }
    memory.checked_at = check.started_at;
    // Not seeing is no sign of a leader, so it does not stop the clock.
    if check.verdict.has_quorum || check.leaderless_since.is_some() {
        memory.leaderless_since = check.leaderless_since;
    }
    if let Err(problem) = turn.as_ref().map_err(Problem::clone).and_then(|_| memory.write(path)) {
        let message = format!("{}, so a missing leader is not timed", problem.message);
        check.verdict.notices.push(Kind::StateNotKept.warning(message, problem.hint));
    }
    let news = News { state: check.verdict.state, status: check.status() };
    if news != memory.announced
        && let (Some(webhook), Ok(runtime)) = (webhook, runtime())
        && runtime.block_on(webhook.delivers(&check.chat_message()))
    {
        memory.announced = news;
        // A file that cannot be written was reported above.
        let _ = memory.write(path);
    }
}
