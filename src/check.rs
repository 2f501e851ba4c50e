//! `afsmc check`.

use crate::findings::{Settings, drawn, for_each_file, pointer};
use crate::terminal::{BAD, DOUBTFUL, GOOD, Palette, printable, say, warn};
use afsmc_compiler::{Compilation, Diagnostic, Program, Progress, Proof, counted, render};
use afsmc_host::HostError;
use afsmc_runtime::Table;
use afsmc_runtime::table::PropertyKind;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// Check a machine, and prove its properties for every input and every answer of a model
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The source files
    #[arg(required = true)]
    files: Vec<PathBuf>,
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
    /// Give up a proof after this many states
    #[arg(long, value_name = "N", default_value_t = afsmc_compiler::DEFAULT_MAX_STATES)]
    max_states: usize,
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
    for_each_file(&args.files, |path| Ok(args.options.check(path, "`check`")?.is_some()))
}

impl Options {
    /// Checks and proves a file, and prints what it finds. Gives the table if it passes.
    pub(crate) fn check(&self, path: &Path, command: &'static str) -> Result<Option<std::sync::Arc<Table>>, HostError> {
        let Compilation { sources, mut diagnostics, program } = self.settings.compile(path, command)?;
        let proof = program.as_ref().map(|program| self.exploring.prove(program));
        diagnostics.extend(proof.iter().flat_map(|proof| proof.diagnostics.iter().cloned()));
        diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        let palette = Palette::for_stdout();
        say(&match self.format {
            Format::Human => drawn(&diagnostics, &sources, palette) + &pointer(&diagnostics, palette),
            Format::Short => diagnostics.iter().map(|diagnostic| render::short(diagnostic, &sources)).collect(),
            Format::Json => diagnostics.iter().map(|diagnostic| render::json(diagnostic, &sources)).collect(),
        })?;
        let has_passed = diagnostics.iter().all(|diagnostic| !diagnostic.is_error() && !self.deny_warnings);
        let proved = program.as_ref().map(|program| &*program.table).zip(proof.as_ref());
        // The other formats keep standard output for findings alone.
        match self.format {
            Format::Human => say(&verdict(path, has_passed, &diagnostics, proved, palette))?,
            _ => warn(&verdict(path, has_passed, &diagnostics, proved, Palette::for_stderr())),
        }
        Ok(program.filter(|_| has_passed).map(|program| program.table))
    }
}

impl Exploring {
    /// Proves a machine, with progress on standard error.
    pub(crate) fn prove(&self, program: &Program) -> Proof {
        let mut meter = Meter::new();
        program.prove(self.max_states, &mut |progress| meter.show(progress))
    }
}

fn verdict(
    path: &Path,
    has_passed: bool,
    diagnostics: &[Diagnostic],
    proved: Option<(&Table, &Proof)>,
    palette: Palette,
) -> String {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let counts = [(errors, "error", BAD), (diagnostics.len() - errors, "warning", DOUBTFUL)];
    let counts = counts.into_iter().filter(|&(count, ..)| count > 0);
    let mut words: Vec<String> =
        counts.map(|(count, noun, style)| palette.paint(style, counted(count, noun)).to_string()).collect();
    if has_passed {
        words.insert(0, palette.paint(GOOD, "ok").to_string());
    }
    let Some((table, proof)) = proved.filter(|_| errors == 0) else {
        return format!("{}: {}\n", printable(path.display()), words.join(", "));
    };
    let mut text = format!(
        "{}: {}; proved over {}\n",
        printable(path.display()),
        words.join(", "),
        counted(proof.states, "state")
    );
    let mut claim = |claim: String| text += &format!("  {} {claim}\n", palette.paint(GOOD, "✓"));
    for (id, property) in table.properties.entries() {
        let run =
            proof.shortest_runs.iter().find(|&&(reached, _)| reached == id && property.kind == PropertyKind::Reachable);
        let run = run.map(|&(_, inputs)| format!(", after {}", counted(inputs, "input")));
        claim(format!("{} {}{}", property.kind.keyword(), property.name, run.unwrap_or_default()));
    }
    claim("no value leaves its range, and every step settles".into());
    text
}

/// Shows on standard error how far a long proof has got.
struct Meter {
    next: Instant,
    is_terminal: bool,
    has_drawn: bool,
}

impl Meter {
    fn new() -> Self {
        Self {
            next: Instant::now() + Duration::from_secs(1),
            is_terminal: std::io::stderr().is_terminal(),
            has_drawn: false,
        }
    }

    fn show(&mut self, progress: Progress) {
        if Instant::now() >= self.next {
            let text = format!(
                "exploring: {}, up to {} from the start",
                counted(progress.states, "state"),
                counted(progress.depth, "input")
            );
            warn(&if self.is_terminal { format!("\r{text}\x1b[K") } else { text + "\n" });
            self.next = Instant::now() + Duration::from_millis(if self.is_terminal { 100 } else { 5_000 });
            self.has_drawn = true;
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.has_drawn && self.is_terminal {
            warn("\r\x1b[K");
        }
    }
}
