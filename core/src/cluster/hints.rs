//! Next steps that several commands give in the same words.

use super::Snapshot;
use crate::problem::{Command, Hint, Override, hint, shell, swarmctl};

/// The command for a node that will not come back.
pub fn dead_node_command(name: &str, has_provisioner: bool) -> Command {
    match has_provisioner {
        true => swarmctl!("replace", name, Override::Dead.of(name)),
        false => swarmctl!("retire", name, Override::Dead.of(name)),
    }
}

impl Snapshot {
    /// The next step for a node whose swarm state Docker cannot load. Where Docker blames the host,
    /// that state is intact, and a new one would fare no better.
    pub fn unloadable_hint(&self, name: &str) -> Hint {
        let blames = |words| self.load_error(name).is_some_and(|why| why.contains(words));
        let rejoin = hint!(
            "keep the server and its volumes, and join it again: {}",
            swarmctl!("rejoin", name)
        );
        let cure = if blames("not valid before") {
            format!("the clock of {name} is behind, so set it")
        } else if blames("prospective new cluster member") {
            format!("make sure that the managers can reach port 2377 of {name}")
        } else if blames("not valid after") {
            return hint!(
                "if the clock of {name} is ahead, set it and restart Docker; else {}",
                rejoin
            );
        } else if blames("no space left") {
            return hint!(
                "free some space on {name} and restart Docker; if that fails, {}",
                rejoin
            );
        } else {
            return rejoin;
        };
        hint!("{cure}; then, on {name}: {}", shell!("systemctl restart docker"))
    }
}

/// It never holds the fingerprint that the network showed, which would be pasted unchecked.
pub fn trust_hint(name: &str) -> Hint {
    hint!(
        "on the console of {name}, run `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub`, then \
         give the fingerprint that it prints: {}",
        swarmctl!("keys trust", name, "SHA256:...")
    )
}
