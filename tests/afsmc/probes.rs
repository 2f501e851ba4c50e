//! Probes with examples, and `afsmc eval`, on real models.

use crate::support::{Folder, read, root};
use serde_json::{Value as Json, json};

const SMALL: &str = "--model HuggingFaceTB/SmolLM2-135M-Instruct --encoder sentence-transformers/all-MiniLM-L6-v2";

fn triage(files: &[(&str, &str)]) -> Folder {
    Folder::with(&[&[("m.afsm", read("examples/triage.afsm").as_str())], files].concat())
}

#[test]
fn a_fitted_answer_names_its_reading_and_replays() {
    let folder = triage(&[]);
    let message = json!({"event": "message", "body": "My chain snapped"});
    let run = |model, input: String| folder.afsmc(&format!("run m.afsm --clock virtual --format json {model}"), &input);
    let live = run(SMALL, message.to_string()).answers();
    assert_eq!([&live[0]["input"]["choice"], &live[0]["input"]["reading"]], ["repair", "encoder"]);
    assert_eq!(run("--model none", format!("{message}\n{}", live[0]["input"])).answers()[0]["input"], live[0]["input"]);
}

#[test]
fn too_long_a_text_takes_else_and_the_next_is_answered() {
    let lines = format!("{}\nMy chain snapped", "My chain snapped. ".repeat(3000));
    let answers = triage(&[])
        .afsmc(&format!("run m.afsm --text message --clock virtual --format json {SMALL}"), &lines)
        .answers();
    assert_eq!([&answers[0]["fallback"], &answers[1]["input"]["choice"]], ["error", "repair"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_model_that_waits_for_input_uses_no_cpu() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let mut command = crate::support::command(root(), "probe --device cpu --model HuggingFaceTB/SmolLM2-135M-Instruct");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "{}", json!({"prompt": "One, two,", "max_tokens": 2})).unwrap();
    let reply = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(reply.contains("three"), "{reply}");
    // Each thread's state and its counts of switches. Two looks that agree on sleep show that none ran in between.
    let look = || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        let threads = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
        let statuses: String = threads.map(|thread| read(thread.unwrap().path().join("status"))).collect();
        statuses.lines().filter(|line| line.starts_with("State:") || line.contains("ctxt")).collect::<String>()
    };
    assert!((0..20).map(|_| [look(), look()]).any(|[one, other]| one == other && !one.contains("running")));
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn eval_counts_a_spreadsheet_and_draws_it() {
    let data = "\u{feff}Label;Message\r\nrepair;My chain snapped\r\nRefund;Please refund my money\r\n\
                refund;The wheel is bent, please fix it\r\n;Integrate x squared from zero to pi\r\n";
    let folder = triage(&[("data.csv", data)]);
    let eval = |options| folder.afsmc(&format!("eval m.afsm --probe topic --data data.csv {SMALL} {options}"), "");
    let report = &eval("--format json --plot plot.svg").json()[0];
    assert_eq!([&report["examples"], &report["out_of_scope"], &report["unlike"]], [4, 1, 1]);
    assert_eq!([&report["confusion"][0], &report["confusion"][2]], [&json!([1, 0, 0, 0, 0]), &json!([1, 0, 1, 0, 0])]);
    assert_eq!([&report["accuracy"], &report["thresholds"][0]["right"]], [2.0 / 3.0; 2]);
    assert_eq!(report["thresholds"][0]["accepted"], 0.75);
    assert_eq!(report["mistakes"][0]["args"][0], "The wheel is bent, please fix it");
    assert_eq!(report["advice"], json!({"precision": 0.95, "threshold": null, "answers_needed": 59}));
    let plot = std::fs::read_to_string(folder.0.path().join("plot.svg")).unwrap();
    assert!(plot.starts_with("<svg") && plot.contains("<circle") && !plot.contains("NaN"));
    let text = eval("--precision 0.1").out;
    assert!(text.contains("accuracy  66.7%") && text.contains("For 10.0% right, use >= 0."), "{text}");
}

#[test]
fn eval_without_data_cross_validates() {
    let report = &triage(&[]).afsmc(&format!("eval m.afsm --format json {SMALL}"), "").json()[0];
    assert_eq!([&report["folds"], &report["seen"]], [5, 0]);
    assert!(report["accuracy"].as_f64() >= Some(0.8), "{report}");
}

#[test]
fn eval_names_what_is_wrong_before_it_loads_a_model() {
    let folder = triage(&[("data.jsonl", "\n{\"message\": \"hi\", \"label\": \"repairs\"}")]);
    for (options, status, told) in [
        ("--data data.jsonl", 1, "data.jsonl:2"),
        ("--data absent.csv", 2, "absent.csv"),
        ("--probe tonic", 2, "the probes with choices or values are: topic"),
        ("--precision 98", 2, "such as 0.98"),
        ("--model none", 2, "without a model"),
    ] {
        let output = folder.afsmc(&format!("eval m.afsm --model ./no-such-model {options}"), "");
        assert!(output.status == status && output.err.contains(told), "{output:?}");
    }
}

#[test]
fn values_are_found_measured_and_written_out_as_examples() {
    let source = r#"machine m
        enum Wish { track, refund, cancel }
        event message(body: text)
        var last = ""
        pub var shelf = 0
        probe place(message: text) -> 1..=200 { ask "Which shelf?" }
        probe wishes(message: text) -> list<Wish> { ask "What is wanted?"; examples "wishes.csv" }
        state idle { on message -> placing { last = message.body } }
        state placing { decide place(last) { value(n) -> wishing { shelf = n }; else -> wishing }; defer message }
        state wishing { decide wishes(last) { else -> idle }; defer message }"#;
    let wishes = "message,label\nWhere is my parcel?,track\nHas it shipped yet?,track\nI want my money back,refund\n\
                  Please refund me,refund\nCancel my order,cancel\nI no longer want it; cancel,cancel\n";
    let data = "message,label\nshelf twelve,12\nshelf 3 or 4,4\ngo home,\nat 9 sharp,\n";
    let folder = Folder::with(&[("m.afsm", source), ("wishes.csv", wishes), ("data.csv", data)]);
    let run = format!("run m.afsm --text message --clock virtual --format json --store s {SMALL}");
    let answers = folder.afsmc(&run, "Go to shelf twelve\nCancel the order and give me a refund").answers();
    assert_eq!([&answers[0]["values"]["shelf"], &answers[2]["fallback"]], [&json!(12), &json!("unsure")]);
    assert_eq!(
        [&answers[2]["input"]["value"], &answers[3]["input"]["value"]],
        [&Json::Null, &json!(["refund", "cancel"])]
    );
    assert_eq!(folder.afsmc("log s --examples place", "").json()[1]["label"], 12);

    let eval = |options| folder.afsmc(&format!("eval m.afsm {SMALL} {options}"), "");
    let report = &eval("--probe place --data data.csv --format json").json()[0];
    assert_eq!([&report["accuracy"], &report["f1"], &report["thresholds"][80]["right"]], [0.5, 0.4, 0.5]);
    assert_eq!(
        report["mistakes"][1],
        json!({"args": ["shelf 3 or 4"], "label": "4", "choice": "3", "confidence": 0.45})
    );
    let folded = eval("--probe wishes --plot plot.svg");
    assert!(folded.status == 0 && folded.out.contains("  F1  "), "{folded:?}");
}

#[test]
fn a_stores_texts_become_examples_and_eval_shows_what_they_changed() {
    let source = read("examples/triage.afsm");
    let folder = triage(&[]);
    let lines = "My chain snapped\nIntegrate x squared from zero to pi\nPlease refund my order\nMy chain snapped\nDo you rent out tandems?";
    folder.afsmc(&format!("run m.afsm --text message --clock virtual --store s {SMALL}"), lines);
    let written = folder.afsmc("log s --examples topic", "");
    let (rows, texts) =
        (written.json(), ["Integrate x squared from zero to pi", "Do you rent out tandems?", "My chain snapped"]);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row["message"].clone())), texts, "once each, and no example");
    assert_eq!([&rows[0]["label"], &rows[2]["label"]], [&Json::Null, &json!("repair")]);
    assert!(folder.afsmc("log s --examples tonic", "").err.contains("are: topic"));

    let corrected = written.out.replace("\"label\":null", "\"label\":\"refund\"").replace("\"other\"", "\"refund\"");
    folder.write("seen.jsonl", corrected);
    let eval = |options| folder.afsmc(&format!("eval m.afsm --data seen.jsonl {SMALL} {options}"), "");
    let before = eval("--format json --fail-under 0.9");
    assert!(before.status == 1 && before.err.contains("at least 0.9"), "{before:?}");
    folder.write("before.json", before.out);
    folder.write("m.afsm", source.replacen("  choice repair", "  examples \"seen.jsonl\"\n  choice repair", 1));
    let after = eval("--format json --compare before.json --fail-under 0.9");
    let change = &after.json()[0]["compared"]["changes"][0];
    assert!(after.status == 0 && change["after"] == 1.0 && change["before"].as_f64() < Some(0.5), "{after:?}");
    assert!(eval("--compare before.json").out.contains("choice refund"));
    assert!(eval("--compare m.afsm").err.contains("is no report"));
}
