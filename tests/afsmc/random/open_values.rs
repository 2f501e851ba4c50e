//! Random machines over ints, floats, texts, lists and the time, which brute force cannot exhaust.
//! Whatever a random run does, the prover must not have ruled out.

use super::seeds;
use crate::support::{compiled, drawn, records};
use afsmc_compiler::Code;
use afsmc_runtime::{Machine, Record, Seam, evaluate};
use fastrand::Rng;
use serde_json::json;

const DECLARATIONS: &str = r#"machine m
event a, b(i: int, x: float), c(t: text, ns: list<int>)
var i = 0
var j = 2
var x = 0.5
var t = ""
var s = "a"
var ns: list<int> = []
var ts: list<text> = ["a"]
var since = 0s
var pause = 1s
"#;

const CONDITIONS: &[&str] = &[
    "i < j",
    "i == 3",
    "i + j > 6",
    "i % 3 == 1",
    "j / 2 < i",
    "i * j > 4",
    "i + j == 2",
    "(j > 0 and i % j == 1)",
    "(len(ts) > 0 and ts[0] == t)",
    "x - i < 0.5",
    "abs(i) > 2",
    "x > 1.5",
    "x * 2 < i",
    "x == 0.5",
    "round(x) == j",
    "t == s",
    "t == \"ab\"",
    "t != \"\"",
    "len(t) > j",
    "matches(t, \"^a+b\")",
    "\"b\" in s",
    "t in ts",
    "len(ts) > 2",
    "ts[..1] == [s]",
    "i in ns",
    "3 in ns",
    "len(ns) == i",
    "(len(ns) > 0 and ns[0] > 1)",
    "ns == [1]",
    "now - since > 2s",
    "now < 4s",
    "pause >= 2s",
    "in p",
];
const STATEMENTS: &[&str] = &[
    "i = i + 1",
    "i = j - i",
    "j = i",
    "j = max(j - 1, 0)",
    "i = i / 2",
    "j = -j",
    "i = len(t)",
    "x = x / 2",
    "x = x - 0.5",
    "i = i + 1; j = j - 1",
    "x = min(x + 1, 3)",
    "x = i",
    "s = t",
    "t = \"{s}b\"",
    "t = t[1..]",
    "s = \"ab\"",
    "t = \"{i}\"",
    "ts = ts + [t]",
    "ts = ts[1..]",
    "ns = ns + [i]",
    "ns = ns[..j]",
    "ns = []",
    "if len(ns) > 1 { j = ns[1] }",
    "if len(ts) > 0 { s = ts[len(ts) - 1] }",
    "since = now",
    "pause = min(pause * 2, 4s)",
];
const TRIGGERS: &[(&str, &[&str], &[&str])] = &[
    ("on a", &[], &[]),
    (
        "on b",
        &["b.i > i", "b.i + j == 5", "b.x < x", "x - b.x > 0", "b.x * b.x > 2", "b.i in ns"],
        &["i = b.i", "j = j + b.i", "x = b.x", "x = x - b.x", "ns = ns + [b.i]"],
    ),
    (
        "on c",
        &["c.t == t", "c.t != \"a\"", "c.t in ts", "len(c.ns) > 1", "j in c.ns", "matches(c.t, \"b$\")"],
        &["t = c.t", "s = s + c.t", "ts = ts + [c.t]", "ns = c.ns", "ns = ns + c.ns"],
    ),
    ("after pause", &[], &[]),
    ("after 3s", &[], &[]),
];

