//! `afsmc erase`.

use crate::run_options::span;
use crate::terminal::say;
use afsmc_host::Erasure;
use afsmc_runtime::counted;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Remove runs with their records and notes, so that their texts are no longer in the file
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).args(["key", "finished_before"]))]
pub(crate) struct Args {
    /// A file that `run --key` or `host` has written, and is not writing now
    store: PathBuf,
    /// The run of this key
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    key: Option<String>,
    /// The runs that finished at least so long ago, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = span)]
    finished_before: Option<Duration>,
}

pub(crate) fn run(args: Args) -> miette::Result<ExitCode> {
    let erasure =
        args.finished_before.map_or_else(|| Erasure::Key(args.key.unwrap_or_default()), Erasure::FinishedBefore);
    say(&format!("erased {}\n", counted(erasure.carry_out(&args.store)?, "run")))?;
    Ok(ExitCode::SUCCESS)
}
