//! `afsmc run`.

mod chart;
mod summary;
mod trace;

use crate::findings::{Settings, exit_code};
use crate::model_options::{ModelChoices, show_progress};
use crate::talk_options::TalkOptions;
use crate::terminal::{Palette, warn};
use afsmc_host::{Clock, HostError, Models, Run, Sink};
use afsmc_runtime::Record;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use trace::Trace;

/// Run a machine on a stream of input lines
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A source file or a built table
    file: PathBuf,
    /// JSON Lines, or the lines of a test [default: standard input]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// What moves time [default: virtual with --input, otherwise real]
    #[arg(long, value_enum)]
    clock: Option<ClockName>,
    /// Take each line as plain text, the value of this event's one field
    #[arg(long, value_name = "EVENT")]
    text: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    models: ModelChoices,
    /// What the conversation and probes with `sample` draw by
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    talk: TalkOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ClockName {
    /// Only `wait` lines move it, and a model answers before the next line is read
    Virtual,
    /// The wall clock; timers and events go on while a model works
    Real,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// A trace for people
    #[default]
    Human,
    /// One JSON record a step
    Json,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(exit_code(false)) };
    let clock = match (args.clock, &args.input) {
        (Some(ClockName::Virtual), _) | (None, Some(_)) => Clock::Virtual,
        (Some(ClockName::Real), _) | (None, None) => Clock::Real,
    };
    // Whatever can be refused is refused before a model is downloaded.
    let run = Run::new(&definition, clock, args.text.as_deref())?;
    let input = open_input(args.input.as_deref())?;
    let mut models = Models::load(
        definition.table(),
        &args.models.choices,
        &args.talk.add_to(args.models.load_options()),
        show_progress,
    )?;
    models.set_seed(args.seed);
    if args.input.is_none() && io::stdin().is_terminal() {
        let what =
            args.text.as_ref().map_or("JSON or test lines, such as `send EVENT(..)` and `wait 5s`".into(), |event| {
                format!("one `{event}` a line")
            });
        warn(&format!("Type {what}. Ctrl-D ends the run.\n"));
    }
    let trace = (args.format == Format::Human).then(|| Trace::new(Palette::for_stdout()));
    let mut output = Output { writer: BufWriter::with_capacity(1 << 16, io::stdout().lock()), trace };
    let (summary, outcome) = run.execute(models, input, &mut output);
    warn(&summary::text(&summary, definition.table()));
    outcome?;
    Ok(exit_code(summary.invalid + summary.faults == 0))
}

pub(crate) fn open_input(path: Option<&Path>) -> Result<Box<dyn Read + Send>, HostError> {
    Ok(match path.filter(|&path| path != "-") {
        Some(path) => Box::new(File::open(path).map_err(|source| HostError::Read { path: path.into(), source })?),
        None => Box::new(io::stdin()),
    })
}

/// Standard output, as a trace or else as JSON.
struct Output<W> {
    writer: W,
    trace: Option<Trace>,
}

impl<W: Write> Sink for Output<W> {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        if let Some(trace) = &mut self.trace {
            return trace.write(record, &mut self.writer);
        }
        serde_json::to_writer(&mut self.writer, record)?;
        self.writer.write_all(b"\n")
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
