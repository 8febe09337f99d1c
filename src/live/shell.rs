//! Shell scripts on a host, through its pinned connection.

use std::io;
use std::time::Duration;

use ci_check::ssh::{Session, Stream};

use crate::problem::{Cause, Fault, quoted};
use crate::secrecy;

pub struct Shell<'a> {
    pub host: &'a str,
    pub session: &'a Session,
}

/// Arguments reach the script as `$1`, `$2` and so on, and are never read as shell.
fn as_login(script: &str, arguments: &[&str]) -> String {
    let words = ["sh", "-ec", script, "swarmctl"].into_iter().chain(arguments.iter().copied());
    words.map(quoted).collect::<Vec<_>>().join(" ")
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
        self.execute(what, deadline, &as_login(script, arguments)).await
    }

    /// The same as root, by `sudo -n` for any other login.
    pub async fn run_as_root(
        &self,
        what: &str,
        deadline: Duration,
        script: &str,
        arguments: &[&str],
    ) -> Result<String, Fault> {
        self.execute(what, deadline, &as_root(script, arguments)).await
    }

    /// Starts a script as root, whose stdin and stdout are the stream. Its status is not reported.
    pub async fn stream_as_root(&self, script: &str, arguments: &[&str]) -> io::Result<Stream> {
        self.session.open_command(&as_root(script, arguments)).await
    }

    async fn execute(&self, what: &str, deadline: Duration, line: &str) -> Result<String, Fault> {
        let host = self.host;
        let failed = |why: &str| {
            Cause::Command.problem(
                format!("cannot {what} on {host}: {}", secrecy::redact(why.trim())),
                format!("log in to {host} and mend that; a login other than root needs `sudo -n`"),
            )
        };
        match tokio::time::timeout(deadline, self.session.run(line)).await {
            Ok(Ok(output)) if output.status == Some(0) => {
                Ok(String::from_utf8_lossy(&output.stdout).into_owned())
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
