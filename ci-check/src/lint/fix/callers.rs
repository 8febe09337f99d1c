//! Which commands end up running a script, a Make target or Ansible that has been mended.

use std::collections::{BTreeSet, HashMap};

use super::edit::line_at;
use super::{Source, is_for_ansible};
use crate::lint::scan::names::{is_among, names_in};
use crate::lint::scan::{Kind, pattern};

/// Scripts that call each other more deeply than this are not followed.
const MOST_LEVELS: usize = 8;
const ONLY_HANDLE_FILES: &str =
    ".PHONY: chmod shellcheck shfmt cat cp scp rsync echo ls test [ git";

/// What a line must hold to run something: a word, and `make` or `npm` too if that word is a
/// target.
type Call = (String, bool);

/// The hosts that each call connects to.
#[derive(Default)]
pub struct Callers(HashMap<Call, BTreeSet<String>>);

/// A script, or one rule or variable of a Makefile.
struct Unit<'s> {
    call: Call,
    body: &'s str,
}

fn units<'s>(source: &Source, text: &'s str) -> Vec<Unit<'s>> {
    if source.kind == Kind::PackageJson {
        let scripts = pattern!(r#""([\w.:-]+)"\s*:\s*"(.*)""#).captures_iter(text);
        let unit = |it: regex_lite::Captures<'s>| {
            Some(Unit { call: (it[1].into(), true), body: it.get(2)?.as_str() })
        };
        return scripts.filter_map(unit).collect();
    }
    if source.kind != Kind::Makefile {
        let name = source.file.path.file_name().unwrap_or_default().to_string_lossy();
        let name = if is_for_ansible(source) { "ansible-playbook".into() } else { name.into() };
        return vec![Unit { call: (name, false), body: text }];
    }
    let heads = pattern!(r"(?m)^(?:export )?(\w[\w.-]*)[ \t]*[:?+]*[:=]").captures_iter(text);
    let heads: Vec<_> = heads.filter_map(|it| it.get(1)).collect();
    let ends = heads.iter().skip(1).map(|it| line_at(text, it.start()).start).chain([text.len()]);
    let unit = |(head, end): (&regex_lite::Match, usize)| Unit {
        call: (head.as_str().into(), true),
        body: &text[head.end()..end],
    };
    // A bare `make` runs the first target.
    let first =
        pattern!(r"(?m)^(\w[\w.-]*)[ \t]*:(?:[^=]|$)").captures(text).and_then(|it| it.get(1));
    let default = first.map(|it| Unit { call: (String::new(), true), body: it.as_str() });
    heads.iter().zip(ends).map(unit).chain(default).collect()
}

/// The names of the files that are sent to a server or put in an image, and so run there.
pub fn shipped<'s>(sources: impl Iterator<Item = &'s Source<'s>>) -> BTreeSet<String> {
    let ships = pattern!(
        r"(?m)(?:^\s*(?:COPY|ADD|ENTRYPOINT|CMD|source:)|\b(?:ssh|scp|rsync|docker (?:run|exec|cp)))\s[^\n;&]*"
    );
    let commands =
        sources.flat_map(|it| ships.find_iter(&it.text).map(move |found| (it, found.as_str())));
    let others = |(source, command): (&'s Source, &'s str)| {
        names_in(command).filter(|it| !source.file.path.ends_with(it))
    };
    commands.flat_map(others).map(String::from).collect()
}

impl Callers {
    pub fn of(sources: &[Source]) -> Self {
        let mut callers = Self::default();
        for source in sources.iter().filter(|it| it.is_changed()) {
            let before: BTreeSet<_> =
                units(source, &source.before).iter().map(|it| it.body).collect();
            for unit in
                units(source, &source.text).into_iter().filter(|it| !before.contains(it.body))
            {
                callers.0.entry(unit.call).or_default().extend(source.hosts.clone());
            }
        }
        let scripts = sources
            .iter()
            .filter(|it| matches!(it.kind, Kind::Shell | Kind::Makefile | Kind::PackageJson));
        let units: Vec<_> = scripts.flat_map(|it| units(it, &it.text)).collect();
        for _ in 0..MOST_LEVELS {
            let known = callers.0.len();
            for Unit { call, body } in &units {
                if let Some(hosts) = callers.reached_from(body, call.1) {
                    callers.0.entry(call.clone()).or_default().extend(hosts);
                }
            }
            if callers.0.len() == known {
                break;
            }
        }
        callers
    }

    /// The hosts that the script connects to through what has been mended, if it runs any of that.
    pub fn reached_from(&self, script: &str, is_in_makefile: bool) -> Option<BTreeSet<String>> {
        let mut reached = None;
        let commands = script.split(['\n', ';', '&', '|']).filter(|command| {
            let name = command.split_whitespace().next().unwrap_or_default();
            !is_among(ONLY_HANDLE_FILES, name) && !name.starts_with('#')
        });
        for command in commands.filter(|it| !self.0.is_empty() && !it.contains("--syntax-check")) {
            let runs_make = is_in_makefile
                || names_in(command).any(|word| is_among("make npm yarn pnpm", word));
            let calls =
                names_in(command).flat_map(|it| [(it.into(), false), (it.into(), runs_make)]);
            let mut operands = command.split_whitespace().filter(|it| !it.starts_with('-'));
            let implied = match (operands.next(), operands.next()) {
                (Some("make"), None) => Some((String::new(), true)),
                (Some("ansible"), Some(_)) => Some(("ansible-playbook".into(), false)),
                _ => None,
            };
            for hosts in calls.chain(implied).filter_map(|call| self.0.get(&call)) {
                reached.get_or_insert_with(BTreeSet::new).extend(hosts.clone());
            }
        }
        reached
    }
}
