//! Proves a table's properties for every input, every order of timers and every answer of a model. It knows no source.
//!
//! It drives the runtime's own step with open values (`constraints`, `executor`), widens each result (`abstraction`),
//! and searches those states (`space`, `zones`, `exploration`). That covers every run, so what a complete search does
//! not see cannot happen. What it does see is reported only when a real run shows it (`witness`). Whatever is left goes
//! to the next `strategy`, and in the end is unproved.

mod abstraction;
mod analysis;
mod checker;
mod constraints;
mod coverage;
mod cycles;
mod evidence;
mod executor;
mod exploration;
mod failures;
mod growth;
mod hazards;
mod induction;
mod liveness;
mod model;
mod options;
mod ordinal;
mod portfolio;
mod precision;
mod problem;
mod route;
mod space;
mod strategy;
mod symbolic;
mod target;
mod verdict;
mod witness;
mod zones;

pub use coverage::Coverage;
pub use failures::Failure;
pub use hazards::Hazard;
pub use options::{DEFAULT_MAX_STATES, Options, SearchProgress};
pub use strategy::{STRATEGIES, Strategy};
pub use target::StepFault;
pub use verdict::{Counterexample, Doubt, Growth, Limit, Proof, Unsettled, Varying, Verdict};
pub use witness::{Witness, replay};

use afsmc_runtime::Table;
use problem::Problem;
use std::rc::Rc;
use std::sync::Arc;

/// Gives a verdict on each property, and looks for faults and warnings. `progress` is called many times a second.
pub fn prove(table: &Arc<Table>, options: &Options<'_>, progress: &mut dyn FnMut(SearchProgress)) -> Proof {
    portfolio::prove(&Rc::new(Problem::new(table, options.from)), options, progress)
}

/// What a plain search comes to within so much work, or until that is enough, and the work that it took.
pub fn coverage(
    table: &Arc<Table>,
    most_work: usize,
    is_enough: &mut dyn FnMut(&Coverage) -> bool,
) -> (Coverage, usize) {
    let problem = Rc::new(Problem::new(table, None));
    let model =
        model::Model::new(&problem, problem.claims(None).into_iter().filter(|claim| claim.is_warning()).collect());
    let mut exploration = exploration::Exploration::new(&model, precision::Abstraction::PLAIN);
    let mut next_look = 1_000;
    while !exploration.is_done() && exploration.work() < most_work {
        exploration.advance();
        exploration.sightings();
        if exploration.work() >= next_look {
            if is_enough(exploration.coverage()) {
                break;
            }
            next_look = exploration.work() * 5 / 4;
        }
    }
    (exploration.coverage().clone(), exploration.work())
}
