//! A run's state whose values may be open, and the inputs that it can take.

use crate::constraints::PathConstraints;
use crate::model::Model;
use crate::precision::Abstraction;
use afsmc_runtime::{EventId, HandlerId, RunState, StateId};
use smallvec::SmallVec;

/// One input, with its values left open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Move {
    /// The start, or going on with a stored run.
    Start,
    Event(EventId),
    /// A deferred input comes back.
    Release(EventId),
    /// Any answer to this state's request.
    Answer(StateId),
    /// Time passes until the next timer fires.
    Timer,
    /// Where times are clocks: this timer fires.
    Fire(HandlerId),
    /// Some time passes, too little for any timer.
    Wait,
    /// With no timer running, more time passes than any comparison can tell apart.
    LongWait,
    /// A step of something that the slice leaves out.
    Hidden,
}

#[derive(Clone)]
pub(crate) struct SymbolicState<'a> {
    pub(crate) constraints: PathConstraints<'a>,
    pub(crate) state: RunState,
    pub(crate) backlog: Backlog,
}

/// The deferred inputs, without their fields.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Backlog {
    /// Those that are sure to wait, oldest first.
    pub(crate) known: SmallVec<[EventId; 4]>,
    /// Any others may wait too.
    pub(crate) is_open: bool,
}

impl Backlog {
    pub(crate) fn defer(&mut self, event: EventId, abstraction: Abstraction) {
        if self.known.iter().filter(|&&other| other == event).count() < abstraction.most_deferred {
            self.known.push(event);
        } else {
            self.is_open = true;
        }
    }

    pub(crate) fn release(&mut self, event: EventId) {
        if let Some(position) = self.known.iter().position(|&other| other == event) {
            self.known.remove(position);
        }
    }
}

impl<'a> SymbolicState<'a> {
    pub(crate) fn before_start(model: &'a Model, abstraction: Abstraction) -> Self {
        let tuning = abstraction.precision.tuning(!model.goals.is_empty());
        Self {
            constraints: PathConstraints::new(model.table(), &model.slice.members, tuning, model.overflow_sites()),
            state: RunState::new(model.table()),
            backlog: Backlog { known: SmallVec::new(), is_open: abstraction.most_deferred == 0 },
        }
    }

    /// Becomes equal to `other`, and keeps its own decisions.
    #[inline]
    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.constraints.copy_from(&other.constraints);
        self.state.copy_from(&other.state);
        self.backlog.is_open = other.backlog.is_open;
        if !(self.backlog.known.is_empty() && other.backlog.known.is_empty()) {
            self.backlog.known.clone_from(&other.backlog.known);
        }
    }
}
