//! The pictures that a search has met, numbered in the order of meeting.

use crate::prove::moves::Move;
use crate::prove::picture::Picture;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use std::hash::BuildHasher;

pub(in crate::prove) type Node = u32;

/// A new picture is compared with this many of the oldest and the newest wide ones with its key.
const MOST_COMPARED: usize = 24;

#[derive(Default)]
pub(in crate::prove) struct Visited {
    bytes: Vec<u8>,
    nodes: Vec<Entry>,
    /// Each node with half of its hash, so that growing the table reads no picture.
    table: HashTable<(u32, Node)>,
    /// By the hash of their key, the nodes that stand for more than one run's state.
    wide: HashMap<u64, Vec<Node>>,
}

struct Entry {
    end: u32,
    /// The node and the move from which it was first reached. The start has itself.
    parent: Node,
    by: Move,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) * 0x1_0000_0001
}

impl Visited {
    pub(in crate::prove) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// About how much memory it takes.
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + self.nodes.len() * size_of::<Entry>() + self.table.capacity() * 9 + self.wide.len() * 64
    }

    pub(super) fn has_wide(&self) -> bool {
        !self.wide.is_empty()
    }

    pub(in crate::prove) fn get(&self, node: Node) -> &[u8] {
        let start = node.checked_sub(1).map_or(0, |before| self.nodes[before as usize].end);
        &self.bytes[start as usize..self.nodes[node as usize].end as usize]
    }

    /// The node of a picture reached from `parent`: an equal one, one that covers it if `merges`, or a new one.
    pub(super) fn find_or_add(&mut self, picture: &Picture, merges: bool, parent: Node, by: Move) -> Node {
        let hash = FixedState::default().hash_one(&picture.bytes) as u32;
        if let Some(&(_, node)) =
            self.table.find(spread(hash), |&(other, node)| other == hash && self.get(node) == picture.bytes)
        {
            return node;
        }
        let node = self.nodes.len() as Node;
        if self.has_wide() || !picture.is_point {
            let key = FixedState::default().hash_one(picture.key());
            let alike = self.wide.get(&key).map_or(&[][..], Vec::as_slice);
            let (oldest, rest) = alike.split_at(alike.len().min(MOST_COMPARED));
            let mut compared = [parent]
                .into_iter()
                .filter(|_| node > 0)
                .chain(oldest.iter().chain(rest.iter().rev().take(MOST_COMPARED)).copied());
            if merges && let Some(cover) = compared.find(|&other| picture.is_covered_by(self.get(other))) {
                return cover;
            }
            if !picture.is_point {
                self.wide.entry(key).or_default().push(node);
            }
        }
        self.bytes.extend_from_slice(&picture.bytes);
        self.nodes.push(Entry { end: self.bytes.len() as u32, parent, by });
        self.table.insert_unique(spread(hash), (hash, node), |&(hash, _)| spread(hash));
        node
    }

    /// The node, then the one from which it was first reached, and so on back to the start.
    pub(in crate::prove) fn ancestry(&self, node: Node) -> impl Iterator<Item = Node> + '_ {
        std::iter::successors(Some(node), |&node| {
            Some(&self.nodes[node as usize]).filter(|entry| entry.by != Move::Start).map(|entry| entry.parent)
        })
    }

    /// A shortest way from before the start to the node.
    pub(in crate::prove) fn path_to(&self, node: Node) -> Vec<(Move, Node)> {
        let mut path: Vec<_> = self.ancestry(node).map(|node| (self.nodes[node as usize].by, node)).collect();
        path.reverse();
        path
    }
}
