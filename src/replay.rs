//! `afsmc replay`.

use crate::findings::{Settings, exit_code};
use crate::log::{Format, OneRun};
use crate::step_printer::StepPrinter;
use crate::terminal::{BAD, GOOD, Palette, STRONG, printable};
use afsmc_compiler::counted;
use afsmc_host::{HostError, Replay};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Give a machine a stored run's inputs again, with no model and no op, and show the first step that differs
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A source file or a built table: the one that ran, or an edited one
    file: PathBuf,
    /// A file that `run --store` has written. It is only read
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    #[command(flatten)]
    key: OneRun,
    /// How the result is printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    settings: Settings,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(exit_code(false)) };
    let replay = args.key.open(&args.store)?.replay(&definition)?;
    let out = &mut io::stdout().lock();
    match args.format {
        Format::Human => draw(&replay, out),
        Format::Json => serde_json::to_writer(&mut *out, &replay).map_err(Into::into).and_then(|()| writeln!(out)),
    }
    .map_err(HostError::Output)?;
    Ok(exit_code(replay.difference.is_none()))
}

fn draw(replay: &Replay, out: &mut impl Write) -> io::Result<()> {
    let (palette, step) = (Palette::for_stdout(), replay.same_steps);
    let Some(difference) = &replay.difference else {
        let runs = replay.same_runs.map(|runs| format!(" of {}", counted(runs as usize, "run"))).unwrap_or_default();
        return writeln!(
            out,
            "{}{runs} replayed, {}",
            counted(step as usize, "step"),
            palette.paint(GOOD, "all as stored")
        );
    };
    let fields =
        if difference.fields.is_empty() { String::new() } else { format!(" in its {}", difference.fields.join(", ")) };
    let run = replay.key.as_ref().map(|key| format!(" of `{}`", printable(key))).unwrap_or_default();
    writeln!(out, "{}{fields}", palette.paint(BAD, format_args!("step {step}{run} differs")))?;
    let before = difference.before.as_ref();
    if let Some(before) = before {
        writeln!(out, "\n{}", palette.paint(STRONG, "the step before:"))?;
        StepPrinter { out, palette }.stored(before, None)?;
    }
    for (title, step) in [("stored:", &difference.stored), ("replayed:", &difference.replayed)] {
        writeln!(out, "\n{}", palette.paint(STRONG, title))?;
        let mut printer = StepPrinter { out, palette };
        match step {
            Some(step) => printer.stored(step, before.filter(|_| !difference.fields.contains(&"values")))?,
            None => printer.detail("no such step")?,
        }
    }
    Ok(())
}
