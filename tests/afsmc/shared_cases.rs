//! Outside test sets, which lie in `../shared/cases` beside the repository.

use crate::support::{Folder, afsmc_in, files, read, root};
use serde_json::Value as Json;
use std::path::Path;

/// Runs a machine on a trace's inputs, and gives each expectation with the last record of its line.
fn follow(machine: &Path, trace: &Path) -> Vec<(Json, Json)> {
    let expected: Vec<Json> = read(trace).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let input: String = expected.iter().filter_map(|line| Some(format!("{}\n", line.get("in")?))).collect();
    let arguments =
        format!("run {} --clock virtual --model none --format json", machine.file_name().unwrap().display());
    let output = afsmc_in(machine.parent().unwrap(), &arguments, &input);
    assert_eq!(output.status, 0, "{trace:?}: {}", output.err);
    let (records, first_line) = (output.json(), u64::from(expected[0].get("in").is_some()));
    let last_by = |line: u64| records.iter().rfind(|record| record["line"].as_u64() <= Some(line)).unwrap().clone();
    expected.into_iter().zip((first_line..).map(last_by)).collect()
}

#[test]
#[ignore = "needs ../shared/cases"]
fn the_robot_reproduces_every_trace() {
    let traces = files("../shared/cases/robot", "jsonl");
    assert_eq!(traces.len(), 12);
    for trace in traces {
        for (expected, record) in follow(&root().join("examples/robot.afsm"), &trace) {
            let found = [&record["states"][0], &record["values"]["action"], &record["values"]["scale"]];
            assert_eq!(found, [&expected["mode"], &expected["action"], &expected["scale"]], "{trace:?}: {record}");
        }
    }
}

fn assert_states(machine: &Path, trace: &Path) {
    let sorted = |record: &Json| {
        record["states"].as_array().unwrap().iter().map(Json::to_string).collect::<std::collections::BTreeSet<_>>()
    };
    for (expected, record) in follow(machine, trace) {
        assert_eq!(sorted(&record), sorted(&expected), "{trace:?}: {record}");
    }
}

#[test]
#[ignore = "needs ../shared/cases"]
fn every_scxml_case_passes() {
    for machine in files("../shared/cases/scxml", "afsm") {
        assert_states(&machine, &machine.with_extension("jsonl"));
    }
}

#[test]
#[ignore = "needs ../shared/cases"]
fn every_scxml_source_imports_and_passes_its_case() {
    let folder = Folder::with(&[]);
    for source in files("../shared/cases/scxml-sources", "scxml") {
        let name = source.file_name().unwrap();
        let imported = afsmc_in(source.parent().unwrap(), &format!("import {}", name.display()), "");
        assert_eq!(imported.status, 0, "{}", imported.err);
        folder.write("imported.afsm", imported.out);
        let trace = root().join("../shared/cases/scxml").join(name).with_extension("jsonl");
        assert_states(&folder.0.path().join("imported.afsm"), &trace);
    }
}

#[test]
#[ignore = "needs ../shared/cases"]
fn the_routing_machines_pass_check() {
    for task in ["assistant", "banking", "gate"] {
        let output = afsmc_in(root(), &format!("check ../shared/cases/probes/{task}/route.afsm --deny-warnings"), "");
        assert_eq!(output.status, 0, "{output:?}");
    }
}
