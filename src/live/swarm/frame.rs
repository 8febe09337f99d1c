//! Telling a command's answer from whatever the login or sudo prints around it.
//!
//! frame.sh prints `<MARK>`, the command's stdout, `</MARK>`, its status, its stderr and `<MARK/>`.
//! The mark is random, so no banner and no data holds it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, mem};

use bytes::{Buf, BytesMut};
use crypto_box::aead::OsRng;
use crypto_box::aead::rand_core::RngCore;
use memchr::memmem;
use tokio::io::{AsyncRead, ReadBuf};

const READ_BYTES: usize = 32 * 1024;
/// This limits what comes before the answer, and the stderr after it.
const MOST_OTHER_BYTES: usize = 16 * 1024 * 1024;
const HTTP_RESPONSE: &[u8] = b"HTTP/1.";

/// What a command prints, which decides how it is passed on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// It may print any bytes. Those that may begin the closing mark wait until the next ones tell.
    Answer,
    /// A protocol that finds damage by itself. Its peer waits for our reply, so no byte may wait.
    Conversation,
    /// A conversation that starts at the first status line, since sudo may speak inside its frame.
    Http,
}

/// Why an answer is not whole. It is the payload of the `io::Error` that a read gives.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfinished {
    #[error("the login did not run the command")]
    NeverBegan,
    #[error("the connection was lost")]
    CutShort,
    #[error("{}", if stderr.is_empty() { format!("it has exited with status {status}") } else { stderr.clone() })]
    Failed { status: u32, stderr: String },
}

impl Unfinished {
    pub fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }

    /// Whether the command ran to its end, and reported a failure.
    pub fn is_failure(error: &io::Error) -> bool {
        matches!(Self::of(error), Some(Self::Failed { .. }))
    }
}

pub fn new_mark() -> String {
    format!("{:016x}{:016x}", OsRng.next_u64(), OsRng.next_u64())
}

enum Part {
    Before,
    /// Inside the frame, and before the first status line.
    Preamble,
    Inside,
    Trailer,
    Ended(Result<(), Unfinished>),
}

/// Reads only what the command printed, and ends without an error only if it succeeded.
pub struct Framed<S> {
    stream: S,
    content: Content,
    opening: Vec<u8>,
    closing: Vec<u8>,
    ending: Vec<u8>,
    part: Part,
    unread: BytesMut,
    /// The command's own bytes, which the reader has yet to take.
    ready: BytesMut,
}

impl<S> Framed<S> {
    pub fn new(stream: S, mark: &str, content: Content) -> Self {
        Self {
            stream,
            content,
            opening: format!("<{mark}>").into(),
            closing: format!("</{mark}>").into(),
            ending: format!("<{mark}/>").into(),
            part: Part::Before,
            unread: BytesMut::new(),
            ready: BytesMut::new(),
        }
    }

    /// Returns false if it needs more bytes to go on.
    fn advance(&mut self) -> bool {
        let find = |needle: &[u8]| memmem::find(&self.unread, needle);
        let is_http = self.content == Content::Http;
        match self.part {
            // A key may be restricted to `docker system dial-stdio`, which then runs in our place.
            Part::Before if is_http && self.unread.starts_with(HTTP_RESPONSE) => {
                self.part = Part::Inside;
            }
            Part::Before => {
                let Some(at) = find(&self.opening) else { return false };
                self.unread.advance(at + self.opening.len());
                self.part = if is_http { Part::Preamble } else { Part::Inside };
            }
            Part::Preamble => {
                let starts = [find(HTTP_RESPONSE), find(&self.closing)];
                let Some(at) = starts.into_iter().flatten().min() else { return false };
                self.unread.advance(at);
                self.part = Part::Inside;
            }
            Part::Inside => match find(&self.closing) {
                Some(at) => {
                    self.ready = self.unread.split_to(at);
                    self.unread.advance(self.closing.len());
                    self.part = Part::Trailer;
                }
                None => {
                    self.ready = self.unread.split_to(self.unread.len() - self.bytes_in_doubt());
                    return !self.ready.is_empty();
                }
            },
            Part::Trailer => {
                let Some(at) = find(&self.ending) else { return false };
                self.part = Part::Ended(verdict(&mem::take(&mut self.unread)[..at]));
            }
            Part::Ended(_) => {}
        }
        true
    }

