//! The overrides that each command takes: those that it can meet, and no others.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use swarmctl_core::cluster::hazards::Kind;
use swarmctl_core::config::Config;
use swarmctl_core::plan::phases::admit::ADMISSION_CHECKS;
use swarmctl_core::plan::record::Overrides;
use swarmctl_core::problem::Override::*;
use swarmctl_core::problem::{Override, Problem};

// Most overrides come with a phase, so they are listed by phase.
const DRAINS: &[Override] = &[DiscardData, Disrupt, DnsMoved, IgnoreEngineBugs];
const RETURNS: &[Override] = &[AcceptHazard];
const PROMOTES: &[Override] = &[GrowFromOne, IgnoreEngineBugs];
const PROVISIONS: &[Override] = &[Follow, Leave, IgnoreDependents];
const ENDS_SERVER: &[Override] = &[Dead, Fenced, IgnoreBackup];
const PUBLISHES: &[Override] = &[IgnoreSecretCheck];
const VERIFIES: &[Override] = &[SkipVerifyRun];
const ANY_JOB: &[Override] = &[IgnoreDeploys, AcceptOutage, AcceptUnready];
const BALANCES: &[Override] = &[SkipBalancer];

pub type Phases = &'static [&'static [Override]];

pub const DRAIN: Phases = &[ANY_JOB, BALANCES, DRAINS];
pub const ACTIVATE: Phases = &[ANY_JOB, BALANCES, RETURNS];
pub const ROLL: Phases = &[ANY_JOB, BALANCES, DRAINS, RETURNS, PROMOTES, &[NoStandIn]];
pub const ADD: Phases = &[ANY_JOB, BALANCES, PROVISIONS, RETURNS, PROMOTES, PUBLISHES, VERIFIES];
pub const MANAGERS: Phases = &[ANY_JOB, BALANCES, PROMOTES, PUBLISHES];
pub const RETIRE: Phases =
    &[ANY_JOB, BALANCES, DRAINS, ENDS_SERVER, PROVISIONS, PUBLISHES, &[SkipErase]];
pub const REJOIN: Phases = &[ANY_JOB, BALANCES, RETURNS, PROMOTES, &[CutLog]];
pub const REPLACE: Phases = &[
    ANY_JOB,
    BALANCES,
    DRAINS,
    ENDS_SERVER,
    PROVISIONS,
    RETURNS,
    PROMOTES,
    PUBLISHES,
    VERIFIES,
    &[NoStandIn, SkipErase],
];
pub const DR: Phases = &[
    ANY_JOB,
    BALANCES,
    DRAINS,
    ENDS_SERVER,
    PROVISIONS,
    RETURNS,
    PUBLISHES,
    VERIFIES,
    &[NoStandIn, IsWorker, CaRotated, Plaintext],
];
pub const RESTORE: Phases = &[ANY_JOB, &[DiscardData]];
pub const ABORT: Phases = &[BALANCES];
pub const BACKUP: Phases = &[&[Plaintext]];
pub const KEYS_ROTATE: Phases = &[ANY_JOB, PUBLISHES, VERIFIES, &[NoPause]];
pub const KEYS_PUSH: Phases = &[PUBLISHES];

fn argument(kind: Override) -> Arg {
    let flag = kind.definition();
    let argument = Arg::new(flag.name).long(flag.name).help(flag.help);
    let argument = argument
        .help_heading("Overriding a safety check (`swarmctl history` records these)")
        .action(if flag.value_name.is_some() { ArgAction::Append } else { ArgAction::SetTrue })
        .value_name(flag.value_name);
    match kind {
        AcceptUnready => argument.value_parser(PossibleValuesParser::new(ADMISSION_CHECKS)),
        AcceptHazard => {
            argument.value_parser(PossibleValuesParser::new(Kind::BLOCKING.map(Kind::name)))
        }
        _ => argument,
    }
}

/// For a command's `#[command(args = ..)]`.
pub fn of(phases: Phases) -> impl Iterator<Item = Arg> {
    let is_met = move |kind: &Override| phases.iter().any(|phase| phase.contains(kind));
    Override::ALL.iter().copied().filter(is_met).map(argument)
}

/// Reads whichever overrides the command has declared with [`of`].
pub struct TypedOverrides(pub Overrides);

impl TypedOverrides {
    /// Refuses a node that the config lacks, unless it is `record`: a node ID or a stale name.
    pub fn check_nodes(&self, config: &Config, record: Option<&String>) -> Result<(), Problem> {
        let nodes = [Dead, Fenced, IsWorker].into_iter().flat_map(|kind| self.0.values(kind));
        nodes.filter(|name| Some(*name) != record).try_for_each(|name| config.node(name).map(drop))
    }
}

impl FromArgMatches for TypedOverrides {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = |&kind: &Override| {
            let flag = kind.definition();
            match flag.value_name {
                _ if !matches.ids().any(|id| id == flag.name) => Vec::new(),
                None => Vec::from_iter(matches.get_flag(flag.name).then(|| kind.into())),
                Some(_) => {
                    let values = matches.get_many::<String>(flag.name).into_iter().flatten();
                    values.map(|value| kind.of(value)).collect()
                }
            }
        };
        Ok(Self(Override::ALL.iter().flat_map(flags).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

impl Args for TypedOverrides {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
