//! An operator's commands on one simulated swarm, and their transcript.

use std::fs;
use std::process::ExitCode;

use clap::Parser;
use regex_lite::Regex;
use tempfile::TempDir;

use super::models::{Failure, Model};
use super::world::Script;
use crate::cli::{Cli, refuse};
use crate::live::process::this_machine;
use crate::report::terminal;

/// These hide the real clock, the version, and what one more look at the swarm would shift.
const MASKS: [(&str, &str); 7] = [
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "[TIME]"),
    (r"(?m)^ *\d+\.\ds ", "  [T] "),
    (r"\bfor [\d.]+ s\b", "for [T] s"),
    (r"\[\d+ s; ", "[[T] s; "),
    (r#"("seconds_without_tolerance": |Seconds without tolerance \| )[\d.]+"#, "$1[T]"),
    (r"(_timestamp_seconds\S* )[\d.]+", "$1[TIME]"),
    (r"(?m) +$", ""),
];

pub struct Session {
    model: Model,
    dir: TempDir,
    commands: u32,
    interrupts_at: Option<&'static str>,
    transcript: String,
}

impl Session {
    pub fn on(model: impl Into<Model>) -> Self {
        let (model, dir) = (model.into(), TempDir::new().unwrap());
        fs::write(dir.path().join("swarmctl.toml"), model.config_file()).unwrap();
        Self { model, dir, commands: 0, interrupts_at: None, transcript: String::new() }
    }

    /// Goes on with the same transcript on a new swarm.
    pub fn then_on(self, model: impl Into<Model>) -> Self {
        Self { transcript: self.transcript + "# On another swarm\n\n", ..Self::on(model) }
    }

    pub fn without_balancer(mut self) -> Self {
        self.model.forget_balancer();
        fs::write(self.dir.path().join("swarmctl.toml"), self.model.config_file()).unwrap();
        self.transcript += "# The config has no [balancer]\n\n";
        self
    }

    pub fn strike(mut self, name: &str, failure: Failure) -> Self {
        self.model.strike(name, failure);
        self.transcript += &format!("# {name} fails: {failure:?}\n\n");
        self
    }

    /// Runs a command, less the program's name, without a terminal.
    pub fn run(self, line: &str) -> Self {
        self.transcribe(line, None)
    }

    /// Runs it on a terminal, and types these answers.
    pub fn answer(self, line: &str, answers: &[&str]) -> Self {
        self.transcribe(line, Some(answers))
    }

    /// Presses Ctrl-C once the action whose description starts with `action` is done.
    pub fn interrupt(self, line: &str, action: &'static str) -> Self {
        Self { interrupts_at: Some(action), ..self }.run(line)
    }

    /// Leaves the command out of the transcript, since it only sets the scene.
    pub fn prepare(mut self, line: &str, action: Option<&'static str>) -> Self {
        let earlier = std::mem::take(&mut self.transcript);
        let how =
            action.map(|action| format!(", and Ctrl-C after \"{action}\"")).unwrap_or_default();
        let transcript = format!("{earlier}# After `swarmctl {line}`{how}\n\n");
        Self { transcript, ..Self { interrupts_at: action, ..self }.run(line) }
    }

    fn transcribe(mut self, line: &str, answers: Option<&[&str]>) -> Self {
        let (code, [stdout, stderr]) = terminal::record(answers, || self.execute(line));
        let code = (0..4).find(|number| ExitCode::from(*number) == code).unwrap();
        let streams = match answers {
            Some(_) => format!("-- terminal\n{stdout}"),
            None => format!("-- stdout\n{stdout}-- stderr\n{stderr}"),
        };
        let streams = streams
            .replace(&self.dir.path().display().to_string(), "[DIR]")
            .replace(&this_machine::operator(), Script::OPERATOR);
        self.transcript += &format!("$ swarmctl {line}\nexit code: {code}\n{streams}\n");
        self
    }

    fn execute(&mut self, line: &str) -> ExitCode {
        let words = shlex::split(&format!("swarmctl {line}")).unwrap();
        let mut cli = Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{error}"));
        cli.swarm.config = Some(self.dir.path().join("swarmctl.toml"));
        let (config, format) = (cli.swarm.read_config().unwrap(), cli.format);
        self.commands += 1;
        let script =
            Script { cli, line, pid: self.commands, interrupts_at: self.interrupts_at.take() };
        self.model
            .run(&config, script)
            .unwrap_or_else(|problem| refuse(format, &[problem], &config.swarm_flags))
    }

    /// Compares the transcript with `recorded/NAME.snap`.
    pub fn matches(self, name: &str) {
        matches(name, &self.transcript);
    }
}

/// Compares the text with the recorded one of that name, less what differs between runs.
pub fn matches(name: &str, text: &str) {
    let text = text.replace(env!("CARGO_PKG_VERSION"), "[VERSION]");
    let text = MASKS.iter().fold(text, |text, (pattern, mask)| {
        Regex::new(pattern).unwrap().replace_all(&text, *mask).into_owned()
    });
    insta::with_settings!({
            snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots/recorded"),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, { insta::assert_snapshot!(name, text) });
}
