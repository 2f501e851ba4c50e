//! Forks on whether a value overflows, at the places where the analysis of overflow has found that one may.

use super::{Linear, PathConstraints, is_time};
use crate::analysis::overflow::Overflow;
use crate::ordinal::LAST_FLOAT;
use afsmc_runtime::{MAX_VALUE_BYTES, Value};

/// A delay above this may overflow once the time is added.
const LONGEST_DELAY: i128 = 1 << 62;

impl PathConstraints<'_> {
    pub(super) fn is_too_large(&mut self, kind: Overflow, value: &Value) -> bool {
        if is_time(value) {
            let (min, max) = self.time(value).offset;
            return max.max(-min) > LONGEST_DELAY && self.either();
        }
        match (kind, self.number(value)) {
            (Overflow::Delay, Some((delay, _))) => !self.is_within(&delay, LONGEST_DELAY) && self.either(),
            // Whatever overflows counts as the last float, which may also be a true result.
            (_, Some((place, true))) => {
                self.may_be_infinite && !self.is_within(&place, LAST_FLOAT - 1) && self.either()
            }
            (_, Some((number, false))) => {
                !self.is_at_most_zero(&number.offset(-i128::from(i64::MAX)))
                    || !self.is_at_most_zero(&number.negated().offset(i64::MIN.into()))
            }
            (_, None) => {
                let length = self.length(value);
                // A character takes up to four bytes.
                length.terms.iter().any(|&(_, factor)| factor > 1)
                    && !self.is_within(&length, MAX_VALUE_BYTES as i128 / 4)
                    && self.either()
            }
        }
    }

    fn is_within(&mut self, number: &Linear, size: i128) -> bool {
        self.is_at_most_zero(&number.offset(-size)) && self.is_at_most_zero(&number.negated().offset(-size))
    }
}
