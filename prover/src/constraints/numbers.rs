//! What is known about the open numbers: a zone, and whatever does not fit in one.

use super::linear::{Linear, Symbol, saturated, sum};
use super::nonlinear::{Derived, Operation, Range};
use super::zone::Zone;
use crate::ordinal::{INFINITY, LAST_FLOAT};
use std::cell::Cell;

/// How often the constraints outside the zone are used to tighten it, before giving up on a fixed point.
const ROUNDS: usize = 12;
/// With more terms than this, a sum is bounded term by term.
const MOST_PAIRED_TERMS: usize = 5;
/// Past this many, the oldest constraints outside the zone are forgotten, which only loses precision.
const MOST_SUMS: usize = 48;
/// The most that one path of a step may spend: about a tenth of a second.
const MOST_SPENT: usize = 8_000_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Numbers {
    zone: Zone,
    /// Sums that are at most zero.
    sums: Vec<Linear>,
    derived: Vec<Derived>,
    /// For each symbol after zero, whether it holds a float's ordinal.
    is_float: Vec<bool>,
    pub(super) control: super::control::Control,
    /// The work done on them, in terms that were bounded. Copying leaves it alone.
    pub(super) spent: Cell<usize>,
}

impl Numbers {
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.zone.copy_from(&other.zone);
        self.sums.clone_from(&other.sums);
        self.derived.clone_from(&other.derived);
        self.is_float.clone_from(&other.is_float);
        self.control.copy_from(&other.control);
    }

    pub(super) fn clear(&mut self) {
        self.zone.clear();
        self.sums.clear();
        self.derived.clear();
        self.is_float.clear();
        self.control.clear();
        self.spent.set(0);
    }

    /// How many symbols there are.
    pub(crate) fn len(&self) -> usize {
        self.is_float.len()
    }

    /// Whether so much has been spent that nothing more is inferred.
    pub(super) fn is_exhausted(&self) -> bool {
        self.spent.get() > MOST_SPENT
    }

    /// How many constraints lie outside the zone.
    pub(super) fn sum_count(&self) -> usize {
        self.sums.len()
    }

    pub(super) fn is_float(&self, symbol: Symbol) -> bool {
        self.is_float[symbol - 1]
    }

    pub(super) fn add_symbol(&mut self, (min, max): Range, is_float: bool, is_input: bool) -> Linear {
        let limit = if is_float { LAST_FLOAT } else { INFINITY };
        self.is_float.push(is_float);
        self.control.add(is_input);
        Linear::symbol(self.zone.add_symbol(min.max(-limit), max.min(limit)))
    }

    /// Whether the zone bounds the symbols of an earlier one no more tightly than that did.
    pub(super) fn says_no_more_than(&self, earlier: &Self) -> bool {
        self.zone.extends(&earlier.zone)
    }

    /// The most that a sum can be.
    pub(crate) fn upper(&self, linear: &Linear) -> i128 {
        let helped = self
            .sums
            .iter()
            .filter(|_| !linear.terms.is_empty())
            .map(|at_most_zero| self.upper_in_zone(&linear.minus(at_most_zero)));
        helped.fold(self.upper_in_zone(linear), i128::min)
    }

    /// The most that `one - other` can be. Mostly the zone says so at once.
    #[inline]
    pub(crate) fn upper_of_gap(&self, one: &Linear, other: &Linear) -> i128 {
        match (one.as_difference(), other.as_difference()) {
            (Some((a, origin)), Some((b, others))) if origin == others && self.sums.is_empty() => {
                saturated(sum(self.zone.bound(a, b), one.constant - other.constant))
            }
            _ => self.upper(&one.minus(other)),
        }
    }

    pub(crate) fn range(&self, linear: &Linear) -> Range {
        match linear.as_difference().filter(|_| self.sums.is_empty() || linear.terms.is_empty()) {
            Some((a, b)) => (
                -saturated(sum(self.zone.bound(b, a), -linear.constant)),
                saturated(sum(self.zone.bound(a, b), linear.constant)),
            ),
            None => (-self.upper(&linear.negated()), self.upper(linear)),
        }
    }

    fn upper_in_zone(&self, linear: &Linear) -> i128 {
        match linear.as_difference() {
            Some((a, b)) => saturated(sum(self.zone.bound(a, b), linear.constant)),
            None => saturated(sum(self.upper_of_terms(&mut linear.terms.clone()), linear.constant)),
        }
    }

    /// Tries each way of pairing the first term with one of the other sign.
    fn upper_of_terms(&self, terms: &mut [(Symbol, i128)]) -> i128 {
        let Some((&mut (symbol, factor), rest)) = terms.split_first_mut() else { return 0 };
        self.spent.update(|spent| spent + 1);
        let times = |count: i128, other: Symbol| {
            let bound = if factor > 0 { self.zone.bound(symbol, other) } else { self.zone.bound(other, symbol) };
            if count == 0 { 0 } else { bound.saturating_mul(count).clamp(-INFINITY / 64, INFINITY) }
        };
        let mut least = sum(times(factor.abs(), 0), self.upper_of_terms(rest));
        for position in 0..if rest.len() < MOST_PAIRED_TERMS { rest.len() } else { 0 } {
            let (other, theirs) = rest[position];
            if theirs.signum() * factor.signum() < 0 {
                let paired = theirs.abs().min(factor.abs());
                rest[position].1 -= theirs.signum() * paired;
                least = least
                    .min(sum(sum(times(paired, other), times(factor.abs() - paired, 0)), self.upper_of_terms(rest)));
                rest[position].1 = theirs;
            }
        }
        least
    }

    /// The sum with each symbol that has only one value left replaced by it.
    pub(super) fn simplified(&self, linear: &Linear) -> Linear {
        let mut simple = Linear::constant(linear.constant);
        for &(symbol, factor) in &linear.terms {
            match self.zone.bound(symbol, 0) {
                value if value == -self.zone.bound(0, symbol) => simple.constant += factor * value,
                _ => simple.terms.push((symbol, factor)),
            }
        }
        simple
    }

    /// Adds `linear <= 0`. Gives nothing if that is seen to be impossible.
    pub(crate) fn assume(&mut self, linear: &Linear) -> Option<()> {
        let linear = self.simplified(linear).reduced();
        if self.upper(&linear) <= 0 {
            return Some(());
        }
        self.control.constrain(&linear);
        match linear.as_difference() {
            Some((a, b)) => _ = self.constrain(a, b, -linear.constant)?,
            None => {
                if self.sums.len() == MOST_SUMS {
                    self.sums.remove(0);
                }
                self.sums.push(linear);
            }
        }
        self.propagate()
    }

    pub(crate) fn assume_within(&mut self, linear: &Linear, (min, max): Range) -> Option<()> {
        if max < INFINITY {
            self.assume(&linear.offset(-max))?;
        }
        if min > -INFINITY {
            self.assume(&linear.negated().offset(min))?;
        }
        Some(())
    }

    /// The result of an operation that is not a sum. The same operation on the same operands gives the same symbol.
    pub(super) fn derive(&mut self, operation: Operation, operands: [Linear; 2]) -> Linear {
        if let Some(same) =
            self.derived.iter().find(|derived| derived.operation == operation && derived.operands == operands)
        {
            return Linear::symbol(same.result);
        }
        operands.iter().flat_map(Linear::symbols).for_each(|symbol| self.control.tie(symbol));
        let range = operation.forwards(self.range(&operands[0]), self.range(&operands[1]));
        let result = self.add_symbol(range, operation.gives_float(), false);
        if self.derived.len() < MOST_SUMS {
            self.derived.push(Derived { operation, operands, result: self.len() });
        }
        result
    }

    fn constrain(&mut self, a: Symbol, b: Symbol, most: i128) -> Option<bool> {
        let (is_new, bounds) = (self.zone.constrain(a, b, most)?, self.len().pow(2));
        self.spent.update(|spent| spent + if is_new { bounds / 8 } else { 0 });
        Some(is_new)
    }

    fn propagate(&mut self) -> Option<()> {
        for _ in 0..ROUNDS {
            let mut has_narrowed = false;
            for position in 0..self.sums.len() {
                has_narrowed |= self.narrow_by(&self.sums[position].clone())?;
            }
            for position in 0..self.derived.len() {
                let Derived { operation, operands, result } = self.derived[position].clone();
                let (result, ranges) = (Linear::symbol(result), [self.range(&operands[0]), self.range(&operands[1])]);
                ranges.iter().all(|(min, max)| min <= max).then_some(())?;
                has_narrowed |= self.narrow_to(&result, operation.forwards(ranges[0], ranges[1]))?;
                for (side, operand) in operands.iter().enumerate().filter(|(_, operand)| !operand.terms.is_empty()) {
                    if let Some(range) = operation.backwards(side, ranges, self.range(&result)) {
                        has_narrowed |= self.narrow_to(operand, range)?;
                    }
                }
            }
            if !has_narrowed {
                break;
            }
        }
        Some(())
    }

    fn narrow_to(&mut self, linear: &Linear, (min, max): Range) -> Option<bool> {
        let below = saturated(max) < INFINITY && self.narrow_by(&linear.offset(-saturated(max)))?;
        Some((saturated(-min) < INFINITY && self.narrow_by(&linear.negated().offset(-saturated(-min)))?) | below)
    }

    /// Tightens the zone by what `linear <= 0` says of each symbol and each difference in it.
    fn narrow_by(&mut self, linear: &Linear) -> Option<bool> {
        if self.is_exhausted() {
            return Some(false);
        }
        let linear = self.simplified(linear).reduced();
        if let Some((a, b)) = linear.as_difference() {
            return self.constrain(a, b, -linear.constant);
        }
        (self.upper(&linear.negated()) >= 0).then_some(())?;
        let mut has_narrowed = false;
        for &(symbol, factor) in &linear.terms {
            let opposites =
                linear.terms.iter().filter(|&&(_, other)| factor > 0 && other == -factor).map(|&(other, _)| other);
            for other in opposites.chain([0]) {
                let mut rest = linear.negated();
                rest.terms.retain(|&mut (kept, _)| kept != symbol && kept != other);
                let most = self.upper_in_zone(&rest);
                if most < INFINITY {
                    let (a, b) = if factor > 0 { (symbol, other) } else { (other, symbol) };
                    has_narrowed |= self.constrain(a, b, most.div_euclid(factor.abs()))?;
                }
            }
        }
        Some(has_narrowed)
    }
}
