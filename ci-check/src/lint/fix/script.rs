//! A shell script as it is written: its commands, and where each of them runs.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use crate::lint::scan::names::{is_among, program, unwrapped};
use crate::lint::scan::text::Text;
use crate::lint::scan::{children, parse_shell, pattern};

/// How far into a script that does not parse anything is mended.
const MOST_LINES: usize = 200;

pub struct Script<'s> {
    source: &'s str,
    text: Text,
    tree: Tree,
    /// ssh then looks for the pin under another name than the host's.
    pub has_host_key_alias: bool,
}

/// A simple command, an assignment or the head of a `for` loop, as it is written.
pub struct Statement {
    pub text: String,
    /// It is in a branch that may not be taken.
    pub is_conditional: bool,
}

/// A call of `ssh-keyscan`.
pub struct Keyscan {
    pub call: Range<usize>,
    pub reads_a_pipe: bool,
}

/// A variable in the place of a GitHub expression, byte for byte, so that offsets hold.
fn as_variable(expression: Text) -> Text {
    let mut variable = Text::default();
    let name = "_".repeat(expression.len() - 3);
    for (index, byte) in format!("${{{name}}}").split_inclusive(|_| true).enumerate() {
        variable.push(byte, expression.origin(index));
    }
    variable
}

fn name_of<'w>(words: &[&'w str]) -> &'w str {
    unwrapped(words).first().map_or("", |it| program(it.trim_matches(['"', '\''])))
}

fn runs_a_container(words: &[&str]) -> bool {
    is_among("docker docker-compose podman kubectl", name_of(words))
}

/// Whether these words start a command that runs its arguments or its input on another machine.
fn run_elsewhere(words: &[&str]) -> bool {
    let runner = pattern!(r"(?i)^[$({]*\w*(ssh|remote)\w*(\[@\])?[)}]?$");
    runs_a_container(words) || runner.is_match(name_of(words)) || words.contains(&"ssh")
}

