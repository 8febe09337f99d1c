//! Programming languages, as far as it takes to tell their comments and strings from their code.

use std::ops::Range;

use regex_lite::Regex;

use super::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Hcl,
    Toml,
    Groovy,
    Ruby,
    Python,
    Php,
    JavaScript,
    Go,
    Rust,
    /// This also stands for the languages that are written like it: Kotlin, C, C#, Swift.
    Java,
    /// This also stands for others whose comments start with `#`: Elixir, R, CMake.
    Perl,
    Nix,
    /// This also stands for others whose comments start with `--`.
    Lua,
    Lisp,
    Xml,
}

impl Language {
    pub fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "tf" | "tofu" | "tfvars" | "hcl" | "nomad" => Self::Hcl,
            "toml" => Self::Toml,
            "groovy" | "gradle" | "pipeline" | "jenkinsfile" => Self::Groovy,
            "rb" | "rake" | "cap" | "thor" | "pp" | "cr" => Self::Ruby,
            "py" | "pyw" | "star" | "bzl" | "bazel" => Self::Python,
            "php" => Self::Php,
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" | "vue" | "svelte"
            | "jsonc" | "json5" | "jsonnet" | "libsonnet" | "cue" | "bicep" | "dart" => {
                Self::JavaScript
            }
            "go" => Self::Go,
            "rs" => Self::Rust,
            "java" | "kt" | "kts" | "scala" | "sbt" | "cs" | "cake" | "fs" | "fsx" | "c" | "h"
            | "cc" | "cpp" | "hpp" | "swift" | "zig" => Self::Java,
            "pl" | "pm" | "ex" | "exs" | "r" | "jl" | "nim" | "cmake" | "coffee" => Self::Perl,
            "nix" => Self::Nix,
            "lua" | "hs" | "sql" | "dhall" => Self::Lua,
            "clj" | "edn" | "bb" | "el" | "lisp" | "scm" => Self::Lisp,
            "xml" | "csproj" | "targets" | "props" | "plist" => Self::Xml,
            _ => return None,
        })
    }

    pub fn of_interpreter(name: &str) -> Option<Self> {
        match name {
            "python" | "uv" => Some(Self::Python),
            "node" | "deno" | "bun" | "zx" | "tsx" => Some(Self::JavaScript),
            "ruby" => Some(Self::Ruby),
            "perl" => Some(Self::Perl),
            "php" | "groovy" | "lua" => Self::of_extension(name),
            _ => None,
        }
    }

    pub fn is_for_deploys(self) -> bool {
        matches!(self, Self::Hcl | Self::Toml | Self::Groovy)
    }

    /// Matches a whole comment, or what opens a string or a heredoc. A character such as `'"'`
    /// counts as a comment.
    fn opening(self) -> &'static Regex {
        match self {
            Self::Hcl | Self::Php => pattern!(
                r#"#.*|//.*|/\*(?s:.*?)(?:\*/|$)|<<[-<]?["']?(?<delimiter>[A-Za-z_]\w*)["']?[ \t]*\n|(?<quote>["'`])"#
            ),
            Self::Ruby | Self::Perl => pattern!(
                r#"\$[#"'`]|#(?:$|[^{\n].*)|(?ms:^=[a-z].*?^=(?:end|cut))|<<[-~]?["']?(?<delimiter>[A-Z_]\w*).*\n|(?<quote>"""|["'`])"#
            ),
            Self::Toml | Self::Python => pattern!(r#"#.*|(?<quote>"""|'{3}|["'])"#),
            Self::Groovy | Self::JavaScript => {
                pattern!(r#"^#!.*|\\.|//.*|/\*(?s:.*?)(?:\*/|$)|(?<quote>"""|'{3}|["'`])"#)
            }
            Self::Go | Self::Java => {
                pattern!(r#"//.*|/\*(?s:.*?)(?:\*/|$)|'\\?.'|(?<quote>"""|["`])"#)
            }
            Self::Rust => {
                pattern!(r##"//.*|/\*(?s:.*?)(?:\*/|$)|'\\?.'|\br(?<hashes>#*)"|(?<quote>")"##)
            }
            Self::Nix => pattern!(r#"#.*|/\*(?s:.*?)(?:\*/|$)|(?<quote>''|")"#),
            Self::Lua => pattern!(r#"--\[\[(?s:.*?)(?:\]\]|$)|--.*|(?<quote>["'])"#),
            Self::Lisp => pattern!(r#";.*|(?<quote>")"#),
            Self::Xml => pattern!(
                r#"<!--(?s:.*?)(?:-->|$)|<(?:description|summary)>[^<]*|=\s*(?<quote>["'])"#
            ),
        }
    }

    /// The comments and strings in order. Each has its whole extent, and a string its body too.
    pub fn tokens(self, text: &str) -> impl Iterator<Item = (Range<usize>, Option<Range<usize>>)> {
        let mut position = 0;
        std::iter::from_fn(move || {
            let found = self.opening().captures_at(text, position)?;
            let opening = found.name("quote").or(found.get(0))?.range();
            let start = opening.end;
            let ends = if let Some(delimiter) = found.name("delimiter") {
                Some(heredoc_end(text, start, delimiter.as_str()))
            } else if let Some(hashes) = found.name("hashes") {
                let closing = format!("\"{}", hashes.as_str());
                let end = text[start..].find(&closing).map_or(text.len(), |length| start + length);
                Some((end, text.len().min(end + closing.len())))
            } else {
                found.name("quote").map(|quote| self.string_end(text, start, quote.as_str()))
            };
            position = ends.map_or(start, |(_, next)| next);
            Some((opening.start..position, ends.map(|(end, _)| start..end)))
        })
    }

    /// Where a string's body ends, and where the code goes on. Quotes inside `${ }` or `#{ }` do
    /// not close it.
    fn string_end(self, text: &str, start: usize, quote: &str) -> (usize, usize) {
        // A stray quote, as in a regular expression, then spoils no more than its line.
        let is_one_line =
            matches!(quote, "\"" | "'") && !matches!(self, Self::Rust | Self::Nix | Self::Xml);
        let sigil = match (self, quote) {
            (Self::Ruby | Self::Perl, "\"") => Some(b'#'),
            (Self::Hcl | Self::Groovy | Self::Nix, "\"") | (Self::JavaScript, "`") => Some(b'$'),
            _ => None,
        };
        let has_escapes = !matches!((self, quote), (Self::Xml, _) | (Self::Go, "`"));
        let (bytes, mut index, mut depth) = (text.as_bytes(), start, 0_usize);
        while let Some(rest) = bytes.get(index..).filter(|rest| !rest.is_empty()) {
            match rest {
                [b'\\', ..] if has_escapes => index += 1,
                [b'\n', ..] if is_one_line => return (index, index),
                [first, b'{', ..] if Some(*first) == sigil => depth += 1,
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
}

fn heredoc_end(text: &str, start: usize, delimiter: &str) -> (usize, usize) {
    let mut end = start;
    for line in text[start..].split_inclusive('\n') {
        // In PHP, the statement goes on after it.
        if line.trim().trim_end_matches([';', ',', ')']) == delimiter {
            return (end, end + line.len());
        }
        end += line.len();
    }
    (end, end)
}
