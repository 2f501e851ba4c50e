//! Where each move of each node leads, for whatever looks at more than one step.

use super::{Interner, Node};
use crate::constraints::{Clock, ClockBounds, Fork};
use crate::executor::Trace;
use crate::symbolic::Move;
use afsmc_runtime::{HandlerId, StateId, Turn};
use std::ops::Range;

/// For each node that has been expanded, one tree a move, written root first.
pub(crate) struct Graph {
    tokens: Vec<Token>,
    /// Each node's tokens, and the number of its facts.
    nodes: Vec<Option<(Range<u32>, u32)>>,
    pub(super) labels: Interner<Label>,
    pub(super) guards: Interner<ClockBounds>,
    facts: Interner<Facts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Token {
    /// The tree for "yes" follows, and then the tree for "no".
    Fork(Fork),
    Edge(Edge),
    /// The move cannot be made on this path.
    Blocked,
    /// No run takes this path.
    Impossible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Edge {
    pub(crate) by: Move,
    pub(crate) to: Node,
    pub(crate) label: u32,
    /// What its step needs of the clocks, or 0 for nothing.
    pub(crate) guard: u32,
}

/// What an edge does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Label {
    pub(crate) trace: Trace,
    /// A bit for each ranking function that does not rise, and for each that falls and has a floor.
    pub(crate) steady: u64,
    pub(crate) falling: u64,
    pub(crate) resets: ClockBounds,
    /// Its event may also come back from the backlog, ahead of a timer that is due.
    pub(crate) may_be_released: bool,
}

/// What holds in every run that a node stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Facts {
    pub(crate) turn: Turn,
    /// Whether the condition of each of the model's goals holds.
    pub(crate) goals: Vec<bool>,
    pub(crate) is_owed: bool,
    pub(crate) is_backlog_open: bool,
    /// The timers that run. Where times are clocks, those that were armed with no delay stand apart.
    pub(crate) timers: Vec<HandlerId>,
    pub(crate) due: Vec<HandlerId>,
    pub(crate) askers: Vec<StateId>,
    /// The clocks besides the timers that may yet be read.
    pub(crate) clocks: Vec<Clock>,
}

impl Default for Facts {
    fn default() -> Self {
        let (goals, timers, due, askers, clocks) = Default::default();
        Self { turn: Turn::Timer, goals, is_owed: false, is_backlog_open: false, timers, due, askers, clocks }
    }
}

impl Facts {
    /// Whether time can pass.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.turn == Turn::Outside
    }
}

impl Default for Graph {
    fn default() -> Self {
        let (tokens, nodes, labels, guards, facts) = Default::default();
        let mut graph = Self { tokens, nodes, labels, guards, facts };
        graph.guards.intern(&ClockBounds::new());
        graph
    }
}

impl Graph {
    pub(super) fn size(&self) -> usize {
        let interned = self.labels.len() + self.facts.len() + self.guards.len();
        self.tokens.len() * size_of::<Token>() + self.nodes.len() * 16 + interned * 320
    }

    /// Adds one move's tree. Without `keeps_forks`, or where the input decides them all, each leaf is a tree of its own.
    pub(super) fn add_tree(&mut self, tree: &mut Vec<Token>, keeps_forks: bool) {
        if !keeps_forks || tree.iter().all(|token| !matches!(token, Token::Fork(fork) if *fork != Fork::FREE)) {
            tree.retain(|token| matches!(token, Token::Edge(_)));
            tree.sort_unstable();
            tree.dedup();
            while self.guards.len() > 1 && self.unite_guards(tree) {}
        }
        self.tokens.append(tree);
    }

    /// Makes one edge of two that do the same on both sides of a bound. A test that decides nothing then costs no zones.
    fn unite_guards(&mut self, edges: &mut Vec<Token>) -> bool {
        let is_alike = |one: &Edge, other: &Edge| (one.to, one.label) == (other.to, other.label);
        for first in 0..edges.len() {
            for second in first + 1..edges.len() {
                let (Token::Edge(one), Token::Edge(other)) = (edges[first], edges[second]) else { continue };
                if !is_alike(&one, &other) {
                    break;
                }
                if let Some(union) = union(self.guard(&one), self.guard(&other)) {
                    edges[first] = Token::Edge(Edge { guard: self.guards.intern(&union), ..one });
                    edges.remove(second);
                    return true;
                }
            }
        }
        false
    }

    /// Gives a node the trees that have been added since `first`.
    pub(super) fn end_node(&mut self, node: Node, first: usize, facts: &Facts) {
        self.nodes.resize(self.nodes.len().max(node as usize + 1), None);
        self.nodes[node as usize] = Some((first as u32..self.tokens.len() as u32, self.facts.intern(facts)));
    }

    pub(crate) fn token_count(&self) -> usize {
        self.tokens.len()
    }

    #[inline]
    pub(crate) fn is_expanded(&self, node: Node) -> bool {
        self.nodes.get(node as usize).is_some_and(Option::is_some)
    }

    /// The positions of a node's tokens.
    #[inline]
    pub(crate) fn span(&self, node: Node) -> Range<u32> {
        self.nodes.get(node as usize).and_then(|node| Some(node.as_ref()?.0.clone())).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn token(&self, position: u32) -> Token {
        self.tokens[position as usize]
    }

    /// A node's edges, with their positions.
    #[inline]
    pub(crate) fn edges(&self, node: Node) -> impl Iterator<Item = (u32, Edge)> + Clone {
        self.span(node).filter_map(|position| {
            if let Token::Edge(edge) = self.token(position) { Some((position, edge)) } else { None }
        })
    }

    /// The number of a node's facts, which nodes with the same facts share. It must have been expanded.
    #[inline]
    pub(crate) fn facts_number(&self, node: Node) -> usize {
        self.nodes[node as usize].as_ref().map_or(0, |&(_, facts)| facts as usize)
    }

    #[inline]
    pub(crate) fn facts(&self, node: Node) -> &Facts {
        &self.facts[self.facts_number(node)]
    }

    #[inline]
    pub(crate) fn label(&self, edge: &Edge) -> &Label {
        &self.labels[edge.label as usize]
    }

    #[inline]
    pub(crate) fn guard(&self, edge: &Edge) -> &ClockBounds {
        &self.guards[edge.guard as usize]
    }
}

/// The union of two guards, if they differ in one clock at most, and there meet.
fn union(one: &ClockBounds, other: &ClockBounds) -> Option<ClockBounds> {
    let bounds = |guard: &ClockBounds, clock| {
        guard.iter().find(|bound| bound.0 == clock).map_or((i64::MIN, i64::MAX), |&(_, min, max)| (min, max))
    };
    let mut differing =
        one.iter().chain(other).map(|bound| bound.0).filter(|&clock| bounds(one, clock) != bounds(other, clock));
    let Some(clock) = differing.next() else { return Some(one.clone()) };
    let ((a, b), (c, d)) = (bounds(one, clock), bounds(other, clock));
    if differing.any(|another| another != clock) || a.max(c) > b.min(d).saturating_add(1) {
        return None;
    }
    let mut union: ClockBounds = one.iter().copied().filter(|bound| bound.0 != clock).collect();
    union.extend(Some((clock, a.min(c), b.max(d))).filter(|&(_, min, max)| (min, max) != (i64::MIN, i64::MAX)));
    union.sort_unstable();
    Some(union)
}
