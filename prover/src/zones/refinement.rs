//! Counterexample-guided refinement: which timers to track, so that a route which no run can follow goes away.

use super::graph_of;
use super::timing::{Constraint, constraints, restart, solve};
use crate::constraints::Clock;
use crate::route::Leg;
use crate::space::StateSpace;
use afsmc_runtime::HandlerId;
use std::collections::BTreeSet;

/// The most constraints that are solved again to make one core smaller.
const MOST_BLAME_WORK: usize = 20_000;

/// Timers that rule a route out beside the `known` ones: an unsatisfiable core, made minimal by deletion.
///
/// Of several, it keeps those that were armed last, which are nearest to what the route shows. The watchdogs of other
/// regions also rule out a long wait, but each clock that is tracked multiplies the zones.
pub(crate) fn blame(space: &StateSpace<'_>, route: &[Leg], known: &BTreeSet<HandlerId>) -> BTreeSet<HandlerId> {
    let (graph, (count, mut kept)) = (graph_of(space), constraints(space, route, &BTreeSet::new()));
    let unknown =
        |clock| if let Clock::Timer(timer) = clock { Some(timer).filter(|_| !known.contains(&timer)) } else { None };
    let resets = route.iter().filter_map(|leg| leg.edge(graph)).flat_map(|edge| &graph.label(&edge).resets);
    let mut seen = BTreeSet::new();
    let mut armed: Vec<Clock> = resets.map(|reset| reset.0).filter(|&clock| unknown(clock).is_some()).collect();
    armed.reverse();
    armed.retain(|&clock| seen.insert(clock));
    // A watchdog that can be fed holds nothing up.
    armed.sort_by_key(|&clock| {
        route.last().is_some_and(|leg| graph.is_expanded(leg.to) && restart(graph, leg.to, clock).is_some())
    });
    let Err(mut core) = solve(count, &kept, 1) else { return BTreeSet::new() };
    let mut tries = MOST_BLAME_WORK / kept.len().max(1);
    for clock in armed.into_iter().rev() {
        let rest: Vec<Constraint> = kept.iter().copied().filter(|constraint| constraint.clock != Some(clock)).collect();
        if core.contains(&clock) {
            let Some(left) = tries.checked_sub(1) else { break };
            tries = left;
            let Err(other) = solve(count, &rest, 1) else { continue };
            core = other;
        }
        kept = rest;
    }
    core.into_iter().filter_map(unknown).collect()
}
