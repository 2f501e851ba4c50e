//! A classifier on one set of states, with calibrated confidence and a sense of the unfamiliar.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::calibration::{Calibration, HeldOut, Prior};
use super::ridge::{Estimate, Ridge};
use super::vectors::add_scaled;
use super::{Sample, TrainingSet};
use crate::features::Features;

/// The most examples in one fit, whose time is cubic in them. More are dealt out to several fits
/// whose estimates are averaged, so from here on time and memory grow in proportion.
const GROUP: usize = 2048;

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
    fits: Vec<Ridge>,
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
        let groups = training.examples.len().div_ceil(GROUP);
        let group = |first| training.examples.iter().skip(first).step_by(groups);
        let fit = |first| {
            let texts: Vec<_> = group(first).chain(&training.meanings).copied().collect();
            Ridge::fit(&texts, training.classes, states.clone())
        };
        let (first, left_out) = fit(0);
        let fits: Vec<Ridge> = [first].into_iter().chain((1..groups).map(|first| fit(first).0)).collect();
        let texts: Vec<_> = group(0).map(|&(text, _)| text).collect();
        let sample: Vec<_> = group(0).copied().zip(means(left_out, &fits[1..], &texts)).collect();

        let mut counts = vec![1.0f32; training.classes];
        training.examples.iter().for_each(|&(_, class)| counts[class] += 1.0 / groups as f32);
        let rarities: Vec<f32> = counts.iter().map(|count| -count.ln()).collect();
        let case = |&((text, class), ref estimate): &((_, _), _)| HeldOut {
            signals: signals(estimate, reads_words.then_some(text), &rarities),
            class,
        };
        let calibration = Calibration::fit(&sample.iter().map(case).collect::<Vec<_>>(), &PRIORS);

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
        self.prediction(text, &means(self.fits[0].estimates(&[text]), &self.fits[1..], &[text])[0])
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

/// For each of `texts`, the mean of its estimate in `sums` and of those that the `others` make.
fn means(mut sums: Vec<Estimate>, others: &[Ridge], texts: &[&Features]) -> Vec<Estimate> {
    for fit in others {
        for (sum, other) in sums.iter_mut().zip(fit.estimates(texts)) {
            add_scaled(&mut sum.scores, 1.0, &other.scores);
            sum.novelty += other.novelty;
        }
    }
    let count = (1 + others.len()) as f32;
    let mean = |sum: Estimate| Estimate {
        scores: sum.scores.iter().map(|score| score / count).collect(),
        novelty: sum.novelty / count,
    };
    sums.into_iter().map(mean).collect()
}
