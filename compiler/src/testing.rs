//! Runs a file's `test` blocks.

use crate::typecheck::split_settings;
use crate::{Code, Diagnostic, Effects, Location, Program, Script};
use afsmc_grammar::ast::{Span, Test};
use afsmc_runtime::{Arena, Cause, HandlerId, Listener, Machine, Record};
use foldhash::HashSet;

/// The most timers that may fire in one test. A single `wait` could fire them for weeks.
const MAX_TIMERS: usize = 10_000_000;

/// What a file's tests found.
#[derive(Debug)]
pub struct TestReport<'a> {
    /// Each test, as written.
    pub results: Vec<TestResult<'a>>,
    /// The handlers that no test took, but for those that an `allow` says no run can take.
    pub untaken: Vec<(HandlerId, Location<'a>)>,
    /// How many handlers the tests took.
    pub taken: usize,
}

/// One test.
#[derive(Debug)]
pub struct TestResult<'a> {
    /// Its name.
    pub name: &'a str,
    /// Why it failed; nothing if it passed.
    pub failures: Vec<Diagnostic>,
}

impl Program {
    /// Runs each `test` block on a fresh machine, with a virtual clock and no model.
    pub fn test(&self) -> TestReport<'_> {
        // A handler goes by its place, which is the same in every instance and under other params.
        let mut taken = HashSet::default();
        let results = self.loaded.file.tests.iter().map(|test| {
            let mut failures = self.run_test(test, &mut taken).err().unwrap_or_default();
            failures
                .iter_mut()
                .for_each(|failure| failure.message = format!("in test \"{}\": {}", test.name.text, failure.message));
            TestResult { name: &test.name.text, failures }
        });
        let results = results.collect();
        let is_excused =
            |span| [Code::DeadTransition, Code::UnreachableState].iter().any(|&code| self.loaded.allows(code, span));
        let mut written: Vec<_> =
            self.places.handlers.entries().filter(|&(id, _)| !self.table.is_implicit(id)).collect();
        written.sort_by_key(|&(_, span)| span);
        written.dedup_by_key(|&mut (_, span)| span);
        let untaken = written.iter().filter(|&&(_, span)| !taken.contains(span) && !is_excused(*span));
        TestReport {
            results,
            untaken: untaken.map(|&(id, &span)| (id, self.sources.locate(span))).collect(),
            taken: written.iter().filter(|(_, span)| taken.contains(span)).count(),
        }
    }

    fn run_test(&self, test: &Test, taken: &mut HashSet<Span>) -> Result<(), Vec<Diagnostic>> {
        let (settings, lines) = split_settings(test);
        let variant = (!settings.is_empty()).then(|| self.with(&settings)).transpose()?;
        let Self { table, places, .. } = variant.as_ref().unwrap_or(self);
        let mut script = Script::compile(table, lines, &self.sources)?;
        let mut watcher = Watcher { effects: Effects::default(), places: &places.handlers, taken, timers: 0 };
        let mut machine = Machine::start(table.clone(), &mut watcher);
        loop {
            let cause = script.last_input().unwrap_or(test.name.span);
            if !watcher.is_listening() {
                let message = format!("with this, more than the limit of {MAX_TIMERS} timers fire");
                return Err(vec![Diagnostic::new(Code::Limit, cause, message, "wait less, or `set` a longer period")]);
            }
            let effects = &mut watcher.effects;
            let next = script.next_input(machine.state(), effects).map_err(|failure| vec![*failure])?;
            if let (Some((outcome, reason)), false) = (&effects.failure, script.take_expected_failure()) {
                let help = format!("if that is right, put `expect {outcome}` after it");
                let what = if *outcome == "fault" { "led to a fault" } else { "is invalid" };
                return Err(vec![Diagnostic::new(Code::TestFailed, cause, format!("this {what}: {reason}"), help)]);
            }
            let Some(input) = next else { return Ok(()) };
            effects.clear();
            machine.apply(0, &input, &mut watcher);
        }
    }
}

/// Hears the steps of one test.
struct Watcher<'a> {
    effects: Effects,
    places: &'a Arena<HandlerId, Span>,
    taken: &'a mut HashSet<Span>,
    timers: usize,
}

impl Listener for Watcher<'_> {
    fn record(&mut self, record: &Record<'_>) {
        self.effects.add(record);
        self.timers += usize::from(matches!(record.cause, Cause::Timer(_)));
        self.taken.extend(record.transitions().iter().map(|taken| self.places[taken.handler]));
    }

    fn is_listening(&self) -> bool {
        self.timers <= MAX_TIMERS
    }
}
