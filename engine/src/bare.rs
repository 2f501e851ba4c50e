//! The bare probe: prompts exactly as written, with no template and no correction for bias.

use afsmc_engine_base::Result;
use afsmc_inference::{Sequence, Tokenizer};
use afsmc_probes::{Answer, check_temperature};

use crate::model::Model;

/// Runs prompts one after another, and reuses the cache for what each shares with the one before.
pub struct BareProbe<'a> {
    model: &'a Model,
    sequence: Sequence,
}

/// The result of a [`BareProbe`].
#[derive(Clone, Debug, PartialEq)]
pub struct BareAnswer {
    /// The choice or the text.
    pub answer: Answer,
    /// The first token of the winning candidate. `None` for a text.
    pub token: Option<u32>,
    /// How many of the prompt's tokens were not cached.
    pub new_tokens: usize,
}

impl<'a> BareProbe<'a> {
    /// Starts with an empty cache.
    pub fn new(model: &'a Model) -> Self {
        Self { model, sequence: model.new_sequence() }
    }

    /// Which of `candidates` follows `prompt`.
    pub fn choose(&mut self, prompt: &str, candidates: &[String], temperature: f64) -> Result<BareAnswer> {
        check_temperature(temperature)?;
        let tokenizer = self.model.tokenizer();
        let (prompt, space) = split_joining_space(tokenizer, prompt, candidates)?;
        let spellings = self.model.spell(Tokenizer::prompt, [prompt, space], candidates)?;
        let trie = self.model.trie(&spellings)?;
        let prompt = tokenizer.prompt(prompt)?;
        let new_tokens = prompt.len() - self.sequence.shared(&prompt);
        let scores = trie.log_probabilities(&self.sequence.score(&prompt, &trie)?, None);
        let answer = Answer::best_of(&scores, temperature);
        let token = match answer {
            Answer::Choice { index, .. } => Some(spellings[index][0]),
            _ => None,
        };
        Ok(BareAnswer { answer, token, new_tokens })
    }

    /// Continues `prompt` greedily, until the model stops or has given `max_tokens`.
    pub fn decode(&mut self, prompt: &str, max_tokens: usize) -> Result<BareAnswer> {
        let prompt = self.model.tokenizer().prompt(prompt)?;
        let new_tokens = prompt.len() - self.sequence.shared(&prompt);
        let text = self.model.tokenizer().decode(&self.sequence.decode(&prompt, max_tokens)?)?;
        Ok(BareAnswer { answer: Answer::Text(text), token: None, new_tokens })
    }
}

/// Hands a space that ends the prompt to the candidates, if it is part of one's first token.
///
/// `"Answer: "` with `"Yes"` is the same text as `"Answer:"` with `" Yes"`, and gets the same tokens.
fn split_joining_space<'p>(
    tokenizer: &Tokenizer,
    prompt: &'p str,
    candidates: &[String],
) -> Result<(&'p str, &'static str)> {
    if let Some(rest) = prompt.strip_suffix(' ').filter(|rest| !rest.is_empty()) {
        for candidate in candidates {
            if tokenizer.continuation(Tokenizer::prompt, prompt, candidate)?.is_none() {
                return Ok((rest, " "));
            }
        }
    }
    Ok((prompt, ""))
}
