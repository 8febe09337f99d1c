//! The part of GitHub's REST API that swarmctl uses, and a Slack-style webhook on loopback, for
//! tests.
//!
//! [`GitHub`] starts with the workflows `deploy.yml`, `backup-verify.yml` and
//! `verify-host-keys.yml`, the branch `main`, and one fresh successful backup-verify run.
//! A dispatched run logs in to the [`Runner`]'s hosts with OpenSSH, trusting only
//! [`HOST_KEYS_SECRET`]. Methods panic when given a workflow that does not exist.

mod api;
mod faults;
mod models;
mod query;
mod reply;
mod runner;
mod runs;
mod secrets;
mod server;
mod state;

use std::net::{Ipv4Addr, TcpListener};

use jiff::SignedDuration;

pub use faults::Fault;
pub use runner::{HOST_KEYS_SECRET, JOB_ENVIRONMENT, Runner};
pub use runs::{Run, RunSpec};
pub use secrets::Scope;
use server::Server;
use state::{Shared, State};

/// What a [`GitHub`] starts with.
#[derive(Clone, Debug)]
pub struct Options {
    /// `owner/name`.
    pub repository: String,
    /// The only token that is accepted.
    pub token: String,
    pub runner: Runner,
}

/// What the token may do with secrets. Anything more gets a 403.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretAccess {
    Denied,
    ReadOnly,
    /// The default.
    ReadWrite,
}

/// What a dispatch does with `return_run_details`. Older Enterprise Servers do not know the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunDetails {
    /// The default.
    OnRequest,
    Ignored,
    Rejected,
}

/// A running stand-in. It serves until it is dropped.
pub struct GitHub {
    state: Shared,
    _server: Server,
}

impl GitHub {
    pub fn start(options: Options) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let address = listener.local_addr().expect("a bound address");
        let state = Shared::new(State::new(options, format!("http://{address}")));
        let github = Self { _server: Server::start(listener, state.clone()), state };
        github.add_run("backup-verify.yml", RunSpec::succeeded().ago(SignedDuration::from_mins(5)));
        github
    }

    /// Enterprise style: ends in `/api/v3`.
    pub fn api_url(&self) -> String {
        self.state.lock().site.api_url()
    }

    pub fn webhook_url(&self) -> String {
        format!("{}{}", self.state.lock().site.origin, api::WEBHOOK_PATH)
    }

    /// The `text` of each webhook post, oldest first.
    pub fn messages(&self) -> Vec<String> {
        self.state.lock().messages.clone()
    }

    /// The method and path of each request, oldest first. The path is as it was sent, with
    /// `/api/v3` and without the query.
    pub fn requests(&self) -> Vec<(String, String)> {
        self.state.lock().requests.clone()
    }

    /// Where dispatched runs log in from now on.
    pub fn set_runner_hosts(&self, hosts: Vec<String>) {
        self.state.lock().runner.hosts = hosts;
    }

    pub fn add_environment(&self, name: &str) {
        self.state.lock().vaults.get_or_create(Scope::Environment(name.to_owned()));
    }

    /// Creates the environment too, if the scope names a new one.
    pub fn set_secret(&self, scope: Scope, name: &str, value: &str) {
        let mut state = self.state.lock();
        state.vaults.get_or_create(scope).set(name, value.into());
    }

    /// The decrypted value.
    pub fn secret(&self, scope: Scope, name: &str) -> Option<String> {
        let value = self.state.lock().vaults.value(&scope, name)?;
        Some(String::from_utf8_lossy(&value).into_owned())
    }

    pub fn set_secret_access(&self, access: SecretAccess) {
        self.state.lock().secret_access = access;
    }

    /// Records a run, which stays as given. Returns its ID.
    pub fn add_run(&self, workflow_file: &str, spec: RunSpec) -> u64 {
        let mut state = self.state.lock();
        let workflow = state.workflow_named(workflow_file).id;
        state.runs.add(workflow, spec)
    }

    pub fn finish_run(&self, id: u64, conclusion: &str) {
        self.state.lock().runs.get_mut(id).expect("a recorded run").finish(conclusion);
    }

    pub fn clear_runs(&self, workflow_file: &str) {
        let mut state = self.state.lock();
        let workflow = state.workflow_named(workflow_file).id;
        state.runs.clear(workflow);
    }

    /// A workflow's runs, newest first.
    pub fn runs(&self, workflow_file: &str) -> Vec<Run> {
        let mut state = self.state.lock();
        let workflow = state.workflow_named(workflow_file).id;
        state.runs.newest_first(workflow).cloned().collect()
    }

    /// From now on, a list of runs with a filter shows them as they are at this moment.
    pub fn freeze_filtered_lists(&self) {
        let mut state = self.state.lock();
        state.search_index = Some(state.runs.clone());
    }

    /// The same for every list. A run can still be read by its ID.
    pub fn freeze_all_lists(&self) {
        self.freeze_filtered_lists();
        let mut state = self.state.lock();
        state.stale_list = Some(state.runs.clone());
    }

    pub fn set_run_details(&self, details: RunDetails) {
        self.state.lock().run_details = details;
    }

    /// Gives the repository another name under the same owner. The old one is redirected.
    pub fn rename(&self, name: &str) {
        let mut state = self.state.lock();
        state.former_name = Some(state.site.full_name());
        name.clone_into(&mut state.site.name);
    }

    /// Blocks dispatches; cancels nothing.
    pub fn disable_workflow(&self, workflow_file: &str) {
        self.state.lock().workflow_named(workflow_file).enabled = false;
    }

    /// Applies `fault` to the next `times` requests with this method whose path contains
    /// `path_fragment`. Where several faults match, the one injected first applies.
    pub fn inject(&self, method: &str, path_fragment: &str, fault: Fault, times: usize) {
        let mut state = self.state.lock();
        state.faults.add(method, path_fragment, fault, times);
    }

    /// Like [`Self::inject`], until [`Self::clear_faults`].
    pub fn inject_until_cleared(&self, method: &str, path_fragment: &str, fault: Fault) {
        self.inject(method, path_fragment, fault, usize::MAX);
    }

    pub fn clear_faults(&self) {
        self.state.lock().faults = faults::Faults::default();
    }
}
