//! Gives a machine what a stored run was given, and compares the records.

use super::reader::Row;
use super::save::hash_of;
use super::{Fields, Prompt, StoreError, StoreReader, StoredStep};
use crate::stream::Stream;
use crate::{Definition, HostError};
use afsmc_runtime::json::Line;
use afsmc_runtime::{Cause, Listener, Machine, Origin, Outcome, Record, Refusal};
use serde::Serialize;
use serde_json::Value as Json;
use std::collections::VecDeque;

/// How a machine took a stored run's inputs.
#[derive(Debug, Serialize)]
pub struct Replay {
    /// How many steps, from the start, are the same.
    pub same_steps: u64,
    /// The first that is not.
    pub difference: Option<Box<Difference>>,
}

/// A step that a replay takes otherwise.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// The step before it.
    pub before: Option<StoredStep>,
    /// What the store has. Nothing if the machine takes a step after its last.
    pub stored: Option<StoredStep>,
    /// What the machine does. Nothing if it does not take the step.
    pub replayed: Option<StoredStep>,
    /// The names of the record's fields that differ.
    pub fields: Vec<&'static str>,
}

/// The records that have not been compared yet.
#[derive(Default)]
struct Replayed(VecDeque<String>);

impl Listener for Replayed {
    fn record(&mut self, record: &Record<'_>) {
        self.0.push_back(serde_json::to_string(record).unwrap_or_default());
    }
}

impl StoreReader {
    /// Feeds the stored inputs, answers and replies to a machine. It asks no model and carries out no op.
    pub fn replay(&self, definition: &Definition) -> Result<Replay, HostError> {
        let is_edited = self.machine_hash() != Some(&hash_of(definition.table()));
        let mut replayed = Replayed::default();
        let mut machine = Machine::start(definition.table().clone(), &mut replayed);
        let (mut rows, mut before, mut same_steps) = (self.rows(0), None::<Row>, 0);
        loop {
            let row = rows.next().transpose()?;
            if let Some(row) = row.as_ref().filter(|_| replayed.0.is_empty()) {
                prompt(&mut machine, row, &self.parse(&row.record)?, is_edited, &mut replayed);
            }
            let own = replayed.0.pop_front().filter(|_| self.count() > 0);
            if row.as_ref().map(|row| &row.record) != own.as_ref() {
                let parse = |record: Option<&String>| record.map(|record| self.parse(record)).transpose();
                let (stored, replayed) = (parse(row.as_ref().map(|row| &row.record))?, parse(own.as_ref())?);
                let is_given = row.as_ref().is_some_and(|row| row.prompt == Prompt::Input);
                let fields = stored.as_ref().zip(replayed.as_ref()).map(|(one, other)| differing(one, other, is_given));
                if fields.as_ref().is_none_or(|fields| !fields.is_empty()) {
                    let before: Result<_, StoreError> = parse(before.as_ref().map(|row| &row.record));
                    let difference =
                        Difference { before: before?, stored, replayed, fields: fields.unwrap_or_default() };
                    return Ok(Replay { same_steps, difference: Some(difference.into()) });
                }
            }
            if row.is_none() {
                return Ok(Replay { same_steps, difference: None });
            }
            (before, same_steps) = (row, same_steps + 1);
        }
    }
}

/// Does to the machine what led to a stored step.
fn prompt(machine: &mut Machine, row: &Row, step: &StoredStep, is_edited: bool, replayed: &mut Replayed) {
    let stream = if step.stream.is_some() { Stream::Events } else { Stream::Input };
    machine.set_origin(Origin { reply_to: step.reply_to.as_ref().and_then(|op| op.parse().ok()), ..stream.into() });
    if row.prompt == Prompt::Return {
        machine.take_due(step.line, replayed);
        if !replayed.0.is_empty() {
            return;
        }
    }
    // One timer that the stored run did not have is a difference, however many would follow.
    let until = machine.next_deadline().map_or(row.micros, |deadline| deadline.min(row.micros));
    machine.advance(step.line, until, replayed);
    if let (Prompt::Input, Some(input), true) = (row.prompt, &step.input, replayed.0.is_empty()) {
        give(machine, step, input, is_edited, replayed);
    }
}

fn give(machine: &mut Machine, step: &StoredStep, input: &Fields, is_edited: bool, replayed: &mut Replayed) {
    let reason = step.reason.as_deref().unwrap_or_default();
    let reason = reason.strip_prefix(&format!("line {}: ", step.line)).unwrap_or(reason).to_owned();
    let (is_invalid, line) = (step.outcome == "invalid", step.line);
    let (kind, text) = kind_of(input);
    let outcome = match (kind, step.outcome.as_str()) {
        // No state heard of these.
        ("remark", "invalid") => Outcome::Invalid(reason),
        ("remark" | "wait", "handled") => Outcome::Handled,
        ("answer", "refused") => Outcome::Refused(Refusal::Stale),
        ("event", _) if text == "error" => {
            return machine.send_error(line, input.get("reason").and_then(Json::as_str).unwrap_or_default(), replayed);
        }
        // A line that had bytes that are no text is stored with a replacement character for them.
        ("unreadable", _) if !is_edited || text.contains('\u{fffd}') => {
            return machine.reject(line, text, reason, replayed);
        }
        _ => {
            let json =
                if kind == "unreadable" { text.into() } else { serde_json::to_string(input).unwrap_or_default() };
            return match Line::parse(machine.table(), &json) {
                Ok(input) => machine.apply(line, &input, replayed),
                Err(flaw) => machine.reject(line, &json, if is_invalid { reason } else { flaw }, replayed),
            };
        }
    };
    machine.note(line, Cause::Remark(text), &outcome, replayed);
}

/// An input's first field: `event`, `timer` or the like, and the name after it.
fn kind_of(input: &Fields) -> (&str, &str) {
    input.0.first().map_or(("", ""), |(kind, name)| (kind, name.as_str().unwrap_or_default()))
}

/// Wording and line numbers do not count, nor does a `pub` value that only one of the machines has.
fn differing(stored: &StoredStep, replayed: &StoredStep, is_given: bool) -> Vec<&'static str> {
    let has_same_values =
        stored.values.0.iter().all(|(name, value)| replayed.values.get(name).is_none_or(|other| other == value));
    let has_same_input = is_given || stored.input.as_ref().map(kind_of) == replayed.input.as_ref().map(kind_of);
    let fields = [
        ("time", stored.time == replayed.time),
        ("input", has_same_input),
        ("outcome", stored.outcome == replayed.outcome),
        ("fallback", stored.fallback == replayed.fallback),
        ("transitions", stored.transitions == replayed.transitions),
        ("refused", stored.refused == replayed.refused),
        ("states", stored.states == replayed.states),
        ("values", has_same_values),
        ("ops", stored.ops == replayed.ops),
    ];
    fields.into_iter().filter(|&(_, is_same)| !is_same).map(|(name, _)| name).collect()
}
