//! Steps that need not be taken again, because one with the same footprint has been.

use super::graph::{Edge, Token};
use super::{Node, Search, Workbench};
use crate::prove::footprints::Footprints;
use crate::prove::moves::Move;
use crate::prove::picture::{Code, Layout, code_of};
use crate::prove::subject::Subject;
use crate::prove::world::Fork;
use afsmc_runtime::{Arena, EventId, RunState};
use foldhash::{HashMap, HashSet};
use std::ops::Range;

/// The most edges to remember, and the most steps of one event.
const MOST_EDGES: usize = 1 << 21;
const MOST_STEPS: usize = 1 << 16;

pub(super) struct Precedents<'a> {
    layout: &'a Layout,
    footprints: Footprints,
    /// For each event, by the bits of its footprint, where its step's edges are.
    steps: Arena<EventId, HashMap<Code, Range<u32>>>,
    /// Each edge, with the bits of the footprint after it.
    edges: Vec<(Edge, Code)>,
    scratch: RunState,
}

impl<'a> Precedents<'a> {
    pub(super) fn new(subject: &Subject, layout: &'a Layout) -> Self {
        let table = subject.table();
        let (footprints, steps) = (Footprints::of(table, layout), table.events.map(|_| HashMap::default()));
        Self { layout, footprints, steps, edges: Vec::new(), scratch: RunState::new(table) }
    }
}

impl Search<'_> {
    /// As [`Search::follow`], if an earlier step says where this one leads, and nothing is amiss there.
    #[inline]
    pub(super) fn follow_precedent(
        &mut self,
        bench: &mut Workbench<'_>,
        here: Node,
        code: Code,
        event: EventId,
    ) -> Option<bool> {
        let Precedents { layout, footprints, steps, edges, scratch } = self.precedents.as_mut()?;
        let (table, footprint, mut goes_on) = (self.subject.table(), footprints.events[event], false);
        let Range { start, end } = *steps[event].get(&(code & footprint))?;
        for &(edge, bits) in &edges[start as usize..end as usize] {
            let after = code & !footprint | bits;
            let to = match self.visited.find_code(after) {
                Some(node) => node,
                None => {
                    layout.unpack(table, after, scratch);
                    // A wide node may cover it, or it is a fault. The step itself then has to be taken.
                    if self.visited.has_wide() || !footprints.passes_checks(table, scratch) {
                        bench.tree.clear();
                        return None;
                    }
                    self.visited.add_code(after, here, Move::Event(event))
                }
            };
            goes_on |= to != here || !(edge.is_refused || edge.is_deferred);
            if self.graph.is_some() {
                bench.tree.push(Token::Edge(Edge { to, ..edge }));
            }
        }
        self.work += (end - start) as usize;
        Some(goes_on)
    }

    /// Remembers a step that has just been followed, if each of its ways is the input's choice and leads to a code.
    pub(super) fn set_precedent(&mut self, tree: &[Token], code: Code, event: EventId) -> Option<()> {
        let Precedents { layout, footprints, steps, edges, .. } = self.precedents.as_mut()?;
        let footprint = footprints.events[event];
        if footprint == layout.all() || self.is_cut || edges.len() > MOST_EDGES || steps[event].len() > MOST_STEPS {
            return None;
        }
        let (mut ways, mut seen) = (Vec::new(), HashSet::default());
        for &token in tree {
            match token {
                Token::Edge(edge) if seen.insert(edge) => {
                    ways.push((edge, code_of(self.visited.get(edge.to))? & footprint))
                }
                Token::Blocked => return None,
                Token::Fork(fork) if fork != Fork::FREE && self.subject.has_recoverable => return None,
                _ => {}
            }
        }
        steps[event].entry(code & footprint).or_insert_with(|| {
            let start = edges.len() as u32;
            edges.append(&mut ways);
            start..edges.len() as u32
        });
        Some(())
    }
}
