//! Probes on top of a conversation. Each is a user's turn after all that was said, and leaves no trace.

use super::{Conversation, Phase};
use crate::answer::Answer;
use crate::bare::spell;
use crate::chat::Frame;
use crate::error::Result;
use crate::question::Prepared;
use crate::tokenizer::Tokenizer;

impl Conversation {
    /// Asks a prepared question, as [`Model::ask`](crate::Model::ask) does.
    pub fn ask(&mut self, question: &Prepared, args: &[String], seed: u64) -> Result<Answer> {
        let wording = question.wording.within(self.probe_frame()?)?;
        // The examples were seen with no conversation, so after one even an example can look unlike them.
        let is_unlike_alone =
            || Ok(matches!(self.model.ask(question, args, seed)?, Answer::Choice { unlike: true, .. }));
        self.model.ask_on(question, (&wording, &mut self.ring.probes), args, seed, is_unlike_alone)
    }

    /// Which of `candidates` would begin the reply to `prompt`. All of them stay text.
    pub fn choose(&mut self, prompt: &str, candidates: &[String]) -> Result<Answer> {
        let tokenizer = &self.model.tokenizer;
        let trie =
            self.model.trie(&spell(candidates, |candidate| tokenizer.after(Tokenizer::text, "\n", candidate))?)?;
        let prompt = self.probe_frame()?.wrap(tokenizer, prompt, "")?;
        let scores = trie.log_probabilities(&self.ring.probes.score(&prompt, &trie)?, None);
        Ok(Answer::choose(&scores, &Vec::from_iter(0..scores.len()), 1.0, None))
    }

    /// The first line of the likeliest reply to `prompt`, up to `max_tokens`.
    pub fn write(&mut self, prompt: &str, max_tokens: usize) -> Result<String> {
        let tokenizer = &self.model.tokenizer;
        let prompt = self.probe_frame()?.wrap(tokenizer, prompt, "")?;
        let has_line = |reply: &[u32]| tokenizer.decode(reply).is_ok_and(|text| text.trim_start().contains('\n'));
        let reply = tokenizer.reply(&self.ring.probes.decode_until(&prompt, max_tokens, has_line)?)?;
        Ok(reply.lines().next().unwrap_or_default().trim_end().into())
    }

    /// A user's turn, behind what the ring lacks and what would end the open turn.
    fn probe_frame(&self) -> Result<Frame> {
        let ahead = [&self.state.waiting, self.way_to_next_turn()].concat();
        self.framing.question(self.state.phase == Phase::Fresh).following(ahead, &self.model.tokenizer)
    }
}
