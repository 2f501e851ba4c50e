//! Takes a question's arguments through the model, and keeps what the heads read.

use std::ops::Range;

use super::cholesky::add_scaled;
use super::ridge::unit;
use super::{Depth, Observation, Terms};
use crate::error::{EngineError, Result};
use crate::sequence::Sequence;
use crate::trie::Trie;
use crate::weights::{Table, Weights};
use crate::wording::Wording;

/// Everything that is needed to observe a text.
pub(crate) struct Observer<'a> {
    pub weights: &'a Weights,
    pub wording: &'a Wording,
    pub sequence: &'a mut Sequence,
    /// How many tokens come before the arguments, and after them.
    pub margins: [usize; 2],
    /// The choices' words and the model's bias among them, if they are to be read.
    pub words: Option<(&'a Trie, &'a [f32])>,
}

impl Observer<'_> {
    pub(crate) fn observe(&mut self, args: &[String], depth: Depth) -> Result<Observation> {
        let (config, prompt) = (self.weights.config(), self.wording.with(args)?);
        if prompt.len() > config.context {
            return Err(EngineError::TooLong { tokens: prompt.len(), limit: config.context });
        }
        let [before, after] = self.margins;
        let start = before.min(prompt.len() - 1);
        let text = start..prompt.len().saturating_sub(after).max(start + 1);
        let mean = |states: &[f32], tokens: Range<usize>| {
            let (mut mean, share) = (vec![0.0; config.hidden], (tokens.len() as f32).recip());
            let states = states.chunks(config.hidden).take(tokens.end).skip(tokens.start);
            states.for_each(|state| add_scaled(&mut mean, share, &unit(state)));
            mean
        };
        let embeddings = self.weights.lookup(Table::Input, prompt[text.clone()].iter().copied())?;
        let mut seen = Observation { terms: Terms::of(args), states: vec![mean(&embeddings, 0..text.len())], words: vec![] };

        let layers = [config.layers * 3 / 8, config.layers * 3 / 4, config.layers - 1];
        let (layers, words) = match depth {
            Depth::Embedding => return Ok(seen),
            Depth::Shallow => (&layers[..1], None),
            Depth::Deep => (&layers[..], self.words),
        };
        // A text may merge with the token before it, so that one is never kept in the cache.
        let first = start.saturating_sub(1);
        let (states, logits) = self.sequence.states(&prompt, first, layers, words.map(|(trie, _)| trie))?;
        seen.states.push(mean(&states[0], text.start - first..text.end - first));
        let last = prompt.len() - first - 1;
        seen.states.extend(states[1..].iter().map(|states| mean(states, last..last + 1)));
        seen.words = words.map(|(trie, prior)| trie.log_probabilities(&logits, Some(prior))).unwrap_or_default();
        Ok(seen)
    }
}
