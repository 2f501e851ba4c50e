//! The ops and questions that are still to be dealt with, and whose turn it is.

use super::policy::{OpHandler, Policy};
use super::tries::{CallJob, Tries};
use crate::op::Op;
use crate::stream::Stream;
use afsmc_compiler::standard::StandardOp;
use afsmc_runtime::{OpNumber, Record, Request, RequestId, RunState, SentOp};
use std::collections::VecDeque;

/// Ops are done in order, one at a time, and so is a model's work. Neither waits for the other, except that
/// the conversation's ops and its probes keep their order.
#[derive(Default)]
pub(crate) struct Agenda {
    /// The ops that have not been begun.
    queue: VecDeque<Op>,
    /// The op that a command or a model is at work on.
    pub(crate) current: Option<Op>,
    /// The ops that are done once the reader of the output, or the program, has them.
    pub(crate) outbox: Vec<Op>,
    /// Stored ops that wait for a handler which this process lacks.
    pub(crate) parked: Vec<Op>,
    /// The ops that have been finished since the run was saved.
    pub(crate) finished: Vec<OpNumber>,
    pub(crate) tries: Tries,
    /// The calls that have been cancelled since the program last asked.
    pub(crate) cancelled: Vec<OpNumber>,
    /// Oldest first. Some may have been cancelled since.
    pub(crate) questions: Vec<Asked>,
    /// A question or a turn of this run is with the models.
    pub(crate) awaits_model: bool,
}

/// A question, and where it arose.
#[derive(Clone, Debug)]
pub(crate) struct Asked {
    pub(crate) request: Request,
    pub(crate) step: u64,
    pub(crate) stream: Stream,
    /// A model has it, or none will.
    pub(crate) is_begun: bool,
}

pub(crate) enum Job {
    Op(Op),
    Question(Asked),
    Call(CallJob),
}

impl Agenda {
    /// What a stored run had left. Its ops are parked until [`Agenda::adopt`].
    pub(crate) fn stored(ops: Vec<Op>, questions: Vec<Asked>) -> Self {
        Self { parked: ops, questions, ..Self::default() }
    }

    /// Queues the stored ops that have a handler, and gives up those of the others whose names are to be forgotten.
    pub(crate) fn adopt(&mut self, policy: &Policy, forgets: &[String]) {
        self.questions.iter_mut().for_each(|asked| asked.is_begun = !policy.has_model[asked.request.probe]);
        for op in std::mem::take(&mut self.parked) {
            let is_taken = policy.hands_ops_over && StandardOp::of(&policy.table, op.op).is_none();
            match op.is_owed && policy.handlers[op.op].is_output() && !is_taken {
                false => self.enqueue(policy, op),
                true if forgets.iter().any(|name| name == op.name()) => self.finished.push(op.number),
                true => self.parked.push(op),
            }
        }
    }

    pub(super) fn add(&mut self, policy: &Policy, record: &Record<'_>) {
        let (step, stream) = (record.step, Stream::from(*record.origin));
        for SentOp { id, op, args, attempt } in record.ops() {
            if policy.handlers[op] != OpHandler::Report || policy.hands_ops_over || policy.is_durable {
                let (table, line) = (policy.table.clone(), record.line);
                let op = Op { table, op, args: args.into(), number: id, attempt, line, stream, is_owed: false };
                if attempt.is_some() { self.add_try(policy, op) } else { self.enqueue(policy, op) }
            }
        }
        self.tries.keep_only(&record.calls.open);
        if policy.hands_ops_over {
            self.cancelled.extend(&record.calls.cancelled);
        }
        for request in record.requests() {
            // While a model is slow, cancelled questions must not pile up.
            self.questions.retain(|older| record.state.is_open(older.request.id));
            self.questions.push(Asked { is_begun: !policy.has_model[request.probe], request, step, stream });
        }
    }

    /// An open call is the machine's to remember, so a try that is only reported needs no place here.
    pub(super) fn add_try(&mut self, policy: &Policy, op: Op) {
        if policy.handlers[op.op] == OpHandler::Bound {
            self.tries.add(op);
        } else if policy.hands_ops_over {
            self.outbox.push(op);
        }
    }

