//! Every example is free of warnings, has properties and tests that take all its transitions, and has a snapshot.

use crate::support::{Folder, afsmc_in, files, read, root, table};
use afsmc_compiler::listing::table_text;

#[test]
fn every_example_is_proved_tested_and_as_its_snapshot() {
    for path in files("examples", "afsm") {
        let name = format!("examples/{}", path.file_name().unwrap().display());
        let check = afsmc_in(root(), &format!("check {name} --deny-warnings"), "");
        assert!(check.status == 0 && check.out.contains("✓ invariant"), "{check:?}");
        let test = afsmc_in(root(), &format!("test {name}"), "");
        assert!(
            test.status == 0 && !test.out.contains("untaken") && test.out.contains("the table against"),
            "{}",
            test.out
        );
    }
}

#[test]
fn comments_and_layout_do_not_change_the_table() {
    let source = read("examples/robot.afsm");
    let code = source.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    let rewritten: String =
        code.map(|line| format!("\t{}  // a comment\n\n", line.replace(" -> ", "->").replace(", ", " ,  "))).collect();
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
    let arguments = "run examples/triage.afsm --text message --input examples/inbox.txt --format json --model HuggingFaceTB/SmolLM2-135M-Instruct";
    let output = afsmc_in(root(), arguments, "");
    assert_eq!(output.status, 0, "{}", output.err);
    let answers: Vec<_> = output.json().into_iter().filter(|record| record["input"]["answer"] == "topic").collect();
    assert_eq!(answers.len(), read("examples/inbox.txt").lines().count());
    assert!(answers.iter().all(|answer| answer["input"]["ms"].is_number() && answer["ops"][0]["op"] == "forward"));
    assert_eq!([&answers[0]["input"]["choice"], &answers[2]["input"]["choice"]], ["repair", "refund"]);
}
