//! Takes a question's arguments through the model, and keeps what the heads read.

use std::ops::Range;

use super::vectors::{add_scaled, unit};
use super::{Depth, Observation, Terms};
use crate::backend::States;
use crate::error::Result;
use crate::sequence::Sequence;
use crate::trie::Trie;
use crate::weights::{Table, Weights};
use crate::wording::Wording;

/// Follows the prompt in a deep pass. The prompt's last state holds the model's choice among the
/// names; the state after these words holds what the text is about, whatever the names are.
const ASIDE: &str = " topic:";

/// Everything that is needed to observe a text.
pub(crate) struct Observer<'a> {
    pub weights: &'a Weights,
    pub wording: &'a Wording,
    pub sequence: &'a mut Sequence,
    pub trie: &'a Trie,
    /// The model's bias among the choices' words. Empty if they are not to be read.
    pub prior: &'a [f32],
}

impl Observer<'_> {
    pub(crate) fn observe(&mut self, args: &[String], depth: Depth) -> Result<Observation> {
        let (config, prompt) = (self.weights.config(), self.wording.with(args)?);
        self.sequence.check_room(prompt.len())?;
        let [before, after] = self.wording.margins;
        let start = before.min(prompt.len() - 1);
        let text = start..prompt.len().saturating_sub(after).max(start + 1);
        let mean = |states: &[f32], tokens: Range<usize>| {
            let (mut mean, share) = (vec![0.0; config.hidden], (tokens.len() as f32).recip());
            let states = states.chunks(config.hidden).take(tokens.end).skip(tokens.start);
            states.for_each(|state| add_scaled(&mut mean, share, &unit(state)));
            mean
        };
        let embeddings = self.weights.lookup(Table::Input, prompt[text.clone()].iter().copied())?;
        let mut seen =
            Observation { terms: Terms::of(args), states: vec![mean(&embeddings, 0..text.len())], words: vec![] };

        let layers = [config.layers * 3 / 8, config.layers * 3 / 4, config.layers - 1];
        let (layers, aside, words) = match depth {
            Depth::Embedding => return Ok(seen),
            Depth::Shallow => (&layers[..1], Vec::new(), None),
            Depth::Deep => {
                (&layers[..], self.wording.tokenizer.text(ASIDE)?, Some(self.trie).filter(|_| !self.prior.is_empty()))
            }
        };
        // A text may merge with the token before it, so that one is never kept in the cache.
        let first = start.saturating_sub(1);
        let States { hidden: states, logits } = self.sequence.states((&prompt, &aside), first, layers, words)?;
        seen.states.push(mean(&states[0], text.start - first..text.end - first));
        for end in [prompt.len() - first, prompt.len() + aside.len() - first] {
            seen.states.extend(states[1..].iter().map(|states| mean(states, end - 1..end)));
        }
        seen.words = words.map(|trie| trie.log_probabilities(&logits, Some(self.prior))).unwrap_or_default();
        Ok(seen)
    }
}
