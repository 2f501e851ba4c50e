//! The JSON inside a store. It goes by names, so that it outlives both an edit of the source and the runtime's layout.

use super::Fields;
use crate::stream::Stream;
use afsmc_runtime::table::Signature;
use afsmc_runtime::{Origin, Table, Type, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// All of a run that is small.
#[derive(Serialize, Deserialize)]
pub(super) struct Standing {
    /// A hash of the table that last ran it.
    pub(super) machine: String,
    pub(super) steps: u64,
    pub(super) line: u64,
    pub(super) micros: i64,
    pub(super) halted: bool,
    /// The machine itself first.
    pub(super) active: Vec<ActiveState>,
    pub(super) history: Vec<(String, Vec<String>)>,
    /// In the order of arming.
    pub(super) timers: Vec<RunningTimer>,
    pub(super) questions: Vec<OpenQuestion>,
    pub(super) next_question: u64,
}

/// It lists what the state had, so that a timer that has fired is told from one that an edit adds.
#[derive(Serialize, Deserialize)]
pub(super) struct ActiveState {
    pub(super) name: String,
    pub(super) afters: Vec<String>,
    pub(super) decides: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RunningTimer {
    pub(super) state: String,
    /// A position among the state's `afters`.
    pub(super) after: usize,
    pub(super) deadline: i64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OpenQuestion {
    pub(super) id: u64,
    pub(super) state: String,
    pub(super) step: u64,
    pub(super) call: Call,
}

/// The arguments of an event, an op or a question, and where it arose.
#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    pub(super) line: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    from_events: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reply_to: Option<String>,
    args: Fields,
}

impl Call {
    pub(super) fn new(line: u64, origin: Origin, args: Fields) -> Self {
        let reply_to = origin.reply_to.map(|op| op.to_string());
        Self { line, from_events: origin.stream.is_some(), reply_to, args }
    }

    pub(super) fn origin(&self) -> Origin {
        let stream = if self.from_events { Stream::Events } else { Stream::Input };
        Origin { reply_to: self.reply_to.as_ref().and_then(|op| op.parse().ok()), ..stream.into() }
    }

    pub(super) fn args(&self, table: &Table, signature: &Signature) -> Result<Vec<Value>, String> {
        self.args.read(table, signature)
    }
}

/// A type without its bounds and variants. JSON alone would let an enum or a duration pass for a text.
pub(super) fn kind_of(ty: &Type) -> String {
    match ty {
        Type::Bool => "bool".into(),
        Type::Whole(..) => "int".into(),
        Type::Float => "float".into(),
        Type::Duration => "duration".into(),
        Type::Text => "text".into(),
        Type::Enum(_) => "enum".into(),
        Type::List(item) => format!("list<{}>", kind_of(item)),
    }
}

pub(super) fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|flaw| rusqlite::Error::ToSqlConversionFailure(flaw.into()))
}

pub(super) fn from_json<T: DeserializeOwned>(json: &str) -> rusqlite::Result<T> {
    serde_json::from_str(json)
        .map_err(|flaw| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, flaw.into()))
}
