//! A step's record as data that needs no table.

use crate::Op;
use afsmc_runtime::Record;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

/// A record, with the fields that `run --format json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredStep {
    /// Its number; the start is 0.
    pub step: u64,
    /// The input line that led to it.
    pub line: u64,
    /// `events`, if that is the line's stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<String>,
    /// The id of the op that the input replies to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    /// Seconds since the run began.
    pub time: f64,
    /// How it ended.
    pub outcome: String,
    /// Why it was not handled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why `else` was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    /// The active leaves after it.
    pub states: Vec<String>,
    /// The `pub` values after it.
    pub values: Fields,
    /// What came in; nothing at the start.
    pub input: Option<Fields>,
    /// The handlers that ran.
    pub transitions: Vec<StoredTransition>,
    /// The raised events that nothing took.
    pub refused: Vec<String>,
    /// What it asked the host to do.
    pub ops: Vec<StoredOp>,
}

/// A handler that ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredTransition {
    /// The state that it is written in.
    pub from: String,
    /// An event's name, `always`, `after`, `PROBE.CHOICE` or `PROBE.else`.
    pub on: String,
    /// Its targets, if it has an arrow.
    pub to: Option<String>,
}

/// An op in a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredOp {
    /// `STEP.POSITION`.
    pub id: String,
    /// Its name.
    pub op: String,
    /// Its arguments.
    pub args: Fields,
}

/// A JSON object that keeps its order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<(String, Json)>);

impl StoredStep {
    pub(crate) fn of(record: &Record<'_>) -> serde_json::Result<Self> {
        serde_json::from_str(&serde_json::to_string(record)?)
    }
}

impl From<&Op> for StoredOp {
    fn from(op: &Op) -> Self {
        Self {
            id: op.number.to_string(),
            op: op.name().into(),
            args: Fields::of(&op.table, &op.table.ops[op.op], &op.args),
        }
    }
}

impl Fields {
    /// The value of this name.
    pub fn get(&self, name: &str) -> Option<&Json> {
        self.0.iter().find(|(other, _)| other == name).map(|(_, value)| value)
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<Self, Map::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Self)
    }
}
