//! Calibrating a model that shows only its probabilities of the choices' names, as a server does.

use serde::{Deserialize, Serialize};

use super::TrainingFeatures;
use super::calibration::{Calibration, HeldOut, Prior, balanced};
use super::head::Head;
use crate::features::Features;
use crate::question::Task;

/// For the two signals: a class's log-probability, and less its mean over the examples.
const PRIORS: [Prior; 2] = [Prior { mean: 0.8, deviation: 0.5 }, Prior { mean: 0.4, deviation: 0.3 }];

/// What a model's replies to a task's examples have shown.
#[derive(Serialize, Deserialize)]
pub struct ScoreCalibration {
    calibration: Calibration,
    /// Each class's mean log-probability over the examples.
    biases: Vec<f32>,
    /// Knows the examples' words, and so which texts are unlike them.
    vocabulary: Head,
}

impl ScoreCalibration {
    /// Each of `replies` is an example's class, and the log-probability that the model gave to each.
    pub fn fit(task: &Task, replies: &[(usize, Vec<f32>)]) -> Self {
        let bias = |class: usize| replies.iter().map(|(_, logs)| logs[class] / replies.len() as f32).sum();
        let biases: Vec<f32> = (0..task.classes()).map(bias).collect();
        let cases: Vec<_> = replies
            .iter()
            .map(|(class, logs)| HeldOut { signals: signals(logs, &biases), class: *class, weight: 1.0 })
            .collect();
        let vocabulary = Head::fit(&TrainingFeatures::lexical(task).training_set(task), 0..0, false).0;
        Self { calibration: Calibration::fit(&balanced(cases), &PRIORS), biases, vocabulary }
    }

    /// The classes' log-probabilities, from the model's own.
    pub fn apply(&self, logs: &[f32]) -> Vec<f64> {
        self.calibration.apply(&signals(logs, &self.biases))
    }

    /// Whether a text is unlike the examples.
    pub fn is_unlike(&self, args: &[String]) -> bool {
        self.vocabulary.predict(&Features::lexical(args)).is_unlike
    }
}

fn signals(logs: &[f32], biases: &[f32]) -> Vec<Vec<f32>> {
    logs.iter().zip(biases).map(|(&log, bias)| vec![log, -bias]).collect()
}
