//! Says what went wrong with a secret on its way into CI. Nothing here quotes the secret.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use pinned_ssh::known_hosts::KnownHosts;
use regex_lite::Regex;

/// Why the value is of no use, and what to do about it.
pub type Cause = (&'static str, &'static str);

const PASTE_AGAIN: &str = "store it again from its file, as in: gh secret set NAME < FILE";

/// Explains a value that did not give any pin.
pub fn pins(text: &str) -> Option<Cause> {
    let holds_pins = |text: &str| KnownHosts::parse(text).is_ok_and(|pins| !pins.is_empty());
    let is_commented_out = holds_pins(text.trim().trim_start_matches('#'));
    if text.trim().starts_with('#')
        && text.contains(" AAAA")
        && !text.trim().contains(['\n', '\r'])
        && !is_commented_out
        && !text.contains("\\n")
    {
        return Some((
            "its line breaks were lost, so the keys have become part of a comment",
            PASTE_AGAIN,
        ));
    }
    if is_path(text) {
        return Some((
            "it is the path of a file, not the pins themselves",
            "give the path to --known-hosts, as in: --known-hosts \"$HOST_KEYS\"; GitLab's \
             variables of type File hold a path",
        ));
    }
    any_secret(text, holds_pins)
}

/// Explains a file that did not give a login key.
pub fn private_key(text: &str) -> Option<Cause> {
    let is_key = |text: &str| {
        let text = text.trim();
        text.starts_with("-----BEGIN ") && text.ends_with("-----") && text.contains('\n')
    };
    let text = text.trim();
    if is_path(text) {
        return Some((
            "it holds the path of a file, not the key itself",
            "give that path to --identity",
        ));
    }
    any_secret(text, is_key).or(if !text.starts_with("-----BEGIN ") {
        // How every OpenSSH private key begins, in base64.
        text.starts_with("b3BlbnNzaC1rZXktdjE")
            .then_some(("its BEGIN and END lines are missing", PASTE_AGAIN))
    } else if !text.contains("-----END ") {
        Some(("it is cut short before its END line", PASTE_AGAIN))
    } else {
        (!text.contains('\n')).then_some(("its line breaks were lost", PASTE_AGAIN))
    })
}

fn is_path(text: &str) -> bool {
    let text = text.trim();
    let looks_like_one = ["/", "./", "~/"].iter().any(|start| text.starts_with(start));
    !text.contains('\n') && (Path::new(text).is_file() || (looks_like_one && !text.contains(' ')))
}

/// `is_whole` tells whether a guess at the original is right.
fn any_secret(text: &str, is_whole: impl Fn(&str) -> bool) -> Option<Cause> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let matches = |pattern| Regex::new(pattern).is_ok_and(|it| it.is_match(text));
    let packed: String = text.split_whitespace().collect();
    let decoded = STANDARD_NO_PAD.decode(packed.trim_end_matches('=')).unwrap_or_default();
    let unquoted = text.trim_matches(['"', '\'']);
    let unescaped = unquoted.replace("\\r", "").replace("\\n", "\n");
    Some(if is_whole(&String::from_utf8_lossy(&decoded)) {
        (
            "it is encoded as base64, and must be decoded first",
            "decode it with `base64 --decode`, or store it as plain text",
        )
    } else if matches(r"^(\$\{\{.*\}\}|\$\(?\{?[\w.]+\}?\)?|%\w+%)$") {
        (
            "it is the name of a variable that was never filled in",
            "check that the secret exists, and that this job is given it",
        )
    } else if matches(r"^(\*{3,}|\[MASKED\]|<sensitive>|\(sensitive value\))$") {
        ("it is the mask that a log shows in place of a secret", PASTE_AGAIN)
    } else if text.contains("\\n") && is_whole(&unescaped) {
        (
            "a literal \\n stands where a line break belongs",
            "store it as plain text; Terraform prints that with `terraform output -raw NAME`",
        )
    } else if unquoted != text && is_whole(unquoted) {
        (
            "it is wrapped in quotes",
            "store it without them; Terraform prints that with `terraform output -raw NAME`",
        )
    } else if text.starts_with("<<EOT") {
        (
            "it is wrapped in Terraform's <<EOT and EOT",
            "store what `terraform output -raw NAME` prints",
        )
    } else if matches(r#"^[\[{]\s*""#) {
        (
            "it is JSON, not plain lines",
            "store the lines themselves, as `jq -r '.[]'` prints them from a list",
        )
    } else if ["%0A", "%20"].iter().any(|it| text.contains(it))
        && is_whole(&percent_encoding::percent_decode_str(text).decode_utf8_lossy())
    {
        ("it is percent-encoded", PASTE_AGAIN)
    } else {
        return None;
    })
}
