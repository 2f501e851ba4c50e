//! `afsmc lsp`.

use crate::findings::exit_code;
use afsmc_host::HostError;
use std::io;
use std::process::ExitCode;

/// Serve an editor over the Language Server Protocol, on standard input and output
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Changes nothing; some editors always pass it
    #[arg(long)]
    stdio: bool,
}

pub(crate) fn run() -> miette::Result<ExitCode> {
    Ok(exit_code(afsmc_lsp::serve(io::stdin(), &mut io::stdout().lock()).map_err(HostError::Output)?))
}
