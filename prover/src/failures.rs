//! What has not been proved, in words, for a caller that has a table and no source to point into.

use crate::target::StepFault;
use crate::verdict::{Counterexample, Proof, Verdict};
use afsmc_runtime::Table;
use afsmc_runtime::listing::expr_text;

/// A longer witness is only counted.
const MOST_LINES: usize = 8;

/// A claim that is refuted or unproved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Whether a real run breaks it. Otherwise it is unproved.
    pub is_refuted: bool,
    /// One line that names it, with its witness if that is short.
    pub text: String,
}

impl Proof {
    /// Every claim that is not proved.
    pub fn failures(&self, table: &Table) -> Vec<Failure> {
        let properties = self.verdicts.iter().map(|(id, verdict)| {
            let property = &table.properties[*id];
            (format!("`{} {}`", property.kind.keyword(), property.name), verdict)
        });
        let faults = self.faults.iter().map(|(fault, verdict)| {
            let claim = match *fault {
                StepFault::Range(expr) => format!("that `{}` stays in its range", expr_text(table, expr)),
                StepFault::Endless(_) | StepFault::Timeless => "that every step settles".into(),
                StepFault::Overwork => "that every step keeps within the limit on its work".into(),
            };
            (claim, verdict)
        });
        let steps =
            self.steps.iter().filter(|_| self.faults.is_empty()).map(|verdict| ("that no step faults".into(), verdict));
        let failures = properties.chain(faults).chain(steps).filter_map(|(claim, verdict)| {
            let text = match verdict {
                Verdict::Proved(_) => return None,
                Verdict::Unproved(_) => format!("{claim} can be neither proved nor refuted"),
                Verdict::Refuted(None) => format!("{claim} is refuted"),
                Verdict::Refuted(Some(Counterexample { witness, .. })) => match witness.len() {
                    0 => format!("{claim} is refuted, with no further input"),
                    1..=MOST_LINES => format!("{claim} is refuted by the input {}", witness.join(" ")),
                    count => format!("{claim} is refuted by a run of {count} inputs"),
                },
            };
            Some(Failure { is_refuted: matches!(verdict, Verdict::Refuted(_)), text })
        });
        failures.collect()
    }
}
