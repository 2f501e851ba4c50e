//! Floats, and arithmetic that is not a sum.
//!
//! The arithmetic of floats is followed with the same rounding as at run time: each operation is
//! monotonic, so its bounds come from the corners, and going backwards is a bisection.

use super::linear::{Linear, Symbol};
use crate::ordinal::{INFINITY, float_at, ordinal};
use afsmc_runtime::Binary;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    OnFloats(Binary),
    OnWholes(Binary),
    ToFloat,
    Round,
}

/// A symbol that is a function of two others, or of constants.
#[derive(Clone, Debug)]
pub(super) struct Derived {
    pub(super) operation: Operation,
    pub(super) operands: [Linear; 2],
    pub(super) result: Symbol,
}

pub(crate) type Range = (i128, i128);

impl Operation {
    pub(super) fn gives_float(self) -> bool {
        matches!(self, Self::OnFloats(_) | Self::ToFloat)
    }

    fn at(self, left: i128, right: i128) -> i128 {
        let whole = match self {
            Self::OnFloats(op) => return ordinal(op.on_floats(float_at(left), float_at(right))),
            Self::ToFloat => return ordinal(left as f64),
            Self::Round => float_at(left).round() as i128,
            Self::OnWholes(Binary::Divide) if left.abs() < INFINITY || right.abs() >= INFINITY => left / right,
            Self::OnWholes(Binary::Divide) => left * right.signum(),
            Self::OnWholes(Binary::Remainder) => left % right,
            Self::OnWholes(Binary::Add) => left + right,
            Self::OnWholes(Binary::Subtract) => left - right,
            Self::OnWholes(_) => left.saturating_mul(right),
        };
        whole.clamp(-INFINITY, INFINITY)
    }

    fn binary(self) -> Option<Binary> {
        if let Self::OnFloats(op) | Self::OnWholes(op) = self { Some(op) } else { None }
    }

    fn is_monotonic(self, (right_min, right_max): Range) -> bool {
        match self.binary() {
            Some(Binary::Divide) => right_min > 0 || right_max < 0,
            Some(Binary::Remainder) => false,
            _ => true,
        }
    }

    /// The bounds of the result.
    pub(super) fn forwards(self, left: Range, right: Range) -> Range {
        let are_points = left.0 == left.1 && right.0 == right.1 && right.0 != 0;
        if self.is_monotonic(right) || are_points {
            let corners = [
                self.at(left.0, right.0),
                self.at(left.0, right.1),
                self.at(left.1, right.0),
                self.at(left.1, right.1),
            ];
            return corners
                .into_iter()
                .fold((INFINITY, -INFINITY), |(min, max), corner| (min.min(corner), max.max(corner)));
        }
        if self.binary() == Some(Binary::Remainder) {
            let largest = (right.0.abs().max(right.1.abs()) - 1).max(0);
            return (left.0.clamp(-largest, 0), left.1.clamp(0, largest));
        }
        (-INFINITY, INFINITY)
    }

    /// Narrower bounds for one operand, when the other is a single value.
    pub(super) fn backwards(self, side: usize, operands: [Range; 2], (low, high): Range) -> Option<Range> {
        let ((min, max), (other, other_max)) = (operands[side], operands[1 - side]);
        if other != other_max || !self.is_monotonic(operands[1]) {
            return None;
        }
        let at = |operand| if side == 0 { self.at(operand, other) } else { self.at(other, operand) };
        let rises = at(min) <= at(max);
        let is_before = |operand| if rises { at(operand) < low } else { at(operand) > high };
        let is_after = |operand| if rises { at(operand) > high } else { at(operand) < low };
        let first = if is_before(min) { first_where(min, max, |operand| !is_before(operand)) } else { min };
        let last = if is_after(max) { first_where(min, max, is_after) - 1 } else { max };
        Some((first, last))
    }
}

/// The first number from `min` to `max` for which a condition holds that, once it holds, goes on holding; or `max + 1`.
fn first_where(mut min: i128, max: i128, holds: impl Fn(i128) -> bool) -> i128 {
    let mut end = max + 1;
    while min < end {
        let middle = min + (end - min) / 2;
        if holds(middle) { end = middle } else { min = middle + 1 }
    }
    min
}
