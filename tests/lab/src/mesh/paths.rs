//! Which paths to the mesh lab's stack work, found without swarmctl.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::process::holds_within;
use crate::{Lab, PATIENCE, api};

/// `shop_web` fetches this page from `shop_api`, through service DNS and a virtual IP.
pub const API_PAGE: &str = "/cgi-bin/api";
pub(super) const WEB_PORT: u16 = 8080;
const AGENT_PORT: u16 = 8082;
const OVERLAYS: [&str; 2] = ["shop_default", "shop_back"];
const SILENCE: Duration = Duration::from_secs(3);

impl Lab {
    /// Asks a port of the host for a page, from outside the swarm, and returns the trimmed body.
    pub fn try_get(&self, host: &str, port: u16, path: &str) -> Result<String> {
        let address = format!("{}:{port}", self.address(host)).parse()?;
        let mut stream = TcpStream::connect_timeout(&address, SILENCE)?;
        stream.set_read_timeout(Some(SILENCE))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let answer = io::read_to_string(stream)?;
        let body = api::body_of_success(&answer).with_context(|| format!("got {answer:?}"))?;
        Ok(body.trim().to_owned())
    }

    /// Describes each path that fails. At every active node, `shop_web` must answer and reach
    /// `shop_api`. From there, the ingress mesh and the virtual IP on each overlay must lead to the
    /// task of `shop_agent` on every active node.
    pub fn broken_paths(&self) -> Vec<String> {
        let active = self.nodes().into_iter().filter(|node| node.availability == "active");
        let hosts: BTreeSet<_> = active.map(|node| node.hostname).collect();
        thread::scope(|scope| {
            let checks: Vec<_> =
                hosts.iter().map(|host| scope.spawn(|| self.broken_at(host, &hosts))).collect();
            checks.into_iter().flat_map(|it| it.join().expect("a check does not panic")).collect()
        })
    }

    /// Waits until no path is [broken](Lab::broken_paths).
    #[track_caller]
    pub fn await_paths(&self) {
        let mut broken = Vec::new();
        let is_mended = holds_within(PATIENCE, || {
            broken = self.broken_paths();
            broken.is_empty()
        });
        assert!(is_mended, "these paths stay broken:\n{}", broken.join("\n"));
    }

    fn broken_at(&self, host: &str, hosts: &BTreeSet<String>) -> Vec<String> {
        // Requests go round the tasks, so this many reach each even if others are sent meanwhile.
        let count = hosts.len() * 2;
        let ingress = (0..count).map(|_| self.try_get(host, AGENT_PORT, "/node")).collect();
        let mut paths = vec![("the ingress mesh".to_owned(), ingress)];
        paths.extend(OVERLAYS.map(|overlay| {
            (format!("the virtual IP on {overlay}"), self.agents_behind(host, overlay, count))
        }));

        let mut broken = Vec::new();
        for (path, reached) in paths {
            match reached {
                Ok(reached) if reached == *hosts => {}
                Ok(reached) => broken.push(format!("{host}: {path} reaches only {reached:?}")),
                Err(error) => broken.push(format!("{host}: {path} fails: {error:#}")),
            }
        }
        let page = self.try_get(host, WEB_PORT, API_PAGE);
        if !page.as_ref().is_ok_and(|page| page == "ok") {
            broken.push(format!("{host}: shop_web gives no page of shop_api: {page:?}"));
        }
        broken
    }

    /// Names the nodes whose agents answer the host's own agent.
    fn agents_behind(&self, host: &str, overlay: &str, count: usize) -> Result<BTreeSet<String>> {
        let (seconds, url) = (SILENCE.as_secs(), format!("shop_agent.{overlay}:8080/node"));
        let script = format!(
            r#"agent=$(docker ps --quiet --filter name=shop_agent | head -n 1)
               docker exec "${{agent:?runs no task of shop_agent}}" /bin/busybox sh -ec \
                 'for _ in $(seq {count}); do timeout {seconds} wget -qO- http://{url}; done'"#
        );
        Ok(self.try_exec(host, &script)?.lines().map(str::to_owned).collect())
    }
}
