//! A stored run as input lines.

use super::reader::StoreReader;
use crate::error::HostError;
use crate::journal::Prompt;
use afsmc_runtime::duration::Seconds;
use afsmc_runtime::{Machine, Record, Table};
use serde_json::{Value as Json, json};
use std::collections::HashMap;
use std::sync::Arc;

impl StoreReader {
    /// What came to one run from outside up to this step, and the time between, as lines of JSON for a new run of a table.
    ///
    /// A failed op is among them as the event `error`, and an unreadable line as it was.
    pub fn inputs(&self, table: &Arc<Table>, last: u64) -> Result<Vec<String>, HostError> {
        let (mut lines, mut now) = (Vec::new(), 0);
        // Each `wait` is a step, so the new run's calls have other ids. They are matched by their order.
        let (mut stored_calls, mut new_calls) = (HashMap::new(), Vec::new());
        let note_calls = |record: &Record<'_>, calls: &mut Vec<String>| {
            calls.extend(record.ops().filter(|op| op.attempt == Some(1)).map(|op| op.id.to_string()));
        };
        let mut machine = Machine::start(table.clone(), &mut |record: &Record<'_>| note_calls(record, &mut new_calls));
        let mut add = |line: String, calls: &mut Vec<String>| {
            machine.feed(0, &line, &mut |record: &Record<'_>| note_calls(record, calls));
            lines.push(line);
        };
        for (row, _) in self.rows(0).zip(0..=last) {
            let row = row?;
            if row.micros > now {
                add(json!({"wait": Seconds(row.micros - now).to_string()}).to_string(), &mut new_calls);
                now = row.micros;
            }
            let step = self.parse(&row.record)?;
            for op in step.ops.into_iter().filter(|op| op.attempt == Some(1)) {
                stored_calls.insert(op.id, stored_calls.len());
            }
            let Some(mut input) = step.input.filter(|_| row.prompt == Prompt::Input) else { continue };
            let line = match input.0.first_mut().map(|(kind, value)| (kind.as_str(), value)) {
                // No state heard of an answer that was refused, and one that is open now must not get it.
                Some(("answer" | "reply", _)) if step.outcome == "refused" => None,
                Some(("reply", Json::String(id))) => {
                    let Some(new) = stored_calls.get(id).and_then(|&position| new_calls.get(position)) else {
                        continue;
                    };
                    id.clone_from(new);
                    serde_json::to_string(&input).ok()
                }
                Some(("event" | "answer", _)) => serde_json::to_string(&input).ok(),
                Some(("unreadable", line)) => line.as_str().map(Into::into),
                _ => None,
            };
            line.into_iter().for_each(|line| add(line, &mut new_calls));
        }
        Ok(lines)
    }
}
