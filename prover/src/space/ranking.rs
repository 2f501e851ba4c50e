//! Which ranking functions fall along an edge.

use crate::constraints::{Linear, PathConstraints};
use crate::model::{Model, Ranking};
use crate::precision::Abstraction;
use crate::symbolic::SymbolicState;
use afsmc_runtime::RunState;

/// A bound below this is that of 64 bits or of counting, which no loop is meant to reach.
const LOWEST_FLOOR: i128 = -(1 << 52);

/// A bit for each that does not rise, and a bit for each that falls and has a floor.
pub(super) fn compare(
    model: &Model,
    abstraction: Abstraction,
    before: &RunState,
    after: &SymbolicState<'_>,
) -> (u64, u64) {
    let (mut steady, mut falling, constraints) = (0, 0, &after.constraints);
    let is_unchanged = |var| before.vars[var] == after.state.vars[var];
    for (bit, &ranking) in model.rankings.iter().enumerate() {
        let is_float = match ranking {
            Ranking::Var(var) | Ranking::Rise(var) | Ranking::Headroom(var, _) if !is_unchanged(var) => {
                constraints.number(&before.vars[var]).is_some_and(|(_, is_float)| is_float)
            }
            Ranking::Gap(one, other) if !is_unchanged(one) || !is_unchanged(other) => false,
            Ranking::Timer(_) if abstraction.has_clocks() => continue,
            Ranking::Timer(_) => false,
            _ => {
                steady |= 1 << bit;
                continue;
            }
        };
        let level = read(ranking, before, constraints);
        let rise = constraints.numbers.upper(&read(ranking, &after.state, constraints).minus(&level));
        steady |= u64::from(rise <= 0) << bit;
        falling |= u64::from(rise < 0 && (is_float || constraints.numbers.range(&level).0 > LOWEST_FLOOR)) << bit;
    }
    (steady, falling)
}

fn read(ranking: Ranking, state: &RunState, constraints: &PathConstraints<'_>) -> Linear {
    let size = |var| {
        constraints.number(&state.vars[var]).map_or_else(|| constraints.length(&state.vars[var]), |(number, _)| number)
    };
    match ranking {
        Ranking::Var(var) => size(var),
        Ranking::Rise(var) => Linear::default().minus(&size(var)),
        Ranking::Gap(one, other) => size(one).minus(&size(other)),
        Ranking::Headroom(var, ceiling) => Linear::constant(ceiling).minus(&size(var)),
        Ranking::Timer(handler) => {
            let timer = state.timers.iter().find(|timer| timer.handler == handler);
            timer.map_or(Linear::constant(-1), |timer| {
                constraints.linear(&timer.deadline).minus(&constraints.linear(&state.now))
            })
        }
    }
}
