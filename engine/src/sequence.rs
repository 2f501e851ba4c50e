//! A cache together with the tokens that it holds.

use crate::backend::{Backend, Cache, Read, Row, States};
use crate::config::Config;
use crate::error::{EngineError, Result};
use crate::trie::Trie;

/// Runs prompts, and computes only what each adds to the tokens that are cached.
pub(crate) struct Sequence {
    cache: Box<dyn Cache>,
    tokens: Vec<u32>,
    context: usize,
    stops: Vec<u32>,
}

impl Sequence {
    pub(crate) fn new(backend: &dyn Backend, config: &Config) -> Self {
        let (context, stops) = (config.context, config.stops.clone());
        Self { cache: backend.new_cache(), tokens: Vec::new(), context, stops }
    }

    /// How many of the first tokens of `prompt` are cached.
    pub(crate) fn shared(&self, prompt: &[u32]) -> usize {
        common_prefix(&self.tokens, prompt)
    }

    /// Forgets all but the first `count` tokens.
    pub(crate) fn roll_back(&mut self, count: usize) {
        self.tokens.truncate(count);
    }

    /// Caches `prompt`.
    pub(crate) fn fill(&mut self, prompt: &[u32]) -> Result<()> {
        let rows = self.rows(prompt, 0)?;
        self.cache.fill(&rows)?;
        self.tokens = prompt.into();
        Ok(())
    }

    /// The logits of the tokens that `trie` asks about after `prompt`, all from one pass.
    pub(crate) fn score(&mut self, prompt: &[u32], trie: &Trie) -> Result<Vec<f32>> {
        let mut rows = self.rows(prompt, longest_branch(trie))?;
        let reads = branch_off(&mut rows, prompt.len(), trie);
        let logits = self.cache.logits(&rows, &reads)?;
        self.tokens = prompt.into();
        if logits.iter().all(|logit| logit.is_finite()) { Ok(logits) } else { Err(EngineError::NotFinite) }
    }

    /// Decodes greedily until the reply ends or has `max_tokens`. Only `prompt` stays cached.
    pub(crate) fn decode(&mut self, prompt: &[u32], max_tokens: usize) -> Result<Vec<u32>> {
        let mut rows = self.rows(prompt, max_tokens)?;
        let mut reply = Vec::new();
        for slot in prompt.len()..prompt.len() + max_tokens {
            let token = self.cache.best_token(&rows)?;
            if reply.is_empty() {
                self.tokens = prompt.into();
            }
            if self.stops.contains(&token) {
                break;
            }
            reply.push(token);
            rows = vec![Row { token, slot, gap: 0..0 }];
        }
        Ok(reply)
    }

    /// The states after `depths` layers of the tokens of `prompt` from `first` on and of `aside`, which
    /// follows it, and the logits for `trie`, which does not see the aside. The pass may stop early, so only the tokens before `first` stay cached.
    pub(crate) fn states(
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
        rows.extend(aside.iter().zip(prompt.len()..).map(|(&token, slot)| Row { token, slot, gap: 0..0 }));
        let reads = trie.map_or(Vec::new(), |trie| branch_off(&mut rows, prompt.len(), trie));
        let states = self.cache.states(&rows, depths, &reads)?;
        let is_finite = states.hidden.iter().flatten().chain(&states.logits).all(|value| value.is_finite());
        if is_finite { Ok(states) } else { Err(EngineError::NotFinite) }
    }

    /// The rows that `prompt` needs, if it leaves room for `more` tokens. The last token is always
    /// among them, since its state is what gets read.
    fn rows(&mut self, prompt: &[u32], more: usize) -> Result<Vec<Row>> {
        let tokens = prompt.len().saturating_add(more);
        if tokens > self.context {
            return Err(EngineError::TooLong { tokens, limit: self.context });
        }
        let (_, earlier) = prompt.split_last().ok_or_else(|| EngineError::BadRequest("the prompt is empty".into()))?;
        let kept = self.shared(earlier);
        self.roll_back(kept);
        let row = |(slot, &token)| Row { token, slot, gap: 0..0 };
        Ok(prompt.iter().enumerate().skip(kept).map(row).collect())
    }
}

fn longest_branch(trie: &Trie) -> usize {
    trie.branches().iter().map(Vec::len).max().unwrap_or(0)
}

/// Adds rows for the branches of `trie`, each of which follows the first `prompt` slots alone.
/// Gives the logits to read.
fn branch_off(rows: &mut Vec<Row>, prompt: usize, trie: &Trie) -> Vec<Read> {
    let mut starts = Vec::new();
    let mut start = rows.last().map_or(prompt, |row| row.slot + 1);
    for branch in trie.branches() {
        rows.extend(branch.iter().zip(start..).map(|(&token, slot)| Row { token, slot, gap: prompt..start }));
        starts.push(start);
        start += branch.len();
    }
    let reads = trie.reads().map(|(branch, depth, token)| {
        let slot = if depth == 0 { prompt } else { starts[branch] + depth } - 1;
        Read { slot, token }
    });
    reads.collect()
}

pub(crate) fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
