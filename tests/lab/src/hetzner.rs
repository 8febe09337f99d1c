//! The Hetzner module without Hetzner: its own Terraform, and hosts that boot its user data.

mod stand_in;

use std::fs;

use anyhow::{Context, Result};
use github_stand_in::Runner;
use serde_json::{Value, json};

use crate::engine::source_path;
use crate::process::{must, stdout_of};
use crate::slot::{self, Slot};
use crate::{Lab, Options};

const MODULE: &str = "terraform-fixtures/hetzner";
const GATEWAY: &str = "gateway";

/// Copies the module from a commit, or from the working tree, over the files in the folder `$1`.
const COPY: &str = r#"
rm -rf "$1/swarm" && mkdir -p "$1"
if [ -z "$3" ]; then exec cp -rL "$2/." "$1"; fi
mkdir "$1/export" && git archive "$3" terraform-fixtures | tar -x -C "$1/export"
cp -rL "$1/export/$2/." "$1" && rm -r "$1/export"
"#;

impl Lab {
    /// The lab has the module's Terraform, with stand-ins for Hetzner's resources, and no hosts yet.
    /// Nothing is applied. The module is that of `commit`, or else today's.
    pub fn start_hetzner(terraform: &'static str, commit: Option<&str>) -> Self {
        let runner = |slot: &Slot| Runner {
            identity_file: slot.dir.join("operator_key"),
            user: "root".to_owned(),
            hosts: Vec::new(),
        };
        let options = Options { terraform, ..Options::default() };
        let lab = must(Self::without_hosts(slot::TEMPORARY, options, runner));
        lab.copy_hetzner_module(commit);
        lab
    }

    /// Replaces the module's files, and keeps the state.
    pub fn copy_hetzner_module(&self, commit: Option<&str>) {
        must(self.try_copy_hetzner_module(commit));
    }

