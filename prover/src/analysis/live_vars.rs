//! Live variable analysis: in which states a var may be read before it is next set. Elsewhere its value is forgotten.

use super::code::{delay_of, operands, statements};
use super::slice::Slice;
use afsmc_runtime::table::{Expr, Handler, StateKind, Statement};
use afsmc_runtime::{Arena, BlockId, ExprId, StateId, Table, VarId};

/// A bit for each of [`LiveVars::vars`].
pub(crate) type VarSet = u128;

pub(crate) struct LiveVars {
    /// The vars that may be dead. All others always count as live.
    pub(crate) vars: Vec<VarId>,
    /// What a state's own code, or anything that follows from it, may read first.
    states: Arena<StateId, VarSet>,
}

/// What some code may read before setting it, and what it is sure to set.
#[derive(Clone, Copy, Default)]
struct Effect {
    reads: VarSet,
    sets: VarSet,
}

impl Effect {
    fn then(self, next: Self) -> Self {
        Self { reads: self.reads | next.reads & !self.sets, sets: self.sets | next.sets }
    }
}

impl LiveVars {
    /// `always_read` are the conditions that are looked at in every state.
    pub(crate) fn of(slice: &Slice, always_read: &[ExprId], candidates: impl Iterator<Item = VarId>) -> Self {
        let table = &slice.table;
        let (vars, mut bits) = (Vec::from_iter(candidates.take(VarSet::BITS as usize)), table.vars.map(|_| 0));
        vars.iter().enumerate().for_each(|(position, &var)| bits[var] = 1 << position);
        let mut reads = Arena::<ExprId, VarSet>::default();
        for typed in table.exprs.iter() {
            let own = if let Expr::Var(var) = typed.expr { bits[var] } else { 0 };
            reads.push(typed.expr.operands().fold(own, |set, operand| set | reads[operand]));
        }
        let read = |exprs: &mut dyn Iterator<Item = ExprId>| exprs.fold(0, |set, expr| set | reads[expr]);
        let effect = |block: Option<BlockId>| {
            block.iter().flat_map(|&block| &table.blocks[block]).fold(Effect::default(), |before, statement| {
                let mut reads = read(&mut operands(statement).into_iter());
                if let Statement::If(branches, otherwise) = statement {
                    for inner in branches.iter().map(|&(_, inner)| inner).chain(*otherwise) {
                        reads |= read(&mut statements(table, Some(inner)).flat_map(operands));
                    }
                }
                before.then(Effect {
                    reads,
                    sets: if let Statement::Assign(var, _) = statement { bits[*var] } else { 0 },
                })
            })
        };
        let entries: Arena<StateId, Effect> = (table.states.entries())
            .map(|(id, state)| {
                let delays = table.handlers_of(id).iter().filter_map(|&handler| delay_of(&table.handlers[handler]));
                let asked = state.decide.iter().flat_map(|decide| decide.guard.iter().chain(&decide.args).copied());
                effect(state.entry).then(Effect { reads: read(&mut delays.chain(asked)), sets: 0 })
            })
            .collect();
        let blocks = table.handlers.map(|handler| effect(handler.block));

        let mut states = table.states.map(|state| effect(state.exit).reads);
        states[StateId::ROOT] |=
            read(&mut always_read.iter().copied().chain(table.public.iter().map(|&(_, expr)| expr)));
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (id, handler) in table.handlers.entries().rev().chain(table.handlers.entries()) {
                let after = Effect { reads: entering(table, handler, &entries, &states), sets: 0 };
                // A call arms its timers anew for each try.
                let mut own = handler.guard.into_iter().chain(delay_of(handler).filter(|_| table.is_implicit(id)));
                let live = states[handler.source] | read(&mut own) | blocks[id].then(after).reads;
                has_grown |= std::mem::replace(&mut states[handler.source], live) != live;
            }
        }
        Self { vars, states }
    }

    /// The vars that nothing can read from these active states before it has set them.
    #[inline]
    pub(crate) fn dead(&self, active: &[StateId]) -> impl Iterator<Item = VarId> {
        let live = active.iter().fold(0, |set, &state| set | self.states[state]);
        self.vars.iter().enumerate().filter(move |&(position, _)| live >> position & 1 == 0).map(|(_, &var)| var)
    }
}

/// What is live just before a handler's entries.
fn entering(
    table: &Table,
    handler: &Handler,
    entries: &Arena<StateId, Effect>,
    live: &Arena<StateId, VarSet>,
) -> VarSet {
    let Some((top, leaves_top)) = table.scope_of(handler) else { return 0 };
    let walk = Entering { table, entries, live };
    if leaves_top { walk.state(top, &handler.targets) } else { walk.children(top, &handler.targets) }
}

struct Entering<'a> {
    table: &'a Table,
    entries: &'a Arena<StateId, Effect>,
    live: &'a Arena<StateId, VarSet>,
}

impl Entering<'_> {
    fn state(&self, state: StateId, targets: &[StateId]) -> VarSet {
        self.entries[state].then(Effect { reads: self.live[state] | self.children(state, targets), sets: 0 }).reads
    }

    fn children(&self, state: StateId, targets: &[StateId]) -> VarSet {
        let (table, children) = (self.table, self.table.children(state));
        let is_below = |&target: &StateId| target != state && table.contains(state, target);
        let targets = if targets.iter().any(is_below) { targets } else { &table.states[state].initial };
        let is_own_history =
            |&target: &StateId| table.states[target].kind.is_history() && table.states[target].parent == Some(state);
        if targets.iter().any(is_own_history) {
            return children.iter().fold(0, |set, &child| set | self.anywhere(child));
        }
        if table.states[state].kind == StateKind::Parallel {
            return children.iter().fold(0, |set, &region| set | self.state(region, targets));
        }
        let named = targets
            .iter()
            .find(|target| is_below(target))
            .and_then(|&target| children[..children.partition_point(|&child| child <= target)].last());
        named.or(children.first()).map_or(0, |&child| self.state(child, targets))
    }

    fn anywhere(&self, state: StateId) -> VarSet {
        let own = self.entries[state].reads | self.live[state];
        self.table.children(state).iter().fold(own, |set, &child| set | self.anywhere(child))
    }
}
