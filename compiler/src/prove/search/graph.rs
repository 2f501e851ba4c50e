//! Where each move of each node leads, for the findings that look at more than one step.

use super::Node;
use crate::prove::moves::Move;
use crate::prove::world::Fork;

/// For each node, one tree a move, written root first.
#[derive(Default)]
pub(in crate::prove) struct Graph {
    tokens: Vec<Token>,
    ends: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::prove) enum Token {
    /// The tree for "yes" follows, and then the tree for "no".
    Fork(Fork),
    Edge(Edge),
    /// The move cannot be made this way, or is a fault.
    Blocked,
    /// No run goes this way.
    Impossible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::prove) struct Edge {
    pub(in crate::prove) by: Move,
    pub(in crate::prove) to: Node,
    pub(in crate::prove) is_refused: bool,
    pub(in crate::prove) is_deferred: bool,
    /// A bit for each gauge that does not rise, and for each that falls and has a floor.
    pub(in crate::prove) steady: u32,
    pub(in crate::prove) falling: u32,
}

impl Graph {
    pub(super) fn size(&self) -> usize {
        self.tokens.len() * size_of::<Token>()
    }

    /// How many nodes have all their moves in it.
    pub(in crate::prove) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Adds one move's tree. Where the input decides every fork, each leaf is as good as a move of its own.
    pub(super) fn add_tree(&mut self, tree: &mut Vec<Token>, keeps_forks: bool) {
        if !keeps_forks || tree.iter().all(|token| !matches!(token, Token::Fork(fork) if *fork != Fork::FREE)) {
            tree.retain(|token| matches!(token, Token::Edge(_)));
            tree.sort_unstable();
            tree.dedup();
        }
        self.tokens.append(tree);
    }

    pub(super) fn end_node(&mut self) {
        self.ends.push(self.tokens.len() as u32);
    }

    pub(in crate::prove) fn tokens(&self, node: Node) -> &[Token] {
        let Some(&end) = self.ends.get(node as usize) else { return &[] };
        &self.tokens[node.checked_sub(1).map_or(0, |before| self.ends[before as usize]) as usize..end as usize]
    }

    pub(in crate::prove) fn edges(&self, node: Node) -> impl Iterator<Item = &Edge> + Clone {
        self.tokens(node).iter().filter_map(|token| if let Token::Edge(edge) = token { Some(edge) } else { None })
    }

    /// For each node, the nodes from which one of the chosen edges leads to it.
    pub(in crate::prove) fn reversed(&self, is_chosen: impl Fn(Node, &Edge) -> bool) -> Reversed {
        let all = (0..self.len() as Node).flat_map(|from| self.edges(from).map(move |edge| (from, edge)));
        let chosen = all.filter(|&(from, edge)| (edge.to as usize) < self.len() && is_chosen(from, edge));
        let mut starts = vec![0; self.len() + 1];
        chosen.clone().for_each(|(_, edge)| starts[edge.to as usize] += 1);
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let mut sources = vec![0; starts[self.len()] as usize];
        for (from, edge) in chosen {
            starts[edge.to as usize] -= 1;
            sources[starts[edge.to as usize] as usize] = from;
        }
        Reversed { starts, sources }
    }
}

pub(in crate::prove) struct Reversed {
    starts: Vec<u32>,
    sources: Vec<Node>,
}

impl Reversed {
    pub(in crate::prove) fn sources(&self, node: Node) -> &[Node] {
        &self.sources[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}
