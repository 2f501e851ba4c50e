//! What expressions can read only during a step.

use crate::effort::Effort;
use crate::{Arena, EventId, LocalId, OpId, RunState, StateId, Value};
use alloc::vec::Vec;
use core::ops::Range;

#[derive(Clone, Debug, Default)]
pub(crate) struct StepContext {
    pub(crate) locals: Arena<LocalId, Value>,
    /// The step's input event, then those that it raised.
    pub(crate) events: Vec<Occurrence>,
    /// The arguments of all those events, end to end.
    pub(crate) event_args: Vec<Value>,
    /// The event that is being handled.
    pub(crate) current: Option<Occurrence>,
    /// The states that were active before the step, unless they still are.
    pub(crate) was: Vec<StateId>,
    /// No state has been left or entered.
    pub(crate) is_unmoved: bool,
    /// The confidence and entropy of the answer that is being handled.
    pub(crate) reading: Option<(Value, Value)>,
    pub(crate) effort: Effort,
}

impl StepContext {
    /// Forgets the last step's arguments, and keeps the input's.
    #[inline(always)]
    pub(crate) fn set_args(&mut self, args: &[Value]) {
        if self.event_args.len() != args.len() {
            self.event_args.resize(args.len(), Value::Whole(0));
        }
        for (own, arg) in self.event_args.iter_mut().zip(args) {
            own.set(arg);
        }
    }

    /// Notes the active states, before the first of them changes.
    #[inline(always)]
    pub(crate) fn keep_active(&mut self, state: &RunState) {
        if core::mem::take(&mut self.is_unmoved) {
            if self.was.len() != state.active.len() {
                self.was.resize(state.active.len(), StateId::ROOT);
            }
            self.was.copy_from_slice(&state.active);
        }
    }
}

/// What a step sends out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outbox {
    pub(crate) ops: Vec<(OpId, Range<usize>)>,
    /// The arguments of the ops and requests, end to end.
    pub(crate) args: Vec<Value>,
}

impl Outbox {
    pub(crate) const EMPTY: &Self = &Self { ops: Vec::new(), args: Vec::new() };
}

/// One time that an event came.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Occurrence {
    pub(crate) event: EventId,
    pub(crate) first_arg: usize,
    /// For `done`, the one state that hears it.
    pub(crate) addressee: Option<StateId>,
}
