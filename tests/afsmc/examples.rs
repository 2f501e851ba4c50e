//! Every example is free of warnings, has properties and tests that take all its transitions, and has a snapshot.

use crate::support::{Folder, afsmc_in, files, read, root, table};
use afsmc_compiler::listing::table_text;

#[path = "../../examples/runtime-only/src/main.rs"]
#[expect(dead_code, reason = "its `main` is for its own crate")]
mod runtime_only;

#[test]
fn every_example_is_proved_tested_and_as_its_snapshot() {
    for path in files("examples", "afsm") {
        let name = format!("examples/{}", path.file_name().unwrap().display());
        let check = afsmc_in(root(), &format!("check {name} --deny-warnings"), "");
        assert!(check.status == 0 && check.out.contains("✓ invariant"), "{check:?}");
        let test = afsmc_in(root(), &format!("test {name}"), "");
        assert!(test.status == 0 && test.out.contains("the table against"), "{}", test.out);
        // An example that is meant to be short has the rest of its tests apart.
        let test = match std::fs::read_to_string(root().join("tests").join(&name)) {
            Ok(more) => Folder::with(&[("m.afsm", &(read(&path) + &more))]).afsmc("test m.afsm", ""),
            Err(_) => test,
        };
        assert!(test.status == 0 && !test.out.contains("untaken"), "{}", test.out);
    }
}

#[test]
fn every_sub_agent_of_the_robot_is_proved_and_tested() {
    for path in files("examples/robot", "afsm") {
        let name = format!("examples/robot/{}", path.file_name().unwrap().display());
        let check = afsmc_in(root(), &format!("check {name} --deny-warnings"), "");
        assert!(check.status == 0 && check.out.contains("✓ invariant"), "{check:?}");
        let test = afsmc_in(root(), &format!("test {name}"), "");
        assert!(test.status == 0 && !test.out.contains("untaken"), "{}", test.out);
    }
}

#[test]
fn the_robot_is_proved_with_its_adviser_and_not_without_a_guard() {
    let source = read("examples/robot.afsm");
    let check = |source: &str, settings: &str| {
        Folder::with(&[("robot.afsm", source)]).afsmc(&format!("check robot.afsm --deny-warnings {settings}"), "")
    };
    for settings in ["--set llm=true", "--set llm=true --set threshold=0"] {
        let output = check(&source, settings);
        assert!(output.status == 0 && output.out.contains("✓ invariant no_advice"), "{output:?}");
    }
    // The original's `resume`, its `continue` under a fault, and a `hold` in any mode.
    for (safe, unsafe_, broken) in [
        ("    else { }", "    resume if in HOLD { raise clarified; action = continue }\n else { }", "while_ambiguous"),
        ("if last_worst < FAULT and not in HOLD", "if not in HOLD", "under_a_fault"),
        ("hold >= threshold if in DEGRADED or in HOLD", "hold >= threshold", "allowed_in_its_mode"),
    ] {
        let output = check(&source.replace(safe, unsafe_), "--set llm=true --set calibrate_steps=2 --format json");
        let is_found = |line: &str| line.contains("invariant-violated") && line.contains(broken);
        assert!(output.status != 0 && output.out.lines().any(is_found), "{output:?}");
    }
}

#[test]
fn the_runtime_alone_runs_a_built_table() {
    let folder = Folder::with(&[("robot.afsm", &read("examples/robot.afsm"))]);
    assert_eq!(folder.afsmc("build robot.afsm -o robot.table", "").status, 0);
    let mut out = Vec::new();
    runtime_only::run(&std::fs::read(folder.0.path().join("robot.table")).unwrap(), &mut out).unwrap();
    let expected = "tick 20, motor OK: NOMINAL at scale 1\ntick 25, motor HEALING: DEGRADED at scale 0.5\n\
                    tick 65, motor OK: NOMINAL at scale 1\ntick 66, motor FAILED: SAFE_STOP at scale 0\n";
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}

#[test]
fn comments_and_layout_do_not_change_the_table() {
    let source = read("examples/robot.afsm");
    let code = source.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    let respaced =
        |line: &str| if line.contains('"') { line.into() } else { line.replace(" -> ", "->").replace(", ", " ,  ") };
    let rewritten: String = code.map(|line| format!("\t{}  // a comment\n\n", respaced(line))).collect();
    assert_eq!(table_text(&table(&rewritten)), table_text(&table(&source)));
    assert_ne!(table_text(&table(&source.replace(">= HEALING", "> HEALING"))), table_text(&table(&source)));
}

#[test]
fn the_table_keeps_the_brackets_that_matter() {
    let written = "-(1 - (2 - 3)) * (4 + 5) % 6 == [7][0] and not (true or false) and ((true implies false) implies (1 < 2) == true)";
    assert!(table_text(&table(&format!("machine m\npub let x = {written}"))).contains(written));
}

#[test]
fn the_robot_needs_no_model() {
    let folder = Folder::with(&[("robot.afsm", &read("examples/robot.afsm"))]);
    assert_eq!(folder.afsmc("run robot.afsm --model ./no-such-model", "send tick(OK, OK, OK, OK)").status, 0);
}

/// Downloads the smallest model on first use.
#[test]
fn triage_routes_its_inbox_on_a_real_model() {
    let arguments = "run examples/triage.afsm --text message --input examples/inbox.txt --format json --model HuggingFaceTB/SmolLM2-135M-Instruct --encoder sentence-transformers/all-MiniLM-L6-v2";
    let output = afsmc_in(root(), arguments, "");
    assert_eq!(output.status, 0, "{}", output.err);
    let answers: Vec<_> = output.json().into_iter().filter(|record| record["input"]["answer"] == "topic").collect();
    assert_eq!(answers.len(), read("examples/inbox.txt").lines().count());
    assert!(answers.iter().all(|answer| answer["input"]["ms"].is_number() && answer["ops"][0]["op"] == "forward"));
    assert_eq!([&answers[0]["input"]["choice"], &answers[2]["input"]["choice"]], ["repair", "refund"]);
}
