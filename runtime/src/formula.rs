//! A short cut through arithmetic, comparisons and logic on known whole numbers, which is most of what machines work out.
//!
//! A formula gives the value that `eval` would, or nothing. A fault, an open value and any other
//! kind of expression give nothing, and are left to `eval`. Each formula is a closure that is made for
//! its operation and its kinds of operand, so working it out asks for neither.

use crate::context::{Occurrence, StepContext};
use crate::ir::{Expr, Logic, Parts, Typed};
use crate::{Arena, Binary, EventId, ExprId, Id, LocalId, RunState, Type, VarId};
use alloc::sync::Arc;
use core::fmt;
use core::panic::RefUnwindSafe;

/// The most operations in a formula, with its `let`s written out. Beyond that `eval` has to count the effort.
const MOST_OPERATIONS: usize = 64;

/// The formula of each expression that has one.
#[derive(Clone)]
pub(crate) struct Formulas {
    made: Arena<ExprId, Option<Formula>>,
    sizes: Arena<ExprId, usize>,
}

/// It reads the run, the step, and the event whose fields are nearest to hand.
type Formula = Arc<dyn Fn(&RunState, &StepContext, &Option<Occurrence>) -> Option<i64> + Send + Sync + RefUnwindSafe>;

impl Formulas {
    pub(crate) const NONE: Self = Self { made: Arena::new(), sizes: Arena::new() };

    pub(crate) fn of(parts: &Parts) -> Self {
        let mut maker = Maker { parts, made: Arena::default() };
        let mut sizes = Arena::<ExprId, usize>::default();
        for typed in parts.exprs.iter() {
            let size = 1 + typed.expr.operands().map(|operand| sizes[operand]).sum::<usize>();
            let may_have_one = size <= MOST_OPERATIONS && typed.ty.bounds(parts).is_some();
            maker.made.push(may_have_one.then(|| maker.formula(typed)).flatten());
            sizes.push(size);
        }
        Self { made: maker.made, sizes }
    }

    /// How many operations an expression has. Between steps, that is not known.
    pub(crate) fn operations(&self, id: ExprId) -> usize {
        self.sizes.get(id.index()).copied().unwrap_or(MOST_OPERATIONS)
    }

    /// The value of an expression, if its formula can give it.
    #[inline(always)]
    pub(crate) fn whole(
        &self,
        id: ExprId,
        run: &RunState,
        context: &StepContext,
        event: &Option<Occurrence>,
    ) -> Option<i64> {
        self.made.get(id.index())?.as_ref()?(run, context, event)
    }
}

impl fmt::Debug for Formulas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Formulas")
    }
}

/// Where a formula gets a number from.
trait Operand: Send + Sync + RefUnwindSafe + 'static {
    fn read(&self, run: &RunState, context: &StepContext, event: &Option<Occurrence>) -> Option<i64>;
}

impl Operand for i64 {
    fn read(&self, _: &RunState, _: &StepContext, _: &Option<Occurrence>) -> Option<i64> {
        Some(*self)
    }
}

impl Operand for VarId {
    fn read(&self, run: &RunState, _: &StepContext, _: &Option<Occurrence>) -> Option<i64> {
        run.vars.get(self.index())?.as_whole()
    }
}

impl Operand for LocalId {
    fn read(&self, _: &RunState, context: &StepContext, _: &Option<Occurrence>) -> Option<i64> {
        context.locals.get(self.index())?.as_whole()
    }
}

impl Operand for (EventId, u32) {
    fn read(&self, _: &RunState, context: &StepContext, event: &Option<Occurrence>) -> Option<i64> {
        let occurrence = event.as_ref().filter(|occurrence| occurrence.event == self.0)?;
        context.event_args.get(occurrence.first_arg + self.1 as usize)?.as_whole()
    }
}

impl Operand for Formula {
    fn read(&self, run: &RunState, context: &StepContext, event: &Option<Occurrence>) -> Option<i64> {
        self(run, context, event)
    }
}

/// An operation on two numbers.
trait Operation: Fn(i64, i64) -> Option<i64> + Copy + Send + Sync + RefUnwindSafe + 'static {}

impl<F: Fn(i64, i64) -> Option<i64> + Copy + Send + Sync + RefUnwindSafe + 'static> Operation for F {}

