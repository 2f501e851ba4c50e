//! Which counts and timers run down along an edge.

use crate::prove::moves::Situation;
use crate::prove::subject::{Gauge, Subject};
use crate::prove::world::{INFINITY, Linear, World};
use afsmc_runtime::RunState;

/// A bit for each gauge that does not rise, and a bit for each that falls and has a floor.
pub(super) fn compare_gauges(subject: &Subject, before: &RunState, after: &Situation<'_>) -> (u32, u32) {
    let (mut steady, mut falling, world) = (0, 0, &after.world);
    for (bit, &gauge) in subject.gauges.iter().enumerate() {
        let is_unchanged = |var| before.vars[var] == after.state.vars[var];
        if matches!(gauge, Gauge::Var(var) | Gauge::Rise(var) if is_unchanged(var))
            || matches!(gauge, Gauge::Gap(one, other) if is_unchanged(one) && is_unchanged(other))
        {
            steady |= 1 << bit;
            continue;
        }
        let level = read(gauge, before, world);
        let rise = world.numbers.upper(&read(gauge, &after.state, world).minus(&level));
        steady |= u32::from(rise <= 0) << bit;
        falling |= u32::from(rise < 0 && world.numbers.range(&level).0 > -INFINITY) << bit;
    }
    (steady, falling)
}

fn read(gauge: Gauge, state: &RunState, world: &World<'_>) -> Linear {
    match gauge {
        Gauge::Var(var) => {
            world.number(&state.vars[var]).map_or_else(|| world.length(&state.vars[var]), |(number, _)| number)
        }
        Gauge::Rise(var) => Linear::default().minus(&world.linear(&state.vars[var])),
        Gauge::Gap(one, other) => read(Gauge::Var(one), state, world).minus(&read(Gauge::Var(other), state, world)),
        Gauge::Timer(handler) => {
            let timer = state.timers.iter().find(|timer| timer.handler == handler);
            timer.map_or(Linear::constant(-1), |timer| world.linear(&timer.deadline).minus(&world.linear(&state.now)))
        }
    }
}
