//! How much a state remembers of its values. Every precision is sound; a finer one has more states.

use crate::analysis::packs::{Pack, Thresholds};
use crate::constraints::Tuning;
use crate::ordinal::INFINITY;
use afsmc_runtime::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    /// Numbers and their differences are known only by their signs.
    Signs,
    /// Numbers are known only by the constants that they lie between.
    Coarse,
    /// Whole numbers are exact up to the largest constant that they meet; texts and lists are known by facts.
    Standard,
    /// The same, but short lists are kept item by item.
    Listed,
    /// Ranges go value by value, numbers are exact for longer, and no state stands in for a narrower one.
    Fine,
    /// Short lists and texts are exact too.
    Itemised,
    /// Nothing is widened, so the search may never end. It finds deep counterexamples.
    Exact,
}

/// The kinds of number, which are never compared with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Whole,
    Float,
    Duration,
    /// A duration since the run began, whose distance from the others is all that matters.
    Instant,
}

impl Kind {
    pub(crate) fn of(ty: &Type) -> Self {
        match ty {
            Type::Float => Self::Float,
            Type::Duration => Self::Duration,
            _ => Self::Whole,
        }
    }

    pub(crate) fn thresholds(self, pack: &Pack) -> &Thresholds {
        match self {
            Self::Whole => &pack.wholes,
            Self::Float => &pack.floats,
            Self::Duration | Self::Instant => &pack.durations,
        }
    }
}

impl Precision {
    pub(crate) fn tuning(self, tracks_control: bool) -> Tuning {
        let (most_tried, longest_input_list) =
            (if self <= Self::Listed { 256 } else { 4_096 }, if self < Self::Itemised { 0 } else { 3 });
        Tuning {
            most_shown: if self < Self::Itemised { 1 } else { 64 },
            most_tried,
            longest_input_list,
            tracks_control,
        }
    }

    /// Whether each value of this type gets a state of its own.
    pub(crate) fn enumerates(self, ty: &Type) -> bool {
        match *ty {
            Type::Bool | Type::Enum(_) => true,
            Type::Whole(min, max) => i128::from(max) - i128::from(min) < if self <= Self::Listed { 8 } else { 1_024 },
            _ => false,
        }
    }

    /// A list up to this long is kept item by item, and a known text up to ten times as long is kept whole.
    pub(crate) fn longest_kept(self) -> usize {
        match self {
            Self::Signs | Self::Coarse | Self::Standard | Self::Fine => 0,
            Self::Itemised => 6,
            Self::Listed => 8,
            Self::Exact => 24,
        }
    }

    /// Whether a state is dropped when an earlier one covers it.
    pub(crate) fn merges_states(self) -> bool {
        self <= Self::Listed
    }

    /// Weakens an upper bound on a number, so that only finitely many are left.
    #[inline]
    pub(crate) fn widen(self, bound: i128, kind: Kind, pack: &Pack) -> i128 {
        let thresholds = kind.thresholds(pack);
        let limit = match (self, kind) {
            (Self::Exact, _) => return bound,
            (_, Kind::Instant) => return if bound > 0 { INFINITY } else { 0 },
            (Self::Signs, _) => return if bound > 0 { INFINITY } else { bound.max(-1) },
            (Self::Coarse, _) | (_, Kind::Float) => return thresholds.round_up(bound),
            (Self::Standard | Self::Listed, _) => thresholds.largest(),
            (Self::Fine | Self::Itemised, _) => 4 * thresholds.largest() + 64,
        };
        if bound > limit { INFINITY } else { bound.max(-limit - 1) }
    }

    /// The same for the difference of two numbers. Of two floats, only their order is kept.
    pub(crate) fn widen_difference(self, bound: i128, kind: Kind, pack: &Pack) -> i128 {
        match kind {
            Kind::Float if bound > 0 => INFINITY,
            Kind::Float => bound.max(-1),
            Kind::Instant => self.widen(bound, Kind::Duration, pack),
            _ => self.widen(bound, kind, pack),
        }
    }

    /// The same for all the items of a list at once.
    pub(crate) fn widen_items(self, bound: i128, kind: Kind, pack: &Pack) -> i128 {
        match self {
            Self::Exact => bound,
            Self::Signs => INFINITY,
            _ => kind.thresholds(pack).round_up(bound),
        }
    }
}

/// All that a search chooses to forget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Abstraction {
    pub(crate) precision: Precision,
    pub(crate) time: Time,
    /// How many deferred inputs of one event are counted. Beyond that, any number may wait.
    pub(crate) most_deferred: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Time {
    /// Deadlines and instants are numbers of the state, like any other.
    WithData,
    /// They are clocks, which a state says nothing of. Timers of different regions that tie fire in any order.
    Clocks,
    /// The same, but ties fire as they were armed.
    OrderedClocks,
}

impl Abstraction {
    /// That of the plain search.
    pub(crate) const PLAIN: Self = Self { precision: Precision::Standard, time: Time::WithData, most_deferred: 0 };

    pub(crate) fn has_clocks(self) -> bool {
        self.time != Time::WithData
    }
}
