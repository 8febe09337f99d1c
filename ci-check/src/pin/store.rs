//! Where the pins go: stdout, a file, or a secret.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use pinned_ssh::known_hosts::{KnownHosts, forget};

use crate::arguments::pin::Args;
use crate::console::{self, tell};
use crate::files;
use crate::lint::Form;
use crate::outcome::Unusable;

pub fn deliver(args: &Args, form: Form, pins: &str) -> Result<(), Unusable> {
    if let Some(path) = &args.write {
        let hint = "name a file that is new or holds pins, in a writable folder";
        write(args, path, form, pins)
            .map_err(Unusable::cannot(format!("write {}", path.display()), hint))?;
        tell(format_args!("Wrote {}", path.display()));
    }
    if let Some(name) = &args.secret {
        let hint = "install gh, run `gh auth login`, and run this in the repository; or leave out \
                    --secret, and paste what that prints";
        set_secret(name, args.environment.as_deref(), pins)
            .map_err(Unusable::cannot(format!("set the secret {name}"), hint))?;
        tell(format_args!("The secret {name} now holds these pins, and no others."));
    }
    console::print(|out| out.write_all(pins.as_bytes()))
        .map_err(Unusable::cannot("print the pins", "check where stdout goes"))
}

fn write(args: &Args, path: &Path, form: Form, pins: &str) -> io::Result<()> {
    let old = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let text = String::from_utf8_lossy(&old);
    let mut kept = match form {
        Form::Fingerprint | Form::PublicKey => {
            let is_pin = ["SHA256:", "ssh-", "ecdsa-"].iter().any(|it| text.starts_with(it))
                && text.lines().count() == 1;
            (is_pin || text.trim().is_empty())
                .then(Vec::new)
                .ok_or_else(|| io::Error::other("it holds something else"))?
        }
        Form::KnownHosts | Form::SshOptions => {
            KnownHosts::parse(&text).map_err(io::Error::other)?;
            args.hosts.iter().fold(old.clone(), |file, host| forget(&file, &host.endpoint))
        }
    };
    kept.extend(kept.last().filter(|byte| **byte != b'\n').map(|_| b'\n'));
    // Authorities and revocations are not forgotten, and must not pile up.
    let present: HashSet<_> = String::from_utf8_lossy(&kept).lines().map(String::from).collect();
    let new = pins.split_inclusive('\n').filter(|line| !present.contains(line.trim_end()));
    kept.extend(new.flat_map(str::bytes));
    files::rewrite(path, &kept)
}

fn set_secret(name: &str, environment: Option<&str>, pins: &str) -> io::Result<()> {
    let mut gh = Command::new("gh");
    gh.args(["secret", "set"]).args(environment.map(|it| format!("--env={it}"))).args(["--", name]);
    let unstarted = |error| io::Error::other(format!("gh does not start: {error}"));
    let mut gh = gh.stdin(Stdio::piped()).stdout(io::stderr()).spawn().map_err(unstarted)?;
    // An action compares a fingerprint as it is, so a newline would fail every deploy.
    let written = gh.stdin.take().map(|mut stdin| stdin.write_all(pins.trim_end().as_bytes()));
    match gh.wait()? {
        status if status.success() => written.unwrap_or(Ok(())),
        status => Err(io::Error::other(format!("gh has failed ({status})"))),
    }
}
