//! A server that carries the connections to the managers must not be given up through itself.

use swarmctl_core::problem::{Cause, Problem, listed};

use super::Target;

impl Target {
    pub fn require_other_way_in(&self, name: &str) -> Result<(), Problem> {
        let cut_off = self.runtime.block_on(self.connector.carried_by(name, self.managers()));
        if cut_off.is_empty() {
            return Ok(());
        }
        Err(Cause::Membership.problem(
            format!(
                "swarmctl reaches {} only through {name}, and would be cut off when that server \
                 goes",
                listed(cut_off)
            ),
            "use another node as the way in: name it in `ssh.host`, `ssh.jump` or your ssh \
             config's `ProxyJump`",
        ))
    }
}
