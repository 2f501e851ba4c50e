//! Proves a machine and runs its tests, on a thread of their own, and words what comes of that.

use afsmc_compiler::{Diagnostic, Program, Sources, render};
use afsmc_prover::{Options, Proof, SearchProgress, Verdict};
use afsmc_runtime::Table;
use afsmc_runtime::listing::claim_text;
use serde_json::{Value as Json, json};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// The work stops when this is dropped.
pub(crate) struct Checks(Arc<Shared>);

#[derive(Default)]
struct Shared {
    interrupt: AtomicBool,
    /// How many states the prover has met.
    states: AtomicUsize,
    results: OnceLock<Results>,
}

pub(crate) struct Results {
    proof: Proof,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// For a built table, which has no source for a finding to point into.
    pub(crate) faults: Vec<String>,
    /// Each test's name, and whether it has passed.
    tests: Vec<(String, bool)>,
}

impl Checks {
    pub(crate) fn of_program(program: Program, max_states: usize) -> Self {
        Self::start(max_states, move |options, progress| {
            let tests = program.test().results;
            let checked = program.prove_with(options, progress);
            let outcomes = tests.iter().map(|test| (test.name.into(), test.failures.is_empty())).collect();
            let failures = tests.into_iter().flat_map(|test| test.failures);
            Results {
                proof: checked.proof,
                diagnostics: failures.chain(checked.diagnostics).collect(),
                faults: Vec::new(),
                tests: outcomes,
            }
        })
    }

    pub(crate) fn of_table(table: Arc<Table>, max_states: usize) -> Self {
        Self::start(max_states, move |options, progress| {
            let proof = afsmc_prover::prove(&table, options, progress);
            let of_steps = Proof { verdicts: Vec::new(), ..proof.clone() };
            let faults = of_steps.failures(&table).into_iter().map(|failure| failure.text).collect();
            Results { proof, diagnostics: Vec::new(), faults, tests: Vec::new() }
        })
    }

    fn start(
        max_states: usize,
        work: impl FnOnce(&Options<'_>, &mut dyn FnMut(SearchProgress)) -> Results + Send + 'static,
    ) -> Self {
        let shared = Arc::<Shared>::default();
        let checks = Self(shared.clone());
        // As much stack as a main thread has, for which the limits on nesting are set. Without a thread, no verdict comes.
        let _ = std::thread::Builder::new().stack_size(crate::api::STACK_BYTES).spawn(move || {
            let options = Options { max_states, interrupt: Some(&shared.interrupt), ..Options::default() };
            shared
                .results
                .get_or_init(|| work(&options, &mut |progress| shared.states.store(progress.states, Relaxed)));
        });
        checks
    }

    pub(crate) fn results(&self) -> Option<&Results> {
        self.0.results.get()
    }

    /// How many states it has met, while it is at work.
    pub(crate) fn progress(&self) -> Option<usize> {
        self.results().is_none().then(|| self.0.states.load(Relaxed))
    }

    pub(crate) fn properties(&self, table: &Table) -> Json {
        let property = |(id, property): (_, &afsmc_runtime::table::Property)| {
            let results = self.results();
            let verdict =
                results.and_then(|own| own.proof.verdicts.iter().find(|(other, _)| *other == id)).map(|(_, own)| own);
            let (witness, repeated) = match verdict {
                Some(Verdict::Proved(example)) => (example.as_deref(), None),
                Some(Verdict::Refuted(Some(run))) => (Some(&run.witness[..]), run.repeated.as_deref()),
                _ => (None, None),
            };
            json!({
                "name": property.name,
                "kind": property.kind.keyword(),
                "claim": claim_text(table, property),
                "verdict": verdict.map(Verdict::name),
                "run": run(witness, repeated),
            })
        };
        table.properties.entries().map(property).collect()
    }

    pub(crate) fn tests(&self) -> Json {
        let tests = self.results().into_iter().flat_map(|results| &results.tests);
        tests.map(|(name, has_passed)| json!({"name": name, "passed": has_passed})).collect()
    }
}

impl Drop for Checks {
    fn drop(&mut self) {
        self.0.interrupt.store(true, Relaxed);
    }
}

fn run(witness: Option<&[Arc<str>]>, repeated: Option<&[Arc<str>]>) -> Option<Json> {
    witness.map(|lines| json!({"lines": lines, "loop": repeated}))
}

pub(crate) fn finding(diagnostic: &Diagnostic, sources: &Sources) -> Json {
    let place = sources.locate(diagnostic.span);
    // The page steps through the story, and needs no command that replays it.
    let notes = diagnostic.notes.iter().filter(|_| diagnostic.witness.is_none()).cloned().collect();
    json!({
        "code": diagnostic.code.name(),
        "severity": diagnostic.code.severity().name(),
        "text": render::plain(&Diagnostic { notes, ..diagnostic.clone() }),
        "file": place.file,
        "line": place.line,
        "column": place.column,
        "length": sources.text(diagnostic.span).lines().next().unwrap_or_default().chars().count(),
        "property": diagnostic.property,
        "run": run(diagnostic.witness.as_deref(), diagnostic.repeated.as_deref()),
    })
}
