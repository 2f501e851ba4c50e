//! `afsmc graph`.

use crate::findings::{Settings, exit_code};
use crate::terminal::say;
use afsmc_compiler::listing::table_text;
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
    let table = args.settings.table(&args.file)?;
    if let Some(table) = &table {
        say(&match args.format {
            Format::Table => table_text(table),
        })?;
    }
    Ok(exit_code(table.is_some()))
}
