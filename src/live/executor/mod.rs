//! Carries out the planner's inquiries and actions. It makes no choices of its own.

mod in_place;
mod new_server;
mod refresh;
mod rescue;

use std::collections::BTreeSet;
use std::sync::Arc;

use bollard::models::{NodeSpecAvailabilityEnum, NodeSpecRoleEnum};
use jiff::Timestamp;
use swarmctl_core::cluster::{Availability, Machine, Machines, STANDS_IN_FOR, is_drain_label};
use swarmctl_core::config::Config;
use swarmctl_core::plan::protocol::{Action, Finding, Inquiry, ServiceUpdate, SpecEdit};
use swarmctl_core::problem::{Cause, Fault, Problem, hint, swarmctl};

use super::ci::github::GitHub;
use super::ci::{Ci, publish};
use super::keys::pins::{self, Pins};
use super::process::commands::Commands;
use super::process::interrupt::Interrupt;
use super::process::permit::Permit;
use super::process::runner::Runner;
use super::process::scratch::Scratch;
use super::provision::by_commands::ByCommands;
use super::provision::terraform::{self, Terraform};
use super::store::backup_file;
use super::swarm::docker::Docker;
use super::swarm::fleet::Fleet;
use super::swarm::recovery_notes::RecoveryNotes;
use super::{Target, cannot_start};
use crate::report::console;
use rescue::Rescue;

pub struct Executor {
    pub config: Arc<Config>,
    pub fleet: Arc<Fleet>,
    /// Terraform's keys, as last read.
    pub pins: Pins,
    pub runner: Arc<Runner>,
    pub rescue: Rescue,
    pub(super) recovery_notes: RecoveryNotes,
    pub(super) terraform: Option<Terraform>,
    pub(super) ci: Ci,
    is_read_only: bool,
}

impl Executor {
    /// Starts from the local pins, which serve until Terraform has been read, or if it cannot be.
    pub fn new(target: &Target, is_read_only: bool) -> Result<Self, Problem> {
        let (config, runtime) = (Arc::new(Config::clone(target)), target.runtime.handle());
        let runner = Arc::new(Runner {
            scratch: Scratch::new()?,
            interrupt: Interrupt::on_signals(target.runtime).map_err(cannot_start)?,
            permit: Permit::default(),
        });
        let fleet = Arc::new(Fleet::new(
            config.clone(),
            target.connector.clone(),
            runtime.clone(),
            &runner,
        ));
        if !is_read_only {
            fleet.roster.keep();
        }
        let pins = pins::load(&config)?;
        fleet.trust(&pins);
        Ok(Self {
            rescue: Rescue::new(fleet.clone(), runner.clone()),
            recovery_notes: RecoveryNotes::new(fleet.clone()),
            terraform: Terraform::new(config.clone(), runner.clone()),
            ci: Ci::new(&config, runner.clone(), runtime.clone()),
            config,
            fleet,
            pins,
            runner,
            is_read_only,
        })
    }

    pub fn terraform(&mut self) -> Result<&mut Terraform, Problem> {
        self.terraform.as_mut().ok_or_else(|| {
            Cause::Config.problem(
                "Terraform is not configured, so the host keys come from your known_hosts files",
                hint!("see them: {}", swarmctl!("keys show")),
            )
        })
    }

    pub fn known_hosts(&self, nodes: &BTreeSet<String>) -> Result<String, Problem> {
        publish::known_hosts(&self.fleet, nodes)
    }

