//! What a step may spend, so that no machine takes all the memory or never comes back.
//!
//! The unit is a byte that is built. Other work counts as the bytes that could be built in its time. Only
//! what a short source can multiply is counted: texts, lists, `let`s, `got`, statements, events and ops.

use crate::fault::Fallible;
use crate::limits::MAX_EFFORT;
use crate::{Binary, FaultKind, Value};
use core::cell::Cell;

/// A `let` that is read, a statement, or an item that is looked at.
pub(crate) const GLANCE: usize = 4;
/// An item of a new list, an event, an op, or one of their arguments.
pub(crate) const ITEM: usize = 64;

/// What a step has spent so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Effort(Cell<usize>);

impl Effort {
    #[inline]
    pub(crate) fn spend(&self, cost: usize) -> Fallible<()> {
        self.0.set(self.0.get().saturating_add(cost));
        if self.0.get() <= MAX_EFFORT { Ok(()) } else { Err(FaultKind::Overwork.into()) }
    }

    /// Begins again, and gives what had been spent.
    #[inline]
    pub(crate) fn reset(&self) -> usize {
        self.0.take()
    }

    /// Pays for looking through a value.
    #[inline]
    pub(crate) fn read(&self, value: &Value) -> Fallible<()> {
        match value {
            Value::Text(text) => self.spend(text.len() / 8),
            Value::List(list) => self.spend(list.len() * GLANCE + value.size() / 8),
            _ => Ok(()),
        }
    }

    /// Pays for the result of an operation on `whole`. A list shares the items that it keeps.
    #[inline]
    pub(crate) fn build(&self, op: Binary, whole: &Value, result: &Value) -> Fallible<()> {
        match (op, whole, result) {
            (_, Value::Text(_), Value::Text(text)) => self.spend(text.len()),
            (Binary::Join | Binary::First | Binary::After, Value::List(before), Value::List(after)) => {
                self.spend(before.len().abs_diff(after.len()).min(after.len()) * ITEM)
            }
            _ => Ok(()),
        }
    }
}
