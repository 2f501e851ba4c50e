//! Reading a question's choices: by their own words, or by heads that are fitted to its examples.

use std::sync::Arc;

use afsmc_engine_base::cache::{FITS, cached};
use afsmc_engine_base::{Progress, Result};
use afsmc_inference::{LanguageModel, Sequence, Trie};
use afsmc_probes::{Answer, Cascade, Question, Task, TrainingFeatures};
use serde::{Deserialize, Serialize};

use crate::extractor::DecoderExtractor;
use crate::model::Model;
use crate::wording::Wording;

/// The most meanings that the bias is measured on.
const MEANINGS_IN_PRIOR: usize = 16;

/// Names that start alike take further tokens to tell apart, for every example. Where that would
/// add more than this many to a fit, the examples alone decide.
const MOST_TOKENS_FOR_WORDS: usize = 8192;

/// Reads one question's choices.
pub(crate) struct Chooser {
    trie: Trie,
    learned: Learned,
    task: Task,
}

/// All that takes passes through the model to find.
#[derive(Serialize, Deserialize)]
struct Learned {
    /// The logits for an input that favours no choice. Empty if the words are not read.
    prior: Vec<f32>,
    cascade: Option<Cascade>,
}

/// Learns a question's choices.
pub(crate) struct Trainer<'a> {
    pub sequence: Sequence,
    pub wording: Arc<Wording>,
    model: &'a Model,
    question: &'a Question,
    task: Task,
    trie: Trie,
}

/// The model's bias, and the features of all the examples.
pub(crate) type Extracted = (Vec<f32>, TrainingFeatures);

impl Chooser {
    pub(crate) fn accuracy(&self) -> Option<f64> {
        self.learned.cascade.as_ref().map(|cascade| cascade.accuracy)
    }

    /// Answers for each text's arguments and seed. One that seems unlike the examples is marked so only if
    /// `is_unlike_alone` agrees.
    pub(crate) fn choose(
        &self,
        model: &LanguageModel,
        (wording, sequence): (&Wording, &mut Sequence),
        texts: &[(&[String], u64)],
        is_unlike_alone: impl Fn() -> Result<bool>,
    ) -> Result<Vec<Answer>> {
        let Self { trie, learned: Learned { prior, cascade }, task } = self;
        let (args, seeds): (Vec<_>, Vec<_>) = texts.iter().copied().unzip();
        let Some(cascade) = cascade else {
            let logits = sequence.score_all(&wording.with_each(&args)?, trie)?;
            let answer =
                |(logits, seed): (&Vec<f32>, _)| task.answer(&trie.log_probabilities(logits, Some(prior)), seed);
            return Ok(logits.iter().zip(seeds).map(answer).collect());
        };
        let found = cascade.classify(&mut DecoderExtractor { model, wording, sequence, trie, prior }, &args)?;
        let answers = found.into_iter().zip(seeds).map(|((found, reading), seed)| {
            Ok(task.answer(&found.log_probabilities, seed).read_by(reading, found.is_unlike && is_unlike_alone()?))
        });
        answers.collect()
    }
}

impl<'a> Trainer<'a> {
    pub(crate) fn new(model: &'a Model, question: &'a Question, task: Task, wording: Arc<Wording>) -> Result<Self> {
        let names = task.choices.iter().map(|choice| wording.spelling(&choice.name));
        let trie = model.trie(&names.collect::<Result<Vec<_>>>()?)?;
        Ok(Self { sequence: model.new_sequence(), model, question, wording, task, trie })
    }

    /// Learns from all the examples, or finds in the cache what they taught.
    pub(crate) fn chooser(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<Chooser> {
        let (model, task) = (self.model, self.task.clone());
        let learned = match task.examples.first() {
            None => Learned { prior: self.measure_bias()?, cascade: None },
            Some((_, args)) => {
                // The prompt's tokens stand for the wording, the chat template and the tokenizer.
                let key = (model.fingerprint(), format!("{:?}", model.config()), self.wording.with(args)?, &task);
                cached(&model.cache, FITS, &key, || {
                    self.extract(progress).map(|(prior, features)| Learned { prior, cascade: features.fit(&task) })
                })?
            }
        };
        Ok(Chooser { trie: self.trie.clone(), learned, task })
    }

    /// Learns from the examples that are not at the places in `fold`.
    pub(crate) fn chooser_without(&self, (prior, features): &Extracted, fold: &[usize]) -> Result<Chooser> {
        let task = Task::new(&self.question.without(fold))?;
        let learned = Learned { prior: prior.clone(), cascade: features.fit(&task) };
        Ok(Chooser { trie: self.trie.clone(), learned, task })
    }

    pub(crate) fn extract(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<Extracted> {
        let examples = self.task.examples.len();
        let _span = tracing::info_span!("extracting features", examples).entered();
        progress(Progress::Fitting { done: 0, total: (examples + self.task.meanings.len()) as u64 });
        let extra_tokens = self.trie.branches().iter().map(Vec::len).sum::<usize>() * examples;
        let prior = if extra_tokens <= MOST_TOKENS_FOR_WORDS { self.measure_bias()? } else { Vec::new() };
        let Self { model, wording, sequence, trie, task, .. } = self;
        let mut extractor = DecoderExtractor { model, wording, sequence, trie, prior: &prior };
        TrainingFeatures::extract(task, &mut extractor, progress).map(|features| (prior, features))
    }

    /// The logits for an input that favours no choice: halfway between those for an empty one, and
    /// the mean of those for the choices' own meanings.
    fn measure_bias(&mut self) -> Result<Vec<f32>> {
        let Self { sequence, wording, trie, task: Task { choices, .. }, .. } = self;
        if self.question.params.is_empty() {
            // With no argument there is nothing to tell bias from the answer itself.
            return Ok(vec![0.0; trie.reads().count()]);
        }
        let sample = choices.iter().step_by(choices.len().div_ceil(MEANINGS_IN_PRIOR));
        let share = 0.5 / sample.len() as f32;
        let fillers = [""].into_iter().chain(sample.map(|choice| choice.meaning.as_str()));
        let prompts = fillers.map(|filler| wording.with_all(filler)).collect::<Result<Vec<_>>>()?;
        let logits = sequence.score_all(&prompts, trie)?;
        let mut prior: Vec<f32> = logits[0].iter().map(|logit| logit / 2.0).collect();
        for logits in &logits[1..] {
            prior.iter_mut().zip(logits).for_each(|(prior, logit)| *prior += share * logit);
        }
        Ok(prior)
    }
}
