//! Terraform: it does as it is told, and an apply can stop between any two resources.

use super::model::Model;
use super::process::{Process, problem};
use super::sight;
use super::truth::{Deed, Host};
use crate::plan::guard::{Change, Owed, TerraformPlan, Verb};
use crate::problem::{Cause, Fault};

pub const STAGES: [&str; 4] = ["destroy server", "destroy key", "create key", "create server"];

pub struct SavedPlan {
    serial: u32,
    renews_key: bool,
    renews_server: bool,
}

impl Process<'_> {
    pub fn plan(&mut self, model: &mut Model, name: &str, replace: Owed) -> TerraformPlan {
        model.pass(500);
        let now = model.swarm.state[name];
        let renews_key = replace.key || now.key.is_none();
        let renews_server = replace.server || renews_key || now.server.is_none() || now.is_tainted;
        let change = |(kind, _, id): (&str, bool, Option<u32>)| Change {
            address: format!("{kind}.{name}"),
            action: if id.is_some() { Verb::Replace } else { Verb::Create },
        };
        let resources = [("key", renews_key, now.key), ("server", renews_server, now.server)];
        let serial = model.state_serial;
        self.plans.insert(name.into(), SavedPlan { serial, renews_key, renews_server });
        TerraformPlan {
            hash: serial.to_string(),
            changes: resources.into_iter().filter(|it| it.1).map(change).collect(),
            before: sight::machine(name, now),
        }
    }

    pub fn apply(&self, model: &mut Model, name: &str) -> Result<(), Fault> {
        // Someone else's apply, elsewhere in the state.
        model.state_serial += u32::from(model.is_noisy());
        let plan = &self.plans[name];
        if plan.serial != model.state_serial {
            model.count("fault", "stale plan");
            return Err(problem(Cause::Terraform, "Saved plan is stale").transient());
        }
        if model.setup.github_outage > 0 {
            model.github_returns_at =
                model.swarm.now + std::mem::take(&mut model.setup.github_outage);
            model.count("fault", "GitHub down");
        }
        let fails_at =
            (model.setup.failed_applies > 0).then(|| model.swarm.rng.usize(..=STAGES.len()));
        model.setup.failed_applies = model.setup.failed_applies.saturating_sub(1);
        let failure = |model: &mut Model| {
            model.count("fault", "failed apply");
            let fault = problem(Cause::Terraform, "the apply failed").permanent();
            Err(Fault { may_have_happened: true, ..fault })
        };
        let is_planned = [plan.renews_server, plan.renews_key, plan.renews_key, plan.renews_server];
        for stage in (0..STAGES.len()).filter(|stage| is_planned[*stage]) {
            self.crash_point(model, "crash before", STAGES[stage]);
            if fails_at == Some(stage) {
                return failure(model);
            }
            self.run_stage(model, name, stage);
            model.state_serial += 1;
            model.pass(300);
        }
        if fails_at == Some(STAGES.len()) {
            model.swarm.state.get_mut(name).unwrap().is_tainted = true;
            return failure(model);
        }
        Ok(())
    }

    fn run_stage(&self, model: &mut Model, name: &str, stage: usize) {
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
                    model.count("fault", "wrong key");
                    key = model.swarm.new_id();
                }
                let (boots_at, joins_itself) = (model.swarm.soon(), !model.setup.joins_over_ssh);
                let host = Host { key, boots_at, joins_itself, ..Host::default() };
                model.swarm.hosts.insert(name.into(), host);
            }
        }
        model.swarm.state.insert(name.into(), resources);
    }
}
