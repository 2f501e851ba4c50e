//! The open values of a move: an event's fields, a model's answer, and the time that passes.

use crate::constraints::{Linear, PathConstraints};
use crate::model::{Choice, Model};
use crate::ordinal::{INFINITY, ordinal};
use afsmc_runtime::table::{Probe, Trigger};
use afsmc_runtime::{EventId, Fallback, Reply, RunState, StateId, Table, Type, Value, Verdict};

/// A size of number that arithmetic on a few inputs cannot overflow.
const MODERATE: i64 = 1 << 20;
/// Of an enum with no more values, each set is tried. Of a larger one, any list stands for them.
const MOST_IN_A_SET: i64 = 8;

/// Any fields for an event. With `is_input`, whoever sends it chooses them.
pub(super) fn any_args(
    model: &Model,
    constraints: &mut PathConstraints<'_>,
    event: EventId,
    is_input: bool,
    args: &mut Vec<Value>,
) {
    let fields = || model.table().events[event].signature.fields.iter().zip(&model.inputs.fields[event]);
    let is_wide = |ty: &Type| {
        *ty == Type::Float || ty.bounds(model.table()).is_some_and(|(min, max)| min < -MODERATE || max > MODERATE)
    };
    // A way back may keep to zeros or to moderate numbers, and so clear of overflow.
    let has_choice = is_input
        && !model.goals.is_empty()
        && model.overflow_sites().is_some()
        && fields().any(|(field, &choice)| choice == Choice::Open && is_wide(&field.ty));
    let size = if has_choice { [Some(0), Some(MODERATE), None][constraints.one_of(3, true) as usize] } else { None };
    args.clear();
    for (field, &choice) in fields() {
        args.push(match (choice, size) {
            (Choice::Unread, _) => field.plainest(model.table()),
            (Choice::Each(min, count), _) => Value::Whole(min + constraints.one_of(count, is_input)),
            (Choice::Open, Some(size)) if is_wide(&field.ty) => {
                let (is_float, (min, max)) = (field.ty == Type::Float, constraints.bounds_of(&field.ty));
                let size = if is_float {
                    ordinal(size as f64)
                } else if field.ty == Type::Duration {
                    i128::from(size).pow(2)
                } else {
                    size.into()
                };
                constraints.any_number(((-size).clamp(min, max), size.clamp(min, max)), is_float, true)
            }
            (Choice::Open, _) => constraints.any(&field.ty, is_input),
        });
    }
}

/// Any value of a call's type, or any failure of a try that is running.
pub(super) fn any_reply(
    model: &Model,
    constraints: &mut PathConstraints<'_>,
    state: &RunState,
    caller: StateId,
) -> Reply {
    let table = model.table();
    let Some(call) = &table.states[caller].call else { return failure() };
    let is_pausing = state.timers.iter().any(|timer| Some(timer.handler) == call.pause());
    let has_failed = !is_pausing && constraints.one_of(2, true) == 1;
    let mut arms = table.handlers_of(caller).iter().map(|&arm| &table.handlers[arm].trigger);
    let is_read = arms.any(|arm| {
        matches!(arm, Trigger::Failed(_)) == has_failed && arm.local().is_some_and(|local| model.slice.locals[local])
    });
    let ty = if has_failed { &Type::Text } else { table.ops[call.op].result.as_ref().unwrap_or(&Type::Bool) };
    let value = match () {
        () if is_read => constraints.any(ty, true),
        () if has_failed => "any failure".into(),
        () => ty.plainest(table),
    };
    if has_failed { Verdict::Failed(value) } else { Verdict::Value(value) }.into()
}

/// Any value of the type, or none, at any confidence; or a failure.
fn any_value(table: &Table, constraints: &mut PathConstraints<'_>, ty: &Type) -> Reply {
    let variants = if let Type::List(item) = ty { item.bounds(table).map(|(_, last)| last + 1) } else { None };
    let verdict = match (constraints.one_of(3, true), variants) {
        (0, Some(count @ ..=MOST_IN_A_SET)) => {
            Verdict::Value((0..count).filter(|_| constraints.one_of(2, true) == 1).map(Value::Whole).collect())
        }
        (0, _) => Verdict::Value(constraints.any(ty, true)),
        (1, _) => Verdict::Unusable(Fallback::Unsure),
        _ => return failure(),
    };
    Reply { confidence: constraints.any_number((0, ordinal(1.0)), true, true), ..verdict.into() }
}

/// Each choice at any confidence and entropy, a text unlike every example, any text or value, or a failure.
pub(super) fn any_answer(table: &Table, constraints: &mut PathConstraints<'_>, probe: &Probe) -> Reply {
    if let Some(ty) = &probe.signature.result {
        return any_value(table, constraints, ty);
    }
    let choices = probe.choices.len();
    let which = constraints.one_of(choices as i64 + 2, true) as usize;
    let verdict = match which {
        _ if which > choices => return failure(),
        _ if choices == 0 => Verdict::Text(constraints.any(&Type::Text, true)),
        _ if which == choices => Verdict::Unusable(Fallback::Unsure),
        _ => Verdict::Choice(which as u32),
    };
    let mut up_to = |most| constraints.any_number((0, if choices > 0 { most } else { 0 }), true, true);
    Reply { verdict, confidence: up_to(ordinal(1.0)), entropy: up_to(ordinal(probe.most_entropy())) }
}

pub(super) fn failure() -> Reply {
    Verdict::Unusable(Fallback::Error).into()
}

/// Lets at least `least` pass, and stops at least `margin` before every deadline. Says whether that can be done.
pub(super) fn wait(
    model: &Model,
    constraints: &mut PathConstraints<'_>,
    state: &mut RunState,
    least: i128,
    margin: i128,
) -> bool {
    let now = constraints.linear(&state.now);
    let deadlines: Vec<Linear> = state.timers.iter().map(|timer| constraints.linear(&timer.deadline)).collect();
    if !deadlines.iter().all(|deadline| constraints.is_at_most_zero(&now.minus(deadline).offset(least + margin))) {
        return false;
    }
    state.now = constraints.any_number((0, model.most_counted().saturating_mul(2).min(INFINITY)), false, false);
    let later = constraints.linear(&state.now);
    constraints.assume_within(&later.minus(&now), (least, INFINITY));
    deadlines.iter().for_each(|deadline| constraints.assume(&later.minus(deadline).offset(margin)));
    true
}
