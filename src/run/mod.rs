//! `afsmc run`.

mod chart;
mod chat;
mod output;
mod prompt;
mod trace;
mod voice;

use crate::findings::{Settings, exit_code};
use crate::run_options::{Forgets, RunOptions, stop_on_signals};
use crate::summary;
use crate::terminal::{Palette, warn};
use afsmc_compiler::standard::StandardOp;
use afsmc_host::{Clock, Definition, HostError, Run, Source, Store};
use afsmc_runtime::{OpId, Table};
use chat::Chat;
use output::{Output, View};
use prompt::Prompt;
use std::io::{self, IsTerminal};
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
    /// Keep a run for each value of this field, which every line but a wait then has
    #[arg(long, value_name = "FIELD", conflicts_with = "text")]
    key: Option<String>,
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
    #[command(flatten)]
    forgets: Forgets,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    options: RunOptions,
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

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(exit_code(false)) };
    // Whatever can be refused is refused before a model is downloaded.
    let input = starting_at(open_input(args.input.as_deref())?, args.from_line);
    let mut run = args.prepare(&definition)?;
    let store = args.store.as_ref().map(|path| args.forgets.open_store(path, &definition)).transpose()?;
    let definition = store.as_ref().map_or(&definition, Store::definition).clone();
    store.into_iter().for_each(|store| run.set_store(store));
    let models = args.options.load_models(&definition)?;

    let is_typed = args.input.is_none() && io::stdin().is_terminal();
    let view = args.view(definition.table(), is_typed);
    if is_typed {
        let what = args.text.as_ref().map(|event| format!("one `{event}` a line"));
        let what = what.or(args.key.as_ref().map(|field| format!("JSON lines with the field `{field}`")));
        let what = what.unwrap_or("JSON or test lines, such as `send EVENT(..)` and `wait 5s`".into());
        warn(&format!("Type {what}. Ctrl-D ends the run.\n"));
    }
    // A conversation streams its words onto an open line, which an editor would draw over.
    let is_edited = is_typed && !matches!(view, View::Chat(_));
    let commands = (args.text.is_none() && args.key.is_none()).then(|| definition.table().clone());
    let (prompt, typed) = is_edited.then(|| Prompt::start(commands, run.stop())).flatten().unzip();
    let input = typed.map_or(input, |typed| starting_at(typed, args.from_line));
    let mut output = Output::new(view, args.store.is_some(), prompt);
    let stop = run.stop();
    stop_on_signals(move || stop.request());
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

impl Args {
    fn prepare<'a>(&self, definition: &'a Definition) -> Result<Run<'a>, HostError> {
        let clock = match (self.clock, &self.input) {
            (Some(ClockName::Virtual), _) | (None, Some(_)) => Clock::Virtual,
            (Some(ClockName::Real), _) | (None, None) => Clock::Real,
        };
        let mut run = Run::new(definition, clock, self.text.as_deref())?;
        self.key.iter().try_for_each(|field| run.set_key_field(field))?;
        self.options.bindings().try_for_each(|(op, target, timeout)| run.bind(op, target, timeout))?;
        self.options.root()?.into_iter().for_each(|root| run.set_root(root));
        if let Some(path) = &self.events {
            run.read_events(starting_at(Source::events(path)?, self.events_from_line));
        }
        Ok(run)
    }

    fn view(&self, table: &Table, is_typed: bool) -> View {
        let (palette, is_screen) = (Palette::for_stdout(), io::stdout().is_terminal());
        let standard = |is_wanted: fn(StandardOp) -> bool| -> Vec<OpId> {
            let is_bound = |op: OpId| self.options.bindings().any(|(name, ..)| name == table.ops[op].name);
            table.ops.ids().filter(|&op| StandardOp::of(table, op).is_some_and(is_wanted) && !is_bound(op)).collect()
        };
        let is_chat = is_screen && table.uses_std && self.text.is_some();
        match self.format.unwrap_or(if is_chat { Format::Chat } else { Format::Human }) {
            Format::Json => View::Json,
            // What many runs say would be mixed up, so it is shown in their records.
            _ if self.key.is_some() => View::Trace(Trace::new(palette, Vec::new())),
            Format::Human => View::Trace(Trace::new(palette, standard(StandardOp::is_speech))),
            Format::Chat => View::Chat(Chat::new(palette, standard(|_| true), is_typed && is_screen)),
        }
    }
}
