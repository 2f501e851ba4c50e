//! Properties that guard nothing: they speak of a state in which no step ends, or no run meets their premise.

use crate::{Code, Diagnostic, Program};
use afsmc_prover::Coverage;
use afsmc_runtime::table::{Expr, PropertyKind};
use afsmc_runtime::{Arena, ExprId, StateId};

pub(super) fn report(program: &Program, coverage: &Coverage) -> Vec<Diagnostic> {
    let table = &program.table;
    // For each expression, a state that it reads and that runs only pass through. Operands come before their uses.
    let mut passing: Arena<ExprId, Option<StateId>> = Arena::default();
    for typed in table.exprs.iter() {
        let found = match typed.expr {
            Expr::In(state) | Expr::Was(state) => (coverage.entered[state] && !coverage.rested[state]).then_some(state),
            ref other => other.operands().find_map(|operand| passing[operand]),
        };
        passing.push(found);
    }
    let findings = table.properties.entries().filter_map(|(id, property)| {
        let span = program.places.properties[id];
        let mut finding = match (passing[property.expr], property.kind) {
            (Some(state), PropertyKind::Invariant) => {
                let name = &table.states[state].name;
                let message = format!("the invariant `{}` never sees `{name}` active", property.name);
                let help = format!("raise an internal event on entry to `{name}`, and write the rule with `got`");
                let mut finding = Diagnostic::new(Code::BlindInvariant, span, message, help);
                finding.label("this is checked only between steps");
                finding.related(program.places.states[state], "every step that enters this also leaves it");
                finding
            }
            _ if coverage.met[id] => return None,
            _ => {
                let message = format!("`{}` holds only because no run meets its premise", property.name);
                let help = "correct the premise; if it is meant never to hold, say that, as in `invariant n: not (..)`";
                let mut finding = Diagnostic::new(Code::VacuousProperty, span, message, help);
                finding.label("so this guards nothing");
                finding
            }
        };
        finding.property = Some(property.name.clone());
        Some(finding)
    });
    findings.collect()
}
