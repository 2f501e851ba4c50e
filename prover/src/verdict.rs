//! What the prover says.

use crate::coverage::Coverage;
use crate::hazards::Hazard;
use crate::target::StepFault;
use crate::witness::Witness;
use afsmc_runtime::{ExprId, PropertyId, VarId};
use std::collections::BTreeMap;

/// All that has been established about a machine.
#[derive(Clone, Debug)]
pub struct Proof {
    /// The verdict on each property that was asked about. Each is judged on its own, as if no invariant undid a step.
    pub verdicts: Vec<(PropertyId, Verdict)>,
    /// The faults that have not been ruled out. One that real runs can have comes with such a run.
    pub faults: Vec<(StepFault, Verdict)>,
    /// Whether no value leaves its range and every step settles. Nothing, if that was not asked, or a fault has ended the work on it.
    pub steps: Option<Verdict>,
    /// Where an extreme input can overflow. That is a fault at run time, which the verdicts allow for.
    pub overflows: Vec<ExprId>,
    /// What runs may come to. Whatever it lacks is dead code, or a premise that is never met.
    pub coverage: Coverage,
    /// The hazards, each with a run that shows it.
    pub hazards: BTreeMap<Hazard, Witness>,
    /// The kinds of warning that could not be settled.
    pub unsettled: Vec<Unsettled>,
    /// The states of the largest search that has proved anything. One may stand for many values.
    pub states: usize,
    /// The work of all searches, in about steps on known values.
    pub work: usize,
}

/// Whether a claim holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// It does. For `reachable`, this run shows it.
    Proved(Option<Witness>),
    /// It does not. No run can show that of `reachable`.
    Refuted(Option<Counterexample>),
    /// Neither could be shown.
    Unproved(Doubt),
}

/// A real run that breaks a claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Counterexample {
    /// Its inputs.
    pub witness: Witness,
    /// For a `leadsto` without a bound, the inputs that can follow again and again. There are none if the run has ended.
    pub repeated: Option<Witness>,
}

/// Why a claim is unproved.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// It depends on more than the abstractions keep.
    Imprecise,
    /// The same, where extreme inputs may overflow or be impossible to outdo.
    ExtremeInputs,
    /// The search stopped at a limit.
    TooLarge(Growth),
    /// The caller stopped it.
    Interrupted,
}

/// Why a search did not finish.
#[derive(Clone, Debug, PartialEq)]
pub struct Growth {
    /// The limit that it met.
    pub limit: Limit,
    /// The states that it had by then.
    pub states: usize,
    /// What varied in a sample of them, with how many values, the most first.
    pub causes: Vec<(usize, Varying)>,
}

/// A limit on one search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The caller's, on the states.
    States,
    /// That on memory.
    Memory,
    /// That on work.
    Effort,
    /// One step has too many paths, or one state too many numbers.
    Paths,
}

/// A part of the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Varying {
    /// A var.
    Var(VarId),
    /// The active states.
    States,
    /// The time left on the timers.
    Timers,
}

/// A kind of warning of which some may have been missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unsettled {
    /// States that no run enters, and handlers that no run takes.
    DeadCode,
    /// Dead ends.
    DeadEnds,
    /// Loops of answers, and dropped inputs.
    Questions,
    /// Premises that no run meets.
    Premises,
}

impl Verdict {
    /// Whether the claim is proved.
    pub fn is_proved(&self) -> bool {
        matches!(self, Self::Proved(_))
    }

    /// Its name: `proved`, `refuted` or `unproved`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proved(_) => "proved",
            Self::Refuted(_) => "refuted",
            Self::Unproved(_) => "unproved",
        }
    }
}
