//! Starts the ops that are bound, as far as there is room, and takes the ends of those that executors carry out.

use super::inbox::Message;
use super::{Launch, Scheduler, Slot};
use crate::op::Op;
use crate::ops::{Binding, Bindings, Cancel, Completion, OpRequest, Shells};
use crate::sink::Sink;
use afsmc_runtime::OpNumber;
use foldhash::HashMap;
use serde_json::Value as Json;
use std::collections::VecDeque;
use std::time::Duration;

/// How many commands and webhooks are at work at once. Each takes threads and files.
const MOST_AT_ONCE: usize = 200;

#[derive(Default)]
pub(super) struct Bound {
    bindings: Bindings,
    /// The ops whose steps are on disk, and for which there was no room.
    pub(super) waiting: VecDeque<(Slot, Op)>,
    /// By tickets, which are never used again.
    pub(super) executions: HashMap<u64, Execution>,
    last_ticket: u64,
    /// How many of them take a thread.
    threads: usize,
    /// It comes after the executions, so that they are cancelled before it waits for them.
    shells: Shells,
}

pub(super) struct Execution {
    slot: Slot,
    op: Op,
    takes_thread: bool,
    cancel: Cancel,
}

impl Bound {
    pub(super) fn new(bindings: Bindings) -> Self {
        Self { bindings, ..Self::default() }
    }
}

impl<S: Sink> Scheduler<S> {
    /// Whether any op is bound.
    pub(crate) fn has_bindings(&self) -> bool {
        !self.bound.bindings.0.is_empty()
    }

    fn has_room(&self) -> bool {
        self.bound.threads + self.commands.len() < MOST_AT_ONCE
    }

    pub(super) fn start_bound(&mut self, slot: Slot, op: Op) {
        let (has_room, instance) = (self.has_room(), &mut self.runs[slot].instance);
        if op.attempt.is_some() && !instance.agenda.tries.is_wanted(&op) {
            return;
        }
        let left = instance.calls().find(|(call, _)| call.number == op.number).and_then(|(_, left)| left);
        let left = left.map(|micros| Duration::from_micros(micros.max(0).unsigned_abs()));
        // On the real clock a call's own timer ends its try. On the virtual one that cannot fire meanwhile.
        let is_virtual = self.policy.is_sequential;
        let limit = |timeout: Duration| left.map_or(timeout, |left| if is_virtual { left } else { left + timeout });
        let key = instance.key.as_deref().map(String::from);
        let (request, wants_value) =
            (OpRequest { key, op: op.to_json() }, op.attempt.is_some() && op.table.ops[op.op].result.is_some());
        tracing::debug!(op = op.name(), id = %op.number, key = request.key, has_room, "starting");
        self.bound.last_ticket += 1;
        let (ticket, inbox) = (self.bound.last_ticket, self.inbox.stop.inbox.clone());
        let completion = || Completion::new(move |outcome| drop(inbox.send(Message::Done(ticket, outcome))));
        let (cancel, takes_thread) = match self.bound.bindings.0.get_mut(&op.op) {
            Some(Binding::Program(executor)) => (executor.start(request, completion()), false),
            _ if !has_room => return self.bound.waiting.push_back((slot, op)),
            #[cfg(feature = "webhooks")]
            Some(Binding::Webhook(webhook, timeout)) => {
                (webhook.post(request, limit(*timeout), wants_value, completion()), true)
            }
            Some(Binding::Command(command, timeout)) if op.attempt.is_some() => {
                (self.bound.shells.call(command, &request, limit(*timeout), wants_value, completion()), true)
            }
            Some(Binding::Command(command, timeout)) => {
                let (command, timeout) = (command.clone(), *timeout);
                return self.start_command(slot, op, &request, (&command, timeout));
            }
            None => return,
        };
        self.bound.executions.insert(ticket, Execution { slot, op, takes_thread, cancel });
        self.bound.threads += usize::from(takes_thread);
    }

    /// Starts the ops that have waited for room.
    pub(super) fn use_room(&mut self) {
        while self.has_room() && self.may_go_on() {
            let Some((slot, op)) = self.bound.waiting.pop_front() else { return };
            self.start_bound(slot, op);
        }
    }

    pub(super) fn finish_execution(&mut self, ticket: u64, outcome: Result<Json, String>) {
        let Some(Execution { slot, op, takes_thread, cancel }) = self.bound.executions.remove(&ticket) else { return };
        cancel.disarm();
        self.bound.threads -= usize::from(takes_thread);
        let agenda = &mut self.runs[slot].instance.agenda;
        if op.attempt.is_some() {
            agenda.tries.finish(&op, outcome);
            self.runs.touch(slot);
        } else {
            agenda.current = None;
            self.finish_op(slot, &op, outcome.map(drop));
        }
        self.use_room();
    }

    pub(super) fn cancel_call(&mut self, slot: Slot, id: OpNumber) {
        let is_its = |other: Slot, op: &Op| other == slot && op.number == id;
        self.launches.retain(|(other, launch)| !matches!(launch, Launch::Bound(op) if is_its(*other, op)));
        self.bound.waiting.retain(|(other, op)| !is_its(*other, op));
        let ended = self.bound.executions.extract_if(|_, execution| is_its(execution.slot, &execution.op));
        self.bound.threads -= ended.filter(|(_, execution)| execution.takes_thread).count();
        self.use_room();
    }

    /// Ends all that is being done for some runs, or waits to be, without a word to them.
    #[cfg(feature = "store")]
    pub(super) fn abandon_jobs(&mut self, is_meant: impl Fn(Slot) -> bool) {
        self.launches.retain(|&(slot, _)| !is_meant(slot));
        self.bound.waiting.retain(|&(slot, _)| !is_meant(slot));
        self.bound.executions.retain(|_, execution| !is_meant(execution.slot));
        self.bound.threads = self.bound.executions.values().filter(|execution| execution.takes_thread).count();
        self.commands.abandon(is_meant);
    }
}
