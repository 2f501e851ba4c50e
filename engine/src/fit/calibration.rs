//! Turning clues about the classes into probabilities that mean what they say.
//!
//! A class's logit is a weighted sum of a few clues. The weights are those under which left-out
//! examples are likeliest, drawn towards a belief where the examples are few.

use serde::{Deserialize, Serialize};

use super::cholesky::InverseRoot;
use super::vectors::{add_scaled, dot};
use crate::trie::log_sum_exp;

/// By how many standard errors the logits are shrunk. Someone who sets a threshold is better
/// served by too little confidence than by too much.
const CAUTION: f32 = 1.5;
/// The beliefs alone pin the logits' scale down to about a fifth.
const BELIEVED_INFORMATION: f32 = 25.0;
const NEWTON_STEPS: usize = 40;

/// A weight for each clue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calibration {
    weights: Vec<f32>,
}

/// What is expected of a clue's weight before any example is seen.
#[derive(Clone, Copy)]
pub(crate) struct Belief {
    pub mean: f32,
    pub deviation: f32,
}

/// A left-out example.
pub(crate) struct Case {
    /// `[class][clue]`
    pub clues: Vec<Vec<f32>>,
    pub class: usize,
}

impl Calibration {
    /// Every class counts the same, however many cases it has. No weight is negative.
    pub(crate) fn fit(cases: &[Case], beliefs: &[Belief]) -> Self {
        let mut fitted = Self { weights: beliefs.iter().map(|belief| belief.mean / 2.0).collect() };
        let shares = balanced_shares(cases);
        let mut information = 0.0;
        for _ in 0..NEWTON_STEPS {
            let (slope, curvature) = fitted.derivatives(cases, &shares, beliefs);
            let diagonal = curvature.iter().zip(&fitted.weights).enumerate();
            information = diagonal.map(|(index, (row, weight))| row[index] * weight * weight).sum();
            let step = InverseRoot::new(curvature, 1e-3).solve(&slope);
            // Short steps cannot overshoot where the likelihood is nearly flat.
            for ((weight, step), belief) in fitted.weights.iter_mut().zip(step).zip(beliefs) {
                *weight = (*weight - (step / 2.0).clamp(-belief.deviation, belief.deviation)).max(0.0);
            }
        }
        let shrinkage = 1.0 + CAUTION / (information + BELIEVED_INFORMATION).sqrt();
        fitted.weights.iter_mut().for_each(|weight| *weight /= shrinkage);
        fitted
    }

    /// Each class's log-probability, from its clues.
    pub(crate) fn apply(&self, clues: &[Vec<f32>]) -> Vec<f64> {
        let logits = clues.iter().map(|clues| f64::from(dot(clues, &self.weights)));
        let total = log_sum_exp(logits.clone());
        logits.map(|logit| logit - total).collect()
    }

    /// The loss's gradient, and its Hessian up to the diagonal.
    fn derivatives(&self, cases: &[Case], shares: &[f32], beliefs: &[Belief]) -> (Vec<f32>, Vec<Vec<f32>>) {
        let (mut slope, mut curvature) = (Vec::new(), Vec::new());
        for (index, (belief, weight)) in beliefs.iter().zip(&self.weights).enumerate() {
            slope.push((weight - belief.mean) / belief.deviation.powi(2));
            curvature.push([vec![0.0; index], vec![belief.deviation.powi(-2)]].concat());
        }
        // By the rule of succession, a run of right answers leaves this chance of a wrong one.
        let doubt = 1.0 / (cases.len() + 2) as f32;
        for (case, share) in cases.iter().zip(shares) {
            let chances: Vec<f32> = self.apply(&case.clues).into_iter().map(|log| log.exp() as f32).collect();
            let mut expected = vec![0.0; beliefs.len()];
            case.clues.iter().zip(&chances).for_each(|(clues, &chance)| add_scaled(&mut expected, chance, clues));
            let mut apart = expected.clone();
            for (class, (clues, chance)) in case.clues.iter().zip(&chances).enumerate() {
                let wanted = if class == case.class { 1.0 - doubt } else { doubt / (chances.len() - 1) as f32 };
                add_scaled(&mut slope, share * (chance - wanted), clues);
                (0..apart.len()).for_each(|clue| apart[clue] = clues[clue] - expected[clue]);
                curvature.iter_mut().zip(&apart).for_each(|(row, far)| add_scaled(row, share * chance * far, &apart));
            }
        }
        (slope, curvature)
    }
}

/// A weight for each case: 1 on average, and the same in sum for each class.
fn balanced_shares(cases: &[Case]) -> Vec<f32> {
    let mut counts = vec![0usize; cases.first().map_or(0, |case| case.clues.len())];
    cases.iter().for_each(|case| counts[case.class] += 1);
    let classes = counts.iter().filter(|&&count| count > 0).count();
    cases.iter().map(|case| cases.len() as f32 / (classes * counts[case.class]) as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The confidence given to a clue that pointed to the right class in `right` of `count` cases.
    fn confidence(right: usize, count: usize) -> f64 {
        let pointing = |class| (0..2).map(|other| vec![f32::from(other == class)]).collect::<Vec<_>>();
        let case = |index: usize| Case { clues: pointing((index + usize::from(index >= right)) % 2), class: index % 2 };
        let cases: Vec<_> = (0..count).map(case).collect();
        Calibration::fit(&cases, &[Belief { mean: 3.0, deviation: 3.0 }]).apply(&pointing(0))[0].exp()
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
