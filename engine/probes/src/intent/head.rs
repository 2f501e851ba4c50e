//! A classifier on encoders' states that allows for requests which no example stands for.
//!
//! What such a request looks like is learned from the examples: each is estimated with its whole class left out.

use serde::{Deserialize, Serialize};

use crate::features::Features;
use crate::fit::{Bagging, Calibration, Estimate, HeldOut, Kernel, Prior, Target, balanced};

/// For a class: its score, and its rarity among the examples. For an unlisted request: 1.
const PRIORS: [Prior; 3] =
    [Prior { mean: 8.0, deviation: 4.0 }, Prior { mean: 0.3, deviation: 0.3 }, Prior { mean: 2.0, deviation: 3.0 }];
/// How many unlisted requests close to the listed ones are expected for each of those: with a few broad choices, and
/// with [`MANY_CHOICES`] or more, which leave more neighbours unlisted.
const UNLISTED: [f32; 2] = [0.02, 0.25];
const MANY_CHOICES: f32 = 20.0;
/// With that many, new texts are confused more often than left-out examples, and the logits are shrunk by this share.
const SOFTENING: f32 = 0.1;
/// A text is unlike the examples if it has less support than this share of them, each left out.
const UNLIKE: f32 = 0.025;
/// But never if a class has this score, however alike the examples are to each other.
const CLEAR_SCORE: f32 = 0.5;

#[derive(Serialize, Deserialize)]
pub(super) struct OpenSetHead {
    fits: Bagging,
    rarities: Vec<f32>,
    calibration: Calibration,
    least_support: f32,
    /// The share of the examples that it gets right when each is left out.
    pub accuracy: f64,
    /// The median score that they then get for their own class.
    pub usual_score: f32,
}

/// What a head makes of a text.
#[derive(Clone, Debug)]
pub(super) struct Scored {
    /// For each class, about 1 if the text is of it and 0 if not.
    pub scores: Vec<f32>,
    /// The chance of an unlisted request is spread evenly over them.
    pub probabilities: Vec<f64>,
    pub winner: usize,
    pub is_unlike: bool,
    /// The score that it has for being [background](super::background).
    pub background: f32,
}

impl OpenSetHead {
    /// Each text comes with its class, or with `classes` if it is background. Nothing is judged by the `others`.
    pub(super) fn fit(kernel: &Kernel, [examples, others]: [&[(&Features, usize)]; 2], classes: usize) -> Self {
        let one_hot = |class| (0..=classes).map(|other| f32::from(other == class)).collect();
        let [targets, shared] = [examples, others]
            .map(|texts| texts.iter().map(|&(text, class)| (text, one_hot(class))).collect::<Vec<Target>>());
        let (fits, sample) = Bagging::fit(kernel, &targets, &shared);
        let mut counts = vec![1.0f32; classes];
        examples.iter().for_each(|&(_, class)| counts[class] += 1.0);
        let usual = counts.iter().sum::<f32>() / classes as f32;
        let rarities: Vec<f32> = counts.iter().map(|count| (usual / count).ln()).collect();

        let case = |estimate, class, weight| HeldOut { signals: signals(estimate, &rarities), class, weight };
        let mut cases =
            balanced(sample.iter().map(|(place, estimate)| case(estimate, examples[*place].1, 1.0)).collect());
        let fitted: Vec<&Target> = sample.iter().map(|&(place, _)| &targets[place]).chain(&shared).collect();
        let fineness = (classes as f32 / MANY_CHOICES).powi(2).min(1.0);
        let unlisted = (UNLISTED[1] * fineness).max(UNLISTED[0]);
        for class in 0..classes {
            let places: Vec<usize> = (0..fitted.len()).filter(|&place| fitted[place].1[class] > 0.0).collect();
            for (&place, estimate) in
                places.iter().zip(fits.0[0].leave_out(&fitted, &places)).filter(|(place, _)| **place < sample.len())
            {
                let weight = unlisted * cases[place].weight;
                cases.push(HeldOut { signals: signals(&estimate, &rarities), class: classes, weight });
            }
        }
        let mut supports: Vec<f32> = sample.iter().map(|(_, estimate)| support(estimate)).collect();
        supports.sort_by(f32::total_cmp);
        let least_support = supports[(UNLIKE * supports.len() as f32) as usize];
        let mut own: Vec<f32> = sample.iter().map(|(place, estimate)| estimate.scores[examples[*place].1]).collect();
        own.sort_by(f32::total_cmp);
        let right =
            sample.iter().filter(|(place, estimate)| best(&estimate.scores[..classes]) == examples[*place].1).count();
        let (calibration, accuracy) = (
            Calibration::fit(&cases, &PRIORS).softened(1.0 + SOFTENING * fineness),
            right as f64 / sample.len() as f64,
        );
        tracing::debug!(accuracy, least_support, ?calibration, "fitted a head");
        Self { fits, rarities, calibration, least_support, accuracy, usual_score: own[own.len() / 2] }
    }

    pub(super) fn score(&self, texts: &[&Features]) -> Vec<Scored> {
        let scored = |estimate: Estimate| {
            let mut logs = self.calibration.apply(&signals(&estimate, &self.rarities));
            let spread = logs.pop().unwrap_or(f64::MIN).exp() / logs.len() as f64;
            let (is_unsupported, mut scores) = (support(&estimate) < self.least_support, estimate.scores);
            let background = scores.pop().unwrap_or_default();
            let is_unlike =
                (is_unsupported || background >= CLEAR_SCORE) && scores.iter().all(|&score| score < CLEAR_SCORE);
            let probabilities = logs.iter().map(|log| log.exp() + spread).collect();
            Scored { winner: best(&logs), scores, probabilities, is_unlike, background }
        };
        self.fits.estimates(texts, CLEAR_SCORE).into_iter().map(scored).collect()
    }
}

impl Scored {
    pub(super) fn confidence(&self) -> f64 {
        self.probabilities[self.winner]
    }

    pub(super) fn top_score(&self) -> f32 {
        self.scores[self.winner]
    }
}

fn signals(estimate: &Estimate, rarities: &[f32]) -> Vec<Vec<f32>> {
    let classes = estimate.scores.iter().zip(rarities).map(|(&score, &rarity)| vec![score, rarity, 0.0]);
    classes.chain([vec![0.0, 0.0, 1.0]]).collect()
}

/// How well the examples bear a text out. Of the measures that were tried, it tells strays from the rest best.
fn support(estimate: &Estimate) -> f32 {
    let scores = &estimate.scores[..estimate.scores.len() - 1];
    scores[best(scores)] - estimate.novelty
}

fn best<T: PartialOrd>(values: &[T]) -> usize {
    (0..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}
