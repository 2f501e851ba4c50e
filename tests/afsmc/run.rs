//! `afsmc run`: its records, its trace and its input.

use crate::support::{Folder, column, command, read};
use serde_json::json;
use std::io::{BufRead, BufReader, Write};

const SESSION: &str = r#"{"event": "message", "body": "My chain\u001b[2J broke"}
{"event": "message", "body": "Pay me back"}
{"answer": "topic", "choice": "repair", "confidence": 0.93}

answer topic refund 0.799
{"event": "mesage"}
send message("Hello?")
wait 12s
expect by_hand == 1
send message("One")
send message("Two")
"#;

fn triage() -> Folder {
    Folder::with(&[("triage.afsm", &read("examples/triage.afsm")), ("session", SESSION)])
}

#[test]
fn the_trace_shows_what_came_in_and_what_moved() {
    let output = triage().afsmc("run triage.afsm --model none --input session", "");
    assert_eq!(output.status, 1);
    insta::assert_snapshot!(output.out + &output.err);
}

#[test]
fn json_has_a_record_for_every_line_that_is_not_blank() {
    let output = triage().afsmc("run triage.afsm --model none --input session --format json", "");
    assert_eq!(column(&output.json(), "line"), json!([0, 1, 2, 3, 2, 5, 6, 7, 8, 8, 9, 10, 11]));
    insta::assert_snapshot!(output.out);
}

#[test]
fn plain_text_stays_text_however_the_file_was_saved() {
    let folder = Folder::with(&[("m.afsm", "machine m\nevent say(line: text)\non say { }")]);
    folder.write("lines", b"\xef\xbb\xbf{\"wait\": \"1s\"}\r\n\r\n wait 5s \r\ncaf\xe9\r\nlast");
    let records = folder.afsmc("run m.afsm --text say --input lines --format json", "").json();
    let lines: Vec<_> =
        records[1..].iter().map(|record| json!([record["line"], record["outcome"], record["input"]["line"]])).collect();
    assert_eq!(
        json!(lines),
        json!([
            [1, "handled", "{\"wait\": \"1s\"}"],
            [3, "handled", " wait 5s "],
            [4, "invalid", null],
            [5, "handled", "last"]
        ])
    );
}

#[test]
fn typed_lines_repeat_over_several_lines_and_a_failed_expect_is_no_input() {
    let folder =
        Folder::with(&[("m.afsm", "machine m\nevent go\npub var n = 0\non go { n = n + 1 }\non error { n = -1 }")]);
    let typed = "repeat 2 {\n  repeat 2 { send go }\n}\nexpect n == 5\nexpect n == 4\nsend gp\nrepeat 2 {";
    let records = folder.afsmc("run m.afsm --format json", typed).json();
    let reasons: Vec<_> = records.iter().filter_map(|record| record["reason"].as_str()).collect();
    let expected = [
        "line 4: this does not hold; expected: n == 5; actual: n = 4",
        "line 6: there is no event `gp`; did you mean `go`?",
        "line 7: the input ended before this `{` was closed",
    ];
    assert_eq!(reasons, expected);
}

#[test]
fn a_run_that_finishes_reads_no_further() {
    let output = Folder::with(&[("m.afsm", "machine m\nevent go\nstate s { on go -> f }\nfinal f")])
        .afsmc("run m.afsm --format json", "send go\nnonsense\n");
    assert_eq!((output.status, column(&output.json(), "states")), (0, json!([["s"], ["f"]])));
}

#[test]
fn no_record_is_held_back_while_the_run_waits_for_input() {
    let folder = Folder::with(&[("m.afsm", "machine m\nevent go\nstate a { on go -> b }\nstate b { after 1ms -> a }")]);
    for (clock, records) in [("virtual", 2), ("real", 3)] {
        let mut child = command(folder.0.path(), &format!("run m.afsm --format json --clock {clock}")).spawn().unwrap();
        // Half of a second line must not make it wait either.
        child.stdin.as_mut().unwrap().write_all(b"{\"event\": \"go\"}\n{\"eve").unwrap();
        assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().take(records).count(), records);
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

#[test]
fn a_model_is_loaded_only_if_the_params_let_the_machine_need_it() {
    let ways = [
        "on go if llm and n > 0 -> asking",
        "on go { if llm { raise consult } }; on consult -> asking",
        "on go { wants = llm }; on go if false { }; always if llm and wants -> asking",
        "on go -> routing",
        "decide p() if llm { else -> asking }",
    ];
    for way in ways {
        let source = format!(
            "machine m\nparam llm = false\nevent go\ninternal event consult\nvar n = 1\nvar wants = false
            probe p() {{ ask \"?\"; choice a \"A\"; choice b \"B\" }}
            state idle {{ {way} }}\nstate routing {{ always if not llm -> idle; always -> asking }}
            state asking {{ decide p() {{ else -> idle }} }}"
        );
        let folder = Folder::with(&[("m.afsm", &source)]);
        assert_eq!(folder.afsmc("run m.afsm --model ./nothing", "send go").status, 0, "{way}");
        assert_eq!(folder.afsmc("run m.afsm --model ./nothing --set llm=true", "").status, 2, "{way}");
    }
}
