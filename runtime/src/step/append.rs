//! `log = log + more` and `log = "{log}{more}"` in place, so that building a text takes time in proportion to its length.

use super::Step;
use crate::fault::Fallible;
use crate::table::{Expr, Parts};
use crate::{Binary, ExprId, FaultKind, MAX_VALUE_BYTES, Value, VarId};

/// Whether an expression is the var's text with something after it.
pub(super) fn extends(parts: &Parts, var: VarId, expr: ExprId) -> bool {
    match &parts.exprs[expr].expr {
        Expr::Binary(Binary::Join, first, _) => begins_with(parts, var, *first),
        Expr::Format(pieces) => pieces.first().is_some_and(|&first| begins_with(parts, var, first)),
        _ => false,
    }
}

fn begins_with(parts: &Parts, var: VarId, expr: ExprId) -> bool {
    parts.exprs[expr].expr == Expr::Var(var) || extends(parts, var, expr)
}

impl Step<'_> {
    /// Carries out an assignment that [`extends`] a known text.
    #[inline(never)]
    pub(super) fn append(&mut self, var: VarId, value: ExprId) -> Fallible<()> {
        let tail = self.tail(value)?;
        let more = tail.as_text().ok_or(FaultKind::Malformed)?;
        if self.state.vars[var].size() + tail.size() > MAX_VALUE_BYTES {
            return Err(FaultKind::TooLarge.into());
        }
        self.work.context.effort.spend(more.len())?;
        self.work.undo.append(self.state, var, more);
        Ok(())
    }

    /// What comes after the var.
    fn tail(&mut self, expr: ExprId) -> Fallible<Value> {
        let (before, after) = match &self.table.exprs[expr].expr {
            &Expr::Binary(_, first, second) => (self.tail(first)?, self.evaluator().value(second)?),
            Expr::Format(pieces) => (self.tail(pieces[0])?, self.evaluator().format(&pieces[1..])?),
            _ => return Ok("".into()),
        };
        Binary::Join.apply(&before, &after)
    }
}
