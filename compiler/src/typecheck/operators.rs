//! Operators.

use super::Checker;
use super::coerce::{as_float, whole_as_float};
use crate::typed::{Expr, Message, Operation};
use afsmc_grammar::ast::{self, ExprKind, Operator, Span};
use afsmc_runtime::table::{Comparison, Logic};
use afsmc_runtime::{Binary, Type, Unary};

impl Checker<'_, '_> {
    pub(super) fn binary(
        &mut self,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
        hint: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        let comparison = match operator {
            Operator::And => return self.conjunction(&[left, right], None, span),
            Operator::Implies => return self.conjunction(&[left], Some(right), span),
            Operator::Or => {
                let (left, right) = (self.condition(left), self.condition(right));
                return Some(logic(Logic::Or, left?, right?, span));
            }
            Operator::Within => Comparison::Within,
            Operator::Equal => Comparison::Equal,
            Operator::Unequal => Comparison::Unequal,
            Operator::Less => Comparison::Less,
            Operator::AtMost => Comparison::AtMost,
            Operator::Greater => Comparison::Greater,
            Operator::AtLeast => Comparison::AtLeast,
            _ => {
                let operands = self.alike(&[left, right], hint)?;
                return self.arithmetic(operator, operands, span);
            }
        };
        let sides = match comparison {
            Comparison::Within => self.membership(left, right)?,
            _ => self.compared(comparison, left, right)?,
        };
        self.check_child_names(comparison, &sides);
        Some(Expr::apply(Operation::Compare(comparison), sides, Type::Bool, span))
    }

    /// Checks `a and b and ..`, perhaps with `implies c`, where each `got e` or `did e` lets what follows read `e`'s fields.
    ///
    /// An event may come several times in one step: `and` needs one time that fits, and `implies` holds for all.
    fn conjunction(&mut self, facts: &[&ast::Expr], conclusion: Option<&ast::Expr>, span: Span) -> Option<Expr> {
        let known_before = self.scope.known.len();
        let (mut pending, mut checked): (Vec<&ast::Expr>, _) = (facts.iter().rev().copied().collect(), Vec::new());
        while let Some(fact) = pending.pop() {
            match &fact.kind {
                ExprKind::Binary(Operator::And, left, right) => pending.extend([&**right, &**left]),
                kind => {
                    checked.push(self.condition(fact));
                    let message = match kind {
                        ExprKind::Got(event) => self.names.events.id(&event.text).map(Message::Event),
                        ExprKind::Did(op) => self.names.ops.id(&op.text).map(Message::Op),
                        _ => None,
                    };
                    self.scope.known.extend(message.map(|message| (message, false)));
                }
            }
        }
        let conclusion = conclusion.map(|conclusion| self.condition(conclusion));
        let known = self.scope.known.split_off(known_before);
        let mut checked = checked.into_iter();
        let mut whole = checked.next()??;
        for next in checked {
            let next = next?;
            let both = whole.span.to(next.span);
            whole = logic(Logic::And, whole, next, both);
        }
        let quantifier = if conclusion.is_some() { Operation::ForEach } else { Operation::ForSome };
        if let Some(conclusion) = conclusion {
            whole = logic(Logic::Implies, whole, conclusion?, span);
        }
        let read = known.into_iter().rev().filter(|&(_, is_read)| is_read);
        Some(read.fold(whole, |body, (message, _)| Expr::apply(quantifier(message), vec![body], Type::Bool, span)))
    }

    fn compared(&mut self, comparison: Comparison, left: &ast::Expr, right: &ast::Expr) -> Option<Vec<Expr>> {
        let sides = self.alike(&[left, right], None)?;
        let (sides, ty) = self.unify(sides, &"the two sides of a comparison")?;
        if !matches!(comparison, Comparison::Equal | Comparison::Unequal) {
            self.require_order(&ty, left.span.to(right.span))?;
        }
        Some(sides)
    }

    pub(super) fn require_order(&mut self, ty: &Type, span: Span) -> Option<()> {
        if matches!(ty, Type::Bool | Type::Text | Type::List(_) | Type::Record(_)) {
            let help = "numbers, durations and an enum's values are ordered; for the others there are `==` and `!=`";
            return self.mismatch(span, format!("{} is not less or greater than another", self.describe(ty)), help);
        }
        Some(())
    }

