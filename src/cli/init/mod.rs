//! `init`: a swarmctl.toml from the swarm, Terraform's state and the repository.

mod checkout;
mod destination;
mod doubts;
mod draft;
mod login;
mod members;
mod swarm;

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use swarmctl_core::problem::{Cause, Problem, hint, listed, quoted, shell};

use super::swarm::Swarm;
use crate::files;
use crate::live::Target;
use crate::live::process::consent::read_answer;
use crate::live::store::config_load;
use crate::live::store::repository::Repository;
use crate::report::{Format, console};

#[derive(Args)]
pub struct Init {
    /// Terraform's root module [default: the one folder in which `terraform init` was run]
    #[arg(long, value_name = "DIR")]
    terraform_dir: Option<PathBuf>,
    /// The login on the nodes [default: root]
    #[arg(long, value_name = "USER")]
    ssh_user: Option<String>,
    /// The nodes' SSH port [default: 22]
    #[arg(long, value_name = "PORT")]
    ssh_port: Option<u16>,
    /// The private key to log in with [default: the SSH agent]
    #[arg(long, value_name = "FILE")]
    identity_file: Option<PathBuf>,
    /// A jump host, as an address or as the name of one of Terraform's servers
    #[arg(long, value_name = "[USER@]HOST[:PORT]")]
    jump: Option<String>,
    /// The jump host's public key, if Terraform does not hold it
    #[arg(long, value_name = "KEY", requires = "jump")]
    jump_key: Option<String>,
    /// The GitHub repository [default: from the git remote]
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<String>,
    /// GitHub's API [default: from the git remote]
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// Print the file, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Overwrite an existing file
    #[arg(long)]
    force: bool,
}

fn ask(question: &str, why: &str, flag: &str) -> Result<String, Problem> {
    read_answer(&format!("{question}: "))
        .filter(|answer| !answer.is_empty())
        .ok_or_else(|| Cause::Usage.problem(why, format!("pass {flag}")))
}

/// Writes the path relative to the config's folder or to home, if it lies below either.
fn portable(path: &Path, base: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or(path.into());
    let at_home =
        env::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    let below_base = path.strip_prefix(base).ok().map(PathBuf::from);
    let short = below_base.or(at_home).unwrap_or(path).display().to_string();
    if short.is_empty() { ".".into() } else { short }
}

impl Init {
    pub fn run(mut self, swarm: &Swarm, format: Format) -> Result<ExitCode, Problem> {
        let repository = Repository::around(&env::current_dir().unwrap_or_default());
        let path = (swarm.config.as_ref())
            .and_then(|path| std::path::absolute(path).ok())
            .unwrap_or(repository.root.join("swarmctl.toml"));
        // The file says which swarm is meant, so this command needs no --host.
        let doctor = match swarm.is_config_typed {
            true => shell!("swarmctl --config {} doctor", quoted(&path.to_string_lossy())),
            false => shell!("swarmctl doctor"),
        };
        if path.exists() && !self.force && !self.dry_run {
            return Err(Cause::Usage.problem(
                format!("{} exists", path.display()),
                hint!("check it with `{}`, or pass --force", doctor),
            ));
        }
        let draft = match &swarm.host {
            Some(host) => {
                if self.ssh_user.is_some()
                    || self.ssh_port.is_some()
                    || self.identity_file.is_some()
                    || self.jump.is_some()
                {
                    return Err(Cause::Usage.problem(
                        "with --host, your ssh config says how to log in",
                        "leave out --ssh-user, --ssh-port, --identity-file and --jump, and write \
                         --host USER@HOST:PORT",
                    ));
                }
                let mut config = config_load::without_file(host.clone())?;
                config.ssh.config = swarm.ssh_config_path();
                self.read_swarm(&Target::open(config)?, &repository, &path)?
            }
            None if swarm.ssh_config.is_some() => {
                return Err(Cause::Usage
                    .problem("--ssh-config needs a manager to start from", "add --host DEST"));
            }
            None => {
                let mut draft = self.read_repository(&repository, &path)?;
                let snapshot = self.log_in(&mut draft, &path)?;
                swarm::learn(&mut draft, &snapshot)?;
                draft
            }
        };
        let text = draft.text();
        let config = config_load::at(&path, &text)?;
        if !self.dry_run {
            files::replace(&path, &text, 0o644).map_err(files::problem("write", &path))?;
            // The file names one manager, so the others are remembered before that one can fail.
            if draft.destination.is_some() {
                let _ = Target::open(config.clone());
            }
        }
        match format {
            Format::Json => console::json(
                &serde_json::json!({ "status": if self.dry_run { "planned" } else { "done" }, "path": path, "text": text }),
            ),
            _ if self.dry_run => console::data(text.trim_end()),
            _ if draft.found.servers.is_empty() => {
                console::data(&format!("Wrote {}.", path.display()))
            }
            _ => console::data(&format!(
                "Wrote {}, with {}.",
                path.display(),
                listed(draft.found.servers.iter().map(|server| &server.name))
            )),
        }
        if let Some(github) = config.github_secret() {
            console::note(format!(
                "Host keys will go to the secret {} of {}, at {}; --repository and --api-url \
                 choose another.",
                github.secret, github.repository, github.api_url
            ));
        }
        if draft.destination.is_none() {
            console::note(format!(
                "If CI logs in as you do, its workflows need, as swarmctl's docs/ci.md \
                 explains:\n  {}",
                draft.ci_settings().join("\n  ")
            ));
        }
        console::hint(match self.dry_run {
            true => "to write this file, run the same command without --dry-run".into(),
            false => hint!("read it, then check it: {}", doctor).render(""),
        });
        Ok(ExitCode::SUCCESS)
    }
}
