//! Loops and long chains among some of a graph's edges.

use crate::route::Leg;
use crate::space::Node;
use foldhash::HashMap;
use std::collections::VecDeque;

/// The height of a node that leads to a cycle.
pub(crate) const ENDLESS: usize = usize::MAX;

/// Edges, sorted by the node that they leave.
pub(crate) struct Adjacency<T> {
    starts: Vec<u32>,
    targets: Vec<T>,
}

impl<T: Copy> Adjacency<T> {
    pub(crate) fn new(nodes: usize, edges: impl Iterator<Item = (Node, T)>) -> Self {
        let mut edges: Vec<(Node, T)> = edges.collect();
        edges.sort_by_key(|&(from, _)| from);
        let mut starts = vec![0; nodes + 1];
        edges.iter().for_each(|&(from, _)| starts[from as usize + 1] += 1);
        (1..=nodes).for_each(|node| starts[node] += starts[node - 1]);
        Self { starts, targets: edges.into_iter().map(|(_, to)| to).collect() }
    }

    pub(crate) fn of(&self, node: Node) -> &[T] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    fn nodes(&self) -> std::ops::Range<Node> {
        0..self.starts.len() as Node - 1
    }
}

impl Adjacency<Leg> {
    fn reversed(&self) -> Adjacency<Node> {
        Adjacency::new(
            self.nodes().len(),
            self.nodes().flat_map(|from| self.of(from).iter().map(move |leg| (leg.to, from))),
        )
    }

    /// For each node, how many edges can follow each other from it.
    pub(crate) fn heights(&self) -> Vec<usize> {
        let (reversed, mut exits) = (self.reversed(), Vec::from_iter(self.nodes().map(|node| self.of(node).len())));
        // Nodes are peeled off from the ends, until only those are left that lead to a cycle.
        let mut peeled: Vec<Node> = self.nodes().filter(|&node| exits[node as usize] == 0).collect();
        let mut heights = vec![ENDLESS; exits.len()];
        while let Some(node) = peeled.pop() {
            heights[node as usize] = self.of(node).iter().map(|leg| heights[leg.to as usize] + 1).max().unwrap_or(0);
            for &source in reversed.of(node) {
                exits[source as usize] -= 1;
                peeled.extend((exits[source as usize] == 0).then_some(source));
            }
        }
        heights
    }

    /// For each node, a number that it shares with its strongly connected component alone, by Kosaraju's method.
    pub(crate) fn components(&self) -> Vec<Node> {
        let (mut is_seen, mut finished, mut stack) = (vec![false; self.nodes().len()], Vec::new(), Vec::new());
        for root in self.nodes() {
            stack.extend((!std::mem::replace(&mut is_seen[root as usize], true)).then(|| (root, self.of(root).iter())));
            while let Some((node, legs)) = stack.last_mut() {
                match legs.find(|leg| !std::mem::replace(&mut is_seen[leg.to as usize], true)) {
                    Some(leg) => stack.push((leg.to, self.of(leg.to).iter())),
                    None => {
                        finished.push(*node);
                        stack.pop();
                    }
                }
            }
        }
        let (reversed, mut components) = (self.reversed(), vec![Node::MAX; is_seen.len()]);
        for root in finished.into_iter().rev() {
            let mut pending = vec![root];
            while let Some(node) = pending.pop() {
                if components[node as usize] == Node::MAX {
                    components[node as usize] = root;
                    pending.extend(reversed.of(node));
                }
            }
        }
        components
    }

    /// A shortest route from a node that ends with an edge of the kind.
    pub(crate) fn route(&self, start: Node, is_last: impl Fn(Node, &Leg) -> bool) -> Option<Vec<Leg>> {
        let (mut came_by, mut pending) = (HashMap::<Node, (Node, Leg)>::default(), VecDeque::from([start]));
        let last = loop {
            let from = pending.pop_front()?;
            if let Some(&leg) = self.of(from).iter().find(|leg| is_last(from, leg)) {
                break (from, leg);
            }
            for &leg in self.of(from).iter().filter(|leg| leg.to != start) {
                came_by.entry(leg.to).or_insert_with(|| {
                    pending.push_back(leg.to);
                    (from, leg)
                });
            }
        };
        let mut route: Vec<Leg> =
            std::iter::successors(Some(last), |(from, _)| came_by.get(from).copied()).map(|(_, leg)| leg).collect();
        route.reverse();
        Some(route)
    }
}
