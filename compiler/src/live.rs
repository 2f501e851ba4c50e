//! What may happen in some run, judged quickly and without exploring: it errs on the side of "may".
//!
//! A guard rules a handler out only if it is false whatever happens. That is enough to load no model
//! for code that a `param` switches off, and to draw no warning for it.

use crate::standard::StandardOp;
use afsmc_runtime::table::{Expr, Logic, Property, PropertyKind, StateKind, Statement, Trigger};
use afsmc_runtime::{
    Arena, BlockId, EventId, ExprId, HandlerId, OpId, ProbeId, RunState, Seam, StateId, Table, VarId, evaluate,
};

/// What some run may want of a model, with the params as they are.
#[derive(Debug, Default)]
pub struct Needs {
    /// The probes that it may ask.
    pub probes: Vec<ProbeId>,
    /// Whether it may open a turn with the standard op `reflect`.
    pub conversation: bool,
}

/// See [`Needs`].
pub fn needs(table: &Table) -> Needs {
    if table.probes.is_empty() && !table.uses_std {
        return Needs::default();
    }
    let live = Live::of(table, Params::AsSet);
    let mut probes: Vec<ProbeId> =
        table.states.ids().filter(|&state| live.asks(state)).filter_map(|state| table.probe_of(state)).collect();
    probes.sort_unstable();
    probes.dedup();
    let conversation = table.ops.ids().any(|op| live.ops[op] && StandardOp::of(table, op) == Some(StandardOp::Reflect));
    Needs { probes, conversation }
}

/// What to assume of the params.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Params {
    AsSet,
    Any,
}

pub(crate) struct Live<'a> {
    pub(crate) states: Arena<StateId, bool>,
    pub(crate) handlers: Arena<HandlerId, bool>,
    table: &'a Table,
    params: Params,
    start: RunState,
    events: Arena<EventId, bool>,
    ops: Arena<OpId, bool>,
    assigned: Arena<VarId, bool>,
    has_grown: bool,
}

impl<'a> Live<'a> {
    pub(crate) fn of(table: &'a Table, params: Params) -> Self {
        let mut live = Self {
            states: table.states.map(|_| false),
            handlers: table.handlers.map(|_| false),
            table,
            params,
            start: RunState::new(table),
            events: table.events.ids().map(|id| !table.events[id].internal || id <= EventId::DONE).collect(),
            ops: table.ops.map(|_| false),
            assigned: table.vars.map(|_| false),
            has_grown: false,
        };
        live.enter(StateId::ROOT, &[]);
        while std::mem::take(&mut live.has_grown) {
            // Going both ways finds a long chain of states in one round, whichever way it is written.
            table.states.ids().chain(table.states.ids().rev()).for_each(|state| live.visit(state));
        }
        live
    }

    fn asks(&self, state: StateId) -> bool {
        let decide = self.table.states[state].decide.as_ref();
        self.states[state]
            && decide.is_some_and(|decide| decide.guard.is_none_or(|guard| self.truth(guard) != Some(false)))
    }

    fn visit(&mut self, id: StateId) {
        let (table, state) = (self.table, &self.table.states[id]);
        if !self.states[id] {
            return;
        }
        state.entry.into_iter().chain(state.exit).for_each(|block| self.run(block));
        // Without children or regions beside it, nothing can take an `always` handler's turn.
        let is_alone = table.children(id).is_empty()
            && table.lineage(id).all(|outer| table.states[outer].kind != StateKind::Parallel);
        for (handler_id, handler) in table.handlers_of(id).iter().map(|&handler| (handler, &table.handlers[handler])) {
            let may_come = match &handler.trigger {
                Trigger::On(events) => events.iter().any(|&event| self.events[event]),
                trigger => !trigger.is_arm() || self.asks(id) || state.call.is_some(),
            };
            let guard = handler.guard.map_or(Some(true), |guard| self.truth(guard));
            if may_come && guard != Some(false) {
                self.handlers[handler_id] = true;
                handler.block.into_iter().for_each(|block| self.run(block));
                if !handler.targets.is_empty() {
                    self.enter(StateId::ROOT, &handler.targets);
                }
            }
            if is_alone && handler.trigger == Trigger::Always && guard == Some(true) && !handler.targets.is_empty() {
                return;
            }
        }
    }

