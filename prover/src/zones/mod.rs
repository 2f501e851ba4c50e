//! Zone-based reachability over a state space whose times are clocks.
//!
//! Only some timers are tracked, and the others may fire at any time. A zone is dropped when another simulates it, by
//! the lower and upper limits of its location. Those are found on the way, from the guards that can still be met.

mod dbm;
mod refinement;
mod timing;

pub(crate) use refinement::blame;
pub(crate) use timing::schedule;

use crate::constraints::Clock;
use crate::coverage::Coverage;
use crate::executor::Ending;
use crate::route::{Leg, timer_guard};
use crate::space::{BEFORE_START, Edge, Graph, Node, StateSpace};
use crate::symbolic::Move;
use afsmc_runtime::HandlerId;
use dbm::{Dbm, Limits, is_simulated};
use std::collections::BTreeSet;
use std::rc::Rc;

const NONE: u32 = u32::MAX;

pub(crate) struct ZoneSearch {
    pub(crate) tracked: BTreeSet<HandlerId>,
    zones: Vec<Zone>,
    cells: Vec<i64>,
    /// By their number of clocks, the cells that dropped zones have left.
    spare: Vec<Vec<u32>>,
    locations: Vec<Location>,
    limits: Vec<Limits>,
    /// By the number of a location's facts, the clocks of its zones, with zero first.
    clocks: Vec<Option<Rc<[Clock]>>>,
    /// By their position, the edges that some zone can take.
    is_taken: Vec<bool>,
    /// By their label, how often edges have been taken.
    counts: Vec<u32>,
    /// The zones that have taken an edge which may be news, each with that leg.
    pub(crate) news: Vec<(u32, Leg)>,
    pub(crate) coverage: Coverage,
    /// The next zone to expand.
    next: usize,
    pub(crate) kept: usize,
    pub(crate) work: usize,
    scratch: [Dbm; 3],
    mapping: Vec<(usize, i64, i64)>,
}

struct Zone {
    /// The leg that led here from the parent.
    leg: Leg,
    parent: u32,
    depth: u32,
    /// Where its cells begin, until it is dropped.
    cells: u32,
    /// The next zone of its location.
    sibling: u32,
    /// It is the very instant of arriving with a timer due, at which only a deferred input can come first.
    is_instant: bool,
}

#[derive(Clone, Copy)]
struct Location {
    /// Its newest zone, its first, and where its limits begin.
    zones: u32,
    first: u32,
    limits: u32,
}

const UNREACHED: Location = Location { zones: NONE, first: NONE, limits: NONE };

impl ZoneSearch {
    pub(crate) fn new(space: &mut StateSpace<'_>, tracked: BTreeSet<HandlerId>) -> Self {
        let (zones, cells, spare, locations, limits, clocks, is_taken, counts, news, scratch, mapping) =
            Default::default();
        let coverage = Coverage::uniform(&space.model.problem.whole, false);
        let mut search = Self {
            tracked,
            zones,
            cells,
            spare,
            locations,
            limits,
            clocks,
            is_taken,
            counts,
            news,
            coverage,
            next: 0,
            kept: 0,
            work: 0,
            scratch,
            mapping,
        };
        search.visit(space, BEFORE_START);
        search.scratch[2].load(&[0], 1);
        search.add(Leg { by: Move::Start, to: BEFORE_START, position: Leg::UNKNOWN }, NONE, false);
        search
    }

    pub(crate) fn size(&self) -> usize {
        self.zones.len() * size_of::<Zone>() + self.cells.len() * 8 + self.locations.len() * 12 + self.limits.len() * 32
    }

    pub(crate) fn depth(&self) -> usize {
        self.zones.get(self.next).map_or(0, |zone| zone.depth as usize)
    }

    pub(crate) fn frontier(&self) -> usize {
        self.zones.len() - self.next
    }

    pub(crate) fn is_done(&self) -> bool {
        self.next == self.zones.len()
    }

    pub(crate) fn has_reached(&self, node: Node) -> bool {
        self.locations.get(node as usize).is_some_and(|location| location.first != NONE)
    }

    pub(crate) fn has_taken(&self, position: u32) -> bool {
        self.is_taken.get(position as usize) == Some(&true)
    }

    /// The route to a location's first zone.
    pub(crate) fn route_to(&self, node: Node) -> Vec<Leg> {
        self.route_of(self.locations[node as usize].first)
    }

    pub(crate) fn route_of(&self, zone: u32) -> Vec<Leg> {
        let zones =
            std::iter::successors(Some(&self.zones[zone as usize]), |zone| self.zones.get(zone.parent as usize));
        let mut route: Vec<Leg> = zones.map(|zone| zone.leg).collect();
        route.pop();
        route.reverse();
        route
    }

