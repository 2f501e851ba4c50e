//! The runs that a picture can show: a counterexample, a file of inputs, or a store.

use afsmc_compiler::standard::OPS_REPORTED;
use afsmc_compiler::{Diagnostic, counted};
use afsmc_diagram::{Trail, TrailByName};
use afsmc_host::{Clock, Definition, HostError, Models, Run, Sink, StoreReader};
use afsmc_runtime::table::Parts;
use afsmc_runtime::{Machine, Outcome, Record, Table};
use miette::{IntoDiagnostic, miette};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// How many failed steps a caption names.
const MOST_FAILURES: usize = 5;

/// The first finding with a run that goes by this name; errors come before warnings.
pub(super) fn pick<'a>(findings: &'a [Diagnostic], name: Option<&str>) -> miette::Result<&'a Diagnostic> {
    let name_of = |finding: &'a Diagnostic| finding.property.as_deref().unwrap_or(finding.code.name());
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

pub(super) fn counterexample(table: &Table, finding: &Diagnostic) -> miette::Result<Trail> {
    // Without its invariants the machine stays where it broke one, so that the picture can show the place.
    let lenient = Table::new(Parts { properties: Default::default(), ..(**table).clone() }).into_diagnostic()?;
    let lines = finding.witness.iter().chain(&finding.repeated).flatten().filter(|line| ***line != *OPS_REPORTED);
    let (mut trail, mut has_faulted) = (Trail::new(table), false);
    let repeated = finding.repeated.iter().flatten().count();
    let last_before_loop = (lines.clone().count() - repeated) as u64;
    let mut follow = |record: &Record<'_>| {
        if record.line > last_before_loop {
            trail.begin_loop();
        }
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

pub(super) fn run_on(definition: &Definition, path: &Path) -> Result<Trail, HostError> {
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
        if record.outcome.is_failure() && self.failures.len() < MOST_FAILURES {
            self.failures.extend(record.reason().map(|reason| format!("{}: {reason}\n", record.outcome.name())));
        }
        Ok(())
    }
}

pub(super) fn stored(table: &Table, path: &Path) -> miette::Result<Trail> {
    let store = StoreReader::open(path)?;
    let (mut trail, mut strangers, mut is_at_home) = (TrailByName::new(table), 0, true);
    for step in store.steps(0) {
        let step = step?;
        for taken in step.transitions {
            strangers += usize::from(!trail.take(step.step, &taken));
        }
        is_at_home = trail.arrive(&step.states);
    }
    if !is_at_home {
        let help = "give the machine that the run belongs to; `afsmc log` shows where it stands";
        miette::bail!(help = help, "the run in `{}` stands in a state that `{}` lacks", path.display(), table.name());
    }
    let mut trail = trail.finish();
    trail.caption = format!("{}: {}\n", path.display(), counted(store.count() as usize, "step"));
    if strangers > 0 {
        trail.caption += &format!("not shown: {} that this machine does not have", counted(strangers, "transition"));
    }
    Ok(trail)
}
