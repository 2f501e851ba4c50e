//! All that a run remembers between two steps.

use crate::fault::Fallible;
use crate::ids::first_not;
use crate::{Arena, HandlerId, Id, Seam, StateId, Test, Value, VarId};
use alloc::vec::Vec;

/// Where a run stands.
#[derive(Clone, Debug, PartialEq)]
pub struct RunState {
    /// The active states in ascending order, the machine first. Empty before the start.
    pub active: Vec<StateId>,
    /// The context.
    pub vars: Arena<VarId, Value>,
    /// For each history, the states that it stands for. Empty until its parent has been left.
    pub history: Vec<Vec<StateId>>,
    /// The running timers, in the order of arming.
    pub timers: Vec<Timer>,
    /// The questions that wait for an answer, oldest first.
    pub requests: Vec<OpenRequest>,
    /// The id of the next request.
    pub next_request: RequestId,
    /// The duration since the run began.
    pub now: Value,
    /// A `final` state at the top has been reached.
    pub finished: bool,
}

/// A running timer.
#[derive(Clone, Debug, PartialEq)]
pub struct Timer {
    /// The `after` that it belongs to.
    pub handler: HandlerId,
    /// When it fires.
    pub deadline: Value,
}

/// Names one visit to a state with `decide`, so that an answer to an earlier visit is known as stale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestId(pub u64);

/// A question that waits for its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenRequest {
    /// Its id.
    pub id: RequestId,
    /// The state that asked.
    pub state: StateId,
}

impl Default for RunState {
    fn default() -> Self {
        Self {
            active: Vec::new(),
            vars: Arena::default(),
            history: Vec::new(),
            timers: Vec::new(),
            requests: Vec::new(),
            next_request: RequestId(0),
            now: Value::Whole(0),
            finished: false,
        }
    }
}

impl RunState {
    /// Becomes equal to `other`, in the memory that it already has.
    pub fn copy_from(&mut self, other: &Self) {
        self.active.clone_from(&other.active);
        if self.vars.len() == other.vars.len() {
            self.vars.iter_mut().zip(other.vars.iter()).for_each(|(own, value)| own.set(value));
        } else {
            self.vars = other.vars.clone();
        }
        if !(self.history.is_empty() && other.history.is_empty()) {
            self.history.clone_from(&other.history);
        }
        if !(self.timers.is_empty() && other.timers.is_empty()) {
            self.timers.clone_from(&other.timers);
        }
        self.requests.clone_from(&other.requests);
        self.next_request = other.next_request;
        self.now.set(&other.now);
        self.finished = other.finished;
    }

    /// Whether the state is active.
    #[inline]
    pub fn is_in(&self, state: StateId) -> bool {
        self.active.get(self.position_from(state.index())) == Some(&state)
    }

    /// The position of the first active state whose id is at least this.
    #[inline(always)]
    pub(crate) fn position_from(&self, index: usize) -> usize {
        first_not(&self.active, |state| state.index() < index)
    }

    /// Whether the request still waits for its answer.
    pub fn is_open(&self, request: RequestId) -> bool {
        self.requests.iter().any(|open| open.id == request)
    }

    /// The position of the timer that fires now, if any is due: the first that was armed.
    #[inline]
    pub fn due_timer(&self, mut seam: Seam<'_>) -> Fallible<Option<usize>> {
        for (position, timer) in self.timers.iter().enumerate() {
            if !seam.test(Test::Less, &self.now, &timer.deadline)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// The earliest deadline. Time passes no further before that timer has fired.
    #[inline]
    pub fn next_deadline(&self, mut seam: Seam<'_>) -> Option<&Value> {
        let deadlines = self.timers.iter().map(|timer| &timer.deadline);
        deadlines.reduce(|next, other| if seam.test(Test::Less, other, next) == Ok(true) { other } else { next })
    }
}
