//! `afsmc run`.

mod chart;
mod chat;
mod output;
mod summary;
mod trace;
mod voice;

use crate::findings::{Settings, exit_code};
use crate::model_options::{ModelChoices, seconds, show_progress};
use crate::talk_options::TalkOptions;
use crate::terminal::{Palette, warn};
use afsmc_compiler::standard::StandardOp;
use afsmc_host::{Clock, Definition, HostError, Models, Root, Run, Source, Stop, Store};
use afsmc_runtime::{OpId, Table};
use chat::Chat;
use output::{Output, View};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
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
    /// A second stream of JSON Lines, such as a FIFO, read beside the first
    #[arg(long, value_name = "PATH")]
    events: Option<PathBuf>,
    /// Begin the input at this line, wherever the store would go on
    #[arg(long, value_name = "N")]
    from_line: Option<u64>,
    /// The same for --events
    #[arg(long, value_name = "N", requires = "events")]
    events_from_line: Option<u64>,
    /// How the run is printed [default: chat at a terminal, for `use std` with --text; otherwise human]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Keep the run in this file, and go on from it if it exists
    #[arg(long, value_name = "PATH")]
    store: Option<PathBuf>,
    /// Give up what the store holds under this name, if it does not fit the edited machine
    #[arg(long, value_name = "NAME", requires = "store")]
    forget: Vec<String>,
    /// Run a shell command for each such op, with the op's JSON on its standard input; each line it prints is an input
    #[arg(long = "op", value_name = "NAME=COMMAND", value_parser = binding)]
    ops: Vec<(String, String)>,
    /// How long an op's command may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = seconds)]
    op_timeout: f64,
    /// The folder below which `read` may open files [default: none]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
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
    /// Only `wait` lines move it, and models and ops answer before the next line is read
    Virtual,
    /// The wall clock; timers and events go on while a model or an op works
    Real,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A trace for people
    Human,
    /// What the machine says, and little else
    Chat,
    /// One JSON record a step
    Json,
}

fn binding(text: &str) -> Result<(String, String), &'static str> {
    let binding = text.split_once('=').filter(|(name, command)| !name.trim().is_empty() && !command.trim().is_empty());
    binding.map(|(name, command)| (name.trim().into(), command.into())).ok_or("give an op's name, `=`, and a command")
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(exit_code(false)) };
    // Whatever can be refused is refused before a model is downloaded.
    let input = starting_at(open_input(args.input.as_deref())?, args.from_line);
    let mut run = args.prepare(&definition)?;
    let store = args.store.as_ref().map(|path| open_store(path, &definition, &args.forget)).transpose()?;
    let definition = store.as_ref().map_or(&definition, Store::definition).clone();
    store.into_iter().for_each(|store| run.set_store(store));
    let options = args.talk.add_to(args.models.load_options());
    let mut models = Models::load(definition.table(), &args.models.choices, &options, show_progress)?;
    models.set_seed(args.seed);

    let is_typed = args.input.is_none() && io::stdin().is_terminal();
    let view = args.view(definition.table(), is_typed);
    if is_typed {
        let what = args.text.as_ref().map(|event| format!("one `{event}` a line"));
        let what = what.unwrap_or("JSON or test lines, such as `send EVENT(..)` and `wait 5s`".into());
        warn(&format!("Type {what}. Ctrl-D ends the run.\n"));
    }
    let mut output = Output::new(view, args.store.is_some());
    stop_on_signals(run.stop());
    let (summary, outcome) = run.execute_on(models, input, &mut output);
    let ending = output.finish().map_err(HostError::Output);
    warn(&summary::text(&summary, definition.table()));
    outcome.and(ending)?;
    let flaws = summary.invalid + summary.faults + summary.unheard_errors + summary.lines_after_end;
    Ok(exit_code(flaws == 0 && !summary.was_cut_short))
}

pub(crate) fn open_input(path: Option<&Path>) -> Result<Source, HostError> {
    path.filter(|&path| path != "-").map_or_else(Source::stdin, Source::input)
}

fn starting_at(source: Source, line: Option<u64>) -> Source {
    line.into_iter().fold(source, Source::starting_at)
}

fn open_store(path: &Path, definition: &Definition, forgets: &[String]) -> Result<Store, HostError> {
    // A limit on a file's size then fails a write as a full disk does, and does not kill the run.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::<AtomicBool>::default());
    Store::open_forgetting(path, definition, forgets)
}

impl Args {
    fn prepare<'a>(&self, definition: &'a Definition) -> Result<Run<'a>, HostError> {
        let clock = match (self.clock, &self.input) {
            (Some(ClockName::Virtual), _) | (None, Some(_)) => Clock::Virtual,
            (Some(ClockName::Real), _) | (None, None) => Clock::Real,
        };
        let mut run = Run::new(definition, clock, self.text.as_deref())?;
        for (op, command) in &self.ops {
            run.bind(op, command, Duration::from_secs_f64(self.op_timeout))?;
        }
        if let Some(folder) = &self.root {
            run.set_root(Root::new(folder)?);
        }
        if let Some(path) = &self.events {
            run.read_events(starting_at(Source::events(path)?, self.events_from_line));
        }
        Ok(run)
    }

    fn view(&self, table: &Table, is_typed: bool) -> View {
        let (palette, is_screen) = (Palette::for_stdout(), io::stdout().is_terminal());
        let standard = |is_wanted: fn(StandardOp) -> bool| -> Vec<OpId> {
            let is_bound = |op: OpId| self.ops.iter().any(|(name, _)| *name == table.ops[op].name);
            table.ops.ids().filter(|&op| StandardOp::of(table, op).is_some_and(is_wanted) && !is_bound(op)).collect()
        };
        let is_chat = is_screen && table.uses_std && self.text.is_some();
        match self.format.unwrap_or(if is_chat { Format::Chat } else { Format::Human }) {
            Format::Json => View::Json,
            Format::Human => View::Trace(Trace::new(palette, standard(StandardOp::is_speech))),
            Format::Chat => View::Chat(Chat::new(palette, standard(|_| true), is_typed && is_screen)),
        }
    }
}

/// The first signal ends the run after its current step. A second one does not wait for that.
fn stop_on_signals(stop: Stop) {
    // Without handlers a signal ends the process as it would have before, which a store survives.
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        stop.request();
        signals.next().map(signal_hook::low_level::emulate_default_handler)
    });
}
