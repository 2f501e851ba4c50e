//! Times that are kept apart from the data: a step's tests of them become a timed automaton's guard.

use super::PathConstraints;
use super::linear::{saturated, sum};
use super::nonlinear::Range;
use crate::ordinal::INFINITY;
use afsmc_runtime::{HandlerId, Value, VarId};
use smallvec::SmallVec;

/// Marks the ids of the open values that are times.
const TIME: u32 = 1 << 31;

/// An instant. As a clock, it stands for the time since then, so a running timer's is not above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Clock {
    Start,
    Now,
    Var(VarId),
    Timer(HandlerId),
}

/// Clocks, each with its bounds, in ascending order.
pub(crate) type ClockBounds = SmallVec<[(Clock, i64, i64); 2]>;

/// One instant less another, plus something within bounds. The start is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Time {
    pub(super) plus: Clock,
    pub(super) minus: Clock,
    pub(super) offset: Range,
}

impl Time {
    fn instant(clock: Clock) -> Self {
        Self { plus: clock, minus: Clock::Start, offset: (0, 0) }
    }

    fn length(offset: Range) -> Self {
        Self { plus: Clock::Start, minus: Clock::Start, offset }
    }

    fn negated(self) -> Self {
        Self { plus: self.minus, minus: self.plus, offset: (-self.offset.1, -self.offset.0) }
    }

    fn plus(self, other: Self) -> Self {
        let add = |one, other| saturated(sum(one, other));
        let offset = (-add(-self.offset.0, -other.offset.0), add(self.offset.1, other.offset.1));
        let (plus, minus) = match (self, other) {
            _ if self.plus == self.minus => (other.plus, other.minus),
            _ if other.plus == other.minus => (self.plus, self.minus),
            _ if self.minus == other.plus => (self.plus, other.minus),
            _ if self.plus == other.minus => (other.plus, self.minus),
            _ => return Self::length((-INFINITY, INFINITY)),
        };
        if plus == minus { Self::length(offset) } else { Self { plus, minus, offset } }
    }
}

/// A bound as a clock's, where the extremes stand for none.
fn narrowed(bound: i128) -> i64 {
    bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

pub(crate) fn is_time(value: &Value) -> bool {
    matches!(value, Value::Open(id) if id & TIME != 0)
}

impl PathConstraints<'_> {
    pub(crate) fn instant(&mut self, clock: Clock) -> Value {
        self.time_value(Time::instant(clock))
    }

    fn time_value(&mut self, time: Time) -> Value {
        self.times.push(time);
        Value::Open(TIME | (self.times.len() as u32 - 1))
    }

    pub(super) fn time(&self, value: &Value) -> Time {
        match *value {
            Value::Open(id) if id & TIME != 0 => self.times[(id & !TIME) as usize],
            Value::Whole(micros) => Time::length((micros.into(), micros.into())),
            _ => Time::length(self.numbers.range(&self.linear(value))),
        }
    }

    pub(super) fn add_times(&mut self, left: &Value, right: &Value, subtracts: bool) -> Value {
        let right = self.time(right);
        self.time_value(self.time(left).plus(if subtracts { right.negated() } else { right }))
    }

    /// What a clock is set to, if its instant is this value. Nothing, if it runs on.
    #[inline]
    pub(crate) fn reset_of(&self, clock: Clock, instant: &Value, now: &Value) -> Option<(i64, i64)> {
        let is = |value: &Value, plus| matches!(*value, Value::Open(id) if id & TIME != 0 && self.times[(id & !TIME) as usize] == Time::instant(plus));
        // A step leaves most clocks alone.
        if is(instant, clock) && is(now, Clock::Now) && clock != Clock::Now {
            None
        } else {
            self.age(clock, instant, now)
        }
    }

    fn age(&self, clock: Clock, instant: &Value, now: &Value) -> Option<(i64, i64)> {
        match self.time(now).plus(self.time(instant).negated()) {
            Time { plus: Clock::Now, minus, offset: (0, 0) } if minus == clock => None,
            Time { plus, minus, offset } if plus == minus => Some((narrowed(offset.0), narrowed(offset.1))),
            _ => Some((i64::MIN, i64::MAX)),
        }
    }

    /// Answers whether `left + gap <= right`, forking if both answers are possible.
    pub(super) fn is_time_at_most(&mut self, left: &Value, gap: i128, right: &Value) -> bool {
        let excess = self.time(left).plus(Time::length((gap, gap))).plus(self.time(right).negated());
        match excess.minus {
            Clock::Now => !self.is_time_at_most_zero(excess.negated().plus(Time::length((1, 1)))),
            _ => self.is_time_at_most_zero(excess),
        }
    }

    fn is_time_at_most_zero(&mut self, Time { plus, minus, offset: (least, most) }: Time) -> bool {
        if plus != Clock::Now {
            return if plus == minus && (most <= 0 || least > 0) { most <= 0 } else { self.either() };
        }
        let place = self.guard.binary_search_by_key(&minus, |&(clock, ..)| clock).unwrap_or_else(|place| {
            self.guard.insert(place, (minus, i64::MIN, i64::MAX));
            place
        });
        let (_, min, max) = self.guard[place];
        if max < i64::MAX && i128::from(max) + most <= 0 || min > i64::MIN && i128::from(min) + least > 0 {
            return max < i64::MAX && i128::from(max) + most <= 0;
        }
        let answer = self.either();
        self.guard[place] =
            if answer { (minus, min, max.min(narrowed(-least))) } else { (minus, min.max(narrowed(1 - most)), max) };
        answer
    }
}
