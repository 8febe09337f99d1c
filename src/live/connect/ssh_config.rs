//! The user's ssh config, as `ssh -G` resolves it.
//!
//! Only the options that say how to reach a host, and where its pins are, are ever read. So nothing
//! in that config can turn the check of host keys off.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use pinned_ssh::known_hosts::Endpoint;
use pinned_ssh::ssh::{Agent, Identities, Identity};
use regex_lite::{Captures, Regex};
use swarmctl_core::config::{Destination, Ssh};
use swarmctl_core::problem::{Cause, Problem, hint, quoted, shell};
use swarmctl_core::secrecy::redact;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::live::keys::known_hosts::Files;
use crate::live::locked;

/// `Match exec` can run anything.
const DEADLINE: Duration = Duration::from_secs(30);
/// No config names this host, so it gets only what applies to all.
const ANY_HOST: &str = "swarmctl.invalid";
/// ssh expands its tokens in `ControlPath`, which is how we learn their values.
const LOCAL_TOKENS: [&str; 6] = ["%d", "%u", "%i", "%l", "%L", "%C"];
/// What a host takes over from another. The options of one group go together.
const INHERITED: [&[&str]; 8] = [
    &["user"],
    &["port"],
    &["identityfile", "certificatefile", "identitiesonly"],
    &["identityagent"],
    &["proxyjump", "proxycommand"],
    &["userknownhostsfile", "hashknownhosts"],
    &["globalknownhostsfile"],
    &["revokedhostkeys"],
];

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"%.").expect("the pattern is constant"));
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)\}|^\$(\w+)$").expect("the pattern is constant"));

type Answer = Arc<OnceCell<Result<Options, Problem>>>;

pub struct SshConfig {
    pub file: Option<PathBuf>,
    answers: Mutex<BTreeMap<Vec<String>, Answer>>,
}

/// What `ssh -G` prints for one host.
#[derive(Clone)]
pub struct Options {
    alias: String,

    values: BTreeMap<String, Vec<String>>,
}

impl SshConfig {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { file, answers: Mutex::default() }
    }

    /// `jumps` are the hops in front of it in a `ProxyJump` chain.
    pub async fn options(
        &self,
        host: &Destination,
        jumps: Option<&str>,
    ) -> Result<Options, Problem> {
        let mut arguments = Vec::new();
        let given = [
            ("-F", self.file.as_ref().map(|file| file.display().to_string())),
            ("-l", host.user.clone()),
            ("-p", host.port.map(|port| port.to_string())),
            ("-J", jumps.map(str::to_owned)),
        ];
        for (flag, value) in given {
            arguments.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value]));
        }
        arguments.push(host.host.clone());
        let answer = locked(&self.answers).entry(arguments.clone()).or_default().clone();
        answer.get_or_init(|| ask_ssh(&host.host, &arguments)).await.clone()
    }

    /// Terraform or a hook may have written the ssh config anew.
    pub fn reload(&self) {
        locked(&self.answers).clear();
    }

    /// What tells an option that was set for a host from one that it has by default.
    pub async fn defaults(&self) -> Result<Options, Problem> {
        self.options(&Destination::named(ANY_HOST), None).await
    }
}