    fn bytes_in_doubt(&self) -> usize {
        if self.content != Content::Answer {
            return 0;
        }
        let begins_mark = |length: &usize| self.unread.ends_with(&self.closing[..*length]);
        (1..self.closing.len()).rev().find(begins_mark).unwrap_or(0)
    }
}

fn verdict(trailer: &[u8]) -> Result<(), Unfinished> {
    let trailer = String::from_utf8_lossy(trailer);
    let (status, stderr) = trailer.split_once(' ').ok_or(Unfinished::CutShort)?;
    match status.parse().map_err(|_| Unfinished::CutShort)? {
        0 => Ok(()),
        status => Err(Unfinished::Failed { status, stderr: stderr.trim().to_owned() }),
    }
}

impl<S: AsyncRead + Unpin> Framed<S> {
    fn poll_more(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if self.unread.len() > MOST_OTHER_BYTES {
            let why = "the host printed more than 16 MiB besides its answer";
            return Poll::Ready(Err(io::Error::other(why)));
        }
        let mut space = [0; READ_BYTES];
        let mut read = ReadBuf::new(&mut space);
        ready!(Pin::new(&mut self.stream).poll_read(context, &mut read))?;
        self.unread.extend_from_slice(read.filled());
        if read.filled().is_empty() {
            let never_began = matches!(self.part, Part::Before);
            let why = if never_began { Unfinished::NeverBegan } else { Unfinished::CutShort };
            self.part = Part::Ended(Err(why));
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Framed<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        while self.ready.is_empty() {
            if let Part::Ended(verdict) = &self.part {
                return Poll::Ready(verdict.clone().map_err(io::Error::other));
            }
            if !self.advance() {
                ready!(self.poll_more(context))?;
            }
        }
        let length = self.ready.len().min(buffer.remaining());
        buffer.put_slice(&self.ready.split_to(length));
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    /// Reads `sent`, which arrives in pieces of `piece` bytes.
    async fn read(sent: &str, piece: usize, content: Content) -> Result<String, Unfinished> {
        let (mut host, ours) = tokio::io::duplex(piece);
        let sent = sent.to_owned();
        tokio::spawn(async move { host.write_all(sent.as_bytes()).await });
        let mut answer = String::new();
        let read = Framed::new(ours, "M", content).read_to_string(&mut answer).await;
        read.map(|_| answer).map_err(|error| Unfinished::of(&error).unwrap().clone())
    }

    #[tokio::test]
    async fn the_answer_is_the_same_however_it_is_split() {
        let sent = "Welcome <M<M>a</\0</M</M>0 a warning<M/>Goodbye</M>1 <M/>";
        for piece in 1..=sent.len() {
            assert_eq!(read(sent, piece, Content::Answer).await.unwrap(), "a</\0</M");
        }
    }

    #[tokio::test]
    async fn an_answer_that_is_cut_anywhere_is_an_error() {
        let sent = "<M>free\n</M>0 <M/>";
        for length in 0..sent.len() {
            let why = if length < 3 { Unfinished::NeverBegan } else { Unfinished::CutShort };
            let cut = format!("Welcome\n{}Goodbye\n", &sent[..length]);
            assert_eq!(read(&cut, 64, Content::Answer).await, Err(why));
        }
    }

    #[tokio::test]
    async fn a_conversation_holds_no_byte_back() {
        let (mut host, ours) = tokio::io::duplex(64);
        host.write_all(b"Welcome<M>hello<").await.unwrap();
        let (mut stream, mut heard) = (Framed::new(ours, "M", Content::Conversation), [0; 6]);
        stream.read_exact(&mut heard).now_or_never().unwrap().unwrap();
        assert_eq!(&heard, b"hello<");
    }

    #[tokio::test]
    async fn http_starts_at_the_status_line_inside_the_frame() {
        let sent = "Use HTTP/1.1!<M>Last login: never\nHTTP/1.1 200 OK</M>0 <M/>";
        assert_eq!(read(sent, 64, Content::Http).await.unwrap(), "HTTP/1.1 200 OK");
        let refused = read("<M></M>1 no docker<M/>", 64, Content::Http).await;
        assert_eq!(refused.unwrap_err().to_string(), "no docker");

        let (mut forced, mut heard) =
            (Framed::new(&b"HTTP/1.1 200 OK"[..], "M", Content::Http), [0; 15]);
        forced.read_exact(&mut heard).await.unwrap();
        assert_eq!(&heard, b"HTTP/1.1 200 OK");
    }
}
