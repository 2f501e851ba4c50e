//! `/metrics`, in Prometheus's text format. Labels are the machine's own names, and never a key or a text.

use super::context::Context;
use crate::failure::Failure;
use afsmc_host::{Fallback, StoreReader};
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use std::sync::{Arc, PoisonError};

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// A counter's name ends in `_total`.
    fn family(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.0 += &format!("# HELP afsmc_{name} {help}\n# TYPE afsmc_{name} {kind}\n");
        self.0.extend(samples.into_iter().map(|(labels, value)| format!("afsmc_{name}{labels} {value}\n")));
    }

    fn single(&mut self, name: &str, help: &str, value: f64) {
        self.family(name, help, [(String::new(), value)]);
    }
}

pub(super) async fn get(State(context): State<Arc<Context>>) -> Result<impl IntoResponse, Failure> {
    let runs = context.read(|host| host.read(StoreReader::run_count)).await;
    let (metrics, table, mut text) = (context.host.metrics(), context.host.table(), Exposition::default());
    let summary = &metrics.summary;
    // A store that cannot be read must not take the other figures with it.
    text.family("runs", "Runs in the store.", runs.map(|runs| (String::new(), runs as f64)));
    text.single("resident_runs", "Runs in memory.", metrics.resident_runs as f64);
    text.single("queued_requests", "Inputs that wait their turn.", metrics.queued_requests as f64);
    text.single("steps_total", "Records written.", summary.steps as f64);
    text.single("refused_total", "Inputs and raised events that nothing took.", summary.refused as f64);
    text.single("deferred_total", "Times that an input was deferred.", summary.deferred as f64);
    text.single("invalid_total", "Invalid inputs that reached a run.", summary.invalid as f64);
    text.single("faults_total", "Steps that were undone.", summary.faults as f64);
    text.single("unheard_errors_total", "Ops that failed with no handler for error.", summary.unheard_errors as f64);
    text.single("commits_total", "Commits, each with one sync.", metrics.commits as f64);
    text.single("commit_seconds_total", "Time spent on commits.", metrics.commit_seconds);
    text.single("store_failures_total", "Times that the store could not be written.", metrics.store_failures as f64);
    text.single("model_failures_total", "Times that a model could not go on.", metrics.model_failures as f64);

    let probes = || summary.probes.entries().map(|(id, counts)| (&table.probes[id].signature.name, counts));
    let answers = probes().flat_map(|(probe, counts)| {
        let results = [("accepted", counts.accepted)]
            .into_iter()
            .chain(Fallback::ALL.map(Fallback::name).into_iter().zip(counts.fallbacks));
        results.map(move |(result, count)| (format!("{{probe={probe:?},result={result:?}}}"), count as f64))
    });
    text.family("answers_total", "Answers, by whether an arm took them or why else did.", answers);
    let seconds = probes().map(|(probe, counts)| (format!("{{probe={probe:?}}}"), counts.total_ms / 1e3));
    text.family("answer_seconds_total", "Time that models took to answer.", seconds);
    let responses = context.responses.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let responses = responses.into_iter().map(|(status, count)| (format!("{{status=\"{status}\"}}"), count as f64));
    text.family("http_responses_total", "Responses to requests that passed the guard.", responses);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.0))
}
