//! How often the default models are right on the public tasks, through `afsmc run`.

use crate::support::{Folder, afsmc_in, read, root};
use serde_json::{Value as Json, json};

const CASES: &str = "../shared/cases";

fn rows(path: &str) -> Vec<Json> {
    read(path).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each test's label, with the record of its answer.
struct Answers(Vec<(Json, Json)>);

impl Answers {
    fn to(task: &str, tests: &[Json]) -> Self {
        let line = |test: &Json| format!("{}\n", json!({"event": "message", "body": test["message"]}));
        let arguments = format!("run {task}/route.afsm --clock virtual --format json");
        let answers = afsmc_in(root(), &arguments, &tests.iter().map(line).collect::<String>()).answers();
        assert_eq!(answers.len(), tests.len());
        Self(tests.iter().map(|test| test["label"].clone()).zip(answers).collect())
    }

    fn of(task: &str) -> Self {
        Self::to(task, &rows(&format!("{task}/test.jsonl")))
    }

    fn share(&self, holds: impl Fn(&Json, &Json) -> bool) -> f64 {
        self.0.iter().filter(|(label, record)| holds(label, record)).count() as f64 / self.0.len() as f64
    }

    /// The shares that are right, that are accepted, and of those that are right.
    fn figures(&self) -> [f64; 3] {
        let accepted = self.share(|_, record| record["fallback"].is_null());
        let both = self.share(|label, record| record["fallback"].is_null() && record["input"]["choice"] == *label);
        [self.share(|label, record| record["input"]["choice"] == *label), accepted, both / accepted]
    }

    #[track_caller]
    fn assert_at_least(&self, least: [f64; 3]) {
        assert!(self.figures().iter().zip(least).all(|(&found, least)| found >= least), "{:?}", self.figures());
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_published_splits_are_answered_as_well_as_the_docs_say() {
    Answers::of(&format!("{CASES}/intents/banking77")).assert_at_least([0.88, 0.65, 0.95]);
    Answers::of(&format!("{CASES}/intents/hwu64")).assert_at_least([0.855, 0.55, 0.95]);
    let bot = Answers::of(&format!("{CASES}/intents/sofmattress"));
    let with_none = |tenths: u8| {
        bot.share(|label, record| {
            let input = &record["input"];
            let is_sure = input["unlike"].is_null() && input["confidence"].as_f64() >= Some(f64::from(tenths) / 10.0);
            *label == if is_sure { input["choice"].clone() } else { Json::Null }
        })
    };
    assert!((1..10).map(with_none).any(|share| share >= 0.735) && bot.figures()[2] >= 0.8);
}

#[test]
#[ignore = "needs ../shared"]
fn public_tasks_are_answered_rightly_and_strays_are_refused() {
    for task in ["assistant", "banking", "gate"].map(|task| format!("{CASES}/probes/{task}")) {
        let answers = Answers::of(&task);
        answers.assert_at_least([0.96, 0.85, 0.98]);
        assert!(answers.share(|_, record| record["input"]["reading"] == "encoder") > 0.5);
    }
    for task in ["assistant", "banking"].map(|task| format!("{CASES}/probes/{task}")) {
        assert!(Answers::to(&task, &rows(&format!("{CASES}/probes/out_of_scope.jsonl"))).figures()[1] <= 0.05);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn real_messages_are_accepted_and_those_with_two_requests_are_not() {
    let task = format!("{CASES}/probes/banking");
    let tests = rows(&format!("{task}/test.jsonl"));
    let within = |form: &str| {
        let message = |(place, test): (usize, &Json)| {
            let other = tests.iter().cycle().skip(place * 7).find(|other| other["label"] != test["label"]).unwrap();
            let [own, other] = [test, other].map(|test| test["message"].as_str().unwrap());
            json!({"message": form.replace("OWN", own).replace("OTHER", other), "label": test["label"]})
        };
        Answers::to(&task, &Vec::from_iter(tests.iter().enumerate().map(message)))
    };
    for form in [
        "Hello, OWN Thanks, Alex",
        "Good morning,\n\nI have been with you since I moved here. OWN\n\nPlease get back to me soon.\n\nKind regards,\nAlex Ray\nRay & Sons",
        "OWN\n\nOn Tue, 4 Mar 2025, Alex wrote:\n> OTHER",
    ] {
        within(form).assert_at_least([0.96, 0.9, 0.98]);
    }
    for form in ["OWN Also, OTHER", "OWN and OTHER"] {
        assert!(within(form).figures()[1] <= 0.15, "{form}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn intents_amounts_and_names_are_found() {
    let files = |name: &str| ["examples", "test"].map(|part| format!("{CASES}/values/{name}-{part}.jsonl"));
    let labels = files("wishes")
        .iter()
        .flat_map(|file| rows(file))
        .flat_map(|row| row["label"].as_array().unwrap().clone())
        .collect::<Vec<_>>();
    let labels = std::collections::BTreeSet::from_iter(labels.iter().filter_map(Json::as_str));
    for (name, ty, least) in [("wishes", "list<Wish>", 0.9), ("amount", "float", 0.97), ("name", "text", 0.75)] {
        let source = format!(
            "machine m\nenum Wish {{ {} }}\nprobe found(message: text) -> {ty} {{ ask \"?\"; examples \"e.jsonl\" }}
             state asking {{ decide found(\"\") {{ else -> over }} }}\nfinal over",
            Vec::from_iter(labels.iter().copied()).join(", ")
        );
        let [examples, tests] = files(name).map(read);
        let folder = Folder::with(&[("m.afsm", &source), ("e.jsonl", &examples), ("t.jsonl", &tests)]);
        let output = folder.afsmc(&format!("eval m.afsm --data t.jsonl --fail-under {least}"), "");
        assert_eq!(output.status, 0, "{name}: {}", output.err);
    }
}

#[test]
#[ignore = "needs the default model"]
fn negation_is_read_deeply() {
    let answers = Answers::of("bench/tasks/negation");
    answers.assert_at_least([0.9, 0.1, 0.93]);
    assert_eq!(answers.share(|_, record| record["input"]["reading"] == "deep"), 1.0);
}
