//! Messages to a Slack-compatible webhook. A failure warns, and never stops an operation.

use std::env;
use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Uri, header};
use http_body_util::Full;

use super::Web;
use crate::report::console;
use swarmctl_core::config::Config;
use swarmctl_core::problem::{Cause, Problem, hint};
use swarmctl_core::secrecy;
use swarmctl_core::text::keeping_lines;

const DEADLINE: Duration = Duration::from_secs(5);

/// The URL is a credential, so this derives no `Debug`.
#[derive(Clone)]
pub struct Webhook(Option<Uri>);

impl Webhook {
    pub const NONE: Self = Self(None);

    pub fn from_env(config: &Config) -> Result<Self, Problem> {
        let Some(variable) = config.notify.as_ref().map(|notify| &notify.webhook_env) else {
            return Ok(Self::NONE);
        };
        if variable.contains('/') {
            return Err(Cause::Config.problem(
                "`notify.webhook_env` holds a URL",
                "put the URL in an environment variable, and give that variable's name",
            ));
        }
        let text = env::var(variable).unwrap_or_default();
        secrecy::remember(text.trim());
        match text.trim().parse::<Uri>() {
            Ok(url) if url.scheme().is_some() => Ok(Self(Some(url))),
            _ => Err(Cause::Config.problem(
                format!("${variable}, named by `notify.webhook_env`, holds no URL"),
                format!("export {variable} with the webhook's URL"),
            )),
        }
    }

    /// Only warns of an unusable URL, since some commands must work whatever else is broken.
    pub fn if_usable(config: &Config) -> Self {
        Self::from_env(config).unwrap_or_else(|problem| {
            let warning = hint!("{}, so nothing is posted; {}", problem.message, problem.hint);
            console::warn(warning.render(""));
            Self::NONE
        })
    }

    pub async fn post(&self, text: &str) {
        self.delivers(text).await;
    }

    /// Posts, and says whether the message arrived.
    pub async fn delivers(&self, text: &str) -> bool {
        let Some(url) = &self.0 else { return false };
        let sent = tokio::time::timeout(DEADLINE, send(url, text)).await;
        let sent = sent.unwrap_or_else(|elapsed| Err(elapsed.into()));
        if let Err(error) = &sent {
            console::warn(format!(
                "the webhook did not take this message ({}); post it yourself:\n{text}",
                secrecy::describe(&**error)
            ));
        }
        sent.is_ok()
    }
}

async fn send(url: &Uri, text: &str) -> Result<(), Box<dyn Error + Send + Sync>> {
    // Slack reads these three as mentions and links.
    let text = keeping_lines(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let body = serde_json::json!({ "text": text }).to_string();
    let request = Request::post(url)
        .header(header::CONTENT_TYPE, "application/json")
        .body(Full::<Bytes>::from(body))?;
    let status = Web::from_env()?.send(request).await?.status();
    if status.is_success() { Ok(()) } else { Err(status.to_string().into()) }
}
