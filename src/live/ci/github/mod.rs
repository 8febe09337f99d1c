//! The secret and the workflows.

mod client;
mod runs;
#[cfg(test)]
mod tests;
mod token;

use std::cell::Cell;

use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_box::PublicKey;
use crypto_box::aead::OsRng;
use futures_util::future::try_join_all;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use swarmctl_core::config;
use swarmctl_core::plan::record::Run;
use swarmctl_core::problem::{Cause, Fault, Problem, quoted};

use crate::live::process::runner::Runner;
use client::Client;
use runs::Listed;

const UNFINISHED: [&str; 5] = ["requested", "waiting", "pending", "queued", "in_progress"];
/// A run may wait for approval, or be re-run, long after it was created.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(7 * 24);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct GitHub {
    client: Client,
    settings: config::GitHub,
    /// The ID of the run that our last dispatch started, if GitHub named it.
    dispatched: Cell<Option<u64>>,
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn secrets_of(environment: Option<&str>) -> String {
    environment
        .map_or("/actions/secrets".into(), |name| format!("/environments/{}/secrets", encode(name)))
}

fn workflow_path(file: &str) -> String {
    format!("/actions/workflows/{}", encode(file))
}

fn unreadable(what: &str) -> Fault {
    Cause::Github
        .problem(format!("GitHub's {what} cannot be read"), "check `github.api_url`")
        .permanent()
}

fn typed<T: DeserializeOwned>(what: &str, answer: &Value) -> Result<T, Fault> {
    T::deserialize(answer).map_err(|_| unreadable(what))
}

fn listed(values: &[Value]) -> Result<Vec<Listed>, Fault> {
    values.iter().map(|run| typed("list of runs", run)).collect()
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    default_branch: String,
}

#[derive(Deserialize)]
struct Workflow {
    state: String,
}

#[derive(Deserialize)]
struct Environment {
    name: String,
}

#[derive(Deserialize)]
struct SealingKey {
    key: String,
    key_id: KeyId,
}

/// Some servers give it as a number.
#[derive(Deserialize)]
#[serde(untagged)]
enum KeyId {
    Text(String),
    Number(u64),
}

impl GitHub {
    pub fn new(settings: &config::GitHub, runner: &Runner) -> Result<Self, Problem> {
        Self::with_token(settings, &token::find(&settings.api_url, runner)?)
    }

    fn with_token(settings: &config::GitHub, token: &str) -> Result<Self, Problem> {
        let client = Client::new(settings, token)?;
        Ok(Self { client, settings: settings.clone(), dispatched: Cell::default() })
    }

    async fn page_of_runs(&self, workflow: &str, query: &str) -> Result<Vec<Listed>, Fault> {
        let page = self.client.get(&format!("{}/runs?{query}", workflow_path(workflow))).await?;
        listed(page["workflow_runs"].as_array().ok_or_else(|| unreadable("list of runs"))?)
    }

    /// The newest runs, and older ones that match a filter. A filtered list comes from a search
    /// that can lag, so it is never believed alone, and the caller picks the runs that it wants.
    async fn runs_of(&self, workflow: &str, filters: &[String]) -> Result<Vec<Listed>, Fault> {
        let queries = filters.iter().map(String::as_str).chain(["per_page=100"]);
        let pages = try_join_all(queries.map(|query| self.page_of_runs(workflow, query))).await?;
        Ok(runs::merged(pages.into_iter().flatten()))
    }

    pub async fn successful_backups(&self) -> Result<Vec<Run>, Fault> {
        let workflow = self.settings.backup_workflow.as_deref().unwrap_or_default();
        let runs = self.runs_of(workflow, &["status=success".into()]).await?;
        Ok(runs.into_iter().map(Run::from).filter(Run::has_succeeded).collect())
    }

    pub async fn unfinished_deploys(&self) -> Result<Vec<Run>, Fault> {
        let filters = UNFINISHED.map(|status| format!("status={status}"));
        let workflows = self.settings.deploy_workflows.iter();
        let lists = try_join_all(workflows.map(|it| self.runs_of(it, &filters))).await?;
        let oldest_first = runs::merged(lists.into_iter().flatten()).into_iter().rev();
        Ok(oldest_first.map(Run::from).filter(|run| !run.is_finished()).collect())
    }

    pub async fn deploys_since(&self, since: Timestamp) -> Result<Vec<Run>, Fault> {
        let created = encode(&format!(">={:.0}", since - LOOK_BACK));
        let mut all = Vec::new();
        for workflow in &self.settings.deploy_workflows {
            let path = format!("{}/runs?created={created}&", workflow_path(workflow));
            all.extend(listed(&self.client.list(&path, "workflow_runs").await?)?);
            all.extend(self.runs_of(workflow, &[]).await?);
        }
        Ok(runs::merged(all).into_iter().map(Run::from).collect())
    }

    async fn repository(&self) -> Result<Repository, Fault> {
        typed("repository", &self.client.get("").await?)
    }

    /// GitHub redirects an old name only until someone takes it for another repository.
    async fn renaming(&self) -> Result<Option<Problem>, Fault> {
        let (new, old) = (self.repository().await?.full_name, &self.settings.repository);
        Ok((!new.eq_ignore_ascii_case(old)).then(|| {
            Cause::Github.problem(
                format!("the repository {old} has been renamed or transferred, and is now {new}"),
                format!("set `github.repository` to \"{new}\" in swarmctl.toml"),
            )
        }))
    }

