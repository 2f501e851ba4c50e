//! The open values of a move: an event's fields, a model's answer, and the time that passes.

use crate::constraints::{Linear, PathConstraints};
use crate::model::{Choice, Model};
use crate::ordinal::{INFINITY, ordinal};
use afsmc_runtime::table::Probe;
use afsmc_runtime::{EventId, Fallback, Reply, RunState, Type, Value, Verdict};

/// A size of number that arithmetic on a few inputs cannot overflow.
const MODERATE: i64 = 1 << 20;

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
            (Choice::Unread, _) => field.default.clone().unwrap_or_else(|| field.ty.plainest()),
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

/// Each choice at any confidence and entropy, a text unlike every example, any text, or a failure.
pub(super) fn any_reply(constraints: &mut PathConstraints<'_>, probe: &Probe) -> Reply {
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
    Reply { verdict: Verdict::Unusable(Fallback::Error), confidence: 0.0.into(), entropy: 0.0.into() }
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
