//! The prover against plain brute force, on seeded random machines.

mod brute_force;
pub(crate) mod forms;
pub(crate) mod machines;
mod open_values;
mod real_runs;
mod regions;
mod witnesses;

use crate::support::{compiled, drawn, records, table};
use afsmc_compiler::{Code, DEFAULT_MAX_STATES, Diagnostic};
use afsmc_prover::{Options, Proof, STRATEGIES, Verdict, prove};
use afsmc_runtime::table::PropertyKind;
use afsmc_runtime::{Machine, Record, Table};
use brute_force::{Truth, all_lines, explore, resumed, without_invariants};
use machines::Writer;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The most states for brute force, and for a search that is only compared.
const MOST_STATES: usize = 400;
const MOST_SEARCHED: usize = 1_500;

/// The seeds to try. `AFSMC_SEEDS=5000` tries more, and `AFSMC_SEEDS=5000..6000` others.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(seeds) = std::env::var("AFSMC_SEEDS") else { return 0..usual };
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    first.parse().unwrap()..end.parse().unwrap()
}

/// No verdict may be at odds with brute force, and every witness must replay. Gives how many verdicts were compared.
fn compare(
    table: &Arc<Table>,
    from: Option<&Machine>,
    proof: &Proof,
    truth: &Truth,
    context: &dyn Fn() -> String,
) -> usize {
    let stranded = witnesses::replay_all(table, from, proof).unwrap_or_else(|flaw| panic!("{flaw}\n{}", context()));
    // Past a fault in code that a property does not depend on, its verdict says nothing.
    let has_fault = truth.faults.iter().any(|&code| code != "invariant-violated");
    assert!(!(has_fault && proof.steps.as_ref().is_some_and(Verdict::is_proved)), "a step faults\n{}", context());
    let is_faultless = !has_fault && proof.faults.is_empty();
    for (id, machine) in stranded.iter().filter(|_| is_faultless) {
        assert!(!explore(table, Some(machine), 30).met.contains(id), "{id:?} can get back\n{}", context());
    }
    let judged = proof.verdicts.iter().filter(|(_, verdict)| is_faultless && !matches!(verdict, Verdict::Unproved(_)));
    let known = judged.filter_map(|(id, verdict)| Some((id, verdict, *truth.holds.get(id)?)));
    known
        .inspect(|(id, verdict, holds)| assert_eq!(verdict.is_proved(), *holds, "{id:?} is {verdict:?}\n{}", context()))
        .count()
}

