//! A whole robot under `examples/robot.afsm`, and a model of how to embed afsmc. See docs/robot.md.
//!
//! `supervisor`, `sub_agents`, `logs` and `brain` are the embedding. The rest is the robot and its simulation.

mod bench;
mod brain;
mod episode;
mod logs;
mod motor_agent;
mod options;
mod picture;
mod plant;
mod report;
mod scenarios;
mod sub_agents;
mod supervisor;
#[cfg(test)]
mod tests;
mod vocabulary;

use afsmc_host::{HostError, write_whole};
use clap::Parser;
use episode::{Episode, reference};
use options::Options;
use std::io::{ErrorKind, Write, stdout};
use std::path::PathBuf;

/// Run a simulated robot under its supervisor, print a report, and draw the episode
#[derive(Parser)]
#[command(name = "robot", args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: Options,
    /// Where to draw position, target and modes over time
    #[arg(long, value_name = "FILE", default_value = "robot.svg")]
    svg: PathBuf,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run every scenario on twenty seeds, and print them beside the original's figures
    Scenarios {
        /// The first of the seeds
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Time the supervision step
    Bench,
}

fn main() -> miette::Result<()> {
    let Arguments { command, options, svg } = Arguments::parse();
    match command {
        Some(Command::Scenarios { seed }) => print(scenarios::table(seed)?)?,
        Some(Command::Bench) => print(bench::bench()?)?,
        None => {
            let episode = Episode::run(&options, reference)?;
            print(report::report(&episode)?)?;
            write_whole(&svg, &picture::svg(&episode, &options.faults))?;
            print(format!("\nwrote {}\n", svg.display()))?;
        }
    }
    Ok(())
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: String) -> Result<(), HostError> {
    match stdout().write_all(text.as_bytes()) {
        Err(failure) if failure.kind() != ErrorKind::BrokenPipe => Err(HostError::Output(failure)),
        _ => Ok(()),
    }
}
