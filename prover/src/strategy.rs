//! The ways of settling a claim, in the order in which they are tried.

use crate::precision::{Abstraction, Precision, Time};

/// One way of settling claims. All are sound, and differ in what they cost and in what they can tell apart.
#[derive(Debug)]
pub struct Strategy {
    /// Its name, in the log and in [`Options::strategies`](crate::Options::strategies).
    pub name: &'static str,
    /// The search's abstraction. Induction has none.
    pub(crate) abstraction: Option<Abstraction>,
    /// It only tells more apart than an earlier one, so it is of use only where that has seen something spurious.
    pub(crate) is_refinement: bool,
}

const fn search(
    name: &'static str,
    precision: Precision,
    time: Time,
    most_deferred: usize,
    is_refinement: bool,
) -> Strategy {
    Strategy { name, abstraction: Some(Abstraction { precision, time, most_deferred }), is_refinement }
}

/// Every strategy. A search with clocks begins without any timer's, and adds those that rule out what it has seen.
pub static STRATEGIES: [Strategy; 14] = [
    Strategy { name: "induction", abstraction: None, is_refinement: false },
    search("signs", Precision::Signs, Time::Clocks, 0, false),
    search("bounds-and-zones", Precision::Coarse, Time::Clocks, 0, false),
    search("zones", Precision::Standard, Time::Clocks, 0, false),
    search("zones-and-backlog", Precision::Standard, Time::OrderedClocks, 2, true),
    search("lists-and-zones", Precision::Listed, Time::Clocks, 0, true),
    search("bounds", Precision::Coarse, Time::WithData, 0, false),
    search("plain", Precision::Standard, Time::WithData, 0, false),
    search("backlog", Precision::Standard, Time::WithData, 2, true),
    search("lists", Precision::Listed, Time::WithData, 0, true),
    search("fine-zones", Precision::Fine, Time::OrderedClocks, 3, true),
    search("fine", Precision::Fine, Time::WithData, 3, true),
    search("itemised", Precision::Itemised, Time::WithData, 3, true),
    search("exact", Precision::Exact, Time::WithData, 3, true),
];
