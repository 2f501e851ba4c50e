//! `afsmc log`.

use crate::step_printer::StepPrinter;
use crate::terminal::Palette;
use afsmc_host::{HostError, StoreReader};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Print a stored run's steps, also while it is running
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file that `run --store` has written
    store: PathBuf,
    /// How the steps are printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Begin at this step
    #[arg(long, value_name = "STEP", default_value_t = 0)]
    from: u64,
    /// Print only the last N steps
    #[arg(long, value_name = "N", conflicts_with = "from")]
    last: Option<u64>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(crate) enum Format {
    /// A trace for people
    #[default]
    Human,
    /// JSON, with the records as `run` prints them
    Json,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let store = StoreReader::open(&args.store)?;
    let first = args.last.map_or(args.from, |last| store.count().saturating_sub(last));
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match args.format {
        Format::Json => {
            store.lines(first).try_for_each(|line| writeln!(out, "{}", line?).map_err(HostError::Output))?
        }
        Format::Human => {
            let (mut printer, mut before) = (StepPrinter { out: &mut out, palette: Palette::for_stdout() }, None);
            for step in store.steps(first) {
                let step = step?;
                printer.stored(&step, before.as_ref()).map_err(HostError::Output)?;
                before = Some(step);
            }
        }
    }
    out.flush().map_err(HostError::Output)?;
    Ok(ExitCode::SUCCESS)
}
