//! What may come between two steps. [`Machine`](crate::Machine) and the prover both go by this, so a proof covers every run.

use crate::{EventId, HandlerId, Outcome, Report, RequestId, RunState, Table};

/// Whose input comes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Turn {
    /// Nobody's: the run has ended.
    Over,
    /// The oldest deferred input of this event.
    Release(EventId),
    /// The first timer that is due.
    Timer,
    /// Any input from outside: an event, an invalid line, an answer, or time passing up to the next deadline.
    Outside,
}

impl Turn {
    /// `deferred` has the events in the backlog, each with a number that is lower for an older input.
    #[inline]
    pub fn of(table: &Table, state: &RunState, deferred: impl Iterator<Item = (u64, EventId)>, is_due: bool) -> Self {
        match deferred.filter(|&(_, event)| !state.defers(table, event)).min() {
            _ if state.finished => Self::Over,
            Some((_, event)) => Self::Release(event),
            None if is_due => Self::Timer,
            None => Self::Outside,
        }
    }
}

/// The input of a step that has failed.
#[derive(Clone, Copy, Debug)]
pub enum Failed {
    /// The start.
    Start,
    /// A line that is no input of the machine.
    Line,
    /// An event.
    Event(EventId),
    /// The timer of this `after`. It is still due.
    Timer(HandlerId),
    /// The answer to a request, which is still open.
    Answer {
        /// The request.
        request: RequestId,
        /// Whether it was the `else` that failed.
        took_else: bool,
    },
}

/// What has to follow a failure, before any [`Turn`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// A step with the event `error`.
    Error,
    /// A step in which this request is answered by a failure, and so takes `else`.
    Fallback(RequestId),
    /// The run ends.
    Halt,
}

/// Gives the remedies for one failure in turn.
///
/// Nobody can send a timer or an `else` again. So if its state stays, the run ends, and does not go on as if it had never been there.
#[derive(Clone, Copy, Debug)]
pub struct Recovery {
    failed: Failed,
    last: Option<Remedy>,
}

impl Recovery {
    /// For a step that has just been undone.
    pub fn after(failed: Failed) -> Self {
        Self { failed, last: None }
    }

    /// The next remedy. `outcome` and `report` are those of the latest step: the one that failed, or the last remedy's.
    pub fn next(&mut self, table: &Table, state: &RunState, outcome: &Outcome, report: &Report) -> Option<Remedy> {
        self.last = match (self.last, self.failed) {
            (Some(Remedy::Halt), _) => None,
            (Some(Remedy::Error), _) if outcome.is_failure() => Some(Remedy::Halt),
            (Some(Remedy::Error), _) => self.after_error(table, state, &report.entered),
            _ if !outcome.is_failure() => None,
            (_, Failed::Start | Failed::Event(EventId::ERROR)) => Some(Remedy::Halt),
            _ if table.is_handled(EventId::ERROR) && !state.finished => Some(Remedy::Error),
            _ => self.after_error(table, state, &[]),
        };
        self.last
    }

    fn after_error(&mut self, table: &Table, state: &RunState, entered: &[crate::StateId]) -> Option<Remedy> {
        match &mut self.failed {
            Failed::Timer(handler) => {
                let source = table.handlers[*handler].source;
                (state.is_in(source) && !entered.contains(&source) && !state.finished).then_some(Remedy::Halt)
            }
            Failed::Answer { request, took_else } if state.is_open(*request) => {
                Some(if core::mem::replace(took_else, true) { Remedy::Halt } else { Remedy::Fallback(*request) })
            }
            _ => None,
        }
    }
}
