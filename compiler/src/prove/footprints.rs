//! The bits of a state's [`Code`] that each event's step can read or write.
//!
//! From two states that agree in those bits the step goes the same ways, and leaves the other bits as they are.
//! Only the checks at its end may read more, and those depend on nothing but the state that it leads to.

use super::picture::{Code, Layout};
use afsmc_runtime::table::{Expr, Handler, PropertyKind, StateKind, Statement, Trigger};
use afsmc_runtime::{Arena, BlockId, EventId, ExprId, RunState, Seam, StateId, Table, Value, VarId};

/// How long a chain of raised events is followed, before every footprint is taken to be the whole state.
const MOST_ROUNDS: usize = 16;
/// No code has this bit. It marks an expression that reads the step, and not only the state after it.
const MOMENTARY: Code = 1 << (Code::BITS - 1);

pub(super) struct Footprints {
    pub(super) events: Arena<EventId, Code>,
    /// The invariants, and the `pub` values that can fault, which no footprint takes in.
    invariants: Vec<ExprId>,
    values: Vec<ExprId>,
}

struct Surveyor<'a> {
    table: &'a Table,
    layout: &'a Layout,
    vars: Arena<VarId, Code>,
    exprs: Arena<ExprId, Code>,
    blocks: Arena<BlockId, Code>,
    /// What leaving and entering the state and its descendants can touch.
    states: Arena<StateId, Code>,
    events: Arena<EventId, Code>,
    always: Code,
}

impl Footprints {
    pub(super) fn of(table: &Table, layout: &Layout) -> Self {
        let mut survey = Surveyor::new(table, layout);
        let is_settled = (0..MOST_ROUNDS).any(|_| !survey.widen());
        let mut common = if is_settled { survey.always } else { Code::MAX };
        let mut is_lasting = |&expr: &ExprId| {
            let is_momentary = survey.exprs[expr] & MOMENTARY != 0;
            common |= if is_momentary { survey.exprs[expr] } else { 0 };
            !is_momentary
        };
        let invariants = table.properties.iter().filter(|property| property.kind == PropertyKind::Invariant);
        let invariants = invariants.map(|property| property.expr).filter(&mut is_lasting).collect();
        let values = table.public.iter().map(|&(_, expr)| expr).filter(is_lasting).collect();
        Self { events: survey.events.map(|own| (own | common) & layout.all()), invariants, values }
    }

    /// Whether a state of known values passes the checks that the footprints leave out.
    pub(super) fn passes_checks(&self, table: &Table, state: &RunState) -> bool {
        let value = |expr| table.evaluate(state, expr, Seam::default());
        self.invariants.iter().all(|&expr| matches!(value(expr), Ok(Value::Whole(1))))
            && self.values.iter().all(|&expr| value(expr).is_ok())
    }
}

impl<'a> Surveyor<'a> {
    fn new(table: &'a Table, layout: &'a Layout) -> Self {
        let (mut vars, mut exprs) = (table.vars.map(|_| 0), Arena::<ExprId, Code>::default());
        layout.vars().for_each(|(var, bits)| vars[var] = bits);
        for typed in table.exprs.iter() {
            let own = match typed.expr {
                Expr::Var(var) => vars[var],
                Expr::In(state) => layout.around(state),
                Expr::Active(state) => layout.around(state) | layout.inside(state),
                Expr::Was(state) => layout.around(state) | MOMENTARY,
                Expr::Got(EventId::DONE) | Expr::ForEach(EventId::DONE, _) | Expr::ForSome(EventId::DONE, _) => {
                    Code::MAX
                }
                Expr::Got(_) | Expr::ForEach(..) | Expr::ForSome(..) | Expr::Field(..) => MOMENTARY,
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

    fn handler(&self, handler: &Handler) -> Code {
        let holds_targets = |&outer: &StateId| handler.targets.iter().all(|&target| self.table.contains(outer, target));
        let top = self.table.lineage(handler.source).find(holds_targets).filter(|_| !handler.targets.is_empty());
        let moves = top.map_or(0, |top| self.states[top]);
        self.layout.around(handler.source) | self.read(&handler.guard) | self.block(handler.block) | moves
    }

    fn statement(&self, statement: &Statement) -> Code {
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

    fn block(&self, block: Option<BlockId>) -> Code {
        block.map_or(0, |block| self.blocks[block])
    }

    fn read<'e>(&self, exprs: impl IntoIterator<Item = &'e ExprId>) -> Code {
        exprs.into_iter().fold(0, |bits, &expr| bits | self.exprs[expr])
    }
}
