//! What all labs on a machine share: the Docker engine, the hosts' image and the providers.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::process::stdout_of;
use crate::{PATIENCE, api};

const USERS_LOCK: &str = "engine.lock";

/// All checkouts share this folder. scripts/common.sh and the Makefile choose the same one.
pub fn home() -> PathBuf {
    match env::home_dir().filter(|_| !rustix::process::geteuid().is_root()) {
        Some(home) => home.join(".cache/swarmctl-lab"),
        None => "/var/cache/swarmctl-lab".into(),
    }
}

/// A running engine, which [`Engine::stop_if_idle`] leaves alone while this exists.
pub(crate) struct Engine {
    pub address: String,
    _in_use: File,
}

impl Engine {
    pub fn start() -> Result<Self> {
        let in_use = lock_file(USERS_LOCK)?;
        in_use.lock_shared()?;
        let address = run_alone(script("engine.sh").arg("start"))?;
        Ok(Self { address, _in_use: in_use })
    }

    /// Stops the engine if a lab started it and no lab uses it.
    pub fn stop_if_idle() -> Result<()> {
        let users = lock_file(USERS_LOCK)?;
        if users.try_lock().is_ok() {
            run_alone(script("engine.sh").arg("stop"))?;
        }
        Ok(())
    }

    pub fn docker(&self, args: &[&str]) -> Result<String> {
        stdout_of(Command::new("docker").args(["-H", &self.address]).args(args))
    }

    /// Finds the first process of a container that runs and is not paused.
    pub fn pid_of(&self, container: &str) -> Option<u64> {
        let socket = self.address.strip_prefix("unix://")?;
        let json = api::get(socket, &format!("/containers/{container}/json"), PATIENCE)?;
        let state = &serde_json::from_str::<Value>(&json).ok()?["State"];
        state["Pid"].as_u64().filter(|_| state["Status"] == "running")
    }

    pub fn host_image(&self, suite: &str) -> Result<String> {
        self.build_image(suite, script("image.sh").arg(suite))
    }

    /// Returns the name of `image` with scripts/layers/NAME.sh run in it.
    pub fn add_layer(&self, name: &str, image: &str) -> Result<String> {
        self.build_image(name, script("add-layer.sh").args([name, image]))
    }

    /// Returns the path of a disk that boots `image` on a mesh host.
    pub fn mesh_disk(&self, image: &str) -> Result<String> {
        self.build_image("mesh", script("mesh/disk.sh").arg(image))
    }

    /// Each image has its own lock, so a lab waits for no image that it does not need.
    fn build_image(&self, name: &str, script: &mut Command) -> Result<String> {
        let turn = lock_file(&format!("{name}-image.lock"))?;
        turn.lock()?;
        stdout_of(script.env("DOCKER_HOST", &self.address))
    }
}

/// The path of a Terraform CLI configuration that finds the lab's providers.
pub(crate) fn terraform_config() -> Result<String> {
    run_alone(&mut script("providers.sh"))
}

pub(crate) fn source_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub(crate) fn lock_file(name: &str) -> Result<File> {
    let home = home();
    fs::create_dir_all(&home).and_then(|()| File::create(home.join(name))).map_err(|error| {
        anyhow!("cannot write to {}: {error}\nhint: check its permissions", home.display())
    })
}

pub(crate) fn script(name: &str) -> Command {
    let mut command = Command::new(source_path("scripts").join(name));
    command.stderr(Stdio::inherit());
    command
}

/// Set-up scripts fill shared caches, so only one runs at a time.
fn run_alone(script: &mut Command) -> Result<String> {
    let turn = lock_file("setup.lock")?;
    turn.lock()?;
    stdout_of(script)
}
