//! The meaning of the language: the `test` blocks of `tests/machines`, and what only records show.

use crate::support::{afsmc_in, column, files, read, records, root, table};
use afsmc_runtime::{Listener, Machine, Record};
use serde_json::json;

#[test]
fn every_fixture_passes_its_own_tests() {
    for path in files("tests/machines", "afsm") {
        let output = afsmc_in(root(), &format!("test tests/machines/{}", path.file_name().unwrap().display()), "");
        assert!(output.status == 0 && output.out.contains("  ok  "), "{}{}", output.out, output.err);
    }
}

const ASKING: &str = r#"machine m
    event go, stop
    pub var n: 0..=1 = 0
    probe p() { ask "?"; choice a "A"; choice b "B"; choice c "C"; choice d "D" }
    state asking {
      decide p() {
        entropy > 1.2 -> asking
        a -> asking
        b >= 0.5 if n == 1 -> asking
        d >= 0 -> asking { n = 2 }
        else -> asking
      }
      on go { n = 1 }
    }"#;

#[test]
fn the_first_arm_that_fits_is_taken_and_each_else_has_its_cause() {
    let answers = [
        (r#""choice": "a", "confidence": 0.8"#, "p.a", None),
        (r#""choice": "a", "confidence": 0.79"#, "p.else", Some("unsure")),
        (r#""choice": "a", "confidence": 0.3"#, "p.entropy", None),
        (r#""choice": "a", "confidence": 0.9, "entropy": 1.3"#, "p.entropy", None),
        (r#""choice": "a", "probabilities": {"a": 0.85, "b": 0.15}"#, "p.a", None),
        (r#""choice": "a", "confidence": 0.3, "unlike": true"#, "p.else", Some("unsure")),
        (r#""choice": "b", "confidence": 0.9"#, "p.else", Some("disallowed")),
        (r#""choice": "c", "confidence": 0.9"#, "p.else", Some("disallowed")),
        (r#""choice": "nonsense", "confidence": 1"#, "p.else", Some("invalid")),
        (r#""text": "a""#, "p.else", Some("invalid")),
        (r#""error": "timed out""#, "p.else", Some("error")),
    ];
    let table = table(ASKING);
    for (answer, arm, cause) in answers {
        let record = records(&table, &[format!(r#"{{"answer": "p", {answer}}}"#)]).remove(1);
        assert_eq!((&record["transitions"][0]["on"], &record["fallback"]), (&json!(arm), &json!(cause)), "{answer}");
        assert_eq!(records(&table, &[record["input"].to_string()])[1], record, "its input does not replay");
    }
}

#[test]
fn a_decide_that_loses_its_answer_to_a_fault_takes_else_unless_error_leaves_it() {
    let answer = [r#"{"answer": "p", "choice": "d", "confidence": 0.9}"#];
    let alone = records(&table(ASKING), &answer);
    assert_eq!(
        (column(&alone, "outcome"), &alone[2]["fallback"]),
        (json!(["handled", "fault", "handled"]), &json!("error"))
    );

    let stopping = records(&table(&format!("{ASKING}\nstate stopped\non error -> stopped")), &answer);
    assert_eq!(column(&stopping, "states"), json!([["asking"], ["asking"], ["stopped"]]));
}

#[test]
fn deferred_inputs_come_back_oldest_first_with_their_own_lines() {
    let table = table(
        "machine m\nevent a, b, go\nstate held { defer a, b; on go -> half }\nstate half { defer a; on b -> free }\nstate free { on a, b { } }",
    );
    let run = records(&table, &["a", "b", "a", "b", "go"].map(|event| format!(r#"{{"event": "{event}"}}"#)));
    assert_eq!(column(&run[5..], "line"), json!([5, 2, 1, 3, 4]));
    assert_eq!(column(&run[5..], "outcome"), json!(["handled"; 5].as_slice()));
}

#[test]
fn timers_fire_at_their_own_time_once_and_ties_as_armed() {
    let table =
        table("machine m\nparallel p { state a { after 2s { }; after 1s if false { } }; state b { after 2s { } } }");
    let run = records(&table, &[r#"{"wait": "5s"}"#, r#"{"wait": "5s"}"#]);
    assert_eq!(column(&run, "time"), json!([0.0, 1.0, 2.0, 2.0, 5.0, 10.0]));
    assert_eq!(column(&run, "outcome"), json!(["handled", "refused", "handled", "handled", "handled", "handled"]));
    assert_eq!(column(&run[2..5], "input"), json!([{"timer": "a"}, {"timer": "b"}, {"wait": "5s"}]));
}

#[test]
fn a_faulty_timer_ends_the_run_unless_error_leaves_its_state() {
    let run = |on_error: &str| {
        let source = format!(
            "machine m\nevent go\nvar n: 0..=0 = 0\non go {{ }}\nstate a {{ after 1s {{ n = n + 1 }}; {on_error} }}\nstate b"
        );
        column(&records(&table(&source), &[r#"{"wait": "1.5s"}"#, r#"{"event": "go"}"#]), "outcome")
    };
    assert_eq!(run(""), json!(["handled", "fault", "handled", "refused"]));
    assert_eq!(run("on error { }"), json!(["handled", "fault", "handled", "handled", "refused"]));
    assert_eq!(run("on error -> b"), json!(["handled", "fault", "handled", "handled", "handled"]));
    assert_eq!(run("on error -> a"), run("on error -> b"));
}

#[test]
fn a_run_that_a_timer_has_ended_keeps_that_timer_due() {
    let mut ignore = |_: &Record<'_>| {};
    let mut machine = Machine::start(table(&read("tests/faults/watchdog.afsm")), &mut ignore);
    machine.wait(1, 4_000_000, &mut ignore);
    assert_eq!((machine.is_halted(), machine.now()), (true, 3_000_000));
    assert_eq!(machine.state().due_timer(Default::default()), Ok(Some(0)));
}

#[test]
fn a_faulty_else_ends_the_run_and_keeps_its_question() {
    let table = table(&ASKING.replace("else -> asking", "else { n = n + 2 }"));
    for (answer, faults) in [(r#""error": "down""#, 1), (r#""choice": "d", "confidence": 0.9"#, 2)] {
        let mut seen = 0;
        let mut count = |record: &Record<'_>| seen += usize::from(record.outcome.is_failure());
        let mut machine = Machine::start(table.clone(), &mut count);
        machine.feed(1, &format!(r#"{{"answer": "p", {answer}}}"#), &mut count);
        assert_eq!((machine.is_halted(), machine.state().requests.len(), seen), (true, 1, faults));
    }
}

#[test]
fn a_long_backlog_is_no_endless_step() {
    let lines = [vec![r#"{"event": "x"}"#; 25_000], vec![r#"{"event": "go"}"#]].concat();
    let run = records(&table(&read("tests/faults/long-backlog.afsm")), &lines);
    assert_eq!(run.iter().filter(|record| record["outcome"] == "handled").count(), 2 + 2 * 25_000);
    assert_eq!(run[run.len() - 1]["states"], json!(["idle"]));
}

#[test]
fn what_was_left_due_comes_before_the_next_input() {
    struct Deaf;
    impl Listener for Deaf {
        fn record(&mut self, _: &Record<'_>) {}
        fn is_listening(&self) -> bool {
            false
        }
    }
    let mut machine = Machine::start(table(&read("tests/faults/released-input.afsm")), &mut Deaf);
    machine.feed(1, r#"{"event": "go"}"#, &mut Deaf);
    let mut outcomes = Vec::new();
    machine.feed(2, r#"{"event": "go"}"#, &mut |record: &Record<'_>| outcomes.push(record.outcome.name()));
    assert_eq!(outcomes, ["handled", "refused"]);
}

#[test]
fn a_text_grows_in_place_and_a_fault_takes_the_growth_back() {
    for growth in ["q + x.t", "q + x.t[..1] + x.t[1..]", "\"{q}{x.t}\""] {
        let source = format!(
            "machine m\nevent x(t: text, n: int = 1)\nvar q = \"\"\nvar n = 0\non x {{ q = {growth}; n = 1 / x.n }}"
        );
        let (mut ignore, piece) = (|_: &Record<'_>| {}, "é".repeat(500));
        let mut machine = Machine::start(table(&source), &mut ignore);
        let spent = allocation_counter::measure(|| {
            (0..2_000).for_each(|n| machine.send_named(1, "x", &[&piece, &(n % 2)], &mut ignore));
        });
        assert_eq!(machine.get::<String>("q").unwrap(), piece.repeat(1_000));
        assert!(spent.bytes_total < 50 << 20, "{growth} copied {} bytes", spent.bytes_total);
    }
}

#[test]
fn a_fault_at_the_start_or_in_the_error_step_ends_the_run() {
    let go = r#"{"event": "go"}"#;
    let at_start = records(&table("machine m\nevent go\non go { }\ninvariant never: false"), &[go]);
    assert_eq!(column(&at_start, "outcome"), json!(["fault", "refused"]));
    let in_error =
        records(&table("machine m\nevent go\nvar n = 0\non go { }\non error { n = 1 / n }"), &["nonsense", go]);
    assert_eq!(column(&in_error, "outcome"), json!(["handled", "invalid", "fault", "refused"]));
}

#[test]
fn a_bad_line_is_invalid_with_its_cause() {
    let table = table(
        "machine m\nenum E { A }\nevent e(n: 0..=9, k: E = A, d: duration = 1s, xs: list<bool> = [])\ninternal event inner\non e, inner { }",
    );
    let lines = [
        (r#"{"event": "f"}"#, "unknown event \"f\"; the machine's inputs are `e`"),
        (r#"{"event": "inner"}"#, "internal"),
        (r#"{"event": "error", "reason": ""}"#, "internal"),
        (r#"{"event": "e"}"#, "missing its field `n`"),
        (r#"{"event": "e", "n": 1, "m": 1}"#, "no field `m`"),
        (r#"{"event": "e", "n": 1, "n": 2}"#, "repeated field `n`"),
        (r#"{"event": "e", "n": 10}"#, "in 0..=9, not 10"),
        (r#"{"event": "e", "n": 1.5}"#, "not 1.5"),
        (r#"{"event": "e", "n": 1, "k": "a"}"#, "one of `A`"),
        (r#"{"event": "e", "n": 1, "d": 5}"#, "such as \"0.5s\""),
        (r#"{"event": "e", "n": 1, "xs": [0]}"#, "has an item that must be true or false"),
        (r#"{"wait": "-1s"}"#, "negative"),
        (r#"{"answer": "p"}"#, "unknown probe"),
        ("[1]", "not a JSON object"),
        ("{}", "needs an `event`"),
    ];
    for (line, cause) in lines {
        let record = records(&table, &[line]).remove(1);
        let reason = record["reason"].as_str().unwrap_or_default();
        assert!(
            record["outcome"] == "invalid" && reason.starts_with("line 1: ") && reason.contains(cause),
            "{line}: {record}"
        );
    }
}

#[test]
fn the_backlog_has_a_limit_past_which_an_input_is_a_fault() {
    let run =
        records(&table("machine m\nevent a\ndefer a"), &vec![r#"{"event": "a"}"#; afsmc_runtime::MAX_BACKLOG + 1]);
    assert_eq!(column(&run[run.len() - 2..], "outcome"), json!(["deferred", "fault"]));
}

#[test]
fn an_op_that_breaks_an_invariant_does_not_go_out() {
    let source = "machine m\nevent go(n: int)\nop pay(cents: int)\non go { do pay(1); do pay(go.n) }
        invariant small: did pay implies pay.cents < 10\nleadsto never: got go -> false within 1s";
    let lines = [r#"{"event": "go", "n": 9}"#, r#"{"event": "go", "n": 10}"#, r#"{"wait": "1h"}"#];
    let run = records(&table(source), &lines);
    assert_eq!(column(&run[1..], "outcome"), json!(["handled", "fault", "handled"]));
    assert_eq!((run[1]["ops"].as_array().unwrap().len(), &run[2]["ops"]), (2, &json!([])));
}
