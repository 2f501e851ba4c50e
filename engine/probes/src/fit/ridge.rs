//! Kernel ridge regression. The fit is in closed form, and so is what it would say of any texts had they been left out.

use serde::{Deserialize, Serialize};

use super::cholesky::InverseRoot;
use super::kernel::{Kernel, KernelIndex};
use super::vectors::{BLOCK, add_scaled, dot};
use crate::features::Features;

/// The most texts in one fit, whose time is cubic in them. More are dealt out to several fits
/// whose estimates are averaged, so from here on time and memory grow in proportion.
pub(crate) const GROUP: usize = 2048;

/// A text with what is wanted of each output.
pub(crate) type Target<'a> = (&'a Features, Vec<f32>);

/// One fit.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ridge {
    index: KernelIndex,
    root: InverseRoot,
    /// `[output][text]`
    weights: Vec<Vec<f32>>,
}

/// Fits to parts of the texts, whose estimates are averaged.
#[derive(Serialize, Deserialize)]
pub(crate) struct Bagging(pub Vec<Ridge>);

/// What a fit makes of a text.
#[derive(Clone, Debug)]
pub(crate) struct Estimate {
    /// One for each output.
    pub scores: Vec<f32>,
    /// The share of the text that no mix of the fitted ones accounts for, from 0 to about 1.
    pub novelty: f32,
}

impl Ridge {
    /// There must be some `texts`.
    pub(crate) fn fit(kernel: Kernel, texts: &[&Target]) -> Self {
        let features: Vec<&Features> = texts.iter().map(|(text, _)| *text).collect();
        let (diagonal, penalty) = (kernel.diagonal(), kernel.penalty);
        let (index, mut lower) = (KernelIndex::new(kernel, &features), Vec::new());
        for block in features.chunks(BLOCK) {
            for row in index.rows(block, lower.len() + block.len()) {
                lower.push([&row[..lower.len()], &[diagonal + penalty]].concat());
            }
        }
        let root = InverseRoot::new(lower, penalty);
        let solve = |output: usize| root.solve(&texts.iter().map(|(_, wanted)| wanted[output]).collect::<Vec<_>>());
        Self { weights: (0..texts[0].1.len()).map(solve).collect(), index, root }
    }

    /// Estimates each of the fitted `texts` from all the others.
    pub(crate) fn leave_one_out(&self, texts: &[&Target]) -> Vec<Estimate> {
        let left_out = |(place, precision): (usize, f32)| Estimate {
            scores: texts[place]
                .1
                .iter()
                .zip(&self.weights)
                .map(|(wanted, all)| wanted - all[place] / precision)
                .collect(),
            novelty: precision.recip() - self.index.kernel.penalty,
        };
        self.root.diagonal().into_iter().enumerate().map(left_out).collect()
    }

    /// Estimates the fitted `texts` at these `places` from those at all others.
    pub(crate) fn leave_out(&self, texts: &[&Target], places: &[usize]) -> Vec<Estimate> {
        let block = InverseRoot::new(self.root.inverse_among(places), 1e-4);
        let error = |all: &Vec<f32>| block.solve(&places.iter().map(|&place| all[place]).collect::<Vec<_>>());
        let errors: Vec<_> = self.weights.iter().map(error).collect();
        let left_out = |(nth, variance): (usize, f32)| Estimate {
            scores: texts[places[nth]].1.iter().zip(&errors).map(|(wanted, errors)| wanted - errors[nth]).collect(),
            novelty: variance - self.index.kernel.penalty,
        };
        block.diagonal().into_iter().enumerate().map(left_out).collect()
    }

    /// Novelty takes most of the time, so it is 0 unless all of a text's scores are below `novelty_below`.
    pub(crate) fn estimates(&self, texts: &[&Features], novelty_below: f32) -> Vec<Estimate> {
        let mut estimates = Vec::new();
        for texts in texts.chunks(BLOCK) {
            let (first, rows) = (estimates.len(), self.index.rows(texts, self.index.len()));
            let scores = |row: &Vec<f32>| self.weights.iter().map(|weights| dot(weights, row)).collect();
            estimates.extend(rows.iter().map(|row| Estimate { scores: scores(row), novelty: 0.0 }));
            let is_wanted =
                |(estimate, _): &(&mut Estimate, _)| estimate.scores.iter().all(|&score| score < novelty_below);
            let (wanted, rows): (Vec<_>, Vec<_>) = estimates[first..].iter_mut().zip(rows).filter(is_wanted).unzip();
            for (estimate, explained) in wanted.into_iter().zip(self.root.quadratics(&rows)) {
                estimate.novelty = self.index.kernel.diagonal() - explained;
            }
        }
        estimates
    }
}

