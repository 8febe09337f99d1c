//! The search for credentials in all that swarmctl prints, passes to programs and leaves behind.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;
use swarmctl_lab::Lab;

use crate::support::{Ran, github_token};

/// The name of each folder in which swarmctl keeps Terraform's plans starts with this.
const PLAN_FOLDER: &str = "swarmctl-plans-";
/// Every OpenSSH key begins with the same line.
const KEY_HEADER: &str = "b3BlbnNzaC1rZXkt";

#[derive(Default)]
pub struct Search {
    /// Maps each secret to the words that a finding uses for it.
    secrets: BTreeMap<String, &'static str>,
    /// Each command and what it printed.
    printed: Vec<(String, String)>,
    pub argument_lists: BTreeSet<String>,
}

fn entries(dir: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::symlink_metadata(&path) {
        Ok(kind) if kind.is_dir() => entries(path).flat_map(files).collect(),
        Ok(kind) if kind.is_file() => vec![path],
        _ => Vec::new(),
    }
}

/// The text is empty if the file or the process has just gone.
fn text_of(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn sample_family(pid: &str, lists: &mut BTreeSet<String>) {
    lists.insert(text_of(format!("/proc/{pid}/cmdline")).replace('\0', " "));
    for task in entries(format!("/proc/{pid}/task")) {
        for child in text_of(task.join("children")).split_whitespace() {
            sample_family(child, lists);
        }
    }
}

impl Search {
    /// Adds the lab's credentials as they are now. Earlier ones stay wanted.
    pub fn learn(&mut self, lab: &Lab, manager: &str) {
        self.secrets.insert(github_token(lab), "the GitHub token");
        self.secrets.insert(lab.github().webhook_url(), "the webhook's URL");
        let tokens = "docker swarm join-token -q worker; docker swarm join-token -q manager";
        for token in lab.exec(manager, tokens).lines() {
            self.secrets.insert(token.rsplit('-').next().unwrap().into(), "a join token");
        }
        if let Some(key) = lab
            .try_exec(manager, "docker swarm unlock-key -q")
            .ok()
            .as_deref()
            .and_then(|key| key.strip_prefix("SWMKEY-1-"))
        {
            self.secrets.insert(key.into(), "an unlock key");
        }
        self.learn_key(&text_of(lab.dir().join("operator_key")), "the operator's key");
        let state = text_of(lab.terraform_dir().join("terraform.tfstate"));
        let state: Value = serde_json::from_str(&state).unwrap();
        let resources = state["resources"].as_array().unwrap().iter();
        for instance in resources.flat_map(|resource| resource["instances"].as_array().unwrap()) {
            for form in ["private_key_openssh", "private_key_pem"] {
                let key = instance["attributes"][form].as_str().unwrap_or_default();
                self.learn_key(key, "a host's key");
            }
        }
    }

    /// Learns the key line by line, so that it is found however its line ends are escaped.
    fn learn_key(&mut self, key: &str, what: &'static str) {
        let lines = key.lines().filter(|line| line.len() >= 64 && !line.starts_with(KEY_HEADER));
        self.secrets.extend(lines.map(|line| (line.to_owned(), what)));
    }

    /// Runs the command, keeping its output and samples of its descendants' arguments.
    pub fn watch(&mut self, command: &mut Command) -> Ran {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().unwrap();
        let pid = child.id().to_string();
        let waiter = thread::spawn(|| child.wait_with_output().unwrap());
        while !waiter.is_finished() {
            sample_family(&pid, &mut self.argument_lists);
            thread::sleep(Duration::from_millis(25));
        }
        let output = waiter.join().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        let arguments: Vec<_> = command.get_args().collect();
        self.printed.push((format!("{arguments:?}"), format!("{stdout}{stderr}")));
        Ran { code: output.status.code(), stdout, stderr }
    }

    /// Each secret found, with its place: in what was watched, in `folders` or in /dev/shm.
    pub fn findings(&self, folders: &[PathBuf]) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        let mut search = |place: &str, text: &str| {
            let held = self.secrets.iter().filter(|(secret, _)| text.contains(*secret));
            found.extend(held.map(|(_, what)| format!("{what} in {place}")));
            // A plan is a zip file, which holds the whole state where no search can see it.
            if text.starts_with("PK\x03\x04") && text.contains("tfstate") {
                found.insert(format!("a plan in {place}"));
            }
        };
        for (command, text) in &self.printed {
            search(&format!("the output of {command}"), text);
        }
        for list in &self.argument_lists {
            search("an argument list", list);
        }
        // Tests that run beside this one have plans of their own there.
        let shared = entries("/dev/shm").filter(|path| {
            let path = path.to_string_lossy();
            !path.contains(PLAN_FOLDER)
                || self.argument_lists.iter().any(|list| list.contains(&*path))
        });
        for file in shared.chain(folders.iter().cloned()).flat_map(files) {
            if !file.ends_with("terraform.tfstate") && !file.ends_with("terraform.tfstate.backup") {
                search(&file.file_name().unwrap().to_string_lossy(), &text_of(&file));
            }
        }
        found
    }
}
