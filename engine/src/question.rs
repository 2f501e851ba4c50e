//! A machine's probe: a question whose fixed words are cached, asked about changing arguments.

use std::sync::{Arc, Mutex, PoisonError};

use crate::answer::{Answer, check_temperature};
use crate::chat::Frame;
use crate::error::{EngineError, Result};
use crate::model::{MAX_CHOICES, Model};
use crate::sequence::{Sequence, common_prefix};
use crate::trie::Trie;
use crate::wording::Wording;

/// What a probe asks.
#[derive(Clone, Debug, PartialEq)]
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
}

/// The kind of answer that a [`Question`] wants.
#[derive(Clone, Debug, PartialEq)]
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
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// The word that the model answers with.
    pub name: String,
    /// What it stands for. May be empty.
    pub meaning: String,
}

/// A [`Question`] with a cache of its own, in which its fixed words stay.
pub struct Prepared {
    wording: Wording,
    reading: Reading,
    sequence: Mutex<Sequence>,
    /// How many tokens come before the first argument.
    fixed: usize,
}

enum Reading {
    Choices { trie: Trie, prior: Vec<f32>, order: Vec<usize>, temperature: f64, sample: bool },
    Text { max_tokens: usize },
}

/// The most meanings that the bias is measured on, at a pass each.
const MEANINGS_IN_PRIOR: usize = 16;

impl Model {
    /// Caches the question's fixed words, and measures the model's bias among its choices.
    pub fn prepare(&self, question: &Question) -> Result<Prepared> {
        check_temperature(question.temperature)?;
        let (order, choices) = match &question.reply {
            Reply::Choices(choices) => in_canonical_order(choices)?,
            Reply::Text { .. } => Default::default(),
        };
        let frame = Frame::read(&self.folder, &self.tokenizer)?;
        let wording = Wording::new(self.tokenizer.clone(), frame, question, &choices);
        let mut sequence = self.new_sequence();
        let reading = match question.reply {
            Reply::Text { max_tokens } => {
                sequence.fill(&wording.with_all("")?)?;
                Reading::Text { max_tokens }
            }
            Reply::Choices(_) => {
                let names = choices.iter().map(|choice| wording.spelling(&choice.name));
                let trie = self.trie(&names.collect::<Result<Vec<_>>>()?)?;
                let mut prior = measure_bias(&mut sequence, &wording, &trie, &choices)?;
                if question.params.is_empty() {
                    // With no argument, what was measured is the answer itself.
                    prior.fill(0.0);
                }
                let Question { temperature, sample, .. } = *question;
                Reading::Choices { trie, prior, order, temperature, sample }
            }
        };
        let fixed = common_prefix(&wording.with_all("a")?, &wording.with_all("0")?);
        Ok(Prepared { wording, reading, sequence: Mutex::new(sequence), fixed })
    }

    /// Asks a prepared question about `args`, one for each of its parameters.
    ///
    /// `seed` matters only to a question that samples. Nothing of the arguments stays cached.
    pub fn ask(&self, question: &Prepared, args: &[String], seed: u64) -> Result<Answer> {
        if !Arc::ptr_eq(&self.tokenizer, &question.wording.tokenizer) {
            return Err(EngineError::BadRequest("another model prepared this question".into()));
        }
        let prompt = question.wording.with(args)?;
        let mut sequence = question.sequence.lock().unwrap_or_else(PoisonError::into_inner);
        sequence.roll_back(question.fixed);
        match &question.reading {
            Reading::Choices { trie, prior, order, temperature, sample } => {
                let scores = trie.log_probabilities(&sequence.score(&prompt, trie)?, Some(prior));
                Ok(Answer::choose(&scores, order, *temperature, sample.then_some(seed)))
            }
            Reading::Text { max_tokens } => {
                let text = self.tokenizer.decode(&sequence.decode(&prompt, *max_tokens)?)?;
                // The limit may fall inside a character.
                Ok(Answer::Text(text.trim_end_matches(char::REPLACEMENT_CHARACTER).trim().into()))
            }
        }
    }
}

/// The logits for an input that favours no choice: halfway between those for an empty one, and the
/// mean of those for the choices' own meanings.
fn measure_bias(sequence: &mut Sequence, wording: &Wording, trie: &Trie, choices: &[&Choice]) -> Result<Vec<f32>> {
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

/// The choices by name, and where each was: the order that they are written in must not sway the model.
fn in_canonical_order(choices: &[Choice]) -> Result<(Vec<usize>, Vec<&Choice>)> {
    if !(2..=MAX_CHOICES).contains(&choices.len()) {
        let message = format!("a question takes 2 to {MAX_CHOICES} choices, not {}", choices.len());
        return Err(EngineError::BadRequest(message));
    }
    let mut sorted: Vec<_> = choices.iter().enumerate().collect();
    sorted.sort_by_key(|(_, choice)| &choice.name);
    Ok(sorted.into_iter().unzip())
}
