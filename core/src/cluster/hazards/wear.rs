//! What runs out with time: disk space, and a certificate.

use jiff::Timestamp;

use super::hazard::{Hazard, Kind, Severity};
use crate::problem::{Hint, hint, shell, swarmctl};

const MIB_IN_GIB: u64 = 1 << 10;
/// Raft's next log file takes 64 MiB.
const CRITICAL_MIB: u64 = 256;

#[derive(Clone, Debug, Default)]
pub struct Disk {
    /// A folder on it that Docker or the system writes to.
    pub folder: String,
    pub free_mib: u64,
    pub size_mib: u64,
    pub has_no_inodes: bool,
}

pub fn lack_of_space(free_mib: u64, size_mib: u64) -> Option<Severity> {
    let least = (size_mib / 10).clamp(CRITICAL_MIB, 5 * MIB_IN_GIB);
    let severity = if free_mib < CRITICAL_MIB { Severity::Critical } else { Severity::Warning };
    (free_mib < least).then_some(severity)
}

pub fn space_hint(name: &str, severity: Severity) -> Hint {
    match severity {
        Severity::Critical => hint!(
            "see what fills it, and free what Docker can make again: {}",
            swarmctl!("rejoin", name)
        ),
        Severity::Warning => hint!(
            "free some space on {name}; to see what Docker uses: {}",
            shell!("docker system df")
        ),
    }
}

/// Swarm renews a certificate before four fifths of its time are over.
pub fn is_renewal_overdue((from, until): (Timestamp, Timestamp), now: Timestamp) -> bool {
    until.duration_since(now) < until.duration_since(from) / 10
}

impl Disk {
    pub(super) fn hazard(&self, name: &str) -> Option<Hazard> {
        let Self { folder, free_mib: free, size_mib: size, has_no_inodes } = self;
        let (severity, state) = match has_no_inodes {
            true => (Severity::Critical, "no free inodes".into()),
            false => (lack_of_space(*free, *size)?, format!("{free} of {size} MiB free")),
        };
        let hazard = Kind::FullDisk.critical(
            name,
            format!(
                "the disk with {folder} on {name} has {state}, and Docker does not start on a \
                 full one"
            ),
            space_hint(name, severity),
        );
        Some(Hazard { severity, ..hazard })
    }
}

/// `now` is by the host's own clock, as Docker judges it.
pub(super) fn of_certificate(
    name: &str,
    (from, until): (Timestamp, Timestamp),
    now: Timestamp,
) -> Option<Hazard> {
    let certificate = format!("the swarm certificate of {name}");
    if now < from {
        let message = format!("{certificate} is not valid before {from:.0}, by its own clock");
        let hint = hint!("set the clock; on {name}: {}", shell!("timedatectl set-ntp true"));
        return Some(Kind::Certificate.critical(name, message, hint));
    }
    if now > until {
        let hint = hint!("renew it; {name} keeps its ID: {}", swarmctl!("rejoin", name));
        let message = format!("{certificate} expired at {until:.0}");
        return Some(Kind::Certificate.critical(name, message, hint));
    }
    is_renewal_overdue((from, until), now).then(|| {
        Kind::Certificate.warning(
            name,
            format!("{certificate} is valid only until {until:.0}, and Docker has not renewed it"),
            hint!("find out why; on {name}: {}", shell!("journalctl -u docker")),
        )
    })
}
