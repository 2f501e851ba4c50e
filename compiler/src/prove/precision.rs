//! How much a state remembers of its values. Every precision is sound; a finer one has more states.

use super::families::{Family, Marks};
use super::world::{Habits, INFINITY};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precision {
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
pub(super) enum Kind {
    Whole,
    Float,
    Duration,
    /// A duration since the run began, whose distance from the others is all that matters.
    Instant,
}

impl Kind {
    pub(super) fn marks(self, family: &Family) -> &Marks {
        match self {
            Self::Whole => &family.wholes,
            Self::Float => &family.floats,
            Self::Duration | Self::Instant => &family.durations,
        }
    }
}

impl Precision {
    pub(super) fn habits(self, tracks_control: bool) -> Habits {
        let (most_tried, longest_input_list) =
            (if self <= Self::Listed { 256 } else { 4_096 }, if self < Self::Itemised { 0 } else { 3 });
        Habits {
            most_shown: if self < Self::Itemised { 1 } else { 64 },
            most_tried,
            longest_input_list,
            tracks_control,
        }
    }

    /// A range with at most so many values gets a state for each.
    pub(super) fn widest_enumerated(self) -> i128 {
        if self <= Self::Listed { 8 } else { 1_024 }
    }

    /// A list up to this long is kept item by item, and a known text up to ten times as long is kept whole.
    pub(super) fn longest_kept(self) -> usize {
        match self {
            Self::Coarse | Self::Standard | Self::Fine => 0,
            Self::Itemised => 6,
            Self::Listed => 8,
            Self::Exact => 24,
        }
    }

    /// Whether a state is dropped when an earlier one covers it.
    pub(super) fn merges_states(self) -> bool {
        self <= Self::Listed
    }

    /// Weakens an upper bound on a number, so that only finitely many are left.
    #[inline]
    pub(super) fn widen(self, bound: i128, kind: Kind, family: &Family) -> i128 {
        let marks = kind.marks(family);
        let limit = match (self, kind) {
            (Self::Exact, _) => return bound,
            (_, Kind::Instant) => return if bound > 0 { INFINITY } else { 0 },
            (Self::Coarse, _) | (_, Kind::Float) => return marks.round_up(bound),
            (Self::Standard | Self::Listed, _) => marks.largest(),
            (Self::Fine | Self::Itemised, _) => 4 * marks.largest() + 64,
        };
        if bound > limit { INFINITY } else { bound.max(-limit - 1) }
    }

    /// The same for the difference of two numbers. Of two floats, only their order is kept.
    pub(super) fn widen_difference(self, bound: i128, kind: Kind, family: &Family) -> i128 {
        match kind {
            Kind::Float if bound > 0 => INFINITY,
            Kind::Float => bound.max(-1),
            Kind::Instant => self.widen(bound, Kind::Duration, family),
            _ => self.widen(bound, kind, family),
        }
    }

    /// The same for all the items of a list at once.
    pub(super) fn widen_items(self, bound: i128, kind: Kind, family: &Family) -> i128 {
        if self == Self::Exact { bound } else { kind.marks(family).round_up(bound) }
    }
}
