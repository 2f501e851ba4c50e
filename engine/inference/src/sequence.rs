//! A cache together with the tokens that it holds.

use std::ops::Range;

use crate::backend::{Backend, Cache, LogitRead, Row, States};
use crate::config::DecoderConfig;
use crate::trie::{Trie, common_prefix};
use afsmc_engine_base::{EngineError, Result};

/// Runs prompts, and computes only what each adds to the tokens that are cached.
pub struct Sequence {
    cache: Box<dyn Cache>,
    tokens: Vec<u32>,
    origin: PromptStart,
    stops: Vec<u32>,
}

/// Where prompts begin. They see the slots before them, but for those in `gap`.
#[derive(Default)]
pub(crate) struct PromptStart {
    pub slot: usize,
    pub position: usize,
    pub gap: Range<usize>,
    /// The most tokens that may follow.
    pub room: usize,
}

impl PromptStart {
    /// The row for the token at `index`, which does not see those at `hidden`.
    fn row(&self, index: usize, token: u32, hidden: Range<usize>) -> Row {
        let (slot, position) = (self.slot + index, self.position + index - hidden.len());
        let gaps = [self.gap.clone(), self.slot + hidden.start..self.slot + hidden.end];
        Row { token, slot, position, end: slot + 1, gaps }
    }

    fn rows(&self, first: usize, tokens: &[u32], hidden: Range<usize>) -> impl Iterator<Item = Row> {
        (first..).zip(tokens).map(move |(index, &token)| self.row(index, token, hidden.clone()))
    }

    /// Adds rows for the branches of `trie`, each of which follows the first `prompt` tokens alone.
    /// Gives the logits to read.
    fn branch_off(&self, rows: &mut Vec<Row>, prompt: usize, trie: &Trie) -> Vec<LogitRead> {
        let mut starts = Vec::new();
        let mut start = rows.last().map_or(prompt, |row| row.slot + 1 - self.slot);
        for branch in trie.branches() {
            rows.extend(self.rows(start, branch, prompt..start));
            starts.push(start);
            start += branch.len();
        }
        let reads = trie.reads().map(|(branch, depth, token)| {
            let index = if depth == 0 { prompt } else { starts[branch] + depth } - 1;
            LogitRead { slot: self.slot + index, token }
        });
        reads.collect()
    }
}

impl Sequence {
    pub(crate) fn new(backend: &dyn Backend, config: &DecoderConfig) -> Self {
        let origin = PromptStart { room: config.context, ..PromptStart::default() };
        Self { cache: backend.new_cache(), tokens: Vec::new(), origin, stops: config.stops.clone() }
    }

    /// Forgets the prompt, and lets the next ones begin at `origin`. The caller fills the slots before it.
    pub(crate) fn move_to(&mut self, origin: PromptStart) -> &mut dyn Cache {
        self.tokens.clear();
        self.origin = origin;
        &mut *self.cache
    }

    pub(crate) fn cache(&self) -> &dyn Cache {
        &*self.cache
    }

    /// Refuses a prompt of so many tokens, unless it fits.
    pub fn check_room(&self, tokens: usize) -> Result<()> {
        let limit = self.origin.room;
        if tokens > limit { Err(EngineError::TooLong { tokens, limit }) } else { Ok(()) }
    }

    /// How many of the first tokens of `prompt` are cached.
    pub fn shared(&self, prompt: &[u32]) -> usize {
        common_prefix(&self.tokens, prompt)
    }

    /// Forgets all but the first `count` tokens.
    pub fn roll_back(&mut self, count: usize) {
        self.tokens.truncate(count);
    }

    /// Caches `prompt`.
    pub fn fill(&mut self, prompt: &[u32]) -> Result<()> {
        let rows = self.rows(prompt, 0)?;
        self.cache.fill(&rows)?;
        self.tokens = prompt.into();
        Ok(())
    }

    /// The logits of the tokens that `trie` asks about after `prompt`, all from one pass.
    pub fn score(&mut self, prompt: &[u32], trie: &Trie) -> Result<Vec<f32>> {
        let mut rows = self.rows(prompt, longest_branch(trie))?;
        let reads = self.origin.branch_off(&mut rows, prompt.len(), trie);
        let logits = self.cache.logits(&rows, &reads)?;
        self.tokens = prompt.into();
        if logits.iter().all(|logit| logit.is_finite()) { Ok(logits) } else { Err(EngineError::NotFinite) }
    }

    /// Decodes greedily until the reply ends or has `max_tokens`. Only `prompt` stays cached.
    pub fn decode(&mut self, prompt: &[u32], max_tokens: usize) -> Result<Vec<u32>> {
        self.decode_until(prompt, max_tokens, |_| false)
    }

    /// The same, but it also ends once the reply `is_complete`.
    pub(crate) fn decode_until(
        &mut self,
        prompt: &[u32],
        max_tokens: usize,
        is_complete: impl Fn(&[u32]) -> bool,
    ) -> Result<Vec<u32>> {
        let mut rows = self.rows(prompt, max_tokens)?;
        let mut reply = Vec::new();
        while reply.len() < max_tokens && !is_complete(&reply) {
            let &(token, _) = self.cache.likeliest(&rows, 1)?.first().ok_or(EngineError::NotFinite)?;
            if reply.is_empty() {
                self.tokens = prompt.into();
            }
            if self.stops.contains(&token) {
                break;
            }
            rows = vec![self.origin.row(prompt.len() + reply.len(), token, 0..0)];
            reply.push(token);
        }
        Ok(reply)
    }

    /// The states after `depths` layers of the tokens of `prompt` from `first` on and of `aside`, which
    /// follows it, and the logits for `trie`, which does not see the aside. The pass may stop early, so only the tokens before `first` stay cached.
    pub fn states(
        &mut self,
        (prompt, aside): (&[u32], &[u32]),
        first: usize,
        depths: &[usize],
        trie: Option<&Trie>,
    ) -> Result<States> {
        if self.shared(prompt) < first {
            self.fill(&prompt[..first])?;
        }
        self.roll_back(first);
        let mut rows = self.rows(prompt, aside.len().max(trie.map_or(0, longest_branch)))?;
        rows.extend(self.origin.rows(prompt.len(), aside, 0..0));
        let reads = trie.map_or(Vec::new(), |trie| self.origin.branch_off(&mut rows, prompt.len(), trie));
        let states = self.cache.states(&rows, depths, &reads)?;
        let is_finite = states.hidden.iter().flatten().chain(&states.logits).all(|value| value.is_finite());
        if is_finite { Ok(states) } else { Err(EngineError::NotFinite) }
    }

    /// The rows that `prompt` needs, if it leaves room for `more` tokens. The last token is always
    /// among them, since its state is what gets read.
    fn rows(&mut self, prompt: &[u32], more: usize) -> Result<Vec<Row>> {
        self.check_room(prompt.len().saturating_add(more))?;
        let (_, earlier) = prompt.split_last().ok_or_else(|| EngineError::BadRequest("the prompt is empty".into()))?;
        let kept = self.shared(earlier);
        self.roll_back(kept);
        Ok(self.origin.rows(kept, &prompt[kept..], 0..0).collect())
    }
}

fn longest_branch(trie: &Trie) -> usize {
    trie.branches().iter().map(Vec::len).max().unwrap_or(0)
}
