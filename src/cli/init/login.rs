//! Finding a login that reaches a manager.

use std::path::Path;

use jiff::SignedDuration;
use pinned_ssh::known_hosts::Endpoint;
use swarmctl_core::cluster::{HostKey, HostStatus, Snapshot};
use swarmctl_core::config::{Jump, Ssh};
use swarmctl_core::problem::{Cause, Problem};

use super::draft::Draft;
use super::{Init, ask, portable};
use crate::live::process::consent::read_answer;
use crate::live::store::config_load;
use crate::live::{Executor, Target};

/// The deadline is generous, since no config exists yet in which to allow for a slow route.
const LOGIN_DEADLINE: SignedDuration = SignedDuration::from_secs(20);

impl Init {
    fn set_jump(&self, draft: &mut Draft) -> Result<(), Problem> {
        let Some(text) = &self.jump else { return Ok(()) };
        let (user, rest) = text.split_once('@').unzip();
        let (user, rest) = (user.map(String::from), rest.unwrap_or(text));
        let Endpoint { host, port } = rest.parse().map_err(|error| {
            Cause::Usage.problem(
                format!("`{text}` is no jump host: {error}"),
                "write it as [USER@]HOST[:PORT]",
            )
        })?;
        let known = draft.found.servers.iter().find(|server| {
            server.name.eq_ignore_ascii_case(&host) || server.host.as_ref() == Some(&host)
        });
        let key = match (&self.jump_key, known.and_then(|server| server.public_key.clone())) {
            (None, Some(key)) => key.openssh,
            (Some(key), _) => key.clone(),
            (None, None) => ask(
                "The jump host's public key, from its /etc/ssh/ssh_host_ed25519_key.pub",
                "Terraform holds no key for the jump host, and none is taken from the network",
                "--jump-key 'ssh-ed25519 AAAA...'",
            )?,
        };
        let Some(HostKey { openssh: host_key, .. }) = HostKey::parse(&key) else {
            return Err(Cause::Usage.problem(
                "the jump host's key is not a public key",
                "give the line from its /etc/ssh/ssh_host_ed25519_key.pub",
            ));
        };
        let host = known.and_then(|server| server.host.clone()).unwrap_or(host);
        draft.jump =
            Some(Jump { host, port: Some(port).filter(|port| *port != 22), user, host_key });
        Ok(())
    }

    /// Tries what it has, and asks only if that reaches no manager.
    pub(super) fn log_in(&mut self, draft: &mut Draft, path: &Path) -> Result<Snapshot, Problem> {
        loop {
            if draft.jump.is_none() {
                self.set_jump(draft)?;
            }
            let mut failures = String::new();
            for sudo in [false, true] {
                draft.sudo = sudo;
                let mut config = config_load::at(path, &draft.text())?;
                config.timeouts.connect = LOGIN_DEADLINE;
                let mut executor = Executor::new(&Target::remembered(config)?, true)?;
                executor.pull()?;
                let snapshot = executor.fleet.observe(executor.config.nodes.keys(), None);
                if snapshot.engines().any(|(_, engine)| engine.nodes.is_ok()) {
                    return Ok(snapshot);
                }
                let why = |status: &HostStatus| match status.engine() {
                    Ok(engine) => engine.nodes.as_ref().err().cloned().unwrap_or_default(),
                    Err(why) => why.to_owned(),
                };
                let is_jump = |name: &String| {
                    let host = executor.pins.get(name).map(|pin| &pin.endpoint.host);
                    draft.jump.as_ref().is_some_and(|jump| Some(&jump.host) == host)
                };
                let hosts = snapshot.hosts.iter().filter(|(name, _)| !is_jump(name));
                failures = hosts.map(|(name, it)| format!("\n{name}: {}", why(it))).collect();
                if !snapshot.hosts.values().any(|it| matches!(it, HostStatus::EngineDown(_))) {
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

    /// Returns `None` when there is no terminal, or nothing was changed.
    fn ask_for_login(&mut self, draft: &mut Draft, problem: &Problem, base: &Path) -> Option<()> {
        // The defaults were only a guess, so why they fail is no news.
        let is_guess =
            draft.user == Ssh::USER && draft.identity_file.is_none() && draft.jump.is_none();
        let lines = problem.message.lines().take(if is_guess { 1 } else { 2 });
        let failure = lines.collect::<Vec<_>>().join(" ");
        let user = read_answer(&format!(
            "How do you log in? Enter keeps a value. So far, {}\nSSH user [{}]: ",
            failure.trim_end_matches(':'),
            draft.user
        ))?;
        let port = read_answer(&format!("SSH port [{}]: ", draft.port))?;
        let key = draft.identity_file.as_deref().unwrap_or("the agent");
        let key = read_answer(&format!("Private key file [{key}]: "))?;
        let jump = read_answer(&format!(
            "Jump host, as [USER@]HOST[:PORT], where HOST may name a server of Terraform's [{}]: ",
            self.jump.as_deref().unwrap_or("none")
        ))?;
        let given = |answer: &String| Some(answer.clone()).filter(|answer| !answer.is_empty());
        draft.user = given(&user).unwrap_or(draft.user.clone());
        draft.port = port.parse().unwrap_or(draft.port);
        draft.identity_file = given(&key)
            .map(|key| if key.starts_with('~') { key } else { portable(key.as_ref(), base) })
            .or(draft.identity_file.take());
        if !jump.is_empty() {
            (self.jump, self.jump_key, draft.jump) = (given(&jump), None, None);
        }
        [user, port, key, jump].iter().any(|answer| !answer.is_empty()).then_some(())
    }
}
