//! `afsmc import`.

mod peers;

use crate::support::{Folder, afsmc_in, assert_fresh, column, files, records, root, table};
use serde_json::json;

/// Each file in `tests/import` has its result beside it: the source, and then the findings as comments.
#[test]
fn files_import_as_their_snapshots_say() {
    for path in [files("tests/import", "scxml"), files("tests/import", "json")].concat() {
        let output =
            afsmc_in(&root().join("tests/import"), &format!("import {}", path.file_name().unwrap().display()), "");
        table(&output.out);
        assert_eq!(afsmc_grammar::format(&output.out).as_ref(), Some(&output.out), "{path:?}");
        assert_eq!(output.status, i32::from(output.err.contains(": error")), "{}", output.err);
        let findings: String = output.err.lines().map(|line| format!("// {line}\n")).collect();
        assert_fresh(path.with_extension("afsm"), format!("{}\n{findings}", output.out).trim_end_matches(' '));
    }
}

fn imported(file: &str) -> String {
    let imported = afsmc_import::import("case", file.as_bytes());
    assert!(imported.findings.iter().all(|own| own.severity == afsmc_import::Severity::Warning), "{imported:?}");
    imported.source.unwrap()
}

/// What is logged in each step.
fn logged(states: &str, lines: &[&str]) -> Vec<String> {
    let records = records(&table(&imported(&format!("<scxml>{states}</scxml>"))), lines);
    let texts = |ops: &serde_json::Value| -> Vec<String> {
        ops.as_array().unwrap().iter().map(|op| op["args"]["text"].as_str().unwrap().into()).collect()
    };
    records.iter().map(|record| texts(&record["ops"]).join(" ")).collect()
}

#[test]
fn expressions_have_their_ecmascript_values() {
    let cases = [
        ("7 / 2 == 3.5", "true"),
        ("-7 % 4", "-3"),
        ("1 - (2 - 3) * -x", "-4"),
        ("'a{' + x + true + (1 + 2)", "a{5true3"),
        ("1 + 2 + 'x'", "3x"),
        ("!x || !'' ? 'yes' : 'no'", "yes"),
        ("!In('s') == false", "true"),
        ("Math.max(x, 9) - Math.abs(-2)", "7"),
    ];
    for (expr, value) in cases {
        let states = format!(
            r#"<datamodel><data id="x" expr="5"/></datamodel><state id="s"><onentry><log expr="{expr}"/></onentry></state>"#
        );
        assert_eq!(logged(&states, &[]), [value], "{expr}");
    }
}

#[test]
fn the_actions_of_initial_and_history_defaults_run_only_when_those_are_taken() {
    let states = r#"
        <state id="out"><transition event="plain" target="p"/><transition event="deep" target="b"/><transition event="back" target="h"/></state>
        <state id="p">
          <onentry><log expr="'p'"/></onentry>
          <initial><transition target="h"><log expr="'initial'"/></transition></initial>
          <history id="h"><transition target="a"><log expr="'default'"/></transition></history>
          <transition event="leave" target="out"/>
          <state id="a"><onentry><log expr="'a'"/></onentry></state>
          <state id="b"><onentry><log expr="'b'"/></onentry></state>
        </state>"#;
    let run = |events: &[&str]| {
        let lines: Vec<_> = events.iter().map(|event| json!({"event": event}).to_string()).collect();
        logged(states, &lines.iter().map(String::as_str).collect::<Vec<_>>())[1..].join("|")
    };
    assert_eq!(run(&["plain", "leave", "plain"]), "p initial default a||p initial a");
    assert_eq!(run(&["back", "leave", "deep", "leave", "back"]), "p default a||p b||p b");
}

#[test]
fn a_sent_event_outlives_its_state_unless_it_is_cancelled() {
    let file = |exit: &str| {
        format!(
            r#"<scxml><state id="a"><onentry><send id="t" event="late" delay="1.5s"/></onentry><onexit>{exit}</onexit>
            <transition event="go" target="b"/></state><state id="b"><transition event="late" target="c"/></state><state id="c"/></scxml>"#
        )
    };
    let last = |exit| {
        let records = records(&table(&imported(&file(exit))), &[r#"{"event": "go"}"#, r#"{"wait": "2s"}"#]);
        column(&records, "states").as_array().unwrap().last().unwrap()[0].clone()
    };
    assert_eq!([last(""), last(r#"<cancel sendid="t"/>"#)], ["c", "b"]);
}

#[test]
fn files_as_people_save_them_give_the_same_machine() {
    let file = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<scxml>\n<state id=\"café\"/>\n</scxml>\n";
    let utf16: Vec<u8> = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = file.replace("UTF-8", "ISO-8859-1").chars().map(|character| character as u8).collect();
    for bytes in [
        format!("\u{feff}{}", file.replace('\n', "\r\n")).into_bytes(),
        format!("\n {file}").into_bytes(),
        utf16,
        latin1,
    ] {
        assert_eq!(afsmc_import::import("case", &bytes).source.as_deref(), Some("machine case\n\nstate café\n"));
    }
}

#[test]
fn what_is_no_statechart_is_refused_with_its_place() {
    let nested = |open: &str, close: &str, depth: usize| open.repeat(depth) + &close.repeat(depth);
    let cases = [
        (String::new(), "1:1: error: this is neither SCXML nor JSON"),
        ("createMachine({})".into(), "1:1: error: this is neither"),
        ("{\n  states: {} }".into(), "2:3: error: this is not JSON"),
        ("<scxml>\n <state></scxml>".into(), "2:9: error: this is not XML"),
        ("<html/>".into(), "1:1: error: the outermost element"),
        ("<scxml><state id='a'/>\n<state id='a'/></scxml>".into(), "2:1: error: two states have the id `a`"),
        ("<scxml><state>\n<transition target='b'/></state></scxml>".into(), "2:1: error: no state has the id `b`"),
        (r#"{"initial": "a", "states": {"a": {"on": {"E": "b"}}}}"#.into(), "1:47: error: there is no state \"b\""),
        (r#"{"states": {"a": {}}}"#.into(), "1:1: error: this state has `states`, and no `initial`"),
        (
            r#"{"key": "m", "transitions": [], "states": {"a": {}}}"#.into(),
            "1:1: error: this is from `machine.toJSON()`",
        ),
        (format!("<scxml>{}</scxml>", nested("<state>", "</state>", 200)), "error: elements nest more than 100 deep"),
        (
            format!("<scxml>{}</scxml>", nested("<a>", "</a>", 1_000_000)),
            "error: the file has more than 400000 elements",
        ),
        (format!("{{\"a\": {}}}", nested("[", "]", 20_000)), "error: states nest more than 100 deep"),
    ];
    for (file, finding) in cases {
        let output = Folder::with(&[("file", &file)]).afsmc("import file", "");
        assert!(output.status == 1 && output.out.is_empty() && output.err.contains(finding), "{finding}: {output:?}");
    }
}
