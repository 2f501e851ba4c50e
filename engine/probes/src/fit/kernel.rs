//! How alike two texts are, by their terms and some of their states.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::vectors::{add_scaled, unit, whole_dot};
use crate::features::Features;
use crate::terms::TermIndex;

/// Added to every value of a linear kernel, which gives its fit an intercept. Without one, centred states would
/// give a left-out text's class away.
const INTERCEPT: f32 = 0.1;
/// The share of the mean variance that is added to each dimension's before it is scaled.
const VARIANCE_FLOOR: f32 = 0.1;
/// A unit vector's length in fixed point. Products of two stay within 32 bits.
const UNIT: f32 = 16384.0;

/// A kernel, with the penalty that suits it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Kernel {
    /// Which of a text's states count, each with its share. The shares sum to 1.
    pub states: Vec<(usize, f32)>,
    pub scaling: Scaling,
    /// With one, the states give `exp(gamma * (cosine - 1))`. Without, their cosine.
    pub gamma: Option<f32>,
    /// The weight of the terms' cosine.
    pub terms: f32,
    /// How much of a text is taken for noise.
    pub penalty: f32,
}

/// What is done to a state before it is brought to length 1.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Scaling {
    None,
    Centred,
    /// Centred, with about the same spread in each dimension.
    Standardized,
}

/// Some texts, ready to be compared with others.
#[derive(Serialize, Deserialize)]
pub(super) struct KernelIndex {
    pub kernel: Kernel,
    scalers: Vec<Scaler>,
    /// Each text's scaled states, end to end.
    points: Vec<Vec<i16>>,
    terms: TermIndex,
}

#[derive(Serialize, Deserialize)]
struct Scaler {
    mean: Vec<f32>,
    factors: Vec<f32>,
}

impl Kernel {
    /// The mean cosine of the terms and of these standardised states.
    pub(crate) fn linear(states: Range<usize>) -> Self {
        let count = states.len() as f32;
        let states = states.map(|state| (state, count.recip())).collect();
        Self { states, scaling: Scaling::Standardized, gamma: None, terms: (count + 1.0).recip(), penalty: 0.05 }
    }

    /// Its value for a text with itself.
    pub(super) fn diagonal(&self) -> f32 {
        self.value(1.0, 1.0)
    }

    fn value(&self, of_states: f32, of_terms: f32) -> f32 {
        let linear = || (1.0 - self.terms) * of_states + INTERCEPT;
        self.gamma.map_or_else(linear, |gamma| (gamma * (of_states - 1.0)).exp()) + self.terms * of_terms
    }
}

impl KernelIndex {
    pub(super) fn new(kernel: Kernel, texts: &[&Features]) -> Self {
        let of_state = |state: usize| texts.iter().map(|text| &text.states[state]).collect::<Vec<_>>();
        let scalers = kernel.states.iter().map(|&(state, _)| Scaler::new(&of_state(state), kernel.scaling)).collect();
        let terms = TermIndex::new(&texts.iter().map(|text| &text.terms).collect::<Vec<_>>());
        let mut index = Self { kernel, scalers, points: Vec::new(), terms };
        index.points = texts.iter().map(|text| index.point(text)).collect();
        index
    }

    pub(super) fn len(&self) -> usize {
        self.points.len()
    }

    /// How alike each of `texts` is to each of its first `count`.
    pub(super) fn rows(&self, texts: &[&Features], count: usize) -> Vec<Vec<f32>> {
        let points: Vec<_> = texts.iter().map(|text| self.point(text)).collect();
        let mut rows: Vec<_> = texts.iter().map(|text| self.terms.cosines(&text.terms)).collect();
        for (index, other) in self.points[..count].iter().enumerate() {
            for (point, row) in points.iter().zip(&mut rows) {
                row[index] = self.kernel.value(whole_dot(point, other) as f32 / (UNIT * UNIT), row[index]);
            }
        }
        rows
    }

    /// The states as one vector of length [`UNIT`].
    fn point(&self, text: &Features) -> Vec<i16> {
        let mut point = Vec::new();
        for (scaler, &(state, share)) in self.scalers.iter().zip(&self.kernel.states) {
            let length = UNIT * share.sqrt();
            point.extend(
                scaler.apply(&text.states[state]).iter().map(|value| (value * length + 0.5f32.copysign(*value)) as i16),
            );
        }
        point
    }
}

impl Scaler {
    fn new(states: &[&Vec<f32>], scaling: Scaling) -> Self {
        let (share, width) = ((states.len() as f32).recip(), states[0].len());
        let (mut mean, mut variances) = (vec![0.0; width], vec![0.0; width]);
        if scaling != Scaling::None {
            states.iter().for_each(|state| add_scaled(&mut mean, share, state));
        }
        if scaling != Scaling::Standardized {
            return Self { mean, factors: vec![1.0; width] };
        }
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
