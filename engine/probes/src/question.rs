//! What a probe asks.

use afsmc_engine_base::{EngineError, Result};
use serde::{Deserialize, Serialize};

use crate::answer::{Answer, Value, check_temperature};

const MAX_CHOICES: usize = 255;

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
    /// The same question without the examples at the places in `fold`, which ascend.
    pub fn without(&self, fold: &[usize]) -> Self {
        let kept = self.examples.iter().enumerate().filter(|(place, _)| fold.binary_search(place).is_err());
        Self { examples: kept.map(|(_, example)| example.clone()).collect(), ..self.clone() }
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
    /// All of these that apply.
    Labels(Vec<Choice>),
    /// A whole number that the text names, within these bounds.
    Int(i64, i64),
    /// A number that the text names, within these bounds.
    Float(f64, f64),
    /// A piece of the text.
    Span,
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
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Example {
    /// One for each parameter.
    pub args: Vec<String>,
    /// The right choice's place, or `None` for "none of these".
    pub choice: Option<usize>,
    /// For a question that wants a value: the right one, or `None` if the text holds none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}

/// An example's class and arguments.
pub type Labelled = (usize, Vec<String>);

/// A question's choices and examples in a canonical order, so that the order in which they are written changes nothing.
///
/// A class is a choice's place by name. "None of these" comes after them all.
#[derive(Clone, Serialize)]
pub struct Task {
    /// Each class's choice. Empty for a question that wants a text.
    pub choices: Vec<Choice>,
    /// The distinct examples, sorted. A repeat would vouch for itself when it is left out.
    pub examples: Vec<Labelled>,
    /// The choices' meanings as arguments. Only a question with one parameter has texts of that form.
    pub meanings: Vec<Vec<String>>,
    /// Where each class's choice was written.
    #[serde(skip)]
    pub order: Vec<usize>,
    #[serde(skip)]
    temperature: f64,
    #[serde(skip)]
    sample: bool,
}

impl Task {
    /// Refuses a question whose parts do not fit together.
    pub fn new(question: &Question) -> Result<Self> {
        check_temperature(question.temperature)?;
        let mut sorted = Vec::new();
        if let Reply::Choices(choices) = &question.reply {
            if !(2..=MAX_CHOICES).contains(&choices.len()) {
                let message = format!("a question takes 2 to {MAX_CHOICES} choices, not {}", choices.len());
                return Err(EngineError::BadRequest(message));
            }
            sorted.extend(choices.iter().cloned().enumerate());
        }
        sorted.sort_by(|a, b| a.1.name.cmp(&b.1.name));
        let (order, choices): (Vec<usize>, Vec<Choice>) = sorted.into_iter().unzip();
        let label = |Example { args, choice, .. }: &Example| {
            let class = choice.map_or(Some(order.len()), |choice| order.iter().position(|&other| other == choice));
            let class = class.filter(|_| args.len() == question.params.len());
            let misfit =
                || EngineError::BadRequest("an example does not fit the question's parameters and choices".into());
            class.map(|class| (class, args.clone())).ok_or_else(misfit)
        };
        // Without arguments, all examples are the same text.
        let usable = question.examples.iter().filter(|_| !question.params.is_empty() && !order.is_empty());
        let mut examples = usable.map(label).collect::<Result<Vec<_>>>()?;
        examples.sort_unstable();
        examples.dedup();
        let meaning = |Choice { name, meaning }: &Choice| vec![if meaning.is_empty() { name } else { meaning }.clone()];
        let meanings = choices.iter().filter(|_| question.params.len() == 1).map(meaning).collect();
        Ok(Self { choices, examples, meanings, order, temperature: question.temperature, sample: question.sample })
    }

    /// One more than the choices, if some example is "none of these".
    pub fn classes(&self) -> usize {
        self.choices.len() + usize::from(self.examples.last().is_some_and(|&(class, _)| class == self.choices.len()))
    }

    /// The answer for these scores of the classes. `seed` matters only to a question that samples.
    pub fn answer(&self, scores: &[f64], seed: u64) -> Answer {
        Answer::choose(scores, &self.order, self.temperature, self.sample.then_some(seed))
    }
}
