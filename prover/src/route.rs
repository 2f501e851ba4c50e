//! A way through the state space, and what it needs of the clocks.

use crate::constraints::Clock;
use crate::executor::wins_tie;
use crate::space::{Edge, Facts, Graph, Node, StateSpace, Token};
use crate::symbolic::Move;

/// One move of a route.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leg {
    /// It is `Release` where an event's edge is taken by an input that comes back.
    pub(crate) by: Move,
    /// Where it leads. The last leg to a target may leave that open.
    pub(crate) to: Node,
    /// The position of its edge in the graph, if that is known.
    pub(crate) position: u32,
}

impl Leg {
    pub(crate) const UNKNOWN: u32 = u32::MAX;

    pub(crate) fn along(position: u32, edge: Edge) -> Self {
        Self { by: edge.by, to: edge.to, position }
    }

    pub(crate) fn edge(self, graph: &Graph) -> Option<Edge> {
        let Token::Edge(edge) =
            Some(self.position).filter(|&position| position != Self::UNKNOWN).map(|position| graph.token(position))?
        else {
            return None;
        };
        Some(edge)
    }
}

/// What a move needs of the running timers' clocks: none is due before an input from outside, or ahead of the one that fires.
pub(crate) fn timer_guard<'a>(
    space: &'a StateSpace<'_>,
    facts: &'a Facts,
    made: Move,
) -> impl Iterator<Item = (Clock, i64, i64)> + 'a {
    let fired =
        if let Move::Fire(handler) = made { facts.timers.iter().position(|&running| running == handler) } else { None };
    facts.timers.iter().enumerate().filter_map(move |(position, &timer)| {
        let is_not_due = match (made, fired) {
            (_, Some(fired)) if fired == position => return Some((Clock::Timer(timer), 0, i64::MAX)),
            (Move::Fire(handler), Some(fired)) => {
                position < fired && wins_tie(space.model, space.abstraction, timer, handler)
            }
            (Move::Event(_) | Move::Answer(_) | Move::Fire(_), _) => true,
            _ => false,
        };
        is_not_due.then_some((Clock::Timer(timer), i64::MIN, -1))
    })
}