    fn verify_workflow(&self) -> &str {
        self.settings.verify_workflow.as_deref().unwrap_or_default()
    }

    async fn verify_ref(&self) -> Result<String, Fault> {
        match &self.settings.verify_ref {
            Some(name) => Ok(name.clone()),
            None => Ok(self.repository().await?.default_branch),
        }
    }

    pub async fn verify_workflow_problems(&self) -> Result<Vec<Problem>, Fault> {
        if let Some(problem) = self.renaming().await? {
            return Ok(vec![problem]);
        }
        let workflow = self.verify_workflow();
        let Workflow { state } =
            typed("workflow", &self.client.get(&workflow_path(workflow)).await?)?;
        let is_active = state == "active";
        let hint = format!(
            "gh workflow enable {} --repo {}; for a repair, pass --skip-verify-run",
            quoted(workflow),
            self.settings.repository
        );
        Ok((!is_active)
            .then(|| {
                Cause::Verification.problem(format!("the workflow {workflow} is disabled"), hint)
            })
            .into_iter()
            .collect())
    }

    /// Once GitHub has named our own run, that one is read directly, and no earlier one counts.
    pub async fn verification_runs(&self) -> Result<Vec<Run>, Fault> {
        let name = self.verify_ref().await?;
        let branch = name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/");
        let filter = format!("event=workflow_dispatch&branch={}", encode(branch));
        let mut all = self.runs_of(self.verify_workflow(), &[filter]).await?;
        all.retain(|run| run.was_dispatched_on(branch));
        if let Some(ours) = self.dispatched.get() {
            let path = format!("/actions/runs/{ours}");
            all.retain(|run| run.id >= ours);
            all.extend(listed(self.client.request(Method::GET, &path, None).await?.as_slice())?);
        }
        Ok(runs::merged(all).into_iter().map(Run::from).collect())
    }

    pub async fn dispatch(&self) -> Result<(), Fault> {
        let name =
            self.verify_ref().await.map_err(|fault| Fault { may_have_happened: false, ..fault })?;
        let path = format!("{}/dispatches", workflow_path(self.verify_workflow()));
        // An older Enterprise Server ignores the second field, or rejects it.
        let body = json!({ "ref": name, "return_run_details": true });
        let answer = self.client.post_either(&path, &body, &json!({ "ref": name })).await?;
        self.dispatched.set(answer["workflow_run_id"].as_u64());
        Ok(())
    }

    async fn public_key(&self) -> Result<(String, PublicKey), Fault> {
        let answer = self
            .client
            .get(&format!("{}/public-key", secrets_of(self.settings.environment.as_deref())))
            .await?;
        let SealingKey { key, key_id } = typed("public key", &answer)?;
        let key = BASE64_STANDARD.decode(key).ok().and_then(|key| PublicKey::from_slice(&key).ok());
        let id = match key_id {
            KeyId::Text(id) => id,
            KeyId::Number(id) => id.to_string(),
        };
        Ok((id, key.ok_or_else(|| unreadable("public key"))?))
    }

    /// An environment's secret outranks the repository's, so a push would go unread.
    pub async fn secret_problems(&self) -> Result<Vec<Problem>, Fault> {
        self.public_key().await?;
        if let Some(problem) = self.renaming().await? {
            return Ok(vec![problem]);
        }
        let config::GitHub { secret, repository, environment, .. } = &self.settings;
        let mut problems = Vec::new();
        if environment.is_some() {
            return Ok(problems);
        }
        // A private repository whose plan has no environments answers 404.
        for environment in self.client.list("/environments?", "environments").await? {
            let name = &typed::<Environment>("list of environments", &environment)?.name;
            if self
                .client
                .request(Method::GET, &format!("{}/{secret}", secrets_of(Some(name))), None)
                .await?
                .is_some()
            {
                problems.push(Cause::Secret.problem(
                    format!(
                        "the environment {name} has its own {secret}, which hides the repository's"
                    ),
                    format!(
                        "set `github.environment`, or run: gh secret delete {secret} --env {} \
                         --repo {repository}",
                        quoted(name)
                    ),
                ));
            }
        }
        Ok(problems)
    }

    fn secret_path(&self) -> String {
        format!("{}/{}", secrets_of(self.settings.environment.as_deref()), self.settings.secret)
    }

    pub async fn secret_updated_at(&self) -> Result<Option<Timestamp>, Fault> {
        let path = self.secret_path();
        let secret = self.client.request(Method::GET, &path, None).await?;
        secret
            .map(|secret| {
                Timestamp::deserialize(&secret["updated_at"]).map_err(|_| unreadable("secret"))
            })
            .transpose()
    }

    pub async fn put_secret(&self, value: &str) -> Result<(), Fault> {
        let (key_id, key) = self.public_key().await?;
        let sealed =
            key.seal(&mut OsRng, value.as_bytes()).map_err(|_| unreadable("public key"))?;
        let body = json!({ "key_id": key_id, "encrypted_value": BASE64_STANDARD.encode(sealed) });
        let path = self.secret_path();
        self.client.send(Method::PUT, &path, Some(&body)).await.map(drop)
    }
}
