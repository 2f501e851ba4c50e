//! Turning signals about the classes into probabilities that mean what they say.
//!
//! A class's logit is a weighted sum of a few signals. The weights are those under which left-out
//! examples are likeliest, drawn towards a prior where the examples are few.

use serde::{Deserialize, Serialize};

use super::cholesky::InverseRoot;
use super::vectors::{add_scaled, dot};
use afsmc_engine_base::math::log_sum_exp;

/// By how many standard errors the logits are shrunk. Someone who sets a threshold is better
/// served by too little confidence than by too much.
const CAUTION: f32 = 1.5;
/// The priors alone pin the logits' scale down to about a fifth.
const PRIOR_INFORMATION: f32 = 25.0;
const NEWTON_STEPS: usize = 40;

/// A weight for each signal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calibration {
    weights: Vec<f32>,
}

/// What is expected of a signal's weight before any example is seen.
#[derive(Clone, Copy)]
pub(crate) struct Prior {
    pub mean: f32,
    pub deviation: f32,
}

/// A left-out example.
pub(crate) struct HeldOut {
    /// `[class][signal]`
    pub signals: Vec<Vec<f32>>,
    pub class: usize,
    /// How much it counts.
    pub weight: f32,
}

impl Calibration {
    /// No weight is negative.
    pub(crate) fn fit(cases: &[HeldOut], priors: &[Prior]) -> Self {
        let mut fitted = Self { weights: priors.iter().map(|prior| prior.mean / 2.0).collect() };
        let mut information = 0.0;
        for _ in 0..NEWTON_STEPS {
            let (slope, mut curvature) = fitted.derivatives(cases, priors);
            let diagonal = curvature.iter().zip(&fitted.weights).enumerate();
            information = diagonal.map(|(index, (row, weight))| row[index] * weight * weight).sum();
            // A weight that is held at 0 must not lead the others to count on its moving.
            for index in (0..slope.len()).filter(|&index| fitted.weights[index] == 0.0 && slope[index] > 0.0) {
                curvature[index][index] *= 1e6;
            }
            let step = InverseRoot::new(curvature, 1e-3).solve(&slope);
            if step.iter().zip(priors).all(|(step, prior)| step.abs() < 1e-3 * prior.deviation) {
                break;
            }
            // Short steps cannot overshoot where the likelihood is nearly flat.
            for ((weight, step), prior) in fitted.weights.iter_mut().zip(step).zip(priors) {
                *weight = (*weight - (step / 2.0).clamp(-prior.deviation, prior.deviation)).max(0.0);
            }
        }
        fitted.softened(1.0 + CAUTION / (information + PRIOR_INFORMATION).sqrt())
    }

    /// With its logits divided by `factor`.
    pub(crate) fn softened(mut self, factor: f32) -> Self {
        self.weights.iter_mut().for_each(|weight| *weight /= factor);
        self
    }

    /// Each class's log-probability, from its signals.
    pub(crate) fn apply(&self, signals: &[Vec<f32>]) -> Vec<f64> {
        let logits = signals.iter().map(|signals| f64::from(dot(signals, &self.weights)));
        let total = log_sum_exp(logits.clone());
        logits.map(|logit| logit - total).collect()
    }

    /// The loss's gradient, and its Hessian up to the diagonal.
    fn derivatives(&self, cases: &[HeldOut], priors: &[Prior]) -> (Vec<f32>, Vec<Vec<f32>>) {
        let (mut slope, mut curvature) = (Vec::new(), Vec::new());
        for (index, (prior, weight)) in priors.iter().zip(&self.weights).enumerate() {
            slope.push((weight - prior.mean) / prior.deviation.powi(2));
            curvature.push([vec![0.0; index], vec![prior.deviation.powi(-2)]].concat());
        }
        // By the rule of succession, a run of right answers leaves this chance of a wrong one.
        let doubt = 1.0 / (cases.len() + 2) as f32;
        for case in cases {
            let share = case.weight;
            let chances: Vec<f32> = self.apply(&case.signals).into_iter().map(|log| log.exp() as f32).collect();
            let mut expected = vec![0.0; priors.len()];
            case.signals.iter().zip(&chances).for_each(|(signals, &chance)| add_scaled(&mut expected, chance, signals));
            let mut apart = expected.clone();
            for (class, (signals, chance)) in case.signals.iter().zip(&chances).enumerate() {
                let wanted = if class == case.class { 1.0 - doubt } else { doubt / (chances.len() - 1).max(1) as f32 };
                add_scaled(&mut slope, share * (chance - wanted), signals);
                (0..apart.len()).for_each(|signal| apart[signal] = signals[signal] - expected[signal]);
                curvature.iter_mut().zip(&apart).for_each(|(row, far)| add_scaled(row, share * chance * far, &apart));
            }
        }
        (slope, curvature)
    }
}

/// Weighs the cases so that they average 1, and every class counts the same however many it has.
pub(crate) fn balanced(mut cases: Vec<HeldOut>) -> Vec<HeldOut> {
    let mut counts = vec![0usize; cases.first().map_or(0, |case| case.signals.len())];
    cases.iter().for_each(|case| counts[case.class] += 1);
    let each = cases.len() as f32 / counts.iter().filter(|&&count| count > 0).count() as f32;
    cases.iter_mut().for_each(|case| case.weight = each / counts[case.class] as f32);
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The confidence given to a signal that pointed to the right class in `right` of `count` cases.
    fn confidence(right: usize, count: usize) -> f64 {
        let pointing = |class| (0..2).map(|other| vec![f32::from(other == class)]).collect::<Vec<_>>();
        let case = |index: usize| HeldOut {
            signals: pointing((index + usize::from(index >= right)) % 2),
            class: index % 2,
            weight: 1.0,
        };
        let cases: Vec<_> = (0..count).map(case).collect();
        Calibration::fit(&cases, &[Prior { mean: 3.0, deviation: 3.0 }]).apply(&pointing(0))[0].exp()
    }

    #[test]
    fn confidence_is_a_little_below_the_share_that_was_right() {
        assert!((0.66..0.70).contains(&confidence(1400, 2000)));
        assert!((0.87..0.90).contains(&confidence(1800, 2000)));
    }

    #[test]
    fn a_few_right_answers_do_not_make_it_certain() {
        assert!(confidence(4, 4) < 0.85 && confidence(400, 400) > 0.98);
    }

    #[test]
    fn a_clue_that_misleads_is_ignored() {
        assert_eq!(confidence(20, 200), 0.5);
    }
}
