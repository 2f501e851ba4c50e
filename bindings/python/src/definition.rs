//! A compiled machine, and its proof.

use crate::errors::{self, CompileError, Error, InvalidInput, array};
use afsmc_compiler::{Compilation, Diagnostic, NoFiles, Setting, Sources, render};
use afsmc_host::{HostError, MAX_KEY_BYTES, Opened};
use afsmc_prover::Options;
use afsmc_runtime::Table;
use afsmc_runtime::json::{Fields, Line};
use pyo3::prelude::*;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[pyclass(frozen, module = "afsmc._native")]
pub(crate) struct Definition {
    pub(crate) inner: afsmc_host::Definition,
    /// A built table has none.
    source: Option<Compilation>,
}

/// Whether it has passed, the findings as `check` draws them, the same as JSON, and the verdicts as JSON.
type Report = (bool, String, String, String);

#[pymethods]
impl Definition {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, params: Vec<(String, String)>) -> PyResult<Self> {
        py.detach(|| {
            let settings = settings(&params);
            match afsmc_host::open(&path, &settings).map_err(errors::of_failure)? {
                Opened::Source(source) => {
                    Self::of(source, || afsmc_host::Definition::open_showing(&path, &settings, |_| {}))
                }
                built => afsmc_host::Definition::of(built).map(Self::from).map_err(errors::of_failure),
            }
        })
    }

    #[staticmethod]
    fn compile(py: Python<'_>, text: &str, params: Vec<(String, String)>) -> PyResult<Self> {
        py.detach(|| {
            let source =
                afsmc_compiler::compile(Path::new("source"), text.as_bytes(), &settings(&params), &mut NoFiles);
            let params = Vec::from_iter(params.iter().map(|(name, value)| (name.as_str(), value.as_str())));
            Self::of(source, || afsmc_host::Definition::compile(text, &params))
        })
    }

    #[staticmethod]
    fn from_built(py: Python<'_>, text: &str) -> PyResult<Self> {
        let table =
            py.detach(|| Table::from_built(text.as_bytes())).map_err(|flaw| Error::new_err(flaw.to_string()))?;
        afsmc_host::Definition::of(Opened::Built(Arc::new(table))).map(Self::from).map_err(errors::of_failure)
    }

    fn to_built(&self) -> PyResult<String> {
        self.table().to_built().map_err(|flaw| Error::new_err(flaw.to_string()))
    }

    #[getter]
    fn name(&self) -> &str {
        self.table().name()
    }

    #[getter]
    fn uses_std(&self) -> bool {
        self.table().uses_std
    }

    /// Each op's fields, and whether it gives a value.
    #[getter]
    fn ops(&self) -> BTreeMap<&str, (Vec<&str>, bool)> {
        let ops = self.table().ops.iter().map(|op| {
            (op.name.as_str(), (op.fields.iter().map(|field| field.name.as_str()).collect(), op.result.is_some()))
        });
        ops.collect()
    }

    fn listing(&self) -> String {
        self.inner.snapshot()
    }

    /// Whether a line for a run on the real clock is an event, and what is wrong with it.
    fn read(&self, key: &str, line: &str) -> PyResult<(bool, Option<String>)> {
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(InvalidInput::new_err(format!("a key has from 1 to {MAX_KEY_BYTES} bytes")));
        }
        match Line::parse(self.table(), line) {
            Ok(Line::Wait(_)) => Err(InvalidInput::new_err("a run on the real clock takes no `wait`")),
            Ok(line) => Ok((matches!(line, Line::Event(..)), None)),
            Err(flaw) => Ok((false, Some(flaw))),
        }
    }

    fn check(&self, py: Python<'_>, max_states: Option<usize>) -> PyResult<Report> {
        let (interrupt, mut signal) = (AtomicBool::new(false), Ok(()));
        let report = py.detach(|| {
            let mut options = Options { interrupt: Some(&interrupt), ..Options::default() };
            options.max_states = max_states.unwrap_or(options.max_states);
            self.prove(&options, &mut || {
                if signal.is_ok() {
                    signal = Python::attach(|py| py.check_signals());
                    interrupt.store(signal.is_err(), Ordering::Relaxed);
                }
            })
        });
        signal.map(|()| report)
    }
}

impl Definition {
    /// The host's definition keeps its source to itself, so it compiles that again.
    fn of(source: Compilation, define: impl FnOnce() -> Result<afsmc_host::Definition, HostError>) -> PyResult<Self> {
        let Some(program) = &source.program else {
            return Err(CompileError::new_err(draw(&source.diagnostics, &source.sources)));
        };
        let inner = define().map_err(errors::of_failure)?;
        if inner.table().to_built().ok() != program.table.to_built().ok() {
            return Err(Error::new_err("the source changed while it was being opened"));
        }
        Ok(Self { inner, source: Some(source) })
    }

    pub(crate) fn table(&self) -> &Arc<Table> {
        self.inner.table()
    }

    fn prove(&self, options: &Options<'_>, progress: &mut dyn FnMut()) -> Report {
        let (has_passed, (text, findings), proof) = match &self.source {
            Some(Compilation { program: Some(program), diagnostics, sources }) => {
                let checked = program.prove_with(options, &mut |_| progress());
                let mut found = [diagnostics.clone(), checked.diagnostics].concat();
                found.sort_by_key(|diagnostic| diagnostic.span.start);
                (!found.iter().any(Diagnostic::is_error), draw(&found, sources), checked.proof)
            }
            _ => {
                let proof = afsmc_prover::prove(self.table(), options, &mut |_| progress());
                let failures = Vec::from_iter(proof.failures(self.table()).into_iter().map(|failure| failure.text));
                let text = failures.iter().map(|text| format!("error: {text}\n")).collect();
                let findings = failures.iter().map(|text| json!({"severity": "error", "message": text}));
                (failures.is_empty(), (text, serde_json::Value::from_iter(findings).to_string()), proof)
            }
        };
        let verdicts = proof
            .verdicts
            .iter()
            .map(|(id, verdict)| (self.table().properties[*id].name.clone(), verdict.name().into()));
        (has_passed, text, findings, serde_json::to_string(&Fields(verdicts.collect())).unwrap_or_default())
    }
}

impl From<afsmc_host::Definition> for Definition {
    fn from(inner: afsmc_host::Definition) -> Self {
        Self { inner, source: None }
    }
}

/// For people, and as JSON.
fn draw(found: &[Diagnostic], sources: &Sources) -> (String, String) {
    let json = Vec::from_iter(found.iter().map(|diagnostic| render::json(diagnostic, sources)));
    (found.iter().map(|diagnostic| render::human(diagnostic, sources, false)).collect(), array(&json))
}

fn settings(params: &[(String, String)]) -> Vec<Setting> {
    params.iter().map(|(name, value)| Setting { name: name.clone(), value: value.clone() }).collect()
}
