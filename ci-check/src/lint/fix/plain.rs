//! Mends what lies beside the workflows: shell scripts, Makefiles, and settings.

use std::collections::BTreeSet;

use super::advice::Obstacle;
use super::edit::line_at;
use super::hosts::Hosts;
use super::script::Script;
use super::secret::{self, HOST_KEYS};
use super::variables::Variables;
use super::{Mending, Source, setting};
use crate::lint::report::Finding;
use crate::lint::scan::text::Text;
use crate::lint::scan::{Kind, pattern};

/// A Makefile's recipes, read as one script. Its other lines are blanked, and offsets hold.
fn recipes(text: &Text) -> Text {
    let blank = |part: Text| Text::made_up(" ", part.origin(0));
    let text = text.with_lines_joined();
    let text = text.replacing_matches(pattern!(r"(?m)^[^\t\n].*$|^\t[@+-]+"), blank);
    text.replacing_matches(pattern!(r"\$\$"), |dollars| dollars.slice(0..1))
}

fn script<'s>(source: &'s str, kind: Kind) -> Option<Script<'s>> {
    match kind {
        Kind::Shell => Script::parse(source, &Text::of_file(source)),
        Kind::Makefile => Script::parse(source, &recipes(&Text::of_file(source))),
        _ => None,
    }
}

pub fn mend(source: &Source, findings: &[Finding]) -> Mending {
    let Source { text, kind, .. } = source;
    let script = script(text, *kind);
    let pins = format!("echo {}", secret::required(HOST_KEYS));
    let pins = if *kind == Kind::Makefile { pins.replace('$', "$$") } else { pins };
    Mending::of(findings, |finding| {
        let line = &text[line_at(text, finding.offset)];
        let script = match kind {
            Kind::Makefile if !line.starts_with(['\t', ' ']) => None,
            Kind::Shell | Kind::Makefile => Some(script.as_ref().ok_or(Obstacle::NoRecipe)?),
            Kind::Settings => None,
            // Most of a playbook runs on the hosts, but these variables govern Ansible's own ssh.
            Kind::Yaml if pattern!(r#"^[\s"']*ansible_\w+["']?:"#).is_match(line) => None,
            _ => return Err(Obstacle::NoRecipe),
        };
        Ok(vec![setting::mend(text, finding, script, &pins)?])
    })
}

/// The hosts that the file names, before its scans are replaced.
pub fn hosts(source: &Source) -> BTreeSet<String> {
    let (text, mut hosts, mut variables) = (&source.before, Hosts::default(), Variables::default());
    if source.kind == Kind::Makefile {
        let assignments = pattern!(r"(?m)^(?:export )?(\w+)[ \t]*[:?]?=(.*)$").captures_iter(text);
        assignments.for_each(|it| variables.set(&it[1], &it[2]));
    }
    script(text, source.kind).inspect(|it| hosts.read_statements(&it.statements(), &mut variables));
    hosts.read_config(text, &variables);
    hosts.all()
}
