//! What answers probes: the models that `--model` names, or a Python function.

use crate::definition::Definition;
use crate::errors::{self, Error};
use afsmc_engine::{Device, LoadOptions, Progress};
use afsmc_host::{Content, Model, ModelChoice, ModelFailure, Question};
use afsmc_runtime::json::{Fields, Line};
use afsmc_runtime::{Request, RequestId, Table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Value as Json, json};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A session or a host takes them for its own.
#[pyclass(frozen, module = "afsmc._native")]
pub(crate) struct Models {
    table: Arc<Table>,
    inner: Mutex<afsmc_host::Models>,
}

/// From questions to their answers, each as JSON.
struct Function {
    table: Arc<Table>,
    function: Py<PyAny>,
}

/// `afsmc.Model`.
#[derive(FromPyObject)]
struct Choices {
    specs: Vec<String>,
    encoders: Option<Vec<String>>,
    device: String,
    threads: Option<NonZeroUsize>,
    seed: u64,
    timeout: Duration,
}

#[pymethods]
impl Models {
    /// `notify` is told of what takes long.
    #[staticmethod]
    fn load(py: Python<'_>, definition: &Definition, choices: Choices, notify: Py<PyAny>) -> PyResult<Self> {
        let Choices { specs, encoders, device, threads, seed, timeout } = choices;
        let specs: Result<Vec<ModelChoice>, _> = specs.iter().map(|spec| spec.parse()).collect();
        let specs = specs.map_err(PyValueError::new_err)?;
        let device = match device.as_str() {
            "auto" => Device::Auto,
            "cpu" => Device::Cpu,
            "gpu" => Device::Gpu,
            _ => return Err(PyValueError::new_err("`device` must be \"auto\", \"cpu\" or \"gpu\"")),
        };
        let mut options = LoadOptions { device, threads, encoders, ..LoadOptions::default() };
        options.server.timeout = timeout;
        let notify = &notify;
        let hear = |name: &str| {
            let mut notice = Some(format!("Downloading {name}"));
            move |progress| {
                if let Some(notice) = notice.take_if(|_| matches!(progress, Progress::Downloading { .. })) {
                    Python::attach(|py| drop(notify.call1(py, (notice,))));
                }
            }
        };
        let table = definition.table();
        let loaded = py.detach(|| afsmc_host::Models::load(table, &specs, &options, hear));
        let mut models = loaded.map_err(errors::of_failure)?;
        models.set_seed(seed);
        Ok(Self { table: table.clone(), inner: Mutex::new(models) })
    }

    #[staticmethod]
    fn of_function(definition: &Definition, function: Py<PyAny>) -> Self {
        let table = definition.table();
        let models = afsmc_host::Models::one(table, Function { table: table.clone(), function });
        Self { table: table.clone(), inner: Mutex::new(models) }
    }

    /// Answers a question of `Session.questions`, which may be another process's, with an input line.
    fn ask(&self, py: Python<'_>, id: u64, probe: &str, args: &str) -> PyResult<String> {
        py.detach(|| {
            let table = &self.table;
            let (probe, declared) = (table.probes.entries().find(|(_, declared)| declared.signature.name == probe))
                .ok_or_else(|| Error::new_err(format!("the machine has no probe `{probe}` any more")))?;
            let args: Fields = serde_json::from_str(args).map_err(|flaw| Error::new_err(flaw.to_string()))?;
            let args = args.read(table, &declared.signature).map_err(Error::new_err)?;
            let (answer, _) = self.lock().ask(table, &Request { id: RequestId(id), probe, args, line: 0 });
            Ok(Line::Answer { probe, state: None, answer }.to_json(table))
        })
    }
}

impl Models {
    fn lock(&self) -> MutexGuard<'_, afsmc_host::Models> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn take(models: Option<&Self>) -> afsmc_host::Models {
        models.map(|models| std::mem::take(&mut *models.lock())).unwrap_or_default()
    }
}

impl Model for Function {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        self.answer_all(&[*question]).remove(0)
    }

    fn answer_all(&mut self, questions: &[Question<'_>]) -> Vec<Result<Content, ModelFailure>> {
        let asked = Vec::from_iter(questions.iter().map(describe));
        let call = |py: Python<'_>| {
            let answers = self.function.call1(py, (asked,)).and_then(|answers| answers.extract::<Vec<String>>(py));
            answers.map_err(|failure| failure.to_string())
        };
        let answers = Python::try_attach(call).unwrap_or_else(|| Err("Python has ended".into()));
        let read = |(place, question)| {
            let answer: &String = answers.as_ref().map_err(String::clone)?.get(place).ok_or("there is no answer")?;
            self.read(question, answer)
        };
        questions.iter().enumerate().map(read).map(|content| content.map_err(ModelFailure::Question)).collect()
    }
}

impl Function {
    /// An answer is the fields of an `answer` line, a pair of a choice or a value and its confidence, or a text.
    fn read(&self, Question { probe, .. }: &Question<'_>, answer: &str) -> Result<Content, String> {
        let field = if probe.signature.result.is_some() { "value" } else { "choice" };
        let mut line = match serde_json::from_str(answer).map_err(|flaw| flaw.to_string())? {
            Json::Array(pair) if pair.len() == 2 => json!({field: pair[0], "confidence": pair[1]}),
            Json::String(text) if probe.max_tokens.is_some() => json!({"text": text}),
            fields @ Json::Object(_) => fields,
            other => json!({field: other}),
        };
        line["answer"] = probe.signature.name.as_str().into();
        content_of(&self.table, &line.to_string())
    }
}

pub(crate) fn content_of(table: &Table, line: &str) -> Result<Content, String> {
    match Line::parse(table, line)? {
        Line::Answer { answer, .. } => Ok(answer.content),
        _ => Err("that is no answer".into()),
    }
}

/// The fields of `afsmc.Question`.
fn describe(Question { probe, args, seed, .. }: &Question<'_>) -> String {
    let args = probe.signature.fields.iter().zip(*args).map(|(field, arg)| (field.name.clone(), json!(arg)));
    let choices = probe.choices.iter().map(|choice| (choice.name.clone(), json!(choice.meaning)));
    let fields = (&probe.signature.name, &probe.ask, Fields(args.collect()), Fields(choices.collect()), seed);
    serde_json::to_string(&fields).unwrap_or_default()
}
