//! The endpoints.

use bytes::Bytes;
use http::header::{AUTHORIZATION, USER_AGENT};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::models;
use crate::query::Query;
use crate::reply::{Outcome, Reply};
use crate::runs::{DEFAULT_BRANCH, Workflow};
use crate::secrets::Scope;
use crate::state::{Shared, State};
use crate::{RunDetails, SecretAccess, runner};

pub const API_PATH: &str = "/api/v3";
pub const WEBHOOK_PATH: &str = "/webhook";
const REPOSITORY_ID: &str = "4711";

type Request = http::Request<Bytes>;

pub fn answer(shared: &Shared, request: &Request) -> Reply {
    let (method, path) = (request.method().as_str(), request.uri().path());
    let mut state = shared.lock();
    state.requests.push((method.to_owned(), path.to_owned()));
    let fault = state.faults.take(method, path);
    let call =
        Call { query: Query::new(request.uri()), state: &mut state, shared, request, method };
    let carry_out = || call.route().unwrap_or_else(|refusal| refusal);
    match fault {
        Some(fault) => fault.apply(carry_out),
        None => carry_out(),
    }
}

struct Call<'a> {
    shared: &'a Shared,
    state: &'a mut State,
    request: &'a Request,
    method: &'a str,
    query: Query,
}

