//! Drawing the next token from the likeliest ones.

use serde::{Deserialize, Serialize};

use crate::backend::Scored;
use afsmc_engine_base::math::uniform;
use afsmc_engine_base::{EngineError, Result};

/// The most tokens that a draw considers.
pub(super) const MOST_CANDIDATES: usize = 64;

/// How a conversation generates.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Sampling {
    /// 0 takes the likeliest token.
    pub temperature: f32,
    /// Keeps this many of the likeliest tokens; 64 at the most, and 0 means that many.
    pub top_k: usize,
    /// Keeps the fewest of the likeliest tokens that hold this share of the probability.
    pub top_p: f32,
    /// Drops the tokens that have less than this share of the likeliest one's probability.
    pub min_p: f32,
    /// Shrinks the logit of a recent token by this factor. 1 leaves it alone, and so does 0.
    pub repeat_penalty: f32,
    /// How many of the open thought's or response's last tokens count as recent.
    pub repeat_window: usize,
    /// Taken off a logit for each recent use of its token.
    pub frequency_penalty: f32,
    /// Taken off the logit of a recent token.
    pub presence_penalty: f32,
    /// After so many tokens a thought is closed, at the next end of a sentence.
    pub thinking_budget: usize,
    /// After so many tokens a response ends.
    pub max_tokens: usize,
}

impl Default for Sampling {
    /// Small models reason best when they are cool and may repeat a number.
    fn default() -> Self {
        Self {
            temperature: 0.2,
            top_k: MOST_CANDIDATES,
            top_p: 0.9,
            min_p: 0.05,
            repeat_penalty: 1.05,
            repeat_window: 64,
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            thinking_budget: 256,
            max_tokens: 1024,
        }
    }
}

impl Sampling {
    /// Refuses settings that mean nothing.
    pub fn check(&self) -> Result<()> {
        let limits = [
            ("temperature", self.temperature, 0.0..=100.0),
            ("top-p", self.top_p, 0.0..=1.0),
            ("min-p", self.min_p, 0.0..=1.0),
            ("repeat penalty", self.repeat_penalty, 0.0..=100.0),
            ("frequency penalty", self.frequency_penalty, -100.0..=100.0),
            ("presence penalty", self.presence_penalty, -100.0..=100.0),
        ];
        limits.into_iter().find(|(_, value, range)| !range.contains(value)).map_or(Ok(()), |(name, value, range)| {
            let (low, high) = range.into_inner();
            Err(EngineError::BadRequest(format!("the {name} is {value}, and must be from {low} to {high}")))
        })
    }

    /// Draws one of `scores`, if there are any, to follow `written`.
    pub(super) fn draw(&self, mut scores: Vec<Scored>, written: &[u32], seed: u64) -> Option<u32> {
        let recent = &written[written.len().saturating_sub(self.repeat_window)..];
        for (token, logit) in &mut scores {
            *logit = self.penalised(*logit, recent.iter().filter(|&other| other == token).count());
        }
        scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        let &(likeliest, best) = scores.first()?;
        if self.temperature == 0.0 {
            return Some(likeliest);
        }
        let most = if self.top_k == 0 { MOST_CANDIDATES } else { self.top_k };
        let weights = scores.iter().take(most).map(|(_, logit)| ((logit - best) / self.temperature).exp());
        let weights: Vec<f32> = weights.take_while(|&weight| weight >= self.min_p).collect();
        let running = weights.iter().scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum)
        });
        let running: Vec<f32> = running.collect();
        let share = self.top_p * running.last()?;
        let point = uniform(seed) as f32 * running.iter().find(|&&sum| sum >= share)?;
        Some(scores[running.partition_point(|&sum| sum < point)].0)
    }

    fn penalised(&self, logit: f32, uses: usize) -> f32 {
        if uses == 0 {
            return logit;
        }
        let factor = if self.repeat_penalty > 0.0 { self.repeat_penalty } else { 1.0 };
        let logit = if logit > 0.0 { logit / factor } else { logit * factor };
        logit - self.presence_penalty - self.frequency_penalty * uses as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain() -> Sampling {
        Sampling { temperature: 1.0, top_p: 1.0, min_p: 0.0, repeat_penalty: 1.0, ..Sampling::default() }
    }

    /// How many tenths of the draws each token wins, when their probabilities are 0.6, 0.3 and 0.1.
    fn tenths(sampling: Sampling, written: &[u32]) -> [u32; 3] {
        let scores: Vec<Scored> = (0..).zip([6f32, 3.0, 1.0].map(|weight| weight.ln() + 1.0)).collect();
        let mut wins = [0; 3];
        (0..10_000).for_each(|seed| wins[sampling.draw(scores.clone(), written, seed).unwrap() as usize] += 1);
        wins.map(|count| (count + 500) / 1000)
    }

    #[test]
    fn each_setting_shapes_the_draw() {
        assert_eq!(tenths(plain(), &[0]), [6, 3, 1]);
        assert_eq!(tenths(Sampling { temperature: 0.0, ..plain() }, &[]), [10, 0, 0]);
        assert_eq!(tenths(Sampling { temperature: 0.5, ..plain() }, &[]), [8, 2, 0]);
        assert_eq!(tenths(Sampling { top_k: 1, ..plain() }, &[]), [10, 0, 0]);
        assert_eq!(tenths(Sampling { top_p: 0.0, ..plain() }, &[]), [10, 0, 0]);
        assert_eq!(tenths(Sampling { top_p: 0.8, ..plain() }, &[]), [7, 3, 0]);
        assert_eq!(tenths(Sampling { min_p: 0.2, ..plain() }, &[]), [7, 3, 0]);
    }

    #[test]
    fn penalties_count_only_recent_tokens() {
        let sixth = 6f32.ln();
        assert_eq!(tenths(Sampling { presence_penalty: sixth, ..plain() }, &[0, 0]), [2, 6, 2]);
        assert_eq!(tenths(Sampling { frequency_penalty: sixth / 2.0, ..plain() }, &[0, 0]), [2, 6, 2]);
        assert_eq!(tenths(Sampling { repeat_penalty: sixth + 1.0, ..plain() }, &[0]), [2, 6, 2]);
        assert_eq!(tenths(Sampling { presence_penalty: sixth, repeat_window: 1, ..plain() }, &[0, 7]), [6, 3, 1]);
        assert!(Sampling { top_p: f32::NAN, ..plain() }.check().is_err());
    }
}
