//! The lab whose hosts each have a kernel, and so run Docker's default networking.
//! See docs/contributing/mesh-lab.md.

mod balancer;
mod hosts;
mod paths;

use std::fs;
use std::ops::Range;

use anyhow::Result;
use toml_edit::{table, value};

pub(crate) use hosts::{EXEC_PORT, has_network, remove_network};
pub use paths::API_PAGE;

use crate::bring_up::runner_for;
use crate::engine::{script, source_path};
use crate::process::{must, stdout_of};
use crate::{Lab, MANAGERS, Options, PATIENCE, slot, wait_until};

/// This suite has the newest Docker.
const SUITE: &str = "forky";

impl Lab {
    /// Starts a mesh lab of this size. Its stack runs, and every path to it works.
    pub fn mesh(managers: usize, workers: usize) -> Self {
        must(Self::bring_up_mesh(slot::TEMPORARY, Options::sized(managers, workers)))
    }

    /// Starts a mesh lab of this size that runs no services and no balancer.
    pub fn bare_mesh(managers: usize, workers: usize) -> Self {
        must(Self::bring_up_mesh(slot::TEMPORARY, Options::bare(managers, workers)))
    }

    /// Starts the lab of `make lab LAYOUT=mesh`, in [`crate::standing_dir`].
    pub fn try_start_standing_mesh() -> Result<Self> {
        Self::bring_up_mesh(slot::STANDING, Options::sized(MANAGERS.len(), 1))
    }

    fn bring_up_mesh(slots: Range<u8>, options: Options) -> Result<Self> {
        stdout_of(&mut script("mesh/install.sh"))?;
        let mut lab =
            Self::without_hosts(slots, options, |slot| runner_for(options.manager_names(), slot))?;
        lab.is_mesh = true;
        lab.env.extend([
            ("XDG_STATE_HOME", lab.dir().join("state").display().to_string()),
            ("LAB_SUBNET", lab.slot.subnet()),
            ("LAB_KERNEL", stdout_of(&mut script("mesh/kernel.sh"))?),
            ("LAB_DISK", lab.engine.mesh_disk(&lab.engine.host_image(SUITE)?)?),
        ]);
        lab.write_env()?;
        for name in ["server", "start-kernel"] {
            fs::copy(source_path("scripts/mesh").join(name), lab.dir().join(name))?;
        }

        lab.create_mesh_hosts()?;
        lab.form_swarm()?;
        lab.write_mesh_access()?;
        lab.write_config(include_str!("swarmctl.toml"), |host| {
            let mut node = table();
            node["role"] = value(crate::hosts::role_and_index(host).0);
            node["host"] = value(lab.address(host));
            node
        })?;
        if options.services {
            lab.deploy_mesh_stack()?;
            lab.start_balancer()?;
        }
        Ok(lab)
    }

    fn write_mesh_access(&self) -> Result<()> {
        let (mut config, mut pins) = (String::new(), String::new());
        for host in self.hosts() {
            let address = self.address(host);
            config += &format!("Host {host}\n  HostName {address}\n");
            pins += &format!("{address} {}\n", self.server("keys", host)?);
        }
        fs::write(self.dir().join("ssh_config"), config + &self.ssh_defaults())?;
        Ok(fs::write(self.dir().join("known_hosts"), pins)?)
    }

    fn deploy_mesh_stack(&self) -> Result<()> {
        let file = shlex::try_quote(include_str!("stack.yml"))?;
        let deploy = "docker stack deploy --resolve-image never --compose-file - shop";
        self.try_exec(MANAGERS[0], &format!("printf %s {file} | {deploy}"))?;
        self.await_stack();
        self.await_paths();
        Ok(())
    }

    /// Starts `proxy` on a host of a mesh lab, as Dokploy and CapRover do. This plain container
    /// restarts always, and passes the host's port 80 to `shop_web` across the stack's overlay.
    pub fn start_proxy(&self, host: &str) {
        self.exec(
            host,
            "docker run --detach --init --name proxy --restart always --network shop_default \
             --publish 80:80 app:1 /bin/busybox nc -ll -p 80 -e /bin/busybox nc shop_web 8080",
        );
        wait_until("the proxy serves", PATIENCE, || self.try_get(host, 80, "/").is_ok());
    }
}
