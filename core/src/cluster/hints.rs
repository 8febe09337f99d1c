//! Next steps that several commands give in the same words.

use crate::problem::{Command, Hint, Override, hint, swarmctl};

/// The command for a node that will not come back.
pub fn dead_node_command(name: &str, has_provisioner: bool) -> Command {
    match has_provisioner {
        true => swarmctl!("replace", name, Override::Dead.of(name)),
        false => swarmctl!("retire", name, Override::Dead.of(name)),
    }
}

/// The next step for a node whose swarm state Docker cannot load. `rejoin` finds out why.
pub fn unloadable_hint(name: &str) -> Hint {
    hint!("mend it, and keep its server and its volumes: {}", swarmctl!("rejoin", name))
}

/// It never holds the fingerprint that the network showed, which would be pasted unchecked.
pub fn trust_hint(name: &str) -> Hint {
    hint!(
        "on the console of {name}, run `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub`, then \
         give the fingerprint that it prints: {}",
        swarmctl!("keys trust", name, "SHA256:...")
    )
}
