//! Sorts values into families, those that flow into or are compared with each other, and collects
//! the constants that each family meets. A state keeps of a value only what those can tell apart.
//!
//! This is a guess at what matters. A poor guess costs states or a proof, but never soundness.

mod instants;
mod sorter;
mod sums;

use super::world::{INFINITY, ordinal};
use afsmc_runtime::{Arena, ExprId, PatternId, Type, Value, VarId};

/// A position in [`Families::all`].
pub(super) type FamilyId = usize;

/// The families of a value itself, or of its items, and of its length.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Kin {
    pub(super) content: FamilyId,
    pub(super) length: FamilyId,
}

#[derive(Debug, Default)]
pub(super) struct Families {
    pub(super) all: Vec<Family>,
    pub(super) vars: Arena<VarId, Kin>,
    /// The family of `now` and of the timers.
    pub(super) time: FamilyId,
    pub(super) reads_now: bool,
    /// The two sides of each comparison of sums of vars that is not a mere difference, such as `a + b == 100`.
    pub(super) sums: Vec<(ExprId, ExprId)>,
    /// The vars that hold a time of day rather than a length of time.
    pub(super) instants: Arena<VarId, bool>,
    /// Whether a time of day is compared with a length of time, as in `now > 10s`.
    pub(super) compares_instants: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Family {
    pub(super) wholes: Marks,
    pub(super) durations: Marks,
    /// By [`ordinal`].
    pub(super) floats: Marks,
    /// Every constant, lists taken apart.
    pub(super) constants: Vec<Value>,
    pub(super) patterns: Vec<PatternId>,
    /// Whether the first item of its lists is read, as a queue's is.
    pub(super) has_head: bool,
    /// Whether `in` is asked of its texts or lists.
    pub(super) is_searched: bool,
}

/// The constants of one kind, as bounds to round up to: ascending, with their neighbours and opposites.
#[derive(Clone, Debug, Default)]
pub(super) struct Marks(Vec<i128>);

impl Marks {
    fn add(&mut self, mark: i128) {
        self.0.extend([mark - 1, mark, mark + 1, -mark - 1, -mark, 1 - mark]);
    }

    fn finish(&mut self) {
        self.0.extend([-1, 0]);
        self.0.sort_unstable();
        self.0.dedup();
    }

    pub(super) fn largest(&self) -> i128 {
        self.0.last().copied().unwrap_or(0)
    }

    pub(super) fn round_up(&self, bound: i128) -> i128 {
        self.0.get(self.0.partition_point(|&mark| mark < bound)).copied().unwrap_or(INFINITY)
    }
}

impl Family {
    /// More facts than this about one text or list would make states large, and seldom help.
    const MOST_CONSTANTS: usize = 256;

    fn add(&mut self, value: &Value, ty: &Type) {
        match (value, ty) {
            (Value::List(list), Type::List(item_ty)) => return list.iter().for_each(|item| self.add(item, item_ty)),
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
