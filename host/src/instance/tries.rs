//! The tries of a run's calls that the host carries out. They go side by side, beside its other work.

use crate::op::Op;
use afsmc_runtime::{OpNumber, OpenCall};
use serde_json::Value as Json;

#[derive(Default)]
pub(crate) struct Tries {
    /// In the order of sending. One that has timed out goes on, since its success still counts.
    open: Vec<Try>,
    /// The calls that have ended while a try was at work.
    ended: Vec<OpNumber>,
}

struct Try {
    op: Op,
    is_begun: bool,
    result: Option<Result<Json, String>>,
}

pub(crate) enum CallJob {
    Begin(Op),
    /// Ends the tries of the call with this id.
    Cancel(OpNumber),
    Reply(Op, Result<Json, String>),
}

impl Tries {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.ended.is_empty()
    }

    pub(super) fn add(&mut self, op: Op) {
        self.open.push(Try { op, is_begun: false, result: None });
    }

    /// Gives up the tries of the calls that are not among these.
    pub(super) fn keep_only(&mut self, calls: &[OpenCall]) {
        let ended = self.open.extract_if(.., |one| calls.iter().all(|call| call.id != one.op.number));
        self.ended.extend(ended.filter(|one| one.is_begun && one.result.is_none()).map(|one| one.op.number));
    }

    fn find(&mut self, op: &Op) -> Option<&mut Try> {
        self.open.iter_mut().find(|one| (one.op.number, one.op.attempt) == (op.number, op.attempt))
    }

    /// Whether a try's call is still open.
    pub(crate) fn is_wanted(&mut self, op: &Op) -> bool {
        self.find(op).is_some()
    }

    pub(crate) fn finish(&mut self, op: &Op, result: Result<Json, String>) {
        if let Some(one) = self.find(op) {
            one.result = Some(result);
        }
    }

    #[inline]
    pub(super) fn may_have_jobs(&self) -> bool {
        !self.ended.is_empty() || self.open.iter().any(|one| !one.is_begun || one.result.is_some())
    }

    /// What waits for no other job.
    pub(super) fn next_urgent(&mut self) -> Option<CallJob> {
        self.ended.pop().map(CallJob::Cancel).or_else(|| {
            let one = self.open.iter_mut().find(|one| !one.is_begun)?;
            one.is_begun = true;
            Some(CallJob::Begin(one.op.clone()))
        })
    }

    /// A reply that has come. `in_order`, it waits for those of earlier tries.
    pub(super) fn next_reply(&mut self, in_order: bool) -> Option<CallJob> {
        let position =
            self.open.iter().position(|one| one.result.is_some()).filter(|&first| first == 0 || !in_order)?;
        let Try { op, result, .. } = self.open.remove(position);
        Some(CallJob::Reply(op, result?))
    }
}
