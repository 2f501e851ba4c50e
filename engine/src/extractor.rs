//! The features of a text, from a language model's states.

use std::ops::Range;

use afsmc_engine_base::Result;
use afsmc_inference::{LanguageModel, Sequence, States, Trie};
use afsmc_probes::{FeatureExtractor, Features, Reading, Stage, Terms, add_scaled, unit};

use crate::wording::Wording;

/// Follows the prompt in a deep pass. The prompt's last state holds the model's choice among the
/// names; the state after these words holds what the text is about, whatever the names are.
const ASIDE: &str = " topic:";

/// Its states are, as far as a text has been taken: the mean of its tokens' embeddings; their mean state after 3/8 of the
/// layers; the prompt's last state after 3/4 of them and before the last; and the same two at the end of an aside.
pub(crate) struct DecoderExtractor<'a> {
    pub model: &'a LanguageModel,
    pub wording: &'a Wording,
    pub sequence: &'a mut Sequence,
    pub trie: &'a Trie,
    /// The model's bias among the choices' words. Empty if they are not to be read.
    pub prior: &'a [f32],
}

impl FeatureExtractor for DecoderExtractor<'_> {
    fn stages(&self) -> Vec<Stage> {
        let stages = [(Reading::Embedding, 0..1, 0.05), (Reading::Shallow, 1..2, 0.5), (Reading::Deep, 1..6, 0.0)];
        stages.map(|(reading, states, break_even)| Stage { reading, states, break_even }).into()
    }

    fn extract(&mut self, texts: &[&[String]], stage: &Stage) -> Result<Vec<Features>> {
        let (config, [before, after]) = (self.model.config(), self.wording.margins);
        let prompts = self.wording.with_each(texts)?;
        prompts.iter().try_for_each(|prompt| self.sequence.check_room(prompt.len()))?;
        let text_of = |prompt: &[u32]| {
            let start = before.min(prompt.len() - 1);
            start..prompt.len().saturating_sub(after).max(start + 1)
        };
        let mean = |states: &[f32], tokens: Range<usize>| {
            let (mut mean, share) = (vec![0.0; config.hidden], (tokens.len() as f32).recip());
            let states = states.chunks(config.hidden).take(tokens.end).skip(tokens.start);
            states.for_each(|state| add_scaled(&mut mean, share, &unit(state)));
            mean
        };
        let embedded = texts.iter().zip(&prompts).map(|(args, prompt)| {
            let tokens = &prompt[text_of(prompt)];
            let states = vec![mean(&self.model.embeddings(tokens)?, 0..tokens.len())];
            Ok(Features { terms: Terms::of(args), states, words: vec![] })
        });
        let seen = embedded.collect::<Result<Vec<_>>>()?;

        let layers = [config.layers * 3 / 8, config.layers * 3 / 4, config.layers - 1];
        let (layers, aside, words) = match stage.reading {
            Reading::Embedding => return Ok(seen),
            Reading::Shallow => (&layers[..1], Vec::new(), None),
            _ => (&layers[..], self.wording.tokenizer.text(ASIDE)?, Some(self.trie).filter(|_| !self.prior.is_empty())),
        };
        // A text may merge with the token before it, so that one is never kept in the cache.
        let first = prompts.iter().map(|prompt| text_of(prompt).start).min().unwrap_or(0).saturating_sub(1);
        let mut seen = seen.into_iter();
        self.sequence.states_all((&prompts, &aside), first, layers, words, |prompt, States { hidden, logits }| {
            let (text, mut seen) = (text_of(prompt), seen.next().unwrap_or_default());
            seen.states.push(mean(&hidden[0], text.start - first..text.end - first));
            for end in [prompt.len() - first, prompt.len() + aside.len() - first] {
                seen.states.extend(hidden[1..].iter().map(|states| mean(states, end - 1..end)));
            }
            seen.words = words.map(|trie| trie.log_probabilities(&logits, Some(self.prior))).unwrap_or_default();
            seen
        })
    }
}
