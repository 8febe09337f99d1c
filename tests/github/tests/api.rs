//! The stand-in, seen over HTTP.
#![cfg(test)]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_box::PublicKey;
use crypto_box::aead::OsRng;
use github_stand_in::{
    Fault, GitHub, HOST_KEYS_SECRET, JOB_ENVIRONMENT, Options, Run, RunSpec, Runner, Scope,
    SecretAccess,
};
use http::Uri;
use serde_json::{Value, json};

const TOKEN: &str = "test-token";
const DEPLOY: &str = "deploy.yml";
const RUNS: &str = "/actions/workflows/deploy.yml/runs";
const DISPATCHES: &str = "/actions/workflows/deploy.yml/dispatches";
const SECRETS: &str = "/actions/secrets";

struct Answer {
    status: u16,
    head: String,
    body: Value,
}

fn start() -> GitHub {
    GitHub::start(Options {
        repository: "acme/infra".into(),
        token: TOKEN.into(),
        runner: Runner::default(),
    })
}

fn send(method: &str, url: &str, token: &str, body: &Value) -> Answer {
    let uri: Uri = url.parse().unwrap();
    let (host, target) = (uri.authority().unwrap(), uri.path_and_query().unwrap());
    let body = body.to_string();
    let mut stream = TcpStream::connect(host.as_str()).unwrap();
    write!(
        stream,
        "{method} {target} HTTP/1.1\r\nhost: {host}\r\nuser-agent: test\r\nconnection: \
         close\r\nauthorization: Bearer {token}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Answer {
        status: head.split(' ').nth(1).unwrap().parse().unwrap(),
        head: head.to_owned(),
        body: serde_json::from_str(body).unwrap_or_default(),
    }
}

fn call(github: &GitHub, method: &str, path: &str, body: &Value) -> Answer {
    let url = format!("{}/repos/acme/infra{path}", github.api_url());
    send(method, &url, TOKEN, body)
}

fn get(github: &GitHub, path: &str) -> Answer {
    call(github, "GET", path, &Value::Null)
}

fn sealed(github: &GitHub, secrets: &str, value: &[u8]) -> Value {
    let key = get(github, &format!("{secrets}/public-key")).body;
    let bytes = BASE64_STANDARD.decode(key["key"].as_str().unwrap()).unwrap();
    let sealed = PublicKey::from_slice(&bytes).unwrap().seal(&mut OsRng, value);
    json!({ "key_id": key["key_id"], "encrypted_value": BASE64_STANDARD.encode(sealed.unwrap()) })
}

fn dispatch(github: &GitHub) -> Answer {
    call(github, "POST", DISPATCHES, &json!({ "ref": "main" }))
}

fn dispatch_and_wait(github: &GitHub) -> Run {
    assert_eq!(dispatch(github).status, 204);
    for _ in 0..600 {
        let run = github.runs(DEPLOY).remove(0);
        if run.status == "completed" {
            return run;
        }
        sleep(Duration::from_millis(50));
    }
    panic!("the run never finished");
}

#[test]
fn runs_come_in_pages_newest_first() {
    let github = start();
    let ids: Vec<_> = (0..101).map(|_| github.add_run(DEPLOY, RunSpec::succeeded())).collect();
    let first = get(&github, &format!("{RUNS}?per_page=500&status=success"));
    assert_eq!(first.body["total_count"], 101);
    assert_eq!(first.body["workflow_runs"].as_array().unwrap().len(), 100);
    assert_eq!(first.body["workflow_runs"][0]["id"], ids[100]);
    let second = get(&github, &format!("{RUNS}?per_page=500&status=success&page=2"));
    assert_eq!(second.body["workflow_runs"][0]["id"], ids[0]);
}

#[test]
fn runs_are_filtered() {
    let github = start();
    github.add_run(DEPLOY, RunSpec::queued());
    let old = RunSpec {
        created_at: "2020-05-01T12:00:00.9Z".parse().unwrap(),
        event: "schedule".into(),
        branch: "topic".into(),
        ..RunSpec::failed()
    };
    github.add_run(DEPLOY, old);
    for (query, count) in [
        ("status=queued", 1),
        ("status=failure", 1),
        ("status=success", 0),
        ("event=schedule", 1),
        ("branch=topic&status=queued", 0),
        ("created=%3E%3D2020-05-01T12:00:00Z", 2),
        ("created=%3E%3D2020-05-01T12:00:01Z", 1),
    ] {
        let answer = get(&github, &format!("{RUNS}?{query}"));
        assert_eq!(answer.body["total_count"], count, "{query}");
    }
    for created in ["2020-05-01", "%3E%3D2020-05-01", "%3E2020-05-01T12:00:00Z", "2020-04-01..*"] {
        assert_eq!(get(&github, &format!("{RUNS}?created={created}")).status, 422, "{created}");
    }
}

