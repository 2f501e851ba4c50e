//! Ops that a program, or a server, carries out.

use afsmc_runtime::json::OpJson;
use serde::Serialize;
use serde_json::Value as Json;

/// Carries out the ops that are bound to it. A closure of the same arguments is one.
///
/// An op is begun only when its step is on disk, and again after a restart if its end was not stored.
pub trait OpExecutor: Send {
    /// Begins an op, and returns at once: every run waits meanwhile.
    fn start(&mut self, request: OpRequest, completion: Completion) -> Cancel;
}

impl<F: FnMut(OpRequest, Completion) -> Cancel + Send> OpExecutor for F {
    fn start(&mut self, request: OpRequest, completion: Completion) -> Cancel {
        self(request, completion)
    }
}

/// An op to carry out. It serialises as a command or a server gets it.
#[derive(Clone, Debug, Serialize)]
pub struct OpRequest {
    /// Its run's key, among many runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Its id, its name and its arguments.
    #[serde(flatten)]
    pub op: OpJson,
}

/// Takes an op's end, from any thread. Dropping it is a failure.
pub struct Completion(Option<Report>);

type Report = Box<dyn FnOnce(Result<Json, String>) + Send>;

/// What is done when nobody waits for an op any more: its call is cancelled, its run is erased, or the host stops.
#[derive(Default)]
pub struct Cancel(Option<Box<dyn FnOnce() + Send>>);

/// The value in what a command or a server has given, if the op is a call that has a type.
pub(super) fn value_of(bytes: &[u8], wants_value: bool, what: &str) -> Result<Json, String> {
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if wants_value {
        serde_json::from_slice(json).map_err(|flaw| format!("{what} is not one JSON value: {flaw}"))
    } else {
        Ok(Json::Null)
    }
}

impl Completion {
    pub(crate) fn new(report: impl FnOnce(Result<Json, String>) + Send + 'static) -> Self {
        Self(Some(Box::new(report)))
    }

    /// Gives the op's value, which only a call looks at, or why it failed.
    pub fn finish(mut self, outcome: Result<Json, String>) {
        self.0.take().into_iter().zip([outcome]).for_each(|(report, outcome)| report(outcome));
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|report| report(Err("it was given up without a result".into())));
    }
}

impl Cancel {
    /// `cancel` must not block.
    pub fn with(cancel: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(cancel)))
    }

    /// The op has ended by itself.
    pub(crate) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Cancel {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|cancel| cancel());
    }
}
