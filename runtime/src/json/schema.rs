//! The fields of a record's JSON. A live [`Record`](crate::Record) fills them with views of itself, and with their
//! default parameters they are data that needs no table.

use crate::Table;
use crate::Value;
use crate::table::Signature;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

/// A record, as `run --format json` prints it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordJson<
    Text = String,
    Id = String,
    States = Vec<String>,
    Values = Fields,
    Input = Option<Fields>,
    Transitions = Vec<TransitionJson>,
    Refused = Vec<String>,
    Ops = Vec<OpJson>,
> {
    /// Among many runs, the key of this one; null for a line that belongs to none. A lone run has no such field.
    #[serde(default = "absent", deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[serde(bound(deserialize = "Text: Deserialize<'de>"))]
    pub key: Option<Option<Text>>,
    /// Its number; the start is 0.
    pub step: u64,
    /// The input line that led to it.
    pub line: u64,
    /// The name of that line's stream, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<Text>,
    /// The id of the op that the input replies to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Id>,
    /// Seconds since the run began.
    pub time: f64,
    /// How it ended.
    pub outcome: Text,
    /// Why it was not handled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why `else` was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Text>,
    /// Why a call's try has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Text>,
    /// The active leaves after it.
    pub states: States,
    /// The `pub` values after it.
    pub values: Values,
    /// What came in; nothing at the start.
    pub input: Input,
    /// The handlers that ran.
    pub transitions: Transitions,
    /// The raised events that nothing took.
    pub refused: Refused,
    /// What it asked the host to do.
    pub ops: Ops,
    /// The ids of the calls that it has ended without a reply.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub cancelled: Vec<Id>,
}

/// A handler that ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransitionJson<Text = String, On = String, To = String> {
    /// The state that it is written in.
    pub from: Text,
    /// An event's name, `always`, `after`, `PROBE.CHOICE` or `PROBE.else`.
    pub on: On,
    /// Its targets, if it has an arrow.
    pub to: Option<To>,
}

/// An op in a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpJson<Id = String, Text = String, Args = Fields> {
    /// `STEP.POSITION`.
    pub id: Id,
    /// Its name.
    pub op: Text,
    /// Its arguments.
    pub args: Args,
    /// For a call, the try's number, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
}

/// A JSON object that keeps its order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<(String, Json)>);

fn absent<T>() -> Option<T> {
    None
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Fields {
    /// Arguments by their fields' names.
    pub fn of(table: &Table, signature: &Signature, args: &[Value]) -> Self {
        let json = |arg, ty| serde_json::to_value(table.show(arg, ty)).unwrap_or_default();
        Self(signature.fields.iter().zip(args).map(|(field, arg)| (field.name.clone(), json(arg, &field.ty))).collect())
    }

    /// The value of this name.
    pub fn get(&self, name: &str) -> Option<&Json> {
        self.0.iter().find(|(other, _)| other == name).map(|(_, value)| value)
    }

    /// A value for each field of a signature that may have been edited, or what does not fit.
    pub fn read(&self, table: &Table, signature: &Signature) -> Result<Vec<Value>, String> {
        let is_gone = |name: &String| signature.fields.iter().all(|field| field.name != *name);
        if let Some((name, _)) = self.0.iter().find(|(name, _)| is_gone(name)) {
            return Err(format!("its field `{name}` is gone"));
        }
        let args = signature.fields.iter().map(|field| match self.get(&field.name) {
            Some(json) => {
                super::read_value(json, &field.ty, table).map_err(|flaw| format!("its field `{}` {flaw}", field.name))
            }
            None => field.default.clone().ok_or_else(|| format!("its new field `{}` has no default", field.name)),
        });
        args.collect()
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

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<Self, Map::Error> {
        core::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Self)
    }
}
