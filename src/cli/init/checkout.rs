//! What the repository and Terraform's state add to the draft.

use std::path::{Path, PathBuf};

use swarmctl_core::config::Ssh;
use swarmctl_core::problem::{Cause, Problem, hint, listed, swarmctl};

use super::draft::Draft;
use super::{Init, ask, portable};
use crate::live::provision::terraform::Server;
use crate::live::store::config_load;
use crate::live::store::repository::{self, Repository};
use crate::live::{Executor, Target};
use crate::report::console;

impl Init {
    /// Without `--host`, `init` needs both Terraform and GitHub, and starts from the repository.
    pub(super) fn read_repository(
        &self,
        repository: &Repository,
        path: &Path,
    ) -> Result<Draft, Problem> {
        let base = path.parent().unwrap_or(path);
        let dir = self.terraform_dir(repository, base)?.ok_or_else(|| {
            Cause::Usage.problem(
                format!("`terraform init` has been run nowhere in {}", repository.root.display()),
                hint!(
                    "name a manager instead: {}; or run `terraform init` in your root module, or \
                     pass --terraform-dir DIR",
                    swarmctl!("init --host DEST")
                ),
            )
        })?;
        let mut draft = Draft {
            cluster_id: "unknown".into(),
            user: self.ssh_user.clone().unwrap_or(Ssh::USER.into()),
            port: self.ssh_port.unwrap_or(Ssh::PORT),
            identity_file: self.identity_file.as_deref().map(|file| portable(file, base)),
            ..Draft::default()
        };
        self.read_github(&mut draft, repository);
        if draft.repository.is_empty() {
            let why = "the git remote `origin` names no repository";
            let flag = "--repository OWNER/NAME, or --host DEST to do without GitHub";
            draft.repository = ask("GitHub repository (OWNER/NAME)", why, flag)?;
        }
        if draft.workflows.deploy.is_empty() {
            console::warn(
                "no deploy workflow was found, so a running deploy will not stop a replacement; \
                 set `github.deploy_workflows`",
            );
        }
        read_terraform(&mut draft, &dir, path)?;
        Ok(draft)
    }

    pub(super) fn terraform_dir(
        &self,
        repository: &Repository,
        base: &Path,
    ) -> Result<Option<PathBuf>, Problem> {
        match (&self.terraform_dir, &repository.terraform_dirs()[..]) {
            (Some(dir), _) | (None, [dir]) => Ok(Some(dir.clone())),
            (None, []) => Ok(None),
            (None, dirs) => {
                let dirs = listed(dirs.iter().map(|dir| portable(dir, base)));
                let why = format!("there are several Terraform folders: {dirs}");
                let question = format!("Which Terraform folder ({dirs})");
                Ok(Some(base.join(ask(&question, &why, "--terraform-dir DIR")?)))
            }
        }
    }

    pub(super) fn read_github(&self, draft: &mut Draft, repository: &Repository) {
        let (host, found) = repository.remote().unzip();
        // A host without a dot, or one like github.com-work, is an alias from ~/.ssh/config.
        let other_host =
            host.filter(|host| host.contains('.') && !format!(".{host}-").contains(".github.com-"));
        draft.repository = self.repository.clone().or(found).unwrap_or_default();
        draft.api_url =
            self.api_url.clone().or(other_host.map(|host| format!("https://{host}/api/v3")));
        draft.workflows = repository.workflows();
    }
}

/// Notes how Terraform is run in `dir`, and returns the means to run it.
pub(super) fn open_terraform(
    draft: &mut Draft,
    dir: &Path,
    path: &Path,
) -> Result<Executor, Problem> {
    let base = path.parent().unwrap_or(path);
    match &repository::var_files(dir)[..] {
        [] => {}
        [only] => draft.var_files = vec![portable(only, base)],
        _ => console::warn(
            "there are several variable files, so none is used; set `terraform.var_files` if a \
             plan needs one",
        ),
    }
    draft.terraform = if repository::uses_tofu(dir) { "tofu" } else { "terraform" }.into();
    draft.terraform_dir = portable(dir, base);
    draft.join_variables = repository::join_variables(dir);
    let target = Target::remembered(config_load::unchecked(path, &draft.text())?)?;
    Executor::new(&target, true)
}

pub(super) fn warn_of_storage(servers: &[Server]) {
    for server in servers.iter().filter(|server| !server.storage.is_empty()) {
        console::warn(format!(
            "{} may hold data, so a replacement of {} leaves it alone; list it in that node's \
             `companions` only if it may be destroyed with the server",
            listed(&server.storage),
            server.name
        ));
    }
}

fn read_terraform(draft: &mut Draft, dir: &Path, path: &Path) -> Result<(), Problem> {
    draft.found = open_terraform(draft, dir, path)?.terraform()?.discover()?;

    let servers = std::mem::take(&mut draft.found.servers).into_iter();
    let (usable, others): (Vec<_>, Vec<_>) =
        servers.partition(|server| server.host.is_some() && !server.name.is_empty());
    for server in others {
        console::warn(format!(
            "{} is left out: the state gives no name or no address for it",
            server.address
        ));
    }
    warn_of_storage(&usable);
    draft.found.servers = usable;
    if draft.found.servers.is_empty() {
        let message = format!(
            "the state in {} has no server that depends on a key of its own",
            dir.display()
        );
        return Err(Cause::Terraform.problem(
            message,
            hint!(
                "servers that make their own host keys are found through the swarm, so name a \
                 manager: {}",
                swarmctl!("init --host DEST")
            ),
        ));
    }
    Ok(())
}
