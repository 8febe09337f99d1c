//! A command line for a login's shell. Everything that runs over SSH is one, and so is framed.

use std::io;

use pinned_ssh::ssh::{self, Session};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::io::{Join, WriteHalf};

use super::frame::{Content, Framed, Unfinished, new_mark};

const FRAME: &str = include_str!("host/frame.sh");
const ELEVATE: &str = r#"[ "$(id -u)" = 0 ] || set -- sudo -n "$@"; exec "$@""#;

type Reader = Box<dyn AsyncRead + Send + Unpin>;

/// A command's stdin and stdout. Reading it to its end fails unless the command has succeeded.
pub type Stream = Join<Reader, WriteHalf<ssh::Stream>>;

pub struct RemoteCommand {
    words: Vec<String>,
    /// The marks of its frames, from the innermost out.
    marks: Vec<String>,
}

/// The login's shell may be dash, which lacks the `$'…'` that hints use. No argument holds a NUL.
pub fn posix_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into)
}

impl RemoteCommand {
    /// Arguments reach the script as `$1`, `$2` and so on, and are never read as shell.
    pub fn script(script: &str, arguments: &[&str]) -> Self {
        Self { words: Vec::new(), marks: Vec::new() }.behind(script, arguments)
    }

    /// Hands the command to a script, as the arguments that follow the script's own.
    pub fn behind(mut self, script: &str, arguments: &[&str]) -> Self {
        let words = ["sh", "-ec", script, "swarmctl"].into_iter().chain(arguments.iter().copied());
        self.words.splice(..0, words.map(posix_word));
        self
    }

    /// sudo's PAM modules may print too, so the command gets a frame inside sudo.
    pub fn elevated(self) -> Self {
        self.framed().behind(ELEVATE, &[])
    }

    fn framed(mut self) -> Self {
        let mark = new_mark();
        self.marks.push(mark.clone());
        self.behind(FRAME, &[&mark])
    }

    fn line(&self) -> String {
        self.words.join(" ")
    }

    fn unframe(&self, output: Reader, content: Content) -> Reader {
        let unframe =
            |stream, mark: &String| Box::new(Framed::new(stream, mark, content)) as Reader;
        self.marks.iter().rev().fold(output, unframe)
    }

    async fn answer_in(&self, output: Vec<u8>) -> io::Result<String> {
        let mut answer = Vec::new();
        self.unframe(Box::new(io::Cursor::new(output)), Content::Answer)
            .read_to_end(&mut answer)
            .await?;
        Ok(String::from_utf8_lossy(&answer).into_owned())
    }

    pub async fn open(self, session: &Session, content: Content) -> io::Result<Stream> {
        let command = self.framed();
        let (output, input) = tokio::io::split(session.open_command(&command.line()).await?);
        Ok(tokio::io::join(command.unframe(Box::new(output), content), input))
    }

    /// Runs it with an empty stdin, and returns its stdout.
    pub async fn run(self, session: &Session) -> io::Result<String> {
        let command = self.framed();
        let output = session.run(&command.line()).await?;
        let answer = command.answer_in(output.stdout.clone()).await;
        answer.map_err(|error| match (Unfinished::of(&error), output.status) {
            // Only the login's own words can say why, as when an account has expired.
            (Some(never @ Unfinished::NeverBegan), Some(status)) => {
                let said = [output.stdout, output.stderr].join(&b'\n');
                let said = String::from_utf8_lossy(&said);
                let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
                let last = &lines[lines.len().saturating_sub(5)..];
                let stderr = [&[&*never.to_string()], last].concat().join(": ");
                io::Error::other(Unfinished::Failed { status, stderr })
            }
            (Some(Unfinished::NeverBegan), None) => io::Error::other(Unfinished::CutShort),
            _ => error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As under a login that echoes its command, prints around it, and hides its status.
    async fn under_noisy_login(command: RemoteCommand) -> io::Result<String> {
        let login = r#"printf 'Running %s' "$1"; printf Welcome >&2; eval "$1"; echo Bye"#;
        let command = command.framed();
        let shell = duct::cmd!("dash", "-c", login, "login", command.line());
        command.answer_in(shell.stderr_to_stdout().stdout_capture().run()?.stdout).await
    }

    #[tokio::test]
    async fn a_posix_shell_passes_a_script_of_several_lines_and_any_argument_on() {
        let argument = "it's\n$(false) \u{202e}\x1b %s\n\n";
        let command = RemoteCommand::script("echo noted >&2\nprintf %s \"$1\"", &[argument]);
        assert_eq!(under_noisy_login(command).await.unwrap(), argument);
    }

    #[tokio::test]
    async fn a_failure_has_the_status_and_the_words_of_whatever_failed() {
        let script = || RemoteCommand::script("echo half; echo broken >&2; false; echo whole", &[]);
        let chatty = r#"printf 'Last login'; "$@" || true; printf 'Session closed'"#;
        for (sudo, status, stderr) in
            [(chatty, 1, "broken"), ("echo no password >&2; exit 7", 7, "no password")]
        {
            let error = under_noisy_login(script().framed().behind(sudo, &[])).await.unwrap_err();
            let expected = Unfinished::Failed { status, stderr: stderr.into() };
            assert_eq!(Unfinished::of(&error), Some(&expected));
        }
    }
}
