//! Works out expressions.

mod builtins;

use crate::context::{Occurrence, Outbox, StepContext};
use crate::effort::{GLANCE, ITEM};
use crate::fault::Fallible;
use crate::formula::Formulas;
use crate::ir::{Comparison, Expr, Logic, Parts};
use crate::{
    Binary, EventId, ExprId, Fault, FaultKind, Id, LocalId, MAX_VALUE_BYTES, OpId, RunState, Seam, StateId, Test, Type,
    Unary, Value,
};
use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::vec::Vec;

/// The value of an expression between steps, where there is no event, answer or block to read from.
pub fn evaluate(parts: &Parts, state: &RunState, expr: ExprId, mut seam: Seam<'_>) -> Result<Value, Box<Fault>> {
    Evaluator::new(parts, &NO_FORMULAS, state, &StepContext::default(), seam.reborrow()).value(expr)
}

/// The same, where `did` sees these ops.
pub fn evaluate_after(
    parts: &Parts,
    state: &RunState,
    expr: ExprId,
    ops: &[(OpId, Vec<Value>)],
) -> Result<Value, Box<Fault>> {
    let mut outbox = Outbox::default();
    for (op, args) in ops {
        outbox.ops.push((*op, outbox.args.len()..outbox.args.len() + args.len()));
        outbox.args.extend_from_slice(args);
    }
    Evaluator::new(parts, &NO_FORMULAS, state, &StepContext::default(), Seam::default()).after(&outbox).value(expr)
}

static NO_FORMULAS: Formulas = Formulas::NONE;

/// What a quantifier has picked, and what those further out have.
struct Binding<'a> {
    picked: Picked<'a>,
    outer: Option<&'a Binding<'a>>,
}

#[derive(Clone, Copy)]
enum Picked<'a> {
    Event(Occurrence),
    Op(OpId, &'a [Value]),
    Item(LocalId, &'a Value),
}

pub(crate) struct Evaluator<'a> {
    parts: &'a Parts,
    formulas: &'a Formulas,
    state: &'a RunState,
    context: &'a StepContext,
    outbox: &'a Outbox,
    /// The innermost event of `bound`, or else the event that is being handled.
    nearest: &'a Option<Occurrence>,
    bound: Option<&'a Binding<'a>>,
    seam: Seam<'a>,
}

impl<'a> Evaluator<'a> {
    #[inline(always)]
    pub(crate) fn new(
        parts: &'a Parts,
        formulas: &'a Formulas,
        state: &'a RunState,
        context: &'a StepContext,
        seam: Seam<'a>,
    ) -> Self {
        Self { parts, formulas, state, context, outbox: Outbox::EMPTY, nearest: &context.current, bound: None, seam }
    }

    /// Lets `did` see what the step has sent out.
    #[inline(always)]
    pub(crate) fn after(self, outbox: &'a Outbox) -> Self {
        Self { outbox, ..self }
    }

    /// The value of an expression.
    #[inline(always)]
    pub(crate) fn value(&mut self, id: ExprId) -> Fallible<Value> {
        match self.formulas.whole(id, self.state, self.context, self.nearest) {
            Some(number) => Ok(Value::Whole(number)),
            None => self.value_in_full(id),
        }
    }

    /// The same, where the formula has given nothing.
    #[inline(always)]
    pub(crate) fn value_in_full(&mut self, id: ExprId) -> Fallible<Value> {
        match self.compute(id) {
            Ok(value @ Value::Open(_)) if self.seam.unknowns()?.overflows(id, &value) => {
                Err(FaultKind::Overflow.into())
            }
            result => result,
        }
        .map_err(|fault| located(fault, id))
    }

