//! The client against an engine of the test's own, which gives prepared answers.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Mutex;
use std::thread;

use bollard::models::NodeSpecAvailabilityEnum;
use tempfile::TempDir;

use super::*;

/// Each request's method and path, and its body.
type Requests = Arc<Mutex<Vec<(String, String)>>>;
/// The start of a request's method and path, and the whole response to it.
type Answers = Vec<(&'static str, String)>;

struct Fake {
    docker: Docker,
    requests: Requests,
    _dir: TempDir,
}

fn response(status: u16, body: impl ToString) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn serve(mut stream: UnixStream, answers: &Answers, requests: &Requests) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let words: Vec<_> = head[0].split(' ').collect();
    let path = words[1]
        .strip_prefix("/v1.")
        .map_or(words[1], |it| it.trim_start_matches(char::is_numeric));
    let request = format!("{} {path}", words[0]);
    let answer = answers.iter().find(|(start, _)| request.starts_with(start));
    requests.lock().unwrap().push((request, body));
    let not_found = response(404, json!({ "message": "not found" }));
    stream.write_all(answer.map_or(&not_found, |(_, it)| it).as_bytes())
}

impl Fake {
    /// Whatever it has no answer for is not found.
    fn new(answers: Answers) -> Self {
        let (dir, requests) = (TempDir::new().unwrap(), Requests::default());
        let socket = dir.path().join("docker.sock");
        let (listener, seen) = (UnixListener::bind(&socket).unwrap(), requests.clone());
        thread::spawn(move || listener.incoming().try_for_each(|it| serve(it?, &answers, &seen)));
        Self { docker: Docker::local(socket, SLOW), requests, _dir: dir }
    }

    fn bodies(&self, start: &str) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|(it, _)| it.starts_with(start)).map(|it| it.1.clone()).collect()
    }
}

fn sample(path: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("wire/samples/docker-28.json")).unwrap()[path].take()
}

#[tokio::test]
async fn no_broken_answer_passes_for_an_empty_one() {
    let cut_short = "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n[]".to_owned();
    let broken = ["", "null", "{}", "[{}]", "[", "<html>"].map(|body| response(200, body));
    for answer in broken.into_iter().chain([cut_short, response(500, "")]) {
        let Fake { docker, _dir, .. } = Fake::new(vec![("GET", answer.clone())]);
        let are_errors = [
            docker.engine().await.is_err(),
            docker.workloads().await.is_err(),
            docker.tasks_on(&[]).await.is_err(),
            docker.running().await.is_err(),
            docker.plugin_problems(&[]).await.is_err(),
            docker.read_ledger().await.is_err(),
            docker.swarm_contents().await.is_err(),
            docker.swarm_settings().await.is_err(),
            docker.unlock_key().await.is_err(),
            docker.join_ticket().await.is_err(),
            docker.sighting().await.is_err(),
            docker.plain_containers().await.is_err(),
            docker.has_image("web").await.is_err(),
            docker.ask_registry("web", None).await.is_err(),
        ];
        assert_eq!(are_errors, [true; 14], "{answer}");
    }
}

#[tokio::test]
async fn a_node_list_that_cannot_be_read_is_not_taken_for_a_lost_leader() {
    let ask = async |nodes| {
        let info = ("GET /info", response(200, sample("/info")));
        Fake::new(vec![info, ("GET /nodes", nodes)]).docker.ask_engine().await.unwrap()
    };
    let leaderless = response(500, json!({ "message": "The swarm does not have a leader." }));
    assert!(ask(leaderless).await.unwrap().nodes.unwrap_err().contains("not have a leader"));
    let unreadable = ask(response(200, json!([{ "ID": "a" }]))).await.unwrap_err();
    assert!(unreadable.problem.message.contains("/nodes"), "{}", unreadable.problem.message);
}