    /// Expands the next zone. After the last, it begins again if limits have grown, since zones were dropped by the old ones.
    pub(crate) fn advance(&mut self, space: &mut StateSpace<'_>) {
        let (here, zone) = (self.next as u32, &self.zones[self.next]);
        let (node, is_instant) = (zone.leg.to, zone.is_instant);
        if zone.cells != NONE {
            let clocks = self.clocks_of(graph_of(space), node);
            self.scratch[0]
                .load(&self.cells[self.zones[self.next].cells as usize..][..clocks.len().pow(2)], clocks.len());
            for position in graph_of(space).span(node) {
                let leg = Leg { by: Move::Start, to: node, position };
                let Some(edge) = leg.edge(graph_of(space)) else { continue };
                match edge.by {
                    Move::Event(event) if is_instant && graph_of(space).label(&edge).may_be_released => self.take(
                        space,
                        here,
                        &clocks,
                        edge,
                        Leg { by: Move::Release(event), ..Leg::along(position, edge) },
                    ),
                    _ if is_instant => {}
                    _ => self.take(space, here, &clocks, edge, Leg::along(position, edge)),
                }
            }
        }
        self.next += 1;
        if self.is_done() && self.spread_limits(graph_of(space)) {
            self.next = 0;
        }
    }

    fn take(&mut self, space: &mut StateSpace<'_>, here: u32, clocks: &[Clock], edge: Edge, leg: Leg) {
        let (node, graph) = (self.zones[here as usize].leg.to, graph_of(space));
        let [zone, guarded, _] = &mut self.scratch;
        guarded.copy_from(zone);
        self.work += 1 + clocks.len().pow(2) / 32;
        let mut guard = graph.guard(&edge).iter().copied().chain(timer_guard(space, graph.facts(node), leg.by));
        let is_idle = is_idle(graph, node, &edge);
        if !is_idle
            && !guard
                .all(|(clock, min, max)| index_of(clocks, clock).is_none_or(|clock| guarded.restrict(clock, min, max)))
        {
            return;
        }
        drop(guard);
        self.is_taken.resize(graph.token_count(), false);
        self.is_taken[leg.position as usize] = true;
        if is_idle {
            return;
        }
        self.counts.resize(self.counts.len().max(edge.label as usize + 1), 0);
        let count = &mut self.counts[edge.label as usize];
        *count += 1;
        if *count <= 4 || count.is_power_of_two() {
            self.coverage.add(&graph.label(&edge).trace);
            self.news.push((here, leg));
        }

        self.visit(space, edge.to);
        let (graph, next_clocks) = (graph_of(space), self.clocks_of(graph_of(space), edge.to));
        let resets = &graph.label(&edge).resets;
        self.mapping.clear();
        self.mapping.extend(next_clocks.iter().map(|&clock| match resets.iter().find(|reset| reset.0 == clock) {
            Some(&(_, min, max)) => (0, min, max),
            None if clock == Clock::Now => (0, 0, 0),
            None => index_of(clocks, clock).map_or((0, i64::MIN, i64::MAX), |source| (source, 0, 0)),
        }));
        let [_, guarded, next] = &mut self.scratch;
        next.map(guarded, &self.mapping);
        let timers = || (0..next_clocks.len()).filter(|&clock| matches!(next_clocks[clock], Clock::Timer(_)));
        if graph.facts(edge.to).is_at_rest() {
            if timers().any(|clock| next.most(clock) >= 0)
                && graph.edges(edge.to).any(|(_, edge)| graph.label(&edge).may_be_released)
            {
                self.add(leg, here, true);
            }
            self.scratch[2].delay();
        }
        if timers().all(|clock| self.scratch[2].restrict(clock, i64::MIN, 0)) {
            self.add(leg, here, false);
        }
    }

    /// Expands a location when it is first reached, and reads its limits from its guards.
    #[inline]
    fn visit(&mut self, space: &mut StateSpace<'_>, node: Node) {
        if self.locations.get(node as usize).is_some_and(|location| location.limits != NONE) {
            return;
        }
        if !graph_of(space).is_expanded(node) {
            space.expand(node);
            space.hits.clear();
        }
        let (graph, first) = (graph_of(space), self.limits.len());
        let clocks = self.clocks_of(graph, node);
        self.limits.extend(
            clocks.iter().map(|clock| {
                if matches!(clock, Clock::Now | Clock::Timer(_)) { Limits::ZERO } else { Limits::default() }
            }),
        );
        for (_, edge) in graph.edges(node).filter(|(_, edge)| edge.guard != 0 && !is_idle(graph, node, edge)) {
            for &(clock, min, max) in graph.guard(&edge) {
                index_of(&clocks, clock).map(|clock| self.limits[first + clock].raise(Limits::of_guard(min, max)));
            }
        }
        self.locations.resize(self.locations.len().max(node as usize + 1), UNREACHED);
        self.locations[node as usize].limits = first as u32;
    }

