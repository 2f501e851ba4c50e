//! `afsmc migrate`.

use crate::findings::{Settings, exit_code};
use crate::run_options::Forgets;
use crate::terminal::{printable, say, warn, warn_of_failure};
use afsmc_host::{HostError, StoreError, StoreReader};
use afsmc_runtime::counted;
use std::path::PathBuf;
use std::process::ExitCode;

/// Move every run of a store to an edited machine, or none, and name those that do not fit
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The edited source file or built table
    file: PathBuf,
    /// A file that `run --store` or `host` has written, and is not writing now
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    /// Only say whether they fit
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    forgets: Forgets,
    #[command(flatten)]
    settings: Settings,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(exit_code(false)) };
    // A mistyped path must not become a store.
    StoreReader::open(&args.store)?;
    let store = match args.forgets.open_store(&args.store, &definition) {
        Err(misfit @ HostError::Store(StoreError::Misfit { .. })) => {
            warn_of_failure(&misfit.into());
            return Ok(exit_code(false));
        }
        opened => opened?,
    };
    store.notices().iter().for_each(|notice| warn(&format!("{}\n", printable(notice))));
    let result = match (store.moved_runs(), args.dry_run) {
        (None, _) => "the store's runs are of this machine already".into(),
        (Some(runs), true) => format!("{} would be moved; nothing has been changed", counted(runs, "run")),
        (Some(runs), false) => format!("moved {}", counted(runs, "run")),
    };
    if !args.dry_run {
        store.migrate()?;
    }
    say(&format!("{result}\n"))?;
    Ok(ExitCode::SUCCESS)
}
