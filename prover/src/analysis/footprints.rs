//! The bits of a state's [`Bits`] that each event's step can read or write.
//!
//! From two states that agree in those bits the step goes the same ways, and leaves the other bits as they are.
//! Only the checks at its end may read more, and those depend on nothing but the state that it leads to.

use super::bit_layout::{BitLayout, Bits};
use afsmc_runtime::table::{Expr, Handler, StateKind, Statement, Trigger};
use afsmc_runtime::{Arena, BlockId, EventId, ExprId, StateId, Table, VarId};

/// How long a chain of raised events is followed, before every footprint is taken to be the whole state.
const MOST_ROUNDS: usize = 16;
/// No code has this bit. It thresholds an expression that reads the step, and not only the state after it.
const MOMENTARY: Bits = 1 << (Bits::BITS - 1);

struct Analysis<'a> {
    table: &'a Table,
    layout: &'a BitLayout,
    vars: Arena<VarId, Bits>,
    exprs: Arena<ExprId, Bits>,
    blocks: Arena<BlockId, Bits>,
    /// What leaving and entering the state and its descendants can touch.
    states: Arena<StateId, Bits>,
    events: Arena<EventId, Bits>,
    always: Bits,
}

/// The footprint of each event. Of the conditions that are looked at after a step, it takes in those that read the step.
pub(crate) fn footprints(
    table: &Table,
    layout: &BitLayout,
    conditions: impl Iterator<Item = ExprId>,
) -> Arena<EventId, Bits> {
    let mut analysis = Analysis::new(table, layout);
    let is_settled = (0..MOST_ROUNDS).any(|_| !analysis.widen());
    let momentary = conditions.map(|expr| analysis.exprs[expr]).filter(|bits| bits & MOMENTARY != 0);
    let public = table.public.iter().map(|&(_, expr)| analysis.exprs[expr]);
    let common =
        momentary.chain(public).fold(if is_settled { analysis.always } else { Bits::MAX }, |all, bits| all | bits);
    analysis.events.map(|own| (own | common) & layout.all())
}

impl<'a> Analysis<'a> {
    fn new(table: &'a Table, layout: &'a BitLayout) -> Self {
        let (mut vars, mut exprs) = (table.vars.map(|_| 0), Arena::<ExprId, Bits>::default());
        layout.vars().for_each(|(var, bits)| vars[var] = bits);
        for typed in table.exprs.iter() {
            let own = match typed.expr {
                Expr::Var(var) => vars[var],
                Expr::In(state) => layout.around(state),
                Expr::Active(state) => layout.around(state) | layout.inside(state),
                Expr::Was(state) => layout.around(state) | MOMENTARY,
                Expr::Got(EventId::DONE) | Expr::ForEach(EventId::DONE, _) | Expr::ForSome(EventId::DONE, _) => {
                    Bits::MAX
                }
                Expr::Got(_) | Expr::ForEach(..) | Expr::ForSome(..) | Expr::Field(..) => MOMENTARY,
                Expr::Did(_) | Expr::ForEachOp(..) | Expr::ForSomeOp(..) => MOMENTARY,
                _ => 0,
            };
            exprs.push(typed.expr.operands().fold(own, |bits, operand| bits | exprs[operand]));
        }
        let mut events = table.events.map(|_| 0);
        for (id, state) in table.states.entries() {
            state.defers.iter().for_each(|&event| events[event] |= layout.around(id));
        }
        let (blocks, states) = (table.blocks.map(|_| 0), table.states.ids().map(|id| layout.inside(id)).collect());
        Self { table, layout, vars, exprs, blocks, states, events, always: 0 }
    }

    /// Follows raised events one link further, and says whether any footprint has grown.
    fn widen(&mut self) -> bool {
        let (table, before) = (self.table, self.events.clone());
        for (id, block) in table.blocks.entries() {
            self.blocks[id] = block.iter().fold(0, |bits, statement| bits | self.statement(statement));
        }
        for (id, state) in table.states.entries().rev() {
            let asked = state.decide.iter().flat_map(|decide| decide.guard.iter().chain(&decide.args));
            let done = if state.kind == StateKind::Final { self.events[EventId::DONE] } else { 0 };
            let delays = table.handlers_of(id).iter().filter_map(|&handler| match &table.handlers[handler].trigger {
                Trigger::After(delay) => Some(delay),
                _ => None,
            });
            let own = self.block(state.entry) | self.block(state.exit) | self.read(asked.chain(delays)) | done;
            let bits = table.children(id).iter().fold(own, |bits, &child| bits | self.states[child]);
            self.states[id] |= bits;
        }
        for handler in table.handlers.iter() {
            let bits = self.handler(handler);
            match &handler.trigger {
                Trigger::On(events) => events.iter().for_each(|&event| {
                    // Whether a state is done depends on all its regions.
                    self.events[event] |=
                        bits | if event == EventId::DONE { self.layout.inside(handler.source) } else { 0 }
                }),
                Trigger::Always => self.always |= bits,
                _ => {}
            }
        }
        self.events != before
    }

    fn handler(&self, handler: &Handler) -> Bits {
        let holds_targets = |&outer: &StateId| handler.targets.iter().all(|&target| self.table.contains(outer, target));
        let top = self.table.lineage(handler.source).find(holds_targets).filter(|_| !handler.targets.is_empty());
        let moves = top.map_or(0, |top| self.states[top]);
        self.layout.around(handler.source) | self.read(&handler.guard) | self.block(handler.block) | moves
    }

    fn statement(&self, statement: &Statement) -> Bits {
        match statement {
            Statement::Assign(var, value) => self.vars[*var] | self.exprs[*value],
            Statement::Let(_, value) => self.exprs[*value],
            Statement::If(branches, otherwise) => {
                branches.iter().fold(self.block(*otherwise), |bits, &(condition, block)| {
                    bits | self.exprs[condition] | self.blocks[block]
                })
            }
            Statement::Raise(event, args) => self.events[*event] | self.read(args),
            Statement::Do(_, args) => self.read(args),
        }
    }

    fn block(&self, block: Option<BlockId>) -> Bits {
        block.map_or(0, |block| self.blocks[block])
    }

    fn read<'e>(&self, exprs: impl IntoIterator<Item = &'e ExprId>) -> Bits {
        exprs.into_iter().fold(0, |bits, &expr| bits | self.exprs[expr])
    }
}
