//! Proves a machine's properties for every input, every order of timers and every answer of a model.
//!
//! It drives the runtime's own step with open values (`world`), widens each result into a picture
//! (`picture`), and searches the pictures breadth first (`search`). That covers every run, so what
//! no search sees cannot happen. What a search does see is reported only when a real run shows it
//! (`witness`). Whatever is left is searched for again at another precision, and in the end is `unproved`.

mod cycles;
mod families;
mod findings;
mod flaw;
mod footprints;
mod hazards;
mod knowledge;
mod moves;
mod picture;
mod precision;
mod recover;
mod search;
mod slice;
mod subject;
mod switches;
mod witness;
mod world;

use crate::program::tidy;
use crate::{Diagnostic, Program};
use afsmc_runtime::PropertyId;
use knowledge::Knowledge;
use precision::Precision;
use search::Search;
use subject::Subject;
use witness::Aim;

/// How many states a proof may take, unless the caller says otherwise.
pub const DEFAULT_MAX_STATES: usize = 5_000_000;

/// The searches that only may help get this share of the limit.
const SIDE_SEARCH_SHARE: usize = 20;

/// A machine with more states than this is tried coarsely before it is searched to the end.
const FIRST_LOOK: usize = 25_000;

/// What exploring a machine has found.
#[derive(Clone, Debug)]
pub struct Proof {
    /// The findings. With no error among them, every property holds.
    pub diagnostics: Vec<Diagnostic>,
    /// How many states the proof covers. One may stand for many values.
    pub states: usize,
    /// For each `reachable` property that holds, how many input lines it took.
    pub shortest_runs: Vec<(PropertyId, usize)>,
}

/// How far a search has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The states met so far.
    pub states: usize,
    /// How many inputs from the start it is.
    pub depth: usize,
}

impl Program {
    /// Explores every run, within a limit on the states. `progress` is called many times a second.
    pub fn prove(&self, max_states: usize, progress: &mut dyn FnMut(Progress)) -> Proof {
        let subject = Subject::new(&self.table);
        let mut knowledge = Knowledge::default();
        let side_limit = (max_states / SIDE_SEARCH_SHARE).max(max_states.min(10_000));
        let first_look = side_limit.min(FIRST_LOOK);

        let mut standard = Search::new(&subject, Precision::Standard, true);
        standard.run(first_look, progress);
        if !standard.is_complete() {
            // Large counters are mostly proved by their bounds alone, at a tiny part of the cost.
            let is_worth_it = !standard.has_shown_a_fault() && subject.can_be_coarser();
            let mut coarse = is_worth_it.then(|| Search::new(&subject, Precision::Coarse, true));
            if let Some(search) = &mut coarse {
                search.pauses_in_doubt = true;
                search.run(if subject.has_codes_within(max_states) { first_look } else { side_limit }, progress);
            }
            if let Some(search) = coarse.take_if(|search| search.is_complete() || search.has_shown_a_fault()) {
                knowledge.absorb(&search);
            }
            if !knowledge.is_settled(&subject) {
                standard.run(max_states, progress);
            } else if knowledge.coverage.as_ref() != Some(&standard.coverage) {
                // What only the coarse search has reached may still be dead code.
                standard.run(side_limit, progress);
            }
            if let Some(mut search) = coarse.filter(|_| !standard.is_complete()) {
                search.pauses_in_doubt = false;
                search.run(side_limit, progress);
                knowledge.absorb(&search);
            }
        }
        knowledge.absorb(&standard);
        let growth = (!standard.is_complete()).then(|| findings::growth(&standard));
        drop(standard);
        let listed = subject.has_lists().then_some(Precision::Listed);
        for precision in listed.into_iter().chain([Precision::Fine, Precision::Itemised, Precision::Exact]) {
            if growth.is_none() && !knowledge.is_settled(&subject) {
                let mut search = Search::new(&subject, precision, true);
                search.run(side_limit, progress);
                knowledge.absorb(&search);
            }
        }

        let reached = knowledge.shown.iter().filter_map(|(aim, (witness, _))| {
            if let Aim::Holds(property) = aim { Some((*property, witness.len())) } else { None }
        });
        let diagnostics = tidy(findings::report(self, &knowledge, growth.as_ref()), &self.loaded);
        Proof { diagnostics, states: knowledge.states, shortest_runs: reached.collect() }
    }
}
