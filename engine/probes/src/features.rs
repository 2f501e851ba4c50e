//! The seam between probes and models.

use std::ops::Range;

use afsmc_engine_base::Result;
use serde::{Deserialize, Serialize};

use crate::answer::Reading;
use crate::terms::Terms;

/// A model, as a classifier sees it.
pub trait FeatureExtractor {
    /// How far it can take a text, the cheapest first. The last stage shows all that the others do.
    fn stages(&self) -> Vec<Stage>;

    /// The features of each of `texts`, which are a question's arguments. They may share a pass, and none depends on the others.
    fn extract(&mut self, texts: &[&[String]], stage: &Stage) -> Result<Vec<Features>>;
}

/// One depth to which a text can be taken.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    /// Its name in an answer.
    pub reading: Reading,
    /// Which of [`Features::states`] its classifier reads.
    pub states: Range<usize>,
    /// The share of texts that it must settle to be worth asking, as the others pay for it in vain.
    pub break_even: f64,
}

/// What a model shows of one text.
#[derive(Clone, Debug, Default)]
pub struct Features {
    /// Its words and their pieces.
    pub terms: Terms,
    /// Vectors that stand for it.
    pub states: Vec<Vec<f32>>,
    /// The log-probability of each choice's own word, or none.
    pub words: Vec<f64>,
}

impl Features {
    /// Those that need no model.
    pub fn lexical(args: &[String]) -> Self {
        Self { terms: Terms::of(args), ..Self::default() }
    }
}
