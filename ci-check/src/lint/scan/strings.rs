//! Languages that hold scripts in their strings and heredocs: HCL, Groovy, TOML and Ruby.

use super::text::Text;
use super::{Scanner, is_relevant, pattern};

/// Where a string's body ends, and where the code goes on. Quotes inside `${ }` do not close it.
fn string_end(text: &str, start: usize, quote: &str) -> (usize, usize) {
    let (bytes, mut index, mut depth) = (text.as_bytes(), start, 0_usize);
    while let Some(rest) = bytes.get(index..).filter(|rest| !rest.is_empty()) {
        match rest {
            [b'\\', ..] => index += 1,
            [b'\n', ..] if quote.len() == 1 => return (index, index),
            [b'$', b'{', ..] if quote == "\"" => depth += 1,
            [b'}', ..] => depth = depth.saturating_sub(1),
            _ if depth == 0 && rest.starts_with(quote.as_bytes()) => {
                return (index, index + quote.len());
            }
            _ => {}
        }
        index += 1;
    }
    (text.len(), text.len())
}

fn heredoc_end(text: &str, start: usize, delimiter: &str) -> (usize, usize) {
    let mut end = start;
    for line in text[start..].split_inclusive('\n') {
        if line.trim() == delimiter {
            return (end, end + line.len());
        }
        end += line.len();
    }
    (end, end)
}

impl Scanner<'_> {
    pub(super) fn strings(&mut self, text: &Text) {
        let opening = pattern!(
            r#"(?s)#[^\n]*|//[^\n]*|/\*.*?(\*/|$)|<<[-~]?(?<delimiter>[A-Za-z_]\w*)[ \t]*\n|"""|'''|"|'"#
        );
        for found in pattern!(r#"variable\s+"(\w+)"\s*\{[^}]*?default\s*=\s*"([\w/-]*)""#)
            .captures_iter(text)
        {
            self.variables.set(&format!("var.{}", &found[1]), text.part(&found[2]));
        }
        // The short strings of one list or one command, such as ["-o", "Name=value"].
        let mut list: Vec<Text> = Vec::new();
        let mut position = 0;
        while let Some((found, whole)) = opening
            .captures_at(text, position)
            .and_then(|found| found.get(0).map(|whole| (found, whole)))
        {
            let code = text.slice(position..whole.start());
            if !code.chars().all(|c| c.is_whitespace() || c == ',') {
                self.arguments(&std::mem::take(&mut list));
                self.code(&code);
            }
            position = whole.end();
            let (end, next) = match (found.name("delimiter"), whole.as_str()) {
                (Some(delimiter), _) => heredoc_end(text, position, delimiter.as_str()),
                (None, quote) if quote.starts_with(['"', '\'']) => {
                    string_end(text, position, quote)
                }
                _ => continue,
            };
            let body = text.slice(position..end);
            position = next;
            let lead = code.part(code.rsplit('\n').next().unwrap_or_default());
            if pattern!(r"(?i)(description|regex\w*|pattern|contains\(.*|message|comment|summary|\becho|\berror|\bprintln|\bputs|\bstage)\W*$").is_match(&lead) {
                continue;
            }
            if let Some(name) =
                pattern!(r"(\w+)\s*(=>?|:)\s*$").captures(&lead).and_then(|found| found.get(1))
            {
                self.named_setting(&lead.slice(name.range()), &body);
            }
            let body = if whole.as_str().starts_with('<') {
                body
            } else {
                body.with_lines_joined().with_c_escapes()
            };
            if is_relevant(&body) || self.keyscans.is_following() {
                let body = self.without_interpolation(&body.replacing("\\$", "$"));
                self.document(&body);
            }
            list.extend(Some(body).filter(|body| !body.contains(char::is_whitespace)));
        }
        self.arguments(&list);
        self.code(&text.after(position));
    }

    fn code(&mut self, code: &Text) {
        if is_relevant(code) {
            self.inline_settings(code);
            self.phrases(code);
        }
    }
}
