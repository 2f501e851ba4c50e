//! The inputs that wait until no active state defers them.

use crate::{EventId, RunState, Table, Value};
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

/// The most inputs that may be deferred at once.
pub const MAX_BACKLOG: usize = 100_000;

/// One queue an event, so that finding the next input to offer does not depend on how many wait.
#[derive(Clone, Debug, Default)]
pub(crate) struct Backlog {
    queues: BTreeMap<EventId, VecDeque<Deferred>>,
    arrivals: u64,
    len: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Deferred {
    arrival: u64,
    pub(crate) line: u64,
    pub(crate) event: EventId,
    pub(crate) args: Vec<Value>,
}

impl Backlog {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn push(&mut self, line: u64, event: EventId, args: &[Value]) {
        self.queues.entry(event).or_default().push_back(Deferred {
            arrival: self.arrivals,
            line,
            event,
            args: args.into(),
        });
        self.arrivals += 1;
        self.len += 1;
    }

    /// Takes out the oldest input that no active state defers.
    pub(crate) fn release(&mut self, table: &Table, state: &RunState) -> Option<Deferred> {
        if self.len == 0 {
            return None;
        }
        let is_held = |event| state.active.iter().any(|&active| table.states[active].defers.contains(event));
        let free = self.queues.iter_mut().filter(|(event, queue)| !queue.is_empty() && !is_held(event));
        let (_, oldest) = free.min_by_key(|(_, queue)| queue[0].arrival)?;
        self.len -= 1;
        oldest.pop_front()
    }

    /// The line and the event of every input that waits, oldest first.
    pub(crate) fn waiting(&self) -> Vec<(u64, EventId)> {
        let mut all: Vec<&Deferred> = self.queues.values().flatten().collect();
        all.sort_by_key(|deferred| deferred.arrival);
        all.into_iter().map(|deferred| (deferred.line, deferred.event)).collect()
    }
}
