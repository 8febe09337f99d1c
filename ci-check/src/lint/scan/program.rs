//! Programs, from Terraform to Python: the scripts in their strings, and the switches in their
//! code.

use std::ops::Range;

use super::keyscan::{self, names_known_hosts};
use super::language::Language;
use super::names::program;
use super::text::Text;
use super::{Scanner, is_relevant, pattern};

/// How far around a string its purpose is looked for.
const NEAR_BYTES: usize = 200;

/// One string, or several that are joined into one.
struct Literal {
    body: Text,
    /// It runs from the first opening quote to the last closing one.
    extent: Range<usize>,
    /// Only commas lie between it and the string before, as in `["-o", "Name=value"]`.
    continues_list: bool,
}

/// A program in three parts.
#[derive(Default)]
struct Parts {
    literals: Vec<Literal>,
    /// The code without its comments and strings.
    code: Text,
    /// The code with the strings that are a single name or value, as in `set("Name", "value")`.
    outline: Text,
}

impl Parts {
    fn of(text: &Text, language: Language) -> Self {
        let (mut parts, mut done, mut gap) = (Self::default(), 0, Text::default());
        for (extent, body) in language.tokens(text) {
            gap.append_range(text, done..extent.start);
            done = extent.end;
            let Some(body) = body.map(|body| text.slice(body)) else { continue };
            parts.code.append(&gap);
            parts.code.push("\n", text.origin(extent.start));
            parts.outline.append(&gap);
            if body.contains(|c: char| c.is_whitespace() || c == '=') {
                parts.outline.push("\"…\"", text.origin(extent.start));
            } else {
                parts.outline.append_range(text, extent.clone());
            }
            let is_heredoc = text[extent.clone()].starts_with('<');
            let body = if is_heredoc { body } else { body.with_lines_joined().with_c_escapes() };
            parts.add(language, &std::mem::take(&mut gap), body, extent);
        }
        gap.append(&text.after(done));
        parts.code.append(&gap);
        parts.outline.append(&gap);
        parts
    }

    fn add(&mut self, language: Language, gap: &Text, body: Text, extent: Range<usize>) {
        let between = gap.trim().trim_end_matches(['f', 'r', '\\']).trim_end();
        let continues_list = matches!(between, "" | ",");
        let is_join = |end: Option<char>| matches!(end, Some('+' | '.'));
        let is_concatenated = (language == Language::Python && between.is_empty())
            || (is_join(between.chars().next())
                && is_join(between.chars().last())
                && !between.contains([';', ',', '=']));
        match self.literals.last_mut().filter(|_| is_concatenated) {
            Some(last) => {
                if between.contains(char::is_alphanumeric) {
                    last.body.push("${_}", gap.origin(0));
                }
                last.body.append(&body);
                last.extent.end = extent.end;
            }
            None => self.literals.push(Literal { body, extent, continues_list }),
        }
    }
}

fn is_assertion(line: &str) -> bool {
    pattern!(
        r"^\W*((self|this|t)(\.|->))?(?i:assert|refute|expect\(|require\.[a-z]+\()|\.(should|must_)"
    )
    .is_match(line)
}

/// Whether a string is only printed, searched for or compared, to judge by the code around it.
fn is_talk(language: Language, text: &str, extent: &Range<usize>) -> bool {
    let before =
        &text[text.floor_char_boundary(extent.start.saturating_sub(NEAR_BYTES))..extent.start];
    let before = before
        .trim_end_matches(['r', 'f', 'b', 'u'])
        .strip_suffix(['(', ' ', '\n', '='])
        .map_or(before, |rest| &before[..=rest.len()]);
    let after = rest_of_line(text, extent.end);
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_docstring = language == Language::Python
        && line.trim().is_empty()
        && !before.trim_end().ends_with(['(', '[', ',', '=', '+', '\\']);
    let names_prose = pattern!(
        r#"(?i)(description|regex\w*|pattern|message|msg|comment|summary|help|hint|usage|title|doc)["']?[ \t]*(=>?|:|!?\()?\s*$"#
    );
    let searches = pattern!(
        r"([=!]=|contains\(.*|(?i:\b(includes?\??|match\w*|search|compile|test|find|index_?of|(starts|ends)_?with\??|has_?prefix|which|lookpath|grep))\(?)\s*$"
    );
    let reports = pattern!(
        r"(\b(raise|throw|panic|fail|abort|die|warn|error|stage|describe|context|it)!?|(Error|Exception)(\.new|f)?|\b(?i:log|logger|logging|console)(\.|->|::)\w+!?)[ \t]*(\(\s*)?$"
    );
    let prints = pattern!(
        r"(^|[^.\w]|\b(out|err|fmt|STDOUT|STDERR)\.)(?i:e?print(ln|f)?!?|puts|echo)[ \t]*(\(\s*)?$"
    );
    is_docstring
        || is_assertion(line)
        || [names_prose, searches, reports].iter().any(|it| it.is_match(before))
        || (prints.is_match(before) && !after.contains("file="))
        || pattern!(r"^\s*([=!]=|(not )?in\b)").is_match(after)
}

