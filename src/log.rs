//! `afsmc log`.

use crate::step_printer::StepPrinter;
use crate::terminal::{Palette, say};
use afsmc_host::{Definition, HostError, StoreReader};
use miette::IntoDiagnostic;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Print a stored run's steps, also while it is running
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file that `run --store` or `host` has written
    store: PathBuf,
    #[command(flatten)]
    key: OneRun,
    /// How the steps are printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Begin at this step
    #[arg(long, value_name = "STEP", default_value_t = 0)]
    from: u64,
    /// Print only the last N steps
    #[arg(long, value_name = "N", conflicts_with = "from")]
    last: Option<u64>,
    /// Print what this probe was asked, as an examples file to correct: the least sure first
    #[arg(long, value_name = "PROBE", conflicts_with_all = ["from", "last", "format"])]
    examples: Option<String>,
    /// For `--examples`, the machine that ran, where the store is too old to hold it
    #[arg(long, value_name = "FILE", requires = "examples")]
    machine: Option<PathBuf>,
}

/// `--key`.
#[derive(clap::Args)]
pub(crate) struct OneRun {
    /// Of many runs, only the one of this key
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    key: Option<String>,
}

impl OneRun {
    pub(crate) fn open(&self, store: &Path) -> Result<StoreReader, HostError> {
        self.key.iter().try_fold(StoreReader::open(store)?, |store, key| store.only(key))
    }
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
    let store = args.key.open(&args.store)?;
    if let Some(probe) = &args.examples {
        let definition = args.machine.as_ref().map(|path| Definition::open(path, &[])).transpose()?;
        let examples = store.examples(probe, definition.as_ref())?;
        let line = |example| serde_json::to_string(example).map(|line| line + "\n");
        say(&examples.iter().map(line).collect::<Result<String, _>>().into_diagnostic()?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.from > 0 && store.has_keys() && args.key.key.is_none() {
        miette::bail!(
            help = "add `--key`, or use `--last`",
            "each of the store's runs has a step {} of its own",
            args.from
        );
    }
    let first = args.last.map_or(Ok(args.from), |last| store.start_of_last(last))?;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match args.format {
        Format::Json => {
            store.lines(first).try_for_each(|line| writeln!(out, "{}", line?).map_err(HostError::Output))?
        }
        Format::Human => {
            let (mut printer, mut before) = (StepPrinter { out: &mut out, palette: Palette::for_stdout() }, None);
            let (edits, mut seen) = (store.edits()?, None);
            for line in store.numbered_lines(first) {
                let (number, line) = line?;
                let (step, done) = (store.parse(&line)?, edits.partition_point(|&edit| edit <= number));
                if seen.replace(done).map_or(edits.contains(&number), |seen| seen < done) {
                    printer.edited(done + 1).map_err(HostError::Output)?;
                }
                printer.stored(&step, before.as_ref()).map_err(HostError::Output)?;
                before = Some(step);
            }
        }
    }
    out.flush().map_err(HostError::Output)?;
    Ok(ExitCode::SUCCESS)
}
