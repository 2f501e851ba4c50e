//! A Gaussian belief about a few numbers. It serves as the Kalman filter and for least squares alike.

use std::array::from_fn;

pub(super) struct Belief<const N: usize> {
    pub(super) mean: [f64; N],
    covariance: [[f64; N]; N],
}

pub(super) fn dot<const N: usize>(left: [f64; N], right: [f64; N]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

impl<const N: usize> Belief<N> {
    pub(super) fn new(mean: [f64; N], deviations: [f64; N]) -> Self {
        let mut belief = Self { mean, covariance: [[0.0; N]; N] };
        belief.blur(deviations);
        belief
    }

    /// Learns that the weighted sum of the numbers was measured as `value`.
    pub(super) fn observe(&mut self, weights: [f64; N], value: f64, deviation: f64) {
        let spread = self.covariance.map(|row| dot(row, weights));
        let variance = dot(weights, spread) + deviation.powi(2);
        let surprise = value - dot(weights, self.mean);
        self.mean = from_fn(|i| self.mean[i] + spread[i] * surprise / variance);
        self.covariance = from_fn(|i| from_fn(|j| self.covariance[i][j] - spread[i] * spread[j] / variance));
    }

    /// Moves on to `matrix × numbers + shift`.
    pub(super) fn advance(&mut self, matrix: [[f64; N]; N], shift: [f64; N]) {
        self.mean = from_fn(|i| dot(matrix[i], self.mean) + shift[i]);
        let half = matrix.map(|row| self.covariance.map(|column| dot(row, column)));
        self.covariance = from_fn(|i| from_fn(|j| dot(half[i.min(j)], matrix[i.max(j)])));
    }

    /// Adds independent noise to each number.
    pub(super) fn blur(&mut self, deviations: [f64; N]) {
        deviations.iter().enumerate().for_each(|(i, deviation)| self.covariance[i][i] += deviation.powi(2));
    }

    /// Weighs all that was observed so far by this factor, but grows no less sure than the deviation.
    pub(super) fn forget(&mut self, factor: f64, deviation: f64) {
        if (0..N).all(|i| self.covariance[i][i] < deviation.powi(2)) {
            self.covariance = self.covariance.map(|row| row.map(|entry| entry / factor));
        }
    }
}
