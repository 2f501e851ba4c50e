//! `afsmc graph`.

use crate::findings::{Settings, exit_code};
use crate::terminal::say;
use std::path::PathBuf;
use std::process::ExitCode;

/// Print a machine's compiled graph
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A source file or a built table
    file: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// Stable text for snapshots, which comments and layout do not change
    #[default]
    Table,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let definition = args.settings.definition(&args.file)?;
    if let Some(definition) = &definition {
        say(&match args.format {
            Format::Table => definition.snapshot(),
        })?;
    }
    Ok(exit_code(definition.is_some()))
}
