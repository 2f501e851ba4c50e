//! JSON with each value's place, and with keys in the order that JavaScript gives them.

use crate::chart::MAX_NESTING;
use crate::finding::Findings;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::collections::HashMap;

pub(super) struct Json<'a> {
    /// Its byte offset.
    pub(super) at: usize,
    pub(super) written: &'a str,
    pub(super) value: Value<'a>,
}

pub(super) enum Value<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Json<'a>>),
    Object(Vec<(String, Json<'a>)>),
}

impl<'a> Json<'a> {
    pub(super) fn parse(text: &'a str, findings: &mut Findings) -> Option<Self> {
        match serde_json::from_str(text) {
            Ok(raw) => Self::of(raw, text, 0).map_err(|(at, why)| findings.error(at, why, "")).ok(),
            Err(error) => {
                let start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
                let cause = error.to_string();
                let message = format!("this is not JSON: {}", cause.split(" at line ").next().unwrap_or_default());
                findings.refuse(start + error.column().saturating_sub(1), message, super::HOW_TO_EXPORT)
            }
        }
    }

    fn of(raw: &'a RawValue, whole: &str, depth: usize) -> Result<Self, (usize, String)> {
        let written = raw.get();
        let at = written.as_ptr().addr() - whole.as_ptr().addr();
        // A state takes two levels: itself, and its `states`.
        if depth > 2 * MAX_NESTING {
            return Err((at, format!("states nest more than {MAX_NESTING} deep")));
        }
        let (inner, flaw) = (|raw| Self::of(raw, whole, depth + 1), |error: serde_json::Error| (at, error.to_string()));
        let value = match written.as_bytes().first() {
            Some(b'{') => {
                let entries = serde_json::Deserializer::from_str(written).deserialize_map(Entries).map_err(flaw)?;
                Value::Object(entries.into_iter().map(|(key, raw)| Ok((key, inner(raw)?))).collect::<Result<_, _>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(written).map_err(flaw)?;
                Value::List(items.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            Some(b'"') => Value::Text(serde_json::from_str(written).map_err(flaw)?),
            Some(b't' | b'f') => Value::Bool(written == "true"),
            Some(b'n') => Value::Null,
            _ => Value::Number(serde_json::from_str(written).map_err(flaw)?),
        };
        Ok(Self { at, written, value })
    }

    pub(super) fn entries(&self) -> &[(String, Self)] {
        if let Value::Object(entries) = &self.value { entries } else { &[] }
    }

    /// A key's value, unless it is missing or null.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let (_, value) = self.entries().iter().find(|(own, _)| own == key)?;
        (!matches!(value.value, Value::Null)).then_some(value)
    }

    pub(super) fn entries_of(&self, key: &str) -> &[(String, Self)] {
        self.get(key).map_or(&[], Self::entries)
    }

    /// XState takes one thing wherever it takes a list.
    pub(super) fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    pub(super) fn items_of(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub(super) fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub(super) fn flag(&self, key: &str) -> Option<bool> {
        if let Value::Bool(truth) = self.get(key)?.value { Some(truth) } else { None }
    }

    /// The name of an action, a guard or an event, which is a text or has a `type`.
    pub(super) fn name(&self) -> Option<&str> {
        self.text().or_else(|| self.text_of("type"))
    }
}

struct Entries;

impl<'a> Visitor<'a> for Entries {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'a>>(self, mut map: Map) -> Result<Self::Value, Map::Error> {
        let (mut entries, mut positions) = (Self::Value::new(), HashMap::new());
        while let Some((key, value)) = map.next_entry::<String, _>()? {
            // A repeated key keeps its first place and its last value.
            match *positions.entry(key.clone()).or_insert(entries.len()) {
                position if position < entries.len() => entries[position].1 = value,
                _ => entries.push((key, value)),
            }
        }
        // Keys that are whole numbers come first, in their own order.
        entries.sort_by_key(|(key, _)| {
            key.parse::<u32>().ok().filter(|index| index.to_string() == *key).unwrap_or(u32::MAX)
        });
        Ok(entries)
    }
}
