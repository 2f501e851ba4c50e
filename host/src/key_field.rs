//! The field in which a line names its run.

use crate::error::HostError;
use afsmc_runtime::json::Line;
use afsmc_runtime::{Table, clipped};
use serde_json::Value as Json;
use std::sync::Arc;

/// The most bytes of a key.
pub const MAX_KEY_BYTES: usize = 1_024;

#[derive(Clone)]
pub(crate) struct KeyField(Arc<str>);

/// A line of JSON among many runs.
pub(crate) struct Addressed {
    /// Its run's key, or why it has none.
    pub(crate) key: Result<String, String>,
    /// Whether it has that field at all.
    pub(crate) names_a_run: bool,
    /// Whether it is meant as an event, valid or not.
    pub(crate) is_event: bool,
    pub(crate) line: Result<Line, String>,
}

/// Why a text cannot be a key.
pub(crate) fn check_key(key: &str) -> Result<(), String> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) {
        Ok(())
    } else {
        Err(format!("a key has from 1 to {MAX_KEY_BYTES} bytes"))
    }
}

impl KeyField {
    pub(crate) fn new(name: &str) -> Result<Self, HostError> {
        match name {
            "" | "event" | "wait" | "answer" | "reply" => Err(HostError::KeyField(name.into())),
            _ => Ok(Self(name.into())),
        }
    }

    pub(crate) fn read(&self, table: &Table, json: &str) -> Addressed {
        let (name, mut seen) = (&*self.0, None);
        let line = Line::parse_beside(table, json, name, |value, is_event| seen = Some((value, is_event)));
        let (names_a_run, is_event) =
            seen.as_ref().map_or((false, false), |(value, is_event)| (value.is_some(), *is_event));
        let key = match seen.map(|(value, _)| value) {
            None => Err(line.as_ref().err().cloned().unwrap_or_default()),
            Some(None) => Err(format!("the line names no run: it needs the field `{name}`")),
            Some(Some(Json::String(key))) => check_key(&key).map(|()| key),
            Some(Some(Json::Number(number))) if !number.is_f64() => Ok(number.to_string()),
            Some(Some(other)) => {
                Err(format!("`{name}` must be a text or a whole number, not {}", clipped(&other.to_string(), 60)))
            }
        };
        Addressed { key, names_a_run, is_event, line }
    }
}