#[tokio::test]
async fn an_update_keeps_unknown_fields_and_starts_from_no_spec_that_lacks_known_ones() {
    let mut node = sample("/nodes")[0].take();
    node["Spec"]["Taints"] = json!(["new"]);
    let version = node["Version"]["Index"].as_u64().unwrap();
    let target = NodeRef { id: NodeId("n".into()), name: "n".into(), version };
    let drain = async |node: &Value| {
        let fake = Fake::new(vec![("GET", response(200, node)), ("POST", response(200, ""))]);
        let change =
            |spec: &mut NodeSpec| spec.availability = Some(NodeSpecAvailabilityEnum::DRAIN);
        (fake.docker.update_node(&target, change).await.is_ok(), fake.bodies("POST"))
    };
    let mut expected = node["Spec"].clone();
    expected["Availability"] = json!("drain");
    let (is_done, sent) = drain(&node).await;
    assert!(is_done);
    assert_eq!(serde_json::from_str::<Value>(&sent[0]).unwrap(), expected);

    // Docker would take a spec without a role for a demotion.
    node["Spec"].as_object_mut().unwrap().remove("Role");
    assert_eq!(drain(&node).await, (false, Vec::new()));
}

#[tokio::test]
async fn an_image_counts_only_if_its_transfer_reports_no_error_and_it_makes_a_container() {
    let loaded = r#"{"stream":"Loaded image: web:1\n"}"#;
    let unpack = format!(r#"{loaded}{{"stream":"Error unpacking image web:1: no space left\n"}}"#);
    for (progress, creation, complaint) in [
        (loaded, 201, None),
        (loaded, 404, Some("cannot make a container of it")),
        (&unpack, 201, Some("no space left")),
        (r#"{"errorDetail":{"message":"bad digest"}}"#, 201, Some("bad digest")),
        (r#"{"error":"bad digest"}"#, 201, Some("bad digest")),
        (r#"{"status":"Downloa"#, 201, Some("EOF")),
        ("", 201, Some("reported nothing")),
    ] {
        let fake = Fake::new(vec![
            ("POST /images/create", response(200, progress)),
            ("POST /containers/create", response(creation, json!({ "Id": "c", "Warnings": [] }))),
        ]);
        let failure = fake.docker.pull("web:1", None).await.err().map(|it| it.problem.message);
        assert_eq!(failure.is_some(), complaint.is_some(), "{progress}");
        assert!(failure.unwrap_or_default().contains(complaint.unwrap_or_default()), "{progress}");
        assert_eq!(fake.bodies("DELETE /images/web:1").len(), usize::from(complaint.is_some()));
        assert_eq!(fake.bodies("DELETE /containers/swarmctl-check-").len(), 2);
    }
}

#[tokio::test]
async fn a_failed_pull_removes_no_image_that_was_there_before() {
    let fake = Fake::new(vec![("GET /images/web:1/json", response(200, json!({ "Id": "a" })))]);
    assert!(fake.docker.pull("web:1", None).await.is_err());
    assert_eq!(fake.bodies("DELETE /images").len(), 0);
}

#[tokio::test]
async fn a_typed_call_sends_its_options_and_fails_in_dockers_own_words() {
    let refusal = response(503, json!({ "message": "You are attempting to leave the swarm" }));
    let fake = Fake::new(vec![
        ("GET /info", response(200, sample("/info"))),
        ("POST /swarm/leave?force=false", refusal),
        ("POST /swarm/leave?force=true", response(200, "")),
        ("DELETE /nodes/n?force=true", response(200, "")),
    ]);
    let own = NodeId(sample("/info")["Swarm"]["NodeID"].as_str().unwrap().into());
    let message = fake.docker.leave(&own, false).await.unwrap_err().problem.message;
    assert_eq!(message, "Docker on this machine: You are attempting to leave the swarm");
    fake.docker.leave(&own, true).await.unwrap();
    fake.docker.remove_node(&NodeId("n".into())).await.unwrap();
    assert!(fake.docker.remove_node(&own).await.is_err());
}
