//! What a probe gives back, and how scores become a choice.

use serde::{Deserialize, Serialize};

use afsmc_engine_base::math::uniform;
use afsmc_engine_base::{EngineError, Result};

/// The model's reply to a question.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// One of the choices.
    Choice {
        /// The winner's place among the choices as they were given.
        index: usize,
        /// The winner's probability.
        confidence: f64,
        /// The entropy of `probabilities`, in nats.
        entropy: f64,
        /// One for each choice, as they were given. What they lack of 1 is for "none of these".
        probabilities: Vec<f64>,
        /// The text is unlike the examples of every choice.
        unlike: bool,
        /// How the choice was read.
        reading: Reading,
    },
    /// A generated text.
    Text(String),
    /// What the text holds.
    Value {
        /// The likeliest value, however unsure. `None` if it is likelier that the text holds none of the right type.
        value: Option<Value>,
        /// The probability that all of it is right.
        confidence: f64,
        /// How it was found.
        reading: Reading,
    },
}

/// What a question can find in a text.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// The places of all the labels that apply, ascending.
    Labels(Vec<usize>),
    /// A whole number.
    Int(i64),
    /// Any number.
    Float(f64),
    /// A piece of the text.
    Span(String),
}

/// A way to read a choice from a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// The probabilities of the choices' own words.
    Words,
    /// A head on the tokens' embeddings. No layer runs.
    Embedding,
    /// A head on the states after 3/8 of the layers.
    Shallow,
    /// A head on states up to the last layer, blended with the words.
    Deep,
    /// A server's probabilities of the words.
    Server,
    /// Those, calibrated on examples.
    Calibrated,
    /// A head on one sentence encoder.
    Encoder,
    /// A head on several.
    Ensemble,
    /// The form of the text alone. No model runs.
    Pattern,
}

impl Reading {
    /// Its name in records.
    pub fn name(self) -> &'static str {
        match self {
            Self::Words => "words",
            Self::Embedding => "embedding",
            Self::Shallow => "shallow",
            Self::Deep => "deep",
            Self::Server => "server",
            Self::Calibrated => "calibrated",
            Self::Encoder => "encoder",
            Self::Ensemble => "ensemble",
            Self::Pattern => "pattern",
        }
    }
}

impl Answer {
    /// The best of `scores`, one for each candidate as given.
    pub fn best_of(scores: &[f64], temperature: f64) -> Self {
        Self::choose(scores, &Vec::from_iter(0..scores.len()), temperature, None)
    }

    /// Takes the best score, or with a seed draws one. `scores[k]` belongs to choice `order[k]`;
    /// sums, ties and draws go by `k`, so how the choices were given does not matter.
    ///
    /// A score beyond `order` is for "none of these". If that wins, the best choice is marked unlike.
    pub(crate) fn choose(scores: &[f64], order: &[usize], temperature: f64, seed: Option<u64>) -> Self {
        let top = scores.iter().copied().fold(f64::MIN, f64::max);
        let weight = |&score: &f64| {
            if score == top { 1.0 } else { ((score - top) / temperature.abs()).exp() }
        };
        let total: f64 = scores.iter().map(weight).sum();
        let shares: Vec<f64> = scores.iter().map(|score| weight(score) / total).collect();
        let drawn = seed.and_then(|seed| {
            let mut left = uniform(seed);
            shares.iter().position(|share| {
                left -= share;
                left < 0.0
            })
        });
        let best = |count: usize| (0..count).fold(0, |best, k| if scores[k] > scores[best] { k } else { best });
        let winner = drawn.unwrap_or_else(|| best(scores.len()));
        let unlike = winner == order.len();
        let winner = if unlike { best(order.len()) } else { winner };
        let mut probabilities = vec![0.0; order.len()];
        for (&index, &share) in order.iter().zip(&shares) {
            probabilities[index] = share;
        }
        let entropy: f64 = shares.iter().filter(|&&p| p > 0.0).map(|p| p * p.ln()).sum();
        let (index, confidence) = (order[winner], shares[winner]);
        Self::Choice { index, confidence, entropy: entropy.abs(), probabilities, unlike, reading: Reading::Words }
    }

    /// The same choice, as given by another reading, which may have found the text unlike its examples.
    pub fn read_by(mut self, other: Reading, is_unlike: bool) -> Self {
        if let Self::Choice { reading, unlike, .. } = &mut self {
            (*reading, *unlike) = (other, *unlike || is_unlike);
        }
        self
    }
}

/// Refuses a temperature that means nothing.
pub fn check_temperature(temperature: f64) -> Result<()> {
    if temperature.is_finite() && temperature >= 0.0 {
        return Ok(());
    }
    Err(EngineError::BadRequest(format!("the temperature is {temperature}, and must be 0 or more")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(temperature: f64, seed: Option<u64>) -> (usize, f64, f64) {
        match Answer::choose(&[0.0, 3f64.ln()], &[1, 0], temperature, seed) {
            Answer::Choice { index, confidence, entropy, .. } => (index, confidence, entropy),
            _ => unreachable!(),
        }
    }

    #[test]
    fn temperature_sharpens_the_softmax() {
        let (index, confidence, entropy) = choose(1.0, None);
        assert_eq!(index, 0);
        assert!((confidence - 0.75).abs() < 1e-12 && (entropy - 0.562_335).abs() < 1e-6);
        assert!((choose(0.5, None).1 - 0.9).abs() < 1e-12);
        assert_eq!(choose(0.0, Some(1)), (0, 1.0, 0.0));
    }

    #[test]
    fn consecutive_seeds_draw_in_proportion() {
        let wins = (0..4000).filter(|&seed| choose(1.0, Some(seed)).0 == 0).count();
        assert!((2900..3100).contains(&wins), "{wins}");
    }
}
