//! One command in a simulated world, wired as `cli::main` and `operate::run` wire the real one.

use std::process::ExitCode;

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::cluster::{Machines, Snapshot};
use swarmctl_core::plan::protocol::{Action, Finding, Inquiry};
use swarmctl_core::plan::record::{Goal, Operation};
use swarmctl_core::problem::{Fault, Problem};
use swarmctl_core::run::lock::{Holder, Store, Stored};
use swarmctl_core::run::{Event, World};

use super::looks;
use crate::cli::commands::{Command, Maintain};
use crate::cli::keys::Keys;
use crate::cli::order::Next;
use crate::cli::questions::Questions;
use crate::cli::{Cli, operate};
use crate::live::Reporter;
use crate::live::process::consent::Consent;

pub struct Script<'a> {
    pub cli: Cli,
    pub line: &'a str,
    pub pid: u32,
    /// The operator presses Ctrl-C after the action whose description starts so.
    pub interrupts_at: Option<&'static str>,
}

impl Script<'_> {
    pub const MACHINE: &'static str = "machine 0";
    pub const OPERATOR: &'static str = "ops@laptop";

    pub fn run(self, mut model: impl World) -> Result<ExitCode, Problem> {
        let Self { cli: Cli { command, swarm, format, .. }, line, pid, interrupts_at } = self;
        let next = match command {
            Command::Look(look) => looks::run(look, &swarm.open()?, &mut model, format)?.into(),
            Command::Maintain(Maintain::Keys(Keys::Show)) => {
                looks::keys(&swarm.open()?, &mut model, format).into()
            }
            other => other.run(&swarm, format)?,
        };
        let mut order = match next {
            Next::Exit(code) => return Ok(code),
            Next::Operate(order) => *order,
        };
        order.request.id = format!("20270115-0800{pid:02}");
        order.request.holder = Holder {
            operator: Self::OPERATOR.into(),
            machine: Self::MACHINE.into(),
            pid,
            since: model.now(),
            ..order.request.holder
        };
        let mut world = Watched {
            model,
            reporter: Reporter::new(&order.target, format, &order.request)?,
            consent: Consent { is_given: order.is_confirmed, interrupt: Default::default() },
            interrupts_at,
        };
        let mut questions = Questions::new(shlex::split(line).unwrap(), &order, format);
        loop {
            let outcome = swarmctl_core::run::execute(&mut world, &order.target, &order.request);
            assert_eq!(world.is_interrupted(), interrupts_at.is_some(), "at {interrupts_at:?}");
            let code = operate::conclude(&order, &outcome, format, |nodes| {
                Ok(nodes.iter().map(|name| format!("{name} ssh-ed25519 [KEY]\n")).collect())
            })?;
            if !questions.ask(&mut world, &mut order, &outcome) {
                questions.show_commands(&order.target.swarm_flags);
                return Ok(code);
            }
            world.reporter = Reporter::new(&order.target, format, &order.request)?;
        }
    }
}

/// A simulated world with the real reporter, and the real questions to the operator.
struct Watched<W> {
    model: W,
    reporter: Reporter,
    consent: Consent,
    interrupts_at: Option<&'static str>,
}

impl<W: World> Store for Watched<W> {
    fn read(&self) -> Result<Stored, Fault> {
        self.model.read()
    }

    fn write(&self, stored: &Stored) -> Result<(), Fault> {
        self.model.write(stored)
    }
}

impl<W: World> World for Watched<W> {
    fn now(&self) -> Timestamp {
        self.model.now()
    }

    fn sleep(&mut self, duration: SignedDuration) {
        self.model.sleep(duration);
    }

    fn is_interrupted(&self) -> bool {
        self.consent.interrupt.is_raised()
    }

    fn is_gone(&self, holder: &Holder) -> bool {
        self.model.is_gone(holder)
    }

    fn keep_lease(&mut self, holder: Option<&Holder>) {
        self.model.keep_lease(holder);
    }

    fn observe(&mut self, operation: &Operation) -> Snapshot {
        self.model.observe(operation)
    }

    fn save_recovery(&mut self, operation: &Operation) -> Result<(), Fault> {
        self.model.save_recovery(operation)
    }

    fn last_operation(&self, is_wanted: fn(Goal) -> bool) -> Option<Operation> {
        self.model.last_operation(is_wanted)
    }

    fn ask(&mut self, question: &str) -> Option<String> {
        self.consent.read_answer(question)
    }

    fn look(&mut self, inquiry: &Inquiry) -> Result<Finding, Fault> {
        self.model.look(inquiry)
    }

    fn trust(&mut self, machines: &Machines) {
        self.model.trust(machines);
    }

    fn act(&mut self, action: &Action, expires_at: Timestamp) -> Result<(), Fault> {
        if self.interrupts_at.is_some_and(|words| action.to_string().starts_with(words)) {
            self.consent.interrupt.raise();
        }
        self.model.act(action, expires_at)
    }

    fn confirm(&mut self) -> Result<(), Problem> {
        self.consent.ask()
    }

    fn report(&mut self, operation: &Operation, event: Event) {
        self.model.report(operation, event);
        self.reporter.report(operation, event, self.model.now());
    }
}
