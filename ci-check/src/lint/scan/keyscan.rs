//! Follows what `ssh-keyscan` prints, to tell a scan that is trusted from one that is compared with
//! a pin.
//!
//! A scan's output travels through pipes as a [`Taint`], through variables as a marker in their
//! value, and through files by their path.

use std::collections::HashMap;
use std::ops::Range;

use super::text::Text;
use super::{Rule, Scanner, pattern};

pub const PROGRAM: &str = "ssh-keyscan";
const KEY_MARKER: char = '\u{1}';
const DIGEST_MARKER: char = '\u{2}';
/// Older scans in the same stream are no longer followed, so a comparison cannot excuse them.
const MOST_FOLLOWED: usize = 16;

/// The scans whose output a stream or a word may hold.
#[derive(Clone, Debug, Default)]
pub struct Taint {
    keys: Vec<usize>,
    /// Of these it holds only the fingerprint, which can be compared but not trusted.
    digests: Vec<usize>,
}

impl Taint {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.digests.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        for (ours, theirs) in [(&mut self.keys, &other.keys), (&mut self.digests, &other.digests)] {
            ours.retain(|scan| !theirs.contains(scan));
            ours.extend(theirs);
            ours.drain(..ours.len().saturating_sub(MOST_FOLLOWED));
        }
    }

    pub fn digested(mut self) -> Self {
        self.digests.append(&mut self.keys);
        self
    }

    pub fn as_value(&self, origin: usize) -> Text {
        let marked = |scans: &[usize], marker| {
            scans.iter().map(|scan| format!("{marker}{scan}{marker}")).collect::<String>()
        };
        let value = marked(&self.keys, KEY_MARKER) + &marked(&self.digests, DIGEST_MARKER);
        Text::made_up(&value, origin)
    }
}

struct Keyscan {
    span: Range<usize>,
    is_kept: bool,
    is_compared: bool,
}

#[derive(Default)]
pub struct Keyscans {
    scans: Vec<Keyscan>,
    files: HashMap<String, Taint>,
}

pub fn names_known_hosts(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    ["known_hosts", "known-hosts", "knownhosts"].iter().any(|name| lower.contains(name))
}

/// Whether a search pattern or a file, by its name or its value, stands for an expected key.
pub fn names_a_pin(text: &str) -> bool {
    pattern!(r"(?i)finger|(^|[^a-z])fpr?s?([^a-z]|$)|expect|(^|[^a-z])pin|trusted|host_?(pub)?key|pub(lic)?_?key|sha256|md5|AAAA[A-Z]\w{8}").is_match(text)
}

/// A checksum line names its file last, after two spaces.
fn file_key(path: &str) -> String {
    let path = path.rsplit("  ").next().unwrap_or(path);
    path.replace(['{', '}'], "").replace("$HOME", "~")
}

impl Keyscans {
    pub fn is_following(&self) -> bool {
        !self.scans.is_empty()
    }

    pub fn start(&mut self, word: &Text) -> Taint {
        self.scans.push(Keyscan { span: word.span(), is_kept: false, is_compared: false });
        Taint { keys: vec![self.scans.len() - 1], digests: Vec::new() }
    }

    /// What a word holds, itself or as the file that it names.
    pub fn taint_of(&self, word: &str) -> Taint {
        if !self.is_following() {
            return Taint::default();
        }
        let mut taint = self.files.get(&file_key(word)).cloned().unwrap_or_default();
        let marked = |marker| {
            let scans = word.split(marker).skip(1).step_by(2).filter_map(|scan| scan.parse().ok());
            scans.filter(|scan| *scan < self.scans.len()).take(MOST_FOLLOWED).collect()
        };
        taint.add(&Taint { keys: marked(KEY_MARKER), digests: marked(DIGEST_MARKER) });
        taint
    }

    pub fn keep(&mut self, taint: &Taint) {
        taint.keys.iter().for_each(|scan| self.scans[*scan].is_kept = true);
    }

    pub fn compare(&mut self, taint: &Taint) {
        for scan in taint.keys.iter().chain(&taint.digests) {
            self.scans[*scan].is_compared = true;
        }
    }

    /// This serves a check that names what it checks in a way that is not followed.
    pub fn compare_latest(&mut self) {
        self.scans.last_mut().into_iter().for_each(|scan| scan.is_compared = true);
    }

    pub fn write(&mut self, path: &str, taint: &Taint) {
        if !taint.is_empty() {
            self.keep(taint);
            self.files.entry(file_key(path)).or_default().add(taint);
        }
    }
}

impl Scanner<'_> {
    /// Ends the scans so far: nothing after this can excuse them.
    pub(super) fn report_keyscans(&mut self) {
        for scan in std::mem::take(&mut self.keyscans).scans {
            if scan.is_kept && !scan.is_compared {
                let message = "what ssh-keyscan finds is kept without being compared with a pin";
                self.report(Rule::KeyscanTrusted, scan.span, message);
            }
        }
    }
}
