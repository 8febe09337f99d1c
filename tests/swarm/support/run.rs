//! Running swarmctl in a lab.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use swarmctl_lab::Lab;

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The rows of `doctor` that say FAILED. Its exit code proves little, since the lab has no
    /// workflows and so always fails `gate`.
    pub fn failed_checks(&self) -> Vec<&str> {
        self.stdout.lines().filter_map(|line| Some(line.split_once("  FAILED")?.0.trim())).collect()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    pub fn has(&self, text: &str) -> bool {
        // A table or a terminal may have wrapped it.
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let has_it = |said: &str| {
            said.contains(text) || (text.trim() == text && words(said).contains(&words(text)))
        };
        has_it(&self.stdout) || has_it(&self.stderr)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.has(text), "no {text:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn command(lab: &Lab, arguments: &str) -> Command {
    let mut command = lab.command(env!("CARGO_BIN_EXE_swarmctl"));
    command.args(shlex::split(arguments).unwrap());
    command
}

/// Runs swarmctl on a terminal, at which `typed` is entered. All output arrives on stdout.
pub fn on_terminal(lab: &Lab, arguments: &str, typed: &str) -> Command {
    let script = r#"printf %s "$2" | timeout 900 script -qec "'$0' $1" /dev/null"#;
    let mut command = lab.command("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_swarmctl"), arguments, typed]);
    command
}

pub fn swarmctl(lab: &Lab, arguments: &str) -> Ran {
    Running::start(command(lab, arguments)).finish()
}

pub struct Running {
    child: Child,
    /// Read on a thread, or a full pipe would stall the child while we wait on stderr.
    stdout: Option<JoinHandle<String>>,
    stderr: BufReader<ChildStderr>,
    said: String,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let pipe = child.stdout.take().unwrap();
        let stdout = Some(thread::spawn(|| io::read_to_string(pipe).unwrap()));
        Self { child, stdout, stderr, said: String::new() }
    }

    /// Returns as soon as a further progress line holds `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> &mut Self {
        while !self
            .line()
            .unwrap_or_else(|| panic!("ended before {text:?}:\n{}", self.said))
            .contains(text)
        {}
        self
    }

    /// The next line on stderr, or `None` at its end.
    pub fn line(&mut self) -> Option<String> {
        let start = self.said.len();
        (self.stderr.read_line(&mut self.said).unwrap() > 0).then(|| self.said[start..].to_owned())
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        self.stderr.read_to_string(&mut self.said).unwrap();
        let stdout = self.stdout.take().unwrap().join().unwrap();
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr: std::mem::take(&mut self.said),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
