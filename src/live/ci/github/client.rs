//! What carries octocrab's requests, and what each kind of failure means for a retry.
//!
//! octocrab's own transport knows no proxy, its retry could dispatch twice, and its errors lack the
//! headers that say when a rate limit ends.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use jiff::Timestamp;
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder};
use serde_json::Value;
use swarmctl_core::problem::{Cause, Fault, Problem, hint, shell};
use swarmctl_core::secrecy;
use tower::BoxError;

use crate::live::web::Web;

const MOST_REDIRECTS: usize = 3;
const API_VERSION: &str = "2022-11-28";
const DEADLINE: Duration = Duration::from_secs(15);
const ACCESS_HINT: &str = "check the names under `[github]`, and that the token has write access \
                           to Actions and Secrets (and Environments, if any)";

struct Transport {
    web: Web,
    /// It has no slash at its end.
    api_url: String,
    authorization: HeaderValue,
}

/// A request that has failed, on its way through octocrab to the caller.
#[derive(Debug, thiserror::Error)]
#[error("{}", fault.problem.message)]
struct FailedRequest {
    status: Option<StatusCode>,
    fault: Fault,
}

/// Must be called inside the runtime.
pub fn connect(api_url: &str, token: &str) -> Result<Octocrab, Problem> {
    let web = Web::from_env().map_err(|error| {
        Cause::Github.problem(
            format!("cannot speak TLS to GitHub: {}", secrecy::describe(&*error)),
            "install this system's CA certificates, or name a bundle in SSL_CERT_FILE",
        )
    })?;
    let mut authorization = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
        Cause::Github.problem(
            "the GitHub token holds a character that no token has",
            hint!("set its variable to the token alone, or run: {}", shell!("gh auth login")),
        )
    })?;
    authorization.set_sensitive(true);
    let api_url = api_url.trim_end_matches('/').to_owned();
    let transport = Arc::new(Transport { web, api_url, authorization });
    let service = tower::service_fn(move |request| transport.clone().send(request));
    let Ok(octocrab) =
        OctocrabBuilder::new_empty().with_service(service).with_auth(AuthState::None).build();
    Ok(octocrab)
}

pub fn unreadable(what: &str) -> Fault {
    let message = format!("GitHub's {what} cannot be read");
    Cause::Github.problem(message, "check `github.api_url`").permanent()
}

/// The answer to a call that has asked for `what`.
pub fn answer<T>(what: &str, outcome: octocrab::Result<T>) -> Result<T, Fault> {
    outcome.map_err(|error| failed_request(&error).map_or(unreadable(what), |it| it.fault.clone()))
}

/// The same, but `None` if GitHub has refused the call with `status`.
pub fn answer_unless<T>(
    status: StatusCode,
    what: &str,
    outcome: octocrab::Result<T>,
) -> Result<Option<T>, Fault> {
    match outcome {
        Err(error) if failed_request(&error).is_some_and(|it| it.status == Some(status)) => {
            Ok(None)
        }
        other => answer(what, other).map(Some),
    }
}

fn failed_request(error: &octocrab::Error) -> Option<&FailedRequest> {
    let octocrab::Error::Service { source, .. } = error else { return None };
    source.downcast_ref()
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

/// GitHub also answers 404 for what the token may not see.
fn missing(path: &str) -> Fault {
    let name = path.strip_prefix("/repos/").unwrap_or(path);
    let message = format!("GitHub has no {name}, or the token may not see it");
    let hint = if path.contains("/actions/workflows/") {
        format!("push the workflow to the default branch if it is new; otherwise {ACCESS_HINT}")
    } else {
        ACCESS_HINT.into()
    };
    Cause::Github.problem(message, hint).permanent()
}

impl Transport {
    /// Only a success reaches octocrab as a response.
    async fn send(
        self: Arc<Self>,
        request: Request<OctoBody>,
    ) -> Result<Response<Full<Bytes>>, FailedRequest> {
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        tracing::debug!(%method, url = %request.uri(), "github");
        let failed = |why: &str, hint: &str| {
            Cause::Github.problem(format!("GitHub, {method} {path}: {why}"), hint)
        };
        let outage = |why: &str| {
            failed(why, "check the network, any proxy in HTTPS_PROXY, and GitHub's status")
                .uncertain()
        };
        let unanswered = |why: String| FailedRequest { status: None, fault: outage(&why) };
        let response = tokio::time::timeout(DEADLINE, self.follow(request))
            .await
            .map_err(|_| unanswered(format!("no answer within {DEADLINE:?}")))?
            .map_err(|error| unanswered(secrecy::describe(&*error)))?;

        let (status, body) = (response.status(), serde_json::from_slice::<Value>(response.body()));
        if status.is_success() && (body.is_ok() || response.body().is_empty()) {
            return Ok(response.map(Full::new));
        }
        let message =
            secrecy::redact(body.unwrap_or_default()["message"].as_str().unwrap_or_default());
        let why = format!("{} {message}", status.as_u16());
        let refusal = |hint| failed(&why, hint).permanent();
        let fault = match rate_limit(status, response.headers(), &message) {
            retry_after @ Some(_) => {
                Fault { retry_after, ..refusal("wait for the rate limit to pass") }
            }
            None if status.is_success() => outage("the answer is not JSON"),
            None if status == StatusCode::NOT_FOUND => missing(&path),
            None if status.is_server_error() => outage(&why),
            None if status.is_redirection() => {
                refusal("set `github.api_url` and `github.repository` to where they are now")
            }
            None => refusal(ACCESS_HINT),
        };
        Err(FailedRequest { status: Some(status), fault })
    }

    /// Follows the redirects of a renamed repository, so that a rename cannot strand an operation.
    /// A redirected write was not carried out. The token goes to no other site.
    async fn follow(&self, request: Request<OctoBody>) -> Result<Response<Bytes>, BoxError> {
        let (mut head, body) = request.into_parts();
        let body = Full::new(body.collect().await?.to_bytes());
        head.uri = format!("{}{}", self.api_url, head.uri).parse()?;
        head.headers.insert(AUTHORIZATION, self.authorization.clone());
        head.headers.insert(USER_AGENT, HeaderValue::from_static("swarmctl"));
        head.headers.insert("x-github-api-version", HeaderValue::from_static(API_VERSION));
        let mut redirects = 0;
        loop {
            let request = Request::from_parts(head.clone(), body.clone());
            let (answer, body) = self.web.send(request).await?.into_parts();
            let location = answer.headers.get(LOCATION).and_then(|it| it.to_str().ok());
            match location.filter(|it| it.starts_with(&format!("{}/", self.api_url))) {
                Some(next) if answer.status.is_redirection() && redirects < MOST_REDIRECTS => {
                    (head.uri, redirects) = (next.parse()?, redirects + 1);
                }
                _ => return Ok(Response::from_parts(answer, body.collect().await?.to_bytes())),
            }
        }
    }
}
