//! What can be done on a pinned connection.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use russh::client::{Handle, Msg};
use russh::{Channel, ChannelMsg, ChannelStream, Disconnect};
use ssh_key::PublicKey;

use super::handshake::Gate;

const MAX_OUTPUT_BYTES: usize = 16 * 1024 * 1024;
const GOODBYE_LIMIT: Duration = Duration::from_millis(200);

/// It ends when its session does.
pub type Stream = ChannelStream<Msg>;

#[derive(Clone, Debug, Default)]
pub struct Output {
    /// It is absent if a signal ended the command or the connection was lost.
    pub status: Option<u32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// It disconnects when dropped. Its calls have no deadline of their own, but fail once the host
/// stops answering keepalives.
pub struct Session {
    pub(super) handle: Arc<Handle<Gate>>,
    pub(super) host_key: PublicKey,
    /// The jump host's session, which carries this one.
    pub(super) carrier: Option<Arc<Session>>,
}

impl Session {
    /// The key that the host proved.
    pub fn host_key(&self) -> &PublicKey {
        &self.host_key
    }

    pub fn is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    /// A host that has lost power leaves its connection open, so only an answer tells.
    pub async fn answers_within(&self, patience: Duration) -> bool {
        // An error is an answer too: sshd may be out of sessions.
        tokio::time::timeout(patience, self.run("true")).await.is_ok() && !self.is_closed()
    }

    /// Connects to a Unix socket on the host.
    pub async fn open_socket(&self, path: &str) -> io::Result<Stream> {
        let channel = self.handle.channel_open_direct_streamlocal(path).await;
        Ok(channel.map_err(io::Error::other)?.into_stream())
    }

    /// Starts a command, whose stdin and stdout are the stream. Its stderr is discarded.
    pub async fn open_command(&self, command: &str) -> io::Result<Stream> {
        Ok(self.exec(command).await?.into_stream())
    }

    /// Runs a command with an empty stdin. More than 16 MiB of output is an error.
    pub async fn run(&self, command: &str) -> io::Result<Output> {
        let mut channel = self.exec(command).await?;
        channel.eof().await.map_err(io::Error::other)?;
        let mut output = Output::default();
        while let Some(message) = channel.wait().await {
            match message {
                ChannelMsg::Data { data } => output.stdout.extend_from_slice(&data),
                ChannelMsg::ExtendedData { data, .. } => output.stderr.extend_from_slice(&data),
                ChannelMsg::ExitStatus { exit_status } => output.status = Some(exit_status),
                _ => {}
            }
            if output.stdout.len() + output.stderr.len() > MAX_OUTPUT_BYTES {
                channel.close().await.map_err(io::Error::other)?;
                return Err(io::Error::other("the command printed more than 16 MiB"));
            }
        }
        Ok(output)
    }

    /// Disconnects now, for a process that would exit before a drop could do it.
    pub async fn close(&self) {
        say_goodbye(&self.handle, self.carrier.as_deref()).await;
    }

    async fn exec(&self, command: &str) -> io::Result<Channel<Msg>> {
        let mut channel = self.handle.channel_open_session().await.map_err(io::Error::other)?;
        channel.exec(true, command).await.map_err(io::Error::other)?;
        loop {
            match channel.wait().await {
                Some(ChannelMsg::Success) => return Ok(channel),
                Some(ChannelMsg::Failure) => {
                    channel.close().await.map_err(io::Error::other)?;
                    return Err(io::Error::other("the host refused to run the command"));
                }
                Some(_) => {}
                None => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
    }
}

async fn say_goodbye(handle: &Handle<Gate>, carrier: Option<&Session>) {
    let goodbye = async {
        if handle.disconnect(Disconnect::ByApplication, "", "").await.is_ok() {
            // No reply comes: this returns once the disconnect ahead of it has been sent.
            let _ = handle.send_ping().await;
        }
        if let Some(carrier) = carrier {
            // The jump host must pass our disconnect on before it gets its own.
            let _ = carrier.handle.send_ping().await;
        }
    };
    let _ = tokio::time::timeout(GOODBYE_LIMIT, goodbye).await;
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let (handle, carrier) = (Arc::clone(&self.handle), self.carrier.take());
            runtime.spawn(async move { say_goodbye(&handle, carrier.as_deref()).await });
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("host_key", &self.host_key).finish_non_exhaustive()
    }
}
