//! What the config and the baseline have in common: TOML in the top folder, with a version.

use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::lint::file::File;
use crate::lint::position::Cursor;
use crate::lint::read::decoded;
use crate::lint::repository::Repository;
use crate::outcome::Unusable;

pub const VERSION: u32 = 1;
/// A baseline of that size has over 100,000 entries.
const MAX_MIB: u64 = 16;

pub struct Stored {
    pub file: File,
    pub text: String,
}

impl Stored {
    pub fn read(repository: &Repository, name: &str) -> Result<Option<Self>, Unusable> {
        let file = repository.file(name);
        let read = file.real_path.metadata().and_then(|metadata| {
            if !metadata.is_file() || metadata.len() > MAX_MIB << 20 {
                let why = format!("it is not a regular file of at most {MAX_MIB} MiB");
                return Err(io::Error::other(why));
            }
            fs::read(&file.real_path)
        });
        match read {
            Ok(bytes) => Ok(Some(Self { file, text: decoded(&bytes).into_owned() })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Unusable::new(
                format_args!("cannot read {}: {error}", file.path.display()),
                "check the file and its permissions",
            )),
        }
    }

    /// `hint` says how to put the file right.
    pub fn parse<T: DeserializeOwned>(&self, hint: &'static str) -> Result<T, Unusable> {
        #[derive(Deserialize)]
        struct Head {
            version: Option<u32>,
        }
        let refuse = |error: toml::de::Error| {
            self.fault(error.span().unwrap_or_default(), error.message(), hint)
        };
        match toml::from_str::<Head>(&self.text).map_err(refuse)?.version {
            None | Some(VERSION) => toml::from_str(&self.text).map_err(refuse),
            Some(other) => {
                let why =
                    format!("it has version {other}, and this ci-check reads version {VERSION}");
                Err(self.fault(0..0, why, "upgrade ci-check"))
            }
        }
    }

    pub fn fault(&self, at: Range<usize>, why: impl Display, hint: &'static str) -> Unusable {
        let line = Cursor::new(&self.text).advance_to(at.start).line;
        Unusable::new(format_args!("{}:{line}: {why}", self.file.path.display()), hint)
    }
}
