//! Which states a transition enters.

use super::{Span, StateIndex};
use crate::ir::{Parts, StateKind};
use crate::{Arena, Id, StateId};
use alloc::vec::Vec;

/// A transition that enters at most so many states has them listed in the table.
const MOST_LISTED: usize = 8;

/// Lists what is entered on the way to some targets: outer states first, and then as written.
pub(crate) struct EntryPlan<'a> {
    pub(crate) parts: &'a Parts,
    pub(crate) states: &'a Arena<StateId, StateIndex>,
    /// What a run's histories stand for. Without it, only a short plan that needs none is made.
    pub(crate) history: Option<&'a [Vec<StateId>]>,
}

impl<'a> EntryPlan<'a> {
    /// What is entered after leaving a span, written into an empty buffer. Nothing, if the plan has to wait for a run.
    pub(crate) fn of<'b>(
        &self,
        span: Span,
        targets: &'a [StateId],
        buffer: &'b mut Vec<StateId>,
    ) -> Option<&'b [StateId]> {
        self.add(span.top, targets, buffer)?;
        Some(&buffer[usize::from(!span.leaves_top)..])
    }

    fn add(&self, state: StateId, targets: &'a [StateId], entering: &mut Vec<StateId>) -> Option<()> {
        if self.history.is_none() && entering.len() == MOST_LISTED {
            return None;
        }
        entering.push(state);
        let children = &self.states[state].children;
        let Some(&first_child) = children.first() else { return Some(()) };
        let mut targets = self.through_history(state, self.targets_below(state, targets))?;
        if targets.is_empty() {
            targets = self.through_history(state, &self.parts.states[state].initial)?;
        }
        if self.parts.states[state].kind == StateKind::Parallel {
            return children.iter().try_for_each(|&region| self.add(region, targets, entering));
        }
        let towards =
            |&target: &StateId| children[..children.partition_point(|&child| child <= target)].last().copied();
        self.add(targets.first().and_then(towards).unwrap_or(first_child), targets, entering)
    }

    /// What the targets stand for, if they name a history of this state: where it was left, or else the default.
    fn through_history(&self, state: StateId, targets: &'a [StateId]) -> Option<&'a [StateId]> {
        Some(match targets.first() {
            Some(&history) if self.states[state].histories.contains(&history) => {
                let remembered = &self.history?[self.states[history].history_slot];
                if remembered.is_empty() { &self.parts.states[history].initial } else { remembered }
            }
            _ => targets,
        })
    }

    fn targets_below(&self, outer: StateId, targets: &'a [StateId]) -> &'a [StateId] {
        let rest = &targets[targets.partition_point(|&target| target <= outer)..];
        &rest[..rest.partition_point(|&target| target.index() < self.states[outer].end)]
    }
}
