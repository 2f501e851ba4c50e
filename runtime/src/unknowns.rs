//! The seam between the step and values that are not known.
//!
//! A run has known values alone. The prover puts [`Value::Open`] wherever it wants every value at
//! once, the time and timers' deadlines included, and answers the step's questions about them:
//! first one way, then, running the step again, the other.

use crate::fault::Fallible;
use crate::ir::{Parts, TextOp};
use crate::{Binary, ExprId, FaultKind, PatternId, Test, Type, Unary, Value};

/// Works with open values. Each method is called only when an operand is open.
pub trait Unknowns {
    /// The result of an operation on one value.
    fn unary(&mut self, op: Unary, value: &Value) -> Value;
    /// The result of an operation on two values.
    fn binary(&mut self, op: Binary, left: &Value, right: &Value) -> Value;
    /// An answer that fits all the answers so far.
    fn test(&mut self, test: Test, left: &Value, right: &Value) -> bool;
    /// Whether the pattern matches the text.
    fn matches(&mut self, pattern: PatternId, text: &Value) -> bool;
    /// The text that shows a value.
    fn show(&mut self, value: &Value, ty: &Type) -> Value;
    /// Some item of a list that is not empty.
    fn any_item(&mut self, list: &Value) -> Value;
    /// The result of a function of texts.
    fn text(&mut self, op: TextOp, operands: &[Value], ty: &Type) -> Value;
    /// The square root of a float that is not negative.
    fn sqrt(&mut self, value: &Value) -> Value;
    /// The items of a list, if it is short enough to be gone through.
    fn items(&mut self, list: &Value) -> Option<Value>;
    /// The value of this `count` or `sum` over a list that is not.
    fn total(&mut self, expr: ExprId, list: &Value) -> Value;
    /// Whether the value of this expression is too large to hold.
    fn overflows(&mut self, expr: ExprId, value: &Value) -> bool;
    /// Whether it wants to hear of [`Unknowns::join_paths`].
    fn is_merging(&self) -> bool;
    /// An `if` statement has ended. The rest of the step depends only on these: where it stands, and what it holds.
    fn join_paths(&mut self, control: &mut dyn Iterator<Item = usize>, values: &mut dyn Iterator<Item = &Value>);
}

/// Carries out operations: by itself on known values, and through [`Unknowns`] on open ones.
#[derive(Default)]
pub struct Seam<'a>(Option<&'a mut dyn Unknowns>);

impl<'a> Seam<'a> {
    /// A seam with something behind it. The default one serves known values alone.
    pub fn to(unknowns: &'a mut dyn Unknowns) -> Self {
        Self(Some(unknowns))
    }

    #[inline]
    pub(crate) fn reborrow(&mut self) -> Seam<'_> {
        Seam(self.0.as_mut().map(|unknowns| &mut **unknowns as &mut dyn Unknowns))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(crate) fn is_merging(&self) -> bool {
        self.0.as_ref().is_some_and(|unknowns| unknowns.is_merging())
    }

    pub(crate) fn unknowns(&mut self) -> Fallible<&mut dyn Unknowns> {
        match &mut self.0 {
            Some(unknowns) => Ok(&mut **unknowns),
            None => Err(FaultKind::Malformed.into()),
        }
    }

    /// An operation on one value.
    pub fn unary(&mut self, op: Unary, value: &Value) -> Fallible<Value> {
        match value {
            Value::Open(_) => Ok(self.unknowns()?.unary(op, value)),
            _ => op.apply(value),
        }
    }

    /// An operation on two values.
    #[inline]
    pub fn binary(&mut self, op: Binary, left: &Value, right: &Value) -> Fallible<Value> {
        match (left, right) {
            (Value::Open(_), _) | (_, Value::Open(_)) => Ok(self.unknowns()?.binary(op, left, right)),
            _ => op.apply(left, right),
        }
    }

    /// A question about two values.
    #[inline]
    pub fn test(&mut self, test: Test, left: &Value, right: &Value) -> Fallible<bool> {
        let plain = left.as_whole().and_then(|left| test.on_wholes(left, right.as_whole()?));
        plain.map_or_else(|| self.test_others(test, left, right), Ok)
    }

    fn test_others(&mut self, test: Test, left: &Value, right: &Value) -> Fallible<bool> {
        match (test, left, right) {
            // A list of known length may still hold open items, so go item by item.
            (Test::Within, _, Value::List(list)) => {
                for item in list.iter() {
                    if self.test(Test::Equal, left, item)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            (Test::Equal, Value::List(left), Value::List(right)) if left.len() == right.len() => {
                for (left, right) in left.iter().zip(right.iter()) {
                    if !self.test(Test::Equal, left, right)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (_, Value::Open(_), _) | (_, _, Value::Open(_)) => Ok(self.unknowns()?.test(test, left, right)),
            (Test::Equal, _, _) => Ok(left == right),
            (Test::Less, Value::Float(left), Value::Float(right)) => Ok(left < right),
            (Test::Within, Value::Text(part), Value::Text(text)) => Ok(text.contains(part.as_str())),
            _ => Err(FaultKind::Malformed.into()),
        }
    }

    /// Whether the pattern matches the text.
    pub fn matches(&mut self, parts: &Parts, pattern: PatternId, text: &Value) -> Fallible<bool> {
        match text {
            Value::Text(text) => Ok(parts.patterns[pattern].matches(text)),
            _ => Ok(self.unknowns()?.matches(pattern, text)),
        }
    }

    #[inline]
    pub(crate) fn lesser(&mut self, left: Value, right: Value) -> Fallible<Value> {
        Ok(if self.test(Test::Less, &right, &left)? { right } else { left })
    }

    #[inline]
    pub(crate) fn greater(&mut self, left: Value, right: Value) -> Fallible<Value> {
        Ok(if self.test(Test::Less, &left, &right)? { right } else { left })
    }
}
