//! A stored run as input lines.

use super::reader::StoreReader;
use crate::error::HostError;
use crate::journal::Prompt;
use afsmc_runtime::duration::Seconds;
use serde_json::json;

impl StoreReader {
    /// What came to one run from outside up to this step, and the time between, as lines of JSON.
    ///
    /// A failed op is among them as the event `error`, and an unreadable line as it was.
    pub fn inputs(&self, last: u64) -> Result<Vec<String>, HostError> {
        let (mut lines, mut now) = (Vec::new(), 0);
        for (row, _) in self.rows(0).zip(0..=last) {
            let row = row?;
            if row.micros > now {
                lines.push(json!({"wait": Seconds(row.micros - now).to_string()}).to_string());
                now = row.micros;
            }
            let step = self.parse(&row.record)?;
            let Some(input) = step.input.filter(|_| row.prompt == Prompt::Input) else { continue };
            match input.0.first().map(|(kind, value)| (kind.as_str(), value)) {
                // No state heard of an answer that was refused, and one that is open now must not get it.
                Some(("answer" | "reply", _)) if step.outcome == "refused" => {}
                Some(("event" | "answer" | "reply", _)) => lines.extend(serde_json::to_string(&input)),
                Some(("unreadable", line)) => lines.extend(line.as_str().map(Into::into)),
                _ => {}
            }
        }
        Ok(lines)
    }
}