#[test]
fn the_prover_agrees_with_brute_force() {
    let mut tally: BTreeMap<&str, usize> = BTreeMap::new();
    for seed in seeds(120) {
        let source = Writer::machine(seed);
        let mut compilation = compiled(&source, &[]);
        let Some(program) = &compilation.program else { panic!("{source}\n{}", drawn(&compilation)) };
        let table = program.table.clone();
        let truth = explore(&table, None, MOST_STATES);
        if !truth.is_complete {
            // An endless step is slow to take, and leaves only the witnesses to compare.
            let max_states = if truth.faults.contains("endless-step") { 50 } else { MOST_SEARCHED };
            let proof = prove(&table, &Options { max_states, ..Options::default() }, &mut |_| {});
            *tally.entry("compared").or_default() +=
                compare(&table, None, &proof, &truth, &|| format!("seed {seed}\n{source}\n{truth:?}"));
            continue;
        }
        let checked = program.prove(DEFAULT_MAX_STATES, &mut |_| {});
        compilation.diagnostics = checked.diagnostics;
        let (findings, context) =
            (&compilation.diagnostics, format!("seed {seed}\n{source}\n{}\n{truth:?}", drawn(&compilation)));
        let of = |code| findings.iter().filter(move |finding| finding.code == code);
        let place = |finding: &Diagnostic| compilation.sources.text(finding.span);
        findings.iter().for_each(|finding| *tally.entry(finding.code.name()).or_default() += 1);
        *tally.entry("compared").or_default() += compare(&table, None, &checked.proof, &truth, &|| context.clone());
        if of(Code::Unproved).count() > 0 {
            continue;
        }

        let faults: Vec<&Diagnostic> =
            [Code::InvariantViolated, Code::OutOfRange, Code::EndlessStep].into_iter().flat_map(of).collect();
        let fault_codes: BTreeSet<&str> = faults.iter().map(|fault| fault.code.name()).collect();
        // Once it knows of a fault or a broken invariant, the prover looks only a little further for faults.
        assert!(fault_codes.is_subset(&truth.faults) && fault_codes.is_empty() == truth.faults.is_empty(), "{context}");
        let witnesses = || faults.iter().map(|fault| fault.witness.as_ref().unwrap());
        for witness in witnesses() {
            assert!(records(&table, witness).iter().any(|record| record["outcome"] == "fault"), "{context}");
        }
        // Brute force waits a microsecond at a time, so only without timers are the lengths comparable.
        if !["after", "call", "now", "defer"].iter().any(|word| source.contains(word)) {
            assert_eq!(witnesses().map(Vec::len).min(), truth.fewest_lines_to_a_fault, "{context}");
        }
        if !faults.is_empty() {
            continue;
        }

        *tally.entry("safe").or_default() += 1;
        let failed: BTreeSet<&str> = [Code::NotReachable, Code::NotRecoverable, Code::LeadstoViolated]
            .into_iter()
            .flat_map(of)
            .map(place)
            .collect();
        let untrue =
            truth.holds.iter().filter(|(_, holds)| !**holds).map(|(&id, _)| table.properties[id].name.as_str());
        assert_eq!(failed, untrue.collect(), "{context}");
        assert!(truth.taken.iter().all(|&handler| checked.proof.coverage.taken[handler]), "{context}");
        // What other params would reach draws no warning, and any input is taken to be able to come back from the backlog.
        if ["after tick", "<= tick", "< top", "defer"].iter().any(|word| source.contains(word))
            || !checked.proof.unsettled.is_empty()
        {
            continue;
        }
        let dead = table.handlers.entries().filter(|(id, handler)| {
            truth.entered.contains(&handler.source) && !truth.taken.contains(id) && !table.is_implicit(*id)
        });
        assert_eq!(of(Code::DeadTransition).count(), dead.count(), "{context}");
        let missed =
            table.states.entries().filter(|(id, state)| !truth.entered.contains(id) && !state.kind.is_history());
        let missed: BTreeSet<&str> = missed.map(|(_, state)| state.name.as_str()).collect();
        let named: BTreeSet<&str> = of(Code::UnreachableState).map(place).collect();
        assert!(named.is_subset(&missed) && named.is_empty() == missed.is_empty(), "{context}");
        assert_eq!(
            (of(Code::DeadEnd).count() > 0, of(Code::ProbeLoop).count() > 0),
            (truth.has_dead_end, truth.has_probe_loop),
            "{context}"
        );
    }
    let kinds = [
        "safe",
        "invariant-violated",
        "out-of-range",
        "not-reachable",
        "not-recoverable",
        "dead-transition",
        "probe-loop",
        "leadsto-violated",
        "vacuous-property",
    ];
    println!("{tally:?}");
    assert!(
        50 * tally.get("unproved").unwrap_or(&0) <= tally["safe"],
        "too many small machines are unproved: {tally:?}"
    );
    assert!(kinds.iter().all(|kind| tally.get(kind) >= Some(&1)), "the machines are too much alike: {tally:?}");
}

