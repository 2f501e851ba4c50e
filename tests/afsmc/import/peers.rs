//! Imported random machines beside XState, and beside the algorithm of the SCXML recommendation.

use crate::support::{root, table};
use afsmc_runtime::{Machine, Record};
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;

/// A machine may differ from its original only in a way that a finding names. These name no difference in a run.
const HARMLESS: [&str; 3] = ["is called", "for any other", "waits in the new region"];

fn compare(dialect: &str) {
    let count: usize = std::env::var("AFSMC_SEEDS").map_or(400, |count| count.parse().unwrap());
    let mut node = std::process::Command::new("node");
    let output = node.arg(root().join("tests/import/random.js")).args([dialect, &count.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let (mut compared, mut steps, mut differing) = (0, 0, Vec::new());
    for line in str::from_utf8(&output.stdout).unwrap().lines() {
        let case: Json = serde_json::from_str(line).unwrap();
        let imported = afsmc_import::import("random", case["file"].as_str().unwrap().as_bytes());
        let source = imported.source.unwrap_or_else(|| panic!("seed {}: {:?}", case["seed"], imported.findings));
        let table = table(&source);
        if imported.findings.iter().all(|finding| HARMLESS.iter().any(|words| finding.message.contains(words))) {
            compared += 1;
            steps += case["steps"].as_array().unwrap().len();
            differing.extend(difference(table, &case["steps"]).map(|how| (source, how, case)));
        }
    }
    if let Some((source, how, case)) = differing.iter().min_by_key(|(source, ..)| source.len()) {
        panic!("{} of {compared} differ. Seed {}:\n{source}\n{how}", differing.len(), case["seed"]);
    }
    println!("{dialect}: {compared} of {count} machines are not said to differ, and agree in {steps} steps");
    assert!(compared > count / 4 && steps > 10 * count, "{compared} machines, {steps} steps");
}

/// The first step after which the states or the ops are not the peer's.
fn difference(table: std::sync::Arc<afsmc_runtime::Table>, steps: &Json) -> Option<String> {
    let records = std::cell::RefCell::new(Vec::<Json>::new());
    let mut keep = |record: &Record<'_>| records.borrow_mut().push(serde_json::to_value(record).unwrap());
    let mut machine = Machine::start(table, &mut keep);
    for (number, step) in (0..).zip(steps.as_array().unwrap()) {
        let line = match step["event"].as_str() {
            Some(event) => json!({"event": event.replace('.', "_")}),
            None => json!({"wait": format!("{}ms", step["wait"].as_u64().unwrap_or(0))}),
        };
        machine.feed(number, &line.to_string(), &mut keep);
        let records = records.take();
        let ops = records.iter().flat_map(|record| record["ops"].as_array().unwrap());
        let ops: Json = ops.map(|op| op["args"].get("label").unwrap_or(&op["op"]).clone()).collect();
        // The importer's own states have other names.
        let names = |states: &Json| -> BTreeSet<String> {
            let names = states.as_array().unwrap().iter().map(|name| name.as_str().unwrap());
            names.filter(|name| name[1..].parse::<u32>().is_ok()).map(Into::into).collect()
        };
        let states = &records.last().unwrap()["states"];
        let is_over = step["done"] == true && *states == json!(["finished"]);
        if ops != step["ops"] || !is_over && names(states) != names(&step["states"]) {
            let before = &steps[number.saturating_sub(1) as usize]["states"];
            return Some(format!("step {number}, from {before}\nthe peer: {step}\nours: {ops} {states}"));
        }
    }
    None
}

#[test]
#[ignore = "needs Node.js, and `npm install --prefix tests`"]
fn imported_machines_agree_with_xstate() {
    compare("xstate");
}

#[test]
#[ignore = "needs Node.js, and `npm install --prefix tests`"]
fn imported_scxml_agrees_with_the_recommendation() {
    compare("scxml");
}
