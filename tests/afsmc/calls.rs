//! What only records and proofs show of calls, and of probes that give a value.

use crate::support::{Folder, checked, codes, column, drawn, read, records, table};
use serde_json::json;

const ORDER: &str = r#"{"event":"order","cents":5}"#;

#[test]
fn every_try_has_the_calls_id() {
    let lines = [ORDER, r#"{"reply":"1.0","error":"busy"}"#, r#"{"wait":"13s"}"#, r#"{"reply":"1.0","value":4}"#];
    let run = records(&table(&read("tests/machines/calls.afsm")), &lines);
    let ops = run.iter().flat_map(|record| record["ops"].as_array().unwrap());
    let tries: Vec<_> = ops.filter(|op| op["op"] == "pay").map(|op| json!([op["id"], op["attempt"]])).collect();
    assert_eq!(json!(tries), json!([["1.0", 1], ["1.0", 2], ["1.0", 3]]));
    assert_eq!(run[2]["failure"], "busy");
    assert_eq!(run.last().unwrap()["states"], json!(["pinging"]));
}

#[test]
fn a_late_reply_reaches_no_other_call() {
    let lines = [ORDER, r#"{"event":"stop"}"#, ORDER, r#"{"reply":"1.0","value":4}"#, r#"{"reply":"3.0","value":4}"#];
    let run = records(&table(&read("tests/machines/calls.afsm")), &lines);
    assert_eq!(column(&run[1..], "outcome"), json!(["handled", "handled", "handled", "refused", "handled"]));
    assert_eq!(run[2]["cancelled"], json!(["1.0"]));
    assert!(run[5].get("cancelled").is_none());
}

#[test]
fn a_value_of_another_type_fails_its_try_and_an_old_tries_failure_is_stale() {
    let lines = [
        ORDER,
        r#"{"reply":"1.0","value":10}"#,
        r#"{"wait":"1s"}"#,
        r#"{"reply":"1.0","error":"late","attempt":1}"#,
        r#"{"reply":"1.0","value":1,"error":null,"attempt":1}"#,
    ];
    let run = records(&table(&read("tests/machines/calls.afsm")), &lines);
    assert_eq!(run[2]["failure"], "the reply must be a whole number in 0..=9, not 10");
    assert_eq!(column(&run[5..], "outcome"), json!(["refused", "handled"]));
}

/// Each claim is false, and only one kind of reply or answer shows that.
#[test]
fn the_prover_covers_every_reply_and_every_value() {
    for (file, claim, last) in [
        ("calls", "receipt != 7", r#"{"reply":"pay","value":7}"#),
        ("calls", "did tell implies tell.line != \"odd\"", r#"{"reply":"pay","error":"odd"}"#),
        ("calls", "did pay implies pay.cents == price", r#"{"wait":"#),
        ("value_probes", "goal != 200", r#""value":200"#),
        ("value_probes", "wanted != [track, cancel]", r#""value":["track","cancel"]"#),
        ("value_probes", "name != \"Bo\"", r#""value":"Bo""#),
    ] {
        let source = read(format!("tests/machines/{file}.afsm"));
        let found = checked(&format!("{source}\ninvariant claim: {claim}"), &[]);
        assert_eq!(codes(&found.diagnostics), ["invariant-violated"], "{claim}\n{}", drawn(&found));
        let witness = found.diagnostics[0].witness.as_ref().unwrap();
        assert!(witness.last().unwrap().contains(last), "{claim}: {witness:?}");
    }
}

#[test]
fn the_prover_knows_how_long_a_call_can_take() {
    let source = read("tests/machines/calls.afsm");
    let found = |time| checked(&format!("{source}\nleadsto ends: did pay -> not in paying within {time}"), &[]);
    assert_eq!(drawn(&found("33s")), "");
    assert_eq!(codes(&found("32999ms").diagnostics), ["leadsto-violated"]);
}

#[test]
fn an_answer_that_is_missing_or_outside_its_type_takes_else() {
    let machine = table(&read("tests/machines/value_probes.afsm"));
    for (answer, fallback) in [("null", "unsure"), ("201", "invalid"), ("13", "disallowed")] {
        let answer = format!(r#"{{"answer":"shelf","value":{answer},"confidence":0.9}}"#);
        let run = records(&machine, &[r#"{"event":"heard","line":""}"#, &answer]);
        assert_eq!(run[2]["fallback"], fallback);
    }
}

#[test]
fn a_label_is_a_value_of_the_probes_type() {
    for (ty, rows, flaw) in [
        ("1..=9", "text,label\nshelf two,2\nnone,\n", ""),
        ("1..=9", "text,label\nshelf ten,10\n", "1..=9"),
        ("float", "{\"text\": \"half\", \"label\": 0.5}\n{\"text\": \"no\", \"label\": null}\n", ""),
        ("text", "text,label\nI am Ann,Ann\n", ""),
        ("text", "text,label\nI am Ann,Anne\n", "Anne"),
        ("list<Wish>", "text,label\nboth,\"refund, track\"\nneither,\n", ""),
        ("list<Wish>", "{\"text\": \"x\", \"label\": [\"trak\"]}\n", "trak"),
    ] {
        let source = format!(
            "machine m\nenum Wish {{ track, refund }}\nprobe p(message: text) -> {ty} {{ ask \"?\"; examples \"rows\" }}
             var w = track\nstate s {{ decide p(\"{{w}}\") {{ value(v) -> f; else -> f }} }}\nfinal f"
        );
        let output = Folder::with(&[("m.afsm", &source), ("rows", rows)]).afsmc("graph m.afsm", "");
        assert!((output.status == 0) == flaw.is_empty() && output.err.contains(flaw), "{rows}: {}", output.err);
    }
}
