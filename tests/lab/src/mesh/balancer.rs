//! haproxy in front of a mesh lab.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::paths::WEB_PORT;
use crate::process::{must, stdout_of};
use crate::{Lab, Traffic};

impl Lab {
    /// haproxy listens at this address, on the port of `shop_web`.
    pub fn balancer_address(&self) -> String {
        self.slot.address(2)
    }

    /// This is haproxy's admin socket. The backend `web` has a server named after each node.
    pub fn balancer_socket(&self) -> PathBuf {
        self.dir().join("haproxy.sock")
    }

    /// Gives each node's state in haproxy's words, such as `UP`, `DRAIN` or `MAINT`.
    #[track_caller]
    pub fn balancer_states(&self) -> BTreeMap<String, String> {
        must(self.try_balancer_states())
    }

    /// Asks the balancer for `path` every 100 ms, for at most 30 minutes. The path `/` crosses the
    /// ingress mesh, and [`crate::API_PAGE`] goes on from there.
    pub fn send_requests_through_balancer(&self, path: &str) -> Traffic<'_> {
        self.send_requests_from_outside(&[
            &self.balancer_address(),
            &WEB_PORT.to_string(),
            path,
            "0.1",
        ])
    }

    fn try_balancer_states(&self) -> Result<BTreeMap<String, String>> {
        let mut socket = UnixStream::connect(self.balancer_socket())?;
        // The 4 selects servers, and leaves out frontends and backends.
        socket.write_all(b"show stat web 4 -1\n")?;
        let table = io::read_to_string(socket)?;
        let mut rows = table.trim().lines().map(|line| line.split(',').collect::<Vec<_>>());
        let head = rows.next().unwrap_or_default();
        let column = |name| head.iter().position(|it| *it == name).context(table.clone());
        let (name, status) = (column("svname")?, column("status")?);
        Ok(rows.map(|row| (row[name].to_owned(), row[status].to_owned())).collect())
    }

    pub(super) fn start_balancer(&self) -> Result<()> {
        let (address, socket) = (self.balancer_address(), self.balancer_socket());
        let mut config = format!(
            "global
  nbthread 1
  maxconn 500
  stats socket {} mode 600 level admin

defaults
  mode tcp
  # A second try would hide a lost request.
  retries 0
  timeout connect 5s
  timeout client 10s
  timeout server 10s

frontend outside
  bind {address}:{WEB_PORT}
  default_backend web

backend web
  balance roundrobin
",
            socket.display()
        );
        for host in self.hosts() {
            config += &format!("  server {host} {}:{WEB_PORT} check\n", self.address(host));
        }
        fs::write(self.dir().join("haproxy.cfg"), config)?;
        stdout_of(self.beside_the_hosts().args(["haproxy", "-D", "-f", "haproxy.cfg"])).map(drop)
    }
}
