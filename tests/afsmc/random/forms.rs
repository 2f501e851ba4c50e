//! A random machine, and the same one written with records, functions, quantifiers and a component.

use super::brute_force::explore;
use super::machines::Writer;
use crate::support::{compiled, drawn, table};
use afsmc_compiler::{Code, Compilation};

const MOST_STATES: usize = 2_000;

const DECLARATIONS: &str = "record Inner { k: K = X, note: text = \"\", .. }
    record Data { w: 0..=11, inner: Inner = Inner() }
    let at_least(least: int, number: int = 0) -> int = max(least, number)";

/// Each form, and one that means the same.
const SYNONYMS: [(&str, &str); 8] = [
    ("var k = X\n", ""),
    ("var w: 0..=11 = 5", "var data = Data(first)"),
    ("max(0, ", "at_least(0, "),
    ("w + u", "sum(part in [w, u]: part)"),
    ("w - 1", "count(i in 0..11: i < w) - 1"),
    ("not f", "all(flag in [f]: not flag)"),
    ("k == Y", "find(lower(\"{k}!\"), \"[a-z]\") == \"y\""),
    ("k < Z", "any(own in [X, Y]: Inner(own) == data.inner)"),
];

/// The two, each with all its states inside one.
pub(crate) fn pair(seed: u64) -> [String; 2] {
    let source = Writer::machine(seed);
    let lines = |is_wanted: &dyn Fn(&str) -> bool| -> String {
        // Endless steps are slow to find, and have nothing to do with these forms.
        let may_loop =
            |line: &str| ["always", "on r ", "on done", "after 0s"].iter().any(|start| line.starts_with(start));
        let wanted = source
            .lines()
            .map(str::trim)
            .filter(|line| !may_loop(line))
            .filter(|line| is_wanted(line.split(' ').next().unwrap()));
        wanted.flat_map(|line| [line, "\n"]).collect()
    };
    let is_shared = |word: &str| ["machine", "enum", "param", "event", "internal", "op", "probe"].contains(&word);
    let is_own = |word: &str| ["var", "let", "invariant", "reachable", "recoverable", "leadsto"].contains(&word);
    let (shared, own, body) = (lines(&is_shared), lines(&is_own), lines(&|word| !is_shared(word) && !is_own(word)));
    let text = SYNONYMS.iter().fold(format!("{own}{body}"), |text, (plain, other)| text.replace(plain, other));
    let words = text.split_inclusive(|sign: char| !sign.is_alphanumeric() && !"_.".contains(sign));
    let component: String = words
        .map(|word| match &word[..word.len() - 1] {
            "w" => format!("data.{word}"),
            "k" => format!("data.inner.{word}"),
            _ => word.into(),
        })
        .collect();
    [
        format!("{shared}{own}state whole {{\n{body}}}\n"),
        format!(
            "{shared}{DECLARATIONS}\ncomponent Whole(first: int) {{\n{component}}}\nstate whole[i in 5..=5] = Whole(i)\n"
        ),
    ]
}

#[test]
fn the_prover_judges_both_alike() {
    let verdicts = |found: &Compilation| {
        let errors = found.diagnostics.iter().filter(|finding| finding.is_error());
        let name = |property: &str| property.rsplit('.').next().map(String::from);
        let mut all: Vec<_> =
            errors.map(|error| (error.code.name(), error.property.as_deref().and_then(name))).collect();
        all.sort_unstable();
        all.dedup();
        all
    };
    let (seeds, mut compared) = (super::seeds(20), 0);
    for seed in seeds.clone() {
        let sources = pair(seed);
        // An endless step is slow to search past.
        if explore(&table(&sources[0]), None, 400).faults.contains("endless-step") {
            continue;
        }
        let [plain, other] = sources.each_ref().map(|source| {
            let mut found = compiled(source, &[]);
            found
                .diagnostics
                .extend(found.program.iter().flat_map(|program| program.prove(MOST_STATES, &mut |_| {}).diagnostics));
            found
        });
        let context = format!("seed {seed}\n{}\n{}", sources[1], drawn(&other));
        assert!(plain.program.is_some() && other.program.is_some(), "{context}");
        // The search stops soon after an endless step.
        let is_open = |code| matches!(code, Code::Unproved | Code::EndlessStep);
        if !plain.diagnostics.iter().chain(&other.diagnostics).any(|finding| is_open(finding.code)) {
            assert_eq!(verdicts(&plain), verdicts(&other), "{context}");
            compared += 1;
        }
    }
    assert!(3 * compared >= seeds.end - seeds.start, "only {compared} were compared");
}
