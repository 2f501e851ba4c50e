//! `afsmc check`.

mod meter;
mod summary;

use crate::findings::{Settings, drawn, for_each_file, pointer};
use crate::terminal::{Palette, printable, say, warn};
use afsmc_compiler::{Checked, Compilation, Program, render};
use afsmc_host::HostError;
use afsmc_runtime::{PropertyId, Table};
use meter::Meter;
use signal_hook::consts::SIGINT;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};
use summary::summary;

/// Check a machine, and prove its properties for every input and every answer of a model
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The source files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Judge only the property of this name
    #[arg(long, value_name = "NAME")]
    only: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How findings are printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    settings: Settings,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    exploring: Exploring,
}

/// `--max-states`.
#[derive(clap::Args)]
pub(crate) struct Exploring {
    /// Give up a search after this many states
    #[arg(long, value_name = "N", default_value_t = afsmc_compiler::DEFAULT_MAX_STATES)]
    pub(crate) max_states: usize,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// Each finding with its source lines
    #[default]
    Human,
    /// One line a finding
    Short,
    /// One JSON object a finding
    Json,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    for_each_file(&args.files, |path| Ok(args.options.check_only(path, "`check`", args.only.as_deref())?.is_some()))
}

impl Options {
    /// Checks and proves a file, and prints what it finds. Gives the table if it passes.
    pub(crate) fn check(&self, path: &Path, command: &'static str) -> Result<Option<Arc<Table>>, HostError> {
        self.check_only(path, command, None)
    }

    fn check_only(
        &self,
        path: &Path,
        command: &'static str,
        only: Option<&str>,
    ) -> Result<Option<Arc<Table>>, HostError> {
        let Compilation { sources, mut diagnostics, program } = self.settings.compile(path, command)?;
        let only =
            match program.as_ref().zip(only).map(|(program, name)| property_named(&program.table, name)).transpose() {
                Ok(only) => only,
                Err(reason) => {
                    warn(&format!("{}: {reason}\n", printable(path.display())));
                    return Ok(None);
                }
            };
        let mut checked = program.as_ref().map(|program| self.exploring.prove(program, only));
        diagnostics.extend(checked.iter_mut().flat_map(|checked| std::mem::take(&mut checked.diagnostics)));
        diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        let palette = Palette::for_stdout();
        say(&match self.format {
            Format::Human => drawn(&diagnostics, &sources, palette) + &pointer(&diagnostics, palette),
            Format::Short => diagnostics.iter().map(|diagnostic| render::short(diagnostic, &sources)).collect(),
            Format::Json => diagnostics.iter().map(|diagnostic| render::json(diagnostic, &sources)).collect(),
        })?;
        let has_passed = diagnostics.iter().all(|diagnostic| !diagnostic.is_error() && !self.deny_warnings);
        let proved = program.as_ref().zip(checked.as_ref().map(|checked| &checked.proof));
        // The other formats keep standard output for findings alone.
        match self.format {
            Format::Human => say(&summary(path, has_passed, &diagnostics, proved, palette))?,
            _ => warn(&summary(path, has_passed, &diagnostics, proved, Palette::for_stderr())),
        }
        Ok(program.filter(|_| has_passed).map(|program| program.table))
    }
}

impl Exploring {
    /// Proves a machine, with progress on standard error. Ctrl-C ends that with the verdicts so far, and a second one at once.
    pub(crate) fn prove(&self, program: &Program, only: Option<PropertyId>) -> Checked {
        let (mut meter, interrupt) = (Meter::new(), &**INTERRUPT);
        let options = afsmc_prover::Options {
            max_states: self.max_states,
            only,
            interrupt: Some(interrupt),
            ..Default::default()
        };
        program.prove_with(&options, &mut |progress| meter.show(progress))
    }
}

static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::new(AtomicBool::new(false));
    // Without the handlers, Ctrl-C still ends the command.
    let _ = signal_hook::flag::register_conditional_default(SIGINT, flag.clone())
        .and_then(|_| signal_hook::flag::register(SIGINT, flag.clone()));
    flag
});

/// The property of this name, or else what to say.
fn property_named(table: &Table, name: &str) -> Result<PropertyId, String> {
    let found = table.properties.entries().find(|(_, property)| property.name == name);
    found.map(|(id, _)| id).ok_or_else(|| {
        let names: Vec<String> = table.properties.iter().map(|property| format!("`{}`", property.name)).collect();
        let known = if names.is_empty() { "it has none".into() } else { format!("it has {}", names.join(", ")) };
        format!("`--only` names no property `{}`; {known}", printable(name))
    })
}
