//! The program behind the Makefile's demo, standing lab, clean-up and two benchmarks.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod bench_emergency;
mod bench_roll;
mod demo;
mod standing;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use swarmctl_lab::{Lab, Shape};

const USAGE: &str = "usage: lab COMMAND
  up      start a fresh standing lab, and print the shell commands that point a shell at it
          (`up grove`: the second layout, which has no swarmctl.toml yet;
          `up mesh`: hosts with their own kernels, behind haproxy;
          `up SHAPE`: one of the folders in terraform-fixtures/shapes)
  secret  print the standing lab's decrypted GitHub secret
  down    remove the standing lab
  demo    replace manager-2 in a lab of its own
  bench-emergency SWARMCTL SCRIPT
          time `failover --unattended`, and `dr` beside the script
  bench-roll SWARMCTL SCRIPT ROUNDS
          reboot every host of a lab by the script, and of another by swarmctl
  clean   remove what crashed labs left, and stop the labs' own engine if it is idle";

fn main() -> ExitCode {
    let args: Vec<_> = env::args().skip(1).collect();
    let result = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["up"] => standing::up(&["hold"]),
        ["up", "grove"] => standing::up(&["hold", "grove"]),
        ["up", "mesh"] => standing::up(&["hold", "mesh"]),
        ["up", name] => shape(name).and_then(|_| standing::up(&["hold", name])),
        ["hold"] => Lab::try_start_standing().and_then(standing::hold),
        ["hold", "grove"] => Lab::try_start_standing_grove().and_then(standing::hold),
        ["hold", "mesh"] => Lab::try_start_standing_mesh().and_then(standing::hold),
        ["hold", name] => {
            shape(name).and_then(Lab::try_start_standing_shape).and_then(standing::hold)
        }
        ["secret"] => standing::secret(),
        ["down"] => standing::down().and_then(|()| swarmctl_lab::clean()),
        ["demo"] => demo::run(),
        ["bench-emergency", swarmctl, script] => bench_emergency::run(swarmctl, script),
        ["bench-roll", swarmctl, script, rounds] => bench_roll::run(swarmctl, script, rounds),
        ["clean"] => swarmctl_lab::clean(),
        _ => Err(anyhow!(USAGE)),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn shape(name: &str) -> Result<Shape> {
    Shape::from_name(name).ok_or_else(|| {
        let shapes = Shape::ALL.map(Shape::name).join(", ");
        anyhow!("the lab has no layout named {name}\nhint: choose one of grove, mesh, {shapes}")
    })
}
