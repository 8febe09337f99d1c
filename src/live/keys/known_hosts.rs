//! The known_hosts files that the user's ssh config names for a host.

use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use pinned_ssh::known_hosts::{Endpoint, KnownHosts, fingerprint, forget, new_line};
use ssh_key::PublicKey;
use swarmctl_core::config::Ssh;
use swarmctl_core::problem::{Cause, Problem, hint, listed, quoted, shell};

use crate::files;
use crate::report::console;

const MOST_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Files {
    /// The list is never empty. New pins go into the first.
    paths: Vec<PathBuf>,
    /// The file that `RevokedHostKeys` names.
    revoked: Option<PathBuf>,
    hashes_names: bool,
}

fn read_if_present(path: &Path) -> Result<String, Problem> {
    let bytes = files::if_present(files::read_up_to(path, MOST_BYTES))
        .map_err(files::problem("read", path))?;
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
}

fn line_for(host: &Endpoint, key: &PublicKey, is_hashed: bool) -> io::Result<String> {
    new_line(host, key, is_hashed).map_err(|error| io::Error::other(error.to_string()))
}

fn add_lines(pins: &mut KnownHosts, path: &Path, text: &str) -> Result<(), Problem> {
    pins.add_usable_lines(text).map_err(|error| {
        Cause::HostKey.problem(
            format!("a revocation in {} cannot be read: {error}", path.display()),
            "correct or delete that line; swarmctl reads lists of keys, and not the binary KRL \
             format",
        )
    })
}

impl Files {
    /// Where the config throws the user's pins away, swarmctl keeps a file of its own.
    pub fn new(
        mut user: Vec<PathBuf>,
        global: Vec<PathBuf>,
        revoked: Option<PathBuf>,
        hashes_names: bool,
    ) -> Result<Self, Problem> {
        user.retain(|path| path != Path::new("/dev/null"));
        if user.is_empty() {
            user.push(files::state_home()?.join("known_hosts"));
        }
        Ok(Self { paths: [user, global].concat(), revoked, hashes_names })
    }

    pub fn first(&self) -> &Path {
        &self.paths[0]
    }

    pub fn load(&self) -> Result<KnownHosts, Problem> {
        let mut pins = KnownHosts::default();
        for path in &self.paths {
            add_lines(&mut pins, path, &read_if_present(path)?)?;
        }
        if let Some(path) = &self.revoked {
            let keys = files::read_up_to(path, MOST_BYTES).map_err(files::problem("read", path))?;
            let keys = String::from_utf8_lossy(&keys);
            let lines =
                keys.trim_start_matches('\u{feff}').lines().map(str::trim).map(|key| match key {
                    _ if key.is_empty() || key.starts_with('#') => "\n".to_owned(),
                    _ => format!("@revoked * {key}\n"),
                });
            add_lines(&mut pins, path, &lines.collect::<String>())?;
        }
        Ok(pins)
    }

    /// Leaves exactly `keys` pinned for the host, and says whether that changed anything. Each file
    /// is written in one step, so ssh never finds the host without a key.
    pub fn replace(&self, host: &Endpoint, keys: &[PublicKey]) -> Result<bool, Problem> {
        let sorted = |keys: &[PublicKey]| keys.iter().map(fingerprint).collect::<BTreeSet<_>>();
        if sorted(&self.load()?.keys_for(host)) == sorted(keys) {
            return Ok(false);
        }
        let first = self.first();
        self.rewrite(first, host, keys).map_err(files::problem("write", first))?;
        for path in self.paths.iter().filter(|path| *path != first && path.exists()) {
            let rewritten = self.rewrite(path, host, &[]).map_err(files::problem("write", path));
            if let Err(problem) = rewritten {
                console::warn(format!(
                    "{}, so it still trusts the old key of {host}; remove that line",
                    problem.message
                ));
            }
        }
        Ok(true)
    }

    fn rewrite(&self, path: &Path, host: &Endpoint, keys: &[PublicKey]) -> io::Result<()> {
        let before = files::if_present(files::read_up_to(path, MOST_BYTES))?.unwrap_or_default();
        let mut after = forget(&before, host);
        let hashed_lines = |file: &[u8]| {
            file.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"|")).count()
        };
        // The new lines are hashed if those that they replace were.
        let is_hashed = if after == before {
            self.hashes_names
        } else {
            hashed_lines(&after) < hashed_lines(&before)
        };
        for key in keys {
            after.extend(after.last().filter(|last| **last != b'\n').map(|_| b'\n'));
            after.extend(line_for(host, key, is_hashed)?.bytes());
        }
        if after == before {
            return Ok(());
        }
        if !path.exists() {
            files::create_private_dir(path.parent().unwrap_or(path))?;
        }
        files::replace(path, after, 0o600)
    }

    /// Adds a line to the first file, and says whether one was needed.
    pub fn pin(&self, host: &Endpoint, key: &PublicKey) -> Result<bool, Problem> {
        if is_trusted(&self.load()?, host, key) {
            return Ok(false);
        }
        self.paths.iter().try_for_each(|path| refuse_other_key(path, host))?;

        let (mut pins, path) = (self.load()?, self.first());
        let line = line_for(host, key, self.hashes_names).map_err(files::problem("write", path))?;
        add_lines(&mut pins, path, &line)?;
        if !is_trusted(&pins, host, key) {
            return Err(Cause::HostKey.problem(
                format!("the key {} is revoked for {host}", fingerprint(key)),
                "give the host a new key, and trust that one",
            ));
        }
        let text = read_if_present(path)?;
        let line_break = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        let append = || {
            files::create_private_dir(path.parent().unwrap_or(path))?;
            let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
            file.write_all(format!("{line_break}{line}").as_bytes())
        };
        append().map(|()| true).map_err(files::problem("write", path))
    }
}

fn is_trusted(pins: &KnownHosts, host: &Endpoint, key: &PublicKey) -> bool {
    pins.keys_for(host).iter().any(|it| it.key_data() == key.key_data())
}

/// A new line beside an old one would leave the old key trusted.
fn refuse_other_key(path: &Path, host: &Endpoint) -> Result<(), Problem> {
    let mut pins = KnownHosts::default();
    add_lines(&mut pins, path, &read_if_present(path)?)?;
    let others = pins.keys_for(host);
    // The lines for port 22 only stand in for another port, and may be another machine's.
    let are_borrowed = host.port != Ssh::PORT
        && others == pins.keys_for(&Endpoint { port: Ssh::PORT, ..host.clone() });
    if others.is_empty() || are_borrowed {
        return Ok(());
    }
    let (name, file) = (host.known_hosts_name(), path.display().to_string());
    Err(Cause::HostKey.problem(
        format!("{file} pins another key for {name}: {}", listed(others.iter().map(fingerprint))),
        hint!(
            "if that key is out of use, remove it, and run this again: {}",
            shell!("ssh-keygen -R {} -f {}", quoted(&name), quoted(&file))
        ),
    ))
}
