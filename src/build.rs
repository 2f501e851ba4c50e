//! `afsmc build`.

use crate::check::Options;
use crate::findings::exit_code;
use crate::terminal::{printable, warn};
use afsmc_host::{HostError, write_whole};
use afsmc_runtime::Table;
use std::path::PathBuf;
use std::process::ExitCode;

/// Check a machine and, if it passes, write its table, which `run` takes in place of the source
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The source file
    file: PathBuf,
    /// Where to write the table
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let is_source = args.output.extension().is_some_and(|extension| extension == "afsm")
        || args.output.canonicalize().is_ok_and(|output| args.file.canonicalize().is_ok_and(|file| file == output));
    if is_source && std::fs::read(&args.output).is_ok_and(|bytes| !Table::is_built(&bytes)) {
        miette::bail!(
            help = "give `-o` another name, such as `machine.table`",
            "the table would overwrite the source file `{}`",
            args.output.display()
        );
    }
    let Some(table) = args.options.check(&args.file, "`build`")? else { return Ok(exit_code(false)) };
    let built = table.to_built().map_err(|source| HostError::Table { path: args.output.clone(), source })?;
    write_whole(&args.output, &built)?;
    warn(&format!("wrote {}\n", printable(args.output.display())));
    Ok(exit_code(true))
}
