//! Finds the vars that hold a time, so that a search can keep them apart from the data, as a timed automaton's clocks.

use super::slice::Slice;
use afsmc_runtime::table::{Comparison, Expr, Statement};
use afsmc_runtime::{Arena, Binary, Type, VarId};

/// Those vars. Nothing, if a time is used otherwise than by adding, subtracting, comparing and storing it.
pub(crate) fn clock_vars(slice: &Slice) -> Option<Arena<VarId, bool>> {
    let table = &slice.table;
    let (mut vars, mut locals) = (table.vars.map(|_| false), table.locals.map(|_| false));
    let (mut exprs, mut has_grown) = (table.exprs.map(|_| false), true);
    while std::mem::take(&mut has_grown) {
        for (id, typed) in table.exprs.entries().filter(|&(id, typed)| slice.exprs[id] && typed.ty == Type::Duration) {
            exprs[id] = match typed.expr {
                Expr::Now => true,
                Expr::Var(var) => vars[var],
                Expr::Local(local) => locals[local],
                ref other => other.operands().any(|operand| exprs[operand]),
            };
        }
        for statement in table.blocks.iter().flatten() {
            let holder = match *statement {
                Statement::Assign(var, value) if exprs[value] => &mut vars[var],
                Statement::Let(local, value) if exprs[value] => &mut locals[local],
                Statement::Raise(_, ref args) | Statement::Do(_, ref args) if args.iter().any(|&arg| exprs[arg]) => {
                    return None;
                }
                _ => continue,
            };
            has_grown |= !std::mem::replace(holder, true);
        }
    }
    let is_plain = |expr: &Expr| match expr {
        Expr::Compare(comparison, ..) if *comparison != Comparison::Within => true,
        Expr::Binary(Binary::Add | Binary::Subtract, ..) | Expr::Negate(_) | Expr::Abs(_) => true,
        Expr::If(..) | Expr::Min(_) | Expr::Max(_) | Expr::Named(..) => true,
        other => other.operands().all(|operand| !exprs[operand]),
    };
    table.exprs.entries().all(|(id, typed)| !slice.exprs[id] || is_plain(&typed.expr)).then_some(vars)
}
