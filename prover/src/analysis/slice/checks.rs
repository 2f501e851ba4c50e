//! Keeps the faults of an expression whose value nothing needs.

use super::Slicer;
use afsmc_runtime::table::{Comparison, Expr, Logic, Parts, Typed};
use afsmc_runtime::{Binary, ExprId, Type, Unary, Value};

/// Whether an expression's own operation can be a fault that the prover looks for.
pub(crate) fn faults_itself(parts: &Parts, id: ExprId) -> bool {
    fn is_never_zero(parts: &Parts, id: ExprId) -> bool {
        match &parts.exprs[id] {
            Typed { ty: Type::Whole(min, max), .. } => *min > 0 || *max < 0,
            Typed { expr: Expr::Const(value), .. } => *value != Value::Whole(0) && *value != Value::Float(0.0),
            Typed { expr: Expr::Named(_, inner) | Expr::Unary(Unary::ToFloat, inner), .. } => {
                is_never_zero(parts, *inner)
            }
            _ => false,
        }
    }
    match parts.exprs[id].expr {
        Expr::Checked(..) | Expr::Binary(Binary::Index, ..) | Expr::Sqrt(_) => true,
        Expr::With(whole, ..) => parts.exprs[whole].ty.item().is_some(),
        Expr::Binary(Binary::Divide | Binary::Remainder, _, divisor) => !is_never_zero(parts, divisor),
        _ => false,
    }
}

impl Slicer<'_> {
    /// For an expression whose value nothing needs, one that has the same faults and reads only what decides them.
    pub(super) fn faults_of(&mut self, id: ExprId) -> Option<ExprId> {
        if !self.may_fault[id] || self.checks[id].is_some() {
            return self.checks[id];
        }
        let (parts, filler) = (self.table, self.filler);
        let check = match parts.exprs[id].expr {
            _ if self.overflows(id) => self.argument(id, true),
            Expr::Checked(..) | Expr::Sqrt(_) | Expr::Fold(..) => self.argument(id, true),
            Expr::With(..) if faults_itself(parts, id) => self.argument(id, true),
            Expr::Binary(Binary::Index, list, index) => {
                let (list, index) = (self.argument(list, true), self.argument(index, true));
                let length = self.add(Expr::Unary(Unary::Length, list), Type::INT);
                let sides = [(Comparison::AtLeast, filler), (Comparison::Less, length)];
                let [above, below] =
                    sides.map(|(comparison, limit)| self.add(Expr::Compare(comparison, index, limit), Type::Bool));
                let is_inside = self.add(Expr::Logic(Logic::And, above, below), Type::Bool);
                self.add(Expr::If(is_inside, filler, id), Type::Bool)
            }
            Expr::Binary(_, dividend, divisor) if faults_itself(parts, id) => {
                let ty = parts.exprs[divisor].ty.widened();
                let (divisor, zero) = (self.argument(divisor, true), self.add(Expr::Const(ty.plainest(parts)), ty));
                let is_zero = self.add(Expr::Compare(Comparison::Equal, divisor, zero), Type::Bool);
                let checks = [self.faults_of(dividend), Some(self.add(Expr::If(is_zero, id, filler), Type::Bool))];
                self.in_turn(checks.into_iter().flatten().collect())
            }
            Expr::If(condition, then, otherwise) if self.may_fault[then] || self.may_fault[otherwise] => {
                let branch = Expr::If(
                    self.argument(condition, true),
                    self.argument(then, false),
                    self.argument(otherwise, false),
                );
                self.add(branch, Type::Bool)
            }
            Expr::Logic(logic, left, right) if self.may_fault[right] => {
                let (left, right) = (self.argument(left, true), self.argument(right, false));
                self.add(
                    if logic == Logic::Or { Expr::If(left, filler, right) } else { Expr::If(left, right, filler) },
                    Type::Bool,
                )
            }
            ref other => {
                let checks = other.operands().filter_map(|operand| self.faults_of(operand)).collect();
                self.in_turn(checks)
            }
        };
        self.checks[id] = Some(check);
        Some(check)
    }

    fn in_turn(&mut self, checks: Vec<ExprId>) -> ExprId {
        if let [only] = checks[..] { only } else { self.add(Expr::List(checks), Type::Bool) }
    }

    fn add(&mut self, expr: Expr, ty: Type) -> ExprId {
        self.added.push(Typed { expr, ty });
        self.kept.exprs.push(true)
    }
}
