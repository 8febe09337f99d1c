//! A roll's command and its reboot.

use swarmctl_core::plan::protocol::RunState;
use swarmctl_core::problem::{Cause, Fault};
use swarmctl_core::secrecy::redact;

use super::{HOME, QUICK, SLOW};
use crate::live::swarm::shell::Shell;

/// Of the output, only so much of the end is copied to the operator's machine.
const MOST_OUTPUT_BYTES: &str = "16777216";

fn folder(id: &str) -> String {
    format!("{HOME}/roll/{}", crate::files::plain_name(id))
}

impl Shell<'_> {
    pub async fn boot_id(&self) -> Result<String, Fault> {
        let said = self
            .run_as_root(
                "read the boot ID as root",
                QUICK,
                "cat /proc/sys/kernel/random/boot_id",
                &[],
            )
            .await?;
        Ok(said.lines().last().unwrap_or_default().to_owned())
    }

    /// `command` is the configured way to tell, or empty.
    pub async fn is_reboot_required(&self, command: &[String]) -> Result<bool, Fault> {
        let arguments: Vec<_> = command.iter().map(String::as_str).collect();
        let said = self
            .run_as_root(
                "ask whether a reboot is required",
                QUICK,
                include_str!("reboot_required.sh"),
                &arguments,
            )
            .await?;
        match said.lines().last().unwrap_or_default() {
            "yes" => Ok(true),
            "no" => Ok(false),
            why => Err(Cause::Command
                .problem(
                    format!("it is not known whether {} needs a reboot: {why}", self.host),
                    "pass --reboot always or --reboot never, or configure `roll.reboot_required`",
                )
                .into()),
        }
    }

    pub async fn has_worker_certificate(&self) -> Result<bool, Fault> {
        let said = self
            .run_as_root("read the Swarm certificate", QUICK, script!("certificate_role.sh"), &[])
            .await?;
        Ok(said.lines().last() == Some("swarm-worker"))
    }

    pub async fn reboot(&self, boot_id: &str) -> Result<(), Fault> {
        self.run_as_root("reboot", QUICK, script!("reboot.sh"), &[boot_id]).await.map(drop)
    }

    pub async fn start_command(&self, id: &str, command: &str) -> Result<(), Fault> {
        self.run_as_root(
            "start the command",
            QUICK,
            script!("roll_start.sh"),
            &[&folder(id), command],
        )
        .await
        .map(drop)
    }

    pub async fn command_state(&self, id: &str) -> Result<RunState, Fault> {
        let said = self
            .run_as_root("look at the command", QUICK, script!("roll_state.sh"), &[&folder(id)])
            .await?;
        let (state, output) = said.split_once('\n').unwrap_or((&said, ""));
        Ok(match state {
            "absent" => RunState::Absent,
            "running" => RunState::Running,
            "0" => RunState::Succeeded,
            status => RunState::Failed { status: status.parse().ok(), output: redact(output) },
        })
    }

    pub async fn command_output(&self, id: &str) -> Result<String, Fault> {
        let script = r#"[ ! -e "$1/output" ] || tail -c "$2" "$1/output""#;
        Ok(redact(
            &self
                .run_as_root(
                    "fetch the command's output",
                    SLOW,
                    script,
                    &[&folder(id), MOST_OUTPUT_BYTES],
                )
                .await?,
        ))
    }
}
