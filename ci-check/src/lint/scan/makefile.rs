//! Makefiles and justfiles: variables, and recipes that a shell runs.

use super::text::Text;
use super::{Scanner, pattern};

/// This is deep enough for variables that name variables, and stops any that name themselves.
const MOST_EXPANSIONS: usize = 4;

fn assignment(line: &Text) -> Option<(Text, Text)> {
    let sides = pattern!(
        r"^(?:[^\t=#][^=#]*:\s+|[ ]*)(?:(?:export|override)\s+)*([\w.-]+)\s*[:?+!]*=\s*([^#]*)"
    );
    line.pairs_of(sides).next().map(|(name, value)| (name, value.part(value.trim_end())))
}

impl Scanner<'_> {
    pub(super) fn makefile(&mut self, text: &Text) {
        let lines: Vec<_> = text.with_lines_joined().each_line().collect();
        // A recipe sees variables that are set below it too.
        for (name, value) in lines.iter().filter_map(assignment) {
            self.variables.set(&name, value);
        }
        self.unsafe_assignments(text);
        // The lines of one recipe, or of one `define`.
        let mut block: Vec<Text> = Vec::new();
        let mut is_defining = false;
        for line in &lines {
            let first = line.split_whitespace().next().unwrap_or("#");
            if first.starts_with('#')
                || matches!(first, "ifeq" | "ifneq" | "ifdef" | "ifndef" | "else" | "endif")
                    && !line.starts_with('\t')
            {
                continue;
            }
            is_defining &= first != "endef";
            let assigned = assignment(line).filter(|(_, value)| {
                !is_defining
                    && (!line.starts_with(' ') || !value.contains(' ') || value.starts_with('-'))
            });
            if assigned.is_none() && (is_defining || line.starts_with([' ', '\t'])) {
                let command = line.part(line.trim_start_matches([' ', '\t', '@', '-', '+']));
                block.push(self.expanded(&command));
                continue;
            }
            self.recipe(&std::mem::take(&mut block));
            is_defining = first == "define";
            if let Some((name, value)) = assigned {
                let value = self.expanded(&value);
                self.named_setting(&name, &value);
                self.scoped(|scanner| scanner.fragment(&value));
            } else if let Some((_, command)) = line.split_once(';') {
                block.push(self.expanded(&line.part(command.trim_start_matches([' ', '@']))));
            }
        }
        self.recipe(&block);
    }

    fn recipe(&mut self, lines: &[Text]) {
        let script = self.without_expressions(&Text::joined(lines, "\n"));
        self.content(&script);
    }

    fn expanded(&mut self, text: &Text) -> Text {
        let mut text = text.clone();
        for _ in 0..MOST_EXPANSIONS {
            text = text.replacing_matches(pattern!(r"\$\$|\$[({][\w.-]+[)}]"), |found| {
                let Some(name) = found.get(2..found.len() - 1) else { return found };
                let (origin, value) = (found.origin(0), self.variables.get(name).cloned());
                let value = value.filter(|value| self.afford(origin, value.len()));
                value.unwrap_or_else(|| Text::made_up(&format!("${{{name}}}"), origin))
            });
        }
        let text = text.replacing_matches(pattern!(r"\$\((?:or|if) [^\n]*?,([\w/-]+)\)"), |call| {
            call.part(call[..call.len() - 1].rsplit(',').next().unwrap_or_default())
        });
        text.replacing("$$", "$")
            .replacing("$(shell ", "$(")
            .replacing("$(info ", "$(echo ")
            .replacing("$(call ", "$(")
    }
}
