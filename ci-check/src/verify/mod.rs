//! `ci-check verify`: one handshake with each host, all at once.

mod input;
mod key_file;
mod mangled;
mod report;
mod write;

use std::time::Duration;

use futures_util::future::join_all;
use pinned_ssh::known_hosts::KnownHosts;
use pinned_ssh::ssh::{Credentials, Dialer, Hop, Jump};
use ssh_key::PublicKey;

use crate::arguments::verify::{Args, Destination};
use crate::outcome::{Outcome, Unusable};
use input::Hosts;
use report::{Check, Report};

pub fn run(args: &Args) -> Result<Outcome, Unusable> {
    let pins = input::pins(args)?;
    let hosts = input::hosts(args, &pins)?;
    let outputs = write::Outputs::claim(args)?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Unusable::cannot("start", "check the limit on open files: ulimit -n"))?;
    let checked = runtime.block_on(check_all(args, &pins, &hosts));
    // A name lookup cannot be cancelled, and waiting for it would break the deadline.
    runtime.shutdown_background();

    let (checks, jump_key) = checked?;
    let report = Report::new(checks, args.min_reachable);
    if let Some(outputs) = outputs.filter(|_| report.passed()) {
        outputs.write(&pins, &report.verified(), hosts.jump.as_ref().zip(jump_key.as_ref()))?;
    }
    report
        .print(args.format)
        .map_err(Unusable::cannot("print the verdicts", "check where stdout leads"))?;
    Ok(if report.passed() { Outcome::Passed } else { Outcome::Failed })
}

/// Also returns the key that the jump host proved.
async fn check_all(
    args: &Args,
    pins: &KnownHosts,
    hosts: &Hosts,
) -> Result<(Vec<Check>, Option<PublicKey>), Unusable> {
    let dialer = Dialer::new(pins, Duration::from_secs(args.timeout));
    let credentials = match args.login() {
        Some(identity) => Some(dialer.load(&identity).await.map_err(|failure| {
            args.identity.as_deref().and_then(key_file::why_mangled).unwrap_or(Unusable::new(
                failure,
                "fix the key, or leave out --identity and --agent to check host keys only",
            ))
        })?),
        None => None,
    };
    if let (Some(path), Some(_)) = (&args.identity, &args.write_ssh_config) {
        key_file::require_usable_by_ssh(path)?;
    }
    let jump = match (&hosts.jump, &credentials) {
        (Some(Destination { user: Some(user), endpoint }), Some(credentials)) => {
            let hop = Hop { endpoint: endpoint.clone(), user: user.clone() };
            dialer.jump(&hop, credentials).await.map(Some)
        }
        _ => Ok(None),
    };
    Ok(match jump {
        Ok(jump) => {
            let check = |target| check(&dialer, target, credentials.as_ref(), jump.as_ref());
            let checks = join_all(hosts.targets.iter().map(check)).await;
            let session = jump.as_ref().map(|jump| &*jump.session);
            if let Some(session) = session {
                session.close().await;
            }
            (checks, session.map(|session| session.host_key().clone()))
        }
        Err(error) => {
            let cut_off = |target: &Destination| Check {
                target: target.clone(),
                logs_in: true,
                result: Err(error.clone()),
            };
            (hosts.targets.iter().map(cut_off).collect(), None)
        }
    })
}

/// One connection and no retry: sshd penalises each one that does not log in.
async fn check(
    dialer: &Dialer<'_>,
    target: &Destination,
    credentials: Option<&Credentials>,
    jump: Option<&Jump>,
) -> Check {
    let login = target.user.as_deref().zip(credentials);
    let result = dialer.dial(&target.endpoint, login, jump).await;
    if let Ok(session) = &result {
        session.close().await;
    }
    Check {
        target: target.clone(),
        logs_in: login.is_some(),
        result: result.map(|session| session.host_key().clone()),
    }
}
