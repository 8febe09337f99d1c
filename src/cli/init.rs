//! `init`: a swarmctl.toml from Terraform's state, the repository and the swarm itself.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use jiff::SignedDuration;

use crate::cluster::{HostKey, Node, Sight, Snapshot};
use crate::config::{Config, Jump};
use crate::live::repository::{self, Repository};
use crate::live::{Services, files, read_answer};
use crate::problem::{Cause, Problem, listed};
use crate::report::draft::Draft;
use crate::report::{Format, console};

const LOCATION_LABELS: [&str; 5] = ["zone", "location", "datacenter", "region", "dc"];
/// Generous, since there is no config yet in which to allow for a slow route.
const LOGIN_DEADLINE: SignedDuration = SignedDuration::from_secs(20);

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

/// As the config will hold it: from the config's folder or from home where it is below them.
fn portable(path: &Path, base: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or(path.into());
    let at_home =
        env::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    let short = path
        .strip_prefix(base)
        .ok()
        .map(PathBuf::from)
        .or(at_home)
        .unwrap_or(path)
        .display()
        .to_string();
    if short.is_empty() { ".".into() } else { short }
}

impl Init {
    pub fn run(mut self, path: Option<PathBuf>, format: Format) -> Result<ExitCode, Problem> {
        let repository = Repository::around(&env::current_dir().unwrap_or_default());
        let path = path
            .and_then(|path| std::path::absolute(path).ok())
            .unwrap_or(repository.root.join("swarmctl.toml"));
        if path.exists() && !self.force && !self.dry_run {
            return Err(Cause::Usage.problem(
                format!("{} exists", path.display()),
                "check it with `swarmctl doctor`, or pass --force",
            ));
        }
        let mut draft = self.read_repository(&repository, &path)?;
        let snapshot = self.log_in(&mut draft, &path)?;
        learn_from_swarm(&mut draft, &snapshot)?;
        let text = draft.text();
        Config::at(&path, &text)?;
        if !self.dry_run {
            files::replace(&path, &text, 0o644).map_err(files::problem("write", &path))?;
        }
        match format {
            Format::Json => console::json(
                &serde_json::json!({ "status": if self.dry_run { "planned" } else { "done" }, "path": path, "text": text }),
            ),
            _ if self.dry_run => console::data(text.trim_end()),
            _ => console::data(&format!(
                "Wrote {}, with {}.",
                path.display(),
                listed(draft.found.servers.iter().map(|server| &server.name))
            )),
        }
        console::hint("read it, then check it: swarmctl doctor");
        Ok(ExitCode::SUCCESS)
    }

