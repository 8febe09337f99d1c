//! What a host does during a roll or a rotation of its keys, whether or not swarmctl is watching.

use swarmctl_core::plan::protocol::{
    Action, Finding, Inquiry, KeyFit, KeySwitch, PendingUpdates, RunState,
};
use swarmctl_core::plan::record::{DockerUpdate, Patch, Updates};
use swarmctl_core::problem::{Cause, Fault, Problem};

use super::model::Model;
use super::new_server::host_key;
use super::process::Process;
use super::swarm::Swarm;
use super::truth::{Deed, Rotation};
use crate::harness::{Simulation, problem};

/// This is half of `timeouts.command`.
const PATIENCE: i64 = 5000;

impl Swarm {
    /// A host whose new key is not confirmed in time goes back to its old one.
    pub fn end_switches(&mut self) {
        let now = self.now;
        for host in self.hosts.values_mut() {
            if let Some(it) = &mut host.rotation
                && it.goes_back_at.take_if(|at| *at <= now).is_some()
            {
                (host.key, it.has_gone_back) = (it.old, true);
            }
        }
        self.follow_keys();
    }

    fn follow_keys(&mut self) {
        let rotating = self.hosts.iter().filter(|(_, host)| host.rotation.is_some());
        for (name, key) in rotating.map(|(name, host)| (name.clone(), host.key)).collect::<Vec<_>>()
        {
            self.state.entry(name).or_default().key = Some(key);
        }
    }
}

impl Model {
    fn deferral(&mut self) -> Option<Problem> {
        let worked_on = self.swarm.hosts.values().filter(|host| !host.runs.is_empty()).count();
        self.setup.defers_after.take_if(|count| *count <= worked_on)?;
        self.note_and_count("a roll is deferred");
        Some(problem(Cause::Command, "an alert is firing"))
    }
}

fn pending_updates(is_outdated: bool, patch: Patch) -> PendingUpdates {
    let to = if patch.allows_docker_major { "29.0.0" } else { "28.5.2" };
    let docker = Some(DockerUpdate { from: "28.0.1".into(), to: to.into() });
    let updates = Updates { packages: 12, docker, is_interrupted: false };
    PendingUpdates {
        updates: if is_outdated { updates } else { Updates::default() },
        new_majors: Vec::from_iter((!patch.allows_docker_major).then(|| "docker-ce 29.0.0".into())),
        kept_back: Vec::new(),
    }
}

