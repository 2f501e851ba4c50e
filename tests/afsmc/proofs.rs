//! Each file of `tests/proofs` begins with `// finds: CODE, CODE in N`: all that `check` finds, and how long each witness is.

use crate::support::{Folder, afsmc_in, checked, codes, compiled, drawn, files, read, records, table};
use afsmc_compiler::{Code, DEFAULT_MAX_STATES};
use afsmc_prover::{Hazard, Options, prove};
use std::sync::atomic::{AtomicBool, Ordering};

#[test]
fn each_fixture_gets_the_findings_that_it_names() {
    let mut failures = String::new();
    for path in files("tests/proofs", "afsm") {
        let source = read(&path);
        let expected = source.lines().next().unwrap().strip_prefix("// finds:").unwrap().trim();
        let compilation = checked(&source, &[]);
        let mut found: Vec<String> = Vec::new();
        for finding in &compilation.diagnostics {
            found.push(
                finding.code.name().to_owned()
                    + &finding.witness.as_ref().map_or(String::new(), |lines| format!(" in {}", lines.len())),
            );
            if let (Some(lines), Code::InvariantViolated | Code::OutOfRange | Code::EndlessStep) =
                (&finding.witness, finding.code)
            {
                let run = records(&compilation.program.as_ref().unwrap().table, lines);
                assert!(run.iter().any(|record| record["outcome"] == "fault"), "{path:?}: the witness does not replay");
            }
        }
        found.sort();
        if found.join(", ") != expected {
            failures += &format!("{path:?}: expected `{expected}`, found {found:?}\n{}", drawn(&compilation));
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// The ✓, ✗ and ? lines that `check` prints for a source.
fn verdicts(source: &str, options: &str) -> Vec<String> {
    let output = Folder::with(&[("m.afsm", source)]).afsmc(format!("check m.afsm {options}").trim(), "");
    output.out.lines().map(str::trim).filter(|line| line.starts_with(['✓', '✗', '?'])).map(Into::into).collect()
}

#[test]
fn an_input_that_is_deferred_is_not_like_one_that_is_refused() {
    let source = read("tests/faults/released-input.afsm");
    let (events, _) = source.split_once("event ").unwrap().1.split_once('\n').unwrap();
    let reversed = Vec::from_iter(events.rsplit(", ")).join(", ");
    assert_ne!(events, reversed);
    for source in [source.replace(events, &reversed), source.clone()] {
        assert!(codes(&checked(&source, &[]).diagnostics).contains(&"invariant-violated"), "{source}");
    }
}

#[test]
fn a_way_back_that_an_extreme_input_cuts_off_is_no_proof() {
    let source = read("tests/faults/overflow.afsm");
    for sum in ["n + 1", "n - 1", "n * 2", "-n", "abs(n)"] {
        let found = codes(&checked(&source.replace("n + 1", sum), &[]).diagnostics);
        assert_eq!(found, ["not-recoverable"], "{sum}");
    }
    let bounded = verdicts(&source.replace("x: int", "x: 0..=1000"), "");
    assert_eq!(bounded[0], "✓ recoverable back: every run can get back");
}

#[test]
fn no_tick_claims_that_a_value_which_can_overflow_stays_in_range() {
    let output = Folder::with(&[("m.afsm", &read("tests/faults/round.afsm"))]).afsmc("check m.afsm", "");
    assert!(!output.out.contains("no value leaves its range"), "{}", output.out);
    assert!(output.out.contains("may cause it in `round(e.v)` (line 5)"), "{}", output.out);
}

#[test]
fn a_premise_that_no_run_meets_draws_a_warning() {
    assert_eq!(codes(&checked(&read("tests/faults/vacuous.afsm"), &[]).diagnostics), ["vacuous-property"; 2]);
}

const EASY_AND_HARD: &str =
    "machine m\nevent a, b\nvar n = 0\nvar k: 0..=3 = 0\non a { n = n + 2 }\non b { k = (k + 1) % 3 }
    invariant even: n % 2 == 0\ninvariant low: k < 3\ninvariant lower: k < 2";

#[test]
fn a_hard_property_costs_no_other_its_verdict() {
    let found = verdicts(EASY_AND_HARD, "--max-states 1000");
    assert_eq!(found[..3], ["? invariant even: unproved", "✓ invariant low", "✗ invariant lower: refuted"]);
}

#[test]
fn only_judges_one_property_and_names_the_others_if_there_is_none_such() {
    assert_eq!(verdicts(EASY_AND_HARD, "--only low"), ["✓ invariant low"]);
    let output = Folder::with(&[("m.afsm", EASY_AND_HARD)]).afsmc("check m.afsm --only lowest", "");
    assert!(output.status != 0 && (output.out + &output.err).contains("lower"));
}

#[test]
fn a_larger_limit_loses_no_verdict() {
    let mut gained = 0;
    for name in ["elevator", "timer-race", "vending", "pin-pad", "work-queue", "token-bucket"] {
        let table = table(&read(format!("tests/proofs/{name}.afsm")));
        let proofs = [3, 10, 100, 1_000, 100_000]
            .map(|max_states| prove(&table, &Options { max_states, ..Options::default() }, &mut |_| {}));
        for ((_, before), (_, after)) in
            proofs.windows(2).flat_map(|pair| pair[0].verdicts.iter().zip(&pair[1].verdicts))
        {
            assert!(before.name() == after.name() || before.name() == "unproved", "{name}: {before:?}, {after:?}");
            gained += usize::from(before.name() != after.name());
        }
    }
    assert!(gained > 0);
}

#[test]
fn an_interrupted_proof_claims_nothing_that_it_has_not_finished() {
    let table = table("machine m\nevent a\nvar x = 0\non a if x < 2_000_000 { x = x + 2 }\ninvariant even: x % 2 == 0");
    let flag = AtomicBool::new(false);
    let options = Options { interrupt: Some(&flag), ..Options::default() };
    let proof = prove(&table, &options, &mut |progress| flag.store(progress.states > 1_000, Ordering::Relaxed));
    assert!(proof.verdicts[0].1.name() == "unproved" && proof.states < 100_000, "{:?}", proof.verdicts);
}

#[test]
fn an_endless_counterexample_comes_with_a_loop_that_replays() {
    let source = "machine m\nevent go, stop\nstate a { on go -> b }\nstate b { on stop -> a; after 1h -> c }\nstate c { after 1s -> b }
        leadsto ends: in b -> in a";
    let finding = &Folder::with(&[("m.afsm", source)]).afsmc("check m.afsm --format json", "").json()[0];
    let lines = |field: &str| Vec::from_iter(finding[field].as_array().unwrap().iter().map(|line| line.to_string()));
    assert_eq!((finding["code"].as_str(), finding["property"].as_str()), (Some("leadsto-violated"), Some("ends")));
    let run = records(&table(source), &[lines("witness"), lines("loop"), lines("loop"), lines("loop")].concat());
    assert!(run[1..].iter().all(|record| record["states"][0] != "a"), "{run:?}");
    assert!(run[run.len() - 1]["time"].as_f64() > Some(3.0 * 3600.0), "{run:?}");
}

#[test]
#[ignore = "needs ../shared"]
fn every_property_of_the_shared_machines_gets_a_verdict() {
    let machines = files("../shared/cases/proofs", "afsm");
    assert!(machines.len() >= 11);
    for path in machines {
        let output = afsmc_in(path.parent().unwrap(), &format!("check {} --format short", path.display()), "");
        let is_broken = ["handshake", "far-bound"].iter().any(|name| path.file_stem().unwrap() == *name);
        assert!(!output.out.contains("unproved"), "{path:?}: {}", output.out);
        assert_eq!(output.out.contains("invariant-violated"), is_broken, "{path:?}: {}", output.out);
        assert_eq!(output.status, i32::from(is_broken), "{path:?}: {}", output.out);
    }
}

#[test]
fn values_that_nothing_depends_on_cost_no_states() {
    let source = r#"machine m
        event tick(size: float, note: text)
        op log(line: text)
        pub var count = 0
        pub var wrapped: 0..=999_999 = 0
        pub var total = 0.0
        var notes: list<text> = []
        state a { on tick -> b {
            count = count + 1
            wrapped = (wrapped + 1) % 1_000_000
            if tick.size > total { total = total + tick.size }
            notes = notes + [tick.note]
            do log("{count}: {notes}")
        } }
        state b { on tick -> a }"#;
    let checked = compiled(source, &[]).program.unwrap().prove(DEFAULT_MAX_STATES, &mut |_| {});
    assert_eq!((checked.proof.states, codes(&checked.diagnostics)), (2, vec![]));
}

#[test]
fn past_its_limit_a_proof_says_what_grew_and_how_to_bound_it() {
    let source = "machine m\nevent a, b\nvar x = 0\nvar y = 0\non a if x < 900 { x = x + 2 }\non b if y < 90 { y = y + 2 }\ninvariant even: x + y != 501";
    let folder = Folder::with(&[("m.afsm", source)]);
    let limited = folder.afsmc("check m.afsm --max-states 2000", "");
    assert_eq!(limited.status, 1);
    assert!(
        ["error[unproved]", "what grew: `", "small range", "--max-states"]
            .iter()
            .all(|part| limited.out.contains(part)),
        "{}",
        limited.out
    );
    assert_eq!(folder.afsmc("check m.afsm", "").status, 0);
}

#[test]
fn a_long_search_reports_its_progress() {
    let source = "machine m\nevent a\nvar x = 0\non a if x < 200_000 { x = x + 2 }\ninvariant even: x % 2 == 0";
    let mut states = Vec::new();
    compiled(source, &[]).program.unwrap().prove(DEFAULT_MAX_STATES, &mut |progress| states.push(progress.states));
    assert!(states.len() > 1 && states.is_sorted() && states[states.len() - 1] > 10_000, "{states:?}");
}

#[test]
fn a_state_too_large_to_follow_is_never_a_proof() {
    let each = |line: fn(usize) -> String| String::from_iter((0..310).map(line));
    let source = format!(
        "machine m\nevent a\n{}on a {{\n{}}}\ninvariant wrong: x0 < 100000000",
        each(|n| format!("var x{n} = 0\ninvariant p{n}: x{n} >= 0\n")),
        each(|n| format!("x{n} = x{n} + 1\n")),
    );
    let output = Folder::with(&[("m.afsm", &source)]).afsmc("check m.afsm --max-states 1000", "");
    assert!(output.status == 1 && output.out.contains("error[unproved]"), "{output:?}");
}

#[test]
fn the_witness_of_a_dropped_input_ends_where_the_call_waits() {
    let compilation = checked(&read("tests/proofs/dropped-after-a-guard.afsm"), &[]);
    let run =
        records(&compilation.program.as_ref().unwrap().table, compilation.diagnostics[0].witness.as_ref().unwrap());
    let outcomes = Vec::from_iter(run[1..].iter().map(|record| &record["outcome"]));
    assert_eq!(outcomes, ["handled", "refused"]);
}

#[test]
fn a_search_that_is_cut_short_finds_no_dropped_input_in_another_region() {
    let table = table(
        "machine m\nevent scan(far: bool), beat(id: 0..=2), job\nop go\n\
         component Dog(id: int) { state ok { on beat if beat.id == id -> ok; after 2s -> late }; state late }\n\
         parallel p {\n\
           state dog[i in 0..3] = Dog(i)\n\
           state lidar { state free { on scan if not scan.far -> near }; state near { on scan if scan.far -> free } }\n\
           state work { state ready { on job -> going }; state going { defer job; call go { ok -> ready; else -> ready } } }\n\
         }",
    );
    for max_states in 1..60 {
        let proof =
            prove(&table, &Options { max_states, strategies: Some(&["zones"]), ..Options::default() }, &mut |_| {});
        let dropped = proof.hazards.keys().find(|hazard| matches!(hazard, Hazard::DroppedInput(..)));
        assert_eq!(dropped, None, "with {max_states} states");
    }
}

#[test]
fn no_strategy_misses_a_start_that_faults() {
    for start in ["always -> a", "entry { n = n + 4 }"] {
        let table = table(&format!(
            "machine m\nvar n: 0..=3 = 0\nstate a {{ {start}; after 1s -> b }}\nstate b\nrecoverable back: in b"
        ));
        for strategy in &afsmc_prover::STRATEGIES {
            let proof =
                prove(&table, &Options { strategies: Some(&[strategy.name]), ..Options::default() }, &mut |_| {});
            assert!(!proof.steps.unwrap().is_proved(), "{}: {start}", strategy.name);
        }
    }
}
