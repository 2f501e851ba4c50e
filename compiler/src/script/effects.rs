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
    /// What `ops` holds, by [`Value::size`].
    bytes: usize,
    /// Where the ops start that came after there was no more room.
    late: usize,
}

impl Effects {
    /// A long wait may cause any number of ops, and a run must not grow with them.
    const MOST_BYTES: usize = 64 << 20;
    /// What an op counts as, beside its arguments.
    const OP_BYTES: usize = 512;

    /// Forgets everything, before the next input.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.outcomes.clear();
        self.reason = None;
        self.failure = None;
        self.ops.clear();
        self.bytes = 0;
    }

    /// Takes note of a step.
    #[inline(always)]
    pub fn add(&mut self, record: &Record<'_>) {
        let is_own = self.outcomes.is_empty() || matches!(record.cause, Cause::Timer(_));
        if matches!(record.cause, Cause::Remark(_)) {
            return;
        }
        if is_own && (self.outcomes.is_empty() || !self.outcomes.contains(&record.outcome.name())) {
            self.outcomes.push(record.outcome.name());
            if !matches!(record.outcome, Outcome::Handled) {
                self.reason = record.reason();
            }
        }
        if record.outcome.is_failure() && self.failure.is_none() {
            let reason =
                if let Outcome::Invalid(reason) = record.outcome { Some(reason.clone()) } else { record.reason() };
            self.failure = reason.map(|reason| (record.outcome.name(), reason));
        }
        for (op, args) in record.report.ops() {
            self.add_op(op, args);
        }
    }

    fn add_op(&mut self, op: OpId, args: &[Value]) {
        // One of each kind is always kept, so that `expect no` is never wrongly content.
        if self.bytes < Self::MOST_BYTES {
            self.bytes += Self::OP_BYTES + args.iter().map(Value::size).sum::<usize>();
            self.ops.push((op, args.into()));
            self.late = self.ops.len();
        } else if self.ops[self.late..].iter().all(|&(kept, _)| kept != op) {
            self.ops.push((op, args.into()));
        }
    }
}