    fn read_repository(&self, repository: &Repository, path: &Path) -> Result<Draft, Problem> {
        let base = path.parent().unwrap_or(path);
        let dir = match (&self.terraform_dir, &repository.terraform_dirs()[..]) {
            (Some(dir), _) | (None, [dir]) => dir.clone(),
            (None, []) => {
                return Err(Cause::Usage.problem(
                    format!(
                        "`terraform init` has been run nowhere in {}",
                        repository.root.display()
                    ),
                    "run it in your root module, or pass --terraform-dir DIR",
                ));
            }
            (None, dirs) => {
                let dirs = listed(dirs.iter().map(|dir| portable(dir, base)));
                base.join(ask(
                    &format!("Which Terraform folder ({dirs})"),
                    &format!("there are several Terraform folders: {dirs}"),
                    "--terraform-dir DIR",
                )?)
            }
        };
        let (host, found) = repository.remote().unzip();
        let var_files = repository::var_files(&dir);
        if var_files.len() > 1 {
            console::warn(
                "there are several variable files, so none is used; set `terraform.var_files` if a plan needs one",
            );
        }
        let mut draft = Draft {
            cluster_id: "unknown".into(),
            user: self.ssh_user.clone().unwrap_or("root".into()),
            port: self.ssh_port.unwrap_or(22),
            identity_file: self.identity_file.as_deref().map(|file| portable(file, base)),
            terraform: if repository::uses_tofu(&dir) { "tofu" } else { "terraform" }.into(),
            terraform_dir: portable(&dir, base),
            var_files: var_files
                .iter()
                .filter(|_| var_files.len() == 1)
                .map(|file| portable(file, base))
                .collect(),
            join_variables: repository::join_variables(&dir),
            repository: match self.repository.clone().or(found) {
                Some(name) => name,
                None => ask(
                    "GitHub repository (OWNER/NAME)",
                    "the git remote `origin` names no repository",
                    "--repository OWNER/NAME",
                )?,
            },
            // A host without a dot, or one like github.com-work, is an alias from ~/.ssh/config.
            api_url: self.api_url.clone().or(host
                .filter(|host| host.contains('.') && !format!(".{host}-").contains(".github.com-"))
                .map(|host| format!("https://{host}/api/v3"))),
            workflows: repository.workflows(),
            ..Draft::default()
        };
        if draft.workflows.deploy.is_empty() {
            console::warn(
                "no deploy workflow was found, so a running deploy will not stop a replacement; set `github.deploy_workflows`",
            );
        }
        draft.found =
            Services::new(Config::unchecked(path, &format!("{}[nodes]\n", draft.text()))?, true)?
                .discover()?;
        let (usable, others): (Vec<_>, Vec<_>) = draft
            .found
            .servers
            .into_iter()
            .partition(|server| server.host.is_some() && !server.name.is_empty());
        for server in others {
            console::warn(&format!(
                "{} is left out: the state gives no name or no address for it",
                server.address
            ));
        }
        draft.found.servers = usable;
        if draft.found.servers.is_empty() {
            let message = format!(
                "the state in {} has no server that depends on a key of its own",
                dir.display()
            );
            return Err(Cause::Terraform.problem(message, "give each server a `tls_private_key` as its host key; docs/getting-started.md shows how"));
        }
        Ok(draft)
    }

    fn set_jump(&self, draft: &mut Draft) -> Result<(), Problem> {
        let Some(text) = &self.jump else { return Ok(()) };
        let (user, rest) = text
            .split_once('@')
            .map_or((None, text.as_str()), |(user, rest)| (Some(user.to_owned()), rest));
        let split =
            rest.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (host, port) = split
            .and_then(|(host, port)| Some((host, Some(port.parse().ok()?))))
            .unwrap_or((rest, None));
        let host = host.trim_matches(['[', ']']);
        let known = draft
            .found
            .servers
            .iter()
            .find(|server| server.name == host || server.host.as_deref() == Some(host));
        let key = match (&self.jump_key, known.and_then(|server| server.public_key.clone())) {
            (None, Some(key)) => key.openssh,
            (Some(key), _) => key.clone(),
            (None, None) => ask(
                "The jump host's public key, from its /etc/ssh/ssh_host_ed25519_key.pub",
                "Terraform holds no key for the jump host, and none is taken from the network",
                "--jump-key 'ssh-ed25519 AAAA...'",
            )?,
        };
        let host_key = HostKey::parse(&key)
            .ok_or_else(|| {
                Cause::Usage.problem(
                    "the jump host's key is not a public key",
                    "give the line from its /etc/ssh/ssh_host_ed25519_key.pub",
                )
            })?
            .openssh;
        let host = known.and_then(|server| server.host.clone()).unwrap_or(host.into());
        draft.jump = Some(Jump { host, port, user, host_key });
        Ok(())
    }

    /// Tries what it has, and asks only if that reaches no manager.
    fn log_in(&mut self, draft: &mut Draft, path: &Path) -> Result<Snapshot, Problem> {
        loop {
            self.set_jump(draft)?;
            let mut failures = String::new();
            for sudo in [false, true] {
                draft.sudo = sudo;
                let mut config = Config::at(path, &draft.text())?;
                config.timeouts.connect = LOGIN_DEADLINE;
                let mut services = Services::new(config, true)?;
                services.pull()?;
                let snapshot = services.fleet.observe(services.config.nodes.keys(), None);
                if snapshot.engines().any(|(_, engine)| engine.nodes.is_ok()) {
                    return Ok(snapshot);
                }
                let why = |sight: &Sight| {
                    sight
                        .engine()
                        .and_then(|engine| engine.nodes.as_ref().map_err(String::as_str))
                        .err()
                        .unwrap_or_default()
                        .to_owned()
                };
                failures = snapshot
                    .hosts
                    .iter()
                    .map(|(name, sight)| format!("\n{name}: {}", why(sight)))
                    .collect();
                if !snapshot.hosts.values().any(|sight| matches!(sight, Sight::EngineDown(_))) {
                    break;
                }
            }
            let problem = Cause::Usage.problem(
                format!("no manager answers as {} on port {}:{failures}", draft.user, draft.port),
                "pass what your `ssh` needs: --ssh-user, --ssh-port, --identity-file or --jump",
            );
            self.ask_for_login(draft, &problem, path.parent().unwrap_or(path)).ok_or(problem)?;
        }
    }

