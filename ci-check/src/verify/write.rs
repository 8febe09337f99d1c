//! The known_hosts and ssh config that later steps use.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path};

use pinned_ssh::known_hosts::KnownHosts;

use super::report::Verified;
use crate::arguments::verify::{Args, Destination};
use crate::console::tell;
use crate::outcome::Unusable;
use crate::{files, home};

/// This marks a file as ours to replace.
const HEADER: &str = "# Written by ci-check verify.\n";
/// The jump host needs an alias, since it may differ from a target by its port alone.
const JUMP_ALIAS: &str = "ci-check-jump";

pub struct Outputs<'a> {
    known_hosts: &'a Path,
    /// The path, and the settings for all hosts.
    ssh_config: Option<(&'a Path, String)>,
}

impl<'a> Outputs<'a> {
    /// Finds what would stop the writing before any host is contacted.
    pub fn claim(args: &'a Args) -> Result<Option<Self>, Unusable> {
        let Some(known_hosts) = args.write_known_hosts.as_deref() else {
            return Ok(None);
        };
        require_ours(known_hosts)?;
        let mut ssh_config = None;
        if let Some(path) = args.write_ssh_config.as_deref() {
            if path::absolute(path).ok() == path::absolute(known_hosts).ok() {
                let problem = "the pins and the ssh config would share one file";
                return Err(Unusable::new(problem, "give each its own path"));
            }
            require_ours(path)?;
            ssh_config = Some((path, strict_settings(known_hosts, args)?));
        }
        Ok(Some(Self { known_hosts, ssh_config }))
    }

    pub fn write(
        &self,
        pins: &KnownHosts,
        verified: &[Verified],
        jump: Option<Verified>,
    ) -> Result<(), Unusable> {
        let hosts = verified.iter().chain(&jump);
        let lines = hosts.map(|(host, key)| pins.lines_for(&host.endpoint, key));
        let lines = lines.collect::<Result<String, _>>().map_err(cannot_write(self.known_hosts))?;
        replace(self.known_hosts, &lines).map_err(cannot_write(self.known_hosts))?;
        if let Some((path, settings)) = &self.ssh_config {
            replace(path, &(routes(verified, jump) + settings)).map_err(cannot_write(path))?;
            warn_if_unread(path);
        }
        Ok(())
    }
}

/// A container job sets `$HOME` to a folder that ssh does not look in.
fn warn_if_unread(config: &Path) {
    let Some(read) = home::of_ssh().map(|home| home.join(".ssh/config")) else { return };
    if config.ends_with(".ssh/config") && config.canonicalize().ok() != read.canonicalize().ok() {
        tell(format_args!(
            "warning: ssh reads {}, in the home that /etc/passwd names, whatever $HOME is",
            read.display()
        ));
        tell(format_args!("hint: write the config there, or run: ssh -F {}", config.display()));
    }
}

fn routes(targets: &[Verified], jump: Option<Verified>) -> String {
    let block = |name: &str, host: &Destination| {
        let user = host.user.as_ref().map(|user| format!("  User {user}\n")).unwrap_or_default();
        // Unlike `Host`, `Match` ignores letter case.
        format!("Match originalhost {name}\n  Port {}\n{user}", host.endpoint.port)
    };
    let mut config = String::new();
    if let Some((jump, _)) = jump {
        config += &block(JUMP_ALIAS, jump);
        config += &format!("  HostName {}\n", jump.endpoint.host);
    }
    for (target, _) in targets {
        config += &block(&target.endpoint.host, target);
        if jump.is_some() {
            config += &format!("  ProxyJump {JUMP_ALIAS}\n");
        }
    }
    config
}

fn strict_settings(known_hosts: &Path, args: &Args) -> Result<String, Unusable> {
    let mut settings = format!(
        "Host *
  StrictHostKeyChecking yes
  UserKnownHostsFile {}
  GlobalKnownHostsFile /dev/null
  IgnoreUnknown KnownHostsCommand
  KnownHostsCommand none
  UpdateHostKeys no
  VerifyHostKeyDNS no
  CheckHostIP no
  NoHostAuthenticationForLocalhost no
",
        config_path(known_hosts)?
    );
    // Without a proven key, the deploy may log in with a password.
    if args.login().is_some() {
        settings += "  BatchMode yes\n";
    }
    if let Some(identity) = &args.identity {
        settings += &format!("  IdentityFile {}\n  IdentitiesOnly yes\n", config_path(identity)?);
    }
    Ok(settings)
}

fn config_path(path: &Path) -> Result<String, Unusable> {
    let absolute = path::absolute(path).ok();
    let is_special = |c: char| c.is_control() || "\"\\".contains(c);
    match absolute.as_deref().and_then(Path::to_str) {
        Some(text) if !text.contains("${") && !text.contains(is_special) => {
            Ok(format!("\"{}\"", text.replace('%', "%%")))
        }
        _ => Err(Unusable::new(
            format!("an ssh config cannot refer to {}", path.display()),
            "choose a path without double quotes, backslashes, control characters or ${",
        )),
    }
}

fn require_ours(path: &Path) -> Result<(), Unusable> {
    let mut start = Vec::new();
    let is_ours = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Ok(metadata) if !metadata.is_file() => Ok(false),
        _ => File::open(path)
            .and_then(|file| file.take(HEADER.len() as u64).read_to_end(&mut start))
            .map(|length| length == 0 || start == HEADER.as_bytes()),
    };
    if is_ours.map_err(cannot_write(path))? {
        return Ok(());
    }
    Err(Unusable::new(
        format!("{} exists, and ci-check did not write it", path.display()),
        "choose another path, or remove that file first",
    ))
}

fn replace(path: &Path, body: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    files::write_private(path, format!("{HEADER}{body}").as_bytes())
}

fn cannot_write<E: Display>(path: &Path) -> impl FnOnce(E) -> Unusable {
    Unusable::cannot(format!("write {}", path.display()), "choose a path in a writable folder")
}
