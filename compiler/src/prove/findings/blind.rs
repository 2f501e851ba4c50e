//! Invariants that speak of a state in which no step ends, and so never see it active.

use crate::prove::search::Coverage;
use crate::{Code, Diagnostic, Program};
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
    let invariants = table.properties.entries().filter(|(_, property)| property.kind == PropertyKind::Invariant);
    let findings = invariants.filter_map(|(id, property)| {
        let state = passing[property.expr]?;
        let name = &table.states[state].name;
        let mut finding = Diagnostic::new(
            Code::BlindInvariant,
            program.places.properties[id],
            format!("the invariant `{}` never sees `{name}` active", property.name),
            format!("raise an internal event on entry to `{name}`, and write the rule with `got`"),
        );
        finding.label("this is checked only between steps");
        finding.related(program.places.states[state], "every step that enters this also leaves it");
        Some(finding)
    });
    findings.collect()
}
