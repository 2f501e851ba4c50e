//! What it takes to put a run back as it was before a step.

use crate::{Id, OpenRequest, RequestId, RunState, StateId, Timer, Value, VarId};
use alloc::vec::Vec;

/// Timers and requests are few, so they are copied. The context and histories may be many, so
/// only what the step overwrites is kept.
#[derive(Clone, Debug, Default)]
pub(super) struct Undo {
    timers: Vec<Timer>,
    requests: Vec<OpenRequest>,
    pub(super) next_request: RequestId,
    vars: Vec<(VarId, Value)>,
    /// The slot of each history that was overwritten, and where its old states start in `history_states`.
    history: Vec<(usize, usize)>,
    history_states: Vec<StateId>,
    /// Which vars are in `vars`, so that a loop's every value is not kept.
    is_kept: Vec<bool>,
}

impl Undo {
    pub(super) fn mark(&mut self, state: &RunState) {
        self.timers.clone_from(&state.timers);
        self.requests.clone_from(&state.requests);
        self.next_request = state.next_request;
        self.is_kept.resize(state.vars.len(), false);
        while let Some((var, _)) = self.vars.pop() {
            self.is_kept[var.index()] = false;
        }
        self.history.clear();
        self.history_states.clear();
    }

    #[inline]
    pub(super) fn assign(&mut self, state: &mut RunState, var: VarId, value: Value) {
        if value.as_whole().is_some_and(|number| state.vars[var].as_whole() == Some(number)) {
            return;
        }
        let old = core::mem::replace(&mut state.vars[var], value);
        if !core::mem::replace(&mut self.is_kept[var.index()], true) {
            self.vars.push((var, old));
        }
    }

    /// Whether any var may have a new value.
    pub(super) fn has_assigned(&self) -> bool {
        !self.vars.is_empty()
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

    pub(super) fn roll_back(&mut self, state: &mut RunState, was_active: &[StateId]) {
        state.active.clear();
        state.active.extend_from_slice(was_active);
        state.timers.clone_from(&self.timers);
        state.requests.clone_from(&self.requests);
        state.next_request = self.next_request;
        state.finished = false;
        for (var, old) in &self.vars {
            state.vars[*var] = old.clone();
        }
        while let Some((slot, first)) = self.history.pop() {
            state.history[slot].clear();
            state.history[slot].extend(self.history_states.drain(first..));
        }
    }
}
