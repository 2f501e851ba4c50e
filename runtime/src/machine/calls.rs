//! Gives calls their ids, and takes replies to them.

use super::{Listener, Machine};
use crate::json::read_value;
use crate::{CallReply, Callee, Cause, Failed, Input, OpNumber, OpenCall, Outcome, Refusal, Verdict};
use alloc::format;

impl Machine {
    /// The calls that wait for their replies, oldest first.
    pub fn open_calls(&self) -> &[OpenCall] {
        &self.calls.open
    }

    /// Takes a reply. It is refused as stale unless its call is open.
    pub fn reply(&mut self, line: u64, reply: &CallReply, listener: &mut impl Listener) {
        self.await_turn(line, listener);
        let is_meant = |call: &&OpenCall| match reply.to {
            Callee::Id(id) => call.id == id,
            Callee::Op(op, state) => call.op == op && state.is_none_or(|state| state == call.request.state),
        };
        let Some(&OpenCall { id, request, op, attempt, .. }) = self.calls.open.iter().find(is_meant) else {
            return self.note(line, Cause::Reply(reply, None), &Outcome::Refused(Refusal::NotCalled), listener);
        };
        let verdict = match (&reply.result, &self.table.ops[op].result) {
            (Err(reason), _) => Verdict::Failed(reason.as_str().into()),
            (Ok(_), None) => Verdict::Value(true.into()),
            (Ok(json), Some(ty)) => read_value(json, ty, &self.table)
                .map_or_else(|flaw| Verdict::Failed(format!("the reply {flaw}").into()), Verdict::Value),
        };
        let cause = Cause::Reply(reply, Some((id, op)));
        if matches!(verdict, Verdict::Failed(_)) && reply.attempt.is_some_and(|own| own != attempt) {
            return self.note(line, cause, &Outcome::Refused(Refusal::NotCalled), listener);
        }
        let outcome = self.step(Input::Answer(request.id, &verdict.into()));
        let failed = Failed::Answer { request: request.id, took_else: self.stepper.report().fallback.is_some() };
        self.conclude(line, cause, &outcome, failed, listener);
        self.settle(line, listener);
    }

    /// Notes the tries that the last step has sent, and the calls that it has ended.
    #[inline(never)]
    pub(super) fn follow_calls(&mut self, line: u64, cause: Cause<'_>) {
        let (report, calls) = (self.stepper.report(), &mut self.calls);
        calls.cancelled.clear();
        calls.tries.clear();
        for &(position, request) in &report.tries {
            let Some((op, args)) = report.ops().nth(position) else { continue };
            let call = match calls.open.iter().position(|call| call.request == request) {
                Some(known) => &mut calls.open[known],
                None => {
                    let id = OpNumber { step: self.steps, position: position as u32 };
                    calls.open.push_mut(OpenCall { id, request, op, args: args.into(), attempt: 0, line })
                }
            };
            call.attempt += 1;
            calls.tries.push((position, call.id, call.attempt));
        }
        let ended = calls.open.extract_if(.., |call| !self.state.is_open(call.request.id)).map(|call| call.id);
        calls
            .cancelled
            .extend(ended.filter(|&id| !matches!(cause, Cause::Reply(_, Some((answered, _))) if answered == id)));
    }
}
