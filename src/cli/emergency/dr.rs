//! `dr`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use swarmctl_core::cluster::parse_fingerprint;
use swarmctl_core::plan::emergency::choose::Choices;
use swarmctl_core::plan::record::Source;
use swarmctl_core::problem::{Cause, Problem};
use swarmctl_core::run::RequestKind;

use super::{Pinned, allow_stand_ins};
use crate::cli::order::{Change, Emergency, Next, Order};
use crate::cli::overrides;
use crate::live::keys::pins;
use crate::live::store::backup_file;
use crate::live::{Executor, Target};
use crate::report::{Format, checklist, console};

#[derive(Args)]
#[command(args = overrides::of(overrides::DR))]
pub struct Dr {
    /// Print a Markdown checklist for this cluster, to keep offline
    #[arg(long)]
    print: bool,
    /// The manager whose state is kept; in a split, any manager of the side to keep
    #[arg(long, value_name = "NODE")]
    survivor: Option<String>,
    /// Confirm that this node leaves the swarm for good, in place of typing its name
    #[arg(long, value_name = "NODE")]
    lost: Vec<String>,
    /// Confirm the force by naming the survivor, in place of typing it
    #[arg(long, value_name = "NODE")]
    force_new_cluster: Option<String>,
    /// After a force that did not work: restart Docker on the survivor and force once more
    #[arg(long)]
    force_again: bool,
    /// Destroy the server that is being made and make it again; a key from Terraform stays
    #[arg(long)]
    rebuild: bool,
    /// The new server's host key, as `ssh-keygen -lf` prints it on that server's console
    #[arg(long, value_name = "SHA256:...", value_parser = parse_fingerprint, conflicts_with = "rebuild")]
    fingerprint: Option<String>,
    /// No manager survives: restore this file of `swarmctl backup` on a new server
    #[arg(long, value_name = "FILE", conflicts_with_all = ["survivor", "from_snapshot"])]
    from_backup: Option<PathBuf>,
    /// The age identity or SSH private key that opens the backup
    #[arg(long, value_name = "FILE", requires = "from_backup")]
    identity: Option<PathBuf>,
    /// Only prove the backup, in a throwaway dockerd beside the swarm, and compare the two
    #[arg(long, requires = "from_backup", conflicts_with_all = ["print", "lost", "force_new_cluster", "force_again", "dry_run"])]
    rehearse: bool,
    /// A worker to promote until the lost managers are back [default: `cluster.stand_ins`]
    #[arg(long, value_name = "WORKER", conflicts_with = "no-stand-in")]
    stand_in: Vec<String>,
    /// Stop once the managers are back and CI has their keys; a later `dr` does the rotations
    #[arg(long)]
    stop_when_healthy: bool,
    /// Destroy and make no server, as when the provisioner is down or there is none
    #[arg(long)]
    no_new_servers: bool,
    /// You have restored the survivor from a provider's snapshot
    #[arg(long)]
    from_snapshot: bool,
    /// The survivor's address for Raft [default: the one that it had; for a backup, its new one on
    /// that network]
    #[arg(long, value_name = "IP")]
    advertise_addr: Option<std::net::IpAddr>,
    #[command(flatten)]
    pinned: Pinned,
    #[command(flatten)]
    change: Change,
}

impl Dr {
    pub fn run(self, mut target: Target, format: Format) -> Result<Next, Problem> {
        if self.print {
            let pins = pins::load_with(&target, self.pinned.known_hosts.as_deref())?;
            target.connector.trust(&pins);
            let listed = target
                .nodes
                .keys()
                .filter_map(|name| Some((name.clone(), target.pinned_key(name)?)));
            console::data(&checklist::markdown(&target, &listed.collect()));
            return Ok(ExitCode::SUCCESS.into());
        }
        for name in self.survivor.iter().chain(&self.lost).chain(&self.force_new_cluster) {
            target.node(name)?;
        }
        self.change.overrides.check_nodes(&target, None)?;
        allow_stand_ins(&mut target, self.stand_in)?;
        let mut choices = Choices {
            survivor: self.survivor,
            lost: self.lost.into_iter().collect(),
            force: self.force_new_cluster,
            force_again: self.force_again,
            makes_no_servers: self.no_new_servers,
            stops_when_healthy: self.stop_when_healthy,
            source: if self.from_snapshot { Source::Snapshot } else { Source::Survivor },
            advertise_address: self.advertise_addr.map(|address| address.to_string()),
        };
        let backup = self
            .from_backup
            .map(|file| backup_file::open(&file, self.identity.as_deref()))
            .transpose()?;
        if let Some((manifest, _)) = &backup {
            let (node, id) = (&manifest.node, &manifest.cluster_id);
            if *id != target.cluster.id {
                let ours = match target.cluster.id.as_str() {
                    "" => "this machine does not know the ID of this swarm".into(),
                    ours => format!("this swarm is {ours}"),
                };
                return Err(Cause::WrongCluster.problem(
                    format!("the backup is of {node} in cluster {id}, but {ours}"),
                    "check the file, and `cluster.id`",
                ));
            }
            if !self.rehearse && !target.nodes.contains_key(node) {
                return Err(Cause::WrongCluster.problem(
                    format!("the backup is of {node}, which is not a known node of this swarm"),
                    format!("list it in swarmctl.toml, as a manager under [nodes.{node}]"),
                ));
            }
            choices.survivor = Some(manifest.node.clone());
            choices.source = Source::Backup { taken_at: manifest.taken_at };
        }
        if let Some((manifest, archive)) = backup.as_ref().filter(|_| self.rehearse) {
            let known_hosts = self.pinned.known_hosts.as_deref();
            let mut executor = Executor::for_emergency(&target, known_hosts, false)?;
            let rehearsal = executor.rescue.rehearse(&manifest.node, archive)?;
            match format {
                Format::Json => console::json(&rehearsal.json()),
                _ => console::report(rehearsal.text()),
            }
            return Ok(ExitCode::SUCCESS.into());
        }
        let mut order = Order::new(target, RequestKind::Recover(choices), self.change);
        order.request.rebuild = self.rebuild;
        order.request.fingerprint = self.fingerprint;
        let archive = backup.map(|(_, archive)| archive);
        order.emergency = Some(Emergency { archive, ..self.pinned.emergency() });
        Ok(order.into())
    }
}
