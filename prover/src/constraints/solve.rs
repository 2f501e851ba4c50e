//! Picks one value for each open one, for a witness. It may fail, and its result is always replayed.

use super::linear::Linear;
use super::nonlinear::Range;
use super::sequences::{Provenance, Sequence};
use super::{Open, PathConstraints, Predicate};
use crate::ordinal::{INFINITY, float_at, ordinal};
use afsmc_runtime::{Type, Value};

/// How many values are tried in all before giving up.
const PATIENCE: usize = 3_000;
const LONGEST_LIST: i128 = 100_000;

impl PathConstraints<'_> {
    /// Gives a number this value, if it can have it.
    pub(crate) fn prefer(&mut self, number: &Value, wanted: &Value) {
        let mut tried = self.numbers.clone();
        if tried.assume_within(&self.linear(number).minus(&self.linear(wanted)), (0, 0)).is_some() {
            self.numbers = tried;
        }
    }

    /// Settles every text and number that nothing else decides.
    pub(crate) fn solve(&mut self) -> Option<()> {
        self.choose_operands();
        for id in 0..self.opens.len() as u32 {
            self.take_real_results();
            let text = Value::Open(id);
            let is_own = |text: &Sequence| {
                text.item_type.is_none() && matches!(text.provenance, Provenance::Input | Provenance::Unknown)
            };
            if self.resolve(&text) == text && self.sequence(&text).is_some_and(is_own) {
                let settled = self.texts_for(&text, None).find_map(|candidate| {
                    let mut tried = self.clone();
                    tried.equate(text.clone(), candidate);
                    (!tried.is_impossible).then_some(tried)
                });
                *self = settled?;
            }
        }
        self.solve_numbers(1, &mut { PATIENCE })
    }

    fn solve_numbers(&mut self, symbol: usize, patience: &mut usize) -> Option<()> {
        if symbol > self.numbers.len() {
            return self
                .facts
                .iter()
                .all(|(predicate, answer)| self.entailed(predicate) != Some(!answer))
                .then_some(());
        }
        let (linear, before) = (Linear::symbol(symbol), self.numbers.clone());
        for candidate in candidates(self.numbers.range(&linear), self.numbers.is_float(symbol)) {
            *patience = patience.checked_sub(1)?;
            if self.numbers.assume_within(&linear, (candidate, candidate)).is_some()
                && self.solve_numbers(symbol + 1, patience).is_some()
            {
                return Some(());
            }
            self.numbers.copy_from(&before);
        }
        None
    }

    /// What a value has come to, after [`PathConstraints::solve`].
    pub(crate) fn solution(&self, value: &Value) -> Option<Value> {
        let value = self.resolve(value);
        let Value::Open(id) = value else {
            let Value::List(list) = &value else { return Some(value) };
            return if value.is_known() { Some(value) } else { list.iter().map(|item| self.solution(item)).collect() };
        };
        let Open::Sequence(sequence) = &self.opens[id as usize] else { return None };
        let count = |linear: &Linear| Value::Whole(self.numbers.upper(linear) as i64);
        match &sequence.provenance {
            Provenance::Joined(left, right) => {
                afsmc_runtime::Binary::Join.apply(&self.solution(left)?, &self.solution(right)?).ok()
            }
            Provenance::PartOf(whole, start) => {
                let rest = afsmc_runtime::Binary::After.apply(&self.solution(whole)?, &count(start)).ok()?;
                afsmc_runtime::Binary::First.apply(&rest, &count(&sequence.length)).ok()
            }
            Provenance::Input | Provenance::Unknown => self.list_for(&value, sequence),
        }
    }

    /// A list with the items that were read, those that it must hold, and something harmless in the other places.
    fn list_for(&self, list: &Value, sequence: &Sequence) -> Option<Value> {
        let (ty, length) = (
            sequence.item_type.as_ref()?,
            Some(self.numbers.upper(&sequence.length)).filter(|&length| length <= LONGEST_LIST)?,
        );
        let mut items: Vec<Option<Value>> = vec![None; length as usize];
        for (index, item) in &sequence.read {
            *items.get_mut(self.numbers.upper(index) as usize)? = self.solution(item);
        }
        for (predicate, answer) in self.facts_about(list) {
            if let (Predicate::Within(item, whole), true) = (predicate, answer)
                && whole == *list
                && !items.contains(&self.solution(&item))
            {
                *items.iter_mut().find(|place| place.is_none())? = self.solution(&item);
            }
        }
        let absent: Vec<Value> = self.absent_from(list).iter().filter_map(|item| self.solution(item)).collect();
        let fillers = (0..=absent.len() as i64).map(|step| match ty.plainest(self.parts) {
            Value::Whole(plainest) => Value::Whole(plainest.saturating_add(step)),
            Value::Float(_) => (step as f64).into(),
            _ if *ty == Type::Text => "a".repeat(step as usize).into(),
            plainest => plainest,
        });
        let filler = fillers.into_iter().find(|filler| !absent.contains(filler));
        items.into_iter().map(|item| item.or_else(|| filler.clone())).collect()
    }
}

/// Values to try within the bounds, the plainest first.
pub(super) fn candidates((min, max): Range, is_float: bool) -> Vec<i128> {
    let nearest = 0.max(min).min(max);
    let (sign, size) = (if nearest < 0 { -1 } else { 1 }, nearest.abs());
    let mut all = Vec::new();
    if is_float {
        // The fewest decimals that stay within the bounds.
        let rounded = (0..12).map(|decimals| 10_f64.powi(decimals)).flat_map(|scale| {
            let scaled = (float_at(size) * scale).round();
            [scaled / scale, (scaled + 1.0) / scale]
        });
        all.extend(rounded.map(|number| sign * ordinal(number)).find(|place| (min..=max).contains(place)));
        all.extend([1.0, -1.0, 0.5, 2.0, 10.0, -10.0, 1e3, -1e3, 1e6, -1e6].map(ordinal));
        all.push(ordinal(float_at(min) / 2.0 + float_at(max) / 2.0));
    } else {
        all.extend((0..8).flat_map(|step| [nearest + step, nearest - step]));
        all.extend([10, 100, 1_000, 1_000_000].into_iter().flat_map(|step| [nearest + step, nearest - step]));
    }
    all.extend([nearest, min, max].into_iter().filter(|bound| bound.abs() < INFINITY));
    let mut distinct = Vec::new();
    for candidate in all.into_iter().filter(|candidate| (min..=max).contains(candidate)) {
        if !distinct.contains(&candidate) {
            distinct.push(candidate);
        }
    }
    distinct
}
