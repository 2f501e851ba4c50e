//! Says what made a search too large.

use crate::exploration::Exploration;
use crate::verdict::{Growth, Limit, Varying};
use afsmc_runtime::Value;
use std::collections::BTreeSet;

/// How many states are looked at.
const SAMPLE: usize = 2_000;

pub(crate) fn growth(exploration: &Exploration<'_>, limit: Limit) -> Growth {
    let (model, space) = (exploration.model(), &exploration.space);
    let vars =
        model.vars.iter().filter(|&&var| !model.is_clock(space.abstraction, var) && model.problem.whole.vars.has(var));
    let parts: Vec<Varying> = vars.map(|&var| Varying::Var(var)).chain([Varying::States, Varying::Timers]).collect();
    let mut values = vec![BTreeSet::new(); parts.len()];
    // A state with many numbers is slow to decode.
    let sample = SAMPLE.min(1 + 1_000_000 / (1 + model.vars.len().pow(3) / 16));
    for node in (1..space.store.len()).step_by(space.store.len() / sample + 1) {
        let symbolic = space.symbolic_state(node as u32);
        let (constraints, state) = (&symbolic.constraints, &symbolic.state);
        let size = |value: &Value| {
            constraints
                .numbers
                .range(&constraints.number(value).map_or_else(|| constraints.length(value), |(number, _)| number))
        };
        for (part, values) in parts.iter().zip(&mut values) {
            values.insert(match *part {
                Varying::Var(var) => format!("{:?}", size(&state.vars[var])),
                Varying::States => format!("{:?}", (&state.active, &state.history)),
                Varying::Timers if space.abstraction.has_clocks() => String::new(),
                Varying::Timers => {
                    format!("{:?}", state.timers.iter().map(|timer| size(&timer.deadline)).collect::<Vec<_>>())
                }
            });
        }
    }
    let zones_a_location = exploration.states() / space.store.len();
    let counts = values.iter().zip(parts).map(|(values, part)| {
        (if part == Varying::Timers { values.len().max(zones_a_location) } else { values.len() }, part)
    });
    let mut causes: Vec<(usize, Varying)> = counts.filter(|&(count, _)| count > 1).collect();
    causes.sort_by_key(|&(count, part)| (std::cmp::Reverse(count), part));
    Growth { limit, states: exploration.states(), causes }
}
