//! What a search looks out for.

use afsmc_runtime::{ExprId, FaultKind, HandlerId, Outcome, PropertyId, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Target {
    /// An invariant is false, a `reachable` condition is true, or a `leadsto` can no longer be kept.
    Property(PropertyId),
    /// A property's premise holds.
    Premise(PropertyId),
    Fault(StepFault),
}

/// The faults that a proof rules out besides the properties, told apart so that each is reported once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StepFault {
    /// This expression leaves its range, divides by zero or uses a bad index.
    Range(ExprId),
    /// A loop of which this is the first handler.
    Endless(HandlerId),
    /// Timers of no duration arm each other for ever.
    Timeless,
    /// A step passes the limit on its work, so what would follow from it is not known.
    Overwork,
}

impl StepFault {
    /// The fault that a step shows. Overflow and size are left to run time, so they are none.
    pub fn of(outcome: &Outcome, report: &Report) -> Option<Self> {
        let Outcome::Fault(fault) = outcome else { return None };
        match fault.kind {
            FaultKind::Endless(_) => Some(Self::loop_of(report).min().map_or(Self::Timeless, Self::Endless)),
            FaultKind::Overwork => Some(Self::Overwork),
            ref other => fault.at.filter(|_| !is_left_to_run_time(other)).map(Self::Range),
        }
    }

    /// The handlers that an endless step was going round, some many times.
    pub fn loop_of(report: &Report) -> impl Iterator<Item = HandlerId> + '_ {
        report.transitions[report.transitions.len() / 2..].iter().map(|taken| taken.handler)
    }

    /// Whether the two are one fault. A slice may see fewer of a loop's handlers than a real run does.
    pub fn is_like(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Endless(_), Self::Endless(_)))
    }
}

pub(crate) fn is_left_to_run_time(fault: &FaultKind) -> bool {
    matches!(
        fault,
        FaultKind::Overflow
            | FaultKind::TooLarge
            | FaultKind::ContextTooLarge
            | FaultKind::Backlog
            | FaultKind::Malformed
    )
}
