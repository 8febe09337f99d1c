//! HTTP to a Docker engine through a pinned SSH session, or through its socket on this machine.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use bollard::API_DEFAULT_VERSION;
use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use pinned_ssh::ssh::Session;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::sync::OnceCell;

use super::AnyError;
use crate::live::locked;
use crate::live::swarm::frame::{Content, Unfinished};
use crate::live::swarm::remote_command::RemoteCommand;
use crate::live::swarm::shell::Shell;

pub const SOCKET: &str = "/var/run/docker.sock";
const HOST: &str = "docker";
const DIAL: &str = "docker system dial-stdio";

type Connection = SendRequest<Full<Bytes>>;

pub enum Carrier {
    Ssh { session: Arc<Session>, sudo: Sudo },
    Socket(PathBuf),
}

pub struct Transport {
    carrier: Carrier,
    version: OnceCell<String>,
    /// They are kept for reuse: sshd allows only ten sessions, and each `dial-stdio` takes one.
    connections: Mutex<Vec<Connection>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sudo {
    Never,
    /// sudo is used only if the login may not use Docker's socket.
    IfNeeded,
    Always,
}

/// sudo gets Docker's command and nothing around it, since sudoers may allow no other.
fn dial(sudo: Sudo) -> RemoteCommand {
    let script = match sudo {
        Sudo::Never => format!("exec {DIAL}"),
        Sudo::IfNeeded => {
            format!(r#"[ -w {SOCKET} ] || [ ! -S {SOCKET} ] || set -- sudo -n; exec "$@" {DIAL}"#)
        }
        Sudo::Always => format!("exec sudo -n {DIAL}"),
    };
    RemoteCommand::script(&script, &[])
}

/// What a request can carry.
trait Payload: Body<Data = Bytes, Error: Into<AnyError>> + Send + 'static {}
impl Payload for Full<Bytes> {}
impl Payload for Incoming {}

async fn speak_http<B: Payload>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> io::Result<SendRequest<B>> {
    let (connection, driver) =
        http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(driver);
    Ok(connection)
}

impl Transport {
    pub fn new(carrier: Carrier) -> Self {
        Self { carrier, version: OnceCell::new(), connections: Mutex::default() }
    }

    pub fn session(&self) -> Option<&Arc<Session>> {
        match &self.carrier {
            Carrier::Ssh { session, .. } => Some(session),
            Carrier::Socket(_) => None,
        }
    }

    pub async fn send(&self, request: Request<Full<Bytes>>) -> io::Result<Response<Incoming>> {
        self.exchange(self.versioned(request).await?).await
    }

    /// Uses a connection of its own, on which the host refuses the request if it comes too late.
    pub async fn send_expiring(
        &self,
        shell: &Shell<'_>,
        request: Request<Full<Bytes>>,
    ) -> io::Result<Response<Incoming>> {
        let request = self.versioned(request).await?;
        let sudo = match self.carrier {
            Carrier::Ssh { sudo, .. } => sudo,
            Carrier::Socket(_) => Sudo::Never,
        };
        let mut connection = speak_http(shell.dial_once(dial(sudo)).await?).await?;
        match connection.send_request(request).await {
            Ok(response) => Ok(response),
            Err(error) => {
                Err(io::Error::other(self.complaint().await.unwrap_or(error.to_string())))
            }
        }
    }

    /// Passes another engine's answer on as it arrives, on a connection of its own.
    pub async fn upload(&self, request: Request<Incoming>) -> io::Result<Response<Incoming>> {
        let request = self.versioned(request).await?;
        self.open().await?.send_request(request).await.map_err(io::Error::other)
    }

    /// Neither our requests nor bollard's come with an API version.
    async fn versioned<B>(&self, mut request: Request<B>) -> io::Result<Request<B>> {
        let version = self.version.get_or_try_init(|| self.negotiate()).await?;
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        *request.uri_mut() = format!("/v{version}{path}").parse().map_err(io::Error::other)?;
        request.headers_mut().insert(header::HOST, HeaderValue::from_static(HOST));
        Ok(request)
    }

    pub async fn ping(&self) -> io::Result<Response<Incoming>> {
        let ping = Request::head("/_ping").header(header::HOST, HOST).body(Full::default());
        self.exchange(ping.map_err(io::Error::other)?).await
    }

    /// No one version suits both Docker 20.10 and 29, so each host gets the newest that we share.
    async fn negotiate(&self) -> io::Result<String> {
        let response = match self.ping().await {
            Ok(response) => response,
            Err(error) => return Err(self.complaint().await.map_or(error, io::Error::other)),
        };
        let ours = (API_DEFAULT_VERSION.major_version, API_DEFAULT_VERSION.minor_version);
        let theirs = response.headers().get("api-version").and_then(|value| {
            let (major, minor) = value.to_str().ok()?.split_once('.')?;
            Some((major.parse().ok()?, minor.parse().ok()?))
        });
        let (major, minor) = theirs.map_or(ours, |theirs| ours.min(theirs));
        Ok(format!("{major}.{minor}"))
    }

    /// A broken stream says nothing; the remote command's own error does.
    async fn complaint(&self) -> Option<String> {
        let Carrier::Ssh { session, sudo } = &self.carrier else { return None };
        let error = dial(*sudo).run(session).await.err()?;
        Unfinished::is_failure(&error).then(|| error.to_string())
    }

    async fn open<B: Payload>(&self) -> io::Result<SendRequest<B>> {
        let (session, sudo) = match &self.carrier {
            Carrier::Ssh { session, sudo } => (session, *sudo),
            Carrier::Socket(path) => return speak_http(UnixStream::connect(path).await?).await,
        };
        // Forwarding the socket is quicker, but sshd may forbid it.
        if sudo != Sudo::Always
            && let Ok(stream) = session.open_socket(SOCKET).await
        {
            return speak_http(stream).await;
        }
        speak_http(dial(sudo).open(session, Content::Http).await?).await
    }

    fn idle_connection(&self) -> Option<Connection> {
        let mut connections = locked(&self.connections);
        connections.retain(|connection| !connection.is_closed());
        let position = connections.iter().position(SendRequest::is_ready)?;
        Some(connections.swap_remove(position))
    }

    async fn exchange(&self, request: Request<Full<Bytes>>) -> io::Result<Response<Incoming>> {
        let mut connection = match self.idle_connection() {
            Some(connection) => connection,
            None => self.open().await?,
        };
        let response = connection.send_request(request).await.map_err(io::Error::other)?;
        locked(&self.connections).push(connection);
        Ok(response)
    }
}
