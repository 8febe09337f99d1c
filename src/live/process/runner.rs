//! Running other programs under a deadline.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::time::{Duration, Instant};

use duct::Expression;
use process_wrap::std::{CommandWrap, CommandWrapper, ProcessSession};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use swarmctl_core::secrecy;

use super::interrupt::{Interrupt, POLL};
use super::permit::Permit;
use super::scratch::Scratch;

const MOST_LINES: usize = 20;
const NO_TERMINAL: &str = "It seems to have a question, but swarmctl gives no program the \
                           terminal: sign in or export its credentials first. It said:";
/// No other program inherits it.
pub const UNLOCK_KEY_VARIABLE: &str = "SWARMCTL_UNLOCK_KEY";

pub struct Runner {
    pub scratch: Scratch,
    pub interrupt: Interrupt,
    pub permit: Permit,
}

pub struct Limit {
    pub deadline: Duration,
    /// How long it may take to stop after an interrupt, before it is killed.
    pub grace: Duration,
}

pub struct Output {
    /// Why it did not succeed.
    pub failure: Option<String>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The end of what it said, fit to show and to store.
    pub fn complaint(&self) -> String {
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        let said = secrecy::redact(said);
        let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines.iter().skip(lines.len().saturating_sub(MOST_LINES));
        last.fold(self.failure.clone().unwrap_or_default(), |text, line| {
            format!("{text}\n{}", line.chars().take(300).collect::<String>())
        })
    }
}

fn read_back(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Goes by the words of shells, sudo, ssh, gpg, Python's getpass and the AWS SDKs.
fn wanted_terminal(stderr: &str) -> bool {
    let said = stderr.to_lowercase();
    let mut words = said.split(|letter: char| !letter.is_alphanumeric());
    words.any(|word| ["tty", "terminal", "mfa"].contains(&word))
}

impl Runner {
    /// The command, which starts only while the permit holds. That is checked just before the fork.
    pub fn permitted(&self, command: &Expression) -> Expression {
        let permit = self.permit.clone();
        command.before_spawn(move |_| {
            permit.time_left().map(drop).map_err(|fault| io::Error::other(fault.problem.message))
        })
    }

    pub fn run(&self, command: &Expression, limit: &Limit) -> Output {
        self.try_run(command, limit).unwrap_or_else(|error| Output {
            failure: Some(format!("could not be run: {error}")),
            stdout: String::new(),
            stderr: String::new(),
        })
    }

    /// Output goes to nameless files and not to pipes, so that Terraform can finish and write its
    /// state even if we are killed. Its own session spares it a second Ctrl-C, on which it would
    /// exit at once. That also leaves it no terminal, so a question fails at once; in a background
    /// process group it would stop the program for good.
    fn try_run(&self, command: &Expression, limit: &Limit) -> io::Result<Output> {
        let stdout = tempfile::tempfile_in(self.scratch.path())?;
        let stderr = tempfile::tempfile_in(self.scratch.path())?;
        let child = command
            .env_remove(UNLOCK_KEY_VARIABLE)
            .stdin_null()
            .stdout_file(stdout.try_clone()?)
            .stderr_file(stderr.try_clone()?)
            .unchecked()
            .before_spawn(|command| {
                ProcessSession.pre_spawn(command, &CommandWrap::with_new("", |_| {}))
            })
            .start()?;
        let pid = child.pids().first().and_then(|pid| Pid::from_raw(i32::try_from(*pid).ok()?));
        let pid = pid.ok_or(io::ErrorKind::NotFound)?;
        let started = Instant::now();
        let mut told_to_stop: Option<Instant> = None;
        let status = loop {
            if let Some(output) = child.wait_timeout(POLL)? {
                break output.status;
            }
            // Any signal may find it gone already.
            match told_to_stop {
                None if self.interrupt.is_raised() || started.elapsed() > limit.deadline => {
                    told_to_stop = Some(Instant::now());
                    let _ = kill_process(pid, Signal::INT);
                    // A stopped process acts on no signal until it is continued.
                    let _ = kill_process_group(pid, Signal::CONT);
                }
                Some(at) if at.elapsed() > limit.grace => {
                    let _ = kill_process_group(pid, Signal::KILL);
                }
                _ => {}
            }
        };
        let (stdout, stderr) = (read_back(stdout)?, read_back(stderr)?);
        let failure = match told_to_stop {
            Some(_) if !self.interrupt.is_raised() => {
                Some(format!("did not finish within {:?}", limit.deadline))
            }
            Some(_) => Some("was interrupted".into()),
            None if status.success() => None,
            None if wanted_terminal(&stderr) => Some(format!("failed ({status}). {NO_TERMINAL}")),
            None => Some(format!("failed ({status})")),
        };
        Ok(Output { failure, stdout, stderr })
    }
}
