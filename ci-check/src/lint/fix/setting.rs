//! Mends one finding in a script or a settings file: a lax option, or a keyscan.

use super::advice::Obstacle;
use super::edit::{Edit, line_at};
use super::script::Script;
use crate::lint::report::Finding;
use crate::lint::rule::Rule;
use crate::lint::scan::pattern;

/// `pins` is a command that prints them. Settings have no `script`.
pub fn mend(
    source: &str,
    finding: &Finding,
    script: Option<&Script>,
    pins: &str,
) -> Result<Edit, Obstacle> {
    let at = finding.offset;
    if script.is_some_and(|script| script.may_run_elsewhere(at)) {
        return Err(Obstacle::RunsElsewhere);
    }
    let start = source.floor_char_boundary(at.saturating_sub(200)).max(line_at(source, at).start);
    let is_under_sudo =
        pattern!(r"\bsudo\s[^'\x22]*\b(ssh|scp|rsync)\s").is_match(&source[start..at]);
    if is_under_sudo || script.is_some_and(|it| it.has_host_key_alias) {
        return Err(Obstacle::OwnKnownHosts);
    }
    let edit = match Rule::named(finding.topic.id) {
        Ok(Rule::KeyscanTrusted) => {
            let scan = script.and_then(|it| it.keyscan_at(at)).ok_or(Obstacle::TangledKeyscan)?;
            // What writes to a pipe that nobody reads fails, and under `pipefail` so does the job.
            let drained = format!("(cat >/dev/null; {pins})");
            Some(Edit::replace(scan.call, if scan.reads_a_pipe { &drained } else { pins }))
        }
        Ok(Rule::StrictOff | Rule::AcceptNew | Rule::AnsibleOff) => switched_on(source, at),
        Ok(Rule::KnownHostsDiscarded) => with_known_hosts(source, at),
        _ => None,
    };
    edit.ok_or(Obstacle::NoRecipe)
}

/// The option stays, with the strict value: that also overrides a lax one in a config. A variable
/// goes with its default, since any caller could set it.
fn switched_on(source: &str, at: usize) -> Option<Edit> {
    let setting = pattern!(
        r#"(?i)^["']?(?:(?<ssh>StrictHostKeyChecking)|(?:ansible_)?(?:ssh_|paramiko_|libssh_)?host_key_checking)\\?["']?(?:[ \t]*[=:]|\\?[ \t])[ \t]*\\?["']?(?<value>\$\{\w+:?-[\w-]+\}|(?:no|off|false|accept-new|0|n|f)\b)"#
    );
    let found = setting.captures(&source[at..])?;
    let value = found.name("value")?;
    let strict = match value.as_str() {
        _ if found.name("ssh").is_some() => "yes",
        "False" => "True",
        "0" => "1",
        "no" => "yes",
        _ => "true",
    };
    Some(Edit::replace(at + value.start()..at + value.end(), strict))
}

/// Takes the option out where that leaves a whole command, and else names the usual file.
fn with_known_hosts(source: &str, at: usize) -> Option<Edit> {
    let option = pattern!(r"(?i)^UserKnownHostsFile[ \t=]+(/dev/null|none)\b");
    let value = option.captures(&source[at..])?.get(1)?;
    let (line, end) = (line_at(source, at), at + value.end());
    let before = &source[source.floor_char_boundary(at.saturating_sub(200)).max(line.start)..at];
    let without_option = || {
        let flag = pattern!(r#"[ \t]+-o[ \t]*(["']?)$"#).captures(before)?;
        let rest = source[end..line.end].strip_prefix(&flag[1])?;
        let start = at - flag[0].len();
        match source[line.start..start].trim() {
            "" => (rest.trim() == "\\").then(|| line.clone()),
            // It would be all of a setting's value, which may then mean something else.
            lead if lead.ends_with([':', '=', '-']) => None,
            _ => Some(start..line.end - rest.len()),
        }
    };
    Some(match without_option() {
        Some(range) => Edit::replace(range, ""),
        None => Edit::replace(at + value.start()..end, "~/.ssh/known_hosts"),
    })
}
