//! Lays out the prompts of a pass in one cache.
//!
//! ```text
//! | cached | rest of the first prompt | its branches | rest of the second | its branches | ..
//! ```
//!
//! A later prompt sees what it shares with the first, and then its own slots. A branch sees its prompt and itself.

use std::ops::Range;

use crate::backend::{LogitRead, Row};
use crate::trie::{Trie, common_prefix};

/// Where prompts begin. They see the slots before them, but for those in `gap`.
#[derive(Clone, Default)]
pub(crate) struct PromptStart {
    pub slot: usize,
    pub position: usize,
    pub gap: Range<usize>,
    /// The most tokens that may follow.
    pub room: usize,
}

pub(crate) struct PromptRows {
    pub rows: Vec<Row>,
    pub logits: Vec<LogitRead>,
    origin: PromptStart,
    /// The tokens that the first slots will hold in all layers, and how many of them they hold now.
    shared: Vec<u32>,
    cached: usize,
    /// The first free slot. Here slots count from the origin's.
    free: usize,
}

/// The end of a prompt, from which more tokens can go on.
#[derive(Clone)]
pub(crate) struct PromptEnd {
    /// Its last row.
    pub row: usize,
    /// The slot for the next token.
    next: usize,
    /// The slots of other prompts, and those of other branches.
    hidden: [Range<usize>; 2],
}

impl PromptRows {
    /// The first prompt to be added starts with `shared`, of which the cache holds so many tokens.
    pub(crate) fn new(origin: PromptStart, shared: &[u32], cached: usize) -> Self {
        Self { rows: Vec::new(), logits: Vec::new(), origin, shared: shared.into(), cached, free: cached }
    }

    /// Adds rows for the tokens of `prompt` that no slot holds, and for its last in any case.
    pub(crate) fn add(&mut self, prompt: &[u32]) -> PromptEnd {
        let held = if self.rows.is_empty() { &self.shared[..self.cached] } else { &self.shared };
        let kept = common_prefix(held, &prompt[..prompt.len() - 1]);
        self.extend(PromptEnd { row: 0, next: self.free, hidden: [kept..self.free, 0..0] }, &prompt[kept..])
    }

    /// Adds rows for `tokens` in the slots after `end`, which nothing else may have taken.
    pub(crate) fn extend(&mut self, mut end: PromptEnd, tokens: &[u32]) -> PromptEnd {
        let PromptStart { slot: first, position, gap, .. } = &self.origin;
        let [prompts, branches] = end.hidden.clone().map(|run| first + run.start..first + run.end);
        for &token in tokens {
            let (slot, position) = (first + end.next, position + end.next - prompts.len() - branches.len());
            let gaps = [gap.clone(), prompts.clone(), branches.clone()];
            (end.row, end.next) = (self.rows.len(), end.next + 1);
            self.rows.push(Row { token, slot, position, end: slot + 1, gaps });
        }
        self.free = self.free.max(end.next);
        end
    }

    /// Keeps the slots after the last prompt for `tokens` more of it.
    pub(crate) fn leave_room(&mut self, tokens: usize) {
        self.free += tokens;
    }

    /// Adds rows for the branches of `trie`, each of which follows the prompt alone, and the logits that it reads.
    pub(crate) fn branch_off(&mut self, prompt: &PromptEnd, trie: &Trie) {
        let mut starts = Vec::new();
        for branch in trie.branches() {
            starts.push(self.rows.len());
            let hidden = [prompt.hidden[0].clone(), prompt.next..self.free];
            self.extend(PromptEnd { row: 0, next: self.free, hidden }, branch);
        }
        self.logits.extend(trie.reads().map(|(branch, depth, token)| LogitRead {
            row: if depth == 0 { prompt.row } else { starts[branch] + depth - 1 },
            token,
        }));
    }
}
