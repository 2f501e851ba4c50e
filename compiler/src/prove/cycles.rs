//! Loops and long chains among some of a graph's edges.

use super::moves::Move;
use super::search::{Edge, Graph, Node};
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// How many loops are looked at, and how many of them may have the same moves.
pub(super) const MOST_LOOPS: usize = 32;
const MOST_ALIKE: usize = 4;
/// The height of a node that leads to a cycle.
const ENDLESS: usize = usize::MAX;

/// For each node, how many of the chosen edges can follow each other from it.
pub(super) fn heights(graph: &Graph, is_chosen: impl Fn(Node, &Edge) -> bool + Copy) -> Vec<usize> {
    let (reversed, nodes) = (graph.reversed(is_chosen), 0..graph.len() as Node);
    let chosen = |from| graph.edges(from).filter(move |edge| (edge.to as usize) < graph.len() && is_chosen(from, edge));
    let mut exits: Vec<usize> = nodes.clone().map(|node| chosen(node).count()).collect();
    // Nodes are peeled off from the ends, until only those are left that lead to a cycle.
    let mut peeled: Vec<Node> = nodes.filter(|&node| exits[node as usize] == 0).collect();
    let mut heights = vec![ENDLESS; graph.len()];
    while let Some(node) = peeled.pop() {
        heights[node as usize] = chosen(node).map(|edge| heights[edge.to as usize] + 1).max().unwrap_or(0);
        for &source in reversed.sources(node) {
            exits[source as usize] -= 1;
            peeled.extend((exits[source as usize] == 0).then_some(source));
        }
    }
    heights
}

/// Some short cycles of the chosen edges, the nearest to the start first. Each ends at the node where it begins.
pub(super) fn cycles(graph: &Graph, is_chosen: impl Fn(Node, &Edge) -> bool + Copy) -> Vec<Vec<(Move, Node)>> {
    let heights = heights(graph, is_chosen);
    let leads_to_cycle = |node: Node| heights.get(node as usize) == Some(&ENDLESS);
    let onward = |from| graph.edges(from).filter(move |edge| is_chosen(from, edge) && leads_to_cycle(edge.to));
    let (mut found, mut walked_from, mut kinds) = (Vec::new(), HashMap::default(), BTreeMap::new());
    for start in (0..graph.len() as Node).filter(|&node| leads_to_cycle(node)) {
        let mut walk = std::iter::successors(Some(start), |&node| onward(node).next().map(|edge| edge.to));
        let met = walk.find_map(|node| walked_from.insert(node, start).map(|earlier| (node, earlier)));
        // A walk that meets itself has found a new cycle; one that meets an earlier walk has not.
        let Some((on_cycle, _)) = met.filter(|&(_, earlier)| earlier == start) else { continue };
        let cycle = shortest_cycle(start, onward).or_else(|| shortest_cycle(on_cycle, onward)).unwrap_or_default();
        let alike: &mut usize = kinds.entry(cycle.iter().map(|&(made, _)| made).collect::<BTreeSet<_>>()).or_default();
        *alike += 1;
        found.extend((*alike <= MOST_ALIKE).then_some(cycle));
        if found.len() == MOST_LOOPS || kinds.values().sum::<usize>() == MOST_LOOPS * MOST_LOOPS {
            break;
        }
    }
    found
}

fn shortest_cycle<'a, Edges: Iterator<Item = &'a Edge>>(
    start: Node,
    onward: impl Fn(Node) -> Edges,
) -> Option<Vec<(Move, Node)>> {
    let (mut came_from, mut pending) = (HashMap::default(), VecDeque::from([start]));
    while !came_from.contains_key(&start) {
        let from = pending.pop_front()?;
        for edge in onward(from) {
            came_from.entry(edge.to).or_insert_with(|| {
                pending.push_back(edge.to);
                (from, edge.by)
            });
        }
    }
    let backwards = std::iter::successors(Some(start), |node| Some(came_from[node].0).filter(|&from| from != start));
    let mut cycle: Vec<_> = backwards.map(|node| (came_from[&node].1, node)).collect();
    cycle.reverse();
    Some(cycle)
}
