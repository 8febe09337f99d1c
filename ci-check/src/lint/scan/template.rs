//! Placeholders that something else fills in before a shell sees the text.

use super::text::Text;
use super::{Scanner, is_relevant, pattern, setting};

impl Scanner<'_> {
    /// Replaces `${{ }}`, `{{ }}` and `<< >>` by their value where that is known, else by a variable.
    pub(super) fn without_expressions(&mut self, text: &Text) -> Text {
        if !["{{", "{%", "<<"].iter().any(|start| text.contains(start)) {
            return text.clone();
        }
        let expression =
            pattern!(r"\$?\{\{.*?\}\}|\{%.*?%\}|<<[ #/^]*(parameters|pipeline|matrix)\.[\w. -]*>>");
        text.substituted(expression.find_iter(text).map(|found| found.range()), |range| {
            self.expression(&text.slice(range))
        })
    }

    fn expression(&mut self, expression: &Text) -> Text {
        let inner = expression.trim_matches(|c| "${}<> ".contains(c));
        if inner.starts_with(['%', '#', '/', '^']) {
            return Text::default();
        }
        let literals: Vec<_> = pattern!(r#"'[^']*'|"[^"]*""#)
            .find_iter(expression)
            .map(|found| (found.start(), expression.slice(found.start() + 1..found.end() - 1)))
            .collect();
        let is_tested = |start: usize| {
            pattern!(r"([=!]=|contains\([^)]*|search\(|\bin)\s*$").is_match(
                &expression[expression.floor_char_boundary(start.saturating_sub(80))..start],
            )
        };
        let results: Vec<_> = literals
            .into_iter()
            .filter(|(start, _)| !is_tested(*start))
            .map(|(_, literal)| literal)
            .collect();
        if is_relevant(expression) {
            // Such as Ansible's lookup('pipe', 'ssh-keyscan ' + host).
            results.iter().for_each(|literal| self.captured(literal));
        }
        let name = inner.split([' ', '|']).next().unwrap_or_default();
        let known = self
            .variables
            .get(name.strip_prefix("env.").unwrap_or(name))
            .filter(|value| !value.is_empty() && !value.contains(['\n', '{']))
            .cloned();
        let mut candidates = known.iter().chain(&results);
        let value =
            candidates.find(|value| setting::is_unsafe_value(value)).or(known.as_ref()).cloned();
        value
            .filter(|value| self.afford(expression.origin(0), value.len()))
            .unwrap_or_else(|| placeholder(inner, expression.origin(0)))
    }

    /// Replaces Terraform's `${ }` and `%{ }`, and unescapes the shell's own `$${ }`.
    pub(super) fn without_interpolation(&mut self, text: &Text) -> Text {
        let interpolation = pattern!(r"\$\$\{|%\{[^}\n]*\}|\$\{\s*\w+[.(\[ ][^}\n]*\}");
        text.substituted(interpolation.find_iter(text).map(|found| found.range()), |range| {
            match &text[range.clone()] {
                "$${" => text.slice(range.start + 1..range.end),
                directive if directive.starts_with('%') => Text::default(),
                _ => self.expression(&text.slice(range)),
            }
        })
    }

    pub(super) fn template_file(&mut self, text: &Text) {
        let text = self.without_interpolation(text);
        self.document(&text);
    }

    /// A whole file of unknown kind, inside a template or a string.
    pub(super) fn document(&mut self, text: &Text) {
        if text.trim_start().starts_with("#cloud-config")
            || pattern!(r"(?m)^\s*(runcmd|write_files|steps|tasks|script):\s*$").is_match(text)
        {
            let text = self.without_expressions(text);
            return self.yaml(&text, false);
        }
        let text = self.without_expressions(text);
        self.content(&text);
    }
}

/// Keeps the expression's words, since a name such as `secrets.HOST_FINGERPRINT` marks a pin.
fn placeholder(expression: &str, origin: usize) -> Text {
    let name: String =
        expression.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    Text::made_up(&format!("${{_{name}}}"), origin)
}
