//! The requests that wait for the scheduler. Keys take turns, so a flood on one holds up no other.

use super::request::{Rejection, Request};
use foldhash::HashMap;
use std::collections::VecDeque;

/// How many may wait for one key, and for all; and how many bytes.
const MOST_OF_A_KEY: usize = 10_000;
const MOST: usize = 100_000;
const MOST_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct Queue {
    /// The first request of each key, in the order of their turns.
    turns: VecDeque<Request>,
    /// The others, for every key that has a turn.
    others: HashMap<String, VecDeque<Request>>,
    len: usize,
    bytes: usize,
    pub(super) is_closed: bool,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Gives it back if there is no room for it.
    pub(super) fn push(&mut self, request: Request) -> Option<(Request, Rejection)> {
        let others = self.others.get_mut(&request.key);
        if self.is_closed {
            return Some((request, Rejection::Stopped));
        } else if self.len >= MOST || self.bytes >= MOST_BYTES {
            return Some((request, Rejection::Busy("too many inputs are waiting")));
        } else if others.as_ref().is_some_and(|others| others.len() >= MOST_OF_A_KEY) {
            return Some((request, Rejection::Busy("too many inputs are waiting for this run")));
        }
        (self.len, self.bytes) = (self.len + 1, self.bytes + request.bytes);
        match others {
            Some(others) => others.push_back(request),
            None => {
                self.others.insert(request.key.clone(), VecDeque::new());
                self.turns.push_back(request);
            }
        }
        None
    }

    pub(super) fn pop(&mut self) -> Option<Request> {
        let request = self.turns.pop_front()?;
        match self.others.get_mut(&request.key).and_then(VecDeque::pop_front) {
            Some(next) => self.turns.push_back(next),
            None => drop(self.others.remove(&request.key)),
        }
        (self.len, self.bytes) = (self.len - 1, self.bytes - request.bytes);
        Some(request)
    }
}