    fn enqueue(&mut self, policy: &Policy, mut op: Op) {
        let handler = policy.handlers[op.op];
        op.is_owed |= !handler.is_output();
        if handler == OpHandler::Report {
            return self.outbox.push(op);
        }
        if handler.is_output() && policy.hands_ops_over {
            self.outbox.push(op.clone());
        }
        self.queue.push_back(op);
    }

    /// For a replay, which carries out none.
    #[cfg(feature = "store")]
    pub(crate) fn drop_ops(&mut self) {
        self.queue.clear();
        self.outbox.clear();
    }

    /// How many ops are being carried out, or wait their turn.
    pub(crate) fn ops_in_hand(&self) -> usize {
        self.queue.len() + usize::from(self.current.is_some())
    }

    /// Whether a handler or a model has yet to come back.
    pub(crate) fn is_at_work(&self) -> bool {
        self.ops_in_hand() > 0 || self.awaits_model || !self.tries.is_empty()
    }

    /// The unfinished ops of this step and later ones.
    pub(crate) fn ops_from(&self, step: u64) -> impl Iterator<Item = &Op> {
        let queued = self.queue.range(self.queue.partition_point(|op| op.number.step < step)..);
        let others = self.parked.iter().chain(&self.outbox).chain(&self.current);
        others.filter(move |op| op.number.step >= step && op.attempt.is_none()).chain(queued)
    }

    #[inline]
    pub(crate) fn may_have_jobs(&self) -> bool {
        !self.queue.is_empty() || self.questions.iter().any(|asked| !asked.is_begun) || self.tries.may_have_jobs()
    }

    /// Whether a journal has all that there is to it.
    pub(crate) fn is_idle(&self) -> bool {
        !self.is_at_work() && !self.may_have_jobs() && self.outbox.is_empty() && self.finished.is_empty()
    }

    /// Whether a model, or the host itself, has yet to answer something that this line or an earlier one led to.
    #[cfg(feature = "store")]
    pub(crate) fn owes_answer(&self, policy: &Policy, state: &RunState, line: u64) -> bool {
        let is_open = |Asked { request, .. }: &Asked| {
            request.line <= line && policy.has_model[request.probe] && state.is_open(request.id)
        };
        let next_op = self.current.as_ref().or(self.queue.front());
        self.questions.iter().any(is_open)
            || next_op.is_some_and(|op| op.line <= line && policy.handlers[op.op] != OpHandler::Bound)
    }

    /// The model's job, this question or else the current turn, was not done after all.
    pub(crate) fn put_back(&mut self, question: Option<RequestId>) {
        self.awaits_model = false;
        match question {
            Some(id) => self.questions.iter_mut().for_each(|asked| asked.is_begun &= asked.request.id != id),
            None => self.current.take().into_iter().for_each(|op| self.queue.push_front(op)),
        }
    }

    /// The oldest job that can begin.
    pub(crate) fn next(&mut self, policy: &Policy, state: &RunState) -> Option<Job> {
        self.questions.retain(|asked| state.is_open(asked.request.id));
        if let Some(job) = self.tries.next_urgent() {
            return Some(Job::Call(job));
        } else if !policy.is_sequential {
            return self.tries.next_reply(false).map(Job::Call).or_else(|| self.next_in_line(policy));
        }
        let is_free = !self.awaits_model && self.current.is_none();
        is_free.then(|| self.next_in_line(policy).or_else(|| self.tries.next_reply(true).map(Job::Call)))?
    }

    fn next_in_line(&mut self, policy: &Policy) -> Option<Job> {
        let is_turn = |op: &Op| policy.handlers[op.op].is_turn();
        let awaits_turn = |asked: &Asked| {
            let mut earlier = self.queue.iter().take_while(|op| op.number.step <= asked.step);
            policy.table.probes[asked.request.probe].in_conversation && earlier.any(is_turn)
        };
        let question = self.questions.iter().position(|asked| {
            !self.awaits_model && !asked.is_begun && policy.has_model[asked.request.probe] && !awaits_turn(asked)
        });
        let op = self.queue.pop_front_if(|op| {
            self.current.is_none()
                && !(self.awaits_model && is_turn(op))
                && question.is_none_or(|question| op.number.step <= self.questions[question].step)
        });
        op.map(Job::Op).or_else(|| {
            let asked = &mut self.questions[question?];
            asked.is_begun = true;
            Some(Job::Question(asked.clone()))
        })
    }
}