impl Process<'_> {
    /// `None` for an inquiry of another kind.
    pub fn look_in_place(
        &self,
        model: &mut Model,
        inquiry: &Inquiry,
    ) -> Result<Option<Finding>, Fault> {
        if let Inquiry::OnlyIf { .. } = inquiry {
            return Ok(Some(Finding::Problems(model.deferral().into_iter().collect())));
        }
        let model = &*model;
        let host = |name: &String| self.reach(model, name).map(|()| &model.swarm.hosts[name]);
        Ok(Some(match inquiry {
            Inquiry::BootId(name) => Finding::BootId(host(name)?.reboots.to_string()),
            // The second manager and the second worker need no reboot.
            Inquiry::RebootRequired(name) => {
                Finding::Flag(host(name)?.reboots == 0 && !name.ends_with('2'))
            }
            // Nor have they an update, but for a new major version of Docker.
            Inquiry::Updates(name, patch) => {
                let is_outdated = host(name)?.runs.is_empty() && !name.ends_with('2');
                Finding::Updates(pending_updates(is_outdated, *patch))
            }
            // The model has no certificates.
            Inquiry::WorkerCertificate(name) => Finding::Flag(host(name).map(|_| true)?),
            Inquiry::KeyFit(_) => Finding::KeyFit(KeyFit::NotLocked),
            Inquiry::Run { node, id } => Finding::Run(match host(node)?.runs.get(id) {
                None => RunState::Absent,
                Some((ends_at, _)) if *ends_at > model.swarm.now => RunState::Running,
                Some((_, 0)) => RunState::Succeeded,
                Some((_, status)) => {
                    RunState::Failed { status: Some(*status), output: String::new() }
                }
            }),
            Inquiry::HostFacts(names) => {
                let ask = |name: &String| {
                    let facts = host(name).map(|_| model.host_facts(name));
                    (name.clone(), facts.map_err(|fault| fault.problem.message))
                };
                Finding::HostFacts(names.iter().map(ask).collect())
            }
            Inquiry::RebootRefusal(name) => Finding::Names(host(name).map(|_| Vec::new())?),
            Inquiry::PeerReport => Finding::PeerReport(Default::default()),
            Inquiry::Sshd(_) | Inquiry::Tools { .. } => Finding::Problems(Vec::new()),
            Inquiry::KeySwitch { node, id } => {
                Finding::KeySwitch(match host(node)?.rotation.as_ref().filter(|it| it.id == *id) {
                    None => KeySwitch::Absent,
                    Some(it) if it.is_confirmed => KeySwitch::Done,
                    Some(it) if it.goes_back_at.is_some() => KeySwitch::Unconfirmed,
                    Some(it) if it.has_gone_back => KeySwitch::WentBack(String::new()),
                    Some(it) => KeySwitch::Staged(host_key(it.new)),
                })
            }
            Inquiry::NewKeysWork { node, new, .. } => {
                let host = host(node)?;
                let works = new.contains(&host.key.to_string())
                    && !host.rotation.as_ref().is_some_and(|it| it.refuses_logins);
                Finding::Problems(
                    (!works).then(|| problem(Cause::HostKey, "no login")).into_iter().collect(),
                )
            }
            _ => return Ok(None),
        }))
    }

    pub fn change_in_place(&self, model: &mut Model, action: &Action) -> Result<(), Fault> {
        match action {
            Action::RunCommand { node, id, .. } => {
                self.reach(model, node)?;
                if !model.swarm.hosts[node].runs.contains_key(id) {
                    self.submit(model, Deed::Run(node));
                    let (ends_at, status) = (
                        model.swarm.soon() + 1500,
                        std::mem::take(&mut model.setup.failed_applies).cast_signed(),
                    );
                    model
                        .swarm
                        .hosts
                        .get_mut(node)
                        .unwrap()
                        .runs
                        .insert(id.clone(), (ends_at, status));
                }
            }
            Action::Reboot { node, boot_id } => {
                self.reach(model, node)?;
                if model.swarm.hosts[node].reboots.to_string() == *boot_id {
                    self.submit(model, Deed::Reboot(node));
                    let loses_docker = model.loses_docker(node);
                    let host = model.swarm.hosts.get_mut(node).unwrap();
                    (host.reboots, host.lacks_docker) = (host.reboots + 1, loses_docker);
                    model.suffer_reboot(node);
                    let takes = model.swarm.rng.i64(1000..15_000);
                    model.swarm.kill(node, Some(takes));
                }
            }
            Action::StageKeys { node, id } => {
                self.reach(model, node)?;
                let new = model.swarm.new_id();
                let host = model.swarm.hosts.get_mut(node).unwrap();
                if host.rotation.as_ref().is_none_or(|it| it.id != *id) {
                    host.rotation = Some(Rotation {
                        id: id.clone(),
                        old: host.key,
                        new,
                        ..Rotation::default()
                    });
                }
            }
            Action::SwitchKeys { node, .. } => {
                self.reach(model, node)?;
                let (at, refuses_logins) = (
                    model.swarm.now + PATIENCE,
                    std::mem::take(&mut model.setup.failed_applies) > 0,
                );
                let host = model.swarm.hosts.get_mut(node).unwrap();
                if let Some(it) = host
                    .rotation
                    .as_mut()
                    .filter(|it| !it.is_confirmed && it.goes_back_at.is_none())
                {
                    (host.key, it.goes_back_at, it.has_gone_back, it.refuses_logins) =
                        (it.new, Some(at), false, refuses_logins);
                }
            }
            Action::ConfirmKeys { node, .. } => {
                self.reach(model, node)?;
                if model.swarm.hosts[node]
                    .rotation
                    .as_ref()
                    .is_some_and(|it| it.goes_back_at.is_some())
                {
                    self.submit(model, Deed::Confirm(node));
                    let it = model.swarm.hosts.get_mut(node).unwrap().rotation.as_mut().unwrap();
                    (it.goes_back_at, it.is_confirmed) = (None, true);
                }
            }
            Action::DiscardKeys { node, .. } => {
                self.reach(model, node)?;
                let host = model.swarm.hosts.get_mut(node).unwrap();
                if let Some(it) = host.rotation.take_if(|it| !it.is_confirmed) {
                    host.key = it.old;
                    model.swarm.state.get_mut(node).unwrap().key = Some(it.old);
                }
            }
            other => unreachable!("{other:?} is not done in place"),
        }
        model.swarm.follow_keys();
        Ok(())
    }
}
