//! Requests to GitHub, and what each kind of failure means for a retry.

use std::time::Duration;

use http::header::{AUTHORIZATION, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use jiff::Timestamp;
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder};
use serde_json::Value;
use swarmctl_core::problem::{Cause, Fault, Problem};
use swarmctl_core::{config, secrecy};

use crate::live::web::Web;

const PER_PAGE: usize = 100;
/// GitHub serves no more than this of a filtered list.
const MOST_PAGES: usize = 10;
const MOST_REDIRECTS: usize = 3;
const API_VERSION: &str = "2022-11-28";
const DEADLINE: Duration = Duration::from_secs(15);
const ACCESS_HINT: &str = "check the names under `[github]`, and that the token has write access \
                           to Actions and Secrets (and Environments, if any)";

pub struct Client {
    octocrab: Octocrab,
    /// Without a slash at its end.
    api_url: String,
    authorization: HeaderValue,
    repository: String,
}

struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    text: String,
}

fn rate_limit(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    if status != StatusCode::FORBIDDEN && status != StatusCode::TOO_MANY_REQUESTS {
        return None;
    }
    let until_reset =
        || number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let now = Timestamp::now().as_second().unsigned_abs();
    let is_unstated = status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit");
    number("retry-after")
        .or(until_reset().map(|reset| reset.saturating_sub(now)))
        .or(is_unstated.then_some(60))
        .map(Duration::from_secs)
}

fn failed(method: &Method, url: &str, why: &str, hint: &str) -> Problem {
    let url = url.split('?').next().unwrap_or_default();
    Cause::Github.problem(format!("GitHub, {method} {url}: {why}"), hint)
}

