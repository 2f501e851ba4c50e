//! `afsmc runs`.

use crate::run_options::span;
use crate::summary::roughly;
use crate::terminal::{FAINT, Palette, STATE, STRONG, printable};
use afsmc_host::{HostError, RunFilter, RunInfo, StoreReader};
use afsmc_runtime::clipped;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// A value is shown up to so many characters.
const WIDEST_VALUE: usize = 40;

/// List a store's runs, also while they are running
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file that `run --store` or `host` has written
    store: PathBuf,
    /// Only the runs in this state
    #[arg(long = "in", value_name = "STATE")]
    state: Option<String>,
    /// Only the runs that have not moved for so long, such as 1d
    #[arg(long, value_name = "DURATION", value_parser = span)]
    idle: Option<Duration>,
    /// How each run's line is printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Human,
    /// A JSON object
    Json,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let (store, palette) = (StoreReader::open(&args.store)?, Palette::for_stdout());
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    for run in store.runs(RunFilter { state: args.state.clone(), idle: args.idle, after: None })? {
        match args.format {
            Format::Human => writeln!(out, "{}", line_of(&run?, palette)),
            Format::Json => serde_json::to_writer(&mut out, &run?).map_err(Into::into).and_then(|()| writeln!(out)),
        }
        .map_err(HostError::Output)?;
    }
    out.flush().map_err(HostError::Output)?;
    Ok(ExitCode::SUCCESS)
}

fn line_of(run: &RunInfo, palette: Palette) -> String {
    let mut asides = vec![format!("moved {} ago", roughly(run.time - run.last_moved))];
    asides.extend(run.next_deadline.map(|due| {
        if due < run.time { "a timer is due".into() } else { format!("timer in {}", roughly(due - run.time)) }
    }));
    asides.extend(run.calls.iter().map(|call| format!("calls {} ({})", call.op, call.id)));
    asides.extend(run.ops.iter().map(|op| format!("owes {} ({})", op.op, op.id)));
    asides.extend(run.questions.iter().map(|question| format!("asks {}", question.probe)));
    asides.extend((run.deferred > 0).then(|| format!("{} deferred", run.deferred)));
    asides.extend(
        [(run.finished, "finished"), (run.halted, "ended by a fault")]
            .iter()
            .filter(|(is_so, _)| *is_so)
            .map(|(_, word)| word.to_string()),
    );
    let values =
        run.values.0.iter().map(|(name, value)| format!("{name} = {}  ", clipped(&value.to_string(), WIDEST_VALUE)));
    format!(
        "{}  {}  {}{}",
        palette.paint(STRONG, printable(run.key.as_deref().unwrap_or("-"))),
        palette.paint(STATE, printable(run.states.join(" + "))),
        printable(String::from_iter(values)),
        palette.paint(FAINT, printable(asides.join(", ")))
    )
}
