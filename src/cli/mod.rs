//! Arguments, wiring and exit codes.

mod arguments;
mod doctor;
mod emergency;
mod explain;
mod help;
mod history;
mod init;
mod keys;
mod lifecycle;
mod lifted;
mod manual;
mod nodes;
mod operate;
mod quorum;
#[cfg(test)]
#[path = "../../ci-check/tests/reference/commands.rs"]
mod reference_commands;
#[cfg(test)]
#[path = "../../tests/cli/reference_tables.rs"]
mod reference_tables;
mod replace;
mod roll;
mod swarm;
mod unfinished;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use swarmctl_core::problem::{Cause, Problem};
use swarmctl_core::text::one_line;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, filter, fmt};

use crate::report::{Format, console, next_step};

/// Maintain a small Docker Swarm over SSH, without costing it its quorum or its data.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 refused or failed, 2 bad usage or config.\n\nExamples:\n  \
                  swarmctl --host root@manager-1 nodes\n  swarmctl init --host root@manager-1\n  \
                  swarmctl doctor\n  swarmctl replace manager-2 --dry-run"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    swarm: swarm::Swarm,
    /// The form of the data on stdout
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Global options")]
    format: Format,
    /// Log each step to stderr; twice for each request
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Global options")]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Write a swarmctl.toml, with Terraform and GitHub if they are found
    #[command(after_help = "Examples:\n  swarmctl init --host root@manager-1\n  swarmctl init\n  \
                            swarmctl init --ssh-user deploy --ssh-port 2222 --jump bastion")]
    Init(init::Init),
    /// Check the nodes and everything that is configured, and change nothing
    #[command(after_help = "Examples:\n  swarmctl doctor\n  swarmctl doctor --format json")]
    Doctor,
    /// Give a node a new server and host key, and give CI the new key
    #[command(after_help = "Examples:\n  swarmctl replace manager-2 --dry-run\n  swarmctl \
                            replace manager-2 --reason 'kernel upgrade'\n  swarmctl replace \
                            manager-2 --dead manager-2\n  swarmctl replace --all\n  swarmctl \
                            replace manager-1 --with manager-4")]
    Replace(replace::Replace),
    /// Patch and reboot nodes one at a time, without an outage
    #[command(after_help = "Examples:\n  swarmctl roll --all --dry-run\n  swarmctl roll worker-1 \
                            --reboot always\n  swarmctl roll --all --stand-in worker-1 --run \
                            'apt-get update && apt-get -y upgrade'\n  swarmctl roll --all --yes \
                            --quiet --hours 02:00-05:00")]
    Roll(roll::Roll),
    /// Go on with an unfinished operation, from any machine
    #[command(after_help = "Examples:\n  swarmctl resume\n  swarmctl resume --dead manager-2")]
    Resume(unfinished::Resume),
    /// Undo an unfinished operation, while that is possible
    #[command(after_help = "Examples:\n  swarmctl abort --dry-run\n  swarmctl abort")]
    Abort(unfinished::Abort),
    /// Take the work off a node, without an outage that you have not accepted
    #[command(after_help = "Examples:\n  swarmctl drain worker-1 --reason 'disk swap'\n  \
                            swarmctl drain worker-1 --timeout 30m")]
    Drain(lifecycle::Drain),
    /// Let a node take work again, and cancel its unfinished drain or retirement
    #[command(after_help = "Examples:\n  swarmctl activate worker-1 --rebalance")]
    Activate(lifecycle::Activate),
    /// Admit a server that you have made, or have Terraform make one
    #[command(
        after_help = "Examples:\n  \
                      swarmctl add root@192.0.2.7 --dry-run\n  \
                      swarmctl add worker-3 --zone fsn1 --dry-run",
        mut_args = lifted::listing(lifted::FOR_ADD)
    )]
    Add(lifecycle::Add),
    /// Grow or shrink to 1, 3 or 5 managers
    #[command(
        after_help = "Examples:\n  swarmctl managers 5 worker-1 worker-2\n  swarmctl managers 3",
        mut_args = lifted::listing(lifted::FOR_MANAGERS)
    )]
    Managers(lifecycle::Managers),
    /// Move a node's data and work away, and take it out for good
    #[command(
        after_help = "Examples:\n  \
                      swarmctl retire worker-2 --move-to worker-1\n  \
                      swarmctl retire worker-2 --dead worker-2",
        mut_args = lifted::listing(lifted::FOR_RETIRE)
    )]
    Retire(lifecycle::Retire),
    /// List the nodes, with their load, versions and host keys
    Nodes(nodes::Nodes),
    /// Show what lives on a node, and everything that blocks its drain
    Explain(explain::Explain),
    /// List past operations, or render one for an audit
    #[command(
        after_help = "Examples:\n  swarmctl history --since 7d\n  swarmctl history last > audit.md"
    )]
    History(history::History),
    /// Show, trust, rotate or publish the SSH host keys
    #[command(subcommand, after_help = "Examples:\n  swarmctl keys show")]
    Keys(keys::Keys),
    /// Check the managers' quorum, for cron and monitoring
    Quorum(quorum::Quorum),
    /// Bring unreachable managers back, one at a time, until the cluster is healthy
    #[command(after_help = "Examples:\n  swarmctl failover --dry-run\n  swarmctl failover \
                            --known-hosts pins.txt\n  swarmctl failover --unattended --stand-in \
                            worker-1")]
    Failover(emergency::Failover),
    /// Join a node again whose swarm state Docker cannot load, and keep its server
    #[command(after_help = "Examples:\n  swarmctl rejoin manager-3 --dry-run",
        mut_args = lifted::listing(lifted::FOR_REJOIN))]
    Rejoin(emergency::Rejoin),
    /// Recover from the loss of most or all managers, or from a split
    #[command(
        after_help = "Examples:\n  \
                      swarmctl dr\n  \
                      swarmctl dr --print > recovery.md\n  \
                      swarmctl dr --from-backup FILE --identity ~/.ssh/id_ed25519\n  \
                      swarmctl dr --rehearse --from-backup FILE --identity ~/.ssh/id_ed25519\n  \
                      swarmctl dr --yes --survivor manager-1 --lost manager-2 --lost manager-3 --force-new-cluster manager-1",
        mut_args = lifted::listing(lifted::FOR_DR)
    )]
    Dr(emergency::Dr),
    /// Store an encrypted copy of the swarm's state: services, configs and secrets
    #[command(after_help = "Examples:\n  swarmctl backup --dry-run\n  swarmctl backup --yes \
                            --quiet --rehearse --keep 14\n  swarmctl backup --host manager-1 \
                            --recipient ~/.ssh/id_ed25519.pub")]
    Backup(emergency::Backup),
    /// Print the script that completes commands in a shell
    #[command(after_help = "Examples:\n  swarmctl completions fish > \
                            ~/.config/fish/completions/swarmctl.fish")]
    Completions {
        /// The shell that will read it
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(hide = true, after_help = "Examples:\n  swarmctl man ~/.local/share/man/man1")]
    Man { dir: PathBuf },
}

