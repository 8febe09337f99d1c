//! The hosts field of a known_hosts line: patterns, or one hashed name.

use ring::{hmac, rand};
use ssh_key::known_hosts::HostPatterns;

#[derive(Clone, Debug)]
pub(super) enum Hosts {
    /// They are in lower case, and a leading `!` negates.
    Patterns(Vec<String>),
    Hashed {
        salt: Vec<u8>,
        hash: [u8; 20],
    },
}

impl Hosts {
    pub(super) fn parse(field: &str) -> Option<Self> {
        if !field.starts_with('|') {
            let patterns = field.split(',').filter(|pattern| !pattern.is_empty());
            return Some(Self::Patterns(patterns.map(str::to_ascii_lowercase).collect()));
        }
        match field.parse() {
            Ok(HostPatterns::HashedName { salt, hash }) if salt.len() == hash.len() => {
                Some(Self::Hashed { salt, hash })
            }
            _ => None,
        }
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        match self {
            Self::Hashed { salt, hash } => {
                let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
                hmac::verify(&key, name.as_bytes(), hash).is_ok()
            }
            Self::Patterns(patterns) => {
                let mut vetoes = patterns.iter().filter_map(|it| it.strip_prefix('!'));
                patterns.iter().any(|it| !it.starts_with('!') && glob(it, name))
                    && !vetoes.any(|veto| glob(veto, name))
            }
        }
    }
}

/// Only `*` and `?` are special: glob crates would read `[host]:port` as a character class.
fn glob(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
    let (mut p, mut n) = (0, 0);
    let mut last_star = None;
    while n < name.len() {
        match (pattern.get(p), last_star) {
            (Some(b'*'), _) => {
                p += 1;
                last_star = Some((p, n));
            }
            (Some(&c), _) if c == b'?' || c == name[n] => (p, n) = (p + 1, n + 1),
            (_, Some((after_star, start))) => {
                (p, n) = (after_star, start + 1);
                last_star = Some((p, n));
            }
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&c| c == b'*')
}

pub(super) fn hashed(name: &str) -> ssh_key::Result<String> {
    let salt: [u8; 20] =
        rand::generate(&rand::SystemRandom::new()).map_err(|_| ssh_key::Error::Crypto)?.expose();
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt);
    let tag = hmac::sign(&key, name.as_bytes());
    let hash = tag.as_ref().try_into().map_err(|_| ssh_key::Error::Crypto)?;
    Ok(HostPatterns::HashedName { salt: salt.into(), hash }.to_string())
}
