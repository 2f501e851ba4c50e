//! Sums of symbols, and the bounds on them.

use crate::ordinal::INFINITY;
use smallvec::{SmallVec, smallvec};

/// A bound past this says nothing about a 64-bit number.
const HUGE: i128 = 1 << 72;
const LARGEST_FACTOR: i128 = 1 << 44;

/// An unknown whole number. Symbol 0 stands for zero.
pub(crate) type Symbol = usize;

/// Weakens an upper bound that has grown too large to work with.
pub(super) fn saturated(bound: i128) -> i128 {
    if bound > HUGE { INFINITY } else { bound.max(-HUGE) }
}

pub(super) fn sum(one: i128, other: i128) -> i128 {
    if one >= INFINITY || other >= INFINITY { INFINITY } else { one + other }
}

/// A constant plus multiples of symbols.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Linear {
    /// In ascending order of their symbols, and none with a factor of zero.
    pub(super) terms: SmallVec<[(Symbol, i128); 2]>,
    pub(super) constant: i128,
}

// The derived one would go term by term, and this is the prover's commonest operation.
impl Clone for Linear {
    #[inline]
    fn clone(&self) -> Self {
        Self { terms: SmallVec::from_slice(&self.terms), constant: self.constant }
    }
}

impl Linear {
    pub(crate) fn constant(constant: i128) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub(super) fn symbol(symbol: Symbol) -> Self {
        Self { terms: smallvec![(symbol, 1)], constant: 0 }
    }

    pub(super) fn symbols(&self) -> impl Iterator<Item = Symbol> + '_ {
        self.terms.iter().map(|&(symbol, _)| symbol)
    }

    /// `self + factor * other`.
    pub(super) fn plus_times(&self, factor: i128, other: &Self) -> Self {
        let mut terms = self.clone().terms;
        for &(symbol, theirs) in &other.terms {
            match terms.binary_search_by_key(&symbol, |&(symbol, _)| symbol) {
                Ok(position) => terms[position].1 += theirs.saturating_mul(factor),
                Err(position) => terms.insert(position, (symbol, theirs.saturating_mul(factor))),
            }
        }
        terms.retain(|&mut (_, factor)| factor != 0);
        Self { terms, constant: self.constant.saturating_add(other.constant.saturating_mul(factor)) }
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        self.plus_times(-1, other)
    }

    pub(crate) fn offset(&self, amount: i128) -> Self {
        Self { constant: self.constant + amount, ..self.clone() }
    }

    pub(super) fn negated(&self) -> Self {
        let mut negated = Self { constant: -self.constant, ..self.clone() };
        negated.terms.iter_mut().for_each(|(_, factor)| *factor = -*factor);
        negated
    }

    /// `self / divisor`, if that divides each factor and the constant.
    pub(super) fn exact_quotient(&self, divisor: i128) -> Option<Self> {
        let divided = |number: i128| (number % divisor == 0).then(|| number / divisor);
        let terms = self.terms.iter().map(|&(symbol, factor)| Some((symbol, divided(factor)?)));
        Some(Self { terms: terms.collect::<Option<_>>()?, constant: divided(self.constant)? })
    }

    /// Whether its numbers are small enough to work with.
    pub(super) fn is_small(&self) -> bool {
        self.constant.unsigned_abs() <= HUGE as u128
            && self.terms.iter().all(|&(_, factor)| factor.unsigned_abs() <= LARGEST_FACTOR as u128)
    }

    /// The simplest sum that is at most zero for exactly the same whole numbers.
    pub(super) fn reduced(self) -> Self {
        let gcd = |mut a: i128, mut b: i128| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a
        };
        if self.terms.iter().all(|&(_, factor)| factor.abs() == 1) {
            return self;
        }
        let divisor = self.terms.iter().fold(0, |divisor, &(_, factor)| gcd(factor.abs(), divisor));
        let terms = self.terms.iter().map(|&(symbol, factor)| (symbol, factor / divisor)).collect();
        Self { terms, constant: -(-self.constant).div_euclid(divisor) }
    }

    /// The symbols `(a, b)`, if its terms are `a - b`. Either may be zero.
    pub(super) fn as_difference(&self) -> Option<(Symbol, Symbol)> {
        match self.terms[..] {
            [] => Some((0, 0)),
            [(a, 1)] => Some((a, 0)),
            [(b, -1)] => Some((0, b)),
            [(a, 1), (b, -1)] | [(b, -1), (a, 1)] => Some((a, b)),
            _ => None,
        }
    }
}