    pub(super) fn commands(&self) -> Commands<'_> {
        Commands { config: &self.config, runner: &self.runner }
    }

    fn by_commands(&self) -> Result<ByCommands<'_>, Problem> {
        let unconfigured = || {
            Cause::Config.problem(
                "no `[provisioner]` is configured",
                "pass the config that this was started with: --config FILE",
            )
        };
        Ok(ByCommands {
            commands: self.commands(),
            settings: self.config.provisioner.as_ref().ok_or_else(unconfigured)?,
        })
    }

    fn machines(&mut self) -> Result<Machines, Fault> {
        let Ok(by_commands) = self.by_commands() else { return self.terraform()?.machines() };
        let mut machines = by_commands.machines()?;
        machines.extend(
            self.terraform.as_ref().map(Terraform::machines).transpose()?.unwrap_or_default(),
        );
        Ok(machines)
    }

    /// Reads Terraform's keys, and from now on trusts those alone.
    pub fn pull(&mut self) -> Result<Machines, Fault> {
        let machines = self.machines()?;
        self.adopt(&machines);
        Ok(machines)
    }

    pub(super) fn adopt(&mut self, machines: &Machines) {
        for (name, Machine { host, .. }) in
            machines.iter().filter(|(name, _)| self.config.makes_own_keys(name))
        {
            let directory = &self.fleet.connector.directory;
            if host.is_some() && directory.node(name).server_address != *host {
                directory.update_node(name, |node| node.server_address.clone_from(host));
            }
        }
        if self.config.terraform.is_none() {
            return;
        }
        self.pins = pins::of(&self.config, machines);
        self.fleet.trust(&self.pins);
        // A full disk is no reason to leave the cluster short of a manager.
        if let Some(Err(problem)) =
            (!self.is_read_only).then(|| pins::save(&self.config, &self.pins))
        {
            console::warn(&problem.message);
        }
    }

    pub fn look(&mut self, inquiry: &Inquiry) -> Result<Finding, Fault> {
        let config = self.config.clone();
        Ok(match inquiry {
            Inquiry::Machines => Finding::Machines(self.machines()?),
            Inquiry::Dependents { node, to_replace } => {
                Finding::WholePlan(self.terraform()?.dependents(node, *to_replace)?.into())
            }
            Inquiry::PlainPlan => {
                Finding::WholePlan(self.terraform()?.plan_whole(std::iter::empty())?.into())
            }
            Inquiry::Server(node) => Finding::Server(self.by_commands()?.server(node)?.into()),
            Inquiry::BootId(node) => Finding::BootId(
                self.fleet.on_host(node, async |docker| docker.shell().boot_id().await)?,
            ),
            Inquiry::WorkerCertificate(node) => Finding::Flag(
                self.fleet
                    .on_host(node, async |docker| docker.shell().has_worker_certificate().await)?,
            ),
            Inquiry::RebootRequired(node) => Finding::Flag(self.is_reboot_required(node)?),
            Inquiry::RebootRefusal(node) => Finding::Names(
                self.fleet.on_host(node, async |docker| docker.shell().reboot_refusal().await)?,
            ),
            Inquiry::Tools { node, chores } => Finding::Problems(
                self.fleet
                    .on_host(node, async |docker| docker.shell().lacks(chores, &config).await)?,
            ),
            Inquiry::Run { node, id } => Finding::Run(
                self.fleet.on_host(node, async |docker| docker.shell().command_state(id).await)?,
            ),
            Inquiry::OnlyIf { node, commands } => {
                let mut checks = config.roll.only_if.clone();
                checks.extend(commands.iter().zip(1..).map(|(line, number)| {
                    (format!("flag-{number}"), vec!["sh".into(), "-c".into(), line.clone()])
                }));
                Finding::Problems(self.commands().checks("roll.only_if", &checks, node))
            }
            Inquiry::Sshd(node) => Finding::Problems(self.sshd_problems(node)?),
            Inquiry::KeySwitch { node, id } => Finding::KeySwitch(
                self.fleet.on_host(node, async |docker| docker.shell().key_switch(id).await)?,
            ),
            Inquiry::NewKeysWork { node, new, old } => {
                Finding::Problems(self.try_new_keys(node, new, old).err().into_iter().collect())
            }
            Inquiry::ServerCommands => Finding::Problems(self.missing_server_commands()),
            Inquiry::Access(node) => Finding::Access(self.access(node)?),
            Inquiry::VouchedKeys(host) => Finding::Names(self.vouched_keys(host)?),
            Inquiry::ProvenKey { node, fingerprints } => {
                Finding::Keys(self.proven_key(node, fingerprints)?)
            }
            Inquiry::HostKeys(node) => Finding::Keys(self.host_keys(node)?),
            Inquiry::Boot(node) => Finding::Problems(self.boot_problems(node)?),
            Inquiry::StraySwarm(node) => {
                Finding::Names(self.fleet.on_host(node, Docker::swarm_contents)?)
            }
            Inquiry::Plan { node, to_replace, join_via, dependents } => {
                let takes_token = self.terraform()?.takes_join_token();
                let join = match join_via.as_ref().filter(|_| takes_token) {
                    Some(via) => Some((via.clone(), self.fleet.on_host(via, Docker::join_ticket)?)),
                    None => None,
                };
                Finding::Plan(Box::new(self.terraform()?.plan(
                    node,
                    *to_replace,
                    join,
                    dependents,
                )?))
            }
            Inquiry::Workloads => Finding::Workloads(self.fleet.on_manager(Docker::workloads)?),
            Inquiry::FormerVersion(id) => Finding::FormerVersion(
                self.fleet.on_manager(async |docker| docker.former_version(id).await)?,
            ),
            Inquiry::LocalData(node) => Finding::LocalData(self.fleet.local_items(node)?),
            Inquiry::Presence { node, kind, name, operation } => {
                Finding::Presence(self.fleet.presence(operation, node, *kind, name)?)
            }
            Inquiry::Digest { node, kind, name } => {
                Finding::Digest(self.fleet.digest(node, *kind, name)?)
            }
            Inquiry::Plugins(node) => {
                Finding::Problems(self.fleet.on_host(node, async |docker| {
                    docker.plugin_problems(&config.cluster.required_plugins).await
                })?)
            }
            Inquiry::Supplies(query) => Finding::Supplies(self.fleet.supplies(query)),
            Inquiry::Pulls(pulls) => Finding::Pulls(self.fleet.check_pulls(pulls)),
            Inquiry::Networks(node) => Finding::Networks(
                self.fleet.on_host(node, async |docker| docker.shell().networks().await)?,
            ),
            Inquiry::Crossings { node, peers } => {
                Finding::Crossings(self.fleet.crossings(node, peers)?)
            }
            Inquiry::RaftSnapshotSize(node) => Finding::Bytes(
                self.fleet
                    .on_host(node, async |docker| docker.shell().raft_snapshot_size().await)?,
            ),
            Inquiry::JoinedThrough(node) => {
                Finding::JoinedThrough(self.fleet.joined_through(node)?)
            }
            Inquiry::Power(node) => Finding::Power(self.commands().power_state(node)),
            Inquiry::PeerReport => {
                Finding::PeerReport(self.fleet.peer_report(&self.fleet.last_snapshot()))
            }
            Inquiry::RecoveryRecords => {
                Finding::RecoveryRecords(self.recovery_notes.read(&self.pins)?)
            }
            Inquiry::Containers(node) => Finding::Names(self.fleet.on_host(node, Docker::running)?),
            Inquiry::KeyFit(node) => Finding::KeyFit(self.rescue.key_fit(node)?),
            Inquiry::Copy { node, id } => Finding::Copy(
                self.fleet.on_host(node, async |docker| docker.shell().cold_copy(id).await)?,
            ),
            Inquiry::Leftovers(node, sweep) => Finding::Names(
                self.fleet.on_host(node, async |docker| docker.shell().leftovers(*sweep).await)?,
            ),
            Inquiry::BackupFolder => Finding::Problems(
                backup_file::check_destination(&config).err().into_iter().collect(),
            ),
            Inquiry::Landing { from, node, items } => {
                Finding::Names(self.fleet.landing_obstacles(from, node, items)?)
            }
            Inquiry::Readiness { node, via, has_joined } => {
                Finding::Readiness(self.fleet.readiness(node, via, *has_joined))
            }
            Inquiry::Swarm => Finding::Swarm(self.fleet.on_manager(Docker::swarm_settings)?),
            Inquiry::Backup => Finding::Runs(self.ci.ask(GitHub::successful_backups)?),
            Inquiry::Publishers => Finding::Problems(publish::obstacles(&self.commands())),
            Inquiry::Secret => Finding::Problems(self.ci.ask(GitHub::secret_problems)?),
            Inquiry::VerifyWorkflow => {
                Finding::Problems(self.ci.ask(GitHub::verify_workflow_problems)?)
            }
            Inquiry::UnfinishedDeploys => Finding::Runs(self.ci.ask(GitHub::unfinished_deploys)?),
            Inquiry::DeploysSince(since) => {
                Finding::Runs(self.ci.ask(async |github| github.deploys_since(*since).await)?)
            }
            Inquiry::VerificationRuns => Finding::Runs(self.ci.ask(GitHub::verification_runs)?),
            Inquiry::ChecksBefore(node) => Finding::Problems(self.commands().checks(
                "checks.before",
                &config.checks.before,
                node,
            )),
            Inquiry::ChecksAfter(node) => Finding::Problems(self.commands().checks(
                "checks.after",
                &config.checks.after,
                node,
            )),
        })
    }

    /// Every change goes under the permit, so that none takes effect after `expires_at`.
    pub fn act(&mut self, action: &Action, expires_at: Timestamp) -> Result<(), Fault> {
        self.runner.permit.grant(expires_at);
        self.runner.permit.time_left()?;
        match action {
            Action::PowerOff { node } => self.commands().power_off(node),
            Action::PowerOn { node } => self.commands().power_on(node),
            Action::RestartDocker { node } => {
                self.fleet.change_host(node, async |docker| docker.shell().restart_docker().await)
            }
            Action::RestartSurvivor { node } => self
                .fleet
                .change_host(node, async |docker| docker.shell().restart_docker_and_wait().await),
            Action::RestartForPromotion { node, via } => {
                self.fleet.restart_for_promotion(node, via)
            }
            Action::Unlock { node } => self.rescue.unlock(node),
            Action::UnlockOnDisk { node } => self.rescue.unlock_on_disk(node),
            Action::StartCopy { node, id, is_autolocked, stays_on_host } => {
                self.rescue.start_copy(node, id, *is_autolocked, *stays_on_host)
            }
            Action::FetchCopy { node, id, awaits_rehearsal } => {
                self.rescue.fetch_copy(node, id, *awaits_rehearsal)
            }
            Action::RehearseBackup => self.rescue.rehearse_fetched(),
            Action::DeleteLeftovers { node, sweep, .. } => self
                .fleet
                .change_host(node, async |docker| docker.shell().delete_leftovers(*sweep).await),
            Action::DiscardCopy { node, id } => self
                .fleet
                .change_host(node, async |docker| docker.shell().discard_cold_copy(id).await),
            Action::RestoreState { node, advertise_address } => {
                self.rescue.restore_state(node, advertise_address.as_deref())
            }
            Action::SetStateAside { node, even_if_loaded } => {
                self.fleet.change_host(node, async |docker| {
                    docker.shell().set_state_aside(*even_if_loaded).await
                })
            }
            Action::LendSeat { stand_in, of } => self.fleet.update_node(stand_in, |spec| {
                let labels = spec.labels.get_or_insert_default();
                labels.remove(STANDS_IN_FOR);
                labels.extend(of.clone().map(|manager| (STANDS_IN_FOR.into(), manager)));
            }),
            Action::ForceNewCluster { node, advertise_address } => {
                self.fleet.change_host(node, async |docker| {
                    docker
                        .force_new_cluster(
                            advertise_address.as_deref(),
                            self.config.timeouts.raft.unsigned_abs(),
                        )
                        .await
                })
            }
            Action::RotateJoinTokens => self.fleet.change_swarm(Docker::rotate_join_tokens),
            Action::RotateUnlockKey { .. } => self.rescue.rotate_unlock_key(),
            Action::RotateCa { to } => {
                self.fleet.change_swarm(async |docker| docker.rotate_ca(*to).await)
            }
            Action::UpdateService(ServiceUpdate { service, edit, .. }) => {
                self.fleet.change_swarm(async |docker| docker.edit_service(service, edit).await)
            }
            Action::Pause(node) => self.fleet.update_node(node, |spec| {
                spec.availability = Some(NodeSpecAvailabilityEnum::PAUSE)
            }),
            Action::Steer { nodes, is_paused } => nodes.iter().try_for_each(|node| {
                self.fleet.update_node(node, |spec| {
                    spec.availability = Some(match is_paused {
                        true => NodeSpecAvailabilityEnum::PAUSE,
                        false => NodeSpecAvailabilityEnum::ACTIVE,
                    })
                })
            }),
            Action::Reschedule { service, scheduling } => {
                self.fleet.change_swarm(async |docker| docker.reschedule(service, scheduling).await)
            }
            Action::ForceUpdate { service, count } => self.fleet.change_swarm(async |docker| {
                docker.edit_service(service, &SpecEdit::forcing(*count)).await
            }),
            Action::FetchImages { fetches, .. } => self.fleet.fetch_images(fetches),
            Action::MoveData { from, to, kind, name, operation } => {
                self.fleet.move_data(operation, from, to, *kind, name)
            }
            Action::Erase { node } => self.fleet.erase(node),
            Action::LabelDrain { node, labels } => self.fleet.update_node(node, |spec| {
                spec.labels.get_or_insert_default().extend(labels.clone())
            }),
            Action::Drain(node) => self.fleet.update_node(node, |spec| {
                spec.availability = Some(NodeSpecAvailabilityEnum::DRAIN)
            }),
            Action::Promote(node) | Action::PromoteStandIn(node) => {
                self.fleet.update_node(node, |spec| spec.role = Some(NodeSpecRoleEnum::MANAGER))
            }
            Action::Demote(node) => {
                self.fleet.update_node(node, |spec| spec.role = Some(NodeSpecRoleEnum::WORKER))
            }
            Action::Restore { node, labels, availability } => {
                self.fleet.update_node(node, |spec| {
                    let theirs = spec.labels.get_or_insert_default();
                    theirs.retain(|key, _| {
                        *availability != Availability::Active || !is_drain_label(key)
                    });
                    theirs.extend(labels.clone());
                    spec.availability = Some(match availability {
                        Availability::Active => NodeSpecAvailabilityEnum::ACTIVE,
                        Availability::Pause => NodeSpecAvailabilityEnum::PAUSE,
                        Availability::Drain => NodeSpecAvailabilityEnum::DRAIN,
                    });
                })
            }
            Action::Leave(node) => self
                .fleet
                .change_host(&node.name, async |docker| docker.leave(&node.id, false).await),
            Action::ForceLeave(node) => self
                .fleet
                .change_host(&node.name, async |docker| docker.leave(&node.id, true).await),
            Action::Remove(node) => {
                self.fleet.change_swarm(async |docker| docker.remove_node(&node.id).await)
            }
            Action::Apply { node, plan_hash, .. } => self.apply(node, plan_hash),
            Action::Follow { node, plan_hash, .. } => self.terraform()?.apply(node, plan_hash),
            Action::RefreshOutputs => self.terraform()?.refresh_outputs(),
            Action::DestroyServer { node, id } => {
                self.fleet.forget(node);
                self.by_commands()?.destroy(node, id)
            }
            Action::CreateServer { node, .. } => self.by_commands()?.create(node),
            Action::Redirect { node, from, to } => {
                self.redirect(node, from, to);
                Ok(())
            }
            Action::Pin { node, keys, former } => self.pin(node, keys, former),
            Action::RunCommand { node, id, command } => self
                .fleet
                .change_host(node, async |docker| docker.shell().start_command(id, command).await),
            Action::KeepOutput { node, id } => self.keep_output(node, id),
            Action::Reboot { node, boot_id } => {
                self.fleet.change_host(node, async |docker| docker.shell().reboot(boot_id).await)
            }
            Action::StageKeys { node, id } => self.stage_keys(node, id),
            // The host gives up well before our wait does, so that it can say why.
            Action::SwitchKeys { node, id } => {
                let patience = self.config.timeouts.command.unsigned_abs() / 2;
                self.fleet.change_host(node, async |docker| {
                    docker.shell().switch_keys(id, patience).await
                })
            }
            Action::ConfirmKeys { node, id } => self
                .fleet
                .change_host(node, async |docker| docker.shell().end_key_switch(id, true).await),
            Action::DiscardKeys { node, id } => self
                .fleet
                .change_host(node, async |docker| docker.shell().end_key_switch(id, false).await),
            Action::Prepare(host) => self.prepare(host),
            Action::LeaveStraySwarm(node) => self
                .fleet
                .change_host(&node.name, async |docker| docker.leave_empty_swarm(&node.id).await),
            Action::Rename { node, .. } => {
                self.fleet.change_host(node, async |docker| docker.shell().rename(node).await)
            }
            Action::Join { node, via, addresses } => {
                let ticket = self.fleet.on_host(via, Docker::join_ticket)?;
                self.fleet.change_host(node, async |docker| docker.join(ticket, addresses).await)
            }
            Action::Publish { is_first_try, nodes, .. } => {
                let (text, commands) = (
                    self.known_hosts(nodes)?,
                    Commands { config: &self.config, runner: &self.runner },
                );
                publish::to_all(&text, *is_first_try, &mut self.ci, &commands)
            }
            Action::ProvePublishers { nodes } => {
                let text = self.known_hosts(nodes)?;
                let commands = Commands { config: &self.config, runner: &self.runner };
                publish::prove(&text, &mut self.ci, &commands)
            }
            Action::Distribute { without } => self.distribute(without.as_ref()),
            Action::Dispatch { .. } => {
                let permit = self.runner.permit.clone();
                self.ci.ask(async |github| permit.guard(github.dispatch()).await)
            }
        }
    }

    fn apply(&mut self, node: &str, plan_hash: &str) -> Result<(), Fault> {
        if let Some((via, planned)) = self.terraform()?.planned_join(node).cloned()
            && self.fleet.on_host(&via, Docker::join_ticket)? != planned
        {
            return Err(terraform::stale("the join token has been rotated"));
        }
        self.fleet.forget(node);
        let applied = self.terraform()?.apply(node, plan_hash);
        self.fleet.connector.reload();
        applied.map_err(|mut fault| {
            if fault.retry_after.is_none() {
                fault.problem.hint = hint!(
                    "correct what it reports, and go on. A provisioner with `when = destroy` may \
                     need `on_failure = continue`. To do without a dependent that keeps failing: \
                     {}",
                    swarmctl!("resume --leave ADDRESS")
                );
            }
            fault
        })
    }

    fn distribute(&self, without: Option<&String>) -> Result<(), Fault> {
        let mut pins = self.pins.clone();
        pins.retain(|name, _| Some(name) != without);
        let others = self
            .config
            .nodes
            .keys()
            .filter(|name| !self.config.has_terraform_key(name) && Some(*name) != without);
        let lines: String =
            others.filter_map(|name| publish::lines_of(&self.fleet, name).ok()).collect();
        self.commands().distribute(pins::local_text(&pins) + &lines)
    }
}
