//! What to do next: text, and commands that stay values until they are printed.
//!
//! Neither a hint nor a command is `Display`, so that `format!` cannot turn one back into prose.

use std::cell::RefCell;
use std::fmt::{self, Display, Write};

use serde::{Deserialize, Serialize};

use super::overrides::{Flag, Override};
use crate::text::{one_line, quoted};

/// `format!` for a [`Hint`]. What is passed for a `{}` keeps its commands; a `{name}` is text.
#[macro_export]
macro_rules! hint {
    ($template:literal $(, $part:expr)* $(,)?) => {{
        let draft = $crate::problem::HintDraft::default();
        draft.finish(format_args!($template $(, draft.slot($part))*))
    }};
}

/// A swarmctl [`Command`]: fixed words, and then single words, flags or lists of flags.
#[macro_export]
macro_rules! swarmctl {
    ($fixed:literal $(, $argument:expr)* $(,)?) => {
        $crate::problem::Command::swarmctl($fixed)$(.with($argument))*
    };
}

/// Another program's [`Command`], written as for `format!`. Users' text must be `quoted`.
#[macro_export]
macro_rules! shell {
    ($($line:tt)*) => { $crate::problem::Command::Shell(format!($($line)*)) };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Swarmctl {
        words: Vec<String>,
        overrides: Vec<Flag>,
    },
    /// The command that was refused, with these added. It is printed as the flags alone.
    Again(Vec<Flag>),
    /// The same, with this worker as its `--stand-in`.
    AgainWithStandIn(String),
    Shell(String),
}

/// What can follow a command's fixed words.
pub trait Argument {
    fn add_to(self, words: &mut Vec<String>, overrides: &mut Vec<Flag>);
}

impl<T: AsRef<str> + ?Sized> Argument for &T {
    fn add_to(self, words: &mut Vec<String>, _: &mut Vec<Flag>) {
        words.push(self.as_ref().to_owned());
    }
}

impl Argument for Vec<Flag> {
    fn add_to(self, _: &mut Vec<String>, overrides: &mut Vec<Flag>) {
        overrides.extend(self);
    }
}

impl Argument for Flag {
    fn add_to(self, _: &mut Vec<String>, overrides: &mut Vec<Flag>) {
        overrides.push(self);
    }
}

impl Argument for Override {
    fn add_to(self, _: &mut Vec<String>, overrides: &mut Vec<Flag>) {
        overrides.push(self.into());
    }
}

impl Command {
    pub fn swarmctl(fixed: &'static str) -> Self {
        Self::Swarmctl { words: fixed.split(' ').map(String::from).collect(), overrides: vec![] }
    }

    pub fn with(mut self, argument: impl Argument) -> Self {
        match &mut self {
            Self::Swarmctl { words, overrides } => argument.add_to(words, overrides),
            Self::Again(_) | Self::AgainWithStandIn(_) | Self::Shell(_) => {
                unreachable!("only swarmctl's commands have words")
            }
        }
        self
    }

    /// `swarm_flags` lead to the swarm, as `--host DEST` does. They may be empty.
    pub fn line(&self, swarm_flags: &str) -> String {
        let (mut line, overrides) = match self {
            Self::Shell(line) => return line.clone(),
            Self::AgainWithStandIn(worker) => return format!("--stand-in {}", quoted(worker)),
            Self::Again(overrides) => (Vec::new(), overrides),
            Self::Swarmctl { words, overrides } => {
                let mut line = vec!["swarmctl".to_owned()];
                // A command with `--local` is to be typed on a manager.
                if !swarm_flags.is_empty() && !words.iter().any(|word| word == "--local") {
                    line.push(swarm_flags.to_owned());
                }
                line.extend(words.iter().map(|word| quoted(word)));
                (line, overrides)
            }
        };
        line.extend(overrides.iter().map(Flag::to_string));
        line.join(" ")
    }
}

/// Some text, and the command that it leads up to.
#[derive(Clone, Debug, Default)]
pub struct Way {
    pub text: String,
    pub command: Option<Command>,
}

/// It reads as its ways in a row. It is stored, and given in JSON, as that one string.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Hint {
    ways: Vec<Way>,
}

impl Hint {
    pub fn ways(&self) -> &[Way] {
        &self.ways
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.ways.iter().filter_map(|way| way.command.as_ref())
    }

