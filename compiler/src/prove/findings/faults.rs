//! A fault that a real run shows.

use super::story;
use crate::prove::flaw::Flaw;
use crate::prove::witness::{Witness, replay};
use crate::{Code, Diagnostic, Program};
use afsmc_runtime::{Cause, FaultKind, MAX_TRANSITIONS, Outcome, StateId};
use std::collections::BTreeSet;

pub(super) fn fault(program: &Program, flaw: Flaw, witness: &Witness) -> Diagnostic {
    let (table, places) = (&program.table, &program.places);
    let (mut fault, mut looping) = (None, BTreeSet::new());
    replay(table, witness, |_, record| {
        if let (Outcome::Fault(found), None) = (record.outcome, &fault)
            && Flaw::of(record.outcome, record.report) == Some(flaw)
        {
            fault = Some(found.clone());
            looping.extend(Flaw::loop_of(record.report).chain(if let Cause::Timer(handler) = record.cause {
                Some(handler)
            } else {
                None
            }));
        }
    });
    let (mut finding, about) = match flaw {
        Flaw::Invariant(id) => {
            let message = format!("the invariant `{}` can be broken", table.properties[id].name);
            let help =
                "guard the last step so that it keeps the invariant, or weaken the invariant if this run is right";
            (
                Diagnostic::new(Code::InvariantViolated, places.properties[id], message, help),
                Some(table.properties[id].expr),
            )
        }
        Flaw::Range(expr) => {
            let help = match fault.as_ref().map(|fault| &fault.kind) {
                Some(FaultKind::DivisionByZero) => "check the divisor first, or give it a range without 0",
                Some(FaultKind::BadIndex { .. }) => {
                    "check the index against `len(..)` first, or take a slice, which is clamped"
                }
                _ => "guard it, clamp it with `min` or `max`, or widen the range",
            };
            let message = fault.map(|fault| fault.describe(table).to_string()).unwrap_or_default();
            (Diagnostic::new(Code::OutOfRange, places.exprs[expr], message, help), Some(expr))
        }
        Flaw::Overwork => {
            let span = looping.first().map_or(places.states[StateId::ROOT], |&first| places.handlers[first]);
            let help = "spread the work over several steps, or keep what is worked out again and again in a `var`";
            (Diagnostic::new(Code::Limit, span, "a step can pass the limit on its work", help), None)
        }
        Flaw::Endless(_) | Flaw::Timeless => {
            let span = looping.first().map_or(places.states[StateId::ROOT], |&first| places.handlers[first]);
            let (message, help) = match flaw {
                Flaw::Timeless => (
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
            (finding, None)
        }
    };
    story::tell(program, witness, about, &mut finding);
    finding
}
