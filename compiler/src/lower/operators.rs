//! Lowers operators, and works out the range of whole-number arithmetic.

use super::Lowering;
use super::coerce::hull;
use afsmc_grammar::ast::{self, ExprKind, Operator, Span};
use afsmc_runtime::table::{Comparison, Expr, Logic};
use afsmc_runtime::{Binary, ExprId, Type, Unary};

impl Lowering<'_> {
    pub(super) fn binary(
        &mut self,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
        hint: Option<&Type>,
        span: Span,
    ) -> Option<ExprId> {
        let (expr, ty) = match operator {
            Operator::And => return self.knowing(&[left, right], None, span),
            Operator::Implies => return self.knowing(&[left], Some(right), span),
            Operator::Or => {
                let (left, right) = (self.condition(left), self.condition(right));
                (Expr::Logic(Logic::Or, left?, right?), Type::Bool)
            }
            Operator::Within => (self.membership(left, right)?, Type::Bool),
            Operator::Equal => (self.compare(Comparison::Equal, left, right)?, Type::Bool),
            Operator::Unequal => (self.compare(Comparison::Unequal, left, right)?, Type::Bool),
            Operator::Less => (self.compare(Comparison::Less, left, right)?, Type::Bool),
            Operator::AtMost => (self.compare(Comparison::AtMost, left, right)?, Type::Bool),
            Operator::Greater => (self.compare(Comparison::Greater, left, right)?, Type::Bool),
            Operator::AtLeast => (self.compare(Comparison::AtLeast, left, right)?, Type::Bool),
            _ => {
                let operands = self.alike(&[left, right], hint)?;
                self.arithmetic(operator, operands[0], operands[1], span)?
            }
        };
        self.push(expr, ty, span)
    }

    /// Lowers `a and b and ..`, perhaps with `implies c`, where each `got e` lets what follows read `e`'s fields.
    ///
    /// An event may come several times in one step: `and` needs one time that fits, and `implies` holds for all.
    fn knowing(&mut self, facts: &[&ast::Expr], conclusion: Option<&ast::Expr>, span: Span) -> Option<ExprId> {
        let known_before = self.scope.got.len();
        let (mut pending, mut lowered): (Vec<&ast::Expr>, _) = (facts.iter().rev().copied().collect(), Vec::new());
        while let Some(fact) = pending.pop() {
            match &fact.kind {
                ExprKind::Binary(Operator::And, left, right) => pending.extend([&**right, &**left]),
                kind => {
                    lowered.push(self.condition(fact));
                    if let ExprKind::Got(event) = kind {
                        self.scope.got.extend(self.names.events.peek(&event.text).map(|event| (event, false)));
                    }
                }
            }
        }
        let conclusion = conclusion.map(|conclusion| self.condition(conclusion));
        let known = self.scope.got.split_off(known_before);
        let mut lowered = lowered.into_iter();
        let mut whole = lowered.next()??;
        for next in lowered {
            let both = self.places.exprs[whole].to(self.places.exprs[next?]);
            whole = self.push(Expr::Logic(Logic::And, whole, next?), Type::Bool, both)?;
        }
        if let Some(conclusion) = conclusion {
            whole = self.push(Expr::Logic(Logic::Implies, whole, conclusion?), Type::Bool, span)?;
        }
        let quantify = if conclusion.is_some() { Expr::ForEach } else { Expr::ForSome };
        let mut read = known.into_iter().rev().filter(|&(_, is_read)| is_read);
        read.try_fold(whole, |body, (event, _)| self.push(quantify(event, body), Type::Bool, span))
    }

    fn compare(&mut self, comparison: Comparison, left: &ast::Expr, right: &ast::Expr) -> Option<Expr> {
        let mut sides = self.alike(&[left, right], None)?;
        let ty = self.unify(&mut sides, "the two sides of a comparison")?;
        if !matches!(comparison, Comparison::Equal | Comparison::Unequal) {
            self.require_order(&ty, left.span.to(right.span))?;
        }
        Some(Expr::Compare(comparison, sides[0], sides[1]))
    }

    pub(super) fn require_order(&mut self, ty: &Type, span: Span) -> Option<()> {
        if matches!(ty, Type::Bool | Type::Text | Type::List(_)) {
            let help = "numbers, durations and an enum's values are ordered; for the others there are `==` and `!=`";
            return self.mismatch(span, format!("{} is not less or greater than another", self.describe(ty)), help);
        }
        Some(())
    }

    fn membership(&mut self, item: &ast::Expr, within: &ast::Expr) -> Option<Expr> {
        let (mut item, within) = if self.need_for_hint(within) >= self.need_for_hint(item).max(1) {
            let item = self.expr(item, None)?;
            (item, self.expr(within, Some(&Type::List(Box::new(self.type_of(item).clone()))))?)
        } else {
            let within = self.expr(within, None);
            let hint = within.and_then(|within| {
                if let Type::List(item) = self.type_of(within) { Some((**item).clone()) } else { None }
            });
            (self.expr(item, hint.as_ref())?, within?)
        };
        let wanted = match self.sequence_type(within, "`in`")? {
            Type::List(item) => *item,
            text => text,
        };
        if wanted == Type::Float && matches!(self.type_of(item), Type::Whole(..)) {
            item = self.as_float(item)?;
        }
        if hull(self.type_of(item), &wanted).is_none() {
            let message = format!(
                "this is {}, so it cannot be in {}",
                self.describe(self.type_of(item)),
                self.describe(self.type_of(within))
            );
            return self.mismatch(self.places.exprs[item], message, format!("look for {}", self.describe(&wanted)));
        }
        Some(Expr::Compare(Comparison::Within, item, within))
    }

    fn arithmetic(&mut self, operator: Operator, left: ExprId, right: ExprId, span: Span) -> Option<(Expr, Type)> {
        use Binary::{Add, Divide, Multiply, Remainder, Subtract};
        let (op, verb) = match operator {
            Operator::Add => (Add, "added"),
            Operator::Subtract => (Subtract, "subtracted"),
            Operator::Multiply => (Multiply, "multiplied"),
            Operator::Divide => (Divide, "divided"),
            _ => (Remainder, "divided"),
        };
        let plain = Expr::Binary(op, left, right);
        let in_floats =
            |lowering: &mut Self| Some(Expr::Binary(op, lowering.as_float(left)?, lowering.as_float(right)?));
        Some(match (op, self.type_of(left), self.type_of(right)) {
            (_, &Type::Whole(a, b), &Type::Whole(c, d)) => {
                (plain, range_of(op, (a.into(), b.into()), (c.into(), d.into())))
            }
            (_, Type::Whole(..) | Type::Float, Type::Whole(..) | Type::Float)
            | (Divide, Type::Duration, Type::Duration) => (in_floats(self)?, Type::Float),
            (Add | Subtract | Remainder, Type::Duration, Type::Duration)
            | (Multiply | Divide, Type::Duration, Type::Whole(..))
            | (Multiply, Type::Whole(..), Type::Duration) => (plain, Type::Duration),
            (Multiply | Divide, Type::Duration, Type::Float) | (Multiply, Type::Float, Type::Duration) => {
                let product = in_floats(self)?;
                (Expr::Unary(Unary::Round, self.push(product, Type::Float, span)?), Type::Duration)
            }
            (Add, one @ (Type::Text | Type::List(_)), other) if let Some(ty) = hull(one, other) => {
                (Expr::Binary(Binary::Join, left, right), ty)
            }
            (_, one, other) => {
                let message = format!("{} and {} cannot be {verb}", self.describe(one), self.describe(other));
                return self.clash(left, right, message);
            }
        })
    }

    pub(super) fn negate(&mut self, operand: &ast::Expr) -> Option<(Expr, Type)> {
        let operand = self.signed(operand, "`-`")?;
        let ty = match *self.type_of(operand) {
            Type::Whole(min, max) => range_of(Binary::Subtract, (0, 0), (min.into(), max.into())),
            ref other => other.clone(),
        };
        Some((Expr::Negate(operand), ty))
    }

    /// Lowers a value that must be a number or a duration.
    pub(super) fn signed(&mut self, operand: &ast::Expr, what: &str) -> Option<ExprId> {
        let value = self.expr(operand, None)?;
        match self.type_of(value) {
            Type::Whole(..) | Type::Float | Type::Duration => Some(value),
            ty => {
                let message = format!("{what} needs a number or a duration, but this is {}", self.describe(ty));
                self.mismatch(operand.span, message, "to turn a condition round, write `not`")
            }
        }
    }
}

