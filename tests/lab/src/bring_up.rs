//! From an empty slot to a converged swarm with its swarmctl.toml.

use std::ops::Range;
use std::sync::OnceLock;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use github_stand_in::{GitHub, Runner, Scope};
use serde_json::json;
use toml_edit::value;

use crate::engine::{Engine, home, source_path, terraform_config};
use crate::hosts::{address_in, all_hosts};
use crate::process::{must, stdout_of};
use crate::slot::{self, Slot};
use crate::{Lab, MANAGERS, PATIENCE, SECRET, WORKERS, wait_until};

pub(crate) const REPOSITORY: &str = "lab/app";
const TOKEN: &str = "lab-github-token";

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// `terraform` or `tofu`.
    pub terraform: &'static str,
    /// The hosts' Debian suite, which decides their Docker and OpenSSH versions.
    pub suite: &'static str,
    /// Gives every host, new ones too, an eth1 with its [`Lab::second_address`].
    pub second_network: bool,
    /// Gives the hosts uutils and sudo-rs in the place of GNU's coreutils and sudo.
    pub rust_tools: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { terraform: "terraform", suite: "trixie", second_network: false, rust_tools: false }
    }
}

/// CI logs in to the usual managers as root.
pub(crate) fn runner_for_managers(slot: &Slot) -> Runner {
    Runner {
        identity_file: slot.dir.join("operator_key"),
        user: "root".to_owned(),
        hosts: MANAGERS.map(|host| address_in(slot, host)).into(),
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

    /// Servers made from now on run this Debian suite; existing ones stay as they are.
    pub fn set_suite(&self, suite: &str) {
        must(self.engine.host_image(suite).and_then(|image| self.write_variables(&image)));
    }

    /// Puts that suite's dockerd in /opt on every host, as a package mirror would offer it.
    pub fn offer_dockerd(&self, suite: &str) {
        let image = must(self.engine.host_image(suite));
        let script = r#"docker run --rm --network none "$0" tar -C /usr/sbin -c dockerd docker-proxy >dockerd.tar
               for host; do docker cp - "$host:/opt" <dockerd.tar; done"#;
        must(stdout_of(
            self.command("sh")
                .args(["-ec", script, &image])
                .args(all_hosts().map(|host| self.container(host))),
        ));
    }

    fn bring_up(slots: Range<u8>, options: Options) -> Result<Self> {
        let lab = Self::without_hosts(slots, options, runner_for_managers)?;
        let fixture = source_path("../../terraform-fixtures/lab");
        stdout_of(lab.command("cp").arg("-rL").arg(fixture).arg(lab.terraform_dir()))?;
        let mut image = lab.engine.host_image(options.suite)?;
        if options.rust_tools {
            image = lab.engine.add_layer("rust-tools", &image)?;
        }
        lab.write_variables(&image)?;
        if options.second_network {
            let setting = format!("second_subnet = \"{}/24\"\n", lab.slot.second_address(0));
            fs::write(lab.terraform_dir().join("network.auto.tfvars"), setting)?;
        }
        lab.create_hosts()?;
        lab.form_swarm()?;
        lab.write_operator_files()?;
        lab.github.set_secret(Scope::Repository, SECRET, &lab.known_hosts());
        wait_until("the lab's services run", PATIENCE, || {
            let list = "docker service ls --format '{{.Name}} {{.Replicas}}'";
            lab.exec(MANAGERS[0], list) == "agent 5/5\napi 3/3\nweb 1/1"
        });
        Ok(lab)
    }

    pub(crate) fn without_hosts(
        slots: Range<u8>,
        options: Options,
        runner: impl FnOnce(&Slot) -> Runner,
    ) -> Result<Self> {
        let engine = Engine::start()?;
        let slot = Slot::take(slots, &engine)?;
        let github = GitHub::start(github_stand_in::Options {
            repository: REPOSITORY.to_owned(),
            token: TOKEN.to_owned(),
            runner: runner(&slot),
        });
        let env = vec![
            ("SWARMCTL_CONFIG", slot.dir.join("swarmctl.toml").display().to_string()),
            ("SWARMCTL_WEBHOOK", github.webhook_url()),
            ("GH_ENTERPRISE_TOKEN", TOKEN.to_owned()),
            ("DOCKER_HOST", engine.address.clone()),
            ("TF_CLI_CONFIG_FILE", terraform_config()?),
            ("CHECKPOINT_DISABLE", "1".to_owned()),
            ("LAB_GITHUB", github.api_url()),
            ("LAB_NAME", slot.name.clone()),
            ("LAB_DIR", slot.dir.display().to_string()),
            ("PATH", format!("{}:{}/tools/bin", env::var("PATH")?, home().display())),
        ];
        let terraform = options.terraform;
        let lab = Self {
            github,
            env,
            terraform,
            terraform_dir: "terraform",
            stack_images: OnceLock::new(),
            slot,
            engine,
        };
        let keygen = ["-q", "-t", "ed25519", "-N", "", "-C", "operator", "-f", "operator_key"];
        stdout_of(lab.command("ssh-keygen").args(keygen))?;
        Ok(lab)
    }

    pub(crate) fn operator_key(&self) -> Result<String> {
        Ok(fs::read_to_string(self.dir().join("operator_key.pub"))?.trim().to_owned())
    }

    fn write_variables(&self, image: &str) -> Result<()> {
        let variables = json!({
            "docker_host": self.engine.address,
            "lab": {
                "name": self.slot.name,
                "subnet": self.slot.subnet(),
                "image": image,
                "operator_key": self.operator_key()?,
            },
        });
        Ok(fs::write(self.terraform_dir().join("lab.auto.tfvars.json"), variables.to_string())?)
    }

    pub(crate) fn create_hosts(&self) -> Result<()> {
        self.try_terraform(&["init", "-no-color"])?;
        self.try_terraform(&["apply", "-no-color", "-auto-approve"])?;
        Ok(())
    }

    pub(crate) fn wait_for_boot(&self, host: &str) -> Result<()> {
        let wait = "until [ -e /run/booted ]; do sleep 0.2; done";
        self.try_exec(host, &format!("timeout {} sh -c '{wait}'", PATIENCE.as_secs()))
            .with_context(|| {
                let logs = format!(
                    "docker logs {0} 2>&1
                     docker exec {0} sh -c 'journalctl -n 40; tail /var/log/cloud-init-output.log'
                     true",
                    self.container(host)
                );
                let logs = stdout_of(self.command("sh").args(["-c", &logs])).unwrap_or_default();
                format!("{host} did not boot:\n{logs}")
            })?;
        Ok(())
    }

    /// `address` is the first manager's.
    pub(crate) fn join_hosts(
        &self,
        address: &str,
        managers: [&str; 3],
        workers: &[&str],
    ) -> Result<()> {
        let [first, followers @ ..] = managers;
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
            let workers = scope.spawn(|| join("worker", workers));
            join("manager", &followers).and(workers.join().expect("joining does not panic"))
        })
    }

    fn form_swarm(&self) -> Result<()> {
        self.join_hosts(&self.address(MANAGERS[0]), MANAGERS, &WORKERS)?;
        wait_until("the lab's nodes are ready", PATIENCE, || {
            self.nodes().iter().all(|node| node.state == "ready")
        });
        self.try_exec(MANAGERS[0], include_str!("../scripts/workloads.sh"))?;
        Ok(())
    }

    pub(crate) fn write_env(&self) -> Result<()> {
        let mut exports = String::new();
        for (name, value) in &self.env {
            exports += &format!("export {name}={}\n", shlex::try_quote(value)?);
        }
        Ok(fs::write(self.dir().join("env"), exports)?)
    }

    fn write_operator_files(&self) -> Result<()> {
        self.write_env()?;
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
