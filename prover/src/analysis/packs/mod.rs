//! Variable packing: sorts values into packs, those that flow into or are compared with each other, and collects
//! the constants that each pack meets. A state keeps of a value only what those can tell apart.
//!
//! This is a guess at what matters. A poor guess costs states or a proof, but never soundness.

mod instants;
mod sums;
mod unify;

use crate::ordinal::{INFINITY, ordinal};
use afsmc_runtime::{Arena, ExprId, PatternId, RecordId, Type, Value, VarId};

/// A position in [`Packs::all`].
pub(crate) type PackId = usize;

/// The packs of a value itself, or of its items, and of its length.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ValuePacks {
    pub(crate) content: PackId,
    pub(crate) length: PackId,
}

#[derive(Debug, Default)]
pub(crate) struct Packs {
    pub(crate) all: Vec<Pack>,
    pub(crate) vars: Arena<VarId, ValuePacks>,
    /// Those of each field of each record.
    pub(crate) members: Arena<RecordId, Vec<ValuePacks>>,
    /// The pack of `now` and of the timers.
    pub(crate) time: PackId,
    pub(crate) reads_now: bool,
    /// The two sides of each comparison of sums of vars that is not a mere difference, such as `a + b == 100`.
    pub(crate) sums: Vec<(ExprId, ExprId)>,
    /// The vars that hold a time of day rather than a length of time.
    pub(crate) instants: Arena<VarId, bool>,
    /// Whether a time of day is compared with a length of time, as in `now > 10s`.
    pub(crate) compares_instants: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pack {
    pub(crate) wholes: Thresholds,
    pub(crate) durations: Thresholds,
    /// By [`ordinal`].
    pub(crate) floats: Thresholds,
    /// Every constant, lists taken apart.
    pub(crate) constants: Vec<Value>,
    pub(crate) patterns: Vec<PatternId>,
    /// Whether the first item of its lists is read, as a queue's is.
    pub(crate) has_head: bool,
    /// Whether `in` is asked of its texts or lists.
    pub(crate) is_searched: bool,
}

/// The constants of one kind, as widening thresholds: ascending, with their neighbours and opposites.
#[derive(Clone, Debug, Default)]
pub(crate) struct Thresholds(Vec<i128>);

impl Thresholds {
    fn add(&mut self, threshold: i128) {
        self.0.extend([threshold - 1, threshold, threshold + 1, -threshold - 1, -threshold, 1 - threshold]);
    }

    fn finish(&mut self) {
        self.0.extend([-1, 0]);
        self.0.sort_unstable();
        self.0.dedup();
    }

    pub(crate) fn largest(&self) -> i128 {
        self.0.last().copied().unwrap_or(0)
    }

    pub(crate) fn round_up(&self, bound: i128) -> i128 {
        self.0.get(self.0.partition_point(|&threshold| threshold < bound)).copied().unwrap_or(INFINITY)
    }
}

impl Pack {
    /// More facts than this about one text or list would make states large, and seldom help.
    const MOST_CONSTANTS: usize = 256;

    fn add(&mut self, value: &Value, ty: &Type) {
        match (value, ty) {
            (Value::List(list), Type::List(item_ty)) => return list.iter().for_each(|item| self.add(item, item_ty)),
            (_, Type::Record(_)) => return,
            (&Value::Whole(micros), Type::Duration) => self.durations.add(micros.into()),
            (&Value::Whole(number), _) => {
                self.wholes.add(number.into());
                self.floats.add(ordinal(number as f64));
            }
            (&Value::Float(number), _) => {
                self.floats.add(ordinal(number));
                self.wholes.add((number as i64).into());
            }
            _ => {}
        }
        if self.constants.len() < Self::MOST_CONSTANTS && !self.constants.contains(value) {
            self.constants.push(value.clone());
        }
    }
}
