//! Judges `recoverable`: wherever a run has got to, some continuation makes the condition hold.
//!
//! A node may stand for many runs, so the two answers need different arguments. It is refuted by a
//! node from which no edge at all leads to the goal. It is proved only by a way back that works for
//! every run of every node, whichever way the forks go that the input cannot decide.

use super::game::Game;
use crate::cycles::Adjacency;
use crate::exploration::Exploration;
use crate::space::{Graph, Node};
use crate::verdict::{Counterexample, Verdict};
use crate::witness;
use afsmc_runtime::Turn;

/// How often the positions that a ranking function may bring back are narrowed down before giving up on it.
const MOST_ROUNDS: usize = 32;
/// For how many stranded nodes a real run is sought.
const MOST_TRIES: usize = 32;

/// Judges one of the model's goals, if this graph can. `goes_on` says whether there is time for more.
pub(crate) fn recoverable(
    exploration: &Exploration<'_>,
    graph: &Graph,
    goal: usize,
    goes_on: &dyn Fn() -> bool,
) -> Option<Verdict> {
    let mut stranded: Vec<Node> = stranded(exploration, graph, goal).collect();
    if !stranded.is_empty() {
        let can_stay = |node| matches!(graph.facts(node).turn, Turn::Outside | Turn::Over);
        stranded.sort_by_key(|&node| !can_stay(node));
        let witness = stranded.into_iter().take(MOST_TRIES).find_map(|node| match can_stay(node) {
            true => witness::arriving(exploration, node),
            false => witness::ending(exploration, node, exploration.model().goals[goal].1),
        })?;
        return Some(Verdict::Refuted(Some(Counterexample { witness, repeated: None })));
    }
    let game = Game::new(exploration, graph, goal)?;
    let positions = || 0..game.positions.len() as u32;
    let sources = Adjacency::new(
        game.positions.len(),
        positions().flat_map(|from| game.steps(from).map(move |step| (step.to, from))).filter(|(to, from)| to != from),
    );
    // Grows a set backwards along the steps, by every position that passes the test.
    let grow = |set: &mut Vec<bool>, passes: &dyn Fn(u32, &[bool]) -> bool| {
        let mut pending: Vec<u32> = positions().filter(|&position| !set[position as usize]).collect();
        exploration.spend(pending.len() * (1 + game.size() / set.len()) / 4);
        while let Some(position) = pending.pop() {
            if !set[position as usize] && passes(position, set) {
                set[position as usize] = true;
                pending.extend(sources.of(position).iter().filter(|&&source| !set[source as usize]));
            }
        }
    };
    let mut safe = vec![false; game.positions.len()];
    grow(&mut safe, &|position, safe| game.can_force(position, |step| safe[step.to as usize]));
    // Only so many timers can be due at once, so from the other positions a run comes to one of the first.
    let is_won = |safe: &[bool]| !safe[..exploration.space.store.len()].contains(&false);

    // A loop is a way back too, if a ranking function never rises along it and falls each time round.
    let mut has_grown = true;
    while !is_won(&safe) && std::mem::take(&mut has_grown) {
        let falling = positions()
            .filter(|&position| !safe[position as usize])
            .flat_map(|from| game.steps(from))
            .fold(0, |bits, step| bits | step.falling);
        for ranking in (0..u64::BITS).map(|bit| 1 << bit).filter(|ranking| falling & ranking != 0) {
            let mut candidates = vec![true; safe.len()];
            for _ in (0..MOST_ROUNDS).take_while(|_| goes_on()) {
                let mut confirmed = safe.clone();
                grow(&mut confirmed, &|position, confirmed| {
                    game.can_force(position, |step| {
                        let to = step.to as usize;
                        safe[to]
                            || step.steady & ranking != 0 && confirmed[to]
                            || step.falling & ranking != 0 && candidates[to]
                    })
                });
                if confirmed == candidates {
                    has_grown |= confirmed != safe;
                    safe = confirmed;
                    break;
                }
                candidates = confirmed;
            }
        }
    }
    is_won(&safe).then_some(Verdict::Proved(None))
}

/// The nodes from which no edge at all leads to the goal.
fn stranded(exploration: &Exploration<'_>, graph: &Graph, goal: usize) -> impl Iterator<Item = Node> {
    let edges =
        exploration.nodes().flat_map(|from| exploration.edges(graph, from).map(move |(_, edge)| (edge.to, from)));
    let sources = Adjacency::new(exploration.space.store.len(), edges.filter(|(to, from)| to != from));
    let mut is_hopeful = vec![false; exploration.space.store.len()];
    let mut pending: Vec<Node> = exploration.nodes().filter(|&node| graph.facts(node).goals[goal]).collect();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut is_hopeful[node as usize], true) {
            pending.extend(sources.of(node));
        }
    }
    exploration.nodes().filter(move |&node| !is_hopeful[node as usize])
}
