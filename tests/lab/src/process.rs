//! Running programs and waiting for conditions.

use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The trimmed stdout of a command that must succeed.
pub(crate) fn stdout_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| anyhow!("cannot run {program}: {error}\nhint: run `make install`"))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}):\n{stdout}{stderr}", output.status);
    Ok(stdout.trim().to_owned())
}

#[track_caller]
pub(crate) fn must<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}

/// Polls until `done` holds. Panics, naming `what`, once `deadline` has passed.
#[track_caller]
pub fn wait_until(what: &str, deadline: Duration, done: impl FnMut() -> bool) {
    assert!(holds_within(deadline, done), "waited {deadline:?} in vain for: {what}");
}

pub(crate) fn holds_within(deadline: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        if done() {
            return true;
        }
        if start.elapsed() >= deadline {
            return false;
        }
        // A costly check, or a busy machine, lengthens the pause.
        thread::sleep((asked.elapsed() * 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}
