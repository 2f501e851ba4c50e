//! A breadth-first search of every run, under one abstraction.

use crate::coverage::Coverage;
use crate::model::Model;
use crate::precision::Abstraction;
use crate::route::Leg;
use crate::space::{BEFORE_START, Edge, Graph, Node, StateSpace};
use crate::target::Target;
use crate::zones::ZoneSearch;
use afsmc_runtime::HandlerId;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

const WITNESS_EFFORT: usize = 5_000_000;

pub(crate) struct Exploration<'a> {
    pub(crate) space: StateSpace<'a>,
    /// Where times are clocks, this decides what is reached. Otherwise the nodes are taken in turn.
    zones: Option<ZoneSearch>,
    /// The next node to expand, its depth, and the first node that is deeper.
    next: usize,
    depth: usize,
    deeper: usize,
    /// The work of the zone searches before this one, and of whatever has looked at the graph.
    pub(crate) other_work: Cell<usize>,
    /// How much may still be spent on open values while looking for witnesses.
    pub(crate) witness_effort_left: Cell<usize>,
    /// The timers that are not tracked, and have ruled out routes which were tried.
    pub(crate) blamed: RefCell<BTreeSet<HandlerId>>,
}

/// Something that a move was seen to do.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    /// The node or the zone that it was made from.
    from: u32,
    pub(crate) leg: Leg,
    /// Its target. Where times are clocks, the leg's label has them.
    pub(crate) target: Option<Target>,
}

impl<'a> Exploration<'a> {
    pub(crate) fn new(model: &'a Model, abstraction: Abstraction) -> Self {
        let mut space = StateSpace::new(model, abstraction);
        let zones = abstraction.has_clocks().then(|| ZoneSearch::new(&mut space, BTreeSet::new()));
        let (other_work, blamed) = Default::default();
        Self {
            space,
            zones,
            next: 0,
            depth: 0,
            deeper: 1,
            other_work,
            witness_effort_left: Cell::new(WITNESS_EFFORT),
            blamed,
        }
    }

    pub(crate) fn model(&self) -> &'a Model {
        self.space.model
    }

    /// Expands one node or zone.
    #[inline]
    pub(crate) fn advance(&mut self) {
        if let Some(zones) = &mut self.zones {
            return zones.advance(&mut self.space);
        }
        if self.next == self.deeper {
            (self.depth, self.deeper) = (self.depth + 1, self.space.store.len());
        }
        self.space.expand(self.next as Node);
        self.next += 1;
    }

    /// Takes what has been seen since it was last asked.
    #[inline]
    pub(crate) fn sightings(&mut self) -> Vec<Sighting> {
        match &mut self.zones {
            Some(zones) => zones.news.drain(..).map(|(from, leg)| Sighting { from, leg, target: None }).collect(),
            None if self.space.hits.is_empty() => Vec::new(),
            None => {
                let hits = self.space.hits.drain(..);
                hits.map(|(target, from, by)| Sighting {
                    from,
                    leg: Leg { by, to: Leg::UNKNOWN, position: Leg::UNKNOWN },
                    target: Some(target),
                })
                .collect()
            }
        }
    }

    /// Whether nothing is left to expand.
    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.zones.as_ref().map_or(self.next == self.space.store.len(), ZoneSearch::is_done)
    }

    /// Whether it has followed every run.
    pub(crate) fn is_complete(&self) -> bool {
        self.is_done() && !self.space.is_cut
    }

    #[inline]
    pub(crate) fn states(&self) -> usize {
        self.zones.as_ref().map_or(self.space.store.len(), |zones| zones.kept) - 1
    }

    /// How many nodes or zones wait to be expanded.
    pub(crate) fn frontier(&self) -> usize {
        self.zones.as_ref().map_or(self.space.store.len() - self.next, ZoneSearch::frontier)
    }

    #[inline]
    pub(crate) fn work(&self) -> usize {
        self.space.work + self.zones.as_ref().map_or(0, |zones| zones.work) + self.other_work.get()
    }

    pub(crate) fn spend(&self, work: usize) {
        self.other_work.update(|before| before + work);
    }

    /// How many moves from the start it has got.
    pub(crate) fn depth(&self) -> usize {
        self.zones.as_ref().map_or(self.depth, ZoneSearch::depth).saturating_sub(1)
    }

    /// About how much memory it takes.
    pub(crate) fn size(&self) -> usize {
        self.space.size() + self.zones.as_ref().map_or(0, ZoneSearch::size)
    }

    pub(crate) fn coverage(&self) -> &Coverage {
        self.zones.as_ref().map_or(&self.space.coverage, |zones| &zones.coverage)
    }

    /// The timers whose clocks are kept, where times are clocks.
    pub(crate) fn tracked(&self) -> Option<&BTreeSet<HandlerId>> {
        Some(&self.zones.as_ref()?.tracked)
    }

    /// Begins again with the clocks of these timers. The steps that have been taken are not taken again.
    pub(crate) fn track(&mut self, timers: BTreeSet<HandlerId>) {
        self.spend(self.zones.as_ref().map_or(0, |zones| zones.work));
        self.zones = None;
        self.zones = Some(ZoneSearch::new(&mut self.space, timers));
    }

    /// The nodes that runs reach and that have their edges in the graph.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node> + Clone {
        (BEFORE_START + 1..self.space.store.len() as Node).filter(|&node| self.has_reached(node))
    }

    pub(crate) fn has_reached(&self, node: Node) -> bool {
        self.zones.as_ref().map_or((node as usize) < self.next, |zones| zones.has_reached(node))
    }

    pub(crate) fn can_take(&self, position: u32) -> bool {
        self.zones.as_ref().is_none_or(|zones| zones.has_taken(position))
    }

    /// The edges of a node that some run can take.
    pub(crate) fn edges<'s>(&'s self, graph: &'s Graph, node: Node) -> impl Iterator<Item = (u32, Edge)> + Clone + 's {
        graph.edges(node).filter(|&(position, edge)| self.can_take(position) && self.has_reached(edge.to))
    }

    /// A shortest route from before the start to a node.
    pub(crate) fn route_to(&self, node: Node) -> Vec<Leg> {
        if let Some(zones) = &self.zones {
            return zones.route_to(node);
        }
        let store = &self.space.store;
        let backwards = std::iter::successors(Some(node), |&node| Some(store.parent(node)?.0));
        let mut route: Vec<Leg> =
            backwards.filter_map(|to| Some(Leg { by: store.parent(to)?.1, to, position: Leg::UNKNOWN })).collect();
        route.reverse();
        route
    }

    pub(crate) fn route_of(&self, sighting: &Sighting) -> Vec<Leg> {
        let mut route =
            self.zones.as_ref().map_or_else(|| self.route_to(sighting.from), |zones| zones.route_of(sighting.from));
        route.push(sighting.leg);
        route
    }

    /// A time for each leg, where times are clocks. Nothing, if no run can follow the route.
    pub(crate) fn schedule(&self, route: &[Leg]) -> Option<Vec<(Leg, i64)>> {
        self.spend(8 * route.len());
        let timed = crate::zones::schedule(&self.space, route);
        if let (None, Some(tracked)) = (&timed, self.tracked()) {
            self.blamed.borrow_mut().extend(crate::zones::blame(&self.space, route, tracked));
        }
        timed
    }
}
