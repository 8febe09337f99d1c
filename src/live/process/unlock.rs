//! Where the Swarm's unlock key comes from, and where a new one goes.

use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use swarmctl_core::config::Config;
use swarmctl_core::problem::{Cause, Problem};
use swarmctl_core::secrecy;

use super::commands::Commands;
use super::interrupt::Interrupt;
pub use super::runner::UNLOCK_KEY_VARIABLE as VARIABLE;

const PREFIX: &str = "SWMKEY-1-";
const KEY_BYTES: usize = 32;

/// It must never be printed, so it derives no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct UnlockKey(Vec<u8>);

impl UnlockKey {
    pub fn parse(text: &str) -> Option<Self> {
        let encoded = text.trim_start_matches('\u{feff}').trim().strip_prefix(PREFIX)?;
        let bytes =
            BASE64_STANDARD_NO_PAD.decode(encoded).ok().filter(|key| key.len() == KEY_BYTES)?;
        secrecy::remember(encoded);
        Some(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn reveal(&self) -> String {
        format!("{PREFIX}{}", BASE64_STANDARD_NO_PAD.encode(&self.0))
    }
}

pub fn obtain(commands: &Commands) -> Result<Option<UnlockKey>, Problem> {
    let variable = env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
    let (source, text) = if variable.trim().is_empty() {
        ("the output of `unlock.get`".to_owned(), commands.get_unlock_key()?)
    } else {
        (format!("${VARIABLE}"), variable)
    };
    if text.trim().is_empty() {
        return Ok(None);
    }
    UnlockKey::parse(&text).map(Some).ok_or_else(|| {
        Cause::Unlock.problem(
            format!("{source} is not an unlock key"),
            "make it the one line that `docker swarm unlock-key -q` prints, and nothing else",
        )
    })
}

pub fn wrong_key(host: &str) -> Problem {
    Cause::Unlock.problem(
        format!("the unlock key does not fit {host}"),
        format!("set {VARIABLE} to the key that was current when its state was written"),
    )
}

fn terminal() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

pub fn can_deliver(config: &Config) -> bool {
    config.unlock.store.is_some() || terminal().is_ok()
}

/// Succeeds only once the key has been received.
pub fn deliver(commands: &Commands, key: &UnlockKey) -> Result<(), Problem> {
    match &commands.config.unlock.store {
        Some(command) => commands.store_unlock_key(command, format!("{}\n", key.reveal())),
        None => show(key, &commands.runner.interrupt).map_err(|error| {
            Cause::Unlock.problem(
                format!("the new unlock key was not confirmed as stored: {error}"),
                "restart no manager; set `unlock.store` or use a terminal, and run this again",
            )
        }),
    }
}

fn show(key: &UnlockKey, interrupt: &Interrupt) -> io::Result<()> {
    let mut terminal = terminal()?;
    let key = key.reveal();
    writeln!(terminal, "\nA restarted manager now needs this unlock key:\n\n    {key}\n")?;
    interrupt
        .unless_raised(move || await_stored(&terminal))
        .unwrap_or(Err(io::Error::other("interrupted")))
}

fn await_stored(mut terminal: &File) -> io::Result<()> {
    let mut lines = BufReader::new(terminal).lines();
    loop {
        write!(terminal, "Store it, then type `stored`: ")?;
        let line = lines.next().ok_or_else(|| io::Error::other("the input ended"))??;
        if line.trim().eq_ignore_ascii_case("stored") {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_key_as_people_save_it_and_nothing_else() {
        let key = UnlockKey(vec![7; KEY_BYTES]).reveal();
        let read = |text: &str| UnlockKey::parse(text).map(|key| key.reveal());
        assert_eq!(read(&format!("\u{feff}{key} \r\n")), Some(key.clone()));
        assert_eq!(read(&key[..key.len() - 3]), None);
        assert_eq!(read(&key.replace("KEY", "TKN")), None);
        assert_eq!(secrecy::redact(&key[PREFIX.len()..]), "[redacted]");
    }
}
