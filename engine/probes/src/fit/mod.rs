//! Learning a question's choices from labelled examples.
//!
//! Each example's features are extracted once. Heads are fitted to them, and everything that needs a
//! judgement (their confidence, what counts as unlike, when to stop early) is settled on examples
//! that were left out of the fit.

mod calibration;
mod cascade;
mod cholesky;
mod head;
mod kernel;
mod ridge;
mod scores;
mod vectors;

use afsmc_engine_base::{EngineError, Progress, Result};

pub(crate) use self::calibration::{Calibration, HeldOut, Prior, balanced};
pub use self::cascade::Cascade;
pub use self::head::Prediction;
pub(crate) use self::kernel::{Kernel, Scaling};
pub(crate) use self::ridge::{Bagging, Estimate, GROUP, Ridge, Target};
pub use self::scores::ScoreCalibration;
pub use self::vectors::{add_scaled, dot, unit};
use crate::features::{FeatureExtractor, Features, Stage};
use crate::question::{Labelled, Task};

/// How many examples share their passes, between two reports of progress.
const TEXTS_AT_ONCE: usize = 32;

/// A text's features with its class.
type Sample<'a> = (&'a Features, usize);

/// The features of all of a task's examples and meanings.
pub struct TrainingFeatures {
    examples: Vec<(Labelled, Features)>,
    meanings: Vec<Features>,
    stages: Vec<Stage>,
}

/// The texts that one fit learns from.
struct TrainingSet<'a> {
    /// In the task's order.
    examples: Vec<Sample<'a>>,
    /// The choices' meanings. They serve as further examples, but nothing is judged by them.
    meanings: Vec<Sample<'a>>,
    choices: usize,
    classes: usize,
}

impl TrainingFeatures {
    /// Takes each text through the extractor's last stage.
    pub fn extract(
        task: &Task,
        extractor: &mut dyn FeatureExtractor,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let (stages, mut all) = (extractor.stages(), Vec::new());
        let texts = task.examples.iter().map(|(_, args)| args).chain(&task.meanings);
        let (texts, last) = (texts.map(Vec::as_slice).collect::<Vec<_>>(), &stages[stages.len() - 1]);
        for texts_at_once in texts.chunks(TEXTS_AT_ONCE) {
            let extracted = extractor.extract(texts_at_once, last);
            let name_the_culprit = |failure| {
                let is_too_long =
                    |args: &&&[String]| matches!(extractor.extract(&[args], last), Err(EngineError::TooLong { .. }));
                let Some(args) = texts_at_once.iter().find(is_too_long) else { return failure };
                let start: String = args.concat().chars().take(40).collect();
                EngineError::BadRequest(format!("for the example that starts {start:?}, {failure}"))
            };
            all.extend(extracted.map_err(name_the_culprit)?);
            progress(Progress::Fitting { done: all.len() as u64, total: texts.len() as u64 });
        }
        let meanings = all.split_off(task.examples.len());
        Ok(Self { examples: task.examples.iter().cloned().zip(all).collect(), meanings, stages })
    }

    /// Fits the examples of `task`, which are these or some of them. Nothing, if it has none.
    pub fn fit(&self, task: &Task) -> Option<Cascade> {
        (!task.examples.is_empty()).then(|| Cascade::fit(&self.training_set(task), &self.stages))
    }

    fn lexical(task: &Task) -> Self {
        let examples = task.examples.iter().map(|example| (example.clone(), Features::lexical(&example.1))).collect();
        Self {
            examples,
            meanings: task.meanings.iter().map(|args| Features::lexical(args)).collect(),
            stages: Vec::new(),
        }
    }

    fn training_set(&self, task: &Task) -> TrainingSet<'_> {
        let kept = self.examples.iter().filter(|(example, _)| task.examples.binary_search(example).is_ok());
        TrainingSet {
            examples: kept.map(|((class, _), features)| (features, *class)).collect(),
            meanings: self.meanings.iter().zip(0..).collect(),
            choices: task.choices.len(),
            classes: task.classes(),
        }
    }
}