    fn compute(&mut self, id: ExprId) -> Fallible<Value> {
        let (typed, state, context) = (&self.parts.exprs[id], self.state, self.context);
        match &typed.expr {
            Expr::Const(value) => Ok(value.clone()),
            Expr::Var(var) => Ok(state.vars[*var].clone()),
            Expr::Local(local) => present(context.locals.get(local.index())),
            Expr::Field(event, field) => present(self.field(*event, *field as usize)),
            Expr::OpField(op, field) => present(self.picked().find_map(|picked| match picked {
                Picked::Op(own, args) if own == *op => args.get(*field as usize),
                _ => None,
            })),
            Expr::Named(_, body) => context.effort.spend(GLANCE).and_then(|()| self.value(*body)),
            Expr::Now => Ok(state.now.clone()),
            Expr::Confidence => present(context.reading.as_ref().map(|(confidence, _)| confidence)),
            Expr::Entropy => present(context.reading.as_ref().map(|(_, entropy)| entropy)),
            Expr::Active(state) => Ok(self.active_child(*state)),
            Expr::If(condition, then, otherwise) => {
                let branch = if self.holds(*condition)? { then } else { otherwise };
                self.value(*branch)
            }
            Expr::Unary(op, operand) => {
                let operand = self.value(*operand)?;
                self.unary(*op, &operand)
            }
            Expr::Binary(op, left, right) => {
                let (left, right_value) = (self.value(*left)?, self.value(*right)?);
                match op {
                    Binary::Divide | Binary::Remainder => {
                        self.check_divisor(&right_value, &self.parts.exprs[*right].ty)?
                    }
                    Binary::Index => self.check_index(&left, &right_value)?,
                    _ => {}
                }
                self.binary(*op, &left, &right_value)
            }
            Expr::Negate(operand) | Expr::Abs(operand) => {
                let (operand, zero) = (self.value(*operand)?, zero_of(&typed.ty));
                if matches!(typed.expr, Expr::Abs(_)) && !self.seam.test(Test::Less, &operand, &zero)? {
                    return Ok(operand);
                }
                self.seam.binary(Binary::Subtract, &zero, &operand)
            }
            Expr::Min(all) => self.fold(all, |seam, left, right| seam.lesser(left, right)),
            Expr::Max(all) => self.fold(all, |seam, left, right| seam.greater(left, right)),
            Expr::Slice(whole, from, to) => self.slice(*whole, *from, *to),
            Expr::List(items) | Expr::Record(items) => self.list(items),
            Expr::Member(record, field) => {
                present(self.value(*record)?.as_list().and_then(|all| all.get(*field as usize)))
            }
            Expr::With(whole, index, item) => self.with(*whole, *index, *item),
            Expr::Fold(aggregate, item, list, body) => self.aggregate(id, (*aggregate, *item), *list, *body),
            Expr::Item(item) => present(self.picked().find_map(|picked| match picked {
                Picked::Item(own, value) if own == *item => Some(value),
                _ => None,
            })),
            Expr::Text(op, operands) => self.text(*op, operands, &typed.ty),
            Expr::Sqrt(operand) => self.sqrt(*operand),
            Expr::Floor(operand) => self.round(*operand, false),
            Expr::Ceil(operand) => self.round(*operand, true),
            Expr::Format(pieces) => self.format(pieces),
            Expr::Checked(operand, name) => {
                let value = self.value(*operand)?;
                self.check_range(&value, &typed.ty, name)?;
                Ok(value)
            }
            Expr::In(_)
            | Expr::Was(_)
            | Expr::Got(_)
            | Expr::ForEach(..)
            | Expr::ForSome(..)
            | Expr::Did(_)
            | Expr::ForEachOp(..)
            | Expr::ForSomeOp(..)
            | Expr::Not(_)
            | Expr::Logic(..)
            | Expr::Compare(..)
            | Expr::Matches(..) => Ok(self.holds(id)?.into()),
        }
    }

    fn unary(&mut self, op: Unary, operand: &Value) -> Fallible<Value> {
        if let Value::Text(_) = operand {
            self.context.effort.read(operand)?;
        }
        self.seam.unary(op, operand)
    }

    #[inline]
    fn binary(&mut self, op: Binary, left: &Value, right: &Value) -> Fallible<Value> {
        let result = self.seam.binary(op, left, right)?;
        self.context.effort.build(op, left, &result)?;
        Ok(result)
    }

    /// Whether a condition holds.
    #[inline(always)]
    pub(crate) fn holds(&mut self, id: ExprId) -> Fallible<bool> {
        match self.formulas.whole(id, self.state, self.context, self.nearest) {
            Some(truth) => Ok(truth > 0),
            None => self.judge(id),
        }
    }

    /// The same, where the formula has given nothing.
    pub(crate) fn judge(&mut self, id: ExprId) -> Fallible<bool> {
        let (run, context) = (self.state, self.context);
        Ok(match self.parts.exprs[id].expr {
            Expr::Named(_, body) => context.effort.spend(GLANCE).and_then(|()| self.holds(body))?,
            Expr::In(state) => run.is_in(state),
            Expr::Was(state) if context.is_unmoved => run.is_in(state),
            Expr::Was(state) => context.was.binary_search(&state).is_ok(),
            Expr::Got(event) => context.events.iter().any(|occurrence| occurrence.event == event),
            Expr::Compare(comparison, left, right) => self.compare(comparison, left, right)?,
            Expr::ForEach(event, body) => !self.some_occurrence(event, body, false)?,
            Expr::ForSome(event, body) => self.some_occurrence(event, body, true)?,
            Expr::Did(op) => self.outbox.ops.iter().any(|(sent, _)| *sent == op),
            Expr::ForEachOp(op, body) => !self.some_op(op, body, false)?,
            Expr::ForSomeOp(op, body) => self.some_op(op, body, true)?,
            Expr::Not(operand) => !self.holds(operand)?,
            Expr::Logic(Logic::And, left, right) => self.holds(left)? && self.holds(right)?,
            Expr::Logic(Logic::Or, left, right) => self.holds(left)? || self.holds(right)?,
            Expr::Logic(Logic::Implies, left, right) => !self.holds(left)? || self.holds(right)?,
            _ => self.judge_value(id)?,
        })
    }

