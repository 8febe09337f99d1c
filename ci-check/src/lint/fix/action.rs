//! Gives a marketplace action its pin, in the way that the table of actions says.

use std::collections::BTreeSet;

use super::advice::Obstacle;
use super::edit::Edit;
use super::job::{Job, Need};
use super::secret::{self, HOST_KEYS};
use super::variables::Variables;
use super::{hosts, layout};
use crate::lint::scan::actions::{self, Form, Pinning};
use crate::lint::scan::pattern;
use crate::lint::scan::text::Text;
use crate::lint::scan::tree::{Item, is_null};
use crate::lint::scan::unlisted::is_host_input;

const PROXY: &str = "proxy_";

fn inputs(step: &Item) -> impl Iterator<Item = (&Text, &Text)> {
    let entries = step.entries_at("with").chain(step.entries_at("env"));
    entries.filter_map(|(name, value)| Some((name, value.text().filter(|it| !is_null(it))?)))
}

/// The host as it is written, and as an argument of `ci-check pin`.
fn host<'s>(
    step: &'s Item,
    prefix: &str,
    variables: &Variables,
) -> Option<(&'s Text, Option<String>)> {
    let input = |is_it: fn(&str) -> bool| {
        let mut own = inputs(step).filter(|(name, _)| name.starts_with(PROXY) != prefix.is_empty());
        own.find(|(name, _)| is_it(name)).map(|(_, value)| value)
    };
    let written = input(is_host_input)?;
    let port = input(|name| pattern!(r"(?i)(^|[_-])port$").is_match(name));
    let (host, port) = (variables.filled_in(written), port.map(|it| variables.filled_in(it)));
    let address = pattern!(r"^(?:ssh://)?([^:/]+)(?::(\d+))?([:/].*)?$").captures(&host);
    let endpoint = address.and_then(|it| {
        hosts::endpoint(&it[1], it.get(2).map(|it| it.as_str()).or(port.as_deref()))
    });
    Some((written, endpoint))
}

/// `PROD_HOST_FINGERPRINT` for `${PROD_HOST}`, so that each host has a secret of its own.
fn secret_name(endpoint: &str, suffix: &str) -> String {
    // Two ports of one address may be two machines, and so may `api-eu.example` and `api.eu.example`.
    let host = endpoint.to_ascii_uppercase().replace('-', "__");
    let parts: Vec<_> = host.split(['$', '{', '}', '.', ':']).filter(|it| !it.is_empty()).collect();
    let name = format!("{}_{suffix}", parts.join("_"));
    let is_forbidden =
        name.starts_with("GITHUB_") || name.starts_with(|c: char| c.is_ascii_digit());
    if is_forbidden { format!("HOST_{name}") } else { name }
}

/// An action ignores an input that it does not have yet. A branch or a commit counts as recent.
fn is_too_old(uses: &str, since: [u32; 3]) -> bool {
    let version = pattern!(r"@v?(\d{1,4})(?:\.(\d+))?(?:\.(\d+))?\s*$").captures(uses);
    version.is_some_and(|it| {
        [1, 2, 3].map(|at| it.get(at).and_then(|it| it.as_str().parse().ok()).unwrap_or(u32::MAX))
            < since
    })
}

pub fn mend(source: &str, job: &mut Job, index: usize) -> Result<Vec<Edit>, Obstacle> {
    let step = &job.steps[index];
    let (uses, name) = actions::callee(step).ok_or(Obstacle::NoRecipe)?;
    let pinning = actions::pinning(&name).ok_or(Obstacle::TakesNoPin)?;
    let Pinning { holder, input, form, since, unless } = pinning;
    if is_too_old(uses, since) {
        return Err(Obstacle::OldAction(format!("{name}@v{}.{}.{}", since[0], since[1], since[2])));
    }
    let is_given = |wanted: &str| inputs(step).any(|(name, _)| name.eq_ignore_ascii_case(wanted));
    if unless.iter().any(|it| is_given(it)) {
        return Err(Obstacle::TakesNoPin);
    }
    // Some actions read `with` and `env` alike.
    let holder =
        if step.get("with").is_none() && step.get("env").is_some() && form == Form::SshOptions {
            "env"
        } else {
            holder
        };
    let variables = job.variables(step);
    let (mut edits, mut needs) = (Vec::new(), Vec::new());
    let has_proxy = form == Form::Fingerprint && host(step, PROXY, &variables).is_some();
    for prefix in [""].into_iter().chain(has_proxy.then_some(PROXY)) {
        let input = format!("{prefix}{input}");
        if has_proxy && is_given(&input) {
            continue;
        }
        let (written, endpoint) = host(step, prefix, &variables).unzip();
        let endpoint = endpoint.flatten();
        let cases = endpoint.iter().flat_map(|it| variables.cases_of(it));
        let hosts: BTreeSet<_> = cases.filter_map(|it| hosts::with_port(&it)).collect();
        let value = match form {
            Form::SshOptions => {
                job.further_hosts.extend(hosts);
                needs.push(Need::KnownHosts);
                "-o StrictHostKeyChecking=yes".into()
            }
            Form::KnownHosts => {
                needs.push(Need::Secret(job.secret(HOST_KEYS, None), hosts));
                secret::never_empty(HOST_KEYS)
            }
            Form::Fingerprint | Form::PublicKey => {
                let is_one = hosts.len() == 1
                    && written.is_some_and(|it| !it.contains("matrix.") && !it.contains("&&"));
                let endpoint = endpoint.filter(|_| is_one).ok_or(Obstacle::SeveralHosts)?;
                let secret = secret_name(
                    &endpoint,
                    if form == Form::PublicKey { "PUBLIC_KEY" } else { "FINGERPRINT" },
                );
                needs.push(Need::Secret(job.secret(&secret, Some(name.clone())), hosts));
                secret::never_empty(&secret)
            }
        };
        let edit = layout::set_entry(source, step, (holder, usize::MAX), &input, &value);
        edits.push(edit.ok_or_else(|| Obstacle::OwnInput(format!("{input}: {value}")))?);
    }
    needs.into_iter().for_each(|need| job.need(index, need));
    Ok(edits)
}
