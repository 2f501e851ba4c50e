//! `check`, `test` and their exit statuses, as a user calls them.

use crate::support::{Folder, column};
use serde_json::json;

const COUNTER: &str = "machine counter
param most = 2
event add(by: 1..=2 = 1), clear
op full(at: int)
pub var n: 0..=most = 0
state counting {
  on add { n = n + add.by; if n == most { do full(n) } }
  on clear { n = 0 }
}
";

#[test]
fn a_witness_in_json_replays_as_a_fault() {
    let folder = Folder::with(&[("m.afsm", COUNTER)]);
    let check = folder.afsmc("check m.afsm --format json --set most=4", "");
    let finding = &check.json()[0];
    let fields = ["code", "severity", "file", "line", "column"].map(|field| finding[field].clone());
    assert_eq!((check.status, json!(fields)), (1, json!(["out-of-range", "error", "m.afsm", 7, 16])));

    let lines: String = finding["witness"].as_array().unwrap().iter().map(|line| format!("{line}\n")).collect();
    let run = folder.afsmc("run m.afsm --model none --format json --set most=4", &lines);
    assert_eq!((run.status, column(&run.json(), "outcome")), (1, json!(["handled", "handled", "handled", "fault"])));
}

#[test]
fn the_status_tells_the_machines_errors_from_the_tools() {
    let folder = Folder::with(&[
        ("fine.afsm", "machine m\nfinal f"),
        ("warns.afsm", "machine m\nop o\nfinal f"),
        ("bad.afsm", "machine"),
    ]);
    let cases = [
        ("check fine.afsm warns.afsm", 0),
        ("check warns.afsm --deny-warnings", 1),
        ("check bad.afsm fine.afsm", 1),
        ("check fine.afsm --set nothing=1", 1),
        ("run bad.afsm", 1),
        ("graph bad.afsm", 1),
        ("check missing.afsm bad.afsm", 2),
        ("check .", 2),
        ("run fine.afsm --input missing", 2),
        ("run fine.afsm --text nothing", 2),
        ("run fine.afsm --model big=none", 2),
    ];
    for (arguments, status) in cases {
        let output = folder.afsmc(arguments, "");
        assert_eq!(output.status, status, "{arguments}: {output:?}");
    }
}

#[test]
fn set_takes_every_type_and_a_text_without_quotes() {
    let source = "machine m\nenum E { a, b }\nparam t = \"\"\nparam e = a\nparam d = 1s\nparam x = 0.5\nparam xs = [1]\npub let all = \"{t} {e} {d} {x} {xs}\"";
    let output = Folder::with(&[("m.afsm", source)])
        .afsmc("run m.afsm --format json --set t={a=\" --set e=b --set d=20ms --set x=2 --set xs=[]", "");
    assert_eq!(output.json()[0]["values"]["all"], "{a=\" b 0.02s 2.0 []");
}

#[test]
fn a_failing_test_points_at_its_line_and_shows_both_sides() {
    let tests = r#"
test "passes" { send add; expect n == 1; expect no full }
test "a value" {
  send add
  expect in counting and n == most
}
test "an op" { send add(2); expect do full(1) }
test "an outcome" { send add; expect refused }
test "a fault" {
  set most = 1
  repeat 2 { send add }
}
"#;
    let output = Folder::with(&[("m.afsm", &format!("{COUNTER}{tests}"))]).afsmc("test m.afsm", "");
    assert_eq!(output.status, 1);
    insta::assert_snapshot!(output.out);
}

#[test]
fn a_snapshot_is_written_compared_and_shown_as_a_difference() {
    let folder = Folder::with(&[("m.afsm", COUNTER)]);
    assert_eq!(folder.afsmc("test m.afsm --update", "").status, 0);
    let snapshot = std::fs::read_to_string(folder.0.path().join("m.afsm.snap")).unwrap();
    assert_eq!(snapshot, folder.afsmc("graph m.afsm --format table", "").out);

    folder.write("m.afsm.snap", snapshot.replace('\n', "\r\n"));
    assert_eq!(folder.afsmc("test m.afsm", "").status, 0);
    folder.write("m.afsm", COUNTER.replace("{ n = 0 }", "{ n = 1 }"));
    let changed = folder.afsmc("test m.afsm", "");
    assert!(changed.status == 1 && changed.out.contains("\n-    n = 0\n+    n = 1\n"), "{}", changed.out);
}
