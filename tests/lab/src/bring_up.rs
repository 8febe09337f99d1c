//! From an empty slot to a converged swarm with its swarmctl.toml.

use std::ops::Range;
use std::sync::OnceLock;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use github_stand_in::{GitHub, Runner, Scope};
use serde_json::json;
use toml_edit::{Array, Item, value};

use crate::engine::{Engine, home, source_path, terraform_config};
use crate::hosts::address_in;
use crate::process::{must, stdout_of};
use crate::slot::{self, Slot};
use crate::{Lab, MANAGERS, Options, PATIENCE, SECRET, wait_until};

pub(crate) const REPOSITORY: &str = "lab/app";
const TOKEN: &str = "lab-github-token";

/// CI logs in to the managers as root.
pub(crate) fn runner_for(managers: &[&str], slot: &Slot) -> Runner {
    Runner {
        identity_file: slot.dir.join("operator_key"),
        user: "root".to_owned(),
        hosts: managers.iter().map(|host| address_in(slot, host)).collect(),
    }
}

impl Lab {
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
                .args(self.hosts().map(|host| self.container(host))),
        ));
    }

    fn bring_up(slots: Range<u8>, options: Options) -> Result<Self> {
        let lab =
            Self::without_hosts(slots, options, |slot| runner_for(options.manager_names(), slot))?;
        let fixture = source_path("../../terraform-fixtures/lab");
        stdout_of(lab.command("cp").arg("-rL").arg(fixture).arg(lab.terraform_dir()))?;
        let mut image = lab.engine.host_image(options.suite)?;
        if options.rust_tools {
            image = lab.engine.add_layer("rust-tools", &image)?;
        }
        if options.package_tools {
            image = lab.engine.add_layer("package-tools", &image)?;
        }
        if options.data_tools {
            image = lab.engine.add_layer("data-tools", &image)?;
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
        if options.services {
            lab.try_exec(MANAGERS[0], include_str!("../scripts/workloads.sh"))?;
            let running = format!("agent {0}/{0}\napi 3/3\nweb 1/1", lab.hosts().count());
            wait_until("the lab's services run", PATIENCE, || {
                let list = "docker service ls --format '{{.Name}} {{.Replicas}}'";
                lab.exec(MANAGERS[0], list) == running
            });
        }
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
            // Terraform talks to its providers over local sockets, and the keys for TLS on those
            // cost a third of each plan.
            ("TF_DISABLE_PLUGIN_TLS", "1".to_owned()),
            ("LAB_GITHUB", github.api_url()),
            ("LAB_NAME", slot.name.clone()),
            ("LAB_DIR", slot.dir.display().to_string()),
            ("PATH", format!("{}:{}/tools/bin", env::var("PATH")?, home().display())),
        ];
        let lab = Self {
            github,
            env,
            options,
            terraform_dir: "terraform",
            is_mesh: false,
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
            // The files of `declare` sort after this one, and so override these two.
            "manager_count": self.options.managers,
            "worker_count": self.options.workers,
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
        if self.is_mesh {
            return self.wait_for_mesh_boot(host);
        }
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
        managers: &[&str],
        workers: &[&str],
    ) -> Result<()> {
        let (first, followers) = managers.split_first().context("a lab needs a manager")?;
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
            join("manager", followers).and(workers.join().expect("joining does not panic"))
        })
    }

    pub(crate) fn form_swarm(&self) -> Result<()> {
        self.join_hosts(&self.address(MANAGERS[0]), self.managers(), self.workers())?;
        wait_until("the lab's nodes are ready", PATIENCE, || {
            self.nodes().iter().all(|node| node.state == "ready")
        });
        let label = |host| {
            format!(
                "docker node update --label-add zone=fsn1 --label-add rack=rack-{host} {host}\n"
            )
        };
        self.try_exec(MANAGERS[0], &self.hosts().map(label).collect::<String>())?;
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

        self.write_config(include_str!("swarmctl.toml"), |host| self.node_table(host))?;
        self.edit_config(|config| {
            config["terraform"]["command"] = value(self.options.terraform);
            config["github"]["repository"] = value(REPOSITORY);
            config["github"]["api_url"] = value(self.github.api_url());
            config["github"]["secret"] = value(SECRET);
        });
        Ok(())
    }

    /// Writes swarmctl.toml from a template, with the cluster's ID, its stand-in and its nodes.
    pub(crate) fn write_config(&self, template: &str, node: impl Fn(&str) -> Item) -> Result<()> {
        let id = self.try_exec(MANAGERS[0], "docker info --format '{{.Swarm.Cluster.ID}}'")?;
        fs::write(self.config_path(), template)?;
        self.edit_config(|config| {
            config["cluster"]["id"] = value(id);
            config["cluster"]["stand_ins"] =
                value(Array::from_iter(self.workers().first().copied()));
            for host in self.hosts() {
                config["nodes"][host] = node(host);
            }
        });
        Ok(())
    }
}