/// The options of every command that changes something.
#[derive(Args)]
struct Change {
    /// Check and show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before going ahead; every safety check still applies
    #[arg(short, long)]
    yes: bool,
    /// Why you are doing this, for `swarmctl history` and the chat
    #[arg(long, value_name = "TEXT", value_parser = short_text)]
    reason: Option<String>,
}

fn short_text(text: &str) -> Result<String, &'static str> {
    if text.chars().count() <= 1000 {
        Ok(swarmctl_core::secrecy::redact(text))
    } else {
        Err("the limit is 1000 characters")
    }
}

fn exit_code(problems: &[Problem]) -> ExitCode {
    match problems {
        [] => ExitCode::SUCCESS,
        _ if problems
            .iter()
            .any(|problem| matches!(problem.cause, Cause::Usage | Cause::Config)) =>
        {
            ExitCode::from(2)
        }
        _ => ExitCode::FAILURE,
    }
}

fn refuse(format: Format, problems: &[Problem]) -> ExitCode {
    if format == Format::Json {
        console::json(&serde_json::json!({ "status": "refused", "problems": problems }));
    }
    problems.iter().for_each(console::problem);
    exit_code(problems)
}

fn start_logging(verbosity: u8) {
    let level = ["warn", "debug", "trace"][usize::from(verbosity.min(2))];
    let levels = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(level));
    // Libraries log request bodies, which hold tokens.
    let ours = filter::filter_fn(|metadata| metadata.target().starts_with("swarmctl"));
    tracing_subscriber::registry()
        .with(
            fmt::layer()
                .with_ansi(false)
                .with_writer(|| console::Log)
                .with_filter(levels)
                .with_filter(ours),
        )
        .init();
}

