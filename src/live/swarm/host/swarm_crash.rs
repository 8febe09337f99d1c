//! Telling from Docker's log that its swarm state keeps it from starting.

use std::time::Duration;

use crate::live::swarm::shell::Shell;

const READ_LOG: &str = include_str!("swarm_crash.awk");

impl Shell<'_> {
    /// The host's name and Docker's last words, if its swarm state keeps dockerd from starting at
    /// all. If the log cannot be read, the state is not blamed.
    pub async fn swarm_crash(&self, deadline: Duration) -> Option<(String, String)> {
        let script = script!("swarm_crash.sh");
        let said =
            self.run_as_root("read Docker's log", deadline, script, &[READ_LOG]).await.ok()?;
        said.trim().split_once(' ').map(|(host, why)| (host.into(), why.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blamed(log: &str) -> String {
        duct::cmd!("awk", READ_LOG).stdin_bytes(log).read().unwrap()
    }

    #[test]
    fn both_wordings_blame_a_damaged_state_and_neither_blames_it_for_a_setting() {
        let old = |why| format!("level=fatal msg=\"Error starting cluster component: {why}\"\n");
        let new = |why| format!("failed to start cluster component: {why}\n");
        let damage = "unexpected end of JSON input";
        let setting = "--live-restore daemon configuration is incompatible with swarm mode";
        for line in [old, new] {
            assert_eq!(blamed(&line(damage)), damage);
            assert_eq!(blamed(&line(setting)), "");
            assert_eq!(blamed(&(line(damage) + &line(setting))), "");
            assert_eq!(blamed(&(line(damage) + "API listen on /run/docker.sock\n")), "");
        }
    }

    #[test]
    fn only_a_crash_in_swarms_own_database_blames_the_task_cache() {
        let crash =
            |caller| format!("panic: invalid freelist page\n\ngo.etcd.io/bbolt.Open()\n{caller}\n");
        let blame = blamed(&crash("github.com/moby/swarmkit/v2/node.(*Node).run()"));
        assert_eq!(blame, "swarm/worker/tasks.db: panic: invalid freelist page");
        assert_eq!(blamed(&crash("github.com/docker/docker/libnetwork.New()")), "");
    }

    #[test]
    fn the_line_above_a_panic_that_prints_a_pointer_is_quoted() {
        let log =
            "tocommit(9) is out of range\npanic: (*logrus.Entry) 0xc000\n\ngo.etcd.io/raft.f()\n";
        assert_eq!(blamed(log), "tocommit(9) is out of range");
    }

    #[test]
    fn a_panic_in_raft_blames_the_state_unless_the_disk_is_full() {
        let panic = |why| format!("panic: {why}\n\ngo.etcd.io/etcd/raft/v3.newRaft()\n");
        assert_eq!(blamed(&panic("index out of range")), "panic: index out of range");
        assert_eq!(blamed(&panic("write 0.wal: no space left on device")), "");
    }
}