async fn ask_ssh(alias: &str, arguments: &[String]) -> Result<Options, Problem> {
    let mut ssh = Command::new("ssh");
    ssh.args(["-G", "-T", "-o", &format!("ControlPath={}", LOCAL_TOKENS.join("|"))])
        .args(arguments);
    let output =
        tokio::time::timeout(DEADLINE, ssh.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let arguments = arguments.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    let why = match output {
        Ok(Ok(output)) if output.status.success() => {
            return Ok(Options::parse(alias, &String::from_utf8_lossy(&output.stdout)));
        }
        Ok(Ok(output)) => redact(String::from_utf8_lossy(&output.stderr).trim()).replace('\r', ""),
        Ok(Err(error)) => {
            return Err(Cause::Config.problem(
                format!("cannot run `ssh`, which reads your ssh config for swarmctl: {error}"),
                "install OpenSSH's client, for example with: apt install openssh-client",
            ));
        }
        Err(_) => format!("no answer within {DEADLINE:?}"),
    };

    Err(Cause::Config.problem(
        format!("ssh cannot read its config for {alias}: {why}"),
        hint!("correct the ssh config until this works: {}", shell!("ssh -G {arguments}")),
    ))
}

impl Options {
    fn parse(alias: &str, text: &str) -> Self {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in text.lines().filter_map(|line| line.split_once(' ')) {
            values.entry(key.to_lowercase()).or_default().push(value.to_owned());
        }
        Self { alias: alias.to_owned(), values }
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.values.get(key).into_iter().flatten().map(String::as_str)
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next().filter(|value| !value.eq_ignore_ascii_case("none"))
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.values.insert(key.to_owned(), vec![value.to_string()]);
    }

    pub fn differs_from(&self, other: &Self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.values.get(*key) != other.values.get(*key))
    }

    /// Whether the config says where the host is, or what its key is filed under.
    pub fn is_alias(&self) -> bool {
        !self.endpoint().host.eq_ignore_ascii_case(&self.alias)
            || self.get("hostkeyalias").is_some()
    }

    /// Takes from `model` whatever the config does not set for this host in particular.
    pub fn inheriting(mut self, model: &Self, defaults: &Self) -> Self {
        // A command that does not take the host's name would lead to the model's host.
        let is_tied =
            model.get("proxycommand").is_some_and(|it| !it.contains("%h") && !it.contains("%n"));
        for group in INHERITED {
            if self.differs_from(defaults, group) || (is_tied && group.contains(&"proxycommand")) {
                continue;
            }
            for key in group {
                self.values.insert((*key).to_owned(), model.all(key).map(str::to_owned).collect());
            }
        }
        self
    }

    pub fn moved_to(mut self, address: &str, port: u16) -> Self {
        self.values.remove("hostkeyalias");
        self.set("hostname", address);
        self.set("port", port);
        Self { alias: address.to_owned(), ..self }
    }

    pub fn alias(&self) -> &str {
        &self.alias
    }

    pub fn user(&self) -> &str {
        self.all("user").next().unwrap_or(Ssh::USER)
    }

    pub fn endpoint(&self) -> Endpoint {
        let port = self.get("port").and_then(|port| port.parse().ok()).unwrap_or(Ssh::PORT);
        Endpoint { host: self.get("hostname").unwrap_or(&self.alias).to_owned(), port }
    }

    /// ssh looks an alias up without the port.
    pub fn known_as(&self) -> Endpoint {
        let alias = self.get("hostkeyalias");
        alias.map_or(self.endpoint(), |alias| Endpoint { host: alias.to_owned(), port: Ssh::PORT })
    }

    pub fn proxy_jump(&self) -> Option<String> {
        self.get("proxyjump").map(|chain| self.expand(chain))
    }

    pub fn proxy_command(&self) -> Option<String> {
        self.get("proxycommand").map(|command| self.expand(command))
    }

    pub fn identity(&self) -> Identity {
        let paths =
            |key| self.all(key).filter(|it| *it != "none").map(|it| self.path(it)).collect();
        Identity::Configured(Identities {
            files: paths("identityfile"),
            certificates: paths("certificatefile"),
            only_files: self.get("identitiesonly") == Some("yes"),
            agent: match self.all("identityagent").next() {
                None | Some("SSH_AUTH_SOCK") => Agent::FromEnvironment,
                Some("none") => Agent::None,
                Some(socket) => Agent::Socket(self.path(socket)),
            },
        })
    }

    pub fn known_hosts(&self) -> Result<Files, Problem> {
        Files::new(
            self.paths("userknownhostsfile"),
            self.paths("globalknownhostsfile"),
            self.get("revokedhostkeys").map(|file| self.path(file)),
            self.get("hashknownhosts") == Some("yes"),
        )
    }

    /// ssh prints a list with spaces and without quotes. A word that starts no path continues one,
    /// unless what came before is a file already.
    fn paths(&self, key: &str) -> Vec<PathBuf> {
        let mut paths = Vec::<String>::new();
        for word in self.get(key).into_iter().flat_map(|list| list.split(' ')) {
            match paths.last_mut() {
                Some(last) if !word.starts_with(['/', '~', '%']) && !self.path(last).is_file() => {
                    *last += &format!(" {word}")
                }
                _ => paths.push(word.to_owned()),
            }
        }
        paths.iter().map(|path| self.path(path)).collect()
    }

    fn path(&self, text: &str) -> PathBuf {
        let text = text.strip_prefix("~/").map_or(text.to_owned(), |rest| format!("%d/{rest}"));
        let variable = |found: &Captures| {
            let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
            env::var(name).unwrap_or_default()
        };
        VARIABLE.replace_all(&self.expand(&text), variable).into_owned().into()
    }

    fn expand(&self, text: &str) -> String {
        let local = self.get("controlpath").unwrap_or_default().split('|');
        let local: BTreeMap<_, _> = LOCAL_TOKENS.into_iter().zip(local).collect();
        let value = |found: &Captures| match &found[0] {
            "%%" => "%".to_owned(),
            "%h" => self.endpoint().host,
            "%p" => self.endpoint().port.to_string(),
            "%r" => self.user().to_owned(),
            "%n" => self.alias.clone(),
            "%k" => self.get("hostkeyalias").unwrap_or(&self.alias).to_owned(),
            other => (*local.get(other).unwrap_or(&other)).to_owned(),
        };
        TOKEN.replace_all(text, value).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const CONFIG: &str = r#"
Host prod
  HostName 192.0.2.1
  User deploy
  Port 2222
  IdentityFile /keys/%r@%h
  UserKnownHostsFile "/my pins/a" /b
  ProxyCommand tunnel %h:%p 100%%
Host 10.0.1.*
  User admin
Host *
  StrictHostKeyChecking no
"#;

    #[tokio::test]
    async fn a_node_inherits_what_the_config_leaves_open_however_that_was_saved() {
        for text in
            [CONFIG.to_owned(), CONFIG.replace('\n', " \r\n"), CONFIG.replace("User ", "USER=")]
        {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, text).unwrap();
            let config = SshConfig::new(Some(file.path().into()));
            let of = async |host| config.options(&Destination::named(host), None).await.unwrap();
            let (prod, defaults) = (of("prod").await, config.defaults().await.unwrap());
            assert!(prod.is_alias());
            assert_eq!(prod.paths("userknownhostsfile"), ["/my pins/a", "/b"].map(PathBuf::from));

            let node = of("10.0.1.7").await.inheriting(&prod, &defaults);
            assert!(!node.is_alias());
            assert_eq!(node.proxy_command().unwrap().trim(), "tunnel 10.0.1.7:2222 100%");
            let Identity::Configured(identities) = node.identity() else { panic!() };
            assert_eq!(identities.files, [PathBuf::from("/keys/admin@10.0.1.7")]);
            assert_eq!(of("10.0.2.7").await.inheriting(&prod, &defaults).user(), "deploy");
        }
    }
}