    fn try_copy_hetzner_module(&self, commit: Option<&str>) -> Result<()> {
        let dir = self.terraform_dir();
        let mut copy = self.command("bash");
        copy.current_dir(source_path("../..")).args(["-eo", "pipefail", "-c", COPY, "copy"]);
        stdout_of(copy.arg(&dir).arg(MODULE).arg(commit.unwrap_or_default()))?;
        for entry in fs::read_dir(&dir)?.chain(fs::read_dir(dir.join("swarm"))?) {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "tf") {
                fs::write(&path, stand_in::rewrite(&fs::read_to_string(&path)?))?;
            }
        }
        let variables = json!({
            "operator_keys": ["laptop"],
            "ssh_sources": [self.slot.subnet()],
            "volume_plugin": "",
            "volume_token": "lab-volume-token",
        });
        fs::write(dir.join("terraform.tfvars.json"), variables.to_string())?;
        fs::write(dir.join("catalogue.json"), include_str!("hetzner/catalogue.json"))?;
        self.try_terraform(&["init", "-no-color"]).map(drop)
    }

    /// Turns the addresses of Hetzner's resources in `text` into those of their stand-ins.
    pub fn to_stand_in(text: &str) -> String {
        stand_in::to_stand_in(text)
    }

    /// Turns the addresses of the stand-ins in `text` back into those of Hetzner's resources.
    pub fn from_stand_in(text: &str) -> String {
        stand_in::from_stand_in(text)
    }

    /// Makes the public and the private network, and returns the private one's subnet.
    /// As at Hetzner, its first address is a gateway that forwards between the servers.
    pub fn make_hetzner_networks(&self) -> String {
        let subnet = format!("{}/24", self.slot.second_address(0));
        let create = |arguments: &[&str]| {
            must(self.engine.docker(&[&["network", "create", "--internal"], arguments].concat()))
        };
        create(&["--subnet", &self.slot.subnet(), &self.slot.name]);
        let bridge = self.slot.second_address(254);
        create(&["--subnet", &subnet, "--gateway", &bridge, &self.private_network()]);
        must(self.engine.docker(&[
            "run",
            "--detach",
            &format!("--name={}", self.container(GATEWAY)),
            &format!("--network={}", self.private_network()),
            &format!("--ip={}", self.slot.second_address(1)),
            "--sysctl=net.ipv4.ip_forward=1",
            &must(self.engine.host_image(Options::default().suite)),
            "sleep",
            "infinity",
        ]));
        subnet
    }

    /// Makes a host, powered off, with the user data that Terraform's state holds for it.
    pub fn create_hetzner_host(&self, host: &str) {
        must(self.try_create_hetzner_host(host));
    }

    fn try_create_hetzner_host(&self, host: &str) -> Result<()> {
        let container = self.container(host);
        self.engine.docker(&[
            "create",
            &format!("--name={container}"),
            &format!("--hostname={host}"),
            &format!("--network={}", self.slot.name),
            &format!("--ip={}", self.address(host)),
            "--cap-add=SYS_ADMIN",
            "--cap-add=NET_ADMIN",
            "--cap-add=SYS_PTRACE",
            "--security-opt=seccomp=unconfined",
            "--security-opt=apparmor=unconfined",
            "--cgroupns=private",
            "--tmpfs=/run:exec",
            "--volume=/var/lib/docker",
            &self.hetzner_image()?,
            "/usr/local/lib/lab/boot",
        ])?;
        // cloud-init reads from these files what it would ask Hetzner's metadata service for.
        let seed = self.dir().join(format!("{host}-seed"));
        let meta_data = json!({ "instance-id": host, "public-keys": [self.operator_key()?] });
        fs::create_dir(&seed)?;
        fs::write(seed.join("meta-data"), meta_data.to_string())?;
        fs::write(seed.join("user-data"), self.user_data(host)?)?;
        let destination = format!("{container}:/var/lib/cloud/seed/nocloud");
        self.engine.docker(&["cp", &format!("{}/.", seed.display()), &destination])?;
        Ok(fs::remove_dir_all(seed)?)
    }

    /// Powers the host on, and returns before it has booted.
    pub fn power_on(&self, host: &str) {
        must(self.engine.docker(&["start", &self.container(host)]));
    }

    /// Gives the host its private interface with the address set, as DHCP does.
    pub fn attach_private_network(&self, host: &str) {
        self.connect_privately(host, &self.second_address(host));
    }

    /// Gives the running host a private interface that is down and has no address.
    pub fn attach_bare_interface(&self, host: &str) {
        // The engine insists on an address, and this one is no server's.
        self.connect_privately(host, &self.slot.second_address(200));
        self.exec(
            host,
            "name=$(ip -o -4 address show to 10.78.0.0/16 | cut -d' ' -f2)
             ip address flush dev $name
             ip link set $name down
             ip link set $name name enp7s0 address 86:00:00:00:00:01",
        );
    }

    pub fn detach_private_network(&self, host: &str) {
        let (network, container) = (self.private_network(), self.container(host));
        must(self.engine.docker(&["network", "disconnect", &network, &container]));
    }

    fn connect_privately(&self, host: &str, address: &str) {
        let address = format!("--ip={address}");
        let (network, container) = (self.private_network(), self.container(host));
        must(self.engine.docker(&["network", "connect", &address, &network, &container]));
    }

    fn private_network(&self) -> String {
        format!("{}-second", self.slot.name)
    }

    fn user_data(&self, host: &str) -> Result<String> {
        let state: Value = serde_json::from_str(&self.try_terraform(&["show", "-json"])?)?;
        let resources = state["values"]["root_module"]["child_modules"][0]["resources"].as_array();
        let mut of_host = resources.into_iter().flatten().filter(|it| it["index"] == host);
        let text = of_host.find_map(|it| it["values"]["triggers_replace"]["user_data"].as_str());
        Ok(text.with_context(|| format!("the state has no user data for {host}"))?.to_owned())
    }

    fn hetzner_image(&self) -> Result<String> {
        let base = self.engine.host_image(Options::default().suite)?;
        self.engine.add_layer("hetzner", &base)
    }
}
