//! Questions, their answers, and the classifiers that are fitted to their examples.
//!
//! It knows no model. Whatever fills [`FeatureExtractor`] can be fitted on.

mod answer;
mod features;
mod few_shot;
mod fit;
mod question;
mod terms;

pub use answer::{Answer, Reading, check_temperature};
pub use features::{FeatureExtractor, Features, Stage};
pub use few_shot::{FewShotPrompt, argument_label, round_robin};
pub use fit::{Cascade, Prediction, ScoreCalibration, TrainingFeatures, add_scaled, unit};
pub use question::{Choice, Example, Labelled, Question, Reply, Task};
pub use terms::Terms;
