//! Works out conditions and whole numbers in registers, which is most of what a step does.
//!
//! It gives up on anything else: a float, a text, an open value, a fault. [`Evaluator`] then does the work.

use crate::eval::{Evaluator, Frame, Occurrence};
use crate::table::{Comparison, Expr, Logic, Parts};
use crate::{EventId, ExprId, RunState, Value};

#[derive(Clone, Copy)]
pub(crate) struct Shortcut<'a> {
    parts: &'a Parts,
    state: &'a RunState,
    frame: &'a Frame,
    /// The one event whose fields it reads.
    occurrence: Option<Occurrence>,
}

impl<'a> Shortcut<'a> {
    #[inline]
    pub(crate) fn of(evaluator: &Evaluator<'a>) -> Self {
        let Evaluator { parts, state, frame, bound, .. } = *evaluator;
        Self { parts, state, frame, occurrence: bound.map(|binding| binding.occurrence).or(frame.current) }
    }

    /// What [`Value::Whole`] would hold. Operands that need no working out are read without a call.
    #[inline(always)]
    pub(crate) fn whole(&self, id: ExprId) -> Option<i64> {
        let mut expr = &self.parts.exprs[id].expr;
        if let Expr::Named(_, body) = *expr {
            expr = &self.parts.exprs[body].expr;
        }
        match *expr {
            Expr::Const(Value::Whole(number)) => Some(number),
            Expr::Var(var) => self.state.vars[var].as_whole(),
            Expr::Local(local) if self.frame.locals.has(local) => self.frame.locals[local].as_whole(),
            Expr::Field(event, field) => {
                let occurrence = self.occurrence.filter(|occurrence| occurrence.event == event)?;
                self.frame.event_args.get(occurrence.first_arg + field as usize)?.as_whole()
            }
            _ => self.compute(expr),
        }
    }

    #[inline(always)]
    fn holds(&self, id: ExprId) -> Option<bool> {
        match self.parts.exprs[id].expr {
            Expr::In(state) => Some(self.state.is_in(state)),
            _ => Some(self.whole(id)? > 0),
        }
    }

    fn compute(&self, expr: &Expr) -> Option<i64> {
        let truth = match *expr {
            Expr::Named(_, body) => return self.whole(body),
            Expr::If(condition, then, _) if self.holds(condition)? => return self.whole(then),
            Expr::If(_, _, otherwise) => return self.whole(otherwise),
            Expr::Binary(op, left, right) => return op.on_wholes(self.whole(left)?, self.whole(right)?),
            Expr::Max(ref all) if !all.is_empty() => {
                let mut most = i64::MIN;
                for &id in all {
                    most = most.max(self.whole(id)?);
                }
                return Some(most);
            }
            Expr::In(state) => self.state.is_in(state),
            Expr::Was(state) => self.frame.was.binary_search(&state).is_ok(),
            Expr::Got(event) => self.frame.events.iter().any(|occurrence| occurrence.event == event),
            Expr::ForEach(event, body) => !self.some_occurrence(event, body, false)?,
            Expr::ForSome(event, body) => self.some_occurrence(event, body, true)?,
            Expr::Not(operand) => !self.holds(operand)?,
            Expr::Logic(Logic::And, left, right) => self.holds(left)? && self.holds(right)?,
            Expr::Logic(Logic::Or, left, right) => self.holds(left)? || self.holds(right)?,
            Expr::Logic(Logic::Implies, left, right) => !self.holds(left)? || self.holds(right)?,
            Expr::Compare(comparison, left, right) => {
                let left = self.whole(left)?;
                match comparison {
                    Comparison::Equal => left == self.whole(right)?,
                    Comparison::Unequal => left != self.whole(right)?,
                    Comparison::Less => left < self.whole(right)?,
                    Comparison::AtMost => left <= self.whole(right)?,
                    Comparison::Greater => left > self.whole(right)?,
                    Comparison::AtLeast => left >= self.whole(right)?,
                    Comparison::Within => self.is_listed(left, right)?,
                }
            }
            _ => return None,
        };
        Some(truth.into())
    }

    /// `x in [a, b]`, without building the list.
    #[inline(never)]
    fn is_listed(&self, number: i64, list: ExprId) -> Option<bool> {
        let Expr::List(items) = &self.parts.exprs[list].expr else { return None };
        let mut is_found = false;
        for &item in items {
            is_found |= self.whole(item)? == number;
        }
        Some(is_found)
    }

    #[inline(never)]
    fn some_occurrence(&self, event: EventId, body: ExprId, wanted: bool) -> Option<bool> {
        for &occurrence in &self.frame.events {
            if occurrence.event == event && (Self { occurrence: Some(occurrence), ..*self }).holds(body)? == wanted {
                return Some(true);
            }
        }
        Some(false)
    }
}