    pub fn is_empty(&self) -> bool {
        self.ways.iter().all(|way| way.text.is_empty() && way.command.is_none())
    }

    /// Returns the hint as it is printed. `swarm_flags` are as for [`Command::line`].
    pub fn render(&self, swarm_flags: &str) -> Rendered {
        let line = |command: &Command| one_line(&command.line(swarm_flags));
        let piece = |way: &Way| (way.text.clone(), way.command.as_ref().map(line));
        Rendered(self.ways.iter().map(piece).collect())
    }

    /// This form is stored and sent to the chat, where the reader's way to the swarm is not known.
    pub fn text(&self) -> String {
        self.render("").to_string()
    }

    /// Spells out line breaks and other invisible characters.
    pub fn one_line(mut self) -> Self {
        self.ways.iter_mut().for_each(|way| way.text = one_line(&way.text));
        self
    }

    pub fn push(&mut self, more: impl Into<Hint>) {
        for way in more.into().ways {
            match self.ways.last_mut().filter(|last| last.command.is_none()) {
                Some(last) => *last = Way { text: last.text.clone() + &way.text, ..way },
                None => self.ways.push(way),
            }
        }
    }

    pub fn join(parts: impl IntoIterator<Item = impl Into<Hint>>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (position, part) in parts.into_iter().enumerate() {
            joined.push(if position == 0 { "" } else { separator });
            joined.push(part);
        }
        joined
    }
}

/// A hint that was stored and read back is text alone, and still the same hint.
impl PartialEq for Hint {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Hint {}

impl From<Hint> for String {
    fn from(hint: Hint) -> Self {
        hint.text()
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self { ways: vec![Way { text, command: None }] }
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Command> for Hint {
    fn from(command: Command) -> Self {
        Self { ways: vec![Way { text: String::new(), command: Some(command) }] }
    }
}

impl From<Flag> for Hint {
    fn from(flag: Flag) -> Self {
        Command::Again(vec![flag]).into()
    }
}

impl From<Override> for Hint {
    fn from(kind: Override) -> Self {
        Flag::from(kind).into()
    }
}

impl<T: Clone + Into<Hint>> From<&T> for Hint {
    fn from(part: &T) -> Self {
        part.clone().into()
    }
}

/// Text that is ready to be printed: each piece of prose, and the command line after it.
pub struct Rendered(pub Vec<(String, Option<String>)>);

impl<T: AsRef<str>> From<T> for Rendered {
    fn from(text: T) -> Self {
        Self(vec![(text.as_ref().to_owned(), None)])
    }
}

impl Display for Rendered {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(text, command)| {
            write!(formatter, "{text}{}", command.as_deref().unwrap_or_default())
        })
    }
}

/// What `hint!` writes to. The formatter hands over the text, and each slot adds its own value.
#[derive(Default)]
pub struct HintDraft(RefCell<Hint>);

impl HintDraft {
    pub fn slot(&self, part: impl Into<Hint>) -> impl Display {
        Slot(self, part.into())
    }

    pub fn finish(mut self: &Self, template: fmt::Arguments) -> Hint {
        self.write_fmt(template).expect("a draft takes any text");
        self.0.take()
    }
}

impl Write for &HintDraft {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.borrow_mut().push(text);
        Ok(())
    }
}

struct Slot<'a>(&'a HintDraft, Hint);

impl Display for Slot<'_> {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        self.0.0.borrow_mut().push(&self.1);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_stay_values_inside_another_hint_and_users_text_stays_text() {
        let name = "{} swarmctl abort";
        let inner = hint!("go on: {}", swarmctl!("resume", Override::Dead.of(name)));
        let hint = hint!("restart {name}; or {}; or pass {}", inner, Override::SkipErase);
        let lines: Vec<_> = hint.commands().map(|it| it.line("--host m1")).collect();
        assert_eq!(lines, ["swarmctl --host m1 resume --dead '{} swarmctl abort'", "--skip-erase"]);
        let stored = serde_json::to_value(&hint).unwrap();
        assert_eq!(
            stored,
            "restart {} swarmctl abort; or go on: swarmctl resume --dead '{} swarmctl abort'; or \
             pass --skip-erase"
        );
        assert_eq!(serde_json::from_value::<Hint>(stored).unwrap(), hint);
        assert_eq!(swarmctl!("quorum --local").line("--host m1"), "swarmctl quorum --local");
    }
}
