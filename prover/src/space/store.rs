//! The abstract states that a search has met, numbered in the order of meeting.

use crate::abstraction::{AbstractState, stored_code};
use crate::analysis::bit_layout::{BitLayout, Bits};
use crate::symbolic::Move;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use std::hash::BuildHasher;

pub(crate) type Node = u32;

/// The node whose one move is the start.
pub(crate) const BEFORE_START: Node = 0;

/// A new abstract state is compared with this many of the oldest and the newest wide ones with its key.
const MOST_COMPARED: usize = 24;

/// Codes of up to so many bits index a vector, whose untouched pages take no memory.
const WIDEST_INDEXED: u32 = 24;

#[derive(Default)]
pub(crate) struct Store {
    bytes: Vec<u8>,
    nodes: Vec<Entry>,
    /// Each node with half of its hash, so that growing the table reads no abstract state.
    table: HashTable<(u32, Node)>,
    /// One more than the node of each code, or else zero. Wider codes are in `hashed`.
    indexed: Vec<Node>,
    hashed: HashMap<Bits, Node>,
    /// By the hash of their key, the nodes that stand for more than one run's state.
    wide: HashMap<u64, Vec<Node>>,
}

struct Entry {
    end: u32,
    /// The node and the move from which it was first reached.
    parent: Node,
    by: Move,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) * 0x1_0000_0001
}

impl Store {
    pub(super) fn new(layout: Option<&BitLayout>) -> Self {
        let codes = layout.filter(|layout| layout.width <= WIDEST_INDEXED).map_or(0, |layout| 1 << layout.width);
        let mut store = Self { indexed: vec![0; codes], ..Self::default() };
        store.add(&[], BEFORE_START, Move::Start);
        store
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// About how much memory it takes.
    pub(super) fn size(&self) -> usize {
        let tables = self.table.capacity() * 9
            + self.indexed.len().min(1024 * self.nodes.len()) * 4
            + self.hashed.capacity() * 17;
        self.bytes.len() + self.nodes.len() * size_of::<Entry>() + tables + self.wide.len() * 64
    }

    pub(super) fn has_wide(&self) -> bool {
        !self.wide.is_empty()
    }

    pub(crate) fn get(&self, node: Node) -> &[u8] {
        let start = node.checked_sub(1).map_or(0, |before| self.nodes[before as usize].end);
        &self.bytes[start as usize..self.nodes[node as usize].end as usize]
    }

    /// The node of an abstract state reached from `parent`: an equal one, one that covers it if `merges`, or a new one.
    #[inline]
    pub(super) fn find_or_add(&mut self, encoded: &AbstractState, merges: bool, parent: Node, by: Move) -> Node {
        let Some(code) = encoded.code else { return self.find_or_add_bytes(encoded, merges, parent, by) };
        let known = self.find_code(code).or_else(|| self.find_cover(encoded, merges, parent));
        known.unwrap_or_else(|| self.add_code(code, parent, by))
    }

    fn find_or_add_bytes(&mut self, encoded: &AbstractState, merges: bool, parent: Node, by: Move) -> Node {
        let hash = FixedState::default().hash_one(&encoded.bytes) as u32;
        let equal = self.table.find(spread(hash), |&(other, node)| other == hash && self.get(node) == encoded.bytes);
        if let Some(known) = equal.map(|&(_, node)| node).or_else(|| self.find_cover(encoded, merges, parent)) {
            return known;
        }
        let node = self.add(&encoded.bytes, parent, by);
        if !encoded.is_point {
            self.wide.entry(FixedState::default().hash_one(encoded.key())).or_default().push(node);
        }
        self.table.insert_unique(spread(hash), (hash, node), |&(hash, _)| spread(hash));
        node
    }

    fn find_cover(&self, encoded: &AbstractState, merges: bool, parent: Node) -> Option<Node> {
        if !merges || !self.has_wide() {
            return None;
        }
        let alike = self.wide.get(&FixedState::default().hash_one(encoded.key())).map_or(&[][..], Vec::as_slice);
        let (oldest, rest) = alike.split_at(alike.len().min(MOST_COMPARED));
        let mut compared = Some(&parent)
            .filter(|_| parent != BEFORE_START)
            .into_iter()
            .chain(oldest)
            .chain(rest.iter().rev().take(MOST_COMPARED))
            .copied();
        compared.find(|&other| encoded.is_covered_by(self.get(other)))
    }

    #[inline]
    pub(super) fn find_code(&self, code: Bits) -> Option<Node> {
        match self.indexed.get(code as usize) {
            Some(slot) => slot.checked_sub(1),
            None => self.hashed.get(&code).copied(),
        }
    }

    #[inline]
    pub(super) fn add_code(&mut self, code: Bits, parent: Node, by: Move) -> Node {
        let node = self.add(&stored_code(code), parent, by);
        match self.indexed.get_mut(code as usize) {
            Some(slot) => *slot = node + 1,
            None => _ = self.hashed.insert(code, node),
        }
        node
    }

    #[inline]
    fn add(&mut self, stored: &[u8], parent: Node, by: Move) -> Node {
        self.bytes.extend_from_slice(stored);
        self.nodes.push(Entry { end: self.bytes.len() as u32, parent, by });
        self.nodes.len() as Node - 1
    }

    /// The node from which one was first reached, and the move.
    pub(crate) fn parent(&self, node: Node) -> Option<(Node, Move)> {
        Some(&self.nodes[node as usize]).filter(|_| node != BEFORE_START).map(|entry| (entry.parent, entry.by))
    }
}
