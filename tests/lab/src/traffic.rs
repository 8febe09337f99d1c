//! Requests to the stack's web service, and a count of those that were lost.

use std::time::Duration;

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
    host: String,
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
        wait_until("the first request is sent", PATIENCE, || {
            let log = self.exec(host, LOG);
            assert!(log.is_empty() || log.starts_with("ready"), "no requests are sent: {log}");
            !log.is_empty()
        });
        Traffic { lab: self, host: host.to_owned() }
    }
}

impl Traffic<'_> {
    /// Stops sending, and waits for the last answers. Panics if the sender stopped earlier.
    pub fn finish(self) -> Requests {
        let stop = format!("docker stop traffic >/dev/null; {LOG}; docker rm traffic >/dev/null");
        let log = self.lab.exec(&self.host, &stop);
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
