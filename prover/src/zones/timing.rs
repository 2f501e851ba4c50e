//! Finds a time for each leg of a route, with every clock: a system of difference constraints, solved by Bellman and Ford's method.

use super::graph_of;
use crate::constraints::Clock;
use crate::route::{Leg, timer_guard};
use crate::space::{BEFORE_START, Graph, Node, StateSpace};
use crate::symbolic::Move;
use foldhash::HashMap;
use std::collections::BTreeSet;

/// The units in which times are sought, the roundest first.
const GRIDS: [i128; 4] = [1_000_000, 100_000, 1_000, 1];
const MOST_SWEEPS: usize = 2_000;
/// The most inputs that are added to keep timers from firing.
const MOST_KEEP_ALIVES: usize = 50_000;

/// `later >= earlier + gap`, because of this clock.
#[derive(Clone, Copy)]
pub(super) struct Constraint {
    later: usize,
    earlier: usize,
    gap: i128,
    pub(super) clock: Option<Clock>,
}

/// The legs with their times since the first, unless no run can follow the route.
///
/// A timer that would cut a long wait short is kept from firing, if some input only starts it again, as a heartbeat does.
pub(crate) fn schedule(space: &StateSpace<'_>, route: &[Leg]) -> Option<Vec<(Leg, i64)>> {
    let (graph, mut relaxed) = (graph_of(space), BTreeSet::new());
    loop {
        let (count, constraints) = constraints(space, route, &relaxed);
        match solve(count, &constraints, 1) {
            Ok(exact) => {
                let round = GRIDS[..3].iter().find_map(|&grid| solve(count, &constraints, grid).ok());
                let times = round.unwrap_or(exact);
                let timed =
                    route.iter().zip(&times).map(|(&leg, time)| Some((leg, i64::try_from(time - times[0]).ok()?)));
                return keep_alive(graph, timed.collect::<Option<_>>()?, &relaxed);
            }
            Err(cycle) => {
                let can_be_kept = |&&clock: &&Clock| {
                    route.iter().all(
                        |leg| !matches!((leg.by, clock), (Move::Fire(fired), Clock::Timer(timer)) if fired == timer),
                    ) && matches!(clock, Clock::Timer(_))
                        && route.iter().any(|leg| graph.is_expanded(leg.to) && restart(graph, leg.to, clock).is_some())
                };
                let known = relaxed.len();
                relaxed.extend(cycle.iter().filter(can_be_kept));
                if relaxed.len() == known {
                    return None;
                }
            }
        }
    }
}

/// The number of unknowns, of which the first are the legs' times, and the constraints on them.
pub(super) fn constraints(
    space: &StateSpace<'_>,
    route: &[Leg],
    relaxed: &BTreeSet<Clock>,
) -> (usize, Vec<Constraint>) {
    let (graph, mut count, mut all) = (graph_of(space), route.len(), Vec::new());
    // Each clock is the time since an unknown, plus a constant.
    let mut origins: HashMap<Clock, (usize, i128)> = HashMap::default();
    let mut between = |later, earlier, offset: i128, (min, max): (i64, i64), clock| {
        all.extend((min > i64::MIN).then(|| Constraint { later, earlier, gap: i128::from(min) - offset, clock }));
        all.extend((max < i64::MAX).then(|| Constraint {
            later: earlier,
            earlier: later,
            gap: offset - i128::from(max),
            clock,
        }));
    };
    let sources = std::iter::once(BEFORE_START).chain(route.iter().map(|leg| leg.to));
    for (step, (from, leg)) in sources.zip(route).enumerate() {
        let (facts, Some(edge)) = (graph.facts(from), leg.edge(graph)) else { continue };
        if step > 0 {
            let may_wait = facts.is_at_rest() && !matches!(leg.by, Move::Release(_));
            between(step, step - 1, 0, (0, if may_wait { i64::MAX } else { 0 }), None);
        }
        let running = facts.timers.iter().map(|&timer| (Clock::Timer(timer), i64::MIN, 0));
        for (clock, min, max) in
            graph.guard(&edge).iter().copied().chain(timer_guard(space, facts, leg.by)).chain(running)
        {
            if let Some(&(origin, offset)) = origins.get(&clock).filter(|_| !relaxed.contains(&clock)) {
                between(step, origin, offset, (min, max), Some(clock));
            }
        }
        for &(clock, min, max) in &graph.label(&edge).resets {
            origins.insert(clock, if min == max { (step, min.into()) } else { (count, 0) });
            if min != max {
                between(step, count, 0, (min, max), Some(clock));
                count += 1;
            }
        }
    }
    (count, all)
}

