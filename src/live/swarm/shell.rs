//! Shell scripts on a host, through its pinned connection.

use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use pinned_ssh::ssh::Session;
use swarmctl_core::problem::{Cause, Fault};
use swarmctl_core::secrecy;

use super::frame::{Content, Unfinished};
use super::remote_command::{RemoteCommand, Stream};
use crate::live::process::permit::{EXPIRED, Permit};

const EXPIRING_SCRIPT: &str = include_str!("host/expiry_script.sh");
const EXPIRING_REQUEST: &str = include_str!("host/expiry_request.sh");
/// The exit status of expiry_script.sh when it refuses.
const TOO_LATE: u32 = 75;
/// The statuses by which a shell reports that a signal ended a command.
const KILLED: RangeInclusive<u32> = 129..=159;
const CLOCK_DEADLINE: Duration = Duration::from_secs(30);

/// Its answers hold nothing that the login prints. One that is missing or cut short is an error.
pub struct Shell<'a> {
    pub host: &'a str,
    pub session: &'a Session,
    /// With one, the host refuses a script that arrives after it has expired.
    pub permit: Option<&'a Permit>,
}

impl Shell<'_> {
    /// Runs as the login user, and returns its stdout. Arguments reach the script as `$1`, `$2`
    /// and so on, and are never read as shell.
    pub async fn run(
        &self,
        what: &str,
        deadline: Duration,
        script: &str,
        arguments: &[&str],
    ) -> Result<String, Fault> {
        let command = RemoteCommand::script(script, arguments);
        self.execute(what, deadline, self.expiring(EXPIRING_SCRIPT, command).await?).await
    }

    /// The same as root, by `sudo -n` for any other login.
    pub async fn run_as_root(
        &self,
        what: &str,
        deadline: Duration,
        script: &str,
        arguments: &[&str],
    ) -> Result<String, Fault> {
        let command = RemoteCommand::script(script, arguments).elevated();
        self.execute(what, deadline, self.expiring(EXPIRING_SCRIPT, command).await?).await
    }

    /// Starts a script as root, whose stdin and stdout are the stream. If the script fails or is
    /// cut short, the last read fails with [`Unfinished`].
    pub async fn stream_as_root(&self, script: &str, arguments: &[&str]) -> io::Result<Stream> {
        let command = RemoteCommand::script(script, arguments).elevated();
        self.open(EXPIRING_SCRIPT, command, Content::Answer).await
    }

    /// The same for a script that carries a protocol in which the two sides take turns.
    pub async fn dial_as_root(&self, script: &str) -> io::Result<Stream> {
        let command = RemoteCommand::script(script, &[]).elevated();
        self.open(EXPIRING_SCRIPT, command, Content::Conversation).await
    }

    /// Starts the command that reaches Docker's API, for a single request.
    pub async fn dial_once(&self, command: RemoteCommand) -> io::Result<Stream> {
        self.open(EXPIRING_REQUEST, command, Content::Http).await
    }

    async fn open(
        &self,
        check: &str,
        command: RemoteCommand,
        content: Content,
    ) -> io::Result<Stream> {
        let command = self.expiring(check, command).await;
        let command = command.map_err(|fault| io::Error::other(fault.problem.message))?;
        command.open(self.session, content).await
    }

    async fn expiring(&self, check: &str, command: RemoteCommand) -> Result<RemoteCommand, Fault> {
        let Some(permit) = self.permit else { return Ok(command) };
        let expiry = self.expiry(permit).await?.to_string();
        Ok(command.behind(check, &[&expiry, EXPIRED]))
    }

    /// The host's uptime, in hundredths of a second, at which the permit expires. The uptime is
    /// read first, so any delay makes this earlier and never later.
    async fn expiry(&self, permit: &Permit) -> Result<u128, Fault> {
        let command = RemoteCommand::script("exec cat /proc/uptime", &[]);
        let said = self.execute("read the uptime", CLOCK_DEADLINE, command).await?;
        let seconds = said.split(' ').next();
        let uptime = seconds.and_then(|text| text.replace('.', "").parse::<u128>().ok());
        let uptime = uptime.ok_or_else(|| {
            Cause::Command.problem(
                format!("cannot read the uptime on {}", self.host),
                format!("check that `cat /proc/uptime` works on {}", self.host),
            )
        })?;
        Ok(uptime + permit.time_left()?.as_millis() / 10)
    }

    async fn execute(
        &self,
        what: &str,
        deadline: Duration,
        command: RemoteCommand,
    ) -> Result<String, Fault> {
        let host = self.host;
        let failed = |why: &str| {
            Cause::Command.problem(
                format!("cannot {what} on {host}: {}", secrecy::redact(why.trim())),
                format!(
                    "log in to {host} and correct that; a login other than root needs `sudo -n`"
                ),
            )
        };
        let error = match tokio::time::timeout(deadline, command.run(self.session)).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => error,
            Err(_) => return Err(failed(&format!("no answer within {deadline:?}")).uncertain()),
        };
        let problem = failed(&error.to_string());
        Err(match Unfinished::of(&error) {
            Some(Unfinished::Failed { status: TOO_LATE, stderr }) if stderr.ends_with(EXPIRED) => {
                problem.transient()
            }
            Some(Unfinished::Failed { status, .. }) if !KILLED.contains(status) => {
                problem.permanent()
            }
            _ => problem.uncertain(),
        })
    }
}
