//! Comparisons and arithmetic on open numbers.

use super::linear::Linear;
use super::nonlinear::{Operation, Range};
use super::{Fork, PathConstraints};
use crate::ordinal::{INFINITY, LAST_FLOAT, float_at, ordinal};
use afsmc_runtime::{Binary, Unary, Value};

impl PathConstraints<'_> {
    /// Answers whether `linear <= 0`, forking if both answers are possible.
    pub(crate) fn is_at_most_zero(&mut self, linear: &Linear) -> bool {
        let linear = self.numbers.simplified(linear).reduced();
        let (min, max) = self.numbers.range(&linear);
        if self.is_impossible || max <= 0 || min > 0 {
            return max <= 0;
        }
        if let Some(symbol) = self.input_to_try(&linear) {
            self.pin(&symbol);
            return self.is_at_most_zero(&linear);
        }
        let fork = if self.tuning.tracks_control && !self.decisions.is_replaying() {
            self.control_of(&linear)
        } else {
            Fork::default()
        };
        let is_plain = |symbol| symbol <= self.given || self.numbers.control.is_input(symbol);
        self.has_guessed |= linear.as_difference().is_none() || !linear.symbols().all(is_plain);
        let answer = self.decisions.choose(fork);
        self.assume(&if answer { linear } else { linear.negated().offset(1) });
        answer
    }

    /// A sum of a few small inputs is settled exactly, by trying each value of all but one of them.
    fn input_to_try(&self, linear: &Linear) -> Option<Linear> {
        if linear.as_difference().is_some() || !linear.symbols().all(|symbol| self.numbers.control.is_input(symbol)) {
            return None;
        }
        let mut counts: Vec<_> = linear.symbols().map(|symbol| (self.count(&Linear::symbol(symbol)), symbol)).collect();
        counts.sort_unstable();
        counts.pop();
        let ways = counts.iter().fold(1, |ways: i128, &(count, _)| ways.saturating_mul(count));
        counts
            .first()
            .filter(|&&(count, _)| count > 1 && ways <= self.tuning.most_tried)
            .map(|&(_, symbol)| Linear::symbol(symbol))
    }

    fn control_of(&self, linear: &Linear) -> Fork {
        let (mut chosen, mut given) = (Linear::default(), linear.clone());
        given.terms.retain(|&mut (symbol, factor)| {
            let is_free = self.numbers.control.is_free(symbol);
            chosen.terms.extend(is_free.then_some((symbol, factor)));
            !is_free
        });
        // Only the bounds of a difference are sure to be reached.
        if chosen.terms.is_empty() || chosen.clone().reduced().as_difference().is_none() {
            return Fork::default();
        }
        let ((least, most), (min, max)) = (self.numbers.range(&chosen), self.numbers.range(&given));
        Fork { can_force_yes: least == -INFINITY || least + max <= 0, can_force_no: most == INFINITY || most + min > 0 }
    }

    /// How many values a sum may have.
    pub(crate) fn count(&self, linear: &Linear) -> i128 {
        let (min, max) = self.numbers.range(linear);
        max - min + 1
    }

    /// Forks until a bounded sum has one value, and gives that.
    pub(crate) fn pin(&mut self, linear: &Linear) -> i128 {
        self.bisect(linear, self.numbers.range(linear), |value| value)
    }

    /// Forks until it is known in which of some numbered stretches a sum lies, given where each of them ends.
    fn bisect(&mut self, linear: &Linear, (mut first, mut last): Range, end_of: impl Fn(i128) -> i128) -> i128 {
        while first < last {
            let middle = first + (last - first) / 2;
            if self.is_at_most_zero(&linear.offset(-end_of(middle))) { last = middle } else { first = middle + 1 }
        }
        last
    }

    /// The sum as a constant, if it has one value or few enough to try them all.
    fn tried(&mut self, linear: Linear) -> Linear {
        if self.count(&linear) <= self.tuning.most_tried { Linear::constant(self.pin(&linear)) } else { linear }
    }

    pub(super) fn convert(&mut self, op: Unary, value: &Value) -> Value {
        let (operation, operand) = match op {
            Unary::ToFloat => (Operation::ToFloat, self.tried(self.linear(value))),
            _ => (Operation::Round, self.linear(value)),
        };
        self.derive(operation, [operand, Linear::default()])
    }

    pub(super) fn arithmetic(&mut self, op: Binary, left: &Value, right: &Value) -> Value {
        let ((left, is_float), right) = (self.number(left).unwrap_or_default(), self.linear(right));
        let (mut left, mut right) = (self.numbers.simplified(&left), self.numbers.simplified(&right));
        if op == Binary::Multiply && left == right {
            // A square is not negative, which its bounds show only once its sign is known.
            self.is_at_most_zero(&left);
        }
        if is_float {
            return self.on_floats(op, left, right);
        }
        if op == Binary::Multiply && self.count(&left) < self.count(&right) {
            std::mem::swap(&mut left, &mut right);
        }
        if !matches!(op, Binary::Add | Binary::Subtract) {
            right = self.tried(right);
        }
        let exact = match op {
            Binary::Add => Some(left.plus_times(1, &right)),
            Binary::Subtract => Some(left.minus(&right)),
            Binary::Remainder if !right.terms.is_empty() => return self.wrapped(left, right),
            Binary::Divide if !right.terms.is_empty() => return self.ratio(left, right),
            _ if !right.terms.is_empty() => None,
            Binary::Multiply => Some(Linear::default().plus_times(right.constant, &left)),
            _ => self.divided(op, &left, right.constant),
        };
        match exact.filter(Linear::is_small) {
            Some(linear) => self.value_of(linear, false),
            None => self.derive(Operation::OnWholes(op), [left, right]),
        }
    }

    /// The quotient by an open number. Mostly it is a share such as `part * 100 / whole`, which is at most its factor.
    fn ratio(&mut self, dividend: Linear, divisor: Linear) -> Value {
        let factor = dividend.terms.iter().map(|&(_, factor)| factor).max().unwrap_or(1);
        let excess = Some(dividend.plus_times(-factor, &divisor)).filter(Linear::is_small);
        let is_share =
            self.numbers.range(&divisor).0 > 0 && excess.is_some_and(|excess| self.numbers.upper(&excess) <= 0);
        let quotient = self.derive(Operation::OnWholes(Binary::Divide), [dividend, divisor]);
        if is_share {
            self.assume(&self.linear(&quotient).offset(-factor));
        }
        quotient
    }

    /// The remainder by an open number. Mostly it wraps an index round, which is followed exactly.
    fn wrapped(&mut self, dividend: Linear, divisor: Linear) -> Value {
        let is_positive = self.is_at_most_zero(&divisor.negated().offset(1));
        let once_less = dividend.minus(&divisor);
        if is_positive && self.is_at_most_zero(&dividend.negated()) {
            if self.is_at_most_zero(&once_less.offset(1)) {
                return self.value_of(dividend, false);
            }
            if self.is_at_most_zero(&once_less) {
                return Value::Whole(0);
            }
        }
        let remainder = self.derive(Operation::OnWholes(Binary::Remainder), [dividend, divisor.clone()]);
        if is_positive {
            self.assume(&self.linear(&remainder).minus(&divisor).offset(1));
        }
        remainder
    }

    /// Arithmetic on floats, with what rounding leaves true of the order of its operands and its result.
    fn on_floats(&mut self, op: Binary, left: Linear, right: Linear) -> Value {
        let is_order_open = op == Binary::Subtract && !left.terms.is_empty() && !right.terms.is_empty();
        let sign = is_order_open.then(|| {
            match (self.is_at_most_zero(&right.minus(&left)), self.is_at_most_zero(&left.minus(&right))) {
                (true, true) => (0, 0),
                (true, false) => (1, INFINITY),
                (false, _) => (-INFINITY, -1),
            }
        });
        let value = self.derive(Operation::OnFloats(op), [left.clone(), right.clone()]);
        let result = self.linear(&value);
        let ends = |operand| <[i128; 2]>::from(self.numbers.range(operand)).map(float_at);
        let mut corners = ends(&left).into_iter().flat_map(|left| ends(&right).map(|right| op.on_floats(left, right)));
        self.may_be_infinite = self.overflows.is_some() && corners.any(f64::is_infinite);
        // The step asks only of an open value whether it overflows.
        let value = if self.may_be_infinite { self.open(super::Open::Float(result.clone())) } else { value };
        sign.into_iter().for_each(|sign| self.assume_within(&result, sign));
        let shifts: &[(&Linear, Linear)] = match op {
            Binary::Add => &[(&left, right.clone()), (&right, left.clone())],
            Binary::Subtract => &[(&left, right.negated())],
            _ => &[],
        };
        for (base, shift) in shifts {
            let ((min, max), (least, most)) = (self.numbers.range(base), self.numbers.range(shift));
            // A shift too small for the floats around the base may be rounded away.
            let largest = min.abs().max(max.abs());
            let step = ordinal(float_at(largest + 1) - float_at(largest)).max(1);
            let moves =
                |shift: i128| if shift < 0 { -INFINITY } else { i128::from(shift >= step && largest < LAST_FLOAT) };
            self.assume_within(&result.minus(base), (moves(least), -moves(-most)));
        }
        value
    }

    /// The quotient or the remainder by a constant, as a sum.
    fn divided(&mut self, op: Binary, dividend: &Linear, divisor: i128) -> Option<Linear> {
        if divisor == 0 || self.is_abandoned() || !Linear::default().plus_times(divisor, &Linear::symbol(0)).is_small()
        {
            return None;
        }
        if let Some(quotient) = dividend.exact_quotient(divisor) {
            return Some(if op == Binary::Divide { quotient } else { Linear::default() });
        }
        // With few quotients to choose from, each is a fork, and the remainder is then the dividend less a constant.
        let ((min, max), size) = (self.numbers.range(dividend), divisor.abs());
        if max / size - min / size < self.tuning.most_tried {
            let end_of = |quotient| quotient * size + if quotient < 0 { 0 } else { size - 1 };
            let quotient = self.bisect(dividend, (min / size, max / size), end_of) * divisor.signum();
            return Some(if op == Binary::Divide {
                Linear::constant(quotient)
            } else {
                dividend.offset(-quotient * divisor)
            });
        }
        let is_negative = self.is_at_most_zero(&dividend.offset(1));
        let quotient =
            self.numbers.derive(Operation::OnWholes(Binary::Divide), [dividend.clone(), Linear::constant(divisor)]);
        let remainder = dividend.plus_times(-divisor, &quotient);
        self.assume_within(&remainder, if is_negative { (1 - divisor.abs(), 0) } else { (0, divisor.abs() - 1) });
        Some(if op == Binary::Divide { quotient } else { remainder })
    }

    fn derive(&mut self, operation: Operation, operands: [Linear; 2]) -> Value {
        if self.is_abandoned() {
            return self.value_of(Linear::default(), operation.gives_float());
        }
        let result = self.numbers.derive(operation, operands);
        self.value_of(self.numbers.simplified(&result), operation.gives_float())
    }
}