/// clap echoes a wrong argument as it is, so its error is made again from escaped arguments.
fn parse_arguments() -> Result<Cli, clap::Error> {
    let parsed = Cli::command().try_get_matches().and_then(|matches| {
        let mut cli = Cli::from_arg_matches(&matches)?;
        cli.swarm.is_config_typed =
            matches.value_source("config") == Some(ValueSource::CommandLine);
        Ok(cli)
    });
    parsed.map_err(|error| {
        let escaped = std::env::args_os().map(|word| one_line(&word.to_string_lossy()));
        let program = match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
                help::arranged(Cli::command())
            }
            _ => Cli::command(),
        };
        program.try_get_matches_from(escaped).err().unwrap_or(error)
    })
}

pub fn main() -> ExitCode {
    let Cli { command, swarm, format, verbose } = match parse_arguments() {
        Ok(cli) => cli,
        // To a monitoring system, the usual 2 would mean CRITICAL.
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "quorum") => {
            let _ = error.print();
            return ExitCode::from(quorum::UNKNOWN);
        }
        Err(error) => error.exit(),
    };
    start_logging(verbose);
    if let Some(flags) = swarm.flags() {
        let commands: Vec<_> =
            Cli::command().get_subcommands().map(|it| it.get_name().to_owned()).collect();
        next_step::aim_with(flags, &commands);
    }
    let ran = match command {
        Command::Quorum(quorum) => return quorum.run(&swarm, format),
        _ if format == Format::Prometheus => Err(Cause::Usage
            .problem("only `quorum` gives metrics", "swarmctl quorum --format prometheus")),
        Command::Replace(replace) => swarm.open().and_then(|target| replace.run(target, format)),
        Command::Roll(roll) => swarm.open().and_then(|target| roll.run(target, format)),
        Command::Resume(resume) => swarm.open().and_then(|target| resume.run(target, format)),
        Command::Abort(abort) => swarm.open().and_then(|target| abort.run(target, format)),
        Command::Failover(failover) => swarm.open().and_then(|target| failover.run(target, format)),
        Command::Rejoin(rejoin) => swarm.open().and_then(|target| rejoin.run(target, format)),
        Command::Dr(dr) => swarm.open().and_then(|target| dr.run(target, format)),
        Command::Backup(backup) => swarm.open().and_then(|target| backup.run(target, format)),
        Command::Drain(drain) => swarm.open().and_then(|target| drain.run(target, format)),
        Command::Activate(activate) => swarm.open().and_then(|target| activate.run(target, format)),
        Command::Add(add) => swarm.open().and_then(|target| add.run(target, format)),
        Command::Managers(managers) => swarm.open().and_then(|target| managers.run(target, format)),
        Command::Retire(retire) => swarm.open().and_then(|target| retire.run(target, format)),
        Command::Nodes(nodes) => swarm.open().and_then(|target| nodes.run(target, format)),
        Command::Explain(explain) => swarm.open().and_then(|target| explain.run(target, format)),
        Command::Init(init) => init.run(&swarm, format),
        Command::Doctor => swarm.open().and_then(|target| doctor::run(target, format)),
        Command::History(history) => history.run(&swarm, format),
        Command::Keys(keys) => keys.run(&swarm, format),
        Command::Completions { shell } => Ok(manual::completions(shell)),
        Command::Man { dir } => manual::pages(&dir),
    };
    ran.unwrap_or_else(|problem| refuse(format, &[problem]))
}
