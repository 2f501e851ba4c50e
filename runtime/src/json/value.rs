//! Values to and from JSON.

use super::Displayed;
use crate::duration::{self, Seconds};
use crate::table::{Field, Parts, Signature};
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
            (Type::Record(_), _) => serializer.collect_map(self.fields()),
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
        (&Type::Record(id), Json::Object(entries)) => {
            let record = &parts.records[id];
            if let Some(flaw) = stray_field(record, entries.keys().map(String::as_str)) {
                return Err(format!("is no `{}`, which {flaw}", record.name));
            }
            let read = |field: &Field| match read_field(entries.get(&field.name), field, parts) {
                Some(value) => value.map_err(|flaw| format!("has a field `{}` that {flaw}", field.name)),
                None => Err(format!("is missing its field `{}`", field.name)),
            };
            Some(record.fields.iter().map(read).collect::<Result<Value, _>>()?)
        }
        _ => None,
    };
    match value {
        // Defaults can make a value much larger than its JSON.
        Some(value) if !parts.records.is_empty() && value.size() > MAX_VALUE_BYTES => {
            Err(format!("passes the limit of {} MiB", MAX_VALUE_BYTES >> 20))
        }
        _ => value.ok_or_else(|| format!("must be {}, not {}", expectation(ty, parts), brief(json))),
    }
}

/// A field's value, where null stands for its default. Nothing, if it is missing.
pub(super) fn read_field(json: Option<&Json>, field: &Field, parts: &Parts) -> Option<Result<Value, String>> {
    match (json, &field.default) {
        (None | Some(Json::Null), Some(default)) => Some(Ok(default.clone())),
        _ => Some(read_value(json?, &field.ty, parts)),
    }
}

/// What is wrong with the first key that an event or a record may not have. It finishes the sentence "`NAME` ...".
pub(super) fn stray_field<'a>(signature: &Signature, mut keys: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = || signature.fields.iter().map(|field| field.name.as_str());
    let key = keys.find(|&key| !signature.is_open && names().all(|name| name != key))?;
    Some(format!(
        "has no field `{}`; it has {}. To ignore others, end its fields with `..`",
        clipped(key, 60),
        some_of(names())
    ))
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
        Type::Record(id) => format!("an object with the fields of `{}`", parts.records[*id].name),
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