/// The range of a result. What lies beyond 64 bits is an overflow, so it is left out.
fn range_of(op: Binary, (a, b): (i128, i128), (c, d): (i128, i128)) -> Type {
    let spread =
        |values: &[i128]| (values.iter().copied().min().unwrap_or(0), values.iter().copied().max().unwrap_or(0));
    let (min, max) = match op {
        Binary::Add => (a + c, b + d),
        Binary::Subtract => (a - d, b - c),
        Binary::Multiply => spread(&[a * c, a * d, b * c, b * d]),
        Binary::Divide => {
            let divisors = [c, d, -1, 1].into_iter().filter(|divisor| *divisor != 0 && (c..=d).contains(divisor));
            spread(&divisors.flat_map(|divisor| [a / divisor, b / divisor]).collect::<Vec<_>>())
        }
        _ => {
            let largest = (c.abs().max(d.abs()) - 1).max(0);
            (a.clamp(-largest, 0), b.clamp(0, largest))
        }
    };
    let clamp = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Type::Whole(clamp(min), clamp(max))
}

#[cfg(test)]
mod tests {
    use super::*;
    use afsmc_runtime::Value;

    #[test]
    fn every_result_lies_in_the_range_worked_out_for_it() {
        let ranges: Vec<(i64, i64)> = (-4..=4).flat_map(|min| (min..=4).map(move |max| (min, max))).collect();
        for op in [Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide, Binary::Remainder] {
            for (&(a, b), &(c, d)) in ranges.iter().flat_map(|left| ranges.iter().map(move |right| (left, right))) {
                let range = range_of(op, (a.into(), b.into()), (c.into(), d.into()));
                for (x, y) in (a..=b).flat_map(|x| (c..=d).map(move |y| (x, y))) {
                    let result = op.apply(&Value::Whole(x), &Value::Whole(y));
                    assert!(
                        result.ok().is_none_or(|result| range.admits(&result, &Default::default())),
                        "{x} {op:?} {y} is not in {range:?}"
                    );
                }
            }
        }
    }
}
