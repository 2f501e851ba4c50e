//! The compiled form of a machine.

mod index;
mod names;
mod queries;
mod stored;
mod validate;

pub use crate::ir::*;
pub use validate::{MAX_CHOICES, MAX_FIELDS, MAX_NESTING, MAX_TYPE_DEPTH, oversized_records};

use crate::{EventId, HandlerId, Id, StateId};
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Deref;
use index::Index;
pub(crate) use index::{EntryPlan, Listeners, Route, Span, StateIndex};

/// A machine that is ready to run. Every way to make one validates it, so no step on it panics.
#[derive(Clone, Debug)]
pub struct Table {
    parts: Parts,
    pub(crate) index: Index,
}

/// Why some parts or bytes are not a table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TableError {
    /// The bytes do not start as a built table does.
    #[error("it is not a built table")]
    NotATable,
    /// A later release wrote it.
    #[error("it has format version {0}, and this release reads up to version {max}", max = stored::VERSION)]
    Newer(u32),
    /// It was cut short or changed.
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl Table {
    /// Validates the parts, and works out what the step looks up.
    pub fn new(parts: Parts) -> Result<Self, TableError> {
        validate::validate(&parts).map_err(|flaw| TableError::Damaged(flaw.into()))?;
        Ok(Self { index: Index::of(&parts), parts })
    }

    /// The event of this name.
    #[inline(always)]
    pub fn event_named(&self, name: &str) -> Option<EventId> {
        self.index.event_names.get(name).copied()
    }

    /// Whether `inner` is `outer` or lies inside it.
    #[inline]
    pub fn contains(&self, outer: StateId, inner: StateId) -> bool {
        outer <= inner && inner.index() < self.index.states[outer].end
    }

    /// The children of a state that can be active: all but its histories.
    #[inline]
    pub fn children(&self, state: StateId) -> &[StateId] {
        &self.index.states[state].children
    }

    /// The handlers written in a state, in order.
    pub fn handlers_of(&self, state: StateId) -> &[HandlerId] {
        &self.index.states[state].handlers
    }

    /// The state below which a handler's arrow leaves everything, and whether it leaves that state too.
    pub fn scope_of(&self, handler: &Handler) -> Option<(StateId, bool)> {
        index::span_of(handler, self, &self.index.states).map(|span| (span.top, span.leaves_top))
    }

    /// The regions that a handler's arrow may leave and enter afresh, though it names neither a state in them nor
    /// one around them.
    pub fn restarted_regions(&self, id: HandlerId) -> Vec<StateId> {
        let (handler, mut regions) = (&self.handlers[id], Vec::new());
        let Some(span) = self.index.routes[id].span.filter(|_| self.index.has_regions) else { return regions };
        for &target in &handler.targets {
            // A history stands for all that its parent holds.
            let around = self.lineage(target).skip(1 + usize::from(self.states[target].kind.is_history()));
            for outer in around.take_while(|&outer| outer >= span.top) {
                if self.states[outer].kind == StateKind::Parallel && self.may_coexist(handler.source, outer) {
                    let is_unnamed =
                        |&&region: &&StateId| handler.targets.iter().all(|&named| !self.contains(region, named));
                    regions.extend(self.children(outer).iter().filter(is_unnamed));
                }
            }
        }
        regions.sort_unstable();
        regions.dedup();
        regions
    }

    /// Whether the tree lets two states be active together.
    fn may_coexist(&self, one: StateId, other: StateId) -> bool {
        let shared = self.lineage(one).find(|&outer| self.contains(outer, other)).unwrap_or(StateId::ROOT);
        shared == one || shared == other || self.states[shared].kind == StateKind::Parallel
    }

    /// Whether any state has a handler for the event.
    pub fn is_handled(&self, event: EventId) -> bool {
        !self.index.listeners[event].is_empty()
    }
}

impl Deref for Table {
    type Target = Parts;
    #[inline]
    fn deref(&self) -> &Parts {
        &self.parts
    }
}
