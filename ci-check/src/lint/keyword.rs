//! A quick search for the words without which a rule cannot match.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, Match, MatchKind, packed};
use regex::bytes::{Regex, RegexBuilder};

/// It is found in any letter case, however it is quoted, escaped, spaced or hyphenated.
#[derive(Clone, Copy)]
pub struct Keyword {
    letters: &'static str,
    pattern: Option<&'static str>,
}

impl Keyword {
    pub const fn new(letters: &'static str) -> Self {
        Self { letters, pattern: None }
    }

    /// For letters that also occur by chance, as `plink` does in `uplink`: the text must match too.
    pub const fn as_in(self, pattern: &'static str) -> Self {
        Self { pattern: Some(pattern), ..self }
    }

    /// A text as keywords are looked for in it.
    pub fn letters_of(text: &str) -> String {
        String::from_utf8_lossy(&squeezed(text.as_bytes())).into_owned()
    }
}

/// aho-corasick's SIMD search is fast only for so many keywords at a time. Several passes of it
/// beat one pass of an automaton, which also takes longer to build.
const KEYWORDS_PER_PASS: usize = 24;

/// Finds the leftmost keyword in squeezed text.
type Search = Box<dyn Fn(&[u8]) -> Option<Match> + Send + Sync>;

pub struct Keywords(Vec<Pass>);

struct Pass {
    search: Search,
    /// Each has its squeezed letters, and its compiled pattern once that has been needed.
    keywords: Vec<(Keyword, Vec<u8>, OnceLock<Regex>)>,
}

impl Keywords {
    pub fn new(keywords: impl Iterator<Item = Keyword>) -> Self {
        let mut all: Vec<_> =
            keywords.map(|it| (it, squeezed(it.letters.as_bytes()), OnceLock::new())).collect();
        // Keywords that start alike cause fewer false alarms in one pass.
        all.sort_by(|a, b| a.1.cmp(&b.1));
        Self(all.chunks(KEYWORDS_PER_PASS).map(|it| Pass::new(it.into())).collect())
    }

    pub fn are_in(&self, text: &[u8]) -> bool {
        let letters = squeezed(text);
        self.0.iter().any(|pass| pass.finds_any(&letters, text))
    }
}

impl Pass {
    fn new(keywords: Vec<(Keyword, Vec<u8>, OnceLock<Regex>)>) -> Self {
        let letters = || keywords.iter().map(|(_, letters, _)| letters);
        let search: Search = match packed::Searcher::new(letters()) {
            Some(searcher) => Box::new(move |text| searcher.find(text)),
            // This processor lacks the instructions.
            None => {
                let automaton =
                    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(letters());
                let automaton = automaton.expect("the keywords are few and short");
                Box::new(move |text| automaton.find(text))
            }
        };
        Self { search, keywords }
    }

    fn finds_any(&self, mut rest: &[u8], text: &[u8]) -> bool {
        let mut is_refuted = [false; KEYWORDS_PER_PASS];
        while let Some(found) = (self.search)(rest) {
            // Other keywords may start here too, or inside this one.
            for ((keyword, letters, regex), is_refuted) in self.keywords.iter().zip(&mut is_refuted)
            {
                if !*is_refuted && rest[found.start()..].starts_with(letters) {
                    if keyword
                        .pattern
                        .is_none_or(|it| regex.get_or_init(|| compile(it)).is_match(text))
                    {
                        return true;
                    }
                    *is_refuted = true;
                }
            }
            rest = &rest[found.start() + 1..];
        }
        false
    }
}

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern)
        .unicode(false)
        .multi_line(true)
        .crlf(true)
        .build()
        .expect("a constant pattern")
}

/// The text in lower case, without quotes, backslashes and whatever separates words.
fn squeezed(text: &[u8]) -> Vec<u8> {
    const KEPT: [u8; 256] = {
        let (mut kept, mut byte) = ([0; 256], b'!');
        while byte < u8::MAX {
            if !matches!(byte, b'"' | b'\'' | b'\\' | b'_' | b'-') {
                kept[byte as usize] = byte.to_ascii_lowercase();
            }
            byte += 1;
        }
        kept
    };
    // Every byte of a repository passes through here, so the loop has no branch.
    let (mut letters, mut length) = (vec![0; text.len()], 0);
    for byte in text {
        let letter = KEPT[usize::from(*byte)];
        letters[length] = letter;
        length += usize::from(letter != 0);
    }
    letters.truncate(length);
    letters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refuted_keyword_hides_none_that_overlaps_it() {
        // The longer list takes several passes.
        for filler in [0, 200] {
            let own = [
                Keyword::new("fab").as_in("never"),
                Keyword::new("fabric").as_in("import"),
                Keyword::new("about hosts"),
            ];
            let keywords =
                Keywords::new(vec![Keyword::new("dummy"); filler].into_iter().chain(own));
            let are_in = |text: &str| keywords.are_in(text.as_bytes());
            assert!(are_in("fab; import FAB_ric") && are_in("fab-out 'hosts'"), "{filler}");
            assert!(!are_in("fabric, fab and hosts") && !are_in(""), "{filler}");
        }
    }
}
