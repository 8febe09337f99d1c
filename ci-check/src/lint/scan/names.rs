//! What the name of a command, a variable, a path or a YAML key tells about it.

use std::ops::Deref;

use super::pattern;

const PRINTS: &str = "log logger say echo print puts msg message info note notice warn warning err \
                      error die fail fatal abort debug usage hint ok pass success throw";
const SEARCHES: &str =
    "grep assert refute contains forbid forbidden banned pattern regex needle reject require";
const TOOLS: &str = ": printf egrep fgrep rg ag ack awk jq test [ findstr";
const PROSE_KEYS: &str = "id if on unless until equal help doc docs fix text displayname \
                          search_string";
const PROSE_ENDINGS: &str = "name description desc title label summary message msg body comment \
                             note notes prompt reason regex regexp pattern when insertafter \
                             insertbefore";

pub fn is_among(words: &str, word: &str) -> bool {
    // Most words are nowhere in the list, which a search for the text shows far sooner.
    words.contains(word) && words.split(' ').any(|it| it == word)
}

/// The words of a line that could each be the name of a file or a target.
pub fn names_in(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).filter(|it| !it.is_empty())
}

pub fn program(word: &str) -> &str {
    word.rsplit(['/', '\\']).next().unwrap_or(word).trim_end_matches(".exe")
}

/// The command proper, past `sudo`, `timeout 5`, `xargs -0` and the like.
pub fn unwrapped<Word: Deref<Target = str>>(mut words: &[Word]) -> &[Word] {
    while let [first, rest @ ..] = words
        && let wrapper @ ("sudo" | "command" | "exec" | "env" | "time" | "timeout" | "nohup"
        | "xargs" | "busybox") = program(first)
    {
        words = rest;
        while let [word, rest @ ..] = words {
            words = match (wrapper, &**word) {
                ("sudo", "-u" | "-g") | ("env", "-u") | ("timeout", "-s" | "-k") => {
                    rest.get(1..).unwrap_or_default()
                }
                (_, word) if word.starts_with('-') || word.contains('=') => rest,
                (_, word) if word.starts_with(|c: char| c.is_ascii_digit()) => rest,
                ("timeout", word) if word.trim_start_matches('"').starts_with('$') => rest,
                _ => break,
            };
        }
    }
    words
}

fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split(['_', ':', '.', '-']).filter(|part| !part.is_empty())
}

pub fn starts_sentence(name: &str) -> bool {
    name.strip_prefix(|c: char| c.is_ascii_uppercase()).is_some_and(|rest| {
        rest.trim_end_matches([':', ',']).chars().all(|c| c.is_ascii_lowercase() || c == '\'')
    })
}

/// Whether a command of this name seems only to print, search or test its arguments.
pub fn is_inert(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    is_among(TOOLS, name)
        || name == "gh"
        || parts(&lower).any(|part| is_among(PRINTS, part) || is_among(SEARCHES, part))
        || ["write-host", "write-output", "write-verbose", "select-string", "expect_", "check_"]
            .iter()
            .any(|start| lower.starts_with(start))
        || starts_sentence(name)
}

/// Whether a variable of this name seems only to be printed or searched for.
pub fn is_inert_variable(name: &str) -> bool {
    is_inert(&name.to_ascii_lowercase())
}

/// Whether an inert name is only a guess: `gh` and `check_host.sh` may well run ssh.
pub fn may_run_ssh(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let denies = |part| matches!(part, "no" | "not" | "absent" | "lacks" | "without");
    !(is_among(TOOLS, name)
        || starts_sentence(name)
        || lower.starts_with("write-")
        || lower == "select-string"
        || parts(&lower).all(|part| is_among(PRINTS, part))
        || parts(&lower).any(|part| is_among(SEARCHES, part) || denies(part)))
}

/// Whether a person, and no program, reads what is written to this path.
pub fn is_for_reading(path: &str) -> bool {
    let path = path.to_lowercase();
    // Not all of /dev: /dev/shm holds ordinary files.
    pattern!(r"^(/dev/(null|zero|stdout|stderr|console|kmsg|tty\w*|(fd|pts)/.*)|nul:?|\$null)$")
        .is_match(&path)
        || path.parse::<u8>().is_ok()
        || path.contains("step_summary")
        || [".md", ".log"].iter().any(|end| path.ends_with(end))
}

/// Whether the value of a YAML key with this name is for people to read.
pub fn is_prose(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let last = key.rsplit(['_', '.', '-']).next().unwrap_or_default();
    is_among(PROSE_KEYS, &key) || key.starts_with("pattern") || is_among(PROSE_ENDINGS, last)
}