impl Call<'_> {
    fn route(self) -> Outcome {
        let path = self.request.uri().path();
        if (self.method, path) == ("POST", WEBHOOK_PATH) {
            return self.webhook();
        }
        let path = path.strip_prefix(API_PATH).ok_or_else(Reply::not_found)?;
        self.authenticate()?;
        let decoded: Vec<_> = path
            .split('/')
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
            .collect();
        let segments: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        match segments.as_slice() {
            ["", "repos", owner, name, rest @ ..] if self.state.site.is(owner, name) => {
                self.repository(rest)
            }
            ["", "repos", owner, name, ..]
                if self.state.former_name == Some(format!("{owner}/{name}")) =>
            {
                Ok(self.redirect(&format!("/repos/{owner}/{name}")))
            }
            ["", "repositories", REPOSITORY_ID, rest @ ..] => self.repository(rest),
            _ => Err(Reply::not_found()),
        }
    }

    /// A renamed repository is sent on to its ID: a read by 301, a write by 307.
    fn redirect(&self, old_prefix: &str) -> Reply {
        let target = self.request.uri().to_string();
        let target = target.replacen(old_prefix, &format!("/repositories/{REPOSITORY_ID}"), 1);
        Reply::error(if self.method == "GET" { 301 } else { 307 }, "Moved Permanently")
            .header("location", format!("{}{target}", self.state.site.origin))
    }

    fn authenticate(&self) -> Result<(), Reply> {
        let headers = self.request.headers();
        if !headers.contains_key(USER_AGENT) {
            return Err(Reply::text(403, "A User-Agent header is required."));
        }
        let header = headers
            .get(AUTHORIZATION)
            .ok_or_else(|| Reply::error(401, "Requires authentication"))?;
        match header.to_str().ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, token))
                if matches!(scheme.to_ascii_lowercase().as_str(), "bearer" | "token")
                    && token == self.state.token =>
            {
                Ok(())
            }
            _ => Err(Reply::error(401, "Bad credentials")),
        }
    }

    fn body(&self) -> Result<Value, Reply> {
        serde_json::from_slice(self.request.body())
            .map_err(|_| Reply::error(400, "Problems parsing JSON"))
    }

    fn webhook(self) -> Outcome {
        let body = self.body().map_err(|_| Reply::text(400, "invalid_payload"))?;
        let text = body["text"].as_str().filter(|text| !text.is_empty());
        let text = text.ok_or_else(|| Reply::text(400, "no_text"))?;
        self.state.messages.push(text.to_owned());
        Ok(Reply::text(200, "ok"))
    }

    fn repository(self, path: &[&str]) -> Outcome {
        match (self.method, path) {
            ("GET", []) => Ok(Reply::json(200, &models::repository(&self.state.site))),
            ("GET", ["environments"]) => {
                let all: Vec<_> = self.state.vaults.environments().collect();
                Ok(self.query.page("environments", &all, |name| models::environment(name)))
            }
            ("GET", ["actions", "runs", id]) => {
                let run = id.parse().ok().and_then(|id| self.state.runs.get(id));
                Ok(Reply::json(200, &self.state.site.run(run.ok_or_else(Reply::not_found)?)))
            }
            (_, ["actions", "workflows", file_or_id, rest @ ..]) => self.workflow(file_or_id, rest),
            (_, ["actions", "secrets", rest @ ..]) => self.secrets(&Scope::Repository, rest),
            (_, ["environments", name, "secrets", rest @ ..]) => {
                self.secrets(&Scope::Environment((*name).to_owned()), rest)
            }
            _ => Err(Reply::not_found()),
        }
    }

    fn secrets(self, scope: &Scope, path: &[&str]) -> Outcome {
        let needed = match self.method {
            "GET" => SecretAccess::ReadOnly,
            _ => SecretAccess::ReadWrite,
        };
        if self.state.secret_access < needed {
            let message = "Resource not accessible by personal access token";
            return Err(Reply::error(403, message));
        }
        let body = self.body();
        let vault = self.state.vaults.get_mut(scope).ok_or_else(Reply::not_found)?;
        match (self.method, path) {
            ("GET", ["public-key"]) => {
                let key = json!({ "key_id": vault.key_id(), "key": vault.public_key() });
                Ok(Reply::json(200, &key))
            }
            ("GET", [name]) => {
                let secret = vault.get(name).ok_or_else(Reply::not_found)?;
                Ok(Reply::json(200, &models::secret(name, secret)))
            }
            ("PUT", [name]) => {
                let body = body?;
                check_secret_name(name)?;
                let value = vault
                    .open(string(&body, "key_id")?, string(&body, "encrypted_value")?)
                    .map_err(|reason| Reply::error(422, reason))?;
                let reply = match vault.get(name) {
                    Some(_) => Reply::no_content(),
                    None => Reply::json(201, &json!({})),
                };
                vault.set(name, value);
                Ok(reply)
            }
            _ => Err(Reply::not_found()),
        }
    }

    fn workflow(self, file_or_id: &str, path: &[&str]) -> Outcome {
        let workflow = *self.state.workflow(file_or_id).ok_or_else(Reply::not_found)?;
        match (self.method, path) {
            ("GET", []) => Ok(Reply::json(200, &models::workflow(&self.state.site, &workflow))),
            ("GET", ["runs"]) => {
                let State { search_index, stale_list, runs, .. } = &*self.state;
                let lagging = if self.query.has_filter() { search_index } else { stale_list };
                let runs = lagging.as_ref().unwrap_or(runs);
                let runs = self.query.filter(runs.newest_first(workflow.id))?;
                let site = &self.state.site;
                Ok(self.query.page("workflow_runs", &runs, |run| site.run(run)))
            }
            ("POST", ["dispatches"]) => self.dispatch(&workflow),
            _ => Err(Reply::not_found()),
        }
    }

    fn dispatch(self, workflow: &Workflow) -> Outcome {
        let body = self.body()?;
        let git_ref = string(&body, "ref")?;
        if git_ref.strip_prefix("refs/heads/").unwrap_or(git_ref) != DEFAULT_BRANCH {
            return Err(Reply::error(422, &format!("No ref found for: {git_ref}")));
        }
        if !workflow.enabled {
            let message = "Cannot trigger a 'workflow_dispatch' on a disabled workflow";
            return Err(Reply::error(422, message));
        }
        let details = (body["return_run_details"] == true).then_some(self.state.run_details);
        if details == Some(RunDetails::Rejected) {
            let message = "Invalid request.\n\n\"return_run_details\" is not a permitted key.";
            return Err(Reply::error(422, message));
        }
        let id = runner::queue(self.shared, self.state, workflow.id);
        Ok(match details {
            Some(RunDetails::OnRequest) => Reply::json(200, &json!({ "workflow_run_id": id })),
            _ => Reply::no_content(),
        })
    }
}

fn string<'a>(body: &'a Value, field: &str) -> Result<&'a str, Reply> {
    body[field].as_str().ok_or_else(|| {
        Reply::error(
            422,
            &format!("Invalid request.\n\n\"{field}\" is missing or is not a string."),
        )
    })
}

fn check_secret_name(name: &str) -> Result<(), Reply> {
    let valid = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !name.to_ascii_uppercase().starts_with("GITHUB_");
    let rule = "A secret's name has only letters, digits and underscores, and does not start with \
                a digit or GITHUB_.";
    valid.then_some(()).ok_or_else(|| Reply::error(422, rule))
}
