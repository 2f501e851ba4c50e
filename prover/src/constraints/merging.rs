//! Path merging: of the paths that come out of an `if` with the same values, only the first is followed further.
//!
//! Thirty `if`s in a row that each add one then have a few hundred paths, and not a billion.

use super::{Linear, Open, PathConstraints, is_time};
use afsmc_runtime::Value;
use foldhash::HashSet;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Merging {
    #[default]
    Off,
    /// The first path forgets what its conditions have shown, so that it stands for the others.
    Covering,
    /// The others are only left out, which does for finding a witness.
    Sampling,
}

#[derive(Clone, Default)]
pub(super) struct Merger<'a> {
    pub(super) mode: Merging,
    /// What was known at an earlier join of this path, and the decisions that had led there.
    pub(super) base: Option<Rc<(PathConstraints<'a>, Vec<bool>)>>,
    pub(super) seen: Rc<HashSet<Vec<i128>>>,
}

impl PathConstraints<'_> {
    pub(super) fn merge(
        &mut self,
        control: &mut dyn Iterator<Item = usize>,
        mut values: &mut dyn Iterator<Item = &Value>,
    ) {
        let mut key: Vec<i128> = control.map(|part| part as i128).collect();
        let base =
            self.merger.base.take().filter(|base| (&mut values).all(|value| self.describe(value, &base.0, &mut key)));
        let Some(base) = base else {
            let (merger, decisions) = (std::mem::take(&mut self.merger), self.decisions.so_far());
            self.merger = Merger { base: Some(Rc::new((self.clone(), decisions))), ..merger };
            return;
        };
        let (known, decisions) = &*base;
        if self.merger.mode == Merging::Covering {
            self.numbers.copy_from(&known.numbers);
            self.opens[..known.opens.len()].clone_from_slice(&known.opens);
            self.facts.clone_from(&known.facts);
            self.results.clone_from(&known.results);
        }
        key.extend(self.guard.iter().flat_map(|&(clock, min, max)| [fingerprint(clock), min.into(), max.into()]));
        key.extend(decisions.iter().map(|&answer| i128::from(answer)).chain([decisions.len() as i128]));
        self.is_impossible |=
            !self.decisions.is_replaying() && !self.is_impossible && !Rc::make_mut(&mut self.merger.seen).insert(key);
        self.merger.base = Some(base);
    }

    /// Adds a value to a key, unless it depends on something that has come up since `base`.
    fn describe(&self, value: &Value, base: &Self, key: &mut Vec<i128>) -> bool {
        let mut describe_sum = |tag, sum: &Linear| {
            key.extend([tag, sum.constant, sum.terms.len() as i128]);
            key.extend(sum.terms.iter().flat_map(|&(symbol, factor)| [symbol as i128, factor]));
            sum.symbols().all(|symbol| symbol <= base.numbers.len())
        };
        match *value {
            _ if is_time(value) => {
                let time = self.time(value);
                key.extend([0, fingerprint(time.plus), fingerprint(time.minus), time.offset.0, time.offset.1]);
            }
            Value::Open(id) if (id as usize) < base.opens.len() => key.extend([1, id.into()]),
            Value::Open(id) => {
                return matches!(&self.opens[id as usize], Open::Whole(sum) | Open::Float(sum) if describe_sum(2, sum));
            }
            Value::Text(ref text) => {
                key.extend([3, text.len() as i128].into_iter().chain(text.bytes().map(i128::from)))
            }
            Value::List(ref list) => {
                key.extend([4, list.len() as i128]);
                return list.iter().all(|item| self.describe(item, base, key));
            }
            _ => return describe_sum(5, &self.linear(value)),
        }
        true
    }
}

fn fingerprint(clock: super::Clock) -> i128 {
    use afsmc_runtime::Id;
    match clock {
        super::Clock::Start => 0,
        super::Clock::Now => 1,
        super::Clock::Var(var) => 2 + 2 * var.index() as i128,
        super::Clock::Timer(handler) => 3 + 2 * handler.index() as i128,
    }
}
