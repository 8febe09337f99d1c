//! `ci-check verify`: one handshake with each host, all at once.

mod input;
mod key_file;
mod mangled;
mod report;
mod write;

use std::time::Duration;

use futures_util::future::join_all;
use pinned_ssh::known_hosts::KnownHosts;
use pinned_ssh::ssh::Dialer;
use ssh_key::PublicKey;

use crate::arguments::verify::{Args, Destination};
use crate::outcome::{Outcome, Unusable};
use input::Hosts;
use report::{Check, Report};

pub fn run(args: &Args) -> Result<Outcome, Unusable> {
    let pins = input::pins(args)?;
    let hosts = input::hosts(args, &pins)?;
    let outputs = write::Outputs::claim(args)?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(Unusable::cannot("start", "check the limit on open files: ulimit -n"))?;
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
            let hint = "fix the key, or leave out --identity and --agent to check host keys only";
            let mangled = args.identity.as_deref().and_then(key_file::why_mangled);
            mangled.unwrap_or(Unusable::new(failure, hint))
        })?),
        None => None,
    };
    if let (Some(path), Some(_)) = (&args.identity, &args.write_ssh_config) {
        key_file::require_usable_by_ssh(path)?;
    }
    let jump = match (&hosts.jump, &credentials) {
        (Some(Destination { user: Some(user), endpoint }), Some(credentials)) => {
            dialer.jump(endpoint, (user, credentials)).await.map(Some)
        }
        _ => Ok(None),
    };
    // One connection and no retry: sshd penalises each one that does not log in.
    let check = async |target: &Destination| {
        let login = target.user.as_deref().zip(credentials.as_ref());
        let result = async {
            let jump = jump.as_ref().map_err(Clone::clone)?;
            let session = dialer.dial(&target.endpoint, login, jump.as_ref()).await?;
            session.close().await;
            Ok(session.host_key().clone())
        };
        Check { target: target.clone(), logs_in: login.is_some(), result: result.await }
    };
    let checks = join_all(hosts.targets.iter().map(&check)).await;
    let Ok(Some(jump)) = jump else { return Ok((checks, None)) };
    jump.session.close().await;
    Ok((checks, Some(jump.session.host_key().clone())))
}
