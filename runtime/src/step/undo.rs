//! What it takes to put a run back as it was before a step.

use crate::context::StepContext;
use crate::{Arena, OpenRequest, RequestId, RunState, StateId, Table, Timer, Value, VarId};
use alloc::sync::Arc;
use alloc::vec::Vec;

/// Only what the step overwrites is kept: each var and history, and the timers and requests as a whole.
#[derive(Clone, Debug, Default)]
pub(super) struct Undo {
    has_waits: bool,
    timers: Vec<Timer>,
    requests: Vec<OpenRequest>,
    pub(super) next_request: RequestId,
    /// The number of this step, and of the last one that assigned anything.
    step: u64,
    assigned_in: u64,
    /// For each var, the last step that assigned it, and its value before that step.
    vars: Arena<VarId, (u64, Value)>,
    /// The texts that grew in place before any assignment, each with its length before.
    appended: Vec<(VarId, usize)>,
    /// The slot of each history that was overwritten, and where its old states start in `history_states`.
    history: Vec<(usize, usize)>,
    history_states: Vec<StateId>,
}

impl Undo {
    pub(super) fn new(table: &Table) -> Self {
        Self { vars: table.vars.map(|_| (0, Value::Whole(0))), ..Self::default() }
    }

    /// Forgets the last step.
    #[inline]
    pub(super) fn mark(&mut self, state: &RunState) {
        self.has_waits = false;
        self.next_request = state.next_request;
        self.step += 1;
        self.appended.clear();
        self.history.clear();
        self.history_states.clear();
    }

    /// Notes the timers and the requests, before the first of them changes.
    #[inline]
    pub(super) fn keep_waits(&mut self, state: &RunState) {
        if !core::mem::replace(&mut self.has_waits, true) {
            self.timers.clone_from(&state.timers);
            self.requests.clone_from(&state.requests);
        }
    }

    #[inline(never)]
    pub(super) fn assign(&mut self, state: &mut RunState, var: VarId, value: Value) {
        let (old, (step, kept)) = (core::mem::replace(&mut state.vars[var], value), &mut self.vars[var]);
        self.assigned_in = self.step;
        if core::mem::replace(step, self.step) != self.step {
            *kept = old;
        }
    }

    /// The same, without moving whole values about where only their numbers change.
    #[inline(always)]
    pub(super) fn assign_whole(&mut self, state: &mut RunState, var: VarId, number: i64) {
        let (Value::Whole(own), (step, Value::Whole(kept))) = (&mut state.vars[var], &mut self.vars[var]) else {
            return self.assign(state, var, Value::Whole(number));
        };
        if *own != number {
            if core::mem::replace(step, self.step) != self.step {
                *kept = *own;
            }
            (*own, self.assigned_in) = (number, self.step);
        }
    }

    /// Adds to the end of a text. It is copied only if something else holds it too.
    pub(super) fn append(&mut self, state: &mut RunState, var: VarId, more: &str) {
        let Value::Text(text) = &mut state.vars[var] else { return };
        if self.vars[var].0 != self.step {
            self.appended.push((var, text.len()));
        }
        self.assigned_in = self.step;
        Arc::make_mut(text).push_str(more);
    }

    /// Whether any var may have a new value.
    pub(super) fn has_assigned(&self) -> bool {
        self.assigned_in == self.step
    }

    pub(super) fn remember(
        &mut self,
        history: &mut [Vec<StateId>],
        slot: usize,
        states: impl Iterator<Item = StateId>,
    ) {
        self.history.push((slot, self.history_states.len()));
        self.history_states.append(&mut history[slot]);
        history[slot].extend(states);
    }

    #[cold]
    pub(super) fn roll_back(&mut self, state: &mut RunState, context: &StepContext) {
        if !context.is_unmoved {
            state.active.clone_from(&context.was);
        }
        if self.has_waits {
            state.timers.clone_from(&self.timers);
            state.requests.clone_from(&self.requests);
        }
        state.next_request = self.next_request;
        state.finished = false;
        for (var, (_, old)) in self.vars.entries().filter(|(_, (step, _))| *step == self.step) {
            state.vars[var] = old.clone();
        }
        while let Some((var, length)) = self.appended.pop() {
            if let Value::Text(text) = &mut state.vars[var] {
                Arc::make_mut(text).truncate(length);
            }
        }
        while let Some((slot, first)) = self.history.pop() {
            state.history[slot].clear();
            state.history[slot].extend(self.history_states.drain(first..));
        }
    }
}
