//! Terraform: it does as it is told, and an apply can stop between any two resources.

use swarmctl_core::plan::protocol::{TerraformPlan, ToReplace};
use swarmctl_core::plan::record::{Change, Verb};
use swarmctl_core::problem::{Cause, Fault};

use super::model::Model;
use super::process::Process;
use super::truth::{Deed, Host, Joining};
use crate::harness::{Simulation, problem};

pub const STAGES: [&str; 4] = ["destroy server", "destroy key", "create key", "create server"];

pub struct SavedPlan {
    serial: u32,
    /// Which of `STAGES` the plan holds.
    stages: [bool; 4],
    has_join_token: bool,
}

impl Process<'_> {
    pub fn plan(
        &mut self,
        model: &mut Model,
        name: &str,
        replace: ToReplace,
        has_join_token: bool,
    ) -> TerraformPlan {
        model.pass(500);
        let now = model.swarm.state[name];
        let is_declared = model.swarm.undeclared.as_deref() != Some(name);
        let has_key = model.setup.habits.is_none();
        let (mut key, mut server) = (now.key.is_some(), now.server.is_some());
        if is_declared {
            key = has_key && (replace.key || !key);
            server = replace.server || key || !server || now.is_tainted;
        }
        let change = |(kind, _, id): (&str, bool, Option<u32>)| Change {
            address: format!("{kind}.{name}"),
            action: match id {
                _ if !is_declared => Verb::Delete,
                Some(_) => Verb::Replace,
                None => Verb::Create,
            },
        };
        let resources = [("key", key, now.key), ("server", server, now.server)];
        let serial = model.state_serial;
        let stages = [server, key, key && is_declared, server && is_declared];
        self.memory.plans.insert(name.into(), SavedPlan { serial, stages, has_join_token });
        TerraformPlan {
            hash: serial.to_string(),
            changes: resources.into_iter().filter(|it| it.1).map(change).collect(),
            before: model.machine(name),
            protected: Vec::new(),
        }
    }

    pub fn apply(&self, model: &mut Model, name: &str) -> Result<(), Fault> {
        // Someone else's apply, elsewhere in the state.
        model.state_serial += u32::from(model.is_noisy());
        let plan = &self.memory.plans[name];
        if plan.serial != model.state_serial {
            model.note_and_count("a stale plan");
            return Err(problem(Cause::Terraform, "Saved plan is stale").transient());
        }
        if model.setup.github_outage > 0 {
            model.github_returns_at =
                model.swarm.now + std::mem::take(&mut model.setup.github_outage);
            model.note_and_count("GitHub is down");
        }
        let fails_at =
            (model.setup.failed_applies > 0).then(|| model.swarm.rng.usize(..=STAGES.len()));
        model.setup.failed_applies = model.setup.failed_applies.saturating_sub(1);
        let failure = |model: &mut Model| {
            model.note_and_count("a failed apply");
            let fault = problem(Cause::Terraform, "the apply failed").permanent();
            Err(Fault { may_have_happened: true, ..fault })
        };
        for stage in (0..STAGES.len()).filter(|stage| plan.stages[*stage]) {
            self.crash_point(model, "before", STAGES[stage]);
            if fails_at == Some(stage) {
                return failure(model);
            }
            self.run_stage(model, name, stage);
            model.state_serial += 1;
            model.pass(300);
        }
        if fails_at == Some(STAGES.len()) {
            model.swarm.state.get_mut(name).unwrap().is_tainted = plan.stages[3];
            return failure(model);
        }
        Ok(())
    }

    pub fn run_stage(&self, model: &mut Model, name: &str, stage: usize) {
        if let (3, Some(habits)) = (stage, model.setup.habits) {
            return self.make_own_server(model, name, habits);
        }
        let mut resources = model.swarm.state[name];
        match stage {
            0 => {
                self.submit(model, Deed::Destroy(name));
                model.swarm.hosts.remove(name);
                (resources.server, resources.is_tainted) = (None, false);
            }
            1 => resources.key = None,
            2 => {
                self.submit(model, Deed::Rotate(name));
                resources.key = Some(model.swarm.new_id());
            }
            _ => {
                resources.server = Some(model.swarm.new_id());
                let mut key = resources.key.unwrap();
                if model.setup.wrong_keys > 0 {
                    model.setup.wrong_keys -= 1;
                    model.note_and_count("a wrong key");
                    key = model.swarm.new_id();
                }
                let has_token =
                    self.memory.plans[name].has_join_token && !model.setup.joins_over_ssh;
                let joins_itself = has_token.then_some(Joining::AsWorker);
                let boots_at = model.swarm.soon();
                let host = Host { key, boots_at, joins_itself, ..Host::default() };
                model.swarm.hosts.insert(name.into(), host);
            }
        }
        model.swarm.state.insert(name.into(), resources);
    }
}