    #[inline(never)]
    fn judge_value(&mut self, id: ExprId) -> Fallible<bool> {
        if let Expr::Matches(text, pattern) = self.parts.exprs[id].expr {
            let text = self.value(text)?;
            self.context.effort.spend(text.size())?;
            return self.seam.matches(self.parts, pattern, &text);
        }
        let truth = self.value(id)?;
        self.seam.test(Test::Less, &Value::Whole(0), &truth)
    }

    #[inline(never)]
    fn compare(&mut self, comparison: Comparison, left: ExprId, right: ExprId) -> Fallible<bool> {
        let Some((test, is_turned, wanted)) = comparison.as_test() else { return self.is_within(left, right) };
        let (left, right) = (self.value(left)?, self.value(right)?);
        self.context.effort.read(if left.size() < right.size() { &left } else { &right })?;
        let (first, second) = if is_turned { (&right, &left) } else { (&left, &right) };
        Ok(self.seam.test(test, first, second)? == wanted)
    }

    /// `x in xs`. A list that is written out is not built.
    #[inline(never)]
    fn is_within(&mut self, item: ExprId, whole: ExprId) -> Fallible<bool> {
        let item = self.value(item)?;
        let Expr::List(listed) = &self.parts.exprs[whole].expr else {
            let whole = self.value(whole)?;
            self.context.effort.read(&whole)?;
            return self.seam.test(Test::Within, &item, &whole);
        };
        listed.iter().try_fold(false, |is_found, &other| {
            let other = self.value(other)?;
            Ok(is_found || self.seam.test(Test::Equal, &item, &other)?)
        })
    }

