//! Faults that users have reported in other statechart tools, each with the right result.

use crate::support::{checked, codes, column, compiled, records, table};
use afsmc_runtime::{Content, Machine, Outcome, Record, Refusal};
use serde_json::json;

const GO: &str = r#"{"event": "go"}"#;

fn wait(duration: &str) -> String {
    format!(r#"{{"wait": "{duration}"}}"#)
}

#[test]
fn a_looser_guard_hides_a_stricter_one() {
    let found =
        checked("machine m\nevent go(battery: int)\non go if go.battery < 30 { }\non go if go.battery < 10 { }", &[]);
    assert_eq!(
        (codes(&found.diagnostics), found.sources.locate(found.diagnostics[0].span).line),
        (vec!["dead-transition"], 4)
    );
}

#[test]
fn a_child_hides_its_parents_safety_rule() {
    let source = "machine m\nevent go, estop\nstate running { on estop -> stopped\n state idle { on go -> busy }\n state busy { on estop -> idle } }
        state stopped { on go -> running }\ninvariant stops: got estop implies in stopped";
    let found = checked(source, &[]).diagnostics;
    assert_eq!(codes(&found), ["invariant-violated"]);
    assert_eq!(found[0].witness.as_deref().unwrap(), [r#"{"event":"go"}"#, r#"{"event":"estop"}"#].map(Into::into));
}

#[test]
fn an_eventless_loop_is_found_and_at_run_time_changes_nothing() {
    let source = "machine m\nevent go\npub var n = 0\nstate idle { on go -> a }\nstate a { always -> b { n = n + 1 } }\nstate b { always -> a }";
    assert_eq!(codes(&checked(source, &[]).diagnostics), ["endless-step"]);
    let record = records(&table(source), &[GO]).remove(1);
    assert_eq!(
        [&record["outcome"], &record["states"], &record["values"]],
        [&json!("fault"), &json!(["idle"]), &json!({"n": 0})]
    );
}

#[test]
fn only_an_arrow_restarts_a_timer() {
    for (handler, fires_at) in [("-> alive", 9.0), ("{ }", 5.0)] {
        let run = records(
            &table(&format!("machine m\nevent go\nstate alive {{ on go {handler}; after 5s -> dead }}\nfinal dead")),
            &[&wait("4s"), GO, &wait("1m")],
        );
        assert_eq!((&run[3]["time"], &run[3]["states"]), (&json!(fires_at), &json!(["dead"])));
    }
}

#[test]
fn a_late_answer_after_leaving_and_coming_back_is_stale() {
    let table = table(
        "machine m\nevent go\nprobe p() { ask \"?\"; choice a \"A\"; choice b \"B\" }\nstate s { decide p() { a -> f; else -> f }; on go -> s }\nfinal f",
    );
    let (mut requests, mut outcomes) = (Vec::new(), Vec::new());
    let mut collect = |record: &Record<'_>| requests.extend(record.requests());
    let mut machine = Machine::start(table.clone(), &mut collect);
    machine.feed(1, GO, &mut collect);
    for request in &requests {
        let answer = Content::choice(&table.probes[request.probe], "a", 0.9).into();
        machine.answer(request, &answer, &mut |record: &Record<'_>| outcomes.push(record.outcome.clone()));
    }
    assert_eq!(outcomes, [Outcome::Refused(Refusal::Stale), Outcome::Handled]);
}

#[test]
fn nan_cannot_switch_a_guard_off() {
    let source = "machine m\nparam limit = 1.0\nevent go(x: float)\nstate moving { on go if go.x > limit -> stopped }\nstate stopped\non error -> stopped";
    for nan in ["NaN", "\"NaN\"", "null", "Infinity", "1e999"] {
        let run = records(&table(source), &[format!(r#"{{"event": "go", "x": {nan}}}"#)]);
        assert_eq!(
            (column(&run[1..], "outcome"), &run[2]["states"]),
            (json!(["invalid", "handled"]), &json!(["stopped"])),
            "{nan}"
        );
    }
    for nan in ["limit=NaN", "limit=inf", "limit=1e999", "limit=0.0/0.0", "limit="] {
        assert!(compiled(source, &[nan]).program.is_none(), "{nan}");
    }
}

#[test]
fn an_unhandled_event_is_refused_with_the_reason() {
    let table = table(
        "machine m\nevent go, stop, poke\ninternal event lost\nstate s { on stop if false { }; on poke { raise lost } }",
    );
    let run = records(&table, &[GO, r#"{"event": "stop"}"#, r#"{"event": "poke"}"#]);
    assert_eq!(
        column(&run[1..3], "reason"),
        json!(["no handler for `go` in `s`", "no guard held for `stop` in `s` (if false)"])
    );
    assert_eq!(run[3]["refused"], json!(["lost"]));
}

#[test]
fn one_region_leaves_its_siblings_state_and_timer_alone() {
    let table = table(
        "machine m\nevent go\nparallel p { state a { on go -> a }\n state b { state b1 { after 1s -> b2 }; state b2 { after 5s -> b3 }; state b3 } }",
    );
    let run = records(&table, &[&wait("3s"), GO, &wait("1m")]);
    assert_eq!((&run[3]["states"], &run[4]["time"]), (&json!(["a", "b2"]), &json!(6.0)));
}

#[test]
fn every_guard_sees_the_context_before_the_event() {
    let table = table(
        "machine m\nevent go\npub var n = 0\nparallel p { state a { on go if n == 0 { n = n + 1 } }; state b { on go if n == 0 { n = n + 10 } } }",
    );
    assert_eq!(records(&table, &[GO])[1]["values"], json!({"n": 11}));
}

#[test]
fn a_failure_halfway_leaves_state_context_timers_history_and_ops_as_before() {
    let table = table(
        "machine m\nevent go, back\nop say\npub var n: 0..=1 = 0
         state a { history h; exit { n = 1; do say }; on go -> b; after 5s -> .h; state a1 { after 1s -> a2 }; state a2 }
         state b { after 1s -> a; entry { n = n + 1 } }",
    );
    let run = records(&table, &[&wait("2s"), GO, &wait("3s")]);
    assert_eq!(
        [&run[3]["outcome"], &run[3]["states"], &run[3]["values"], &run[3]["ops"]],
        [&json!("fault"), &json!(["a2"]), &json!({"n": 0}), &json!([])]
    );
    assert_eq!((&run[4]["time"], &run[4]["states"]), (&json!(5.0), &json!(["a1"])));
}

#[test]
fn an_op_sees_the_values_at_its_place_in_the_block() {
    let table = table("machine m\nevent go\nop say(n: int)\nvar n = 0\non go { do say(n); n = 1; do say(n); n = 2 }");
    assert_eq!(
        records(&table, &[GO])[1]["ops"],
        json!([{"id": "1.0", "op": "say", "args": {"n": 0}}, {"id": "1.1", "op": "say", "args": {"n": 1}}])
    );
}

#[test]
fn a_history_never_visited_enters_the_default() {
    let regions = "state a { state a1; state a2 }; state b { initial b2; state b1; state b2 }";
    let cases = [
        (format!("parallel p {{ history h; {regions} }}"), json!(["a1", "b2"])),
        (format!("parallel p {{ deep history h -> a2; {regions} }}"), json!(["a2", "b2"])),
        (format!("state p {{ initial b; history h; {regions} }}"), json!(["b2"])),
        (format!("state p {{ initial h; history h; {regions} }}"), json!(["a1"])),
    ];
    for (parent, leaves) in cases {
        assert_eq!(
            records(&table(&format!("machine m\nevent go\nstate s {{ on go -> h }}\n{parent}")), &[GO])[1]["states"],
            leaves,
            "{parent}"
        );
    }
}