#[test]
fn a_box_sealed_by_crypto_box_opens_only_in_its_own_scope() {
    let github = start();
    github.add_environment("eu/prod 1");
    let environment = "/environments/eu%2Fprod%201/secrets";
    let put =
        |name, body: &Value| call(&github, "PUT", &format!("{environment}/{name}"), body).status;

    let good = sealed(&github, environment, b"pins\n");
    assert_eq!((put("keys", &good), put("KEYS", &good)), (201, 204));
    let mut foreign = sealed(&github, SECRETS, b"other");
    assert_eq!(put("KEYS", &foreign), 422);
    foreign["key_id"] = good["key_id"].clone();
    assert_eq!(put("KEYS", &foreign), 422);
    for (size, status) in [(48 * 1024, 201), (48 * 1024 + 1, 422)] {
        let large = sealed(&github, environment, &vec![b'x'; size]);
        assert_eq!(put("LARGE", &large), status);
    }

    let scope = Scope::Environment("eu/prod 1".into());
    assert_eq!(github.secret(scope, "Keys").unwrap(), "pins\n");
    assert_eq!(github.secret(Scope::Repository, "KEYS"), None);
}

#[test]
fn refusals_have_their_statuses() {
    let github = start();
    let bad_token = send("GET", &github.api_url(), "wrong", &Value::Null);
    assert_eq!(bad_token.status, 401);
    assert_eq!(bad_token.body["message"], "Bad credentials");
    assert_eq!(get(&github, "/environments/none/secrets/public-key").status, 404);
    assert_eq!(get(&github, "/actions/workflows/none.yml").status, 404);

    github.set_secret_access(SecretAccess::ReadOnly);
    let body = sealed(&github, SECRETS, b"pins");
    assert_eq!(call(&github, "PUT", "/actions/secrets/KEYS", &body).status, 403);
    github.set_secret_access(SecretAccess::Denied);
    assert_eq!(get(&github, "/actions/secrets/public-key").status, 403);

    let unknown_ref = json!({ "ref": "none" });
    assert_eq!(call(&github, "POST", DISPATCHES, &unknown_ref).status, 422);
    github.disable_workflow(DEPLOY);
    assert_eq!(dispatch(&github).status, 422);
    assert!(github.runs(DEPLOY).is_empty());
}

#[test]
fn a_dispatch_adds_a_run_without_naming_it() {
    let github = start();
    let answer = dispatch(&github);
    assert_eq!((answer.status, answer.body), (204, Value::Null));
    let runs = get(&github, &format!("{RUNS}?event=workflow_dispatch&branch=main"));
    assert_eq!(runs.body["workflow_runs"][0]["id"], github.runs(DEPLOY)[0].id);
}

#[test]
fn faults_apply_in_order_and_only_a_lost_reply_takes_effect() {
    let github = start();
    let limit = Fault::RetryAfter { status: 429, seconds: 7 };
    github.inject("POST", "/dispatches", limit, 1);
    github.inject("POST", "/dispatches", Fault::LostReply, 1);
    github.inject_until_cleared("POST", "/dispatches", Fault::Status(503));
    assert!(dispatch(&github).head.contains("retry-after: 7"));
    assert_eq!([(); 3].map(|()| dispatch(&github).status), [502, 503, 503]);
    assert_eq!(github.runs(DEPLOY).len(), 1);
    github.clear_faults();
    assert_eq!(dispatch(&github).status, 204);
    assert_eq!(github.requests().len(), 5);
}

#[test]
fn a_run_needs_the_secret_and_the_environments_wins() {
    let github = start();
    let conclusion = || dispatch_and_wait(&github).conclusion.unwrap();
    assert_eq!(conclusion(), "failure");
    github.set_secret(Scope::Repository, HOST_KEYS_SECRET, "pins");
    assert_eq!(conclusion(), "success");
    github.set_secret(Scope::Environment(JOB_ENVIRONMENT.into()), HOST_KEYS_SECRET, "");
    assert_eq!(conclusion(), "failure");
}

#[test]
fn the_webhook_keeps_texts() {
    let github = start();
    let post = |body| send("POST", &github.webhook_url(), "", &body).status;
    assert_eq!(post(json!({ "text": "window open" })), 200);
    assert_eq!(post(json!({})), 400);
    assert_eq!(github.messages(), ["window open"]);
}
