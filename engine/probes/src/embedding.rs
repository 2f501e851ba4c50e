//! The seam between probes and sentence encoders.

use afsmc_engine_base::Result;

use crate::fit::dot;

/// The share of the last encoder in a kernel over several. The others divide the rest.
const LAST_SHARE: f32 = 0.7;

/// They have nothing in common, so their cosines show what an encoder gives to any two texts.
const UNRELATED: [&str; 6] = [
    "Boil the potatoes for twenty minutes",
    "Who won the match?",
    "the compiler reports a type error",
    "My landlord raised the rent again.",
    "Glaciers carve deep valleys",
    "play the violin softly",
];

/// A sentence encoder. No text has any effect on what it gives for another.
pub trait TextEncoder {
    /// For each text, the mean of its tokens' states, at length 1.
    fn embed(&self, texts: &[&str], layer: Layer) -> Result<Vec<Vec<f32>>>;

    /// The states of each word of each text.
    fn word_states(&self, texts: &[Vec<&str>]) -> Result<Vec<Vec<WordStates>>>;
}

/// The mean state of a word's tokens, the state before them, and the one after.
pub type WordStates = [Vec<f32>; 3];

/// Where an encoder is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layer {
    /// Halfway, where single words still stand out.
    Middle,
    /// At its end, which holds what the whole text means.
    Last,
}

/// The share of each of `count` encoders in a kernel over them all.
pub(crate) fn shares(count: usize) -> Vec<f32> {
    let others = (1..count).map(|_| (1.0 - LAST_SHARE) / (count - 1) as f32);
    others.chain([if count == 1 { 1.0 } else { LAST_SHARE }]).collect()
}

/// The cosine of unrelated texts: near 0 for some encoders, and 0.7 for others.
pub(crate) fn baseline(encoder: &dyn TextEncoder) -> Result<f32> {
    let all = encoder.embed(&UNRELATED, Layer::Last)?;
    let cosines: Vec<f32> = (0..all.len())
        .flat_map(|end| all[..end].iter().map(|other| dot(other, &all[end])).collect::<Vec<_>>())
        .collect();
    Ok((cosines.iter().sum::<f32>() / cosines.len() as f32).clamp(0.0, 0.95))
}
