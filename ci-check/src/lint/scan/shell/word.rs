//! A word as the command gets it: quotes removed, and variables expanded where they are known.

use tree_sitter::Node;

use super::{Flow, Walk, children};
use crate::lint::scan::is_relevant;
use crate::lint::scan::setting::is_unsafe_value;
use crate::lint::scan::text::Text;

impl<'w> Walk<'w, '_> {
    pub(super) fn word(&mut self, node: Node<'w>) -> Text {
        let (range, origin) = (node.byte_range(), self.script.origin(node.start_byte()));
        if !self.scanner.descend(origin) {
            return Text::default();
        }
        let inside = |open: usize| range.start + open..range.end.saturating_sub(1);
        let word = match node.kind() {
            "raw_string" => self.script.slice(inside(1)),
            "ansi_c_string" => self.script.slice(inside(2)).with_c_escapes(),
            "string" => self.quoted(node, inside(1), "\"$`\\"),
            "heredoc_body" => self.quoted(node, range, "$`\\"),
            "simple_expansion" | "expansion" => self.expansion(node),
            // Azure Pipelines writes its variables this way.
            "command_substitution"
                if let Some(value) = self.scanner.variables.get(&self.script.slice(inside(2)))
                    && is_unsafe_value(value) =>
            {
                value.clone()
            }
            "command_substitution" | "process_substitution" => {
                let output =
                    self.sequence(&children(node), &Flow { is_kept: true, ..Flow::default() });
                // The place tells one `$(mktemp)` from another.
                if output.is_empty() {
                    Text::made_up(&format!("${{_{origin}}}"), origin)
                } else {
                    output.as_value(origin)
                }
            }
            "array" => {
                let elements =
                    self.words(children(node).into_iter().filter(|it| it.kind() != "comment"));
                self.scanner.arguments(&elements);
                let quoted = |element: &Text| {
                    let quote = if element.contains(' ') { "'" } else { "" };
                    Text::joined(
                        &[Text::default(), element.replacing("'", ""), Text::default()],
                        quote,
                    )
                };
                Text::joined(&elements.iter().map(quoted).collect::<Vec<_>>(), " ")
            }
            "concatenation" | "command_name" | "translated_string" => {
                Text::joined(&self.words(node.children(&mut node.walk())), "")
            }
            _ => self.script.slice(range).unescaped(Some),
        };
        self.scanner.depth -= 1;
        word
    }

    pub(super) fn words(&mut self, nodes: impl Iterator<Item = Node<'w>>) -> Vec<Text> {
        nodes.map(|node| self.word(node)).collect()
    }

    fn quoted(&mut self, node: Node<'w>, range: std::ops::Range<usize>, escapes: &str) -> Text {
        let script = self.script;
        let literal = |range| script.slice(range).unescaped(|c| escapes.contains(c).then_some(c));
        let (mut text, mut done) = (Text::default(), range.start);
        for child in children(node).into_iter().filter(|child| !child.kind().ends_with("_content"))
        {
            // The parser counts the blanks before an expansion as part of it.
            let start = child.end_byte() - self.source(child).trim_start().len();
            text.append(&literal(done..start));
            text.append(&self.word(child));
            done = child.end_byte();
        }
        text.append(&literal(done..range.end));
        text
    }

    fn expansion(&mut self, node: Node<'w>) -> Text {
        let whole = self.script.part(self.source(node).trim_start());
        let inner = whole.trim_start_matches(['$', '{']);
        let length = inner.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inner.len());
        let (name, rest) = inner.split_at(if inner.starts_with(['@', '*']) { 1 } else { length });
        let rest = rest.trim_start_matches("[@]").trim_start_matches("[*]").trim_start_matches(':');
        let known = self.scanner.variables.get(name).filter(|value| !value.is_empty()).cloned();
        let known = known.filter(|value| self.scanner.afford(whole.origin(0), value.len()));
        let Some(operator) = rest.chars().next().filter(|c| "-=+".contains(*c)) else {
            return known.unwrap_or(whole.clone());
        };
        let operand_start = node.end_byte() - rest.len() + 1;
        let pieces = children(node).into_iter().filter(|it| it.start_byte() >= operand_start);
        let operand = Text::joined(&self.words(pieces), " ");
        if operator == '='
            && (known.is_none()
                || (self.scanner.variables.may_be_empty(name) && is_unsafe_value(&operand)))
        {
            self.scanner.assign(&whole.part(name), operand.clone());
        }
        let default_counts = self.scanner.variables.may_be_empty(name)
            && (is_unsafe_value(&operand) || is_relevant(&operand));
        match known {
            Some(value) if operator != '+' && !default_counts => value,
            // The name is kept, since one such as `${FINGERPRINT:-}` marks a pin.
            None if operand.is_empty() => whole.clone(),
            _ => operand,
        }
    }
}
