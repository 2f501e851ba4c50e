//! Short cuts for states that are packed into one number: a transition cache, and the step on known values.

use super::{Edge, Node, StateSpace, Token};
use crate::abstraction::code_of;
use crate::analysis::bit_layout::{BitLayout, Bits};
use crate::analysis::footprints::footprints;
use crate::constraints::Fork;
use crate::model::Model;
use crate::symbolic::Move;
use afsmc_runtime::{Arena, EventId, Input, Outcome, RunState, Seam, Stepper, Value};
use foldhash::{HashMap, HashSet};
use std::ops::Range;

/// The most edges to remember, and the most steps of one event.
const MOST_EDGES: usize = 1 << 20;
const MOST_STEPS: usize = 1 << 16;

pub(super) struct Packed<'a> {
    layout: &'a BitLayout,
    footprints: Arena<EventId, Bits>,
    /// For each event, by the bits of its footprint, where its step's edges are, and whether any is handled.
    steps: Arena<EventId, HashMap<Bits, (Range<u32>, bool)>>,
    /// Each edge's label, with the bits of the footprint after it.
    edges: Vec<(u32, Bits)>,
    /// The fields of each event whose step is taken directly, since it reads none of them and all of the state.
    direct: Arena<EventId, Option<Vec<Value>>>,
    stepper: Stepper,
    scratch: RunState,
}

impl<'a> Packed<'a> {
    pub(super) fn new(model: &Model, layout: &'a BitLayout, has_graph: bool) -> Self {
        let table = model.table();
        let footprints = footprints(table, layout, model.watches.iter().map(|watch| watch.condition));
        let direct = table.events.entries().map(|(id, event)| {
            let is_direct = footprints[id] == layout.all()
                && model.inputs.is_bare(id)
                && !has_graph
                && !model.inputs.minds_idle_steps;
            is_direct.then(|| event.signature.fields.iter().map(|field| field.plainest(table)).collect())
        });
        let (steps, edges) = (table.events.map(|_| HashMap::default()), Vec::new());
        Self {
            layout,
            direct: direct.collect(),
            footprints,
            steps,
            edges,
            stepper: Stepper::new(table),
            scratch: RunState::new(table),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.edges.len() * 48
    }
}

impl StateSpace<'_> {
    /// As [`StateSpace::follow`], if a short cut says where the step leads, and nothing is amiss there.
    #[inline]
    pub(super) fn follow_packed(&mut self, here: Node, code: Bits, event: EventId) -> Option<bool> {
        let packed = self.packed.as_mut()?;
        if let Some(args) = &packed.direct[event] {
            packed.scratch.copy_from(&self.from.state);
            let outcome = packed.stepper.step(
                self.model.table(),
                &mut packed.scratch,
                Input::Event(event, args),
                Seam::default(),
            );
            let report = packed.stepper.report();
            if outcome.is_failure() || report.transitions.len() > self.model.most_transitions {
                return None;
            }
            report.transitions.iter().for_each(|taken| self.coverage.taken[taken.handler] = true);
            report.entered.iter().for_each(|&state| self.coverage.enter(state, packed.scratch.is_in(state)));
            let after = packed.layout.pack(&packed.scratch, Value::as_whole)?;
            self.work += 1 + report.transitions.len() / 2;
            return self.arrive(after, true, here, event).map(|_| outcome == Outcome::Handled);
        }
        let footprint = packed.footprints[event];
        let (Range { start, end }, is_handled) = packed.steps[event].get(&(code & footprint))?.clone();
        for position in start..end {
            let (label, bits) = self.packed.as_ref()?.edges[position as usize];
            let Some(to) = self.arrive(code & !footprint | bits, false, here, event) else {
                self.tree.clear();
                return None;
            };
            if self.graph.is_some() {
                self.tree.push(Token::Edge(Edge { by: Move::Event(event), to, label, guard: 0 }));
            }
        }
        self.work += (end - start) as usize;
        Some(is_handled)
    }

    /// The node of a code. Nothing, if it is new and a wide node may cover it or a watch is hit: the step is then taken in full.
    #[inline]
    fn arrive(&mut self, code: Bits, is_unpacked: bool, here: Node, event: EventId) -> Option<Node> {
        if let Some(known) = self.store.find_code(code) {
            return Some(known);
        }
        let (table, Packed { layout, scratch, stepper, .. }) = (self.model.table(), self.packed.as_mut()?);
        if !is_unpacked {
            layout.unpack(table, code, scratch);
        }
        let mut watches = self.model.watches.iter().zip(&self.executor.is_watched);
        let is_hit = watches.any(|(watch, &is_watched)| {
            is_watched
                && !watch.is_momentary
                && watch.is_hit(stepper.holds(table, scratch, watch.condition, Seam::default()))
        });
        (!is_hit && !self.store.has_wide()).then(|| self.store.add_code(code, here, Move::Event(event)))
    }

    /// Remembers a step that has just been followed, if each of its paths is the input's choice and leads to a code.
    pub(super) fn cache_step(&mut self, code: Bits, event: EventId, is_handled: bool) -> Option<()> {
        let Packed { layout, footprints, steps, edges, .. } = self.packed.as_mut()?;
        let footprint = footprints[event];
        if footprint == layout.all() || self.is_cut || edges.len() > MOST_EDGES || steps[event].len() > MOST_STEPS {
            return None;
        }
        let (mut paths, mut seen) = (Vec::new(), HashSet::default());
        for &token in &self.tree {
            match token {
                Token::Edge(edge) if seen.insert(edge) => {
                    paths.push((edge.label, code_of(self.store.get(edge.to))? & footprint))
                }
                Token::Blocked => return None,
                Token::Fork(fork) if fork != Fork::FREE && !self.model.goals.is_empty() => return None,
                _ => {}
            }
        }
        steps[event].entry(code & footprint).or_insert_with(|| {
            let start = edges.len() as u32;
            edges.append(&mut paths);
            (start..edges.len() as u32, is_handled)
        });
        Some(())
    }
}