fn rest_of_line(text: &str, start: usize) -> &str {
    text[start..text.floor_char_boundary(start + NEAR_BYTES)].split('\n').next().unwrap_or_default()
}

impl Scanner<'_> {
    pub(super) fn program(&mut self, text: &Text, language: Language) {
        let Parts { literals, mut code, outline } = Parts::of(text, language);
        self.library_defaults(&outline, language);
        if language == Language::Hcl {
            self.terraform_connections(&outline);
            let defaults = pattern!(r#"variable\s+"(\w+)"\s*\{[^}]*?default\s*=\s*"([\w/-]*)""#);
            for (name, value) in text.pairs_of(defaults) {
                self.variables.set(&format!("var.{}", &*name), value);
            }
        }
        if !is_relevant(text) {
            return;
        }
        self.unsafe_assignments(&outline);
        self.answered_prompts(text);
        let is_worth_reading = |line: &Text| is_relevant(line) && !is_assertion(line);
        for line in outline.each_line().filter(is_worth_reading) {
            self.settings_in_code(&line);
            self.switches(&line);
        }
        // Options outside quotes, as in Ruby's %w[ ] or between XML's tags.
        if language == Language::Xml {
            code = code.replacing(">", "\n").replacing("<", "\n");
        }
        code.each_line().filter(is_worth_reading).for_each(|line| self.loosely(&line));
        self.literals(text, language, literals);
    }

    fn literals(&mut self, text: &Text, language: Language, literals: Vec<Literal>) {
        // Where a scan's output goes is not followed through code.
        let trusts_scans = !language.is_for_deploys()
            && names_known_hosts(text)
            && !text.to_ascii_lowercase().contains("fingerprint");
        let (mut list, mut list_start) = (Vec::new(), 0..0);
        let end_list = |scanner: &mut Self, list: &mut Vec<Text>, start: &Range<usize>| {
            if list.iter().any(|word| is_relevant(word)) && !is_talk(language, text, start) {
                scanner.arguments(list);
            }
            list.clear();
        };
        for Literal { body, extent, continues_list } in literals {
            if !continues_list {
                end_list(self, &mut list, &list_start);
                list_start = extent.clone();
            }
            if !(is_relevant(&body) || self.keyscans.is_following()) {
                list.extend(Some(body).filter(|body| !body.contains(char::is_whitespace)));
                continue;
            }
            if is_talk(language, text, &extent)
                || (continues_list && is_talk(language, text, &list_start) && list.is_empty())
            {
                continue;
            }
            let body = self.filled_in(&body, language, &text.part(rest_of_line(text, extent.end)));
            self.document(&body);
            if body.starts_with('{') {
                self.inline_settings(&body);
            }
            let first = body.part(body.split(' ').next().unwrap_or_default());
            if trusts_scans && program(&first) == keyscan::PROGRAM && !body.contains(['>', '|']) {
                let output = self.keyscans.start(&first);
                self.keyscans.keep(&output);
            }
            list.extend(Some(body).filter(|body| !body.contains(char::is_whitespace)));
        }
        end_list(self, &mut list, &list_start);
    }

    /// Replaces what the language puts into a string, by its default where that is unsafe.
    fn filled_in(&mut self, body: &Text, language: Language, code_after: &Text) -> Text {
        let mut body = body.replacing("\\$", "$");
        if let Some(slot) = pattern!(r"=(%s|\{\}|$)").captures(&body).and_then(|found| found.get(1))
            && code_after.trim_start().starts_with(['+', '.', '%', ','])
        {
            let value = self
                .expression(&code_after.part(code_after.trim_matches(|c| " +.%,;()".contains(c))));
            body = body.substituted(std::iter::once(slot.range()), |_| value.clone());
        }
        let own = match language {
            Language::Ruby | Language::Perl => pattern!(r"#\{[^}\n]*\}"),
            Language::Python => pattern!(r"\$?\{\w[^{}\n]*\}"),
            _ => return self.without_interpolation(&body),
        };
        body.replacing_matches(own, |it| {
            if it.starts_with('$') { it } else { self.expression(&it.after(1)) }
        })
    }
}
