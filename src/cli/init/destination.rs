//! `init --host`: the swarm comes first, and Terraform and GitHub are added where they are found.

use std::path::Path;

use swarmctl_core::cluster::{HostKey, Snapshot};
use swarmctl_core::problem::{Cause, Problem, hint, swarmctl};

use super::checkout::{open_terraform, warn_of_storage};
use super::draft::Draft;
use super::{Init, doubts, members, portable, swarm};
use crate::live::store::repository::Repository;
use crate::live::swarm::fleet::Fleet;
use crate::live::{Executor, Target};
use crate::report::console;

impl Init {
    pub(super) fn read_swarm(
        &self,
        target: &Target,
        repository: &Repository,
        path: &Path,
    ) -> Result<Draft, Problem> {
        let base = path.parent().unwrap_or(path);
        let executor = Executor::new(target, true)?;
        let snapshot = executor.fleet.observe(target.nodes.keys(), None);
        if !snapshot.engines().any(|(_, engine)| engine.nodes.is_ok()) {
            return Err(Cause::Membership.problem(
                "no manager lists the nodes",
                hint!("find out why: {}", swarmctl!("quorum")),
            ));
        }
        let bare = || Draft {
            destination: target.ssh.host.clone(),
            ssh_config: target.ssh.config.as_deref().map(|file| portable(file, base)),
            cluster_id: target.cluster.id.clone(),
            ..Draft::default()
        };

        let mut draft = bare();
        let found = self.terraform_dir(repository, base).and_then(|dir| match dir {
            Some(dir) => read_terraform(&mut draft, &dir, path, &executor.fleet, &snapshot),
            None => Ok(()),
        });
        match found {
            Err(problem) if self.terraform_dir.is_some() => return Err(problem),
            Err(problem) => {
                console::warn(
                    hint!("Terraform is left out: {}; {}", problem.message, problem.hint)
                        .render(""),
                );
                draft = bare();
            }
            Ok(()) => {}
        }

        self.read_github(&mut draft, repository);
        // Other forges read .github/workflows too, and a token must not go to a guessed address.
        let is_github = draft.api_url == self.api_url;
        if self.repository.is_none() && (!is_github || draft.workflows.deploy.is_empty()) {
            draft.repository.clear();
        }
        swarm::learn(&mut draft, &snapshot)?;
        if draft.terraform.is_empty() {
            draft.location_label = None;
        }
        Ok(draft)
    }
}

fn read_terraform(
    draft: &mut Draft,
    dir: &Path,
    path: &Path,
    fleet: &Fleet,
    snapshot: &Snapshot,
) -> Result<(), Problem> {
    let members = members::all(fleet, snapshot);
    let presents = |name: &str, key: &HostKey| members::presents(fleet, name, key);
    draft.found =
        open_terraform(draft, dir, path)?.terraform()?.discover_members(&members, &presents)?;
    doubts::warn_of(&draft.found, &fleet.config);
    warn_of_storage(&draft.found.servers);
    if draft.found.servers.is_empty() {
        return Err(Cause::Terraform.problem(
            format!("no server in the state in {} is surely a node of this swarm", dir.display()),
            "check that this is the swarm's root module and workspace; --terraform-dir DIR names \
             another folder",
        ));
    }
    Ok(())
}
