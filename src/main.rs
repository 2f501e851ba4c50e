//! The `afsmc` command: arguments in, text out.

mod model_options;
mod probe;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(name = "afsmc", version, about)]
enum Command {
    /// Ask the engine's bare primitive: which candidate follows a prompt
    Probe(probe::Args),
}

fn main() -> ExitCode {
    let Command::Probe(args) = Command::parse();
    probe::run(args).unwrap_or_else(|report| {
        eprintln!("{report:?}");
        ExitCode::from(2)
    })
}