impl Bagging {
    /// Every fit has all of `shared`. Also gives a sample of the `examples`, those of the first fit: each one's place,
    /// and its estimate had it been left out.
    pub(crate) fn fit(kernel: &Kernel, examples: &[Target], shared: &[Target]) -> (Self, Vec<(usize, Estimate)>) {
        let groups = examples.len().div_ceil(GROUP).max(1);
        let group = |first| examples.iter().skip(first).step_by(groups).chain(shared).collect::<Vec<_>>();
        let fits: Vec<_> = (0..groups).map(|first| Ridge::fit(kernel.clone(), &group(first))).collect();
        let places = (0..examples.len()).step_by(groups);
        let sample: Vec<_> = places.clone().map(|place| examples[place].0).collect();
        let left_out = means(fits[0].leave_one_out(&group(0)), &fits[1..], &sample, f32::MAX);
        (Self(fits), places.zip(left_out).collect())
    }

    pub(crate) fn estimates(&self, texts: &[&Features], novelty_below: f32) -> Vec<Estimate> {
        means(self.0[0].estimates(texts, novelty_below), &self.0[1..], texts, novelty_below)
    }
}

/// For each of `texts`, the mean of its estimate in `sums` and of those that the `others` make.
fn means(mut sums: Vec<Estimate>, others: &[Ridge], texts: &[&Features], novelty_below: f32) -> Vec<Estimate> {
    for fit in others {
        for (sum, other) in sums.iter_mut().zip(fit.estimates(texts, novelty_below)) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::Scaling;

    #[test]
    fn a_left_out_estimate_is_that_of_a_fit_without_the_text() {
        // Every word is in two texts or one, so leaving one out barely moves the terms' weights.
        let texts = ["red apple", "green apple", "red pear", "fast train", "slow train", "fast bus", "apple bus"];
        let features = texts.map(|text| Features::lexical(&[text.into()]));
        let targets: Vec<Target> =
            features.iter().zip([0.5, 0.5, 0.5, -0.5, -0.5, -0.5, -0.5].map(|one| vec![one])).collect();
        let targets = Vec::from_iter(&targets);
        let whole = Ridge::fit(Kernel::linear(0..0), &targets);
        let left_out = whole.leave_one_out(&targets);
        let without = Ridge::fit(Kernel::linear(0..0), &targets[1..]).estimates(&[&features[0]], f32::MAX).remove(0);
        assert!((without.scores[0] - left_out[0].scores[0]).abs() < 0.05, "{without:?} {:?}", left_out[0]);
        assert!((without.novelty - left_out[0].novelty).abs() < 0.05);
        assert!(whole.estimates(&[&features[0]], f32::MAX)[0].novelty < 0.05 && without.novelty > 0.3);
    }

    #[test]
    fn so_are_the_estimates_of_several_that_are_left_out_together() {
        let point = |nth: u8| Features {
            states: vec![[1.0, 2.3, 3.7].map(|rate| (rate * f32::from(nth)).sin()).into()],
            ..Features::default()
        };
        let features: Vec<_> = (1..10).map(point).collect();
        let targets: Vec<Target> = features.iter().map(|text| (text, vec![text.states[0][0]])).collect();
        let kernel =
            Kernel { states: vec![(0, 1.0)], scaling: Scaling::None, gamma: Some(2.0), terms: 0.0, penalty: 0.1 };
        let targets = Vec::from_iter(&targets);
        let left_out = Ridge::fit(kernel.clone(), &targets).leave_out(&targets, &[0, 1, 2]);
        let without = Ridge::fit(kernel, &targets[3..]).estimates(&Vec::from_iter(&features[..3]), f32::MAX);
        for (one, other) in left_out.iter().zip(without) {
            assert!((one.scores[0] - other.scores[0]).abs() + (one.novelty - other.novelty).abs() < 1e-3);
        }
    }
}