    #[inline(never)]
    fn some_occurrence(&mut self, event: EventId, body: ExprId, wanted: bool) -> Fallible<bool> {
        self.context.effort.spend(self.context.events.len() * ITEM)?;
        for &occurrence in self.context.events.iter().filter(|occurrence| occurrence.event == event) {
            let binding = Binding { picked: Picked::Event(occurrence), outer: self.bound };
            let mut inner =
                Evaluator { nearest: &Some(occurrence), bound: Some(&binding), seam: self.seam.reborrow(), ..*self };
            if inner.holds(body)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(never)]
    fn some_op(&mut self, op: OpId, body: ExprId, wanted: bool) -> Fallible<bool> {
        self.context.effort.spend(self.outbox.ops.len() * ITEM)?;
        for (_, args) in self.outbox.ops.iter().filter(|(sent, _)| *sent == op) {
            let binding = Binding { picked: Picked::Op(op, &self.outbox.args[args.clone()]), outer: self.bound };
            if (Evaluator { bound: Some(&binding), seam: self.seam.reborrow(), ..*self }).holds(body)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What the quantifiers around have picked, the innermost first.
    fn picked(&self) -> impl Iterator<Item = Picked<'a>> + use<'a> {
        core::iter::successors(self.bound, |binding| binding.outer).map(|binding| binding.picked)
    }

    #[inline]
    fn field(&self, event: EventId, field: usize) -> Option<&Value> {
        let bound = self.picked().find_map(|picked| match picked {
            Picked::Event(occurrence) if occurrence.event == event => Some(occurrence),
            _ => None,
        });
        let occurrence = bound.or(self.context.current)?;
        let position = if occurrence.event == event { field } else { self.namesake(event, field, occurrence.event)? };
        self.context.event_args.get(occurrence.first_arg + position)
    }

    /// The position in another event of the field with the same name.
    #[inline(never)]
    fn namesake(&self, event: EventId, field: usize, other: EventId) -> Option<usize> {
        let fields_of = |event: EventId| &self.parts.events[event].signature.fields;
        fields_of(other).iter().position(|theirs| theirs.name == fields_of(event)[field].name)
    }

    fn active_child(&self, state: StateId) -> Value {
        let active = &self.state.active;
        let next = active.get(active.partition_point(|&other| other <= state));
        let child = next.map(|&id| &self.parts.states[id]).filter(|child| child.parent == Some(state));
        child.map_or("", |child| &child.name).into()
    }

    fn fold(&mut self, all: &[ExprId], pick: fn(&mut Seam<'_>, Value, Value) -> Fallible<Value>) -> Fallible<Value> {
        let (&first, rest) = all.split_first().ok_or(FaultKind::Malformed)?;
        let mut best = self.value(first)?;
        for &next in rest {
            let next = self.value(next)?;
            best = pick(&mut self.seam, best, next)?;
        }
        Ok(best)
    }

    #[inline(never)]
    fn slice(&mut self, whole: ExprId, from: Option<ExprId>, to: Option<ExprId>) -> Fallible<Value> {
        let mut value = self.value(whole)?;
        for (op, bound) in [(Binary::First, to), (Binary::After, from)] {
            let Some(bound) = bound else { continue };
            let (count, length) = (self.value(bound)?, self.unary(Unary::Length, &value)?);
            let count = self.seam.greater(count, Value::Whole(0))?;
            let count = self.seam.lesser(count, length)?;
            value = self.binary(op, &value, &count)?;
        }
        Ok(value)
    }

    #[inline(never)]
    fn list(&mut self, items: &[ExprId]) -> Fallible<Value> {
        self.context.effort.spend(items.len() * ITEM)?;
        let list = items.iter().map(|&item| self.value(item)).collect::<Fallible<Value>>()?;
        if list.size() > MAX_VALUE_BYTES { Err(FaultKind::TooLarge.into()) } else { Ok(list) }
    }

    #[inline(never)]
    pub(crate) fn format(&mut self, pieces: &[ExprId]) -> Fallible<Value> {
        let mut text = None;
        for &piece in pieces {
            let (value, ty) = (self.value(piece)?, &self.parts.exprs[piece].ty);
            let shown = match ty {
                Type::Text => value,
                _ if value.is_known() => {
                    let shown = self.parts.show(&value, ty).to_string();
                    // Showing is many times slower than copying.
                    self.context.effort.spend(shown.len() * 2 * GLANCE)?;
                    if shown.len() > MAX_VALUE_BYTES { Err(FaultKind::TooLarge) } else { Ok(shown.into()) }?
                }
                _ => self.seam.unknowns()?.show(&value, ty),
            };
            text = Some(match text {
                Some(before) => self.binary(Binary::Join, &before, &shown)?,
                None => shown,
            });
        }
        Ok(text.unwrap_or_else(|| "".into()))
    }

    fn check_divisor(&mut self, divisor: &Value, ty: &Type) -> Fallible<()> {
        if self.seam.test(Test::Equal, divisor, &zero_of(ty))? { Err(FaultKind::DivisionByZero.into()) } else { Ok(()) }
    }

    #[inline(never)]
    fn check_index(&mut self, list: &Value, index: &Value) -> Fallible<()> {
        let length = self.seam.unary(Unary::Length, list)?;
        if self.seam.test(Test::Less, index, &Value::Whole(0))? || !self.seam.test(Test::Less, index, &length)? {
            return Err(FaultKind::BadIndex { index: index.clone(), length }.into());
        }
        Ok(())
    }

    fn check_range(&mut self, value: &Value, ty: &Type, name: &str) -> Fallible<()> {
        match (ty, value) {
            (&Type::Whole(min, max), _) => {
                if self.seam.test(Test::Less, value, &min.into())? || self.seam.test(Test::Less, &max.into(), value)? {
                    return Err(
                        FaultKind::OutOfRange { name: name.into(), value: value.clone(), range: (min, max) }.into()
                    );
                }
                Ok(())
            }
            (Type::List(ty), Value::List(list)) => {
                self.context.effort.read(value)?;
                list.iter().try_for_each(|item| self.check_range(item, ty, name))
            }
            (Type::List(ty), _) => {
                let length = self.seam.unary(Unary::Length, value)?;
                if !self.seam.test(Test::Less, &Value::Whole(0), &length)? {
                    return Ok(());
                }
                let item = self.seam.unknowns()?.any_item(value);
                self.check_range(&item, ty, name)
            }
            _ => Ok(()),
        }
    }
}

fn zero_of(ty: &Type) -> Value {
    if *ty == Type::Float { Value::Float(0.0) } else { Value::Whole(0) }
}

fn present(value: Option<&Value>) -> Fallible<Value> {
    value.cloned().ok_or_else(|| FaultKind::Malformed.into())
}

#[cold]
fn located(mut fault: Box<Fault>, at: ExprId) -> Box<Fault> {
    fault.at.get_or_insert(at);
    fault
}
