//! Rotating a running host's keys.

use std::time::Duration;

use jiff::Timestamp;
use swarmctl_core::cluster::HostKey;
use swarmctl_core::plan::protocol::KeySwitch;
use swarmctl_core::problem::Fault;

use super::{HOME, QUICK, RECEIVE, SLOW};
use crate::live::swarm::shell::Shell;

/// Its birth where the file system knows that, else its last change.
const KEY_FILE_TIMES: &str =
    r#"stat -L -c '%W %Y' /etc/ssh/ssh_host_*_key | awk '{ print ($1 > 0 ? $1 : $2) }'"#;

fn folder(id: &str) -> String {
    format!("{HOME}/keys-{}", crate::files::plain_name(id))
}

impl Shell<'_> {
    /// When each of its key files was written.
    pub async fn key_times(&self) -> Result<Vec<Timestamp>, Fault> {
        let said = self.run("read the host keys' age", QUICK, KEY_FILE_TIMES, &[]).await?;
        Ok(said
            .lines()
            .filter_map(|line| Timestamp::from_second(line.parse().ok()?).ok())
            .collect())
    }

    pub async fn check_sshd(&self) -> Result<(), Fault> {
        let script = concat!(script!("keys_common.sh"), "check_sshd");
        self.run_as_root("reload sshd safely", QUICK, script, &[]).await.map(drop)
    }

    /// `given` are private keys, which go by stdin. The other types are made on the host.
    pub async fn stage_keys(&self, id: &str, given: &[String]) -> Result<(), Fault> {
        let folder = folder(id);
        for (number, key) in given.iter().enumerate() {
            self.upload(
                "upload a host key",
                QUICK,
                RECEIVE,
                &[&format!("{folder}.given-{number}")],
                key.as_bytes(),
            )
            .await?;
        }
        self.run_as_root(
            "make new host keys",
            SLOW,
            script!("keys_common.sh", "keys_stage.sh"),
            &[&folder],
        )
        .await
        .map(drop)
    }

    pub async fn key_switch(&self, id: &str) -> Result<KeySwitch, Fault> {
        let said = self
            .run_as_root(
                "look at the new host keys",
                QUICK,
                script!("keys_common.sh", "keys_state.sh"),
                &[&folder(id)],
            )
            .await?;
        let (state, rest) = said.split_once('\n').unwrap_or((&said, ""));
        Ok(match state {
            "staged" => {
                let mut keys: Vec<_> = rest.lines().filter_map(HostKey::parse).collect();
                keys.sort_by_key(|key| !key.is_ed25519());
                KeySwitch::Staged(keys)
            }
            "switching" => KeySwitch::Switching,
            "unconfirmed" => KeySwitch::Unconfirmed,
            "went-back" => KeySwitch::WentBack(rest.to_owned()),
            "done" => KeySwitch::Done,
            "absent" => KeySwitch::Absent,
            _ => {
                let why = "the login's shell prints something of its own";
                let hint = "have its start-up files, such as .bashrc, print nothing without a \
                            terminal; then: swarmctl resume";
                let problem = self.cannot("look at the new host keys", why);
                return Err(swarmctl_core::problem::Problem { hint: hint.into(), ..problem }.into());
            }
        })
    }

    pub async fn switch_keys(&self, id: &str, patience: Duration) -> Result<(), Fault> {
        let (job, seconds) =
            (script!("keys_common.sh", "keys_job.sh"), patience.as_secs().max(1).to_string());
        self.run_as_root(
            "switch the host keys",
            QUICK,
            script!("keys_common.sh", "keys_switch.sh"),
            &[&folder(id), &seconds, job],
        )
        .await
        .map(drop)
    }

    pub async fn end_key_switch(&self, id: &str, is_confirmed: bool) -> Result<(), Fault> {
        let word = if is_confirmed { "confirm" } else { "give-up" };
        self.run_as_root(
            "end the switch of host keys",
            SLOW,
            script!("keys_common.sh", "keys_end.sh"),
            &[&folder(id), word],
        )
        .await
        .map(drop)
    }
}
