//! Finds the vars that are set from `now`.

use crate::analysis::slice::Slice;
use afsmc_runtime::table::{Expr, Statement};
use afsmc_runtime::{Arena, Binary, Type, VarId};

/// Those vars, and whether an instant is anywhere compared with a length of time.
pub(super) fn find_instants(slice: &Slice) -> (Arena<VarId, bool>, bool) {
    let table = &slice.table;
    let (mut vars, mut locals) = (table.vars.map(|_| false), table.locals.map(|_| false));
    let (mut exprs, mut has_grown) = (table.exprs.map(|_| false), true);
    while std::mem::take(&mut has_grown) {
        for (id, typed) in table.exprs.entries().filter(|(_, typed)| typed.ty == Type::Duration) {
            exprs[id] = match typed.expr {
                Expr::Now => true,
                Expr::Var(var) => vars[var],
                Expr::Local(local) => locals[local],
                Expr::Binary(Binary::Subtract, left, right) => exprs[left] && !exprs[right],
                ref other => other.operands().any(|operand| exprs[operand]),
            };
        }
        for statement in table.blocks.iter().flatten() {
            match *statement {
                Statement::Assign(var, value) if exprs[value] => has_grown |= !std::mem::replace(&mut vars[var], true),
                Statement::Let(local, value) if exprs[value] => {
                    has_grown |= !std::mem::replace(&mut locals[local], true)
                }
                _ => {}
            }
        }
    }
    let is_mixed = |expr: &Expr| matches!(*expr, Expr::Compare(_, left, right) if exprs[left] != exprs[right]);
    (vars, table.exprs.entries().any(|(id, typed)| slice.exprs[id] && is_mixed(&typed.expr)))
}
