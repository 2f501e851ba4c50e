//! The `afsmc` command: arguments in, text out. It is a library so that the Python package can hold it too.

mod build;
mod check;
mod completions;
mod erase;
mod eval;
mod explain;
mod findings;
mod fmt;
mod graph;
mod help;
mod host;
mod import;
mod log;
mod lsp;
mod migrate;
mod model_options;
mod new;
mod probe;
mod replay;
mod run;
mod run_options;
mod runs;
mod serve;
mod step_printer;
mod summary;
mod talk_options;
mod terminal;
mod test;
mod view;

use afsmc_host::HostError;
use clap::{CommandFactory, FromArgMatches, Parser};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// State machines in which a small language model proposes, the machine decides, and the compiler proves the rules.
///
/// Exit status: 0 fine, 1 the machine or its input has errors, 2 the tool could not do its job.
#[derive(Parser)]
#[command(name = "afsmc", version)]
enum Command {
    New(new::Args),
    Check(check::Args),
    Run(run::Args),
    Host(host::Args),
    Runs(runs::Args),
    Log(log::Args),
    Replay(replay::Args),
    Migrate(migrate::Args),
    Erase(erase::Args),
    Test(test::Args),
    Build(build::Args),
    Graph(graph::Args),
    View(view::Args),
    Import(import::Args),
    Fmt(fmt::Args),
    Lsp(lsp::Args),
    Eval(eval::Args),
    /// Ask the engine's bare primitive: which candidate follows a prompt
    Probe(probe::Args),
    Serve(serve::Args),
    Explain(explain::Args),
    Completions(completions::Args),
}

/// Does what a command line says. Its first word is the program's name.
pub fn main(words: Vec<OsString>) -> ExitCode {
    terminal::style_failures();
    show_log();
    let matches = help::with_examples(Command::command()).get_matches_from(serve::command_line(words));
    let outcome = match Command::from_arg_matches(&matches).unwrap_or_else(|mistake| mistake.exit()) {
        Command::New(args) => new::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Host(args) => host::run(&args),
        Command::Runs(args) => runs::run(&args),
        Command::Migrate(args) => migrate::run(&args),
        Command::Erase(args) => erase::run(args),
        Command::Log(args) => log::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Build(args) => build::run(&args),
        Command::Graph(args) => graph::run(&args),
        Command::View(args) => view::run(args),
        Command::Import(args) => import::run(&args),
        Command::Fmt(args) => fmt::run(&args),
        Command::Lsp(_) => lsp::run(),
        Command::Eval(args) => eval::run(&args),
        Command::Probe(args) => probe::run(args),
        Command::Serve(args) => serve::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Completions(args) => completions::run(&args),
    };
    outcome.unwrap_or_else(|failure| {
        // Whoever closed the pipe, such as `head`, has what they wanted.
        if !matches!(failure.downcast_ref(), Some(HostError::Output(cause)) if cause.kind() == ErrorKind::BrokenPipe) {
            terminal::warn_of_failure(&failure);
        }
        ExitCode::from(2)
    })
}

/// `AFSMC_LOG` holds a level, or `TARGET=LEVEL` pairs between commas.
fn show_log() {
    let Some(filter) = std::env::var("AFSMC_LOG").ok().filter(|filter| !filter.is_empty()) else { return };
    match filter.parse::<Targets>() {
        Ok(targets) => {
            tracing_subscriber::registry()
                .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
                .with(targets)
                .init();
        }
        Err(flaw) => terminal::warn(&format!("AFSMC_LOG is ignored: {flaw}\n")),
    }
}