/// Whether this stage of a pipeline lets every pin through as it is.
fn keeps_pins(stage: &str) -> bool {
    let words: Vec<_> = stage.split_whitespace().collect();
    is_among("tee cat sort uniq", name_of(&words))
        || pattern!(r#"^grep -v ["'\\^]*#"#).is_match(stage)
}

impl<'s> Script<'s> {
    /// `text` is a part of `source`, or all of it.
    pub fn parse(source: &'s str, text: &Text) -> Option<Self> {
        let text = text.replacing_matches(pattern!(r"\$\{\{.*?\}\}"), as_variable);
        let mut text = text.with_lines_joined();
        text.push("\n", text.origin(text.len()));
        let tree = parse_shell(&mut text)?;
        let has_host_key_alias = text.to_ascii_lowercase().contains("hostkeyalias");
        Some(Self { source, text, tree, has_host_key_alias })
    }

    pub fn statements(&self) -> Vec<Statement> {
        let (mut found, mut pending) = (Vec::new(), vec![(self.tree.root_node(), false)]);
        while let Some((node, is_conditional)) = pending.pop() {
            let end = match node.kind() {
                "command" | "variable_assignment" => Some(node.end_byte()),
                "for_statement" => node.child_by_field_name("body").map(|it| it.start_byte()),
                _ => None,
            };
            let text = end.map(|end| self.with_expressions(node.start_byte()..end));
            found.extend(text.map(|text| Statement { text, is_conditional }));
            let branches =
                is_conditional || is_among("if_statement case_statement list", node.kind());
            pending.extend(children(node).into_iter().rev().map(|it| (it, branches)));
        }
        found
    }

    /// Whether what is written at this offset is for another machine, or cannot be told.
    pub fn may_run_elsewhere(&self, offset: usize) -> bool {
        let index = self.index(offset);
        let path = self.path_to(index);
        let is_handed_on = |pair: &[Node]| match (pair[0].kind(), pair[1].kind()) {
            ("ERROR", _) | (_, "ERROR") => !self.is_plainly_local(index),
            (_, "heredoc_body") => {
                let before = self.text[..pair[1].start_byte()].trim_end();
                let line = before.rsplit('\n').next().unwrap_or_default();
                let mut commands = line.split(['|', ';', '&']);
                commands.any(|it| run_elsewhere(&it.split_whitespace().collect::<Vec<_>>()))
            }
            ("command", _) => {
                let earlier = children(pair[0]).into_iter().take_while(|it| *it != pair[1]);
                let earlier = earlier.filter(|it| it.kind() != "variable_assignment");
                let words: Vec<_> = earlier.map(|it| &self.text[it.byte_range()]).collect();
                let own = self.text[pair[1].start_byte()..index].trim_start_matches(['"', '\'']);
                let is_script = own.contains(char::is_whitespace)
                    || self.text[index..].starts_with("ssh-keyscan");
                let is_option = own.starts_with('-')
                    || words.last().is_some_and(|it| pattern!(r"^(-\w*[eo]|--rsh)$").is_match(it));
                runs_a_container(&words)
                    || (run_elsewhere(&words) && is_script && !is_option)
                    || words.iter().filter(|word| **word == "ssh").count() > 1
            }
            _ => false,
        };
        path.windows(2).any(is_handed_on)
    }

    /// For a script that does not parse: a client starts this line, and nothing before it is open.
    fn is_plainly_local(&self, index: usize) -> bool {
        let (earlier, line) =
            self.text[..index].rsplit_once('\n').unwrap_or(("", &self.text[..index]));
        let is_closed = |line: &str| {
            let is_paired = |quote| line.matches(quote).count().is_multiple_of(2);
            line.trim_start().starts_with('#')
                || (is_paired('"') && is_paired('\'') && !line.contains("<<"))
        };
        pattern!(r"^\s*(ssh|scp|sftp) [-\w =/.~]*$").is_match(line)
            && earlier
                .lines()
                .rev()
                .take(MOST_LINES + 1)
                .enumerate()
                .all(|(count, line)| count < MOST_LINES && is_closed(line))
    }

    /// The whole call of the program that is named at this offset. `None` unless that is a command
    /// of its own, whose output may have any number of lines, and is not filtered.
    pub fn keyscan_at(&self, offset: usize) -> Option<Keyscan> {
        let index = self.index(offset);
        let path = self.path_to(index);
        let command = *path.iter().rfind(|it| it.kind() == "command")?;
        let parts = children(command);
        let words: Vec<_> = parts.iter().map(|it| &self.text[it.byte_range()]).collect();
        let name = parts.get(words.len() - unwrapped(&words).len())?;
        // The parser takes the arguments that follow a redirection for part of it.
        let hides_arguments =
            |node: Node| node.children_by_field_name("destination", &mut node.walk()).count() > 1;
        let statement = path.iter().rfind(|it| it.kind() == "redirected_statement");
        let is_plain = name.byte_range().contains(&index)
            && !command.has_error()
            && parts.iter().all(|it| !it.kind().ends_with("_redirect"))
            && !statement.is_some_and(|it| children(*it).into_iter().any(hides_arguments));
        let is_one_line = |pair: &[Node]| {
            pair[1].kind() == "command_substitution"
                && (pair[0].kind() == "command"
                    || pattern!(r"GITHUB_(OUTPUT|ENV)|::set-").is_match(&self.text))
        };
        let stages = path.iter().filter(|it| it.kind() == "pipeline").flat_map(|it| children(*it));
        let mut later = stages.filter(|it| it.start_byte() >= command.end_byte());
        let is_filtered = later.any(|it| !keeps_pins(&self.text[it.byte_range()]));
        let before = self.text[..command.start_byte()].trim_end();
        let reads_a_pipe = before.ends_with('|') && !before.ends_with("||");
        (is_plain && !is_filtered && !path.windows(2).any(is_one_line))
            .then(|| Keyscan { call: self.range(command), reads_a_pipe })
    }

    fn with_expressions(&self, range: Range<usize>) -> String {
        let written = |variable: Text| {
            let range = variable.origin(0)..variable.origin(variable.len()) + 1;
            Text::made_up(self.source.get(range).unwrap_or_default(), 0)
        };
        self.text.slice(range).replacing_matches(pattern!(r"\$\{__+\}"), written).to_string()
    }

    fn range(&self, node: Node) -> Range<usize> {
        let last = self.text.origin(node.end_byte().saturating_sub(1));
        // In a YAML scalar with single quotes, a quote is written twice.
        let is_doubled = self.source.get(last..last + 2) == Some("''")
            && !self.text[node.end_byte()..].starts_with('\'');
        self.text.origin(node.start_byte())
            ..self.source.ceil_char_boundary(last + 1 + usize::from(is_doubled))
    }

    /// Where an offset in the file lies in the script.
    fn index(&self, offset: usize) -> usize {
        let index = self.text.ceil_char_boundary(self.text.index_of(offset));
        self.text.len() - self.text[index..].trim_start().len()
    }

    /// The nodes around this byte, outermost first.
    fn path_to(&self, index: usize) -> Vec<Node<'_>> {
        let root = self.tree.root_node();
        let leaf = root.descendant_for_byte_range(index, index + 1).unwrap_or(root);
        let inner = |node: &Node<'_>| *node != leaf;
        std::iter::successors(Some(root), |node| {
            Some(*node).filter(inner)?.child_with_descendant(leaf)
        })
        .collect()
    }
}
