//! Judges `recoverable`: wherever a run has got to, some continuation makes the condition hold.
//!
//! A node may stand for many runs, so the two answers need different arguments. It is refuted by a
//! node from which no edge at all leads to the goal. It is proved only by a way back that works for
//! every run of every node, whichever way the forks go that the input cannot decide.

use super::moves::Move;
use super::search::{Edge, Graph, Node, Search, Token};
use super::witness::{Aim, Witness};

/// How often the nodes that a gauge may bring back are narrowed down before giving up on it.
const MOST_ROUNDS: usize = 32;
/// For how many stranded nodes a real run is sought.
const MOST_TRIES: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Recovery {
    Proved,
    Refuted(Witness),
    Unknown,
}

impl Search<'_> {
    /// Judges one of the subject's goals, once the search is complete.
    pub(super) fn recovery(&self, graph: &Graph, goal: usize) -> Recovery {
        let nodes = || 0..graph.len() as Node;
        let reversed = graph.reversed(|from, edge| from != edge.to);
        // Grows a set backwards along the edges, by every node that passes the test.
        let grow = |set: &mut Vec<bool>, passes: &dyn Fn(Node, &[bool]) -> bool| {
            let mut pending: Vec<Node> = nodes().filter(|&node| !set[node as usize]).collect();
            while let Some(node) = pending.pop() {
                if !set[node as usize] && passes(node, set) {
                    set[node as usize] = true;
                    pending.extend(reversed.sources(node).iter().filter(|&&source| !set[source as usize]));
                }
            }
        };
        // Between two timers an event can come only if it was deferred earlier, which a node does not say.
        let is_sendable = |node: Node, edge: &Edge| !self.is_due(node) || edge.by == Move::Timer;
        let mut safe: Vec<bool> = nodes().map(|node| self.holds(goal, node)).collect();
        grow(&mut safe, &|node, safe| {
            can_force(graph.tokens(node), |edge| is_sendable(node, edge) && safe[edge.to as usize])
        });
        if !safe.contains(&false) {
            return Recovery::Proved;
        }

        let (mut with_any_backlog, mut hopeful) = (safe.clone(), safe.clone());
        grow(&mut with_any_backlog, &|node, set| graph.edges(node).any(|edge| set[edge.to as usize]));
        grow(&mut hopeful, &|node, hopeful| {
            graph.edges(node).any(|edge| {
                edge.is_deferred && with_any_backlog[node as usize]
                    || is_sendable(node, edge) && hopeful[edge.to as usize]
            })
        });
        if hopeful.contains(&false) {
            let mut stranded = nodes().filter(|&node| !hopeful[node as usize]).take(MOST_TRIES);
            let witness = stranded.find_map(|node| self.witness(&self.visited.path_to(node), None, Aim::Arrives(node)));
            return witness.map_or(Recovery::Unknown, Recovery::Refuted);
        }

        // A loop is a way back too, if a gauge never rises along it and falls each time round.
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for gauge in (0..self.subject.gauges.len()).map(|bit| 1 << bit) {
                let mut candidates = vec![true; safe.len()];
                for _ in 0..MOST_ROUNDS {
                    let mut confirmed = safe.clone();
                    grow(&mut confirmed, &|node, confirmed| {
                        can_force(graph.tokens(node), |edge| {
                            let to = edge.to as usize;
                            let gets_nearer = edge.steady & gauge != 0 && confirmed[to]
                                || edge.falling & gauge != 0 && candidates[to];
                            is_sendable(node, edge) && (safe[to] || gets_nearer)
                        })
                    });
                    if confirmed == candidates {
                        has_grown |= confirmed != safe;
                        safe = confirmed;
                        break;
                    }
                    candidates = confirmed;
                }
                if !safe.contains(&false) {
                    return Recovery::Proved;
                }
            }
        }
        Recovery::Unknown
    }
}

/// Whether some move can be made to take a good edge, from every run that the node stands for.
fn can_force(tokens: &[Token], is_good: impl Fn(&Edge) -> bool) -> bool {
    let mut verdicts = smallvec::SmallVec::<[bool; 32]>::new();
    for token in tokens.iter().rev() {
        let verdict = match token {
            Token::Edge(edge) => is_good(edge),
            Token::Blocked => false,
            Token::Impossible => true,
            Token::Fork(fork) => {
                let (yes, no) = (verdicts.pop() == Some(true), verdicts.pop() == Some(true));
                if yes { no || fork.can_force_yes } else { no && fork.can_force_no }
            }
        };
        verdicts.push(verdict);
    }
    verdicts.contains(&true)
}
