//! Answers, shaped as GitHub shapes them.

use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

/// A refusal is the `Err`, so that handlers can leave early with `?`.
pub type Outcome = Result<Reply, Reply>;

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Reply {
    pub fn no_content() -> Self {
        Self { status: 204, headers: Vec::new(), body: String::new() }
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self::typed(status, "text/plain", body.to_owned())
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::typed(status, "application/json; charset=utf-8", body.to_string())
    }

    fn typed(status: u16, content_type: &str, body: String) -> Self {
        Self { status, headers: vec![("content-type", content_type.to_owned())], body }
    }

    pub fn error(status: u16, message: &str) -> Self {
        let body = json!({
            "message": message,
            "documentation_url": "https://docs.github.com/rest",
            "status": status.to_string(),
        });
        Self::json(status, &body)
    }

    /// An error whose message is the status's standard phrase.
    pub fn status(status: u16) -> Self {
        let code = StatusCode::from_u16(status).ok();
        let phrase = code.and_then(|code| code.canonical_reason());
        Self::error(status, phrase.unwrap_or("Error"))
    }

    pub fn not_found() -> Self {
        Self::status(404)
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn into_response(self) -> Response<Bytes> {
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        response.body(self.body.into()).expect("a valid status and headers")
    }
}
