//! A machine's probe: a question whose fixed words are cached, asked about changing arguments.

use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::answer::{Answer, check_temperature};
use crate::choosing::{Chooser, Study};
use crate::error::{EngineError, Result};
use crate::model::{MAX_CHOICES, Model, Progress};
use crate::sequence::Sequence;
use crate::wording::Wording;

/// What a probe asks.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Question {
    /// The question's wording.
    pub ask: String,
    /// The names of the arguments, which label them in the prompt.
    pub params: Vec<String>,
    /// What kind of answer is wanted.
    pub reply: Reply,
    /// The softmax temperature for choices; 1 leaves the probabilities as they are.
    pub temperature: f64,
    /// Draws the choice by seed in place of taking the likeliest. A text is always decoded greedily.
    pub sample: bool,
    /// Labelled arguments to learn the choices from. May be empty.
    pub examples: Vec<Example>,
}

impl Question {
    /// The examples that are not at the places in `fold`, which ascend.
    pub fn examples_without(&self, fold: &[usize]) -> impl Iterator<Item = &Example> {
        let kept = self.examples.iter().enumerate().filter(|(place, _)| fold.binary_search(place).is_err());
        kept.map(|(_, example)| example)
    }
}

/// The kind of answer that a [`Question`] wants.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// One of 2 to 255 choices.
    Choices(Vec<Choice>),
    /// A short text.
    Text {
        /// The most tokens to generate.
        max_tokens: usize,
    },
}

/// One possible answer.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Choice {
    /// The word that the model answers with.
    pub name: String,
    /// What it stands for. May be empty.
    pub meaning: String,
}

/// Arguments with their right answer.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Example {
    /// One for each parameter.
    pub args: Vec<String>,
    /// The right choice's place, or `None` for "none of these".
    pub choice: Option<usize>,
}

/// A [`Question`] with a cache of its own, in which its fixed words stay.
pub struct Prepared {
    pub(crate) wording: Arc<Wording>,
    task: Task,
    sequence: Mutex<Sequence>,
}

enum Task {
    Choose(Box<Chooser>),
    Write { max_tokens: usize },
}

impl Model {
    /// Caches the question's fixed words, and learns how to read its choices.
    pub fn prepare(&self, question: &Question) -> Result<Prepared> {
        self.prepare_with_progress(question, |_| {})
    }

    /// As [`Self::prepare`]. A fit to examples is reported as it goes, and is kept on disk for the next time.
    pub fn prepare_with_progress(&self, question: &Question, mut progress: impl FnMut(Progress)) -> Result<Prepared> {
        let wording = self.wording(question)?;
        if let Reply::Text { max_tokens } = question.reply {
            return Prepared::new(wording, Task::Write { max_tokens }, self.new_sequence());
        }
        let mut study = Study::new(self, question, wording)?;
        let task = Task::Choose(study.chooser(&mut progress)?.into());
        Prepared::new(study.wording, task, study.sequence)
    }

    /// Prepares a question with choices once for each of `folds`, without the examples at those
    /// places. Each example goes through the model only once, and nothing is kept on disk.
    pub fn prepare_without<'a>(
        &'a self,
        question: &'a Question,
        folds: &'a [Vec<usize>],
        mut progress: impl FnMut(Progress),
    ) -> Result<impl Iterator<Item = Result<Prepared>>> {
        let mut study = Study::new(self, question, self.wording(question)?)?;
        let notes = study.observe(&mut progress)?;
        Ok(folds.iter().map(move |fold| {
            let task = Task::Choose(study.chooser_without(&notes, fold)?.into());
            Prepared::new(study.wording.clone(), task, self.new_sequence())
        }))
    }

    /// Asks a prepared question about `args`, one for each of its parameters.
    ///
    /// `seed` matters only to a question that samples. Nothing of the arguments stays cached.
    pub fn ask(&self, question: &Prepared, args: &[String], seed: u64) -> Result<Answer> {
        let mut sequence = question.sequence.lock().unwrap_or_else(PoisonError::into_inner);
        sequence.roll_back(question.wording.margins[0]);
        self.ask_on(question, (&question.wording, &mut sequence), args, seed, || Ok(true))
    }

    /// Asks with the question's words in any frame, on any cache.
    pub(crate) fn ask_on(
        &self,
        question: &Prepared,
        (wording, sequence): (&Wording, &mut Sequence),
        args: &[String],
        seed: u64,
        is_unlike_alone: impl FnOnce() -> Result<bool>,
    ) -> Result<Answer> {
        if !Arc::ptr_eq(&self.tokenizer, &wording.tokenizer) {
            return Err(EngineError::BadRequest("another model prepared this question".into()));
        }
        match &question.task {
            Task::Choose(chooser) => chooser.choose(&self.weights, (wording, sequence), args, seed, is_unlike_alone),
            Task::Write { max_tokens } => {
                self.tokenizer.reply(&sequence.decode(&wording.with(args)?, *max_tokens)?).map(Answer::Text)
            }
        }
    }

    fn wording(&self, question: &Question) -> Result<Arc<Wording>> {
        check_temperature(question.temperature)?;
        let (_, choices) = in_canonical_order(&question.reply)?;
        let frame = self.template()?.frame(&self.tokenizer)?;
        Wording::new(self.tokenizer.clone(), frame, question, &choices).map(Arc::new)
    }
}

impl Prepared {
    fn new(wording: Arc<Wording>, task: Task, mut sequence: Sequence) -> Result<Self> {
        let prompt = wording.with_all("")?;
        if sequence.shared(&prompt) + 1 < wording.margins[0] {
            sequence.fill(&prompt)?;
        }
        Ok(Self { wording, task, sequence: Mutex::new(sequence) })
    }
}

/// The choices by name, and where each was: the order that they are written in must not sway the model.
pub(crate) fn in_canonical_order(reply: &Reply) -> Result<(Vec<usize>, Vec<&Choice>)> {
    let Reply::Choices(choices) = reply else { return Ok(Default::default()) };
    if !(2..=MAX_CHOICES).contains(&choices.len()) {
        let message = format!("a question takes 2 to {MAX_CHOICES} choices, not {}", choices.len());
        return Err(EngineError::BadRequest(message));
    }
    let mut sorted: Vec<_> = choices.iter().enumerate().collect();
    sorted.sort_by_key(|(_, choice)| &choice.name);
    Ok(sorted.into_iter().unzip())
}
