//! A fault that a real run shows.

use super::story::{self, Ending};
use crate::{Code, Diagnostic, Program};
use afsmc_prover::{Counterexample, StepFault, replay};
use afsmc_runtime::{Cause, ExprId, Fault, FaultKind, MAX_TRANSITIONS, Outcome, PropertyId, StateId};
use std::collections::BTreeSet;

pub(super) fn invariant(program: &Program, id: PropertyId, run: &Counterexample) -> Diagnostic {
    let (property, mut failure) = (&program.table.properties[id], None);
    replay(&story::without_invariants(&program.table), &run.witness, |_, record| {
        failure = failure.take().or_else(|| record.is_step().then(|| record.holds(property.expr).err()).flatten());
    });
    let mut finding = match failure.as_ref().and_then(|fault| Some((fault, fault.at?))) {
        Some((fault, expr)) => out_of_range(program, expr, Some(fault)),
        None => {
            let message = format!("the invariant `{}` can be broken", property.name);
            let help =
                "guard the last step so that it keeps the invariant, or weaken the invariant if this run is right";
            Diagnostic::new(Code::InvariantViolated, program.places.properties[id], message, help)
        }
    };
    story::tell(program, run, Ending::Breaks(id), &mut finding);
    finding
}

fn out_of_range(program: &Program, expr: ExprId, fault: Option<&Fault>) -> Diagnostic {
    let help = match fault.map(|fault| &fault.kind) {
        Some(FaultKind::NegativeRoot) => "check the number first, or take the root of `abs(..)`",
        Some(FaultKind::DivisionByZero) => "check the divisor first, or give it a range without 0",
        Some(FaultKind::BadIndex { .. }) => {
            "check the index against `len(..)` first, or take a slice, which is clamped"
        }
        _ => "guard it, clamp it with `min` or `max`, or widen the range",
    };
    let message = fault.map(|fault| fault.describe(&program.table).to_string()).unwrap_or_default();
    Diagnostic::new(Code::OutOfRange, program.places.exprs[expr], message, help)
}

pub(super) fn step(program: &Program, kind: StepFault, run: &Counterexample) -> Diagnostic {
    let places = &program.places;
    let (mut fault, mut looping) = (None, BTreeSet::new());
    replay(&program.table, &run.witness, |_, record| {
        if let (Outcome::Fault(found), None) = (record.outcome, &fault)
            && StepFault::of(record.outcome, record.report).is_some_and(|seen| seen.is_like(kind))
        {
            fault = Some(found.clone());
            let timer = if let Cause::Timer(handler) = record.cause { Some(handler) } else { None };
            looping.extend(StepFault::loop_of(record.report).chain(timer));
        }
    });
    let span = looping.first().map_or(places.states[StateId::ROOT], |&first| places.handlers[first]);
    let mut finding = match kind {
        StepFault::Range(expr) => out_of_range(program, expr, fault.as_deref()),
        StepFault::Overwork => {
            let help = "spread the work over several steps, or keep what is worked out again and again in a `var`";
            Diagnostic::new(Code::Limit, span, "a step can pass the limit on its work", help)
        }
        StepFault::Endless(_) | StepFault::Timeless => {
            let (message, help) = match kind {
                StepFault::Timeless => (
                    "timers can go on firing without any time passing".into(),
                    "give a timer in the loop a duration above zero",
                ),
                _ => (
                    format!("a step can go on for {MAX_TRANSITIONS} transitions without settling"),
                    "make something in the loop turn a guard false, or wait there for an event or a timer",
                ),
            };
            let mut finding = Diagnostic::new(Code::EndlessStep, span, message, help);
            finding.label("this fires again and again");
            looping
                .iter()
                .skip(1)
                .take(4)
                .for_each(|&handler| _ = finding.related(places.handlers[handler], "and so does this"));
            finding
        }
    };
    story::tell(program, run, Ending::Faults(kind), &mut finding);
    finding
}