#[test]
fn each_strategy_agrees_with_the_plain_search_and_with_brute_force() {
    let mut compared: BTreeMap<&str, usize> = BTreeMap::new();
    for seed in seeds(12) {
        let source = Writer::machine(4_000_000 + seed);
        let table = table(&source);
        let alone = |name| {
            prove(
                &table,
                &Options { max_states: MOST_SEARCHED, strategies: Some(&[name]), ..Options::default() },
                &mut |_| {},
            )
        };
        let (truth, plain) = (explore(&table, None, MOST_STATES), alone("plain"));
        for strategy in STRATEGIES.iter().filter(|_| !truth.faults.contains("endless-step")) {
            let (proof, context) =
                (alone(strategy.name), || format!("{}, seed {seed}\n{source}\n{truth:?}", strategy.name));
            *compared.entry(strategy.name).or_default() += compare(&table, None, &proof, &truth, &context);
            for ((id, one), (_, other)) in proof
                .verdicts
                .iter()
                .zip(&plain.verdicts)
                .filter(|_| plain.steps.as_ref().is_some_and(Verdict::is_proved))
            {
                assert!(
                    one.name() == other.name() || [one.name(), other.name()].contains(&"unproved"),
                    "{id:?}: {one:?}, {other:?}\n{}",
                    context()
                );
            }
        }
    }
    assert!(STRATEGIES.iter().all(|strategy| compared[strategy.name] >= 2), "{compared:?}");
}

#[test]
fn a_proof_from_a_stored_run_holds_for_the_edited_machine() {
    let (lines, mut compared) = (all_lines(), 0);
    for seed in seeds(40) {
        let (source, mut random) = (Writer::machine(5_000_000 + seed), fastrand::Rng::with_seed(seed));
        let edited = source
            .replace("tick = 2us", "tick = 1us")
            .replace("top = 11", "top = 4")
            .replace("after 6us", "after 1us")
            .replacen("defer a\n", "", 1);
        let (mut ignore, edited_table) = (|_: &Record<'_>| {}, table(&edited));
        let mut machine = Machine::start(without_invariants(&table(&source)), &mut ignore);
        (0..random.usize(..10)).for_each(|_| machine.feed(1, &lines[random.usize(..7)], &mut ignore));
        let stored = resumed(&machine, &edited_table);
        if stored.state().active.is_empty() || !stored.broken_invariants().is_empty() {
            continue;
        }
        let proof = prove(
            &edited_table,
            &Options { max_states: MOST_SEARCHED, from: Some(&stored), ..Options::default() },
            &mut |_| {},
        );
        let mut truth = explore(&edited_table, Some(&stored), MOST_STATES);
        // Brute force knows nothing of what is owed where the run stands.
        truth
            .holds
            .retain(|&id, holds| !(*holds && matches!(edited_table.properties[id].kind, PropertyKind::LeadsTo { .. })));
        compared += compare(&edited_table, Some(&stored), &proof, &truth, &|| {
            format!("seed {seed}\n{edited}\n{:?}\n{:?}\n{truth:?}", stored.state(), stored.deferred())
        });
    }
    assert!(compared >= 20, "only {compared} verdicts were compared");
}

#[test]
fn no_random_run_breaks_a_proved_invariant() {
    let (lines, mut proved) = (all_lines(), 0);
    for seed in seeds(50) {
        // Brute force follows only a short backlog.
        let source = Writer::machine(1_000_000 + seed).replace("state s1 {\n", "state s1 {\ndefer c\n");
        let table = table(&source);
        let proof = prove(&table, &Options { max_states: 300, ..Options::default() }, &mut |_| {});
        let mut invariants =
            proof.verdicts.iter().filter(|(id, _)| table.properties[*id].kind == PropertyKind::Invariant);
        if !(proof.steps.as_ref().is_some_and(Verdict::is_proved) && invariants.all(|(_, verdict)| verdict.is_proved()))
        {
            continue;
        }
        proved += usize::from(table.properties.iter().any(|property| property.kind == PropertyKind::Invariant));
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..10 {
            let run: Vec<&String> = (0..60)
                .map(|_| &lines[if random.bool() { random.usize(..6) } else { random.usize(..lines.len()) }])
                .collect();
            assert!(records(&table, &run).iter().all(|record| record["outcome"] != "fault"), "{source}\n{run:#?}");
        }
    }
    assert!(proved >= 2, "only {proved} invariants were proved");
}
