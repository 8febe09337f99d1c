//! Looking for updates of a host's packages, and the command that installs them.

use std::time::Duration;

use swarmctl_core::plan::protocol::PendingUpdates;
use swarmctl_core::plan::record::{DockerUpdate, Patch};
use swarmctl_core::problem::{Cause, Fault};

use crate::live::swarm::remote_command::posix_word;
use crate::live::swarm::shell::Shell;

const LOOK: &str =
    script!("packages_common.sh", "packages_apt.sh", "packages_dnf.sh", "packages_look.sh");
const UPDATE: &str =
    script!("packages_common.sh", "packages_apt.sh", "packages_dnf.sh", "packages_update.sh");
/// dnf downloads its whole index.
const REFRESH: Duration = Duration::from_mins(10);

fn allows_major(patch: Patch) -> &'static str {
    if patch.allows_docker_major { "yes" } else { "no" }
}

/// A line of `sh` that updates the packages, and ends its script if that fails.
pub fn update_line(patch: Patch) -> String {
    format!("sh -ec {} swarmctl {} || exit\n", posix_word(UPDATE), allows_major(patch))
}

/// Takes off the epoch and the packager's revision.
fn upstream(version: &str) -> &str {
    let version = version.split_once(':').map_or(version, |(_, rest)| rest);
    version.rsplit_once('-').map_or(version, |(upstream, _)| upstream)
}

fn docker_update(from: &str, to: &str) -> DockerUpdate {
    // A distribution's own fix changes only the revision.
    let (from, to) =
        if upstream(from) == upstream(to) { (from, to) } else { (upstream(from), upstream(to)) };
    DockerUpdate { from: from.into(), to: to.into() }
}

fn parse(said: &str) -> Option<PendingUpdates> {
    let (mut pending, mut count) = (PendingUpdates::default(), None);
    for line in said.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["count", number] => count = Some(number.parse().ok()?),
            ["docker", from, to] => pending.updates.docker = Some(docker_update(from, to)),
            ["held", name, version] => {
                pending.new_majors.push(format!("{name} {}", upstream(version)))
            }
            ["kept", name] => pending.kept_back.push(name.into()),
            ["interrupted"] => pending.updates.is_interrupted = true,
            _ => return None,
        }
    }
    pending.updates.packages = count?;
    Some(pending)
}

impl Shell<'_> {
    pub async fn pending_updates(&self, patch: Patch) -> Result<PendingUpdates, Fault> {
        let (host, what) = (self.host, "look for updates");
        let said = self.run_as_root(what, REFRESH, LOOK, &[allows_major(patch)]).await?;
        if said.trim() == "unsupported" {
            let message = format!("{host} cannot be patched: its system uses neither apt nor dnf");
            let hint = "leave out --patch, and give that system's update command with --run CMD";
            return Err(Cause::Command.problem(message, hint).into());
        }
        parse(&said).ok_or_else(|| self.not_understood(what, &said))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_common(script: &str) -> String {
        let script = format!("{}\n{script}", include_str!("packages_common.sh"));
        duct::cmd!("dash", "-ec", script).read().unwrap()
    }

    #[test]
    fn the_major_version_comes_after_the_epoch() {
        let versions = "5:28.5.2-1~debian.13 26.1.5+dfsg1-9 3:18.09.9-3.el7 0.7 2:9~rc1 1.7.27-1";
        let majors = after_common(&format!("for it in {versions}; do major $it; done"));
        assert_eq!(majors.lines().collect::<Vec<_>>(), ["28", "26", "18", "0", "9", "1"]);
    }

    #[test]
    fn exactly_the_later_majors_are_held_back() {
        for installed in [0, 1, 9, 19, 20, 28, 29, 98] {
            let matched = after_common(&format!(
                "set -f; patterns=$(later_majors {installed}); for offered in $(seq 0 99); do
                 for it in $patterns; do case $offered in $it) echo $offered;; esac; done; done"
            ));
            let matched: Vec<u8> = matched.lines().map(|it| it.parse().unwrap()).collect();
            assert_eq!(matched, Vec::from_iter(installed + 1..100));
        }
    }

    #[test]
    fn an_answer_without_a_count_or_with_an_unknown_line_is_not_understood() {
        let docker = |said| parse(said).unwrap().updates.docker.unwrap().to_string();
        assert_eq!(docker("count 2\ndocker 5:28.0.1-1~a 5:28.5.2-1~a"), "28.0.1 -> 28.5.2");
        assert_eq!(docker("count 1\ndocker 26.1.5-9 26.1.5-9+b1"), "26.1.5-9 -> 26.1.5-9+b1");
        for said in ["", "interrupted", "count many", "count 1\nE: broken"] {
            assert!(parse(said).is_none(), "{said}");
        }
    }
}
