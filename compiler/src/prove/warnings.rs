//! Dead ends, loops of answers and dropped inputs.

use super::story::{self, Ending};
use crate::diagnostic::quoted_list;
use crate::{Code, Diagnostic, Program};
use afsmc_grammar::ast::Span;
use afsmc_prover::{Counterexample, Hazard, Witness};
use afsmc_runtime::StateId;
use afsmc_runtime::table::StateKind;

/// The warning for a hazard, unless an `allow` covers any of the places that it is about.
pub(super) fn hazard(program: &Program, hazard: &Hazard, witness: &Witness) -> Option<Diagnostic> {
    let (table, places) = (&program.table, &program.places);
    let name = |state: StateId| table.states[state].name.as_str();
    let question = |asker: StateId| {
        [places.decides[asker]].into_iter().chain(table.probe_of(asker).map(|probe| places.probes[probe]))
    };
    let (mut finding, others): (_, Vec<Span>) = match hazard {
        Hazard::DeadEnd(leaves) => {
            let &first = leaves.first()?;
            let help = match (table.states[first].kind, table.states[first].parent) {
                (StateKind::Final, Some(parent)) => {
                    format!("give `{}` or a state around it an `on done`", name(parent))
                }
                _ => "add a way on, or end the run there with a `final` state at the top level".into(),
            };
            let message = format!("the run can get stuck in {}", quoted_list(leaves.iter().map(|&leaf| name(leaf))));
            let mut finding = Diagnostic::new(Code::DeadEnd, places.states[first], message, help);
            finding.label("not finished, yet nothing can be handled");
            (finding, leaves.iter().map(|&leaf| places.states[leaf]).collect())
        }
        Hazard::ProbeLoop(handlers) => {
            let arms = || handlers.iter().filter(|&&handler| table.handlers[handler].trigger.is_arm());
            let help =
                "count the tries in a `var` and stop after a few, or wait for an event or a timer before asking again";
            let &last = arms().next_back()?;
            let (message, label) = match table.op_of(table.handlers[last].source) {
                Some(_) => ("replies alone can keep the machine calling for ever", "this leads to another call"),
                None => ("answers alone can keep the machine asking for ever", "this leads to another question"),
            };
            let mut finding = Diagnostic::new(Code::ProbeLoop, places.handlers[last], message, help);
            finding.label(label);
            let questions = arms().flat_map(|&arm| question(table.handlers[arm].source));
            (finding, handlers.iter().map(|&handler| places.handlers[handler]).chain(questions).collect())
        }
        &Hazard::DroppedInput(asker, event) => {
            let event_name = &table.events[event].signature.name;
            let cause = table
                .op_of(asker)
                .map_or("the model has not answered".into(), |op| format!("`{}` has not replied", table.ops[op].name));
            let message = format!("`{event_name}` is refused only because {cause} yet");
            let help = format!("add `defer {event_name}` to `{}`, so that it waits for the answer", name(asker));
            let mut finding = Diagnostic::new(Code::DroppedInput, places.decides[asker], message, help);
            finding.label(format!("while this waits, `{event_name}` is lost"));
            (finding, question(asker).chain([places.events[event]]).collect())
        }
    };
    if others.into_iter().any(|span| program.loaded.allows(finding.code, span)) {
        return None;
    }
    story::tell(
        program,
        &Counterexample { witness: witness.clone(), repeated: None },
        Ending::Arrives(None),
        &mut finding,
    );
    Some(finding)
}
