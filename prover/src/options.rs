//! What a caller asks of the prover, and hears from it meanwhile.

use afsmc_runtime::{Machine, PropertyId};
use std::sync::atomic::AtomicBool;

/// How many states a search may take, unless the caller says otherwise.
pub const DEFAULT_MAX_STATES: usize = 5_000_000;

/// What to prove, and how hard to try.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// How many states one search may take. Above the default, its work may grow in proportion.
    pub max_states: usize,
    /// The one property to judge. Faults and warnings are then left alone.
    pub only: Option<PropertyId>,
    /// A run of the table to go on from, in place of the start. `reachable` and warnings are then left alone.
    pub from: Option<&'a Machine>,
    /// The names of the [strategies](crate::STRATEGIES) to use, if not all.
    pub strategies: Option<&'a [&'a str]>,
    /// Once this is set, it ends soon, with the verdicts that it has.
    pub interrupt: Option<&'a AtomicBool>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { max_states: DEFAULT_MAX_STATES, only: None, from: None, strategies: None, interrupt: None }
    }
}

/// How far the prover has got.
#[derive(Clone, Copy, Debug)]
pub struct SearchProgress {
    /// The strategy at work.
    pub strategy: &'static str,
    /// The states that all searches have met so far.
    pub states: usize,
    /// How many inputs from the start this one is.
    pub depth: usize,
}
