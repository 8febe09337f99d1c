//! Requests to the stack's web service, and a count of those that were lost.

use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::engine::source_path;
use crate::{Lab, PATIENCE, wait_until};

/// The sender is a plain container on the stack's overlay, which borrows its host's Python.
const START: &str = "docker run --detach --name traffic --network shop_default -v /usr:/usr:ro -v \
                     /usr/lib:/lib:ro -v /usr/lib64:/lib64:ro app:1 \
                     /usr/local/lib/lab/send-requests";
const LOG: &str = "docker logs traffic 2>&1";

/// Requests that are being sent.
#[must_use = "`finish` gives the result"]
pub struct Traffic<'a> {
    lab: &'a Lab,
    sender: Sender,
}

enum Sender {
    Container { host: String },
    Process { child: Child, log: NamedTempFile },
}

#[derive(Debug)]
pub struct Requests {
    pub sent: usize,
    pub lost: Vec<Loss>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Loss {
    /// When it was sent, counted from the first request.
    pub at: Duration,
    /// This starts with the task's address, or with `lookup`.
    pub error: String,
}

impl Lab {
    /// Sends a request from the host to `shop_web` every 50 ms, for at most 30 minutes.
    /// Each has one try, and is lost if it fails or meets two seconds of silence.
    pub fn send_requests(&self, host: &str) -> Traffic<'_> {
        self.exec(host, START);
        Traffic::started(self, Sender::Container { host: host.to_owned() })
    }

    /// Runs the same sender with these arguments, beside the hosts of a mesh lab.
    pub(crate) fn send_requests_from_outside(&self, arguments: &[&str]) -> Traffic<'_> {
        let log = NamedTempFile::new_in(self.dir()).expect("the lab's folder is writable");
        let output = || log.as_file().try_clone().expect("the log is open");
        let mut sender = self.beside_the_hosts();
        sender.arg(source_path("host/usr/local/lib/lab/send-requests")).args(arguments);
        sender.stdin(Stdio::null()).stdout(output()).stderr(output());
        let child = sender.spawn().expect("nsenter is installed");
        Traffic::started(self, Sender::Process { child, log })
    }
}

impl<'a> Traffic<'a> {
    fn started(lab: &'a Lab, sender: Sender) -> Self {
        let traffic = Self { lab, sender };
        wait_until("the first request is sent", PATIENCE, || {
            let log = traffic.log();
            assert!(log.is_empty() || log.starts_with("ready"), "no requests are sent: {log}");
            !log.is_empty()
        });
        traffic
    }

    fn log(&self) -> String {
        match &self.sender {
            Sender::Container { host } => self.lab.exec(host, LOG),
            Sender::Process { log, .. } => fs::read_to_string(log).expect("the log is readable"),
        }
    }

    /// Returns the sender's whole log.
    fn stop(mut self) -> String {
        match &mut self.sender {
            Sender::Container { host } => self.lab.exec(
                host,
                &format!("docker stop traffic >/dev/null; {LOG}; docker rm traffic >/dev/null"),
            ),
            Sender::Process { child, .. } => {
                kill_process(Pid::from_child(child), Signal::TERM).expect("the sender is ours");
                child.wait().expect("the sender is ours");
                self.log()
            }
        }
    }

    /// Stops sending, and waits for the last answers. Panics if the sender stopped earlier.
    pub fn finish(self) -> Requests {
        let log = self.stop();
        let (mut sent, mut lost) = (None, Vec::new());
        for line in log.lines() {
            match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
                ["ready"] => {}
                ["sent", count] => sent = count.parse().ok(),
                ["lost", at, error] => lost.push(Loss {
                    at: Duration::from_secs_f64(at.parse().expect("a number of seconds")),
                    error: error.to_owned(),
                }),
                _ => panic!("the sender failed:\n{log}"),
            }
        }
        lost.sort_by_key(|loss| loss.at);
        Requests { sent: sent.expect("the sender ran until now"), lost }
    }
}
