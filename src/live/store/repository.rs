//! What the operator's checkout tells: the remote, the workflows and Terraform's folders.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::files;

const DEEPEST: usize = 6;

pub struct Repository {
    pub root: PathBuf,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Workflows {
    pub deploy: Vec<String>,
    pub backup: Option<String>,
    pub verify: Option<String>,
    pub secret: Option<String>,
    pub runs_gate: bool,
}

fn git(dir: &Path, arguments: &[&str]) -> Option<String> {
    duct::cmd("git", arguments).dir(dir).stdin_null().stderr_null().read().ok()
}

fn children(dir: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).expect("the patterns are constant");
    pattern.captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// Each file of the folder that has one of these endings, without its comment lines.
fn texts(dir: &Path, endings: &[&str]) -> Vec<(String, String)> {
    let has_ending = |path: &PathBuf| endings.iter().any(|ending| name(path).ends_with(ending));
    let read = |path: PathBuf| {
        let text = files::read_if_present(&path).ok()?;
        let code: Vec<_> = text.lines().filter(|it| !it.trim_start().starts_with('#')).collect();
        Some((name(&path), code.join("\n")))
    };
    children(dir).into_iter().filter(has_ending).filter_map(read).collect()
}

/// The host and `OWNER/NAME`. Credentials in the URL are left behind.
fn parse_remote(url: &str) -> Option<(String, String)> {
    let pattern = Regex::new(
        r"^(?:[a-z+]+://)?(?:[^/]*@)?([\w.-]+)(?::\d+/|[:/])([\w.-]+/[\w.-]+?)(?:\.git)?/?$",
    )
    .ok()?;
    pattern.captures(url.trim()).map(|found| (found[1].to_lowercase(), found[2].to_owned()))
}

impl Repository {
    pub fn around(dir: &Path) -> Self {
        let top = git(dir, &["rev-parse", "--show-toplevel"]);
        Self { root: top.map_or(dir.to_owned(), PathBuf::from) }
    }

    pub fn remote(&self) -> Option<(String, String)> {
        parse_remote(&git(&self.root, &["config", "--get", "remote.origin.url"])?)
    }

    /// The folders in which `terraform init` has been run.
    pub fn terraform_dirs(&self) -> Vec<PathBuf> {
        let (mut level, mut found) = (vec![self.root.clone()], Vec::new());
        for _ in 0..DEEPEST {
            found.extend(level.iter().filter(|dir| dir.join(".terraform").is_dir()).cloned());
            let is_searched = |path: &PathBuf| {
                path.is_dir()
                    && !path.is_symlink()
                    && !name(path).starts_with('.')
                    && !["node_modules", "target", "vendor"].contains(&name(path).as_str())
            };
            level = level.iter().flat_map(|dir| children(dir)).filter(is_searched).collect();
        }
        found
    }

    pub fn workflows(&self) -> Workflows {
        let mut found = Workflows::default();
        for (file, text) in texts(&self.root.join(".github/workflows"), &[".yml", ".yaml"]) {
            let secrets = captures(r"(?i)secrets\.(\w*(?:HOST_?KEY|KNOWN_?HOST)\w*)", &text);
            let is = |word: &str| file.to_lowercase().contains(word);
            // These hold the pins too, but a check or a plan that awaits approval deploys nothing.
            let runs_swarmctl = text.contains("workflows/action")
                && !captures(r#"command:\s*["']?(plan|run|check)\b"#, &text).is_empty();
            if is("backup") {
                found.backup = found.backup.take().filter(|_| !is("verif")).or(Some(file));
            } else if is("verif") && !secrets.is_empty() && text.contains("workflow_dispatch") {
                found.verify = Some(file);
            } else if is("deploy") || (!secrets.is_empty() && !runs_swarmctl) {
                found.deploy.push(file);
            }
            found.secret = found.secret.or(secrets.first().map(|name| name.to_uppercase()));
            found.runs_gate |=
                text.contains("ci-check") || text.contains("swarmctl/workflows/action");
        }
        found
    }
}

pub fn uses_tofu(dir: &Path) -> bool {
    files::read_if_present(&dir.join(".terraform.lock.hcl"))
        .is_ok_and(|text| text.contains("registry.opentofu.org"))
}

/// Variable files that Terraform does not load by itself.
pub fn var_files(dir: &Path) -> Vec<PathBuf> {
    let is_explicit = |name: String| {
        name.ends_with(".tfvars") && !name.ends_with(".auto.tfvars") && name != "terraform.tfvars"
    };
    children(dir).into_iter().filter(|path| is_explicit(name(path))).collect()
}

/// The root variables for the join token and the manager's address, if there is just one of each.
pub fn join_variables(dir: &Path) -> Option<(String, String)> {
    let names: Vec<_> = texts(dir, &[".tf", ".tofu"])
        .iter()
        .flat_map(|(_, text)| captures(r#"(?m)^\s*variable\s+"?([\w-]+)"#, text))
        .collect();
    let only = |kind: &str, contexts: &[&str]| {
        let mut fitting = names
            .iter()
            .filter(|name| name.contains(kind) && contexts.iter().any(|word| name.contains(word)));
        fitting.next().filter(|_| fitting.next().is_none()).cloned()
    };
    only("token", &["join", "swarm", "worker"]).zip(only("addr", &["join", "swarm", "manager"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_read_in_every_form_and_without_its_credentials() {
        for url in [
            "git@github.com:acme/my.app.git",
            "https://x:ghp_secret@GitHub.com/acme/my.app/",
            "ssh://git@github.com:22/acme/my.app.git\n",
        ] {
            assert_eq!(
                parse_remote(url),
                Some(("github.com".into(), "acme/my.app".into())),
                "{url}"
            );
        }
        assert_eq!(parse_remote("/srv/git/app.git"), None);
    }

    #[test]
    fn workflows_are_told_apart_however_they_were_saved() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join(".github/workflows");
        fs::create_dir_all(&dir).unwrap();
        fs::write(
            dir.join("Ship.yaml"),
            "\u{feff}# ${{ secrets.OLD_HOST_KEYS }}\r\nenv:\r\n  A: ${{secrets.ssh_known_hosts}} \
             \r\n",
        )
        .unwrap();
        fs::write(
            dir.join("verify-keys.yml"),
            "on: workflow_dispatch\nenv: { A: '${{ secrets.SSH_KNOWN_HOSTS }}' }\n",
        )
        .unwrap();
        fs::write(dir.join("backup-verify.yml"), "").unwrap();
        fs::write(dir.join("backup.yml"), "").unwrap();
        let expected = Workflows {
            deploy: vec!["Ship.yaml".into()],
            backup: Some("backup-verify.yml".into()),
            verify: Some("verify-keys.yml".into()),
            secret: Some("SSH_KNOWN_HOSTS".into()),
            runs_gate: false,
        };
        assert_eq!(Repository { root: root.path().into() }.workflows(), expected);
    }

    #[test]
    fn of_our_own_workflows_only_the_deploy_is_one() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join(".github")).unwrap();
        let ours = concat!(env!("CARGO_MANIFEST_DIR"), "/workflows");
        std::os::unix::fs::symlink(ours, root.path().join(".github/workflows")).unwrap();
        assert_eq!(Repository { root: root.path().into() }.workflows().deploy, ["deploy.yml"]);
    }
}
