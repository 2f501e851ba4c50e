//! The finding about a property that is not proved.

use super::story::{self, Ending};
use super::{faults, unproved};
use crate::{Code, Diagnostic, Program};
use afsmc_prover::Verdict;
use afsmc_runtime::PropertyId;
use afsmc_runtime::duration::Readable;
use afsmc_runtime::listing::expr_text;
use afsmc_runtime::table::PropertyKind;

pub(super) fn finding(program: &Program, id: PropertyId, verdict: &Verdict) -> Option<Diagnostic> {
    let (property, span) = (&program.table.properties[id], program.places.properties[id]);
    let (name, condition) = (&property.name, expr_text(&program.table, property.expr));
    let mut finding = match (verdict, property.kind) {
        (Verdict::Proved(_), _) => return None,
        (Verdict::Unproved(doubt), _) => unproved::property(program, id, doubt),
        (Verdict::Refuted(None), _) => {
            let help = "add a way there, or loosen the guards on the way that there is";
            let mut finding = Diagnostic::new(Code::NotReachable, span, format!("`{name}` is not reachable"), help);
            finding.label(format!("no run makes `{condition}` hold"));
            finding
        }
        (Verdict::Refuted(Some(run)), PropertyKind::LeadsTo { premise, within }) => {
            let help = match within {
                None if run.repeated.as_ref().is_some_and(Vec::is_empty) => {
                    "bring it about before the run ends, or let that end count as the conclusion"
                }
                Some(_) => "add an `after` that brings it about in time, and that no event starts again",
                None => "add an `after` that brings it about, since no event is sure to come, or to stop coming",
            };
            let mut finding =
                Diagnostic::new(Code::LeadstoViolated, span, format!("the leadsto `{name}` can be broken"), help);
            let premise = expr_text(&program.table, premise);
            finding.label(match within {
                Some(bound) => {
                    format!("`{premise}` holds, and `{condition}` does not follow within {}", Readable(bound))
                }
                None => format!("`{premise}` holds, and `{condition}` never follows"),
            });
            story::tell(program, run, Ending::Owed(id), &mut finding);
            finding
        }
        (Verdict::Refuted(Some(run)), PropertyKind::Recoverable) => {
            let help = "add a transition that leads back from there, or keep the run from getting there";
            let mut finding = Diagnostic::new(Code::NotRecoverable, span, format!("`{name}` is not recoverable"), help);
            finding.label(format!("after this run, nothing can make `{condition}` hold"));
            story::tell(program, run, Ending::Arrives(Some(property.expr)), &mut finding);
            finding
        }
        (Verdict::Refuted(Some(run)), _) => faults::invariant(program, id, run),
    };
    finding.property = Some(name.clone());
    Some(finding)
}
