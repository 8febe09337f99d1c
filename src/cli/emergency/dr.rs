//! `dr`.

use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use swarmctl_core::cluster::parse_fingerprint;
use swarmctl_core::plan::emergency::choices::Choices;
use swarmctl_core::plan::record::Source;
use swarmctl_core::problem::Problem;
use swarmctl_core::run::RequestKind;

use super::{Pinned, allow_stand_ins};
use crate::cli::order::{Change, Next, Order};
use crate::cli::overrides;
use crate::cli::restore::{FromBackup, require_same_swarm};
use crate::cli::swarm::Swarm;
use crate::live::inspect::Inspector;
use crate::live::keys::pins;
use crate::live::store::backup_file::{self, Backup};
use crate::live::{Executor, Target};
use crate::report::{Format, checklist, console};

#[derive(Args)]
#[command(args = overrides::of(overrides::DR))]
#[command(mut_arg("from_backup", |it| {
    it.help("No manager survives: restore this file of `swarmctl backup`, with its data").conflicts_with("from_snapshot")
}))]
pub struct Dr {
    /// Print a Markdown checklist for this cluster, to keep offline
    #[arg(long)]
    print: bool,
    /// The manager whose state is kept; in a split, any manager of the side to keep; with a backup,
    /// the one to restore it on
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
    #[command(flatten)]
    source: FromBackup,
    /// With a backup: this blank server takes the place of that node, and gets its data
    #[arg(long, value_name = "NODE=DEST", requires = "from_backup")]
    successor: Vec<String>,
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
    pub fn run(self, swarm: &Swarm, format: Format) -> Result<Next, Problem> {
        if self.print {
            return self.print(swarm.open()?).map(Next::from);
        }
        if self.rehearse {
            return self.rehearse(&swarm.open()?, format).map(Next::from);
        }
        let backup = self.source.open()?;
        let mut target = match &backup {
            Some(backup) => open_with(swarm, backup)?,
            None => swarm.open()?,
        };
        let successors = target.meet_successors(&self.successor)?;
        for name in self.survivor.iter().chain(&self.lost).chain(&self.force_new_cluster) {
            target.node(name)?;
        }
        self.change.overrides.check_nodes(&target, None)?;
        allow_stand_ins(&mut target, self.stand_in)?;
        let source = match &backup {
            Some(backup) => Source::Backup { taken_at: backup.manifest.taken_at },
            None if self.from_snapshot => Source::Snapshot,
            None => Source::Survivor,
        };
        let choices = Choices {
            survivor: self.survivor,
            lost: self.lost.into_iter().collect(),
            force: self.force_new_cluster,
            force_again: self.force_again,
            makes_no_servers: self.no_new_servers,
            stops_when_healthy: self.stop_when_healthy,
            source,
            backup: backup.as_ref().map(|it| it.file.clone()),
            successors,
            destination: target.connector.directory.destination_node(),
            advertise_address: self.advertise_addr.map(|address| address.to_string()),
        };
        let mut order = Order::new(target, RequestKind::Recover(choices.into()), self.change);
        order.request.rebuild = self.rebuild;
        order.request.fingerprint = self.fingerprint;
        (order.emergency, order.backup) = (Some(self.pinned.emergency()), backup.map(Arc::new));
        Ok(order.into())
    }

    fn print(&self, target: Target) -> Result<ExitCode, Problem> {
        let pins = pins::load_with(&target, self.pinned.known_hosts.as_deref())?;
        target.connector.trust(&pins);
        let listed =
            target.nodes.keys().filter_map(|name| Some((name.clone(), target.pinned_key(name)?)));
        // Asking the swarm loads the usual pins in place of these.
        let listed = listed.collect();
        let contents =
            Inspector::open(&target, []).and_then(Inspector::contents).inspect_err(|problem| {
                console::warn(format!(
                    "the page lists no labels, services or data: {}",
                    problem.message
                ))
            });
        console::data(&checklist::markdown(&target, &listed, contents.ok().as_ref()));
        Ok(ExitCode::SUCCESS)
    }

    /// Whether it passes or fails, it goes into the history.
    fn rehearse(self, target: &Target, format: Format) -> Result<ExitCode, Problem> {
        let mut executor =
            Executor::for_emergency(target, self.pinned.known_hosts.as_deref(), false)?;
        let path = self.source.from_backup.as_deref().expect("--rehearse requires it");
        let request = Order::new(target.clone(), RequestKind::Resume, self.change).request;
        let rehearsal = self.source.open().and_then(|backup| {
            let backup = backup.expect("--rehearse requires it");
            require_same_swarm(&backup, target)?;
            executor.rescue.rehearse(&backup.manifest.node, &backup.archive, backup.data)
        });
        executor.remember_rehearsal(
            &request,
            backup_file::described(path),
            rehearsal.as_ref().err(),
        );
        match (rehearsal?, format) {
            (rehearsal, Format::Json) => console::json(&rehearsal.json()),
            (rehearsal, _) => console::report(rehearsal.text()),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The swarm may be known from nothing but the backup.
fn open_with(swarm: &Swarm, backup: &Backup) -> Result<Target, Problem> {
    let mut target = Target::remembered(swarm.read_config()?)?;
    if !target.cluster.id.is_empty() {
        require_same_swarm(backup, &target)?;
    }
    if target.discovers_nodes() {
        let nodes = Executor::new(&target, true)?.rescue.restore_from(&backup.archive)?.to_vec();
        target.discover_with_backup(&backup.manifest.cluster_id, &nodes)?;
    }
    require_same_swarm(backup, &target).and(Ok(target))
}
