//! swarmctl: maintain a Docker Swarm without losing its quorum. See
//! docs/contributing/architecture.md.

mod cli;
mod files;
mod live;
mod report;

fn main() -> std::process::ExitCode {
    cli::main()
}
