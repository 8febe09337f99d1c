//! Keeps tokens and private keys out of text that other programs give us to show or store.

use std::sync::{LazyLock, Mutex, PoisonError};

use regex_lite::Regex;

const MASK: &str = "[redacted]";

static KNOWN: Mutex<Vec<String>> = Mutex::new(Vec::new());

static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"SWM(TKN|KEY)-[\w+/=-]+",
        r"\b(gh[pousr]_|github_pat_)\w+",
        r"(?s)-----BEGIN[A-Z ]* PRIVATE KEY-----.*?(-----END[A-Z ]* PRIVATE KEY-----|$)",
    ];
    Regex::new(&shapes.join("|")).expect("the patterns are constant")
});

/// Registers a secret that has no recognisable shape.
pub fn remember(secret: &str) {
    if !secret.is_empty() {
        KNOWN.lock().unwrap_or_else(PoisonError::into_inner).push(secret.to_owned());
    }
}

pub fn redact(text: &str) -> String {
    let known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.iter().fold(SHAPES.replace_all(text, MASK).into_owned(), |text, secret| {
        text.replace(secret, MASK)
    })
}

/// An error with its causes, redacted.
pub fn describe(error: &dyn std::error::Error) -> String {
    let mut causes: Vec<String> = Vec::new();
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        // Some libraries append a backtrace, and most repeat their cause.
        let line = cause.to_string().lines().next().unwrap_or_default().to_owned();
        if !causes.iter().any(|earlier| earlier.contains(&line)) {
            causes.push(line);
        }
    }
    redact(&causes.join(": "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_tokens_and_keys_even_when_cut_short() {
        remember("https://chat.example/hook/abc");
        let text = "join SWMTKN-1-ab-cd as ghp_xyz to https://chat.example/hook/abc\n-----BEGIN \
                    OPENSSH PRIVATE KEY-----\nb3Bl";
        assert_eq!(redact(text), "join [redacted] as [redacted] to [redacted]\n[redacted]");
    }
}
