//! Bugs in Docker's engine that maintenance sets off, and the versions that have them.

use std::ops::Range;

use derive_more::Display;

/// Major, minor and patch.
type Version = [u32; 3];

#[derive(Display)]
#[display("{report}, fixed in Docker {}", self.fixed_in())]
pub struct EngineBug {
    report: &'static str,
    affected: &'static [Range<Version>],
}

/// The leader crashes when it sends a new manager a Raft snapshot above [`LARGEST_SAFE_SNAPSHOT`].
pub const LARGE_SNAPSHOT: EngineBug =
    EngineBug { report: "moby/swarmkit#3231", affected: &[[29, 1, 0]..[29, 5, 0]] };
pub const LARGEST_SAFE_SNAPSHOT: u64 = 4 << 20;

/// A new leader, or any update of a node, counts finished jobs' reservations as if they still ran,
/// and evicts the tasks that then seem not to fit.
pub const FINISHED_JOBS: EngineBug =
    EngineBug { report: "moby/moby#52652", affected: &[[20, 10, 0]..[29, 6, 0]] };

/// An encrypted overlay passes nothing between an engine that has it and one that does not.
pub const ENCRYPTED_OVERLAY: EngineBug = EngineBug {
    report: "moby/moby#51798",
    affected: &[[25, 0, 13]..[25, 0, 15], [28, 2, 2]..[28, 3, 0], [29, 0, 0]..[29, 2, 1]],
};

/// Each leader in turn crashes on a spec without `Placement`, if a task differs from it only in
/// having one.
pub const MISSING_PLACEMENT: EngineBug =
    EngineBug { report: "moby/moby#37883", affected: &[[17, 6, 0]..[29, 7, 0]] };

/// A promoted worker calls only the manager that it joined through, until its Docker is restarted.
pub const STALE_JOIN_ADDRESS: EngineBug = EngineBug {
    report: "moby/moby#47854",
    affected: &[[0, 0, 0]..[23, 0, 13], [24, 0, 0]..[25, 0, 6], [26, 0, 0]..[26, 1, 4]],
};

/// A task is rejected if the registry calls its pull unauthorized, even where the image is present.
pub const UNAUTHORIZED_PULL: EngineBug =
    EngineBug { report: "moby/moby#53212", affected: &[[29, 6, 0]..[29, 7, 0]] };

/// A node cuts the connections that it routes to another node's task as soon as that begins to
/// stop.
pub const CUT_CONNECTIONS: EngineBug = EngineBug {
    report: "moby/moby#51843",
    affected: &[[25, 0, 13]..[25, 0, 15], [29, 0, 0]..[29, 1, 5]],
};

/// The leader's scheduler can loop for ever over a service's placement preferences.
pub const SPINNING_SCHEDULER: EngineBug = EngineBug {
    report: "moby/moby#50202",
    affected: &[[0, 0, 0]..[25, 0, 12], [26, 0, 0]..[28, 3, 0]],
};

/// Reads `26.1.5+dfsg1` and `29.0.0-rc.1`.
fn parse(version: &str) -> Option<Version> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

impl EngineBug {
    pub fn affects(&self, version: &str) -> bool {
        parse(version).is_some_and(|it| self.affected.iter().any(|range| range.contains(&it)))
    }

    pub fn fixed_in(&self) -> String {
        let [major, minor, patch] = self.affected.last().map(|it| it.end).unwrap_or_default();
        format!("{major}.{minor}.{patch}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_affected_from_the_bug_s_release_until_its_fix() {
        for (version, is_affected) in [
            ("29.0.4", false),
            ("29.1.0", true),
            ("29.2.1+dfsg1", true),
            ("29.4.0-rc.1", true),
            ("29.5.0", false),
            ("dev", false),
        ] {
            assert_eq!(LARGE_SNAPSHOT.affects(version), is_affected, "{version}");
        }
    }
}
