//! A TCP connection without Nagle or delayed-ACK stalls.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::select_ok;
use tokio::io::{AsyncRead, Join, ReadBuf};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpStream, lookup_host};

use crate::known_hosts::Endpoint;

/// The head start of each address over the next, so that a dead one does not use up the deadline.
const ADDRESS_HEAD_START: Duration = Duration::from_millis(250);

/// The reading half, which acknowledges each packet at once.
pub(super) struct PromptTcp(OwnedReadHalf);

impl PromptTcp {
    pub(super) async fn connect(endpoint: &Endpoint) -> io::Result<Join<Self, OwnedWriteHalf>> {
        let addresses = lookup_host((endpoint.host.as_str(), endpoint.port)).await?;
        let attempts: Vec<_> = addresses
            .zip(0..)
            .map(|(address, rank)| {
                Box::pin(async move {
                    if rank > 0 {
                        tokio::time::sleep(ADDRESS_HEAD_START * rank).await;
                    }
                    TcpStream::connect(address).await
                })
            })
            .collect();
        if attempts.is_empty() {
            return Err(io::Error::other("the name has no address"));
        }
        let (stream, _) = select_ok(attempts).await?;
        stream.set_nodelay(true)?;
        let (reader, writer) = stream.into_split();
        Ok(tokio::io::join(Self(reader), writer))
    }
}

impl AsyncRead for PromptTcp {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.0).poll_read(cx, buf);
        // sshd leaves Nagle on, so its second small packet waits 40 ms for our delayed ACK.
        // The kernel keeps clearing this option; failing to set it costs only time.
        #[cfg(target_os = "linux")]
        if poll.is_ready() {
            let _ = self.0.as_ref().set_quickack(true);
        }
        poll
    }
}
