//! Puts what the searches have established into diagnostics.

mod blind;
mod dead_code;
mod faults;
mod story;
mod unproved;
mod warnings;

pub(super) use unproved::{Growth, growth};

use super::knowledge::Knowledge;
use super::recover::Recovery;
use super::witness::Aim;
use crate::listing::expr_text;
use crate::{Code, Diagnostic, Program};
use afsmc_runtime::table::PropertyKind;

/// `growth` says why the main search was not complete, if it was not.
pub(super) fn report(program: &Program, knowledge: &Knowledge, growth: Option<&Growth>) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    for (aim, (witness, _)) in &knowledge.shown {
        if let Aim::Fault(flaw) = aim {
            findings.push(faults::fault(program, *flaw, witness));
        }
    }
    // A search that stopped early at a real fault has not tried to settle the rest.
    let doubts = knowledge.doubts().filter(|_| growth.is_none() || !knowledge.can_fault());
    findings.extend(
        doubts.filter_map(
            |aim| {
                if let Aim::Fault(flaw) = aim { Some(unproved::flaw(program, flaw, growth)) } else { None }
            },
        ),
    );
    if knowledge.possible.is_none() && findings.is_empty() {
        findings.extend(growth.map(|growth| unproved::too_large(program, growth)));
    }
    // A fault cuts runs short, so whatever else seems out of reach may only follow from it.
    if !findings.is_empty() {
        return findings;
    }
    for (id, property) in program.table.properties.entries() {
        let (name, span, condition) =
            (&property.name, program.places.properties[id], expr_text(&program.table, property.expr));
        match (property.kind, knowledge.recoveries.get(&id)) {
            (PropertyKind::Invariant, _) | (_, Some(Recovery::Proved)) => {}
            (PropertyKind::Reachable, _) if knowledge.shown.contains_key(&Aim::Holds(id)) => {}
            (PropertyKind::Reachable, _) if knowledge.doubts().all(|aim| aim != Aim::Holds(id)) => {
                let help = "add a way there, or loosen the guards on the way that there is";
                let finding = findings.push_mut(Diagnostic::new(
                    Code::NotReachable,
                    span,
                    format!("`{name}` is not reachable"),
                    help,
                ));
                finding.label(format!("no run makes `{condition}` hold"));
            }
            (_, Some(Recovery::Refuted(witness))) => {
                let help = "add a transition that leads back from there, or keep the run from getting there";
                let finding = findings.push_mut(Diagnostic::new(
                    Code::NotRecoverable,
                    span,
                    format!("`{name}` is not recoverable"),
                    help,
                ));
                finding.label(format!("after this run, nothing can make `{condition}` hold"));
                story::tell(program, witness, Some(property.expr), finding);
            }
            _ => findings.push(unproved::property(program, id, growth)),
        }
    }
    findings
        .extend(knowledge.hazards.iter().filter_map(|(hazard, witness)| warnings::hazard(program, hazard, witness)));
    findings.extend(dead_code::report(program, knowledge));
    findings.extend(knowledge.coverage.iter().flat_map(|coverage| blind::report(program, coverage)));
    findings
}
