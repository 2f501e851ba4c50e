//! Values to and from JSON.

use super::Displayed;
use crate::duration::{self, Seconds};
use crate::table::Parts;
use crate::{MAX_VALUE_BYTES, Shown, Type, Value, clipped};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

/// Floats hold every whole number below this exactly.
const EXACT_IN_A_FLOAT: f64 = (1_u64 << 53) as f64;

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.ty, self.value) {
            (Type::Bool, Value::Whole(truth)) => serializer.serialize_bool(*truth != 0),
            (Type::Duration, Value::Whole(micros)) => Displayed(Seconds(*micros)).serialize(serializer),
            (Type::Enum(_), _) => self.variant().serialize(serializer),
            (_, Value::Whole(number)) => serializer.serialize_i64(*number),
            (_, Value::Float(number)) => serializer.serialize_f64(*number),
            (_, Value::Text(text)) => serializer.serialize_str(text),
            (Type::List(ty), Value::List(list)) => {
                serializer.collect_seq(list.iter().map(|item| self.parts.show(item, ty)))
            }
            _ => serializer.serialize_none(),
        }
    }
}

/// A value's JSON.
pub fn write_value(value: &Value, ty: &Type, parts: &Parts) -> Json {
    serde_json::to_value(parts.show(value, ty)).unwrap_or_default()
}

/// Reads a value of this type. The error finishes the sentence "`NAME` ...".
pub fn read_value(json: &Json, ty: &Type, parts: &Parts) -> Result<Value, String> {
    let value = match (ty, json) {
        (Type::Bool, Json::Bool(truth)) => Some((*truth).into()),
        (Type::Whole(..), Json::Number(number)) => {
            let from_float =
                number.as_f64().filter(|float| float.abs() < EXACT_IN_A_FLOAT && libm::trunc(*float) == *float);
            number
                .as_i64()
                .or(from_float.map(|float| float as i64))
                .map(Value::Whole)
                .filter(|value| ty.admits(value, parts))
        }
        (Type::Float, Json::Number(number)) => number.as_f64().map(Value::from),
        (Type::Duration, Json::String(text)) => {
            Some(duration::parse(text).map_err(|error| format!("is {}, but {error}", brief(json)))?.into())
        }
        (Type::Text, Json::String(text)) => Some(text.as_str().into()),
        (Type::Enum(id), Json::String(name)) => parts.enums[*id].value_named(name),
        (Type::List(_), Json::Array(items)) if items.len() * size_of::<Value>() > MAX_VALUE_BYTES => {
            return Err(format!("has more than the limit of {} items", MAX_VALUE_BYTES / size_of::<Value>()));
        }
        (Type::List(ty), Json::Array(items)) => {
            let read = |item| read_value(item, ty, parts).map_err(|flaw| format!("has an item that {flaw}"));
            Some(items.iter().map(read).collect::<Result<_, _>>()?)
        }
        _ => None,
    };
    value.ok_or_else(|| format!("must be {}, not {}", expectation(ty, parts), brief(json)))
}

fn expectation(ty: &Type, parts: &Parts) -> String {
    match ty {
        Type::Bool => "true or false".into(),
        Type::Whole(i64::MIN, i64::MAX) => "a whole number of 64 bits".into(),
        Type::Whole(min, max) => format!("a whole number in {min}..={max}"),
        Type::Float => "a finite number".into(),
        Type::Duration => "a duration in quotes, such as \"0.5s\"".into(),
        Type::Text => "a text in quotes".into(),
        Type::Enum(id) => format!("one of {}", some_of(parts.enums[*id].variants.iter().map(String::as_str))),
        Type::List(_) => "a list".into(),
    }
}

/// The first few names, for a message.
pub(super) fn some_of<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown: Vec<String> = names.by_ref().take(12).map(|name| format!("`{name}`")).collect();
    match (shown.is_empty(), names.count()) {
        (true, _) => "none".into(),
        (_, 0) => shown.join(", "),
        (_, more) => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The start of a JSON value, for a message.
pub(super) fn brief(json: &Json) -> String {
    clipped(&json.to_string(), 60)
}
