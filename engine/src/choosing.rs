//! Reading a question's choices: by their own words, or by heads that are fitted to its examples.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::answer::Answer;
use crate::error::{EngineError, Result};
use crate::fit::{Depth, Labelled, Ladder, Lesson, Observation, Observer, labelled, meanings};
use crate::kept::{FITS, cached};
use crate::model::{Model, Progress};
use crate::question::{Choice, Question, in_canonical_order};
use crate::sequence::Sequence;
use crate::trie::Trie;
use crate::weights::Weights;
use crate::wording::Wording;

/// The most meanings that the bias is measured on, at a pass each.
const MEANINGS_IN_PRIOR: usize = 16;

/// Names that start alike take further tokens to tell apart, for every example. Where that would
/// add more than this many to a fit, the examples alone decide.
const MOST_TOKENS_FOR_WORDS: usize = 8192;

/// Reads one question's choices.
pub(crate) struct Chooser {
    trie: Trie,
    learned: Learned,
    order: Vec<usize>,
    temperature: f64,
    sample: bool,
}

/// All that takes passes through the model to find.
#[derive(Serialize, Deserialize)]
struct Learned {
    /// The logits for an input that favours no choice. Empty if the words are not read.
    prior: Vec<f32>,
    ladder: Option<Ladder>,
}

/// A question whose choices are being learned.
pub(crate) struct Study<'a> {
    pub sequence: Sequence,
    pub wording: Arc<Wording>,
    model: &'a Model,
    question: &'a Question,
    choices: Vec<&'a Choice>,
    order: Vec<usize>,
    trie: Trie,
    examples: Vec<Labelled<'a>>,
}

/// What the model showed in a [`Study`].
pub(crate) struct Notes {
    prior: Vec<f32>,
    examples: Vec<Observation>,
    meanings: Vec<Observation>,
}

impl Chooser {
    /// A text that seems unlike the examples is marked so only if `is_unlike_alone` agrees.
    pub(crate) fn choose(
        &self,
        weights: &Weights,
        (wording, sequence): (&Wording, &mut Sequence),
        args: &[String],
        seed: u64,
        is_unlike_alone: impl FnOnce() -> Result<bool>,
    ) -> Result<Answer> {
        let Learned { prior, ladder } = &self.learned;
        let answer =
            |scores: &[f64]| Answer::choose(scores, &self.order, self.temperature, self.sample.then_some(seed));
        let Some(ladder) = ladder else {
            return Ok(answer(
                &self.trie.log_probabilities(&sequence.score(&wording.with(args)?, &self.trie)?, Some(prior)),
            ));
        };
        let mut observer = Observer { weights, wording, sequence, trie: &self.trie, prior };
        let (verdict, reading) = ladder.climb(|depth| observer.observe(args, depth))?;
        Ok(answer(&verdict.log_probabilities).read_by(reading, verdict.is_unlike && is_unlike_alone()?))
    }
}

impl<'a> Study<'a> {
    pub(crate) fn new(model: &'a Model, question: &'a Question, wording: Arc<Wording>) -> Result<Self> {
        let (order, choices) = in_canonical_order(&question.reply)?;
        let names = choices.iter().map(|choice| wording.spelling(&choice.name));
        let trie = model.trie(&names.collect::<Result<Vec<_>>>()?)?;
        let examples = labelled(question, &question.examples, &order)?;
        Ok(Self { sequence: model.new_sequence(), model, question, wording, choices, order, trie, examples })
    }

    /// Learns from all the examples, or finds in the cache what they taught.
    pub(crate) fn chooser(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<Chooser> {
        let fitted = if self.examples.is_empty() {
            None
        } else {
            // The prompt's tokens stand for the wording, the chat template and the tokenizer.
            let prompt = self.wording.with(self.examples[0].1)?;
            let (model, examples) = (self.model, self.examples.clone());
            let key = (model.weights.fingerprint(), format!("{:?}", model.weights.config()), prompt, &examples);
            Some(cached(&model.cache, FITS, &key, || {
                self.observe(progress).map(|notes| self.learn(&notes, &examples))
            })?)
        };
        let learned = fitted.map_or_else(|| self.measure_bias().map(|prior| Learned { prior, ladder: None }), Ok)?;
        Ok(self.reader(learned))
    }

    /// Learns from the examples that are not at the places in `fold`.
    pub(crate) fn chooser_without(&self, notes: &Notes, fold: &[usize]) -> Result<Chooser> {
        let kept = labelled(self.question, self.question.examples_without(fold), &self.order)?;
        Ok(self.reader(self.learn(notes, &kept)))
    }

    pub(crate) fn observe(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<Notes> {
        let meanings = meanings(self.question, &self.choices);
        let total = (self.examples.len() + meanings.len()) as u64;
        progress(Progress::Fitting { done: 0, total });
        let extra_tokens = self.trie.branches().iter().map(Vec::len).sum::<usize>() * self.examples.len();
        let prior = if extra_tokens <= MOST_TOKENS_FOR_WORDS { self.measure_bias()? } else { Vec::new() };
        let Self { model, wording, sequence, trie, .. } = self;
        let mut observer = Observer { weights: &model.weights, wording, sequence, trie, prior: &prior };
        let texts = self.examples.iter().map(|&(_, args)| args).chain(meanings.iter().map(|args| &args[..]));
        let mut examples = Vec::new();
        for (done, args) in (1..).zip(texts) {
            examples.push(observer.observe(args, Depth::Deep).map_err(|failure| match failure {
                EngineError::TooLong { .. } => {
                    let start: String = args.concat().chars().take(40).collect();
                    EngineError::BadRequest(format!("for the example that starts {start:?}, {failure}"))
                }
                other => other,
            })?);
            progress(Progress::Fitting { done, total });
        }
        Ok(Notes { meanings: examples.split_off(self.examples.len()), examples, prior })
    }

    /// `kept` are some of the examples, in their order.
    fn learn(&self, notes: &Notes, kept: &[Labelled]) -> Learned {
        let all = self.examples.iter().zip(&notes.examples);
        let kept = all.filter(|(example, _)| kept.binary_search(example).is_ok());
        let lesson =
            Lesson::new(kept.map(|(&(class, _), seen)| (seen, class)).collect(), &notes.meanings, self.order.len());
        Learned { prior: notes.prior.clone(), ladder: (!lesson.examples.is_empty()).then(|| Ladder::fit(&lesson)) }
    }

    fn reader(&self, learned: Learned) -> Chooser {
        let Question { temperature, sample, .. } = *self.question;
        Chooser { trie: self.trie.clone(), learned, order: self.order.clone(), temperature, sample }
    }

    /// The logits for an input that favours no choice: halfway between those for an empty one, and
    /// the mean of those for the choices' own meanings.
    fn measure_bias(&mut self) -> Result<Vec<f32>> {
        let Self { sequence, wording, trie, choices, .. } = self;
        if self.question.params.is_empty() {
            // With no argument there is nothing to tell bias from the answer itself.
            return Ok(vec![0.0; trie.reads().count()]);
        }
        let empty = sequence.score(&wording.with_all("")?, trie)?;
        let sample = choices.iter().step_by(choices.len().div_ceil(MEANINGS_IN_PRIOR));
        let share = 0.5 / sample.len() as f32;
        let mut prior: Vec<f32> = empty.iter().map(|logit| logit / 2.0).collect();
        for choice in sample {
            let logits = sequence.score(&wording.with_all(&choice.meaning)?, trie)?;
            prior.iter_mut().zip(logits).for_each(|(prior, logit)| *prior += share * logit);
        }
        Ok(prior)
    }
}
