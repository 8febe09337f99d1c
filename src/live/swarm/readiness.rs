//! Whether a new node is fit for work, judged against a manager.

use swarmctl_core::cluster::Probes;
use swarmctl_core::plan::phases::admit::READINESS_CHECKS;
use swarmctl_core::problem::{Cause, Fault, Problem};

use super::docker::Docker;
use super::fleet::Fleet;
use super::shell::Shell;

const MOST_SKEW_SECONDS: i64 = 5;
const LEAST_FREE_GIB: u64 = 2;
const GOSSIP_PORT: &str = "7946";

/// Why it failed, or could not be made.
type Check<T = ()> = Result<T, String>;

struct Pair<'a> {
    fleet: &'a Fleet,
    node: &'a str,
    via: &'a str,
}

impl Fleet {
    pub fn readiness(
        &self,
        node: &str,
        via: &str,
        has_joined: bool,
    ) -> Vec<(&'static str, Problem)> {
        let pair = Pair { fleet: self, node, via };
        let [architecture, engine, clock, disk, ports] = READINESS_CHECKS;
        let open_ports = "open 2377/tcp, 7946/tcp, 7946/udp and 4789/udp between the nodes";
        let checks = [
            (architecture, pair.architecture(), format!("make {node} of the same kind as {via}")),
            (engine, pair.engine(), format!("upgrade Docker on {node}")),
            (clock, pair.clock(), "turn on time synchronisation: timedatectl set-ntp true".into()),
            (disk, pair.disk(), format!("free {LEAST_FREE_GIB} GiB under Docker's data root")),
            (ports, pair.ports(has_joined), open_ports.into()),
        ];
        let failed = checks.into_iter().filter_map(|(name, check, remedy)| {
            let message = format!("{node} fails the {name} check: {}", check.err()?);
            Some((name, Cause::Readiness.problem(message, remedy)))
        });
        failed.collect()
    }
}

impl Pair<'_> {
    fn on<T>(&self, host: &str, call: impl AsyncFnOnce(Shell) -> Result<T, Fault>) -> Check<T> {
        self.fleet.on_shell(host, call).map_err(|fault| fault.problem.message)
    }

    fn info(&self, host: &str, field: &str) -> Check<String> {
        self.on(host, async |shell| shell.engine_info(field).await)
    }

    fn architecture(&self) -> Check {
        let its = self.info(self.node, "Architecture")?;
        let theirs = self.info(self.via, "Architecture")?;
        if its != theirs {
            return Err(format!("it is {its}, and {} is {theirs}", self.via));
        }
        Ok(())
    }

    fn engine(&self) -> Check {
        let its = self.info(self.node, "ServerVersion")?;
        let theirs = self.info(self.via, "ServerVersion")?;
        let major = |version: &str| {
            let number = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
            number.ok_or_else(|| format!("{version} is not a version that can be compared"))
        };
        if major(&its)? < major(&theirs)? {
            return Err(format!("its Docker {its} is older than {theirs} on {}", self.via));
        }
        Ok(())
    }

    /// The manager is asked before and after, so that a slow connection is not taken for skew.
    fn clock(&self) -> Check {
        let time = |host| self.on(host, async |shell| shell.unix_time().await);
        let (before, its, after) = (time(self.via)?, time(self.node)?, time(self.via)?);
        let skew = before.saturating_sub(its).max(its.saturating_sub(after));
        if skew > MOST_SKEW_SECONDS {
            return Err(format!("its clock is {skew} s from that of {}", self.via));
        }
        Ok(())
    }

    fn disk(&self) -> Check {
        self.on(self.node, async |shell| shell.require_space(LEAST_FREE_GIB << 20).await)
    }

    /// UDP gives no answer to probe for.
    fn ports(&self, has_joined: bool) -> Check {
        let ticket = self.fleet.on_host(self.via, Docker::join_ticket);
        let raft = ticket.map_err(|fault| fault.problem.message)?.address;
        let (address, raft_port) = Probes::split(&raft).unwrap_or((&raft, "2377"));
        let probe = |from, address: &str, port: &str| {
            self.on(from, async |shell| shell.require_port(address, port).await)
        };
        let back = has_joined
            .then(|| probe(self.via, &self.info(self.node, "Swarm.NodeAddr")?, GOSSIP_PORT));
        let probes = [raft_port, GOSSIP_PORT].map(|port| probe(self.node, address, port));
        let failures: Vec<_> = probes.into_iter().chain(back).filter_map(Result::err).collect();
        if failures.is_empty() { Ok(()) } else { Err(failures.join("; ")) }
    }
}