/// The least solution in multiples of a unit, or the clocks of a cycle of constraints that has none.
pub(super) fn solve(count: usize, constraints: &[Constraint], unit: i128) -> Result<Vec<i128>, BTreeSet<Clock>> {
    let (mut times, mut causes) = (vec![0; count], vec![None::<&Constraint>; count]);
    for _ in 0..MOST_SWEEPS {
        let mut raised = None;
        for constraint in constraints.iter().chain(constraints.iter().rev()) {
            let least = times[constraint.earlier] - (-constraint.gap).div_euclid(unit) * unit;
            if times[constraint.later] < least {
                (times[constraint.later], causes[constraint.later], raised) =
                    (least, Some(constraint), Some(constraint.later));
            }
        }
        let Some(raised) = raised else { return Ok(times) };
        let chain = |from| std::iter::successors(causes[from], |cause: &&Constraint| causes[cause.earlier]);
        if let Some(within) = chain(raised).nth(count) {
            let length = 1 + chain(within.later).position(|cause| cause.earlier == within.later).unwrap_or(0);
            return Err(chain(within.later).take(length).filter_map(|cause| cause.clock).collect());
        }
    }
    Err(constraints.iter().filter_map(|constraint| constraint.clock).collect())
}

/// An input that starts a timer again and leaves the location as it is.
pub(super) fn restart(graph: &Graph, node: Node, clock: Clock) -> Option<Leg> {
    let restarts = |&(_, edge): &(u32, crate::space::Edge)| {
        matches!(edge.by, Move::Event(_))
            && edge.to == node
            && edge.guard == 0
            && graph.label(&edge).resets.iter().any(|reset| reset.0 == clock)
    };
    graph
        .edges(node)
        .filter(restarts)
        .min_by_key(|(_, edge)| graph.label(edge).resets.len())
        .map(|(position, edge)| Leg::along(position, edge))
}

/// Adds the inputs that keep these timers from firing, each late in its timer's run.
fn keep_alive(graph: &Graph, timed: Vec<(Leg, i64)>, relaxed: &BTreeSet<Clock>) -> Option<Vec<(Leg, i64)>> {
    if relaxed.is_empty() {
        return Some(timed);
    }
    let (mut all, mut runs) = (Vec::<(Leg, i64)>::new(), HashMap::<Clock, (i64, i64)>::default());
    let most = timed.len() + MOST_KEEP_ALIVES;
    for (leg, time) in timed {
        loop {
            let (here, now) = all.last().map_or((BEFORE_START, 0), |&(last, time)| (last.to, time));
            let running = graph
                .facts(here)
                .timers
                .iter()
                .map(|&timer| Clock::Timer(timer))
                .filter(|clock| relaxed.contains(clock));
            let next = running
                .filter_map(|clock| Some((*runs.get(&clock)?, clock)))
                .min()
                .filter(|&((deadline, _), _)| deadline <= time);
            let (taken, at) = match next {
                Some(((deadline, delay), clock)) => {
                    (restart(graph, here, clock)?, now.max(deadline - (delay / 2).max(1)))
                }
                None => (leg, time),
            };
            for &(clock, _, max) in &graph.label(&taken.edge(graph)?).resets {
                runs.insert(clock, (at.saturating_sub(max), max.saturating_neg()));
            }
            all.push((taken, at));
            (all.len() <= most).then_some(())?;
            if next.is_none() {
                break;
            }
        }
    }
    Some(all)
}