    /// `None` when there is no terminal, or nothing was changed.
    fn ask_for_login(&mut self, draft: &mut Draft, problem: &Problem, base: &Path) -> Option<()> {
        let user = read_answer(&format!("{}\nSSH user [{}]: ", problem.message, draft.user))?;
        let port = read_answer(&format!("SSH port [{}]: ", draft.port))?;
        let key = read_answer(&format!(
            "Private key file [{}]: ",
            draft.identity_file.as_deref().unwrap_or("the agent")
        ))?;
        let jump = read_answer(&format!(
            "Jump host, as [USER@]HOST[:PORT] [{}]: ",
            self.jump.as_deref().unwrap_or("none")
        ))?;
        let given = |answer: &String| Some(answer.clone()).filter(|answer| !answer.is_empty());
        draft.user = given(&user).unwrap_or(draft.user.clone());
        draft.port = port.parse().unwrap_or(draft.port);
        draft.identity_file = given(&key)
            .map(|key| if key.starts_with('~') { key } else { portable(key.as_ref(), base) })
            .or(draft.identity_file.take());
        self.jump = given(&jump).or(self.jump.take());
        [user, port, key, jump].iter().any(|answer| !answer.is_empty()).then_some(())
    }
}

/// The swarm has the last word on names and roles.
fn learn_from_swarm(draft: &mut Draft, snapshot: &Snapshot) -> Result<(), Problem> {
    let views = snapshot
        .engines()
        .filter_map(|(_, engine)| Some((engine.cluster_id.clone()?, engine.nodes.as_ref().ok()?)));
    let views: BTreeMap<_, _> = views.collect();
    let (Some((id, nodes)), 1) = (views.first_key_value(), views.len()) else {
        return Err(Cause::WrongCluster.problem(
            format!("this state holds several swarms: {}", listed(views.keys())),
            "write a swarmctl.toml for each by hand; docs/config.md has an example",
        ));
    };
    draft.cluster_id = id.clone();
    let (roles, jump) = (&mut draft.roles, draft.jump.as_ref().map(|jump| &jump.host));
    draft.found.servers.retain_mut(|server| {
        let engine = snapshot.engine(&server.name).ok();
        let is_it = |node: &&Node| {
            engine.map_or(node.hostname == server.name, |engine| {
                engine.node_id.as_ref() == Some(&node.id)
            })
        };
        let Some(node) = nodes.iter().find(is_it) else {
            if server.host.as_ref() != jump {
                console::note(&format!("{} is left out: it is not in the swarm.", server.name));
            }
            return false;
        };
        server.name = node.hostname.clone();
        roles.insert(server.address.clone(), node.role);
        true
    });
    for node in nodes
        .iter()
        .filter(|node| !draft.found.servers.iter().any(|server| server.name == node.hostname))
    {
        console::warn(&format!(
            "{} is in the swarm, but no server with a key of its own was found for it",
            node.hostname
        ));
    }
    let managers = || nodes.iter().filter(|node| node.seat.is_some());
    draft.location_label = LOCATION_LABELS
        .into_iter()
        .find(|label| managers().all(|node| node.labels.contains_key(*label)))
        .map(Into::into);
    let volume_plugins = managers()
        .take(1)
        .flat_map(|node| &node.plugins)
        .filter(|plugin| plugin.0 == "Volume" && plugin.1 != "local");
    let shared =
        volume_plugins.filter(|plugin| managers().all(|node| node.plugins.contains(plugin)));
    draft.plugins = shared.map(|(_, name)| name.trim_end_matches(":latest").to_owned()).collect();
    Ok(())
}
