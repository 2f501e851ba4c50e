//! A machine's probe: a question whose fixed words are cached, asked about changing arguments.

use std::sync::{Arc, Mutex, PoisonError};

use crate::answer::{Answer, check_temperature};
use crate::chat::Frame;
use crate::error::{EngineError, Result};
use crate::model::{MAX_CHOICES, Model};
use crate::sequence::{Sequence, common_prefix};
use crate::tokenizer::Tokenizer;
use crate::trie::Trie;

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

/// The prompt around the arguments.
struct Wording {
    tokenizer: Arc<Tokenizer>,
    frame: Frame,
    instructions: String,
    labels: Vec<String>,
    /// The start of the model's reply.
    lead: &'static str,
}

impl Model {
    /// Caches the question's fixed words, and measures the model's bias among its choices.
    pub fn prepare(&self, question: &Question) -> Result<Prepared> {
        check_temperature(question.temperature)?;
        let mut wording = Wording {
            tokenizer: self.tokenizer.clone(),
            frame: Frame::read(&self.folder, &self.tokenizer)?,
            instructions: format!("{}\n", question.ask),
            labels: question.params.iter().map(|name| label(name)).collect(),
            lead: "",
        };
        let mut sequence = self.new_sequence();
        let reading = match &question.reply {
            &Reply::Text { max_tokens } => {
                sequence.fill(&wording.with_all("")?)?;
                Reading::Text { max_tokens }
            }
            Reply::Choices(choices) => {
                let order = canonical_order(choices)?;
                let sorted: Vec<&Choice> = order.iter().map(|&index| &choices[index]).collect();
                let trie = self.trie(&wording.offer(&sorted)?)?;
                // With no argument there is nothing to tell bias from the answer itself.
                let prior = if question.params.is_empty() {
                    sequence.fill(&wording.with_all("")?)?;
                    vec![0.0; trie.reads().count()]
                } else {
                    sequence.score(&wording.with_all("")?, &trie)?
                };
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

impl Wording {
    /// Lists the choices in the instructions, and gives the tokens with which the model names each.
    fn offer(&mut self, choices: &[&Choice]) -> Result<Vec<Vec<u32>>> {
        self.lead = "Category:";
        let mut candidates = Vec::new();
        for Choice { name, meaning } in choices {
            let colon = if meaning.is_empty() { "" } else { ": " };
            self.instructions += &format!("- {name}{colon}{meaning}\n");
            candidates.push(self.tokenizer.after(Tokenizer::text, self.lead, &format!(" {name}"))?);
        }
        Ok(candidates)
    }

    fn with(&self, args: &[String]) -> Result<Vec<u32>> {
        if args.len() != self.labels.len() {
            let (wanted, given) = (self.labels.len(), args.len());
            let message = format!("the question takes {wanted} arguments, and got {given}");
            return Err(EngineError::BadRequest(message));
        }
        let mut message = self.instructions.clone();
        for (label, arg) in self.labels.iter().zip(args) {
            message += &format!("\n{label}: \"{arg}\"");
        }
        self.frame.wrap(&self.tokenizer, message.trim_end(), self.lead)
    }

    /// The prompt in which every argument is `filler`.
    fn with_all(&self, filler: &str) -> Result<Vec<u32>> {
        self.with(&vec![filler.to_owned(); self.labels.len()])
    }
}

/// `user_reply` becomes `User reply`.
fn label(name: &str) -> String {
    let mut letters = name.chars().map(|letter| if letter == '_' { ' ' } else { letter });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The choices by name: the order in which they are written must not sway the model.
fn canonical_order(choices: &[Choice]) -> Result<Vec<usize>> {
    if !(2..=MAX_CHOICES).contains(&choices.len()) {
        let message = format!("a question takes 2 to {MAX_CHOICES} choices, not {}", choices.len());
        return Err(EngineError::BadRequest(message));
    }
    let mut order: Vec<usize> = (0..choices.len()).collect();
    order.sort_by_key(|&index| &choices[index].name);
    Ok(order)
}
