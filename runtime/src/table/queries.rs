//! What a table can tell of a run.

use super::Table;
use crate::context::StepContext;
use crate::eval::Evaluator;
use crate::{EventId, ExprId, Fault, RunState, Seam, StateId, Value};
use alloc::boxed::Box;
use alloc::vec::Vec;

impl Table {
    /// The same as [`evaluate`](crate::evaluate), and quicker.
    pub fn evaluate(&self, state: &RunState, expr: ExprId, mut seam: Seam<'_>) -> Result<Value, Box<Fault>> {
        Evaluator::new(self, &self.index.formulas, state, &StepContext::default(), seam.reborrow()).value(expr)
    }
}

impl RunState {
    /// A run of this table, before its start.
    pub fn new(table: &Table) -> Self {
        let history = alloc::vec![Vec::new(); table.index.history_count];
        Self { vars: table.vars.map(|var| var.initial.clone()), history, ..Self::default() }
    }

    /// Whether an active state keeps the event for later.
    pub fn defers(&self, table: &Table, event: EventId) -> bool {
        self.active.iter().any(|&state| table.states[state].defers.contains(&event))
    }

    /// The active states that have no children. A machine without states is its own leaf.
    pub fn leaves<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = StateId> + Clone + 'a {
        self.active.iter().copied().filter(|&state| table.children(state).is_empty())
    }

    /// The names of the active leaves. The machine itself is never among them.
    pub(crate) fn leaf_names<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a str> + Clone + 'a {
        self.leaves(table).filter(|&leaf| leaf != StateId::ROOT).map(|leaf| table.states[leaf].name.as_str())
    }
}
