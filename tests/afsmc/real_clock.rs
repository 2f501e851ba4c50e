//! Runs with a model on both clocks. The model here is a closure that answers when the test lets it.

use crate::support::column;
use afsmc_host::{Clock, Definition, HostError, ModelFailure, Models, Record, Run, Sink};

use serde_json::{Value as Json, json};
use std::sync::mpsc;

const SLOW: &str = r#"machine m
    event ask(body: text), stop
    var body = ""
    probe p(body: text) { ask "?"; choice yes "yes"; choice no "no" }
    state idle { on ask -> asking { body = ask.body } }
    state asking {
      decide p(body) { yes -> idle; else -> idle }
      after 5ms { }
      on stop -> idle
      defer ask
    }"#;

/// Keeps the records, and tells the model of each one's trigger.
struct Records(Vec<Json>, mpsc::Sender<Json>);

impl Sink for Records {
    fn record(&mut self, record: &Record<'_>) -> std::io::Result<()> {
        let record = serde_json::to_value(record)?;
        let _ = self.1.send(record["transitions"][0]["on"].clone());
        self.0.push(record);
        Ok(())
    }
}

/// Runs with a model that answers each question only after the machine has taken this trigger.
fn run(clock: Clock, input: &'static str, awaited: Option<&'static str>) -> (Vec<Json>, Result<(), HostError>) {
    let (definition, (sender, triggers)) = (Definition::compile(SLOW, &[]).unwrap(), mpsc::channel());
    let models = Models::from_fn(definition.table(), move |question| {
        awaited.into_iter().for_each(|awaited| assert!(triggers.iter().any(|trigger: Json| trigger == awaited)));
        match question.args[0].as_str() {
            "slow" => {
                std::thread::sleep(std::time::Duration::from_millis(60));
                Ok(question.choose("yes", 0.9))
            }
            "too long" => Err(ModelFailure::Question("too long".into())),
            "fatal" => Err(ModelFailure::Lasting(HostError::ModelStopped)),
            choice => Ok(question.choose(choice, 0.9)),
        }
    });
    let mut records = Records(Vec::new(), sender);
    let (_, outcome) = Run::new(&definition, clock, None).unwrap().execute(models, input.as_bytes(), &mut records);
    (records.0, outcome)
}

fn triggers(records: &[Json]) -> Json {
    records[1..].iter().map(|record| record["transitions"][0].get("on").unwrap_or(&record["outcome"]).clone()).collect()
}

#[test]
fn timers_go_on_while_the_model_works_and_the_end_waits_for_it() {
    let (records, _) = run(Clock::Real, "send ask(\"yes\")\n", Some("after"));
    assert_eq!(triggers(&records), json!(["ask", "after", "p.yes"]));
    let time = |step: usize| records[step]["time"].as_f64().unwrap();
    assert!((time(2) - time(1) - 0.005).abs() < 1e-9, "a timer fires at its own time");
}

#[test]
fn an_answer_comes_at_its_own_time() {
    let (records, _) = run(Clock::Real, "send ask(\"slow\")\n", None);
    assert!(
        records.last().unwrap()["time"].as_f64().unwrap() >= records[1]["time"].as_f64().unwrap() + 0.06,
        "{records:?}"
    );
}

#[test]
fn events_go_on_while_the_model_works_and_its_late_answer_is_stale() {
    let (mut records, _) = run(Clock::Real, "send ask(\"yes\")\nsend stop\n", Some("stop"));
    records.retain(|record| record["input"].get("timer").is_none());
    assert_eq!(triggers(&records), json!(["ask", "stop", "refused"]));
    assert!(records[3]["reason"].as_str().unwrap().contains("stale"));
}

#[test]
fn on_the_virtual_clock_the_model_answers_before_the_next_line() {
    let (records, outcome) = run(Clock::Virtual, "send ask(\"yes\")\nsend ask(\"too long\")\nanswer p yes 1\n", None);
    assert_eq!((triggers(&records), outcome.is_ok()), (json!(["ask", "p.yes", "ask", "p.else", "refused"]), true));
    assert_eq!((column(&records, "line"), &records[4]["fallback"]), (json!([0, 1, 1, 2, 2, 3]), &json!("error")));
}

#[test]
fn a_model_that_cannot_go_on_takes_else_and_ends_the_run() {
    for clock in [Clock::Virtual, Clock::Real] {
        let (records, outcome) = run(clock, "send ask(\"fatal\")\n", None);
        assert!(outcome.is_err() && records.last().unwrap()["fallback"] == "error");
    }
}
