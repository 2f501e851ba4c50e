//! One run, whose clock moves only when it is told to.

use crate::definition::Definition;
use crate::errors::{self, Error, Fault, InvalidInput, array};
use crate::models::{Models, content_of};
use afsmc_host::{Answering, Content, HostError, Record, Sink, StoredStep};
use afsmc_runtime::Answer;
use afsmc_runtime::json::Fields;
use pyo3::prelude::*;
use std::io;
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

type Inner = afsmc_host::Session<Records>;

/// Whatever moves it gives the records since the last such call, as JSON.
#[pyclass(frozen, module = "afsmc._native")]
pub(crate) struct Session(Mutex<Inner>);

#[pyclass(frozen, module = "afsmc._native")]
pub(crate) struct Op(afsmc_host::Op);

#[derive(Default)]
struct Records(Vec<String>);

#[pymethods]
impl Session {
    /// Its first record is the start's, or says where the snapshot stands.
    #[new]
    fn new(py: Python<'_>, definition: &Definition, models: Option<&Models>, snapshot: Option<&str>) -> PyResult<Self> {
        let (definition, models) = (&definition.inner, Models::take(models));
        let session = py.detach(|| match snapshot {
            Some(snapshot) => Inner::resume(definition, models, snapshot, Records::default()),
            None => Inner::start_with(definition, models, Answering::AtOnce, Records::default()),
        });
        session.map(|session| Self(Mutex::new(session))).map_err(|failure| exception(failure, "[]".into()))
    }

    fn take_records(&self, py: Python<'_>) -> PyResult<String> {
        self.drive(py, |_| Ok(()))
    }

    fn feed(&self, py: Python<'_>, line: &str) -> PyResult<String> {
        self.drive(py, |session| session.feed(line))
    }

    /// Fires the timers that are due by so many microseconds after the start.
    fn catch_up(&self, py: Python<'_>, micros: u64) -> PyResult<String> {
        self.drive(py, |session| session.catch_up(Duration::from_micros(micros)))
    }

    /// Gives a question its answer, which is an input line. One that cannot be read takes `else`.
    fn answer(&self, py: Python<'_>, id: u64, line: &str) -> PyResult<String> {
        self.drive(py, |session| {
            let Some(request) = session.questions().find(|request| request.id.0 == id).cloned() else { return Ok(()) };
            let content = content_of(session.machine().table(), line).unwrap_or_else(Content::Error);
            session.answer(&request, &Answer { content, ms: None }).map(drop)
        })
    }

    /// Tells the run how an op has ended: with a value as JSON, or with an error.
    fn finish(&self, py: Python<'_>, op: &Op, text: &str, has_failed: bool) -> PyResult<String> {
        self.drive(py, |session| match op.0.attempt() {
            Some(_) => session.reply(&op.0, outcome(text, has_failed)).map(drop),
            None if has_failed => session.fail(&op.0, text),
            None => Ok(()),
        })
    }

    /// The new ops. Which calls have ended is for `open_calls` to tell.
    fn take_ops(&self) -> PyResult<Vec<Op>> {
        let mut session = self.lock()?;
        session.take_cancelled();
        Ok(session.take_ops().into_iter().map(Op).collect())
    }

    /// Each open question's id, its input line, its probe, and its arguments as JSON.
    fn questions(&self) -> PyResult<Vec<(u64, u64, String, String)>> {
        let session = self.lock()?;
        let table = session.machine().table();
        let questions = session.questions().map(|request| {
            let signature = &table.probes[request.probe].signature;
            let args = serde_json::to_string(&Fields::of(table, signature, &request.args)).unwrap_or_default();
            (request.id.0, request.line, signature.name.clone(), args)
        });
        Ok(questions.collect())
    }

    fn open_calls(&self) -> PyResult<Vec<String>> {
        Ok(self.lock()?.machine().open_calls().iter().map(|call| call.id.to_string()).collect())
    }

    fn is_in(&self, state: &str) -> PyResult<bool> {
        self.lock()?.is_in(state).map_err(errors::of_failure)
    }

    fn suspend(&self) -> PyResult<String> {
        Ok(self.lock()?.suspend())
    }

    /// In microseconds since the start.
    #[getter]
    fn next_deadline(&self) -> PyResult<Option<i64>> {
        Ok(self.lock()?.machine().next_deadline())
    }

    #[getter]
    fn finished(&self) -> PyResult<bool> {
        Ok(self.lock()?.machine().state().finished)
    }

    #[getter]
    fn halted(&self) -> PyResult<bool> {
        Ok(self.lock()?.machine().is_halted())
    }
}

impl Session {
    /// To wait for it would never end if the run's own model were the caller.
    fn lock(&self) -> PyResult<MutexGuard<'_, Inner>> {
        self.0.try_lock().map_err(|flaw| match flaw {
            TryLockError::WouldBlock => Error::new_err("the run is in the middle of another input"),
            TryLockError::Poisoned(_) => Error::new_err("the run has broken down"),
        })
    }

    fn drive<T>(
        &self,
        py: Python<'_>,
        act: impl FnOnce(&mut Inner) -> Result<T, HostError> + Send,
    ) -> PyResult<String> {
        py.detach(|| {
            let mut session = self.lock()?;
            let result = act(&mut session);
            let records = array(&std::mem::take(&mut session.sink_mut().0));
            match result {
                Ok(_) => Ok(records),
                Err(failure) => Err(exception(failure, records)),
            }
        })
    }
}

#[pymethods]
impl Op {
    /// As a record has it.
    fn to_json(&self) -> String {
        serde_json::to_string(&self.0.to_json()).unwrap_or_default()
    }
}

impl Sink for Records {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        self.0.push(serde_json::to_string(record)?);
        Ok(())
    }

    fn resumed(&mut self, standing: &StoredStep) -> io::Result<()> {
        self.0.push(serde_json::to_string(standing)?);
        Ok(())
    }
}

/// An op's value, or why it has failed.
pub(crate) fn outcome(text: &str, has_failed: bool) -> Result<serde_json::Value, String> {
    if has_failed { Err(text.into()) } else { serde_json::from_str(text).map_err(|flaw| flaw.to_string()) }
}

fn exception(failure: HostError, records: String) -> PyErr {
    match failure {
        HostError::Step { outcome: "invalid", reason } => InvalidInput::new_err((reason, records)),
        HostError::Step { reason, .. } => Fault::new_err((reason, records)),
        other => errors::of_failure(other),
    }
}