    #[inline]
    fn clocks_of(&mut self, graph: &Graph, node: Node) -> Rc<[Clock]> {
        let (number, facts) = (graph.facts_number(node), graph.facts(node));
        self.clocks.resize(self.clocks.len().max(number + 1), None);
        let clocks = self.clocks[number].get_or_insert_with(|| {
            let timers =
                facts.timers.iter().filter(|timer| self.tracked.contains(timer)).map(|&timer| Clock::Timer(timer));
            // The time since now is the zero that the others are measured from.
            std::iter::once(Clock::Now).chain(facts.clocks.iter().copied()).chain(timers).collect()
        });
        clocks.clone()
    }

    /// Keeps the last scratch zone, unless one of its location simulates it, and drops those that it simulates.
    fn add(&mut self, leg: Leg, parent: u32, is_instant: bool) {
        let (cells, location) = (&self.scratch[2].cells, &mut self.locations[leg.to as usize]);
        let size = cells.len().isqrt();
        let limits = &self.limits[location.limits as usize..][..size];
        self.spare.resize(self.spare.len().max(size + 1), Vec::new());
        let (mut before, mut other) = (NONE, location.zones);
        while let Some(zone) = self.zones.get_mut(other as usize) {
            let (theirs, sibling) = (&self.cells[zone.cells as usize..][..cells.len()], zone.sibling);
            self.work += usize::from(other.is_multiple_of(4));
            if zone.is_instant == is_instant && is_simulated(cells, theirs, limits) {
                return;
            }
            if zone.is_instant == is_instant && is_simulated(theirs, cells, limits) {
                self.spare[size].push(std::mem::replace(&mut zone.cells, NONE));
                *self.zones.get_mut(before as usize).map_or(&mut location.zones, |zone| &mut zone.sibling) = sibling;
                self.kept -= 1;
            } else {
                before = other;
            }
            other = sibling;
        }
        let place = self.spare[size].pop().unwrap_or(self.cells.len() as u32);
        match self.cells.get_mut(place as usize..place as usize + cells.len()) {
            Some(spare) => spare.copy_from_slice(cells),
            None => self.cells.extend_from_slice(cells),
        }
        let (number, depth) =
            (self.zones.len() as u32, self.zones.get(parent as usize).map_or(0, |parent| parent.depth + 1));
        self.zones.push(Zone { leg, parent, depth, cells: place, sibling: location.zones, is_instant });
        (location.zones, location.first) = (number, location.first.min(number));
        self.kept += 1;
    }

    /// A clock that runs on along an edge has the limits of the location behind it too. Says whether any have grown.
    fn spread_limits(&mut self, graph: &Graph) -> bool {
        let (mut has_grown, mut is_growing) = (false, true);
        while std::mem::take(&mut is_growing) {
            for node in (0..self.locations.len() as Node).rev() {
                if !self.has_reached(node) || graph.facts(node).clocks.is_empty() {
                    continue;
                }
                let (first, clocks) = (self.locations[node as usize].limits as usize, &graph.facts(node).clocks);
                for (position, edge) in graph.edges(node) {
                    if !self.has_taken(position) || edge.to == node {
                        continue;
                    }
                    let (resets, theirs) =
                        (&graph.label(&edge).resets, self.locations[edge.to as usize].limits as usize);
                    for (next, &clock) in graph.facts(edge.to).clocks.iter().enumerate() {
                        let limits = self.limits[theirs + 1 + next];
                        if limits != Limits::default() && resets.iter().all(|reset| reset.0 != clock) {
                            is_growing |=
                                index_of(clocks, clock).is_some_and(|own| self.limits[first + 1 + own].raise(limits));
                        }
                    }
                    self.work += usize::from(position.is_multiple_of(4));
                }
            }
            has_grown |= is_growing;
        }
        has_grown
    }
}

fn graph_of<'a>(space: &'a StateSpace<'_>) -> &'a Graph {
    space.graph.as_ref().expect("a space with clocks keeps its graph")
}

#[inline]
fn index_of(clocks: &[Clock], clock: Clock) -> Option<usize> {
    clocks.iter().position(|&other| other == clock)
}

/// Whether an edge changes nothing and shows nothing, so that it does not matter when it can be taken.
#[inline]
fn is_idle(graph: &Graph, from: Node, edge: &Edge) -> bool {
    let label = graph.label(edge);
    edge.to == from
        && label.resets.is_empty()
        && label.trace.hits.is_empty()
        && matches!(label.trace.ending, Ending::Refused | Ending::Deferred | Ending::Waited)
        && label.trace.fired.is_none()
}
