//! Which parts of a machine some step has used.

use crate::executor::Trace;
use crate::target::Target;
use afsmc_runtime::{Arena, HandlerId, PropertyId, StateId, Table};

/// The states, handlers and premises that runs come to.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    /// The states that are entered.
    pub entered: Arena<StateId, bool>,
    /// Those that are still active at the step's end.
    pub rested: Arena<StateId, bool>,
    /// The handlers that are taken.
    pub taken: Arena<HandlerId, bool>,
    /// The properties whose premise is met.
    pub met: Arena<PropertyId, bool>,
}

impl Coverage {
    pub(crate) fn uniform(table: &Table, is_covered: bool) -> Self {
        let states = table.states.map(|_| is_covered);
        Self {
            entered: states.clone(),
            rested: states,
            taken: table.handlers.map(|_| is_covered),
            met: table.properties.map(|_| is_covered),
        }
    }

    #[inline]
    pub(crate) fn enter(&mut self, state: StateId, rests: bool) {
        self.entered[state] = true;
        self.rested[state] |= rests;
    }

    #[inline]
    pub(crate) fn add(&mut self, trace: &Trace) {
        trace.entered.iter().for_each(|&(state, rests)| self.enter(state, rests));
        trace.taken.iter().for_each(|&handler| self.taken[handler] = true);
        for hit in &trace.hits {
            if let Target::Premise(property) = *hit {
                self.met[property] = true;
            }
        }
    }

    pub(crate) fn includes(&self, trace: &Trace) -> bool {
        trace.entered.iter().all(|&(state, rests)| self.entered[state] && (self.rested[state] || !rests))
            && trace.taken.iter().all(|&handler| self.taken[handler])
            && trace.hits.iter().all(|hit| !matches!(*hit, Target::Premise(property) if !self.met[property]))
    }

    /// Comes to cover what another does as well.
    pub fn unite(&mut self, other: &Self) {
        let ours = [&mut *self.entered, &mut *self.rested, &mut *self.taken, &mut *self.met];
        for (ours, theirs) in ours.into_iter().zip([&*other.entered, &*other.rested, &*other.taken, &*other.met]) {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
        }
    }
}
