//! A connection that another program carries, as with ssh's `ProxyCommand`.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, Join};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

const LAST_WORDS: Duration = Duration::from_millis(200);

/// The program is killed when this is dropped.
pub(super) struct Proxy(Child);

impl Proxy {
    /// Its own process group spares it the Ctrl-C after which we still need the connection.
    pub fn start(command: &str) -> io::Result<(Self, Join<ChildStdout, ChildStdin>)> {
        let mut child = Command::new("sh")
            .args(["-c", &format!("exec {command}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let (output, input) =
            child.stdout.take().zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self(child), tokio::io::join(output, input)))
    }

    /// The last line on its stderr.
    pub async fn complaint(mut self) -> Option<String> {
        let mut said = Vec::new();
        let mut stderr = self.0.stderr.take()?.take(64 * 1024);
        let _ = tokio::time::timeout(LAST_WORDS, stderr.read_to_end(&mut said)).await;
        let said = String::from_utf8_lossy(&said);
        said.lines().map(str::trim).rfind(|line| !line.is_empty()).map(str::to_owned)
    }

    /// Lets it run until the connection closes its stdin.
    pub fn keep(mut self) {
        tokio::spawn(async move {
            // A full pipe would stall it.
            if let Some(mut stderr) = self.0.stderr.take() {
                let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            }
            self.0.wait().await
        });
    }
}
