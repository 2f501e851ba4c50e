//! The primitive operations, on known values.
//!
//! Everything else (`min`, `abs`, slices, range checks) is built from these in `eval`, so whoever
//! stands behind the seam has only these to model.

use crate::fault::Fallible;
use crate::ir::{Binary, Test, Unary};
use crate::{FaultKind, MAX_VALUE_BYTES, Value};

impl Test {
    /// The answer for two whole numbers, if it can be asked of them.
    #[inline]
    pub(crate) fn on_wholes(self, left: i64, right: i64) -> Option<bool> {
        match self {
            Self::Equal => Some(left == right),
            Self::Less => Some(left < right),
            Self::Within => None,
        }
    }
}

impl Unary {
    /// The result for a known value.
    pub fn apply(self, value: &Value) -> Fallible<Value> {
        Ok(match (self, value) {
            (Self::ToFloat, Value::Whole(number)) => Value::Float(*number as f64),
            (Self::Round, Value::Float(number)) if number.abs() < i64::MAX as f64 => {
                Value::Whole(libm::round(*number) as i64)
            }
            (Self::Round, Value::Float(_)) => return Err(FaultKind::Overflow.into()),
            (Self::Length, Value::Text(text)) => Value::Whole(text.chars().count() as i64),
            (Self::Length, Value::List(list)) => Value::Whole(list.len() as i64),
            _ => return Err(FaultKind::Malformed.into()),
        })
    }
}

impl Binary {
    /// The result for two known values.
    #[inline]
    pub fn apply(self, left: &Value, right: &Value) -> Fallible<Value> {
        match (left, right) {
            (Value::Whole(left), Value::Whole(right)) => {
                Ok(Value::Whole(self.on_wholes(*left, *right).ok_or(FaultKind::Overflow)?))
            }
            (Value::Float(left), Value::Float(right)) => match self.on_floats(*left, *right) {
                result if result.is_finite() => Ok(result.into()),
                _ => Err(FaultKind::Overflow.into()),
            },
            _ => self.on_sequences(left, right),
        }
    }

    /// The result of arithmetic on whole numbers, unless it overflows or divides by zero.
    #[inline]
    pub(crate) fn on_wholes(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder if right == -1 => Some(0),
            Self::Remainder => left.checked_rem(right),
            _ => None,
        }
    }

    /// The result of arithmetic on floats, finite or not.
    pub fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => libm::fmod(left, right),
            _ => f64::NAN,
        }
    }

    fn on_sequences(self, left: &Value, right: &Value) -> Fallible<Value> {
        if self == Self::Join && left.size().saturating_add(right.size()) > MAX_VALUE_BYTES {
            return Err(FaultKind::TooLarge.into());
        }
        let count = right.as_whole().and_then(|count| usize::try_from(count).ok());
        let split = |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset);
        Ok(match (self, left, right, count) {
            (Self::Join, Value::Text(left), Value::Text(right), _) => [left.as_str(), right].concat().into(),
            (Self::Join, Value::List(left), Value::List(right), _) => left.extended(right.iter().cloned()).into(),
            (Self::Index, Value::List(list), _, Some(index)) => list.get(index).ok_or(FaultKind::Malformed)?.clone(),
            (Self::First, Value::List(list), _, Some(count)) => list.first(count).into(),
            (Self::After, Value::List(list), _, Some(count)) => list.after(count).into(),
            (Self::First, Value::Text(text), _, Some(count)) => text[..split(text, count)].into(),
            (Self::After, Value::Text(text), _, Some(count)) => text[split(text, count)..].into(),
            _ => return Err(FaultKind::Malformed.into()),
        })
    }
}
