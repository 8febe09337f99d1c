//! What is left to the user after a fix: the lines to paste, and the commands that make the pins.

use std::collections::{BTreeMap, BTreeSet};

use super::secret::{self, HOST_KEYS, INSTALL_STEP, PinCommand, Secret};
use crate::console::tell;
use crate::lint::scan::pattern;

/// Why a finding was left alone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    RunsElsewhere,
    TangledKeyscan,
    TakesNoPin,
    /// It holds the first version that takes a pin.
    OldAction(String),
    SeveralHosts,
    /// The input is set already, or cannot be added. This is the line that it needs.
    OwnInput(String),
    NoPlaceForPins,
    OwnKnownHosts,
    NotUtf8,
    /// The result was linted, and was no better.
    WouldBreak,
    NoRecipe,
}

fn pin_step() -> String {
    let script = secret::guard_script(HOST_KEYS, true).replace('\n', "\n  ");
    let value = secret::expression(HOST_KEYS);
    format!("- name: {INSTALL_STEP}\n  env:\n    {HOST_KEYS}: {value}\n  shell: bash\n  {script}")
}

const PLAIN_SSH: &str = r#"- name: Deploy
  env:
    SSH_KEY: ${{ secrets.SSH_KEY }}
  run: |
    eval "$(ssh-agent -s)" && printenv SSH_KEY | ssh-add -
    rsync -az dist/ USER@HOST:PATH
    ssh USER@HOST COMMAND"#;

impl Obstacle {
    /// The reason, and the lines to paste.
    fn explained(&self) -> (&'static str, String) {
        let without_action = || format!("{}\n{PLAIN_SSH}", pin_step());
        match self {
            Self::RunsElsewhere => (
                "this may run on a server or in a container, which lacks the pins. Add what this \
                 prints to ~/.ssh/known_hosts there, then delete the scan or the option:",
                "ci-check pin HOST".into(),
            ),
            Self::TangledKeyscan => (
                "this scan is part of a longer command or a setting, or its output is filtered. Give \
                 the job the secret, and put this in the place of the scan and any filter:",
                format!("printenv {HOST_KEYS}"),
            ),
            Self::TakesNoPin => (
                "ci-check knows no way to pin this action as it is called. Plain ssh can take its \
                 place:",
                without_action(),
            ),
            Self::OldAction(since) => (
                "this version of the action takes no pin. Use this one or a later one, and run \
                 the fix again:",
                format!("uses: {since}"),
            ),
            Self::SeveralHosts => (
                "the action takes one host's pin, and this step may have several hosts. Give each \
                 a step of its own and run the fix again, or use plain ssh:",
                without_action(),
            ),
            Self::OwnInput(line) => {
                ("the action's input has a value of yours. It needs one like this:", line.clone())
            }
            Self::NoPlaceForPins => (
                "ci-check cannot add a step to this job, or cannot tell which step connects. Put \
                 this before the first that does, then delete the scan or the option:",
                pin_step(),
            ),
            Self::OwnKnownHosts => (
                "the job empties known_hosts, uses another file or a HostKeyAlias, or connects as \
                 another user. Give it the secret, put this just before it connects, and make the \
                 option strict:",
                format!("printenv {HOST_KEYS} >>THAT_KNOWN_HOSTS"),
            ),
            Self::NotUtf8 => {
                ("the file is not UTF-8. Save it so, and run the fix again.", String::new())
            }
            Self::WouldBreak | Self::NoRecipe => (
                "ci-check has no safe edit for this. Follow the finding's own fix; in a workflow, \
                 this step gives ssh the pins:",
                pin_step(),
            ),
        }
    }
}

/// `places` are as `path:line`.
pub fn tell_left_alone(places: &BTreeMap<Obstacle, Vec<String>>) {
    for (obstacle, places) in places {
        let (why, lines) = obstacle.explained();
        tell("");
        tell(format_args!("Left alone: {}", places.join(", ")));
        tell(format_args!("hint: {why}"));
        lines.lines().for_each(|line| tell(format_args!("    {line}")));
    }
}

/// `loose` are the hosts of the mended scripts.
pub fn tell_pin_commands(wanted: &BTreeMap<Secret, BTreeSet<String>>, loose: &BTreeSet<String>) {
    let mut commands: Vec<_> =
        wanted.iter().map(|(it, hosts)| PinCommand(it, hosts).to_string()).collect();
    tell("");
    if commands.is_empty() {
        tell(format_args!(
            "Whatever runs these files needs the pins in ~/.ssh/known_hosts, and in ${HOST_KEYS} \
             where a scan was replaced. This prints them:"
        ));
        commands.push(format!("ci-check pin {}", secret::arguments(loose)));
    } else {
        tell("The mended jobs stop until their pins are stored.");
    }
    let unknown = commands.iter().flat_map(|it| pattern!(r"\$\{(\w+)\}").captures_iter(it));
    let unknown: BTreeSet<_> = unknown.map(|it| it[1].to_owned()).collect();
    if !unknown.is_empty() {
        let names = Vec::from_iter(unknown).join(", ");
        tell(format_args!(
            "First give these shell variables the values that they have in CI: {names}"
        ));
    }
    tell("hint: on a machine whose known_hosts you trust, run:");
    commands.iter().for_each(|command| tell(format_args!("    {command}")));
}
