//! A classifier on one set of states, with calibrated confidence and a sense of the unfamiliar.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::calibration::{Calibration, HeldOut, Prior, balanced};
use super::kernel::Kernel;
use super::ridge::{Bagging, Estimate};
use super::{Sample, TrainingSet};
use crate::features::Features;

/// A text is unlike the examples if it is more novel than this share of them, each left out.
const USUAL: f32 = 0.96;
/// A text is familiar if it is no more novel than this share of them.
const FAMILIAR: f32 = 0.9;
/// A left-out text still had its part in centring the states, which makes it look more novel than a
/// new one would: by about this much over the number of texts, up to a limit.
const EXCESS: f32 = 0.8;
const MOST_EXCESS: f32 = 0.09;

/// For the three signals: the fit's score, the log-probability of the choice's own word, and the
/// rarity of the class among the examples, which makes up for a fit's leaning to common ones.
const PRIORS: [Prior; 3] =
    [Prior { mean: 5.0, deviation: 3.0 }, Prior { mean: 0.3, deviation: 0.22 }, Prior { mean: 0.5, deviation: 0.5 }];

/// Below this log-probability, the words' reading says nothing more.
const LEAST_WORDS: f32 = -12.0;

/// A fitted classifier.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    fits: Bagging,
    /// Less the logarithm of each class's count.
    rarities: Vec<f32>,
    reads_words: bool,
    calibration: Calibration,
    /// The novelty at [`USUAL`] and at [`FAMILIAR`].
    limits: [f32; 2],
}

/// What a head makes of a text.
pub struct Prediction {
    /// One for each class.
    pub log_probabilities: Vec<f64>,
    /// Whether the text is unlike the examples.
    pub is_unlike: bool,
    pub(super) is_familiar: bool,
}

impl Head {
    /// Fits a head on a range of the states. Also gives its predictions on a sample of the examples,
    /// each left out of the fit; the sample is the same for any head on the training.
    pub(super) fn fit<'a>(
        training: &TrainingSet<'a>,
        states: Range<usize>,
        reads_words: bool,
    ) -> (Self, Vec<(Sample<'a>, Prediction)>) {
        let target = |&(text, class): &Sample<'a>| {
            (
                text,
                (0..training.classes).map(|other| f32::from(other == class) - 1.0 / training.classes as f32).collect(),
            )
        };
        let [examples, meanings] =
            [&training.examples, &training.meanings].map(|texts| texts.iter().map(target).collect::<Vec<_>>());
        let (fits, sample) = Bagging::fit(&Kernel::linear(states.clone()), &examples, &meanings);
        let sample: Vec<_> = sample.into_iter().map(|(place, estimate)| (training.examples[place], estimate)).collect();

        let mut counts = vec![1.0f32; training.classes];
        training.examples.iter().for_each(|&(_, class)| counts[class] += 1.0 / fits.0.len() as f32);
        let rarities: Vec<f32> = counts.iter().map(|count| -count.ln()).collect();
        let case = |&((text, class), ref estimate): &((_, _), _)| HeldOut {
            signals: signals(estimate, reads_words.then_some(text), &rarities),
            class,
            weight: 1.0,
        };
        let calibration = Calibration::fit(&balanced(sample.iter().map(case).collect()), &PRIORS);

        let of_choices = sample.iter().filter(|((_, class), _)| *class < training.choices);
        let mut novelties: Vec<f32> = of_choices.map(|(_, estimate)| estimate.novelty).collect();
        novelties.sort_by(f32::total_cmp);
        let quantile = |share: f32| novelties.get((share * novelties.len() as f32 - 1.0) as usize);
        let texts = (sample.len() + training.meanings.len()) as f32;
        let excess = if states.is_empty() { 0.0 } else { MOST_EXCESS.min(EXCESS / texts) };
        let limits = [USUAL, FAMILIAR].map(|share| quantile(share).map_or(f32::MAX, |novelty| novelty - excess));

        let head = Self { fits, rarities, reads_words, calibration, limits };
        let predictions =
            sample.iter().map(|(example, estimate)| (*example, head.prediction(example.0, estimate))).collect();
        (head, predictions)
    }

    pub(super) fn predict(&self, text: &Features) -> Prediction {
        self.prediction(text, &self.fits.estimates(&[text], f32::MAX)[0])
    }

    fn prediction(&self, text: &Features, estimate: &Estimate) -> Prediction {
        let signals = signals(estimate, self.reads_words.then_some(text), &self.rarities);
        Prediction {
            log_probabilities: self.calibration.apply(&signals),
            is_unlike: estimate.novelty > self.limits[0],
            is_familiar: estimate.novelty <= self.limits[1],
        }
    }
}

impl Prediction {
    /// The likeliest class, and its probability.
    pub(super) fn best(&self) -> (usize, f64) {
        let best = self.log_probabilities.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1));
        best.map_or((0, 0.0), |(class, log)| (class, log.exp()))
    }
}

fn signals(estimate: &Estimate, text: Option<&Features>, rarities: &[f32]) -> Vec<Vec<f32>> {
    let words = text.map_or(&[][..], |text| &text.words);
    // "None of these" has no word, and gets an even share.
    let even = -(words.len().max(1) as f32).ln();
    let word = |class| words.get(class).map_or(even, |&log: &f64| LEAST_WORDS.max(log as f32));
    estimate.scores.iter().enumerate().map(|(class, &score)| vec![score, word(class), rarities[class]]).collect()
}
