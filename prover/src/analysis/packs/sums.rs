//! Finds the sums of vars that a machine compares.

use crate::analysis::slice::Slice;
use afsmc_runtime::table::Expr;
use afsmc_runtime::{Arena, Binary, ExprId, Type, Unary};

pub(super) fn compared_sums(slice: &Slice) -> Vec<(ExprId, ExprId)> {
    const MOST_SUMS: usize = 8;
    // How many vars an expression adds up, if it is a sum.
    let mut terms = Arena::<ExprId, Option<usize>>::default();
    let mut sums = Vec::new();
    for (id, typed) in slice.table.exprs.entries() {
        let is_number = matches!(typed.ty, Type::Whole(..) | Type::Duration);
        let is_var = |id: ExprId| matches!(slice.table.exprs[id].expr, Expr::Var(_));
        terms.push(match typed.expr {
            Expr::Compare(_, left, right) if slice.exprs[id] && sums.len() < MOST_SUMS => {
                let is_more =
                    terms[left].zip(terms[right]).is_some_and(|(left, right)| left + right > 2 || left.max(right) == 2);
                sums.extend(is_more.then_some((left, right)));
                None
            }
            _ if !is_number => None,
            Expr::Const(_) => Some(0),
            Expr::Var(_) => Some(1),
            Expr::Unary(Unary::Length, whole) if is_var(whole) => Some(1),
            Expr::Named(_, inner) | Expr::Negate(inner) => terms[inner],
            Expr::Binary(op, left, right) => terms[left].zip(terms[right]).and_then(|(left, right)| {
                (matches!(op, Binary::Add | Binary::Subtract) || op == Binary::Multiply && left.min(right) == 0)
                    .then_some(left + right)
            }),
            _ => None,
        });
    }
    sums
}
