//! One look at all that decides whether a host would come back from a restart.

use jiff::Timestamp;
use swarmctl_core::cluster::Role;
use swarmctl_core::cluster::hazards::{Disk, HostFacts, SshdEdit, Validation};
use swarmctl_core::cluster::mounts::Mount;
use swarmctl_core::problem::Fault;
use swarmctl_core::secrecy::redact;

use super::QUICK;
use super::networks::{JoinState, interfaces};
use crate::live::store::certificate;
use crate::live::store::swarm_state::known_managers;
use crate::live::swarm::shell::Shell;

const SCRIPT: &str =
    script!("sshd.sh", "facts_common.sh", "facts_daemon.sh", "facts_boot.sh", "facts_sshd.sh");
const READ_UNIT: &str = include_str!("dockerd_command.awk");

/// A program's complaint as one line, without the usage that may follow it.
fn complaint(said: &str) -> String {
    let lines = said.lines().map(str::trim).filter(|line| !line.contains("level=warning"));
    let lines = lines.take_while(|line| !line.starts_with("See '") && !line.starts_with("Usage:"));
    redact(&lines.filter(|line| !line.is_empty()).take(3).collect::<Vec<_>>().join(" "))
}

fn disk(value: &str) -> Option<Disk> {
    let [free, size, inodes, folder] = value.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (free_mib, size_mib) = (free.parse().ok()?, size.parse().ok()?);
    Some(Disk { folder: folder.into(), free_mib, size_mib, has_no_inodes: inodes == "none" })
}

fn pair(value: &str) -> Option<(String, String)> {
    value.split_once(' ').map(|(first, rest)| (first.into(), rest.into()))
}

/// `None` for a fact that is not understood. The host read its clock between the two `asked`.
fn learn(facts: &mut HostFacts, name: &str, value: &str, asked: [Timestamp; 2]) -> Option<()> {
    let HostFacts { daemon, boot, sshd, member, .. } = facts;
    match name {
        "time" => {
            let time = Timestamp::from_second(value.parse().ok()?).ok()?;
            facts.clock_offset = time.duration_since(time.max(asked[0]).min(asked[1]));
        }
        "machine-id" => facts.identity.machine_id = Some(value.into()),
        "certificate" => {
            facts.certificate = certificate::validity(value);
            let holder = certificate::holder(value);
            member.is_manager = holder.as_ref().is_some_and(|it| it.1 == Role::Manager);
            member.id = holder.map(|(id, _)| id);
        }
        "addresses" => member.networks.interfaces = interfaces(value).unwrap_or_default(),
        // These two may be what is damaged.
        "managers" => member.managers = known_managers(value).unwrap_or_default(),
        "join-state" => {
            let state: JoinState = serde_json::from_str(value).unwrap_or_default();
            member.local_address = state.local_addr.parse().ok();
            member.networks.joined_with = state.flags().unwrap_or_default();
        }
        "stopped" => daemon.is_stopped = true,
        "last-errors" => daemon.last_errors = value.lines().map(redact).collect(),
        "disk" => {
            // The data root is mostly on the system's disk.
            let disk = disk(value)?;
            let is_new = facts.disks.iter().all(|known| known.size_mib != disk.size_mib);
            facts.disks.extend(is_new.then_some(disk));
        }
        "unit" => daemon.unit = Some(value.into()),
        "unit-error" => daemon.unit_error = Some(value.into()),
        "masked" if daemon.masked_units.iter().any(|known| known == value) => {}
        "masked" => daemon.masked_units.push(value.into()),
        "containerd-error" => daemon.containerd_error = Some(complaint(value)),
        "failure-log" => daemon.failure_log = Some(redact(value)),
        "command" => daemon.flags = value.lines().skip(1).map(String::from).collect(),
        "config-path" => daemon.config_path = value.into(),
        "config" => daemon.config = value.into(),
        "valid" => daemon.validation = Validation::Passed,
        "invalid" => daemon.validation = Validation::Failed(complaint(value)),
        "help" => daemon.validation = Validation::Unsupported(value.into()),
        "absent-file" => daemon.absent_files.push(pair(value)?),
        "root" => daemon.next_root = Some(value.into()),
        "state-left-behind" => daemon.has_left_state_behind = true,
        "disabled" => boot.disabled_units.push(value.into()),
        "target" => boot.target = value.into(),
        "fstab" => boot.fstab = Mount::table(value),
        "mounted" => boot.mounted = Mount::table(value),
        "absent-source" => drop(boot.absent_sources.insert(value.into())),
        "unknown-type" => drop(boot.unknown_types.insert(value.into())),
        "kernel-without-initrd" => boot.kernels_without_initrd.push(value.into()),
        "sshd-error" => sshd.error = Some(complaint(value)),
        "sshd-edit" => sshd.edit = Some(SshdEdit { path: value.into(), ..SshdEdit::default() }),
        "sshd-settings" => sshd.edit.as_mut()?.settings = value.into(),
        "sshd-listener" => sshd.edit.as_mut()?.listener = Some(pair(value)?),
        "sshd-login" => {
            let ((user, groups), edit) = (pair(value)?, sshd.edit.as_mut()?);
            (edit.user, edit.groups) = (user, groups.split(' ').map(String::from).collect());
        }
        _ => return None,
    }
    Some(())
}

impl Shell<'_> {
    /// Leaves out what only Docker's API or the connection can tell.
    pub async fn facts(&self) -> Result<HostFacts, Fault> {
        let (what, before) = ("check the settings for a restart", Timestamp::now());
        let said = self.run_as_root(what, QUICK, SCRIPT, &[READ_UNIT]).await?;
        let (mut facts, asked) = (HostFacts::default(), [before, Timestamp::now()]);
        let mut fields = said.split_terminator('\0');
        while let Some(name) = fields.next() {
            // The value may be a config with passwords in it, so only the name is quoted.
            (fields.next().and_then(|value| learn(&mut facts, name, value, asked)))
                .ok_or_else(|| self.not_understood(what, name))?;
        }
        Ok(facts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command_of(unit: &str) -> Option<Vec<String>> {
        let said = duct::cmd!("awk", READ_UNIT).stdin_bytes(unit).read().ok()?;
        Some(said.lines().map(String::from).collect())
    }

    #[test]
    fn a_units_command_is_read_as_systemd_would_run_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let variables = "# OPTS=--old\nOPTS=\"--debug \\\n  --label 'a=b c'\"\n";
        std::fs::write(&file, variables).unwrap();
        let unit = format!(
            "[Service]\nEnvironment=OPTS=--unused \"ROOT=/my data\"\nEnvironmentFile=-{}\n\
             EnvironmentFile=-/absent\nExecStart=/bin/old\n[Service]\nExecStart=\n\
             ExecStart = -/usr/bin/dockerd -H fd:// \\\n# a remark\n  --data-root=${{ROOT}} $OPTS $UNSET\n",
            file.path().display()
        );
        assert_eq!(
            command_of(&unit).unwrap(),
            [
                "/usr/bin/dockerd",
                "-H",
                "fd://",
                "--data-root=/my data",
                "--debug",
                "--label",
                "a=b c"
            ]
        );
        assert_eq!(command_of("[Service]\nExecStart=/bin/a\nExecStart=/bin/b\n"), None);
    }
}
