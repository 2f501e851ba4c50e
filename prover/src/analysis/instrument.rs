//! Turns a table's properties into conditions that a search watches.

use super::code::{is_momentary, parts_of};
use afsmc_runtime::table::{Comparison, Event, Expr, Logic, Parts, PropertyKind, Signature, Statement, Typed, Var};
use afsmc_runtime::{Arena, Binary, BlockId, EventId, ExprId, PropertyId, Table, Type, Value, VarId};
use std::sync::Arc;

/// A table that enforces no invariant, so that each property can be judged on its own. All ids stay as they were.
pub(crate) struct Instrumented {
    pub(crate) table: Arc<Table>,
    pub(crate) properties: Arena<PropertyId, Condition>,
    /// What must hold for each property to say anything.
    pub(crate) premises: Arena<PropertyId, Option<ExprId>>,
    /// An event that nothing hears, for a step in which nothing happens.
    pub(crate) idle: EventId,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Condition {
    Invariant(ExprId),
    Reachable(ExprId),
    Recoverable(ExprId),
    LeadsTo(Monitor),
}

/// What observes a `leadsto`: its two vars are set by the search, after each step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Monitor {
    pub(crate) premise: ExprId,
    pub(crate) conclusion: ExprId,
    /// The bound, and the condition that it has passed with the conclusion still owed.
    pub(crate) within: Option<(i64, ExprId)>,
    pub(crate) is_owed: VarId,
    /// When the oldest premise that is still owed its conclusion held.
    pub(crate) since: VarId,
    /// `since = now`, which nothing runs. It tells the analyses what that var holds.
    pub(crate) reset: BlockId,
}

impl Instrumented {
    pub(crate) fn of(table: &Table) -> Self {
        let mut parts = Parts { properties: Arena::default(), ..(**table).clone() };
        let properties = table.properties.map(|property| match property.kind {
            PropertyKind::Invariant => Condition::Invariant(property.expr),
            PropertyKind::Reachable => Condition::Reachable(property.expr),
            PropertyKind::Recoverable => Condition::Recoverable(property.expr),
            PropertyKind::LeadsTo { premise, within } => {
                Condition::LeadsTo(Monitor::new(&mut parts, premise, property.expr, within))
            }
        });
        let idle = parts.events.push(Event { signature: Signature::default(), internal: true });
        let plain = parts.clone();
        let premises = properties.map(|condition| match *condition {
            Condition::Invariant(expr) => premise(&mut parts, expr),
            Condition::LeadsTo(monitor) => Some(monitor.premise),
            _ => None,
        });
        // A premise may be a level too deep for a table. It is then not looked at.
        let (table, premises) = match Table::new(parts) {
            Ok(table) => (table, premises),
            Err(_) => (Table::new(plain).unwrap_or_else(|_| table.clone()), premises.map(|_| None)),
        };
        Self { table: Arc::new(table), properties, premises, idle }
    }
}

fn add(parts: &mut Parts, expr: Expr, ty: Type) -> ExprId {
    parts.exprs.push(Typed { expr, ty })
}

/// The `A` of `A implies B`, with that of `B` if it has one.
fn premise(parts: &mut Parts, invariant: ExprId) -> Option<ExprId> {
    let expr = match parts.exprs[invariant].expr {
        Expr::Named(_, body) => return premise(parts, body),
        Expr::ForEach(source, body) => Expr::ForSome(source, premise(parts, body)?),
        Expr::ForEachOp(op, body) => Expr::ForSomeOp(op, premise(parts, body)?),
        Expr::Logic(Logic::Implies, outer, conclusion) => match premise(parts, conclusion) {
            Some(inner) => Expr::Logic(Logic::And, outer, inner),
            None => return Some(outer),
        },
        _ => return None,
    };
    Some(add(parts, expr, Type::Bool))
}

impl Monitor {
    /// Whether its conditions read no step, so that a stored run's state decides them.
    pub(crate) fn is_about_states(&self, table: &Table) -> bool {
        !parts_of(table, [self.premise, self.conclusion]).iter().any(|&id| is_momentary(&table.exprs[id].expr))
    }

    fn new(parts: &mut Parts, premise: ExprId, conclusion: ExprId, within: Option<i64>) -> Self {
        let mut var = |ty| parts.vars.push(Var { name: String::new(), ty, initial: Value::Whole(0) });
        let (is_owed, since) = (var(Type::Bool), var(Type::Duration));
        let now = add(parts, Expr::Now, Type::Duration);
        let within = within.map(|bound| {
            let began = add(parts, Expr::Var(since), Type::Duration);
            let elapsed = add(parts, Expr::Binary(Binary::Subtract, now, began), Type::Duration);
            let limit = add(parts, Expr::Const(bound.into()), Type::Duration);
            let is_late = add(parts, Expr::Compare(Comparison::Greater, elapsed, limit), Type::Bool);
            let owed = add(parts, Expr::Var(is_owed), Type::Bool);
            (bound, add(parts, Expr::Logic(Logic::And, owed, is_late), Type::Bool))
        });
        let reset = parts.blocks.push(vec![Statement::Assign(since, now)]);
        Self { premise, conclusion, within, is_owed, since, reset }
    }
}
