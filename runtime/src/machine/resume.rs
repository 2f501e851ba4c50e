//! What a host needs to put a run away, and to go on with it later.

use super::{Listener, Machine};
use crate::backlog::Backlog;
use crate::context::StepContext;
use crate::eval::Evaluator;
use crate::{
    Calls, Cause, Deferred, EventId, OpenCall, Origin, Outcome, PropertyId, Record, RunState, Seam, Stepper, Table,
};
use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

/// A run between two steps.
#[derive(Clone, Debug)]
pub struct Suspended {
    /// Where it stands.
    pub state: RunState,
    /// The inputs that wait, oldest first.
    pub deferred: Vec<Deferred>,
    /// A call for each request of a state with `call`, oldest first.
    pub calls: Vec<OpenCall>,
    /// How many records it has had.
    pub steps: u64,
    /// A fault has ended it.
    pub halted: bool,
}

impl Machine {
    /// Goes on with a run, whose ids and values must be this table's. [`Machine::take_due`] then takes what is due.
    pub fn resume(table: Arc<Table>, Suspended { state, deferred, calls, steps, halted }: Suspended) -> Self {
        let mut backlog = Backlog::default();
        deferred.into_iter().for_each(|deferred| backlog.push(deferred));
        let stepper = Stepper::new(&table);
        Self {
            table,
            state,
            stepper,
            backlog,
            calls: Calls { open: calls, ..Calls::default() },
            steps,
            halted,
            may_be_behind: true,
            origin: Origin::default(),
            args: Vec::new(),
        }
    }

    /// Takes what is due at the present time: timers, and deferred inputs that an edit has freed.
    pub fn take_due(&mut self, line: u64, listener: &mut impl Listener) {
        self.settle(line, listener);
    }

    /// How many records it has had.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The deferred inputs of each event that has had any, oldest first.
    pub fn deferred_by_event(&self) -> impl Iterator<Item = (EventId, &VecDeque<Deferred>)> {
        self.backlog.queues()
    }

    /// Where the run stands, as a record without an input that has the last step's number.
    pub fn standing(&mut self, line: u64) -> Record<'_> {
        self.stepper.clear();
        self.follow_calls(line, Cause::Start);
        Record { step: self.steps.saturating_sub(1), ..self.record(line, Cause::Start, &Outcome::Handled) }
    }

    /// The invariants that would not hold after a step in which nothing came and nothing moved.
    pub fn broken_invariants(&self) -> Vec<PropertyId> {
        let context = StepContext { is_unmoved: true, ..StepContext::default() };
        let holds = |expr| {
            Evaluator::new(&self.table, &self.table.index.formulas, &self.state, &context, Seam::default()).holds(expr)
        };
        let broken = self.table.index.invariants.iter().filter(|&&(_, expr)| holds(expr) != Ok(true));
        broken.map(|&(property, _)| property).collect()
    }
}
