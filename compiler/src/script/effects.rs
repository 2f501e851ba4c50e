//! What one input line led to.

use afsmc_runtime::{Cause, OpId, Outcome, Record, Value};

/// The outcomes and ops of every step since the last input, for `expect` to look at.
#[derive(Debug, Default)]
pub struct Effects {
    /// The names of the input's own outcomes: one for an event or an answer, and for a wait each timer's.
    pub outcomes: Vec<&'static str>,
    /// Why the input itself was not handled.
    pub reason: Option<String>,
    /// The first fault or invalid input among all the steps: its outcome's name, and the reason.
    pub failure: Option<(&'static str, String)>,
    /// The ops of all the steps, with their arguments.
    pub ops: Vec<(OpId, Vec<Value>)>,
}

impl Effects {
    /// A long wait may cause any number of ops, and a run must not grow with them.
    const MOST_OPS: usize = 100_000;

    /// Forgets everything, before the next input.
    pub fn clear(&mut self) {
        self.outcomes.clear();
        self.reason = None;
        self.failure = None;
        self.ops.clear();
    }

    /// Takes note of a step.
    pub fn add(&mut self, record: &Record<'_>) {
        let is_own = self.outcomes.is_empty() || matches!(record.cause, Cause::Timer(_));
        if matches!(record.cause, Cause::Remark(_)) {
            return;
        }
        if is_own && !self.outcomes.contains(&record.outcome.name()) {
            self.outcomes.push(record.outcome.name());
            if *record.outcome != Outcome::Handled {
                self.reason = record.reason();
            }
        }
        if record.outcome.is_failure() && self.failure.is_none() {
            let reason =
                if let Outcome::Invalid(reason) = record.outcome { Some(reason.clone()) } else { record.reason() };
            self.failure = reason.map(|reason| (record.outcome.name(), reason));
        }
        let room = Self::MOST_OPS - self.ops.len();
        self.ops.extend(record.report.ops().take(room).map(|(op, args)| (op, args.into())));
    }
}
