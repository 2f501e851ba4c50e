//! Generating a burst of tokens, up to a resting point.

use std::ops::ControlFlow;

use super::resting::Segment;
use super::sampling::MOST_CANDIDATES;
use super::{Conversation, Phase};
use afsmc_engine_base::Result;

/// How far a thought may run over its budget to end its sentence.
const GRACE: usize = 32;
/// No setting lets a thought or a response grow beyond this.
const MOST_TOKENS: usize = 1 << 16;

/// A token that has just been generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// Its id.
    pub token: u32,
    /// How many tokens came before it in the conversation.
    pub clock: u64,
    /// Whether it belongs to a thought.
    pub thinking: bool,
    /// The characters that it completes: none, if it holds only a part of one.
    pub text: &'a str,
}

/// What one call of [`Conversation::generate`] gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Burst {
    /// Why it stopped.
    pub stop: Stop,
    /// How many tokens it gave.
    pub tokens: usize,
    /// At a pause, what it added to the open thought or response. Otherwise the whole response.
    pub text: String,
}

/// Why a burst stopped. Only after a pause is the turn still open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The model ended its turn, or none was open.
    EndOfTurn,
    /// The response has [`Sampling::max_tokens`](super::Sampling::max_tokens).
    MaxTokens,
    /// The listener asked for it.
    Aborted,
    /// The text has come to a rest.
    Paused,
}

impl Conversation {
    /// Goes on with the open turn. `listen` hears of each token, and may abort.
    pub fn generate(&mut self, listen: &mut dyn FnMut(Piece) -> ControlFlow<()>) -> Result<Burst> {
        self.sampling.check()?;
        let mut tokens = 0;
        let mut start = (self.state.passage.tokens.len(), self.state.passage.text.len());
        let stop = loop {
            if !self.is_open() {
                break Stop::EndOfTurn;
            }
            let thinking = self.is_thinking();
            let next = if self.has_thought_enough() { None } else { self.next_token()? };
            let Some((token, lead)) = next else {
                if !thinking {
                    break Stop::EndOfTurn;
                }
                self.close_thought();
                start = (0, 0);
                continue;
            };
            let (clock, passage) = (self.ring.clock as u64, &mut self.state.passage);
            tokens += 1;
            self.state.waiting.push(token);
            if listen(Piece { token, clock, thinking, text: passage.push(token, &self.model.tokenizer)? }).is_break() {
                break Stop::Aborted;
            }
            if !thinking && passage.tokens.len() >= self.sampling.max_tokens.min(MOST_TOKENS) {
                break Stop::MaxTokens;
            }
            let segment =
                Segment { text: &passage.text[start.1..], tokens: passage.tokens.len() - start.0, thinking, lead };
            if segment.is_at_rest() {
                return Ok(Burst { stop: Stop::Paused, tokens, text: segment.text.into() });
            }
        };
        let text = if self.state.phase == Phase::Response { self.state.passage.text.clone() } else { String::new() };
        self.end_turn();
        Ok(Burst { stop, tokens, text })
    }

    fn has_thought_enough(&self) -> bool {
        let (passage, budget) = (&self.state.passage, self.sampling.thinking_budget.min(MOST_TOKENS));
        let Some(excess) = passage.tokens.len().checked_sub(budget).filter(|_| self.is_thinking()) else {
            return false;
        };
        budget == 0 || excess >= GRACE || passage.text.ends_with(['\n', '.', '!', '?', ':'])
    }

    /// Draws a token, and says how far the likeliest led. Gives nothing if the model ends the passage.
    fn next_token(&mut self) -> Result<Option<(u32, f32)>> {
        let waiting = self.take_waiting();
        let mut scores = self.ring.likeliest(&waiting, MOST_CANDIDATES)?;
        let (stops, written) = (&self.model.weights.config().stops, &self.state.passage.tokens);
        let marker = self.framing.thought_marker.filter(|_| self.is_thinking());
        let ends = |token| stops.contains(&token) || marker == Some(token);
        // No other control token may be written, or the turns would no longer be what the state says.
        let may_end = marker.is_some() || !written.is_empty();
        scores.retain(|&(token, _)| if ends(token) { may_end } else { !self.model.tokenizer.is_control(token) });
        let lead = if let [(_, best), (_, second), ..] = scores[..] { best - second } else { f32::INFINITY };
        self.state.draws = self.state.draws.wrapping_add(1);
        Ok(self
            .sampling
            .draw(scores, written, self.state.draws)
            .filter(|&token| !ends(token))
            .map(|token| (token, lead)))
    }
}
