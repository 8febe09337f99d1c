//! The arguments of `ci-check pin`.

use std::path::PathBuf;

use clap::value_parser;

use super::verify::{Destination, fingerprint};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 every host is pinned, 1 a host is not trusted or does not \
                        prove its key, 2 unusable input.\n\nExamples:\n  ci-check pin web-1 \
                        web-2:2222 --secret SSH_HOST_KEYS\n  ci-check pin web-1 --fingerprint \
                        SHA256:xSUETlAF8T5MZY1rPDL6lAnfvBuCg39CJbvhTzucerU --write pins.txt\n  ci-check pin deploy@web-1 --for \
                        appleboy/ssh-action")]
pub struct Args {
    /// The hosts, named as CI names them; one argument may hold several, with spaces
    #[arg(value_name = "[USER@]HOST[:PORT]", required = true, value_delimiter = ' ')]
    pub hosts: Vec<Destination>,

    /// Take the keys from this file, which you trust [default: the known_hosts files of ssh]
    #[arg(long, value_name = "FILE")]
    pub known_hosts: Option<PathBuf>,

    /// Take the key that has this fingerprint, read off the host's console; repeatable
    #[arg(long, value_name = "SHA256:...", value_parser = fingerprint)]
    pub fingerprint: Vec<String>,

    /// Print the pin as this action takes it [default: known_hosts lines]
    #[arg(long = "for", value_name = "ACTION")]
    pub action: Option<String>,

    /// Write the pins to this file, and keep its lines for other hosts
    #[arg(long, value_name = "FILE")]
    pub write: Option<PathBuf>,

    /// Replace this GitHub Actions secret by the pins, through `gh`
    #[arg(long, value_name = "NAME")]
    pub secret: Option<String>,

    /// The environment that holds the secret [default: the repository]
    #[arg(long = "env", value_name = "NAME", requires = "secret")]
    pub environment: Option<String>,

    /// The deadline for all hosts together
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u64).range(1..=3600))]
    pub timeout: u64,
}
