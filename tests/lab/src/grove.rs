//! A lab of the second layout: a git repository to which swarmctl is new.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use github_stand_in::{Runner, Scope};
use serde_json::json;

use crate::bring_up::REPOSITORY;
use crate::engine::source_path;
use crate::process::{must, stdout_of};
use crate::slot::{self, Slot};
use crate::{Lab, Options, SECRET};

/// The managers of `terraform-fixtures/grove`. Its jump host is `gate`, with the user `hop`.
pub const TREES: [&str; 3] = ["ash", "birch", "cedar"];

const CHECK_OUT: &str = r#"
git init -q checkout && cd checkout
git remote add origin "git@github.com:$1.git"
cp -r "$0/terraform-fixtures/grove" infra
mkdir -p .github/swarmctl .github/workflows
cp -r "$0/workflows" .github/swarmctl
cp "$0"/workflows/*.yml .github/workflows
"#;

impl Lab {
    /// The grove has no swarmctl.toml and no services, and its secret is older than its hosts.
    /// Methods that know the usual hosts by name do not apply.
    pub fn start_grove() -> Self {
        must(Self::bring_up_grove(slot::TEMPORARY))
    }

    /// Starts the grove as the lab of `make lab`, in [`crate::standing_dir`].
    pub fn try_start_standing_grove() -> Result<Self> {
        Self::bring_up_grove(slot::STANDING)
    }

    /// The git repository of the grove, or of a [`crate::Shape`].
    pub fn checkout(&self) -> PathBuf {
        self.dir().join("checkout")
    }

    fn bring_up_grove(slots: Range<u8>) -> Result<Self> {
        let runner = |slot: &Slot| Runner {
            identity_file: slot.dir.join("operator_key"),
            user: "deploy".to_owned(),
            hosts: (31..=33).map(|host| format!("{}:2222", slot.address(host))).collect(),
        };
        let mut lab = Self::without_hosts(slots, Options::default(), runner)?;
        lab.terraform_dir = "checkout/infra/live";
        lab.env.retain(|(name, _)| *name != "SWARMCTL_CONFIG");
        lab.github.set_secret(Scope::Repository, SECRET, "the keys of earlier servers");
        stdout_of(
            lab.command("sh").args(["-ec", CHECK_OUT]).arg(source_path("../..")).arg(REPOSITORY),
        )?;
        let variables = json!({ "site": {
            "prefix": lab.slot.name,
            "cidr": lab.slot.subnet(),
            "template": lab.engine.host_image(Options::default().suite)?,
            "admin_key": lab.operator_key()?,
        } });
        fs::write(lab.terraform_dir().join("terraform.tfvars.json"), variables.to_string())?;
        lab.write_env()?;
        lab.create_hosts()?;
        lab.join_hosts(&lab.slot.address(31), &TREES, &[])?;
        Ok(lab)
    }
}
