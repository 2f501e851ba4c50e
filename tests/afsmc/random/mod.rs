//! The prover against plain brute force, on seeded random machines.

mod brute_force;
pub(crate) mod forms;
pub(crate) mod machines;
mod open_values;
mod regions;

use crate::support::{compiled, drawn, records};
use afsmc_compiler::{Code, DEFAULT_MAX_STATES, Diagnostic};
use afsmc_runtime::table::PropertyKind;
use brute_force::{all_lines, explore};
use machines::Writer;
use std::collections::{BTreeMap, BTreeSet};

/// The seeds to try. `AFSMC_SEEDS=5000` tries more.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("AFSMC_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn the_prover_agrees_with_brute_force() {
    let mut tally: BTreeMap<&str, usize> = BTreeMap::new();
    for seed in seeds(200) {
        let source = Writer::machine(seed);
        let mut compilation = compiled(&source, &[]);
        let Some(program) = &compilation.program else { panic!("{source}\n{}", drawn(&compilation)) };
        let table = program.table.clone();
        let Some(truth) = explore(&table, 1_500) else { continue };
        compilation.diagnostics = program.prove(DEFAULT_MAX_STATES, &mut |_| {}).diagnostics;
        let (findings, context) =
            (&compilation.diagnostics, format!("seed {seed}\n{source}\n{}\n{truth:?}", drawn(&compilation)));
        let of = |code| findings.iter().filter(move |finding| finding.code == code);
        let place = |finding: &Diagnostic| compilation.sources.text(finding.span);
        findings.iter().for_each(|finding| *tally.entry(finding.code.name()).or_default() += 1);
        assert_eq!(of(Code::Unproved).count(), 0, "{context}");

        let faults: Vec<&Diagnostic> =
            [Code::InvariantViolated, Code::OutOfRange, Code::EndlessStep].into_iter().flat_map(of).collect();
        let fault_codes: BTreeSet<&str> = faults.iter().map(|fault| fault.code.name()).collect();
        // Both stop soon after an endless step, so each may then know of other faults that the other does not.
        assert!(
            fault_codes == truth.faults || fault_codes.intersection(&truth.faults).any(|&code| code == "endless-step"),
            "{context}"
        );
        for witness in faults.iter().map(|fault| fault.witness.as_ref().unwrap()) {
            assert!(
                records(&table, witness)
                    .iter()
                    .any(|record| record["outcome"] == "fault" && record["line"] == witness.len()),
                "{context}"
            );
        }
        // Brute force waits a microsecond at a time, so only without timers are the lengths comparable.
        if !source.contains("after") {
            assert_eq!(
                faults.iter().map(|fault| fault.witness.as_ref().unwrap().len()).min(),
                truth.fewest_lines_to_a_fault,
                "{context}"
            );
        }
        if !faults.is_empty() {
            continue;
        }

        *tally.entry("safe").or_default() += 1;
        let failed: BTreeSet<&str> = of(Code::NotReachable).chain(of(Code::NotRecoverable)).map(place).collect();
        assert_eq!(failed, truth.failed.iter().map(|&id| table.properties[id].name.as_str()).collect(), "{context}");
        let dead = table
            .handlers
            .entries()
            .filter(|(id, handler)| truth.entered.contains(&handler.source) && !truth.taken.contains(id));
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
        "endless-step",
        "not-reachable",
        "not-recoverable",
        "dead-transition",
        "probe-loop",
    ];
    assert!(kinds.iter().all(|kind| tally.get(kind) >= Some(&3)), "the machines are too much alike: {tally:?}");
}

#[test]
fn no_random_run_breaks_a_proved_invariant() {
    let (lines, mut proved) = (all_lines(), 0);
    for seed in seeds(150) {
        // Brute force cannot follow a backlog, so deferring is tried here.
        let source = Writer::machine(1_000_000 + seed).replace("state s1 {\n", "state s1 {\ndefer a, c\n");
        let program = compiled(&source, &[]).program.unwrap();
        let findings = program.prove(DEFAULT_MAX_STATES, &mut |_| {}).diagnostics;
        if findings.iter().any(|finding| {
            matches!(finding.code, Code::InvariantViolated | Code::OutOfRange | Code::EndlessStep | Code::Unproved)
        }) {
            continue;
        }
        proved += usize::from(program.table.properties.iter().any(|property| property.kind == PropertyKind::Invariant));
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..10 {
            let run: Vec<&String> = (0..60)
                .map(|_| &lines[if random.bool() { random.usize(..6) } else { random.usize(..lines.len()) }])
                .collect();
            assert!(
                records(&program.table, &run).iter().all(|record| record["outcome"] != "fault"),
                "{source}\n{run:#?}"
            );
        }
    }
    assert!(proved >= 10, "only {proved} invariants were proved");
}
