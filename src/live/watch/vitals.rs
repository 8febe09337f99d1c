//! The managers' disks and certificates. They change slowly, so one look serves for a minute.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use swarmctl_core::cluster::quorum::{Kind, Notice, Verdict, Vitals};
use swarmctl_core::text::one_line;

use crate::files;
use crate::live::store::cache;
use crate::live::swarm::fleet::Fleet;

const SHELF_LIFE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Serialize, Deserialize)]
struct Reading {
    at: Timestamp,
    managers: BTreeMap<String, Vitals>,
}

/// A manager on which the login cannot become root is left out. Any other failure is a notice.
fn read(fleet: &Fleet, verdict: &Verdict) -> (Reading, Vec<Notice>) {
    let (snapshot, patience) =
        (fleet.last_snapshot(), fleet.config.timeouts.connect.unsigned_abs());
    let names =
        verdict.managers.iter().map(|it| &it.name).filter(|name| snapshot.engine(name).is_ok());
    let asks = names.map(async |name| {
        let docker = fleet.docker(name).await.ok()?;
        let vitals = tokio::time::timeout(patience, docker.shell().vitals()).await.ok()?;
        if vitals.is_err() {
            docker.shell().run_as_root("act as root", patience, "true", &[]).await.ok()?;
        }
        Some((name, vitals))
    });
    let (mut managers, mut failures) = (BTreeMap::new(), Vec::new());
    for (name, vitals) in fleet.runtime.block_on(join_all(asks)).into_iter().flatten() {
        match vitals {
            Ok(vitals) => drop(managers.insert(name.clone(), vitals)),
            Err(fault) => {
                let hint = format!("correct that on {name}, or its disk may fill unnoticed");
                let notice = Kind::VitalsUnreadable.warning(one_line(&fault.problem.message), hint);
                failures.push(Notice { node: Some(name.clone()), ..notice });
            }
        }
    }
    (Reading { at: Timestamp::now(), managers }, failures)
}

pub fn add_notices(verdict: &mut Verdict, fleet: &Fleet) {
    let (path, now) = (fleet.config.state_dir.join("vitals.json"), Timestamp::now());
    // A warning is looked into again at once, so that it ends with its cause.
    let serves = |it: &Reading| {
        (now - SHELF_LIFE..=now).contains(&it.at)
            && it.managers.iter().all(|(name, vitals)| vitals.notices(name, now).next().is_none())
    };
    let reading = cache::read(&path).filter(serves).unwrap_or_else(|| {
        let (fresh, failures) = read(fleet, verdict);
        if failures.is_empty() {
            // `quorum` reports a folder that cannot be written.
            let _ = files::store_unsynced(&path, &cache::text(&fresh));
        }
        verdict.notices.extend(failures);
        fresh
    });
    let notices = reading.managers.iter().flat_map(|(name, vitals)| vitals.notices(name, now));
    verdict.notices.extend(notices);
}
