//! The inputs that wait until no active state defers them.

use crate::limits::{MAX_BACKLOG, MAX_BACKLOG_BYTES};
use crate::{EventId, Origin, Value};
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

/// One queue an event, so that finding the next input to offer does not depend on how many wait.
#[derive(Clone, Debug, Default)]
pub(crate) struct Backlog {
    queues: BTreeMap<EventId, VecDeque<Deferred>>,
    shares: [usize; Origin::SHARES],
    len: usize,
    bytes: [usize; Origin::SHARES],
}

/// An input that waits.
#[derive(Clone, Debug, PartialEq)]
pub struct Deferred {
    /// The step that deferred it.
    pub step: u64,
    /// Its line.
    pub line: u64,
    /// Where it came from.
    pub origin: Origin,
    /// The event.
    pub event: EventId,
    /// A value for each of its fields.
    pub args: Vec<Value>,
}

impl Deferred {
    fn bytes(&self) -> usize {
        self.args.iter().map(Value::size).sum()
    }
}

impl Backlog {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_full(&self, origin: Origin) -> bool {
        self.shares[origin.share()] >= MAX_BACKLOG || self.bytes[origin.share()] >= MAX_BACKLOG_BYTES
    }

    pub(crate) fn push(&mut self, deferred: Deferred) {
        self.shares[deferred.origin.share()] += 1;
        self.bytes[deferred.origin.share()] += deferred.bytes();
        self.len += 1;
        self.queues.entry(deferred.event).or_default().push_back(deferred);
    }

    /// Each event that waits, with the step that deferred its oldest input.
    pub(crate) fn oldest(&self) -> impl Iterator<Item = (u64, EventId)> {
        self.queues.iter().filter_map(|(&event, queue)| Some((queue.front()?.step, event)))
    }

    /// Takes out an event's oldest input.
    pub(crate) fn release(&mut self, event: EventId) -> Option<Deferred> {
        let deferred = self.queues.get_mut(&event)?.pop_front()?;
        self.shares[deferred.origin.share()] -= 1;
        self.bytes[deferred.origin.share()] -= deferred.bytes();
        self.len -= 1;
        Some(deferred)
    }

    pub(crate) fn queues(&self) -> impl Iterator<Item = (EventId, &VecDeque<Deferred>)> {
        self.queues.iter().map(|(&event, queue)| (event, queue))
    }

    /// The line and the event of every input that waits, oldest first.
    pub(crate) fn waiting(&self) -> Vec<(u64, EventId)> {
        let mut all: Vec<&Deferred> = self.queues.values().flatten().collect();
        all.sort_by_key(|deferred| deferred.step);
        all.into_iter().map(|deferred| (deferred.line, deferred.event)).collect()
    }
}
