//! Quantifiers, changed parts, and the functions of texts and floats.

use super::{Binding, Evaluator, Picked, zero_of};
use crate::effort::{GLANCE, ITEM};
use crate::fault::Fallible;
use crate::ir::{Aggregate, TextOp};
use crate::{Binary, ExprId, FaultKind, LocalId, MAX_VALUE_BYTES, Test, Type, Unary, Value};
use alloc::vec::Vec;

impl Evaluator<'_> {
    #[inline(never)]
    pub(super) fn with(&mut self, whole: ExprId, index: ExprId, item: ExprId) -> Fallible<Value> {
        let (whole, index) = (self.value(whole)?, self.value(index)?);
        self.check_index(&whole, &index)?;
        let item = self.value(item)?;
        self.context.effort.spend(4 * ITEM)?;
        if let (Value::List(list), &Value::Whole(index)) = (&whole, &index) {
            let changed = Value::from(list.with(index as usize, item).ok_or(FaultKind::Malformed)?);
            return if changed.size() > MAX_VALUE_BYTES { Err(FaultKind::TooLarge.into()) } else { Ok(changed) };
        }
        let (before, next) =
            (self.binary(Binary::First, &whole, &index)?, self.binary(Binary::Add, &index, &Value::Whole(1))?);
        let (before, after) = (
            self.binary(Binary::Join, &before, &Value::from_iter([item]))?,
            self.binary(Binary::After, &whole, &next)?,
        );
        self.binary(Binary::Join, &before, &after)
    }

    #[inline(never)]
    pub(super) fn aggregate(
        &mut self,
        id: ExprId,
        (aggregate, name): (Aggregate, LocalId),
        list: ExprId,
        body: ExprId,
    ) -> Fallible<Value> {
        let mut list = self.value(list)?;
        if let Value::Open(_) = list {
            let unknowns = self.seam.unknowns()?;
            let Some(items) = unknowns.items(&list) else {
                // Some item has the fault, if any has; and some item gives the answer of `any` or `all`.
                let item = unknowns.any_item(&list);
                let own = self.for_item(name, &item, body, aggregate)?;
                return Ok(if matches!(aggregate, Aggregate::Any | Aggregate::All) {
                    own
                } else {
                    self.seam.unknowns()?.total(id, &list)
                });
            };
            list = items;
        }
        let mut result = if aggregate == Aggregate::All { true.into() } else { zero_of(&self.parts.exprs[id].ty) };
        for item in list.as_list().ok_or(FaultKind::Malformed)?.iter() {
            let own = self.for_item(name, item, body, aggregate)?;
            match aggregate {
                Aggregate::Any | Aggregate::All if own == result => {}
                Aggregate::Any | Aggregate::All => return Ok(own),
                _ => result = self.seam.binary(Binary::Add, &result, &own)?,
            }
            if matches!(result, Value::Open(_)) && self.seam.unknowns()?.overflows(id, &result) {
                return Err(FaultKind::Overflow.into());
            }
        }
        Ok(result)
    }

    fn for_item(&mut self, name: LocalId, item: &Value, body: ExprId, aggregate: Aggregate) -> Fallible<Value> {
        self.context.effort.spend(ITEM + GLANCE * self.formulas.operations(body))?;
        let binding = Binding { picked: Picked::Item(name, item), outer: self.bound };
        let mut inner = Evaluator { bound: Some(&binding), seam: self.seam.reborrow(), ..*self };
        if aggregate == Aggregate::Sum { inner.value(body) } else { inner.holds(body).map(Value::from) }
    }

    #[inline(never)]
    pub(super) fn text(&mut self, op: TextOp, operands: &[ExprId], ty: &Type) -> Fallible<Value> {
        let operands = operands.iter().map(|&operand| self.value(operand)).collect::<Fallible<Vec<_>>>()?;
        if !operands.iter().all(Value::is_known) {
            return Ok(self.seam.unknowns()?.text(op, &operands, ty));
        }
        // A search for each match may begin at every character.
        let each_byte = if let TextOp::Replace(..) = op { 2 * GLANCE } else { 1 };
        self.context.effort.spend(each_byte * operands.iter().map(Value::size).sum::<usize>())?;
        let result = op.apply(self.parts, &operands)?;
        self.context.effort.spend(result.size() + result.as_list().map_or(0, |list| list.len() * ITEM))?;
        Ok(result)
    }

    #[inline(never)]
    pub(super) fn sqrt(&mut self, operand: ExprId) -> Fallible<Value> {
        match self.value(operand)? {
            value if self.seam.test(Test::Less, &value, &0.0.into())? => Err(FaultKind::NegativeRoot.into()),
            Value::Float(number) => Ok(libm::sqrt(number).into()),
            open => Ok(self.seam.unknowns()?.sqrt(&open)),
        }
    }

    /// The nearest whole number, or the next one if that lies on the wrong side.
    #[inline(never)]
    pub(super) fn round(&mut self, operand: ExprId, is_up: bool) -> Fallible<Value> {
        let exact = self.value(operand)?;
        let nearest = self.seam.unary(Unary::Round, &exact)?;
        let rounded = self.seam.unary(Unary::ToFloat, &nearest)?;
        let (low, high, step) = if is_up { (&rounded, &exact, 1) } else { (&exact, &rounded, -1) };
        if self.seam.test(Test::Less, low, high)? {
            self.seam.binary(Binary::Add, &nearest, &Value::Whole(step))
        } else {
            Ok(nearest)
        }
    }
}
