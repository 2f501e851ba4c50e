//! `afsmc graph`.

use crate::check::Exploring;
use crate::findings::{Settings, exit_code, warn_of};
use crate::terminal::say;
use afsmc_compiler::{Diagnostic, Program, counted};
use afsmc_diagram::{Diagram, Trail};
use afsmc_host::{Clock, Definition, HostError, Models, Run, Sink};
use afsmc_runtime::table::Parts;
use afsmc_runtime::{Machine, Outcome, Record, Table};
use miette::{IntoDiagnostic, miette};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

/// Draw a machine, or print its table as stable text
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A source file or a built table
    file: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Mark the run that `check` finds against this property, or for a finding with this code [default: the first]
    #[arg(long, value_name = "PROPERTY", group = "run")]
    counterexample: Option<Option<String>>,
    /// Mark the run on these input lines, with no model
    #[arg(long, value_name = "FILE", group = "run")]
    input: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    exploring: Exploring,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// Stable text for snapshots, which comments and layout do not change
    #[default]
    Table,
    /// A picture for Graphviz to lay out
    Dot,
    /// A state diagram for Markdown
    Mermaid,
    /// A finished picture
    Svg,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    if args.format == Format::Table && (args.counterexample.is_some() || args.input.is_some()) {
        miette::bail!(help = "add `--format svg`, `dot` or `mermaid`", "a table cannot show a run");
    }
    let Some((table, trail)) = subject(args)? else { return Ok(exit_code(false)) };
    let diagram = || Diagram::new(&table, &trail);
    say(&match args.format {
        Format::Table => afsmc_compiler::listing::table_text(&table),
        Format::Dot => diagram().dot(),
        Format::Mermaid => diagram().mermaid(),
        Format::Svg => diagram().svg().map_err(|flaw| miette!(help = "`--format dot` has no limit", "{flaw}"))?,
    })?;
    Ok(exit_code(true))
}

/// The machine and the run to mark on it, unless the source has errors.
fn subject(args: &Args) -> miette::Result<Option<(Arc<Table>, Trail)>> {
    if let Some(name) = &args.counterexample {
        let compilation = args.settings.compile(&args.file, "`--counterexample`")?;
        warn_of(&compilation.diagnostics, &compilation.sources);
        let Some(program) = compilation.program else { return Ok(None) };
        let findings = args.exploring.prove(&program).diagnostics;
        let trail = counterexample(&program.table, pick(&program, &findings, name.as_deref())?)?;
        return Ok(Some((program.table, trail)));
    }
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(None) };
    let trail = match &args.input {
        Some(path) => run_on(&definition, path)?,
        None => Trail::new(definition.table()),
    };
    Ok(Some((definition.table().clone(), trail)))
}

/// The first finding with a run that goes by this name; errors come before warnings.
fn pick<'a>(program: &Program, findings: &'a [Diagnostic], name: Option<&str>) -> miette::Result<&'a Diagnostic> {
    let name_of = |finding: &Diagnostic| program.property_of(finding).unwrap_or(finding.code.name());
    let with_runs = || findings.iter().filter(|finding| finding.witness.is_some());
    let named =
        with_runs().filter(|finding| name.is_none_or(|name| name == name_of(finding) || name == finding.code.name()));
    named.min_by_key(|finding| !finding.is_error()).ok_or_else(|| {
        let mut others: Vec<String> = with_runs().map(|finding| format!("`{}`", name_of(finding))).collect();
        others.dedup();
        let help = match (others.is_empty(), findings.iter().any(Diagnostic::is_error)) {
            (false, _) => format!("there is one for {}", others.join(", ")),
            (true, true) => "`afsmc check` finds errors, but none that a run shows".into(),
            (true, false) => "every property is proved; leave out `--counterexample` to draw the machine".into(),
        };
        miette!(
            help = help,
            "there is no counterexample{}",
            name.map(|name| format!(" for `{name}`")).unwrap_or_default()
        )
    })
}

fn counterexample(table: &Table, finding: &Diagnostic) -> miette::Result<Trail> {
    // Without its invariants the machine stays where it broke one, so that the picture can show the place.
    let lenient = Table::new(Parts { properties: Default::default(), ..(**table).clone() }).into_diagnostic()?;
    let lines = finding.witness.as_deref().unwrap_or_default();
    let (mut trail, mut has_faulted) = (Trail::new(table), false);
    let mut follow = |record: &Record<'_>| {
        if !has_faulted {
            trail.follow(record);
            has_faulted = matches!(record.outcome, Outcome::Fault(_));
        }
    };
    let mut machine = Machine::start(Arc::new(lenient), &mut follow);
    (1..).zip(lines).for_each(|(number, line)| machine.feed(number, line, &mut follow));
    let story = finding.notes.iter().filter(|note| !note.starts_with("to replay it"));
    trail.caption = std::iter::once(&finding.message).chain(story).map(|part| format!("{part}\n")).collect();
    Ok(trail)
}

fn run_on(definition: &Definition, path: &Path) -> Result<Trail, HostError> {
    let mut follower = Follower { trail: Trail::new(definition.table()), failures: Vec::new() };
    let run = Run::new(definition, Clock::Virtual, None)?;
    let (summary, outcome) = run.execute_on(Models::default(), crate::run::open_input(Some(path))?, &mut follower);
    outcome?;
    let Follower { mut trail, failures } = follower;
    trail.caption = format!("{}: {}\n{}", path.display(), counted(summary.steps, "step"), failures.concat());
    Ok(trail)
}

struct Follower {
    trail: Trail,
    /// What went wrong in the first few steps that failed.
    failures: Vec<String>,
}

impl Sink for Follower {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        self.trail.follow(record);
        if record.outcome.is_failure() && self.failures.len() < 5 {
            self.failures.extend(record.reason().map(|reason| format!("{}: {reason}\n", record.outcome.name())));
        }
        Ok(())
    }
}