struct Maker<'a> {
    parts: &'a Parts,
    made: Arena<ExprId, Option<Formula>>,
}

impl Maker<'_> {
    fn formula(&self, typed: &Typed) -> Option<Formula> {
        match (&typed.expr, &typed.ty) {
            (Expr::Const(value), _) => Some(alone(value.as_whole()?)),
            (&Expr::Var(var), _) => Some(alone(var)),
            (&Expr::Local(local), _) => Some(alone(local)),
            (&Expr::Field(event, field), _) => Some(alone((event, field))),
            (Expr::Now, _) => Some(Arc::new(|run, _, _| run.now.as_whole())),
            (&Expr::In(state), _) => Some(Arc::new(move |run, _, _| Some(run.is_in(state).into()))),
            (&Expr::Named(_, body), _) => self.made[body].clone(),
            (&Expr::Binary(op, left, right), _) => match op {
                Binary::Add => self.pair(left, right, |left, right| Binary::Add.on_wholes(left, right)),
                Binary::Subtract => self.pair(left, right, |left, right| Binary::Subtract.on_wholes(left, right)),
                Binary::Multiply => self.pair(left, right, |left, right| Binary::Multiply.on_wholes(left, right)),
                _ => self.pair(left, right, move |left, right| op.on_wholes(left, right)),
            },
            (&Expr::Compare(comparison, left, right), _) => {
                let (test, is_turned, wanted) = comparison.as_test()?;
                let answer = |gap: i64| Some(test.on_wholes(if is_turned { -gap } else { gap }, 0)? == wanted);
                let answers = [answer(-1)?, answer(0)?, answer(1)?];
                self.pair(left, right, move |left, right| {
                    Some(answers[usize::from(left >= right) + usize::from(left > right)].into())
                })
            }
            (&Expr::Not(operand), _) => {
                Some(joined(self.made[operand].clone()?, 0, |truth, no| Some((truth <= no).into())))
            }
            (&Expr::Logic(logic, left, right), _) => {
                let (left, right) = (self.made[left].clone()?, self.made[right].clone());
                // The left side that settles it, and the result then. The right side is not looked at, and needs no formula.
                let (settling, result) = (logic == Logic::Or, logic != Logic::And);
                Some(Arc::new(move |run, context, event| match (left(run, context, event)? > 0) == settling {
                    true => Some(result.into()),
                    false => right.as_ref()?(run, context, event),
                }))
            }
            (Expr::Min(all), _) => self.fold(all, |left, right| Some(left.min(right))),
            (Expr::Max(all), _) => self.fold(all, |left, right| Some(left.max(right))),
            (&Expr::Checked(inner, _), &Type::Whole(min, max)) => {
                Some(joined(self.made[inner].clone()?, max, move |number, max| {
                    (min..=max).contains(&number).then_some(number)
                }))
            }
            _ => None,
        }
    }

    fn pair(&self, left: ExprId, right: ExprId, operation: impl Operation) -> Option<Formula> {
        let general = self.made[left].clone()?;
        match self.parts.exprs[left].expr {
            Expr::Var(var) => self.then(var, right, operation),
            Expr::Field(event, field) => self.then((event, field), right, operation),
            _ => self.then(general, right, operation),
        }
    }

    fn then(&self, left: impl Operand, right: ExprId, operation: impl Operation) -> Option<Formula> {
        let general = self.made[right].clone()?;
        Some(match self.parts.exprs[right].expr {
            Expr::Const(ref value) => joined(left, value.as_whole()?, operation),
            Expr::Var(var) => joined(left, var, operation),
            Expr::Field(event, field) => joined(left, (event, field), operation),
            _ => joined(left, general, operation),
        })
    }

    fn fold(&self, all: &[ExprId], operation: impl Operation) -> Option<Formula> {
        let (&[first, second], rest) = all.split_first_chunk()?;
        rest.iter().try_fold(self.pair(first, second, operation)?, |best, &next| self.then(best, next, operation))
    }
}

fn alone(operand: impl Operand) -> Formula {
    Arc::new(move |run, context, event| operand.read(run, context, event))
}

fn joined(left: impl Operand, right: impl Operand, operation: impl Operation) -> Formula {
    Arc::new(move |run, context, event| operation(left.read(run, context, event)?, right.read(run, context, event)?))
}
