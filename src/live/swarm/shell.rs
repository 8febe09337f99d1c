//! Shell scripts on a host, through its pinned connection.

use std::io;
use std::time::Duration;

use pinned_ssh::ssh::{Session, Stream};
use swarmctl_core::problem::{Cause, Fault};
use swarmctl_core::secrecy;

use crate::live::process::permit::{EXPIRED, Permit};

const EXPIRING_SCRIPT: &str = include_str!("host/expiry_script.sh");
const EXPIRING_REQUEST: &str = include_str!("host/expiry_request.sh");
/// The exit status of expiry_script.sh when it refuses.
const TOO_LATE: u32 = 75;
const CLOCK_DEADLINE: Duration = Duration::from_secs(30);

pub struct Shell<'a> {
    pub host: &'a str,
    pub session: &'a Session,
    /// With one, the host refuses a script that arrives after it has expired.
    pub permit: Option<&'a Permit>,
}

/// The login's shell may be dash, which lacks the `$'…'` that hints use. No argument holds a NUL.
fn posix_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into)
}

/// Arguments reach the script as `$1`, `$2` and so on, and are never read as shell.
fn as_login(script: &str, arguments: &[&str]) -> String {
    let words = ["sh", "-ec", script, "swarmctl"].into_iter().chain(arguments.iter().copied());
    words.map(posix_word).collect::<Vec<_>>().join(" ")
}

fn as_root(script: &str, arguments: &[&str]) -> String {
    let elevate = r#"[ "$(id -u)" = 0 ] || set -- sudo -n "$@"; exec "$@""#;
    format!("{} {}", as_login(elevate, &[]), as_login(script, arguments))
}

impl Shell<'_> {
    /// Runs as the login user, and returns its stdout.
    pub async fn run(
        &self,
        what: &str,
        deadline: Duration,
        script: &str,
        arguments: &[&str],
    ) -> Result<String, Fault> {
        let line = self.expiring(EXPIRING_SCRIPT, as_login(script, arguments)).await?;
        self.execute(what, deadline, &line).await
    }

    /// The same as root, by `sudo -n` for any other login.
    pub async fn run_as_root(
        &self,
        what: &str,
        deadline: Duration,
        script: &str,
        arguments: &[&str],
    ) -> Result<String, Fault> {
        let line = self.expiring(EXPIRING_SCRIPT, as_root(script, arguments)).await?;
        self.execute(what, deadline, &line).await
    }

    /// Starts a script as root, whose stdin and stdout are the stream. Its status is not reported.
    pub async fn stream_as_root(&self, script: &str, arguments: &[&str]) -> io::Result<Stream> {
        self.open(EXPIRING_SCRIPT, as_root(script, arguments)).await
    }

    /// Starts the command that reaches Docker's API, for a single request.
    pub async fn dial_once(&self, command: String) -> io::Result<Stream> {
        self.open(EXPIRING_REQUEST, command).await
    }

    async fn open(&self, check: &str, line: String) -> io::Result<Stream> {
        let line = self.expiring(check, line).await;
        let line = line.map_err(|fault| io::Error::other(fault.problem.message))?;
        self.session.open_command(&line).await
    }

    async fn expiring(&self, check: &str, line: String) -> Result<String, Fault> {
        let Some(permit) = self.permit else { return Ok(line) };
        let expiry = self.expiry(permit).await?.to_string();
        Ok(format!("{} {line}", as_login(check, &[&expiry, EXPIRED])))
    }

    /// The host's uptime, in hundredths of a second, at which the permit expires. The uptime is
    /// read first, so any delay makes this earlier and never later.
    async fn expiry(&self, permit: &Permit) -> Result<u128, Fault> {
        let said = self.execute("read the uptime", CLOCK_DEADLINE, "cat /proc/uptime").await?;
        let seconds = said.lines().last().and_then(|line| line.split(' ').next());
        let uptime = seconds.and_then(|text| text.replace('.', "").parse::<u128>().ok());
        let uptime = uptime.ok_or_else(|| {
            Cause::Command.problem(
                format!("cannot read the uptime on {}", self.host),
                format!("check that `cat /proc/uptime` works on {}", self.host),
            )
        })?;
        Ok(uptime + permit.time_left()?.as_millis() / 10)
    }

    async fn execute(&self, what: &str, deadline: Duration, line: &str) -> Result<String, Fault> {
        let host = self.host;
        let failed = |why: &str| {
            Cause::Command.problem(
                format!("cannot {what} on {host}: {}", secrecy::redact(why.trim())),
                format!(
                    "log in to {host} and correct that; a login other than root needs `sudo -n`"
                ),
            )
        };
        match tokio::time::timeout(deadline, self.session.run(line)).await {
            Ok(Ok(output)) if output.status == Some(0) => {
                Ok(String::from_utf8_lossy(&output.stdout).into_owned())
            }
            Ok(Ok(output))
                if output.status == Some(TOO_LATE)
                    && output.stderr.trim_ascii().ends_with(EXPIRED.as_bytes()) =>
            {
                Err(failed(EXPIRED).transient())
            }
            Ok(Ok(output)) if output.status.is_some() => {
                Err(failed(&String::from_utf8_lossy(&output.stderr)).permanent())
            }
            Ok(Ok(_)) => Err(failed("the connection was lost").uncertain()),
            Ok(Err(error)) => Err(failed(&error.to_string()).uncertain()),
            Err(_) => Err(failed(&format!("no answer within {deadline:?}")).uncertain()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_posix_shell_passes_a_script_of_several_lines_and_any_argument_on() {
        let argument = "it's\n$(false) \u{202e}\x1b";
        let line = as_login("true\nprintf %s \"$1\"", &[argument]);
        assert_eq!(duct::cmd!("dash", "-c", line).read().unwrap(), argument);
    }
}
