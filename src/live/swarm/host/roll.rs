//! A roll's command and its reboot.

use std::time::Duration;

use swarmctl_core::plan::protocol::RunState;
use swarmctl_core::plan::record::Patch;
use swarmctl_core::problem::{Cause, Fault};
use swarmctl_core::secrecy::redact;
use swarmctl_core::text::one_line;

use super::{QUICK, SLOW, folder, packages, yes_or_no};
use crate::live::swarm::shell::Shell;

const FOLDER: &str = "roll/";
/// Of the output, only so much of the end is copied to the operator's machine.
const MOST_OUTPUT_BYTES: &str = "16777216";
/// Of a failed command's output, so many last lines go into the error.
const QUOTED_LINES: usize = 10;
/// dnf5 refreshes its repositories before it answers.
const PACKAGE_MANAGER: Duration = Duration::from_mins(3);

impl Shell<'_> {
    pub async fn boot_id(&self) -> Result<String, Fault> {
        let what = "read the boot ID as root";
        let said =
            self.run_as_root(what, QUICK, "cat /proc/sys/kernel/random/boot_id", &[]).await?;
        match said.split_whitespace().collect::<Vec<_>>()[..] {
            [id] => Ok(id.to_owned()),
            _ => Err(self.not_understood(what, &said)),
        }
    }

    /// `command` is the configured way to tell, or empty.
    pub async fn is_reboot_required(&self, command: &[String]) -> Result<bool, Fault> {
        let arguments: Vec<_> = command.iter().map(String::as_str).collect();
        let (what, script) =
            ("ask whether a reboot is required", include_str!("reboot_required.sh"));
        let said = self.run_as_root(what, PACKAGE_MANAGER, script, &arguments).await?;
        yes_or_no(said.trim()).ok_or_else(|| {
            let why = redact(&one_line(said.trim()));
            let message = format!("it is not known whether {} needs a reboot: {why}", self.host);
            let hint =
                "pass --reboot always or --reboot never, or configure `roll.reboot_required`";
            Cause::Command.problem(message, hint).into()
        })
    }

    pub async fn has_worker_certificate(&self) -> Result<bool, Fault> {
        let (what, script) = ("read the Swarm certificate", script!("certificate_role.sh"));
        let said = self.run_as_root(what, QUICK, script, &[]).await?;
        Ok(said.lines().last() == Some("swarm-worker"))
    }

    pub async fn reboot(&self, boot_id: &str) -> Result<(), Fault> {
        let script = script!("reboot_common.sh", "reboot.sh");
        let job = script!("reboot_common.sh", "reboot_job.sh");
        self.run_as_root("reboot", QUICK, script, &[boot_id, job]).await.map(drop)
    }

    /// The host's own words, if it has refused the last reboot that it was asked for.
    pub async fn reboot_refusal(&self) -> Result<Vec<String>, Fault> {
        let script =
            concat!(script!("reboot_common.sh"), r#"[ ! -e "$refusal" ] || cat "$refusal""#);
        let said = self.run_as_root("ask about the reboot", QUICK, script, &[]).await?;
        Ok(said.lines().map(redact).collect())
    }

    /// Fails if a reboot would be refused now.
    pub(super) async fn check_inhibitors(&self) -> Result<(), Fault> {
        let script = concat!(script!("reboot_common.sh"), "check_inhibitors");
        self.run_as_root("reboot", QUICK, script, &[]).await.map(drop)
    }

    pub async fn start_command(
        &self,
        id: &str,
        patch: Option<Patch>,
        command: Option<&str>,
    ) -> Result<(), Fault> {
        let lines = patch.map(packages::update_line).unwrap_or_default() + command.unwrap_or("");
        let (what, script) = ("start the command", script!("roll_start.sh"));
        self.run_as_root(what, QUICK, script, &[&folder(FOLDER, id), &lines]).await.map(drop)
    }

    pub async fn command_state(&self, id: &str) -> Result<RunState, Fault> {
        let what = "look at the command";
        let said =
            self.run_as_root(what, QUICK, script!("roll_state.sh"), &[&folder(FOLDER, id)]).await?;
        let lines: Vec<_> = said.lines().collect();
        let (state, output) =
            lines.split_first().ok_or_else(|| self.not_understood(what, &said))?;
        let output = redact(&output[output.len().saturating_sub(QUOTED_LINES)..].join("\n"));
        Ok(match (*state, state.parse()) {
            ("absent", _) => RunState::Absent,
            ("running", _) => RunState::Running,
            ("cut-short", _) => RunState::Failed { status: None, output },
            (_, Ok(0)) => RunState::Succeeded,
            (_, Ok(status)) => RunState::Failed { status: Some(status), output },
            (_, Err(_)) => return Err(self.not_understood(what, state)),
        })
    }

    pub async fn command_output(&self, id: &str) -> Result<String, Fault> {
        let script = r#"[ ! -e "$1/output" ] || tail -c "$2" "$1/output""#;
        let (what, arguments) =
            ("fetch the command's output", [&folder(FOLDER, id), MOST_OUTPUT_BYTES]);
        Ok(redact(&self.run_as_root(what, SLOW, script, &arguments).await?))
    }
}