impl Client {
    /// Must be called inside the runtime.
    pub fn new(settings: &config::GitHub, token: &str) -> Result<Self, Problem> {
        let web = Web::from_env().map_err(|error| {
            Cause::Github.problem(
                format!("cannot speak TLS to GitHub: {}", secrecy::describe(&*error)),
                "install this system's CA certificates, or name a bundle in SSL_CERT_FILE",
            )
        })?;
        let mut authorization = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
            Cause::Github.problem(
                "the GitHub token holds a character that no token has",
                "set its variable to the token alone, or run: gh auth login",
            )
        })?;
        authorization.set_sensitive(true);
        // octocrab's own transport knows no proxy, and its retry could dispatch twice.
        let transport = tower::service_fn(move |request: Request<OctoBody>| {
            let web = web.clone();
            async move { web.send(request).await }
        });
        let Ok(octocrab) =
            OctocrabBuilder::new_empty().with_service(transport).with_auth(AuthState::None).build();
        Ok(Self {
            octocrab,
            api_url: settings.api_url.trim_end_matches('/').to_owned(),
            authorization,
            repository: settings.repository.clone(),
        })
    }

    /// Follows the redirects of a renamed repository, so that a rename cannot strand an operation.
    /// A redirected write was not carried out. The token goes to no other site.
    async fn follow(
        &self,
        method: &Method,
        mut url: String,
        body: Option<&Value>,
    ) -> Result<Answer, octocrab::Error> {
        let mut redirects = 0;
        loop {
            let request = Request::builder()
                .method(method)
                .uri(&url)
                .header(AUTHORIZATION, &self.authorization)
                .header(USER_AGENT, "swarmctl")
                .header("x-github-api-version", API_VERSION);
            let request = self.octocrab.build_request(request, body)?;
            let response = self.octocrab.execute(request).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            let location = headers.get(LOCATION).and_then(|it| it.to_str().ok());
            match location.filter(|it| it.starts_with(&format!("{}/", self.api_url))) {
                Some(next) if status.is_redirection() && redirects < MOST_REDIRECTS => {
                    (url, redirects) = (next.to_owned(), redirects + 1);
                }
                _ => {
                    let text = self.octocrab.body_to_string(response).await?;
                    return Ok(Answer { status, headers, text });
                }
            }
        }
    }

    fn route(&self, path: &str) -> String {
        format!("/repos/{}{path}", self.repository)
    }

    fn outage(&self, method: &Method, path: &str, why: &str) -> Fault {
        let hint = "check the network, any proxy in HTTPS_PROXY, and GitHub's status";
        failed(method, &self.route(path), why, hint).uncertain()
    }

    async fn exchange(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Fault> {
        let url = self.route(path);
        tracing::debug!(%method, url, "github");
        tokio::time::timeout(DEADLINE, self.follow(method, format!("{}{url}", self.api_url), body))
            .await
            .map_err(|_| self.outage(method, path, &format!("no answer within {DEADLINE:?}")))?
            .map_err(|error| self.outage(method, path, &secrecy::describe(&error)))
    }

    fn judge(&self, method: &Method, path: &str, answer: Answer) -> Result<Option<Value>, Fault> {
        let Answer { status, headers, text } = answer;
        let body =
            if text.is_empty() { Ok(Value::Null) } else { serde_json::from_str::<Value>(&text) };
        if status.is_success() {
            return body.map(Some).map_err(|_| self.outage(method, path, "the answer is not JSON"));
        }
        let message =
            secrecy::redact(body.unwrap_or_default()["message"].as_str().unwrap_or_default());
        let why = format!("{} {message}", status.as_u16());
        let refusal = |hint| failed(method, &self.route(path), &why, hint).permanent();
        match rate_limit(status, &headers, &message) {
            Some(after) => Err(Fault {
                retry_after: Some(after),
                ..refusal("wait for the rate limit to pass")
            }),
            None if status == StatusCode::NOT_FOUND => Ok(None),
            None if status.is_server_error() => Err(self.outage(method, path, &why)),
            None if status.is_redirection() => {
                Err(refusal("set `github.api_url` and `github.repository` to where they are now"))
            }
            None => Err(refusal(ACCESS_HINT)),
        }
    }

    /// `None` is GitHub's 404, which it also gives for what the token may not see.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>, Fault> {
        self.judge(&method, path, self.exchange(&method, path, body).await?)
    }

    fn missing(&self, path: &str) -> Fault {
        let path = path.split('?').next().unwrap_or_default();
        let message =
            format!("GitHub has no {}{path}, or the token may not see it", self.repository);
        let hint = if path.contains("/workflows/") {
            format!("push the workflow to the default branch if it is new; otherwise {ACCESS_HINT}")
        } else {
            ACCESS_HINT.into()
        };
        Cause::Github.problem(message, hint).permanent()
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Fault> {
        self.request(method, path, body).await?.ok_or_else(|| self.missing(path))
    }

    /// Posts `older` if the server rejects `body` as invalid, which means that it did nothing.
    pub async fn post_either(
        &self,
        path: &str,
        body: &Value,
        older: &Value,
    ) -> Result<Value, Fault> {
        let answer = self.exchange(&Method::POST, path, Some(body)).await?;
        if answer.status == StatusCode::UNPROCESSABLE_ENTITY {
            return self.send(Method::POST, path, Some(older)).await;
        }
        self.judge(&Method::POST, path, answer)?.ok_or_else(|| self.missing(path))
    }

    pub async fn get(&self, path: &str) -> Result<Value, Fault> {
        self.send(Method::GET, path, None).await
    }

    /// Every page of the array `field`, which is empty if the first is a 404. The path ends in `?` or `&`.
    pub async fn list(&self, path: &str, field: &str) -> Result<Vec<Value>, Fault> {
        let mut all = Vec::new();
        for page in 1..=MOST_PAGES {
            let path = format!("{path}per_page={PER_PAGE}&page={page}");
            let mut answer = match self.request(Method::GET, &path, None).await? {
                Some(answer) => answer,
                None if page == 1 => break,
                None => return Err(self.missing(&path)),
            };
            let Value::Array(items) = answer[field].take() else {
                return Err(Cause::Github
                    .problem(format!("GitHub's answer has no `{field}`"), "check `github.api_url`")
                    .into());
            };
            let is_last = items.len() < PER_PAGE;
            all.extend(items);
            if is_last {
                break;
            }
        }
        Ok(all)
    }
}
