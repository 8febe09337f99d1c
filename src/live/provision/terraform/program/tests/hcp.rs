//! As much of HCP Terraform's API, on loopback, as a plan needs of a workspace without a state.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

/// The CLI configuration says where its API is, so the name is never looked up.
const HOST: &str = "hcp.test";

struct Workspace {
    execution_mode: &'static str,
    /// Every request but a GET.
    writes: Vec<String>,
}

pub struct Hcp {
    address: SocketAddr,
    workspace: Arc<Mutex<Workspace>>,
}

pub fn block(backend: &str) -> String {
    format!(
        r#"terraform {{
             {backend} {{
               hostname     = "{HOST}"
               organization = "acme"
               workspaces {{ name = "swarm" }}
             }}
           }}"#
    )
}

impl Hcp {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let workspace = Workspace { execution_mode: "local", writes: Vec::new() };
        let hcp =
            Self { address: listener.local_addr().unwrap(), workspace: Arc::new(workspace.into()) };
        let workspace = hcp.workspace.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = serve(&stream, &workspace);
            }
        });
        hcp
    }

    pub fn cli_config(&self) -> String {
        let api = format!("http://{}/api/v2/", self.address);
        format!(
            r#"host "{HOST}" {{ services = {{ "tfe.v2" = "{api}", "tfe.v2.1" = "{api}" }} }}
               credentials "{HOST}" {{ token = "token" }}"#
        )
    }

    /// Also forgets the writes so far.
    pub fn set_execution_mode(&self, execution_mode: &'static str) {
        *self.workspace.lock().unwrap() = Workspace { execution_mode, writes: Vec::new() };
    }

    pub fn writes(&self) -> Vec<String> {
        self.workspace.lock().unwrap().writes.clone()
    }
}

fn data_at(path: &str, execution_mode: &str) -> Option<Value> {
    let workspace = json!({ "type": "workspaces", "id": "ws-1", "attributes": {
        "name": "swarm",
        "execution-mode": execution_mode,
        "operations": execution_mode != "local",
        "terraform-version": "latest",
        "permissions": { "can-queue-run": true, "can-queue-apply": true },
    }});
    match path.split('?').next()?.strip_prefix("/api/v2/")? {
        "ping" => Some(Value::Null),
        "organizations/acme/entitlement-set" => Some(
            json!({ "type": "entitlement-sets", "id": "org-1", "attributes": { "operations": true } }),
        ),
        "organizations/acme/workspaces" => Some(json!([workspace])),
        "organizations/acme/workspaces/swarm"
        | "workspaces/ws-1/actions/lock"
        | "workspaces/ws-1/actions/unlock" => Some(workspace),
        "workspaces/ws-1/vars" | "workspaces/ws-1/all-vars" => Some(json!([])),
        _ => None,
    }
}

fn serve(mut stream: &TcpStream, workspace: &Mutex<Workspace>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    io::copy(&mut reader.take(length.unwrap_or(0)), &mut io::sink())?;

    let request = head.first().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut workspace = workspace.lock().unwrap();
    if !request.starts_with("GET ") {
        workspace.writes.push(request.clone());
    }
    let data = data_at(request.split(' ').nth(1).unwrap_or_default(), workspace.execution_mode);
    let status = if data.is_some() { "200 OK" } else { "404 Not Found" };
    let pages = json!({ "current-page": 1, "total-pages": 1 });
    let body = json!({ "data": data, "meta": { "pagination": pages } }).to_string();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nTFP-API-Version: 2.6\r\nConnection: close\r\nContent-Length: \
         {}\r\n\r\n{body}",
        body.len()
    )
}
