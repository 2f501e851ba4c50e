//! A thought or a response as it grows, turned into text a whole character at a time.

use serde::{Deserialize, Serialize};

use crate::tokenizer::Tokenizer;
use afsmc_engine_base::Result;

/// Some tokenizers drop the space that begins a text, so later tokens are decoded behind this.
const CONTEXT: &str = "a";

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Passage {
    pub tokens: Vec<u32>,
    pub text: String,
    /// How many of the last tokens end inside a character, and how many of their bytes are in `text`.
    unfinished: (usize, usize),
}

impl Passage {
    /// Adds a token, and gives the characters that it completes.
    pub(super) fn push(&mut self, token: u32, tokenizer: &Tokenizer) -> Result<&str> {
        self.tokens.push(token);
        let (count, sent) = self.unfinished;
        let first = (self.tokens.len() - 1).saturating_sub(count);
        let context = if first == 0 { Vec::new() } else { tokenizer.text(CONTEXT)? };
        let decoded = tokenizer.decode(&[&context, &self.tokens[first..]].concat())?;
        let decoded = decoded.get(tokenizer.decode(&context)?.len()..).unwrap_or_default();
        let whole = decoded.trim_end_matches(char::REPLACEMENT_CHARACTER);
        let is_whole = whole.len() == decoded.len();
        self.unfinished = if is_whole { (0, 0) } else { (self.tokens.len() - first, whole.len().max(sent)) };
        let start = self.text.len();
        self.text += whole.get(sent..).unwrap_or_default();
        Ok(&self.text[start..])
    }
}
