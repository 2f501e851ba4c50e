//! Questions, their answers, and the classifiers that are fitted to their examples.
//!
//! It knows no model. Whatever fills [`TextEncoder`] or [`FeatureExtractor`] can be fitted on.

mod answer;
mod embedding;
mod features;
mod few_shot;
mod fit;
mod intent;
mod message;
mod question;
mod terms;
mod values;

pub use answer::{Answer, Reading, Value, check_temperature};
pub use embedding::{Layer, TextEncoder, WordStates};
pub use features::{FeatureExtractor, Features, Stage};
pub use few_shot::{FewShotPrompt, argument_label, round_robin};
pub use fit::{Cascade, Prediction, ScoreCalibration, TrainingFeatures, add_scaled, dot, unit};
pub use intent::{IntentClassifier, Screening};
pub use message::without_quotes;
pub use question::{Choice, Example, Labelled, Question, Reply, Task};
pub use terms::Terms;
pub use values::ValueFinder;
