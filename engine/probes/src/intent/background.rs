//! Negative examples for every fit: what people write around a request, and which asks for nothing.
//!
//! Without them, "my account number is 123" scores as whichever choice speaks most of accounts, and so as a second request.

use afsmc_engine_base::Result;

use super::head::OpenSetHead;
use super::vectors::Vectors;
use crate::embedding::TextEncoder;
use crate::features::Features;

/// They are model-written.
const SENTENCES: &str = include_str!("background.txt");
/// A class is about such things, as one for complaints is, if a sentence gets this share of an example's usual score.
const CLAIMED: f32 = 0.85;

/// The features of the sentences that are no class's business. `plain` has been fitted on none of them.
pub(super) fn background(encoders: &[&dyn TextEncoder], plain: &OpenSetHead) -> Result<Vec<Features>> {
    let texts: Vec<[String; 1]> = SENTENCES.lines().map(|line| [line.into()]).collect();
    let all = Vectors::new(encoders).features(&Vec::from_iter(texts.iter().map(|text| &text[..])), encoders.len())?;
    let scored = plain.score(&Vec::from_iter(&all));
    let is_claimed =
        |class| scored.iter().any(|other| other.winner == class && other.top_score() >= CLAIMED * plain.usual_score);
    Ok(all.into_iter().zip(&scored).filter(|(_, own)| !is_claimed(own.winner)).map(|(text, _)| text).collect())
}