    fn enter(&mut self, id: StateId, targets: &[StateId]) {
        let (table, state) = (self.table, &self.table.states[id]);
        self.has_grown |= !std::mem::replace(&mut self.states[id], true);
        let mut below: Vec<StateId> =
            targets.iter().copied().filter(|&target| target != id && table.contains(id, target)).collect();
        // A history leads to its default, or to states that have been entered before.
        for from in [&[][..], &state.initial] {
            if below.is_empty() {
                below = from.into();
            }
            if let Some(&history) = below
                .first()
                .filter(|&&first| table.states[first].kind.is_history() && table.states[first].parent == Some(id))
            {
                table.children(id).iter().for_each(|&child| self.reenter(child));
                below = table.states[history].initial.clone();
            }
        }
        let leads_there = |child: StateId| below.first().is_none_or(|&target| table.contains(child, target));
        match state.kind {
            StateKind::Parallel => table.children(id).iter().for_each(|&region| self.enter(region, &below)),
            _ => table
                .children(id)
                .iter()
                .find(|&&child| leads_there(child))
                .into_iter()
                .for_each(|&child| self.enter(child, &below)),
        }
    }

    /// A shallow history enters a child afresh, even one that was only ever entered at a deeper target.
    fn reenter(&mut self, child: StateId) {
        if self.states[child] {
            self.enter(child, &[]);
        }
    }

    fn run(&mut self, block: BlockId) {
        for statement in &self.table.blocks[block] {
            match statement {
                Statement::Assign(var, _) => self.has_grown |= !std::mem::replace(&mut self.assigned[*var], true),
                Statement::Raise(event, _) => self.has_grown |= !std::mem::replace(&mut self.events[*event], true),
                Statement::If(branches, otherwise) => {
                    let branches = branches.iter().map(|&(condition, block)| (self.truth(condition), block));
                    for (truth, block) in branches.chain(otherwise.map(|block| (Some(true), block))).collect::<Vec<_>>()
                    {
                        if truth != Some(false) {
                            self.run(block);
                        }
                        if truth == Some(true) {
                            break;
                        }
                    }
                }
                Statement::Do(op, _) => self.ops[*op] = true,
                Statement::Let(..) => {}
            }
        }
    }

    /// Whether a property's premise may be met.
    pub(crate) fn may_apply(&self, property: &Property) -> bool {
        let mut claim = property.expr;
        while let Expr::ForEach(_, body) | Expr::ForEachOp(_, body) | Expr::Named(_, body) =
            self.table.exprs[claim].expr
        {
            claim = body;
        }
        match (property.kind, &self.table.exprs[claim].expr) {
            (PropertyKind::LeadsTo { premise, .. }, _) | (_, &Expr::Logic(Logic::Implies, premise, _)) => {
                self.truth(premise) != Some(false)
            }
            _ => true,
        }
    }

    /// A condition's value, if it is the same in every run.
    fn truth(&self, id: ExprId) -> Option<bool> {
        match self.table.exprs[id].expr {
            Expr::Named(named, body) if !self.table.named[named].is_param => self.truth(body),
            Expr::In(state) => (!self.states[state]).then_some(false),
            Expr::Got(event) => (!self.events[event]).then_some(false),
            Expr::Did(op) => (!self.ops[op]).then_some(false),
            Expr::Was(state) => (!self.states[state]).then_some(false),
            Expr::ForSome(_, body) | Expr::ForSomeOp(_, body) => self.truth(body).filter(|&truth| !truth),
            Expr::Not(inner) => self.truth(inner).map(|truth| !truth),
            Expr::Logic(logic, left, right) => {
                let decisive = logic != Logic::And;
                let sides = [self.truth(left).map(|left| left != (logic == Logic::Implies)), self.truth(right)];
                if sides.contains(&Some(decisive)) { Some(decisive) } else { sides[0].and(sides[1]) }
            }
            _ if self.is_fixed(id) => {
                evaluate(self.table, &self.start, id, Seam::default()).ok().map(|truth| truth == true.into())
            }
            _ => None,
        }
    }

    fn is_fixed(&self, id: ExprId) -> bool {
        match &self.table.exprs[id].expr {
            Expr::Var(var) => !self.assigned[*var],
            Expr::Named(named, _) if self.table.named[*named].is_param => self.params == Params::AsSet,
            Expr::Now
            | Expr::In(_)
            | Expr::Active(_)
            | Expr::Local(_)
            | Expr::Field(..)
            | Expr::OpField(..)
            | Expr::ForEach(..)
            | Expr::ForEachOp(..)
            | Expr::ForSome(..)
            | Expr::ForSomeOp(..)
            | Expr::Got(_)
            | Expr::Did(_)
            | Expr::Was(_)
            | Expr::Confidence
            | Expr::Entropy => false,
            other => other.operands().all(|operand| self.is_fixed(operand)),
        }
    }
}