pub(super) fn machine(random: &mut Rng) -> String {
    let mut pick = |own: &[&'static str], common: &[&'static str]| {
        let options = if own.is_empty() || random.usize(..3) == 0 { common } else { own };
        *random.choice(options).unwrap()
    };
    let mut text = DECLARATIONS.to_owned();
    for state in ["p", "q"] {
        text += &format!("state {state} {{\n");
        for (trigger, conditions, statements) in TRIGGERS {
            let guard = format!("{} {}", pick(&[], &["", "not"]), pick(conditions, CONDITIONS));
            let guard = if pick(&[], &["", "if"]).is_empty() { String::new() } else { format!("if {guard}") };
            let handler = format!(
                "{trigger} {guard} {} {{ {} }}\n",
                pick(&[], &["", "-> p", "-> q"]),
                pick(statements, STATEMENTS)
            );
            text += if pick(&[], &["", "keep", "keep"]).is_empty() { "" } else { &handler };
        }
        text += "}\n";
    }
    text + &format!("reachable goal: ({}) and not ({})\n", pick(&[], CONDITIONS), pick(&[], CONDITIONS))
}

pub(super) fn line(random: &mut Rng) -> String {
    let ns: Vec<i64> = (0..random.usize(..3)).map(|_| random.i64(0..4)).collect();
    let line = match random.usize(..4) {
        0 => json!({"event": "a"}),
        1 => json!({"event": "b", "i": random.i64(-2..6), "x": f64::from(random.i32(-4..8)) / 2.0}),
        2 => json!({"event": "c", "t": random.choice(["", "a", "b", "ab", "aab", "1"]), "ns": ns}),
        _ => json!({"wait": format!("{}ms", 500 * random.usize(1..6))}),
    };
    line.to_string()
}

#[test]
fn what_a_random_run_does_has_not_been_ruled_out() {
    let (mut ruled_out, mut broken) = (0, 0);
    for seed in seeds(60) {
        let mut random = Rng::with_seed(seed);
        let source = machine(&mut random);
        let mut compilation = compiled(&source, &[]);
        let Some(program) = &compilation.program else { panic!("{source}\n{}", drawn(&compilation)) };
        let table = program.table.clone();
        compilation.diagnostics = program.prove(20_000, &mut |_| {}).diagnostics;
        let (findings, context) = (&compilation.diagnostics, format!("seed {seed}\n{source}\n{}", drawn(&compilation)));
        let is_unreachable = findings.iter().any(|finding| finding.code == Code::NotReachable);
        let dead_lines: Vec<usize> = findings
            .iter()
            .filter(|finding| finding.code == Code::DeadTransition)
            .map(|finding| compilation.sources.locate(finding.span).line)
            .collect();
        let handler_lines: Vec<usize> = (1..)
            .zip(source.lines())
            .filter(|(_, line)| line.starts_with("on ") || line.starts_with("after "))
            .map(|(number, _)| number)
            .collect();
        ruled_out += usize::from(is_unreachable) + dead_lines.len();
        for _ in 0..40 {
            let mut check = |record: &Record<'_>| {
                let holds = evaluate(&table, record.state, table.properties.first().unwrap().expr, Seam::default())
                    == Ok(true.into());
                assert!(!record.outcome.is_failure(), "{context}");
                assert!(!(holds && is_unreachable), "{context}\n{:?}", record.state);
                assert!(
                    record
                        .transitions()
                        .iter()
                        .all(|taken| !dead_lines.contains(&handler_lines[afsmc_runtime::Id::index(taken.handler)])),
                    "{context}"
                );
            };
            let mut machine = Machine::start(table.clone(), &mut check);
            (0..15).for_each(|number| machine.feed(number, &line(&mut random), &mut check));
        }

        let negated =
            compiled(&format!("{})", source.trim_end().replace("reachable goal: ", "invariant goal: not (")), &[])
                .program
                .unwrap();
        for finding in negated
            .prove(20_000, &mut |_| {})
            .diagnostics
            .iter()
            .filter(|finding| finding.code == Code::InvariantViolated)
        {
            assert!(
                !is_unreachable
                    && records(&negated.table, finding.witness.as_ref().unwrap())
                        .iter()
                        .any(|record| record["outcome"] == "fault"),
                "{context}"
            );
            broken += 1;
        }
    }
    assert!(ruled_out >= 20 && broken >= 10, "the machines are too much alike: {ruled_out} ruled out, {broken} broken");
}
