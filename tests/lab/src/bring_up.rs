//! From an empty slot to a converged swarm with its swarmctl.toml.

use std::ops::Range;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use github_stand_in::{GitHub, Runner, Scope};
use serde_json::json;
use toml_edit::value;

use crate::engine::{Engine, HOME, source_path, terraform_config};
use crate::hosts::{address_in, all_hosts};
use crate::process::{must, stdout_of};
use crate::slot::{self, Slot};
use crate::{Lab, MANAGERS, SECRET, WORKERS, wait_until};

const REPOSITORY: &str = "lab/app";
const TOKEN: &str = "lab-github-token";
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// `terraform` or `tofu`.
    pub terraform: &'static str,
    /// The hosts' Debian suite, which decides their Docker and OpenSSH versions.
    pub suite: &'static str,
}

impl Default for Options {
    fn default() -> Self {
        Self { terraform: "terraform", suite: "trixie" }
    }
}

impl Lab {
    /// Starts a lab in a free slot, with manager-1 as the leader and every service running.
    pub fn start() -> Self {
        Self::start_with(Options::default())
    }

    pub fn start_with(options: Options) -> Self {
        must(Self::bring_up(slot::TEMPORARY, options))
    }

    /// Starts the lab of `make lab`, in [`crate::standing_dir`].
    pub fn try_start_standing() -> Result<Self> {
        Self::bring_up(slot::STANDING, Options::default())
    }

    fn bring_up(slots: Range<u8>, options: Options) -> Result<Self> {
        let engine = Engine::start()?;
        let image = engine.host_image(options.suite)?;
        let slot = Slot::take(slots, &engine)?;
        let github = GitHub::start(github_stand_in::Options {
            repository: REPOSITORY.to_owned(),
            token: TOKEN.to_owned(),
            runner: Runner {
                identity_file: slot.dir.join("operator_key"),
                user: "root".to_owned(),
                hosts: MANAGERS.map(|host| address_in(&slot, host)).into(),
            },
        });
        let env = vec![
            ("SWARMCTL_CONFIG", slot.dir.join("swarmctl.toml").display().to_string()),
            ("SWARMCTL_WEBHOOK", github.webhook_url()),
            ("GH_TOKEN", TOKEN.to_owned()),
            ("DOCKER_HOST", engine.address.clone()),
            ("TF_CLI_CONFIG_FILE", terraform_config()?),
            ("CHECKPOINT_DISABLE", "1".to_owned()),
            ("LAB_NAME", slot.name.clone()),
            ("LAB_DIR", slot.dir.display().to_string()),
            ("PATH", format!("{}:{HOME}/tools/bin", env::var("PATH")?)),
        ];
        let lab = Self { github, env, terraform: options.terraform, slot, engine };
        lab.create_hosts(&image)?;
        lab.form_swarm()?;
        lab.write_operator_files()?;
        lab.github.set_secret(Scope::Repository, SECRET, &lab.known_hosts());
        wait_until("the lab's services run", PATIENCE, || {
            let list = "docker service ls --format '{{.Name}} {{.Replicas}}'";
            lab.exec(MANAGERS[0], list) == "agent 5/5\napi 3/3\nweb 1/1"
        });
        Ok(lab)
    }

    fn create_hosts(&self, image: &str) -> Result<()> {
        let keygen = ["-q", "-t", "ed25519", "-N", "", "-C", "operator", "-f", "operator_key"];
        stdout_of(self.command("ssh-keygen").args(keygen))?;
        let fixture = source_path("../../terraform-fixtures/lab");
        stdout_of(self.command("cp").arg("-rL").arg(fixture).arg(self.terraform_dir()))?;
        let variables = json!({
            "docker_host": self.engine.address,
            "lab": {
                "name": self.slot.name,
                "subnet": format!("{}/24", self.slot.address(0)),
                "image": image,
                "operator_key": fs::read_to_string(self.dir().join("operator_key.pub"))?.trim(),
            },
        });
        fs::write(self.terraform_dir().join("lab.auto.tfvars.json"), variables.to_string())?;
        self.try_terraform(&["init", "-no-color"])?;
        self.try_terraform(&["apply", "-no-color", "-auto-approve"])?;
        Ok(())
    }

    pub(crate) fn wait_for_boot(&self, host: &str) -> Result<()> {
        let wait = "until [ -e /run/booted ]; do sleep 0.1; done";
        self.try_exec(host, &format!("timeout {} sh -c '{wait}'", PATIENCE.as_secs()))
            .with_context(|| {
                let logs = format!("docker logs {} 2>&1", self.container(host));
                let logs = stdout_of(self.command("sh").args(["-c", &logs])).unwrap_or_default();
                format!("{host} did not boot:\n{logs}")
            })?;
        Ok(())
    }

    fn form_swarm(&self) -> Result<()> {
        let [first, followers @ ..] = MANAGERS;
        let address = self.address(first);
        self.wait_for_boot(first)?;
        self.try_exec(first, &format!("docker swarm init --advertise-addr {address}"))?;
        let join = |role: &str, hosts: &[&str]| -> Result<()> {
            let token = self.try_exec(first, &format!("docker swarm join-token -q {role}"))?;
            for host in hosts {
                self.wait_for_boot(host)?;
                self.try_exec(host, &format!("docker swarm join --token {token} {address}:2377"))?;
            }
            Ok(())
        };
        thread::scope(|scope| {
            let workers = scope.spawn(|| join("worker", &WORKERS));
            join("manager", &followers).and(workers.join().expect("joining does not panic"))
        })?;
        wait_until("the lab's nodes are ready", PATIENCE, || {
            self.nodes().iter().all(|node| node.state == "ready")
        });
        self.try_exec(first, include_str!("../scripts/workloads.sh"))?;
        Ok(())
    }

    fn write_operator_files(&self) -> Result<()> {
        let mut exports = String::new();
        for (name, value) in &self.env {
            exports += &format!("export {name}={}\n", shlex::try_quote(value)?);
        }
        fs::write(self.dir().join("env"), exports)?;
        fs::copy(source_path("scripts/power"), self.dir().join("power"))?;

        let id = self.try_exec(MANAGERS[0], "docker info --format '{{.Swarm.Cluster.ID}}'")?;
        fs::write(self.config_path(), include_str!("swarmctl.toml"))?;
        self.edit_config(|config| {
            config["cluster"]["id"] = value(id);
            config["terraform"]["command"] = value(self.terraform);
            config["github"]["repository"] = value(REPOSITORY);
            config["github"]["api_url"] = value(self.github.api_url());
            config["github"]["secret"] = value(SECRET);
            for host in all_hosts() {
                config["nodes"][host] = self.node_table(host);
            }
        });
        Ok(())
    }
}
