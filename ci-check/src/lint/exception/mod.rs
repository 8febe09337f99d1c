//! The three ways to let a finding stand: a comment, the config and the baseline.

mod baseline;
mod comment;
mod config;
mod inline;
mod stored;

pub use self::baseline::Baseline;
pub use self::config::Config;
pub use self::inline::{Policy, apply};
use self::stored::Stored;
use super::file::{BASELINE, CONFIG};
use super::report::{Finding, Hit};
use super::repository::Repository;
use super::rule::FORBIDDEN;
use crate::outcome::Unusable;

/// A finding for the config and for the baseline, if there is one.
pub fn forbid_files(repository: &Repository) -> Result<Vec<Finding>, Unusable> {
    let mut findings = Vec::new();
    for name in [BASELINE, CONFIG] {
        if let Some(Stored { file, text }) = Stored::read(repository, name)? {
            let message = format!("{name} is not honoured, since exceptions are forbidden");
            let hit = Hit { topic: FORBIDDEN, span: 0..0, message };
            findings.extend(Finding::all_in(&file, &text, vec![hit]));
        }
    }
    Ok(findings)
}
