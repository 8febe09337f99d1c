//! The simulated swarms. No other file here names anything inside the models.

use std::cell::RefCell;
use std::fmt::Write;
use std::process::ExitCode;
use std::rc::Rc;

use swarmctl_core::config::Config;
use swarmctl_core::problem::Problem;
use swarmctl_simulation::harness::Simulation;
use swarmctl_simulation::harness::command_line::Line;
use swarmctl_simulation::harness::process::Process;
use swarmctl_simulation::maintenance::new_server::Habits;
use swarmctl_simulation::{emergencies, maintenance};

pub use emergencies::model::Failure;
pub use maintenance::errand::Errand;
pub use maintenance::hazards::Hazard;
pub use maintenance::setup::{Cut, Flaw, Setup};
pub use maintenance::store::Layout;

use super::world::Script;
use crate::report::word;

const TERRAFORM: &str = "terraform = {}
power = { on = ['on'], off = ['off'], status = ['status'] }
keys.distribute = ['distribute']
retire.erase = ['erase']
github = { repository = 'acme/app', verify_workflow = 'verify.yml' }
";

const COMMANDS: &str =
    "provisioner = { describe = ['describe'], destroy = ['destroy'], create = ['create'] }
power = { on = ['on'], off = ['off'], status = ['status'] }
publishers = [{ command = ['publish'] }]
backup.recipients = ['age1operator']
";

/// The managers m1 to m3, of which m1 leads, and the workers w1 and w2, of which w1 may stand in.
/// The service `web` runs on `target`. Nothing fails.
pub fn calm(errand: Errand, target: &str) -> Setup {
    Setup {
        errand,
        targets: vec![target.into()],
        joins_over_ssh: true,
        delay: 0..=0,
        ..Setup::calm(0)
    }
}

/// The same with hosts that make their own keys.
pub fn with_own_keys(setup: Setup, has_key_command: bool) -> Setup {
    Setup { habits: Some(Habits { has_key_command, ..Habits::default() }), ..setup }
}

pub enum Model {
    Maintenance(Box<RefCell<maintenance::model::Model>>),
    Emergency(Box<RefCell<emergencies::model::Model>>),
}

impl From<Setup> for Model {
    fn from(setup: Setup) -> Self {
        Self::Maintenance(Box::new(maintenance::model::Model::new(setup).into()))
    }
}

impl Model {
    /// Three managers that each hold a Raft log, and two workers.
    pub fn for_emergencies() -> Self {
        Self::Emergency(Box::new(emergencies::model::Model::calm(3, 1).into()))
    }

    /// The host stays so, and the swarm has noticed. Outside emergencies, it can only be off.
    pub fn strike(&self, name: &str, failure: Failure) {
        match self {
            Self::Maintenance(model) => {
                let swarm = &mut model.borrow_mut().swarm;
                swarm.kill(name, None);
                swarm.advance(30_000);
            }
            Self::Emergency(model) => {
                let model = &mut *model.borrow_mut();
                model.strike(name, failure);
                model.truth.hosts.values_mut().for_each(|host| host.returns_at = None);
                (0..30).for_each(|_| model.pass(1000));
            }
        }
    }

    /// The nodes keep their published ports, and the config names no balancer.
    pub fn forget_balancer(&self) {
        if let Self::Maintenance(model) = self {
            Rc::make_mut(&mut model.borrow_mut().config).balancer = None;
        }
    }

    /// A swarmctl.toml for this swarm, with the default timeouts.
    pub fn config_file(&self) -> String {
        let config = match self {
            Self::Maintenance(model) => model.borrow().config.clone(),
            Self::Emergency(model) => model.borrow().config.clone(),
        };
        let (id, stand_ins) = (&config.cluster.id, &config.cluster.stand_ins);
        let mut text = "version = 1\nstate_dir = 'state'\n".to_owned();
        text += if config.terraform.is_some() { TERRAFORM } else { COMMANDS };
        text.extend(
            config.new_server.host_keys.as_ref().map(|_| "new_server.host_keys = ['keys']\n"),
        );
        text.extend(
            config.balancer.as_ref().map(|_| "balancer = { leave = ['leave'], join = ['join'] }\n"),
        );
        writeln!(text, "[cluster]\nid = '{id}'\nname = 'prod'\nstand_ins = {stand_ins:?}").unwrap();
        text.extend(config.cluster.edge_label.iter().map(|it| format!("edge_label = '{it}'\n")));
        for (name, node) in &config.nodes {
            writeln!(text, "[nodes.{name}]\nrole = '{}'", word(node.role)).unwrap();
            text.extend(node.server.iter().map(|server| format!("server = '{server}'\n")));
            text.extend(node.key.iter().map(|key| format!("key = '{key}'\n")));
        }
        text
    }

    /// Runs one swarmctl process, after telling the model's checker what its flags allow.
    pub fn run(&self, config: &Config, script: Script) -> Result<ExitCode, Problem> {
        let (line, pid, machine) = (script.line, script.pid, Script::MACHINE.to_owned());
        let words = Line::new(line);
        match self {
            Self::Maintenance(model) => {
                model.borrow_mut().config = Rc::new(config.clone());
                model.borrow_mut().swarm.given_up.extend(words.values("--discard-data"));
                script.run(Process::new(model, pid, machine))
            }
            Self::Emergency(model) => {
                model.borrow_mut().config = Rc::new(config.clone());
                model.borrow_mut().checker.given_up.extend(words.values("--lost"));
                script.run(Process { line: line.into(), ..Process::new(model, pid, machine) })
            }
        }
    }
}
