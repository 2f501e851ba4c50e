//! Asks the prover about a machine, and words its verdicts against the source.

mod blind;
mod dead_code;
mod faults;
mod properties;
mod story;
mod switches;
mod unproved;
mod warnings;

use crate::program::tidy;
use crate::{Diagnostic, Program};
use afsmc_prover::{Options, Proof, SearchProgress, Verdict};
use afsmc_runtime::ExprId;

/// What proving a machine has found.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The findings. With no error among them, every property that was asked about holds.
    pub diagnostics: Vec<Diagnostic>,
    /// The verdicts that they come from.
    pub proof: Proof,
}

impl Program {
    /// Judges every property, within a limit on the states. `progress` is called many times a second.
    pub fn prove(&self, max_states: usize, progress: &mut dyn FnMut(SearchProgress)) -> Checked {
        self.prove_with(&Options { max_states, ..Options::default() }, progress)
    }

    /// The same, with more options. The run to go on from is not for this: a story begins at the start.
    pub fn prove_with(&self, options: &Options<'_>, progress: &mut dyn FnMut(SearchProgress)) -> Checked {
        let proof = afsmc_prover::prove(&self.table, &Options { from: None, ..*options }, progress);
        let mut findings =
            Vec::from_iter(proof.verdicts.iter().filter_map(|(id, verdict)| properties::finding(self, *id, verdict)));
        for (fault, verdict) in &proof.faults {
            match verdict {
                Verdict::Refuted(Some(run)) => findings.push(faults::step(self, *fault, run)),
                Verdict::Unproved(doubt) => findings.push(unproved::fault(self, *fault, doubt)),
                _ => {}
            }
        }
        if let (Some(Verdict::Unproved(doubt)), []) = (&proof.steps, &proof.faults[..]) {
            findings.push(unproved::steps(self, doubt));
        }
        findings.extend(proof.hazards.iter().filter_map(|(hazard, witness)| warnings::hazard(self, hazard, witness)));
        findings.extend(dead_code::report(self, &proof, &mut || {
            progress(SearchProgress { strategy: "other params", states: proof.states, depth: 0 })
        }));
        Checked { diagnostics: tidy(findings, &self.loaded), proof }
    }

    /// The line and the text of an expression.
    pub fn describe(&self, expr: ExprId) -> (usize, String) {
        let text = afsmc_runtime::listing::expr_text(&self.table, expr);
        (
            self.sources.locate(self.places.exprs[expr]).line,
            afsmc_runtime::clipped(&text, 60).replace(char::is_control, "?"),
        )
    }
}
