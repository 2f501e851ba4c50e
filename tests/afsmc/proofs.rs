//! Each file of `tests/proofs` begins with `// finds: CODE, CODE in N`: all that `check` finds, and how long each witness is.

use crate::support::{Folder, checked, codes, compiled, drawn, files, read, records};
use afsmc_compiler::{Code, DEFAULT_MAX_STATES};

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
