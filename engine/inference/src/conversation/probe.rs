//! Probes on top of a conversation. Each is a user's turn after all that was said, and leaves no trace.

use afsmc_engine_base::Result;

use super::{Conversation, Phase};
use crate::chat::TurnTemplate;
use crate::sequence::Sequence;
use crate::tokenizer::Tokenizer;

impl Conversation {
    /// What goes around a probe's words, and the cache to run them on.
    pub fn probe(&mut self) -> Result<(TurnTemplate, &mut Sequence)> {
        Ok((self.probe_frame()?, &mut self.ring.probes))
    }

    /// The log-probability that the reply to `prompt` would begin with each of `candidates`. All of them stay text.
    pub fn score(&mut self, prompt: &str, candidates: &[String]) -> Result<Vec<f64>> {
        let trie = self.model.trie(&self.model.spell(Tokenizer::text, ["\n", ""], candidates)?)?;
        let prompt = self.probe_frame()?.wrap(&self.model.tokenizer, prompt, "")?;
        Ok(trie.log_probabilities(&self.ring.probes.score(&prompt, &trie)?, None))
    }

    /// The first line of the likeliest reply to `prompt`, up to `max_tokens`.
    pub fn write(&mut self, prompt: &str, max_tokens: usize) -> Result<String> {
        let tokenizer = &self.model.tokenizer;
        let prompt = self.probe_frame()?.wrap(tokenizer, prompt, "")?;
        let has_line = |reply: &[u32]| tokenizer.decode(reply).is_ok_and(|text| text.trim_start().contains('\n'));
        let reply = tokenizer.reply(&self.ring.probes.decode_until(&[&prompt], max_tokens, has_line)?.concat())?;
        Ok(reply.lines().next().unwrap_or_default().trim_end().into())
    }

    /// A user's turn, behind what the ring lacks and what would end the open turn.
    fn probe_frame(&self) -> Result<TurnTemplate> {
        let ahead = [&self.state.waiting, self.way_to_next_turn()].concat();
        self.framing.question(self.state.phase == Phase::Fresh).following(ahead, &self.model.tokenizer)
    }
}
