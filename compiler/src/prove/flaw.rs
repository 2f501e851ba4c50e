//! The faults that a search looks for, told apart so that each is reported once.

use afsmc_runtime::{ExprId, FaultKind, HandlerId, Outcome, PropertyId, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flaw {
    Invariant(PropertyId),
    /// This expression leaves its range, divides by zero or uses a bad index.
    Range(ExprId),
    /// A loop of which this is the first handler.
    Endless(HandlerId),
    /// Timers of no duration arm each other for ever.
    Timeless,
    /// A step passes the limit on its work, so what would follow from it is not known.
    Overwork,
}

impl Flaw {
    /// The flaw that a step shows. Overflow and size are left to run time, so they are none.
    pub(super) fn of(outcome: &Outcome, report: &Report) -> Option<Self> {
        let Outcome::Fault(fault) = outcome else { return None };
        match fault.kind {
            FaultKind::Invariant(property) => Some(Self::Invariant(property)),
            FaultKind::OutOfRange { .. } | FaultKind::DivisionByZero | FaultKind::BadIndex { .. } => {
                fault.at.map(Self::Range)
            }
            FaultKind::Endless(_) => Some(Self::loop_of(report).min().map_or(Self::Timeless, Self::Endless)),
            FaultKind::Overwork => Some(Self::Overwork),
            FaultKind::Overflow
            | FaultKind::TooLarge
            | FaultKind::ContextTooLarge
            | FaultKind::Backlog
            | FaultKind::Malformed => None,
        }
    }

    /// The handlers that an endless step was going round, some many times.
    pub(super) fn loop_of(report: &Report) -> impl Iterator<Item = HandlerId> + '_ {
        report.transitions[report.transitions.len() / 2..].iter().map(|taken| taken.handler)
    }
}
