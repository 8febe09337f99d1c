//! What would soon keep Docker from loading a manager's state: a full disk, or an expired
//! certificate.

use crate::problem::{hint, shell};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Kind, Level, Notice};
use crate::cluster::hazards::{Severity, is_renewal_overdue, lack_of_space, space_hint};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vitals {
    /// The free space on the file system that holds the swarm's state.
    pub free_mib: u64,
    pub size_mib: u64,
    /// From when and until when the node's swarm certificate is valid.
    pub certificate: Option<(Timestamp, Timestamp)>,
}

impl Vitals {
    pub fn notices(&self, name: &str, now: Timestamp) -> impl Iterator<Item = Notice> {
        let found = self.filling_disk(name).into_iter().chain(self.expiring_certificate(name, now));
        found.map(move |notice| Notice { node: Some(name.into()), ..notice })
    }

    fn filling_disk(&self, name: &str) -> Option<Notice> {
        let Self { free_mib: free, size_mib: size, .. } = *self;
        let severity = lack_of_space(free, size)?;
        let notice = Kind::DiskFilling.warning(
            format!(
                "the disk with the swarm's state on {name} has {free} of {size} MiB free, and a \
                 manager stops when it is full"
            ),
            space_hint(name, severity),
        );
        let level = match severity {
            Severity::Warning => Level::Warning,
            Severity::Critical => Level::Critical,
        };
        Some(Notice { level, ..notice })
    }

    fn expiring_certificate(&self, name: &str, now: Timestamp) -> Option<Notice> {
        let (from, until) = self.certificate?;
        is_renewal_overdue((from, until), now).then(|| {
            Kind::CertificateExpiring.warning(
                format!(
                    "the swarm certificate of {name} is valid only until {until:.0}, and Docker \
                     has not renewed it"
                ),
                hint!(
                    "check the clock on {name}, and find out why: {}",
                    shell!("journalctl -u docker")
                ),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn a_filling_disk_and_a_missed_renewal_are_noticed_in_time() {
        let day = |number: i64| Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * number);
        let found = |free_mib, size_mib, today| {
            let vitals = Vitals { free_mib, size_mib, certificate: Some((day(0), day(90))) };
            vitals.notices("m1", day(today)).map(|it| (it.kind, it.level)).collect::<Vec<_>>()
        };
        assert_eq!(found(2100, 20_000, 72), []);
        assert_eq!(found(6000, 1_000_000, 72), []);
        assert_eq!(found(1900, 20_000, 72), [(Kind::DiskFilling, Level::Warning)]);
        assert_eq!(found(100, 20_000, 72), [(Kind::DiskFilling, Level::Critical)]);
        assert_eq!(found(9000, 20_000, 82), [(Kind::CertificateExpiring, Level::Warning)]);
    }
}