    fn membership(&mut self, item: &ast::Expr, within: &ast::Expr) -> Option<Vec<Expr>> {
        let (item, within) = if self.need_for_hint(within) >= self.need_for_hint(item).max(1) {
            let item = self.expr(item, None)?;
            let within = self.expr(within, Some(&Type::List(Box::new(item.ty.clone()))))?;
            (item, within)
        } else {
            let within = self.expr(within, None);
            (self.expr(item, within.as_ref().and_then(|within| within.ty.item()))?, within?)
        };
        let whole = self.sequence_type(&within, "`in`")?;
        let wanted = whole.item().unwrap_or(&whole);
        let item = if *wanted == Type::Float { whole_as_float(item) } else { item };
        if item.ty != *wanted {
            let message = format!("this is {}, so it cannot be in {}", self.describe(&item.ty), self.describe(&whole));
            return self.mismatch(item.span, message, format!("look for {}", self.describe(wanted)));
        }
        Some(vec![item, within])
    }

    fn arithmetic(&mut self, operator: Operator, operands: Vec<Expr>, span: Span) -> Option<Expr> {
        use Binary::{Add, Divide, Join, Multiply, Remainder, Subtract};
        let (op, verb) = match operator {
            Operator::Add => (Add, "added"),
            Operator::Subtract => (Subtract, "subtracted"),
            Operator::Multiply => (Multiply, "multiplied"),
            Operator::Divide => (Divide, "divided"),
            _ => (Remainder, "divided"),
        };
        let in_floats = |operands: Vec<Expr>| {
            Expr::apply(Operation::Binary(op), operands.into_iter().map(as_float).collect(), Type::Float, span)
        };
        let (op, ty) = match (op, &operands[0].ty, &operands[1].ty) {
            (_, Type::Whole(..), Type::Whole(..)) => (op, Type::INT),
            (_, Type::Whole(..) | Type::Float, Type::Whole(..) | Type::Float)
            | (Divide, Type::Duration, Type::Duration) => {
                return Some(in_floats(operands));
            }
            (Add | Subtract | Remainder, Type::Duration, Type::Duration)
            | (Multiply | Divide, Type::Duration, Type::Whole(..))
            | (Multiply, Type::Whole(..), Type::Duration) => (op, Type::Duration),
            (Multiply | Divide, Type::Duration, Type::Float) | (Multiply, Type::Float, Type::Duration) => {
                return Some(Expr::apply(
                    Operation::Unary(Unary::Round),
                    vec![in_floats(operands)],
                    Type::Duration,
                    span,
                ));
            }
            (Add, one @ (Type::Text | Type::List(_)), other) if one == other => (Join, one.clone()),
            (_, one, other) => {
                let message = format!("{} and {} cannot be {verb}", self.describe(one), self.describe(other));
                return self.clash(&operands[0], &operands[1], message);
            }
        };
        Some(Expr::apply(Operation::Binary(op), operands, ty, span))
    }

    /// An operation on a value that must be a number or a duration.
    pub(super) fn signed(
        &mut self,
        operation: Operation,
        operand: &ast::Expr,
        what: &str,
    ) -> Option<(Operation, Vec<Expr>, Type)> {
        let value = self.quantity(operand, what)?;
        let ty = value.ty.clone();
        Some((operation, vec![value], ty))
    }

    pub(super) fn quantity(&mut self, operand: &ast::Expr, what: &str) -> Option<Expr> {
        let value = self.expr(operand, None)?;
        if !matches!(value.ty, Type::Whole(..) | Type::Float | Type::Duration) {
            let message = format!("{what} needs a number or a duration, but this is {}", self.describe(&value.ty));
            let help = if what == "`sum`" {
                "for how often a condition holds, write `count`"
            } else {
                "to turn a condition round, write `not`"
            };
            return self.mismatch(operand.span, message, help);
        }
        Some(value)
    }
}

fn logic(logic: Logic, left: Expr, right: Expr, span: Span) -> Expr {
    Expr::apply(Operation::Logic(logic), vec![left, right], Type::Bool, span)
}
