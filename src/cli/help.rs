//! The shape of `--help`: the commands grouped by job, each with only the options that it uses.

use std::fmt::Write;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};

use super::commands::groups;

/// The result only prints help. Every command still accepts every global option.
pub fn arranged(mut program: Command) -> Command {
    let heading = *program.get_styles().get_header();
    let mut commands = String::new();
    for (title, group) in groups() {
        let _ = writeln!(commands, "{heading}{title}:{heading:#}");
        for command in group.get_subcommands().filter(|command| !command.is_hide_set()) {
            let about = command.get_about().unwrap_or_default();
            let _ = writeln!(commands, "  {:<12} {about}", command.get_name());
        }
        commands.push('\n');
    }
    program.build();
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    let template =
        format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{commands}{options}{{after-help}}");
    program.help_template(template).mut_subcommands(with_own_options)
}

fn with_own_options(command: Command) -> Command {
    let formats: &[&str] = match command.get_name() {
        "completions" | "man" => &[],
        "quorum" => &["text", "json", "prometheus"],
        "nodes" | "explain" | "history" => &["text", "json", "markdown"],
        _ => &["text", "json"],
    };
    let narrow = |option: Arg| match option.get_id().as_str() {
        _ if formats.is_empty() && option.is_global_set() => option.hide(true),
        "format" => option.value_parser(PossibleValuesParser::new(formats.iter().copied())),
        _ => option,
    };
    command.mut_args(narrow).mut_subcommands(with_own_options)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn each_command_is_in_one_group_and_its_line_fits() {
        let program = Cli::command();
        let real: Vec<_> = program.get_subcommands().map(Command::get_name).collect();
        let groups = groups();
        let grouped = groups.iter().flat_map(|(_, group)| group.get_subcommands());
        assert_eq!(grouped.map(Command::get_name).collect::<Vec<_>>(), real);
        let help = arranged(program.clone()).term_width(100).render_help().to_string();
        assert!(help.lines().all(|line| line.len() <= 100), "{help}");
    }
}
