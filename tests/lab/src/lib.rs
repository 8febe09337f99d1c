//! A real Swarm for tests and the demo: in containers that Terraform makes, or as the mesh lab.
//! See docs/contributing/lab.md. Methods panic on failure unless their name starts with `try_`.

mod access;
mod api;
mod bring_up;
mod declare;
mod engine;
mod faults;
mod grove;
mod hetzner;
mod hosts;
mod mesh;
mod options;
mod process;
mod registry;
mod shapes;
mod slot;
mod stack;
mod traffic;
mod watch;

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

pub use github_stand_in::{self, GitHub, HOST_KEYS_SECRET as SECRET, Scope};
pub use toml_edit;

pub use engine::home;
pub use faults::Fault;
pub use grove::TREES;
pub use hosts::{Node, all_hosts};
pub use mesh::API_PAGE;
pub use options::Options;
pub use process::wait_until;
pub use shapes::Shape;
pub use slot::{clean, standing_dir};
pub use traffic::{Loss, Requests, Traffic};
pub use watch::Watched;

use engine::Engine;
use process::{must, stdout_of};
use slot::Slot;

pub const MANAGERS: [&str; 3] = ["manager-1", "manager-2", "manager-3"];
pub const WORKERS: [&str; 2] = ["worker-1", "worker-2"];
const PATIENCE: Duration = Duration::from_secs(180);

/// A running lab. Dropping it removes its hosts, networks and folder.
pub struct Lab {
    github: GitHub,
    env: Vec<(&'static str, String)>,
    options: Options,
    terraform_dir: &'static str,
    /// Whether each host has a kernel of its own, and is no container.
    is_mesh: bool,
    /// The public image and the private one, once they are pushed.
    stack_images: OnceLock<(String, String)>,
    slot: Slot,
    engine: Engine,
}

impl Lab {
    /// This folder holds swarmctl.toml, operator_key, power, env and terraform/.
    pub fn dir(&self) -> &Path {
        &self.slot.dir
    }

    /// What swarmctl, terraform and docker need to work against this lab.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        self.env.clone()
    }

    /// A command with the lab's environment, run in the lab's folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.env()).current_dir(self.dir());
        command
    }

    pub fn github(&self) -> &GitHub {
        &self.github
    }

    /// The decrypted value of [`SECRET`].
    pub fn secret(&self) -> String {
        self.github.secret(Scope::Repository, SECRET).expect("the lab seeds the secret")
    }

    /// Runs terraform (or tofu) in the lab's Terraform folder and returns its stdout.
    #[track_caller]
    pub fn terraform(&self, args: &[&str]) -> String {
        must(self.try_terraform(args))
    }

    pub fn try_terraform(&self, args: &[&str]) -> anyhow::Result<String> {
        stdout_of(self.command(self.options.terraform).current_dir(self.terraform_dir()).args(args))
    }

    pub fn terraform_dir(&self) -> PathBuf {
        self.dir().join(self.terraform_dir)
    }

    /// The addresses that a plain `terraform plan` would create, replace or destroy.
    pub fn planned_replacements(&self) -> Vec<String> {
        self.terraform(&["plan", "-json"])
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).expect("a JSON line"))
            .filter(|line| line["type"] == "planned_change" && line["change"]["action"] != "update")
            // OpenTofu lists each ephemeral resource, which it only opens.
            .filter(|line| line["change"]["action"] != "open")
            .filter_map(|line| line["change"]["resource"]["addr"].as_str().map(str::to_owned))
            .collect()
    }

    /// Whether a plain `terraform plan` would change nothing, not even an output.
    #[track_caller]
    pub fn is_plan_clean(&self) -> bool {
        let mut plan = self.command(self.options.terraform);
        plan.current_dir(self.terraform_dir());
        plan.args(["plan", "-detailed-exitcode", "-input=false", "-no-color"]);
        let output = plan.output().expect("terraform is installed");
        match output.status.code() {
            Some(0) => true,
            Some(2) => false,
            _ => panic!("the plan failed:\n{}", String::from_utf8_lossy(&output.stderr)),
        }
    }

    pub fn config_path(&self) -> PathBuf {
        self.dir().join("swarmctl.toml")
    }

    pub fn edit_config(&self, edit: impl FnOnce(&mut toml_edit::DocumentMut)) {
        let text = fs::read_to_string(self.config_path()).expect("swarmctl.toml is readable");
        let mut document = text.parse().expect("swarmctl.toml is TOML");
        edit(&mut document);
        fs::write(self.config_path(), document.to_string()).expect("swarmctl.toml is writable");
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if let Err(error) = self.slot.sweep(&self.engine) {
            let _ =
                writeln!(io::stderr(), "lab not removed: {error:#}\nhint: run `make clean-labs`");
        }
    }
}
