//! Keeps text from users and other programs from acting on whatever displays it.

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};

/// Controls, line separators, direction overrides, and characters that have no width.
pub fn is_invisible(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    matches!(category, Control | Format | LineSeparator | ParagraphSeparator)
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

/// Spells out each invisible character, as `\n` or `\u{202e}`. A second pass changes nothing.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

/// Joins `lines`, none of which can start a further line.
pub fn join_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| one_line(line.as_ref())).collect::<Vec<_>>().join("\n")
}

/// Like [`one_line`], for text whose line breaks are our own.
pub fn keeping_lines(text: &str) -> String {
    join_lines(text.split('\n'))
}

/// A word for a command in a hint, safe to paste into a shell.
pub fn quoted(word: &str) -> String {
    match shlex::try_quote(word) {
        Ok(plain) if !word.contains(is_invisible) => plain.into(),
        // Only `$'…'` can spell out what cannot be shown.
        _ => format!("$'{}'", word.as_bytes().escape_ascii()),
    }
}

/// Indented JSON with the exact values. serde_json alone escapes only the controls below a space.
pub fn json(value: &serde_json::Value) -> String {
    let mut text = String::new();
    for c in format!("{value:#}").chars() {
        if c != '\n' && is_invisible(c) {
            text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            text.push(c);
        }
    }
    text
}

/// Reads like `1.5 GiB`.
pub fn size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB")];
    match units.into_iter().find(|(bits, _)| bytes >> bits > 0) {
        Some((bits, unit)) => format!("{:.1} {unit}", bytes as f64 / (1_u64 << bits) as f64),
        None => format!("{} KiB", bytes.div_ceil(1024)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INVISIBLE: &str = "\0\x07\t\n\r\x1b\x7f\u{85}\u{9b}\u{ad}\u{61c}\u{200b}\u{200d}\u{2028}\
                             \u{2029}\u{202e}\u{2066}\u{3164}\u{fe0f}\u{feff}\u{e0041}";

    #[test]
    fn invisible_characters_are_spelled_out_once_and_other_text_is_kept() {
        let shown = one_line(INVISIBLE);
        assert!(shown.chars().all(|c| c.is_ascii_graphic()), "{shown:?}");
        assert_eq!(one_line(&shown), shown);
        assert_eq!(one_line("a\n\u{202e}b"), r"a\n\u{202e}b");
        let ordinary = r#"Zürich 東京 שלום 🙂 "C:\data""#;
        assert_eq!(one_line(ordinary), ordinary);
    }

    #[test]
    fn json_is_safe_on_a_terminal_and_keeps_the_value() {
        let value = serde_json::json!({ INVISIBLE: INVISIBLE });
        let text = json(&value);
        assert!(text.chars().all(|c| matches!(c, '\n' | ' '..='~')), "{text:?}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), value);
    }

    #[test]
    fn a_quoted_word_is_visible_and_a_shell_reads_it_back() {
        for word in ["/srv/my data", "it's\n$(false) \"\\n\" \x1b[31m\u{202e}abc!"] {
            let quoted = quoted(word);
            assert!(!quoted.contains(is_invisible), "{quoted:?}");
            let echo = duct::cmd!("bash", "-c", format!("printf %s {quoted}"));
            assert_eq!(echo.read().unwrap(), word);
        }
    }
}
