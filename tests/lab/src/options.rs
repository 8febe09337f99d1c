//! What a test may choose about its lab.

use crate::{Lab, MANAGERS, WORKERS};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The lab starts with this many of [`MANAGERS`], and needs at least one.
    pub managers: usize,
    /// The lab starts with this many of [`WORKERS`].
    pub workers: usize,
    /// Whether the lab runs `api`, `agent` and `web`, and has the overlay `lab`.
    pub services: bool,
    /// The program is `terraform` or `tofu`.
    pub terraform: &'static str,
    /// The hosts' Debian suite decides their Docker and OpenSSH versions.
    pub suite: &'static str,
    /// Gives every host, new ones too, an eth1 with its [`Lab::second_address`].
    pub second_network: bool,
    /// Gives the hosts uutils and sudo-rs in the place of GNU's coreutils and sudo.
    pub rust_tools: bool,
    /// Gives the hosts dnf, the tools that make its packages, and needrestart.
    pub package_tools: bool,
    /// Gives the hosts zstd, attr, acl, and an image of PostgreSQL in /opt/postgres.tar.
    pub data_tools: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            managers: MANAGERS.len(),
            workers: WORKERS.len(),
            services: true,
            terraform: "terraform",
            suite: "trixie",
            second_network: false,
            rust_tools: false,
            package_tools: false,
            data_tools: false,
        }
    }
}

impl Options {
    /// Chooses a lab of this size that runs the usual services.
    pub fn sized(managers: usize, workers: usize) -> Self {
        Self { managers, workers, ..Self::default() }
    }

    /// Chooses a lab of this size that runs no services.
    pub fn bare(managers: usize, workers: usize) -> Self {
        Self { services: false, ..Self::sized(managers, workers) }
    }

    pub(crate) fn manager_names(self) -> &'static [&'static str] {
        &MANAGERS[..self.managers]
    }

    pub(crate) fn worker_names(self) -> &'static [&'static str] {
        &WORKERS[..self.workers]
    }
}

impl Lab {
    /// Starts three managers and two workers, with manager-1 leading and every service running.
    pub fn start() -> Self {
        Self::start_with(Options::default())
    }

    /// Starts a lab of this size that runs the usual services.
    pub fn sized(managers: usize, workers: usize) -> Self {
        Self::start_with(Options::sized(managers, workers))
    }

    /// Starts a lab of this size that runs no services.
    pub fn bare(managers: usize, workers: usize) -> Self {
        Self::start_with(Options::bare(managers, workers))
    }

    /// Lists the managers that this lab started with.
    pub fn managers(&self) -> &'static [&'static str] {
        self.options.manager_names()
    }

    /// Lists the workers that this lab started with.
    pub fn workers(&self) -> &'static [&'static str] {
        self.options.worker_names()
    }

    /// Lists the hosts that this lab started with, managers first.
    pub fn hosts(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.managers().iter().chain(self.workers()).copied()
    }
}
