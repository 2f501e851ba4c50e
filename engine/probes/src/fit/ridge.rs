//! Kernel ridge regression from what was observed of some texts to their classes.
//!
//! Two texts are as alike as the mean cosine of their terms and of some of their states. The fit is
//! in closed form, and so is what it would say of each text had that text been left out.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Sample;
use super::cholesky::InverseRoot;
use super::vectors::{BLOCK, add_scaled, dot, unit, whole_dot};
use crate::features::Features;
use crate::terms::TermIndex;

/// How much of a text is taken for noise.
const PENALTY: f32 = 0.05;
/// Added to every likeness, which gives the fit an intercept. Without one, centred states would
/// give a left-out text's class away.
const INTERCEPT: f32 = 0.1;
/// The share of the mean variance that is added to each dimension's before it is scaled.
const VARIANCE_FLOOR: f32 = 0.1;
/// A unit vector's length in fixed point. Products of two stay within 32 bits.
const UNIT: f32 = 16384.0;

/// One fit.
#[derive(Serialize, Deserialize)]
pub(super) struct Ridge {
    /// Which of an observation's states count.
    states: Range<usize>,
    scalers: Vec<Scaler>,
    /// Each text's scaled states, end to end.
    points: Vec<Vec<i16>>,
    terms: TermIndex,
    root: InverseRoot,
    /// `[class][text]`
    weights: Vec<Vec<f32>>,
}

/// What a fit makes of a text.
#[derive(Clone, Debug)]
pub(super) struct Estimate {
    /// One for each class; about 1 higher for the right one, where that is clear.
    pub scores: Vec<f32>,
    /// The share of the text that no mix of the fitted ones accounts for, from 0 to about 1.
    pub novelty: f32,
}

/// Centres a state, and gives its dimensions about the same spread.
#[derive(Serialize, Deserialize)]
struct Scaler {
    mean: Vec<f32>,
    factors: Vec<f32>,
}

impl Ridge {
    /// Fits `texts`, each with its class, and estimates each from all the others.
    pub(super) fn fit(texts: &[Sample], classes: usize, states: Range<usize>) -> (Self, Vec<Estimate>) {
        let scaler = |state| Scaler::new(&texts.iter().map(|(text, _)| &text.states[state]).collect::<Vec<_>>());
        let scalers: Vec<Scaler> = states.clone().map(scaler).collect();
        let points: Vec<_> = texts.iter().map(|(text, _)| point(&scalers, &text.states[states.clone()])).collect();
        let terms = TermIndex::new(&texts.iter().map(|(text, _)| &text.terms).collect::<Vec<_>>());
        let mut lower = Vec::new();
        for (own, texts) in points.chunks(BLOCK).zip(texts.chunks(BLOCK)) {
            let cosines = texts.iter().map(|(text, _)| terms.cosines(&text.terms)).collect();
            for row in kernel_rows(own, &points[..lower.len() + own.len()], cosines, states.len()) {
                lower.push([&row[..lower.len()], &[1.0 + INTERCEPT + PENALTY]].concat());
            }
        }
        let root = InverseRoot::new(lower, PENALTY);

        let target = |class, text: usize| f32::from(texts[text].1 == class) - 1.0 / classes as f32;
        let targets = |class| (0..texts.len()).map(|text| target(class, text)).collect::<Vec<_>>();
        let weights: Vec<_> = (0..classes).map(|class| root.solve(&targets(class))).collect();
        let left_out = |(text, precision): (usize, f32)| Estimate {
            scores: (0..classes).map(|class| target(class, text) - weights[class][text] / precision).collect(),
            novelty: precision.recip() - PENALTY,
        };
        let estimates = root.diagonal().into_iter().enumerate().map(left_out).collect();
        (Self { states, scalers, points, terms, root, weights }, estimates)
    }

    pub(super) fn estimates(&self, texts: &[&Features]) -> Vec<Estimate> {
        let mut estimates = Vec::new();
        for texts in texts.chunks(BLOCK) {
            let own: Vec<_> =
                texts.iter().map(|text| point(&self.scalers, &text.states[self.states.clone()])).collect();
            let cosines = texts.iter().map(|text| self.terms.cosines(&text.terms)).collect();
            let rows = kernel_rows(&own, &self.points, cosines, self.states.len());
            estimates.extend(rows.iter().zip(self.root.quadratics(&rows)).map(|(row, explained)| Estimate {
                scores: self.weights.iter().map(|weights| dot(weights, row)).collect(),
                novelty: 1.0 + INTERCEPT - explained,
            }));
        }
        estimates
    }
}

/// The states as one vector of length [`UNIT`], in which each weighs the same.
fn point(scalers: &[Scaler], states: &[Vec<f32>]) -> Vec<i16> {
    let length = UNIT / (scalers.len() as f32).sqrt();
    let scaled = scalers.iter().zip(states).flat_map(|(scaler, state)| scaler.apply(state));
    scaled.map(|value| (value * length).round() as i16).collect()
}

/// Turns the cosines of the terms of each of `points` with each of `others` into how alike the two are.
fn kernel_rows(points: &[Vec<i16>], others: &[Vec<i16>], mut cosines: Vec<Vec<f32>>, states: usize) -> Vec<Vec<f32>> {
    for (index, other) in others.iter().enumerate() {
        for (point, row) in points.iter().zip(&mut cosines) {
            let of_states = whole_dot(point, other) as f32 / (UNIT * UNIT) * states as f32;
            row[index] = (of_states + row[index]) / (states + 1) as f32 + INTERCEPT;
        }
    }
    cosines
}

impl Scaler {
    fn new(states: &[&Vec<f32>]) -> Self {
        let (share, width) = ((states.len() as f32).recip(), states[0].len());
        let (mut mean, mut variances) = (vec![0.0; width], vec![0.0; width]);
        states.iter().for_each(|state| add_scaled(&mut mean, share, state));
        for state in states {
            for ((variance, value), mean) in variances.iter_mut().zip(*state).zip(&mean) {
                *variance += share * (value - mean).powi(2);
            }
        }
        let floor = VARIANCE_FLOOR * variances.iter().sum::<f32>() / width as f32 + 1e-12;
        Self { mean, factors: variances.iter().map(|variance| (variance + floor).sqrt().recip()).collect() }
    }

    fn apply(&self, state: &[f32]) -> Vec<f32> {
        let parts = state.iter().zip(&self.mean).zip(&self.factors);
        unit(&parts.map(|((value, mean), factor)| (value - mean) * factor).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terms::Terms;

    #[test]
    fn a_left_out_estimate_is_that_of_a_fit_without_the_text() {
        // Every word is in two texts or one, so leaving one out barely moves the terms' weights.
        let texts = ["red apple", "green apple", "red pear", "fast train", "slow train", "fast bus", "apple bus"];
        let observed = texts.map(|text| Features { terms: Terms::of(&[text.into()]), ..Features::default() });
        let labelled: Vec<_> = observed.iter().zip([0, 0, 0, 1, 1, 1, 1]).collect();
        let (whole, left_out) = Ridge::fit(&labelled, 2, 0..0);
        let without = Ridge::fit(&labelled[1..], 2, 0..0).0.estimates(&[&observed[0]]).remove(0);
        assert!((without.scores[0] - left_out[0].scores[0]).abs() < 0.05, "{without:?} {:?}", left_out[0]);
        assert!((without.novelty - left_out[0].novelty).abs() < 0.05);
        assert!(whole.estimates(&[&observed[0]])[0].novelty < PENALTY && without.novelty > 0.3);
    }
}
