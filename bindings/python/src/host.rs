//! Many runs by key. What ends later is reported through a mailbox.

use crate::definition::Definition;
use crate::errors::{self, array, of_failure, of_rejection};
use crate::mailbox::{Mailbox, Message, Notices};
use crate::models::Models;
use crate::session::outcome;
use afsmc_host::{Cancel, Completion, OpRequest, Rejection, Root, RunFilter, Store};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use std::collections::HashMap;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[pyclass(frozen, module = "afsmc._native")]
pub(crate) struct Host {
    /// It comes first, so that it has stopped before the completions are dropped, which would fail their ops.
    inner: afsmc_host::Host,
    mailbox: Arc<Mailbox>,
    completions: Mutex<HashMap<u64, Completion>>,
}

#[pymethods]
impl Host {
    /// `load` gives the models for a definition: the store's may have params that it has kept.
    #[new]
    fn new(
        py: Python<'_>,
        definition: &Definition,
        store: PathBuf,
        ops: Vec<String>,
        root: Option<PathBuf>,
        forget: Vec<String>,
        load: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let root = root.map(Root::new).transpose().map_err(of_failure)?;
        let store = py.detach(|| Store::open_forgetting(store, &definition.inner, &forget)).map_err(of_failure)?;
        let models: Option<Py<Models>> = load.call1((Definition::from(store.definition().clone()),))?.extract()?;
        let models = Models::take(models.as_ref().map(Py::get));

        let (mailbox, tickets) = (Arc::new(Mailbox::new()?), Arc::new(AtomicU64::new(0)));
        let mut builder = afsmc_host::Host::builder(store);
        for op in ops {
            let (mailbox, tickets) = (mailbox.clone(), tickets.clone());
            let start = move |request: OpRequest, completion| {
                let (ticket, mailbox) = (tickets.fetch_add(1, Ordering::Relaxed), mailbox.clone());
                mailbox.post(Message::Start(ticket, serde_json::to_string(&request).unwrap_or_default(), completion));
                Cancel::with(move || mailbox.post(Message::Cancel(ticket)))
            };
            builder.bind_executor(&op, start).map_err(of_failure)?;
        }
        root.into_iter().for_each(|root| builder.set_root(root));
        builder.set_sink(Notices(mailbox.clone()));
        let inner = py.detach(|| builder.start(models)).map_err(of_failure)?;
        Ok(Self { inner, mailbox, completions: Mutex::default() })
    }

    /// It is readable when `take_news` has something.
    fn fileno(&self) -> RawFd {
        self.mailbox.descriptor()
    }

    /// Each is a kind, a ticket, and a text or an exception.
    fn take_news(&self, py: Python<'_>) -> PyResult<Vec<(&'static str, u64, Py<PyAny>)>> {
        let news = |message| match message {
            Message::Settled(ticket, Ok(records)) => Ok(("settled", ticket, array(&records).into_py_any(py)?)),
            Message::Settled(ticket, Err(rejection)) => {
                Ok(("settled", ticket, of_rejection(rejection).into_value(py).into_any()))
            }
            Message::Start(ticket, op, completion) => {
                self.completions().insert(ticket, completion);
                Ok(("start", ticket, op.into_py_any(py)?))
            }
            Message::Cancel(ticket) => {
                self.completions().remove(&ticket);
                Ok(("cancel", ticket, "".into_py_any(py)?))
            }
            Message::Notice(text) => Ok(("notice", 0, text.into_py_any(py)?)),
        };
        self.mailbox.take().into_iter().map(news).collect()
    }

    /// It only reads the line and queues it, so it keeps the GIL.
    fn send(&self, ticket: u64, key: &str, line: &str, token: Option<&str>) {
        let mailbox = self.mailbox.clone();
        self.inner.send_then(key, line, token, move |result| mailbox.post(Message::Settled(ticket, result)));
    }

    /// Ends an op with a value as JSON, or with an error.
    fn finish(&self, ticket: u64, text: &str, has_failed: bool) {
        let completion = self.completions().remove(&ticket);
        completion.into_iter().for_each(|completion| completion.finish(outcome(text, has_failed)));
    }

    fn erase(&self, py: Python<'_>, key: &str) -> PyResult<()> {
        py.detach(|| self.inner.erase(key).wait()).map_err(of_rejection)
    }

    fn get(&self, py: Python<'_>, key: &str) -> PyResult<String> {
        let run = py.detach(|| self.inner.get(key)).map_err(of_failure)?;
        Ok(serde_json::to_string(&run.ok_or_else(|| of_rejection(Rejection::UnknownKey))?).unwrap_or_default())
    }

    fn list(
        &self,
        py: Python<'_>,
        state: Option<String>,
        idle: Option<&str>,
        after: Option<String>,
        count: usize,
    ) -> PyResult<String> {
        let idle = idle.map(afsmc_runtime::duration::parse).transpose();
        let idle =
            idle.map_err(|flaw| errors::Error::new_err(format!("`idle` is no duration such as `1d`: {flaw}")))?;
        let idle = idle.map(|micros| Duration::from_micros(micros.max(0).unsigned_abs()));
        let runs = py.detach(|| self.inner.list(RunFilter { state, idle, after }, count)).map_err(of_failure)?;
        Ok(serde_json::to_string(&runs).unwrap_or_default())
    }

    fn records(&self, py: Python<'_>, key: &str, first_step: usize) -> PyResult<String> {
        py.detach(|| {
            self.inner.get(key).map_err(of_failure)?.ok_or_else(|| of_rejection(Rejection::UnknownKey))?;
            let lines = self.inner.read(|store| {
                let numbers = store.numbers_of(key, 0)?;
                let lines = store.lines_at(numbers.get(first_step..).unwrap_or_default());
                lines.map(|line| line.map(|(_, record)| record)).collect::<Result<Vec<_>, _>>()
            });
            lines.map(|lines| array(&lines)).map_err(of_failure)
        })
    }

    fn stop(&self, py: Python<'_>) {
        py.detach(|| drop(self.inner.stop()));
    }
}

impl Host {
    fn completions(&self) -> MutexGuard<'_, HashMap<u64, Completion>> {
        self.completions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
