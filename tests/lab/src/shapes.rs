//! Labs that are built as other people build their swarms, from `terraform-fixtures/shapes`.

use std::fs;
use std::ops::Range;

use anyhow::Result;
use serde_json::json;

use crate::bring_up::runner_for;
use crate::engine::source_path;
use crate::process::{must, stdout_of};
use crate::slot;
use crate::{Lab, MANAGERS, Options, PATIENCE, wait_until};

/// How a swarm's servers are made and joined. In each, the hosts make their own SSH keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Docker is off on these `for_each` machines until `./prepare`. manager-1 is the jump host.
    MachinesThenAnsible,
    /// manager-1 is a resource of its own, whose provisioner always starts a swarm. This shape
    /// also has worker-1.
    SeparateLeader,
    /// The servers are one counted block, and any new manager makes every provisioner due.
    CountedProvisioners,
    /// Hosts join as they boot. A new one has a new address, and is named after it.
    BootScript,
    /// Each server is a block in a child module, and one firewall attachment holds them all.
    HandWritten,
    /// There is no Terraform: `./server` describes, destroys and creates the hosts.
    Commands,
}

impl Shape {
    pub const ALL: [Self; 6] = [
        Self::MachinesThenAnsible,
        Self::SeparateLeader,
        Self::CountedProvisioners,
        Self::BootScript,
        Self::HandWritten,
        Self::Commands,
    ];

    /// Names its folder in `terraform-fixtures/shapes`, which is also its `LAYOUT` for `make lab`.
    pub fn name(self) -> &'static str {
        match self {
            Self::MachinesThenAnsible => "machines-then-ansible",
            Self::SeparateLeader => "separate-leader",
            Self::CountedProvisioners => "counted-provisioners",
            Self::BootScript => "boot-script",
            Self::HandWritten => "hand-written",
            Self::Commands => "commands",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|shape| shape.name() == name)
    }

    /// The hosts that its lab starts with.
    pub fn hosts(self) -> Vec<&'static str> {
        let worker = (self == Self::SeparateLeader).then_some("worker-1");
        MANAGERS.into_iter().chain(worker).collect()
    }
}

const COMMIT_CHECKOUT: &str = r"
cd checkout
printf '%s\n' .terraform/ '*.tfstate*' >.gitignore
git init -q
git add .
git -c user.name=Operator -c user.email=operator@lab.invalid -c commit.gpgsign=false \
  commit -qm 'Build the swarm'
";

impl Lab {
    /// [`Lab::checkout`] is the shape's root module, without a swarmctl.toml. [`Lab::dir`] has
    /// ssh_config, known_hosts, console-keys and power. The swarm runs no services.
    pub fn start_shape(shape: Shape) -> Self {
        must(Self::bring_up_shape(slot::TEMPORARY, shape))
    }

    /// Starts the shape as the lab of `make lab`, in [`crate::standing_dir`].
    pub fn try_start_standing_shape(shape: Shape) -> Result<Self> {
        Self::bring_up_shape(slot::STANDING, shape)
    }

    fn bring_up_shape(slots: Range<u8>, shape: Shape) -> Result<Self> {
        let options = Options::bare(MANAGERS.len(), shape.hosts().len() - MANAGERS.len());
        let mut lab = Self::without_hosts(slots, options, |slot| runner_for(&MANAGERS, slot))?;
        let image = lab.engine.host_image(Options::default().suite)?;
        lab.terraform_dir = "checkout";
        lab.env.retain(|(name, _)| *name != "SWARMCTL_CONFIG");
        lab.env.extend([
            ("XDG_STATE_HOME", lab.dir().join("state").display().to_string()),
            ("LAB_SUBNET", lab.slot.subnet()),
            ("LAB_IMAGE", image.clone()),
        ]);
        lab.write_env()?;
        let fixture = source_path("../../terraform-fixtures/shapes").join(shape.name());
        stdout_of(lab.command("cp").arg("-rL").arg(fixture).arg(lab.checkout()))?;

        if shape == Shape::Commands {
            lab.create_hosts_by_commands()?;
        } else {
            lab.create_hosts_by_terraform(&image)?;
        }
        stdout_of(lab.command("sh").args(["-ec", COMMIT_CHECKOUT]))?;
        for host in shape.hosts() {
            lab.wait_for_boot(host)?;
        }
        lab.write_access_files(shape)?;
        lab.finish_swarm(shape)?;
        Ok(lab)
    }

    fn create_hosts_by_terraform(&self, image: &str) -> Result<()> {
        let variables = json!({ "lab": {
            "name": self.slot.name,
            "dir": self.dir(),
            "subnet": self.slot.subnet(),
            "image": image,
            "operator_key": self.operator_key()?,
        } });
        fs::write(self.checkout().join("terraform.tfvars.json"), variables.to_string())?;
        self.create_hosts()
    }

    fn create_hosts_by_commands(&self) -> Result<()> {
        let (subnet, name) = (self.slot.subnet(), &self.slot.name);
        self.engine.docker(&["network", "create", "--internal", "--subnet", &subnet, name])?;
        for host in MANAGERS {
            stdout_of(self.command(self.checkout().join("server")).args(["create", host]))?;
        }
        // A test counts only the servers that it caused.
        Ok(fs::write(self.dir().join("created"), "")?)
    }

    /// Does what the shape leaves to a person.
    fn finish_swarm(&self, shape: Shape) -> Result<()> {
        let join_by_hand = || self.join_hosts(&self.current_address(MANAGERS[0]), &MANAGERS, &[]);
        match shape {
            Shape::MachinesThenAnsible => {
                for host in MANAGERS {
                    let mut prepare = self.command(self.checkout().join("prepare"));
                    stdout_of(prepare.args([host, &self.current_address(host)]))?;
                }
                join_by_hand()?;
            }
            Shape::HandWritten | Shape::Commands => join_by_hand()?,
            Shape::SeparateLeader | Shape::CountedProvisioners | Shape::BootScript => {}
        }
        wait_until("the lab's nodes are ready", PATIENCE, || {
            let nodes = self.nodes();
            let ready = nodes.iter().filter(|node| node.state == "ready");
            let reachable =
                nodes.iter().filter(|node| node.reachability.as_deref() == Some("reachable"));
            ready.count() == shape.hosts().len() && reachable.count() == MANAGERS.len()
        });
        Ok(())
    }
}
