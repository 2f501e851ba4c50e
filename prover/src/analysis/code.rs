//! Walks over a table's code.

use afsmc_runtime::table::{Expr, Handler, Parts, StateKind, Statement, Trigger};
use afsmc_runtime::{Arena, Binary, BlockId, EventId, ExprId, StateId, Value};
use smallvec::SmallVec;

/// For each expression, whether it or any part of it is of the kind.
pub(crate) fn containing(parts: &Parts, is_of_kind: impl Fn(ExprId, &Expr) -> bool) -> Arena<ExprId, bool> {
    let mut contains = Arena::default();
    for (id, typed) in parts.exprs.entries() {
        contains.push(is_of_kind(id, &typed.expr) || typed.expr.operands().any(|operand| contains[operand]));
    }
    contains
}

/// Some expressions with all their parts, each once.
pub(crate) fn parts_of(parts: &Parts, roots: impl IntoIterator<Item = ExprId>) -> Vec<ExprId> {
    let (mut seen, mut pending) = (foldhash::HashSet::default(), Vec::from_iter(roots));
    let mut all = Vec::new();
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            all.push(id);
            pending.extend(parts.exprs[id].expr.operands());
        }
    }
    all
}

/// Whether an expression itself reads the step or the time, and so can change though no state or var has.
pub(crate) fn is_momentary(expr: &Expr) -> bool {
    matches!(expr, Expr::Got(_) | Expr::ForEach(..) | Expr::ForSome(..) | Expr::Was(_) | Expr::Now)
        || matches!(expr, Expr::Did(_) | Expr::ForEachOp(..) | Expr::ForSomeOp(..))
}

/// The statements of a block, with those of the blocks inside it.
pub(crate) fn statements(parts: &Parts, block: Option<BlockId>) -> impl Iterator<Item = &Statement> {
    let mut pending: SmallVec<[_; 4]> = block.map(|block| parts.blocks[block].iter()).into_iter().collect();
    std::iter::from_fn(move || {
        loop {
            let Some(statement) = pending.last_mut()?.next() else {
                pending.pop();
                continue;
            };
            if let Statement::If(branches, otherwise) = statement {
                let inner = branches.iter().map(|&(_, block)| block).chain(*otherwise);
                pending.extend(inner.map(|block| parts.blocks[block].iter()));
            }
            return Some(statement);
        }
    })
}

/// The expressions that a statement itself works out.
pub(crate) fn operands(statement: &Statement) -> SmallVec<[ExprId; 4]> {
    match statement {
        Statement::Assign(_, value) | Statement::Let(_, value) => SmallVec::from_slice(&[*value]),
        Statement::Raise(_, args) | Statement::Do(_, args) => SmallVec::from_slice(args),
        Statement::If(branches, _) => branches.iter().map(|&(condition, _)| condition).collect(),
    }
}

/// The events that a handler waits for.
pub(crate) fn events_of(handler: &Handler) -> &[EventId] {
    if let Trigger::On(events) = &handler.trigger { events } else { &[] }
}

pub(crate) fn delay_of(handler: &Handler) -> Option<ExprId> {
    if let Trigger::After(delay) = handler.trigger { Some(delay) } else { None }
}

/// The whole number that an expression always has, if that is plain to see.
pub(crate) fn constant(parts: &Parts, expr: ExprId) -> Option<i64> {
    match parts.exprs[expr].expr {
        Expr::Const(Value::Whole(number)) => Some(number),
        Expr::Named(_, body) => constant(parts, body),
        _ => None,
    }
}

/// Whether a delay may be zero or less, as far as that is plain to see.
pub(crate) fn may_be_instant(parts: &Parts, delay: ExprId) -> bool {
    match parts.exprs[delay].expr {
        Expr::If(_, one, other) | Expr::Binary(Binary::Multiply, one, other) => {
            may_be_instant(parts, one) || may_be_instant(parts, other)
        }
        _ => constant(parts, delay).is_none_or(|delay| delay <= 0),
    }
}

/// The innermost region around a state, or else the machine.
pub(crate) fn region_of(parts: &Parts, state: StateId) -> StateId {
    let is_region = |&state: &StateId| {
        parts.states[state].parent.is_some_and(|parent| parts.states[parent].kind == StateKind::Parallel)
    };
    parts.lineage(state).find(is_region).unwrap_or(StateId::ROOT)
}
