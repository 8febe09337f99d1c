//! What an operator takes from a hint: its commands and flags, and never its text.

use swarmctl_core::problem::{Command, Flag, Hint, Override};

use super::violation::violate;

/// The first words of the commands that an operator runs because a hint offers them.
const FOLLOWED: [&str; 7] = ["failover", "dr", "resume", "abort", "replace", "rejoin", "add"];

/// The command lines that the hint offers. Flags alone go with `last`, which has just failed.
pub fn offered(hint: &Hint, last: &str) -> Vec<String> {
    let line = |command: &Command| {
        let (words, flags) = match command {
            Command::Swarmctl { words, overrides } => (words.join(" "), overrides),
            Command::Again(flags) => (last.to_owned(), flags),
            Command::AgainWithStandIn(_) | Command::Shell(_) => return None,
        };
        let words = words.trim_end_matches(" --dry-run").to_owned();
        Some(flags.iter().fold(words, |line, flag| format!("{line} {flag}")))
    };
    let is_followed = |line: &String| FOLLOWED.contains(&line.split(' ').next().unwrap());
    hint.commands().filter_map(line).filter(is_followed).collect()
}

/// The hint's flags of this kind, in any of its commands.
pub fn flags(hint: &Hint, kind: Override) -> impl Iterator<Item = &Flag> {
    let all = hint.commands().flat_map(|command| match command {
        Command::Swarmctl { overrides, .. } | Command::Again(overrides) => &overrides[..],
        Command::AgainWithStandIn(_) | Command::Shell(_) => &[],
    });
    all.filter(move |flag| flag.kind == kind)
}

pub fn offers(hint: &Hint, kind: Override) -> bool {
    flags(hint, kind).next().is_some()
}

/// What the hint's flags of this kind name.
pub fn named(hint: &Hint, kind: Override) -> impl Iterator<Item = &str> {
    flags(hint, kind).filter_map(|flag| flag.value.as_deref())
}

/// The further arguments of the first command that starts with these words.
pub fn arguments(hint: &Hint, start: &str) -> Option<Vec<String>> {
    let start: Vec<_> = start.split(' ').map(String::from).collect();
    hint.commands().find_map(|command| {
        let words = shlex::split(&command.line(""))?;
        words.strip_prefix(&start[..]).map(<[String]>::to_vec)
    })
}

/// Gives the operator one turn after another, until one of them brings an ending.
pub fn follow_to_the_end<T>(most_turns: usize, turn: impl FnMut(usize) -> Option<T>) -> T {
    (0..most_turns).find_map(turn).unwrap_or_else(|| violate("the hints do not lead to an end"))
}
