//! A slot is one lab's name, subnet and folder. Its holder keeps a file lock, which a crash frees.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::engine::{Engine, home, lock_file};
use crate::mesh;

/// The slot of `make lab`.
pub(crate) const STANDING: Range<u8> = 0..1;
pub(crate) const TEMPORARY: Range<u8> = 1..64;

pub(crate) struct Slot {
    number: u8,
    pub name: String,
    pub dir: PathBuf,
    _lock: File,
}

impl Slot {
    /// Takes the first free slot among `numbers`, with an empty folder.
    pub fn take(numbers: Range<u8>, engine: &Engine) -> Result<Self> {
        for number in numbers {
            if let Some(slot) = Self::try_lock(number)? {
                // Each user has locks of their own, and all share the engine.
                if !slot.dir.exists()
                    && (mesh::has_network(&slot.name) || !slot.networks(engine)?.is_empty())
                {
                    continue;
                }
                slot.sweep(engine)?;
                DirBuilder::new().mode(0o700).create(&slot.dir)?;
                return Ok(slot);
            }
        }
        bail!("no lab slot is free\nhint: wait for running tests, or run `make lab-down`")
    }

    fn try_lock(number: u8) -> Result<Option<Self>> {
        let name = name(number);
        let lock = lock_file(&format!("{name}.lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { number, name, dir: dir(number), _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Gives the first three octets of the slot's addresses.
    pub fn prefix(&self) -> String {
        format!("10.77.{}", self.number)
    }

    pub fn address(&self, last_octet: u8) -> String {
        format!("{}.{last_octet}", self.prefix())
    }

    pub fn second_address(&self, last_octet: u8) -> String {
        format!("10.78.{}.{last_octet}", self.number)
    }

    pub fn subnet(&self) -> String {
        format!("{}/24", self.address(0))
    }

    fn networks(&self, engine: &Engine) -> Result<String> {
        let filter = format!("name=^{}(-second)?$", self.name);
        engine.docker(&["network", "ls", "-q", "--filter", &filter])
    }

    /// Removes the slot's hosts and networks, then its folder with the private keys.
    /// The folder goes last: it is how [`clean`] knows that something is left.
    pub fn sweep(&self, engine: &Engine) -> Result<()> {
        let hosts = format!("name=^{}-[a-z]+(-[0-9]+)?$", self.name);
        let containers = engine.docker(&["ps", "-aq", "--filter", &hosts])?;
        if !containers.is_empty() {
            let args: Vec<_> = ["rm", "-fv"].into_iter().chain(containers.lines()).collect();
            engine.docker(&args)?;
        }
        for id in self.networks(engine)?.lines() {
            engine.docker(&["network", "rm", id])?;
        }
        if mesh::has_network(&self.name) {
            mesh::remove_network(&self.name)?;
        }
        if self.dir.exists() {
            fs::remove_dir_all(&self.dir)?;
        }
        Ok(())
    }
}

fn name(number: u8) -> String {
    match number {
        0 => "swarmctl-lab".to_owned(),
        _ => format!("swarmctl-lab{number}"),
    }
}

fn dir(number: u8) -> PathBuf {
    home().join(name(number))
}

/// The folder of the lab that `make lab` leaves running.
pub fn standing_dir() -> PathBuf {
    dir(STANDING.start)
}

/// Removes every lab whose holder is gone, then stops the engine if it is ours and idle.
pub fn clean() -> Result<()> {
    for number in (STANDING.start..TEMPORARY.end).filter(|number| dir(*number).exists()) {
        if let Some(slot) = Slot::try_lock(number)? {
            slot.sweep(&Engine::start()?)?;
        }
    }
    Engine::stop_if_idle()
}
