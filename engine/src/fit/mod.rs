//! Learning a question's choices from labelled examples.
//!
//! Each example is observed once. Heads are fitted to what was seen, and everything that needs a
//! judgement (their confidence, what counts as unlike, when to stop early) is settled on examples
//! that were left out of the fit.

mod calibration;
mod cholesky;
mod head;
mod ladder;
mod observer;
mod ridge;
mod terms;
mod vectors;

pub(crate) use self::calibration::{Belief, Calibration, Case};
pub(crate) use self::head::Head;
pub(crate) use self::ladder::{Depth, Ladder};
pub(crate) use self::observer::Observer;
pub(crate) use self::terms::Terms;
use crate::error::{EngineError, Result};
use crate::question::{Choice, Example, Question};

/// What has been seen of one text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observation {
    pub terms: Terms,
    /// As far as the text has been taken: the mean of its tokens' embeddings; their mean state
    /// after 3/8 of the layers; the prompt's last state after 3/4 of them and before the last;
    /// and the same two at the end of an aside.
    pub states: Vec<Vec<f32>>,
    /// The log-probability of each choice's own word, or none.
    pub words: Vec<f64>,
}

/// A text with its class.
pub(crate) type Taught<'a> = (&'a Observation, usize);

/// The texts to learn from.
pub(crate) struct Lesson<'a> {
    /// In the order of [`labelled`].
    pub examples: Vec<Taught<'a>>,
    /// The choices' meanings. They serve as further examples, but nothing is judged by them.
    pub meanings: Vec<Taught<'a>>,
    pub choices: usize,
    /// One more than the choices, if some example is "none of these".
    pub classes: usize,
}

impl<'a> Lesson<'a> {
    pub(crate) fn new(examples: Vec<Taught<'a>>, meanings: &'a [Observation], choices: usize) -> Self {
        let classes = choices + usize::from(examples.iter().any(|&(_, class)| class == choices));
        Self { examples, meanings: meanings.iter().zip(0..).collect(), choices, classes }
    }
}

/// An example's class and arguments. The class is its choice's place in the canonical order, and
/// "none of these" comes after them all.
pub(crate) type Labelled<'a> = (usize, &'a [String]);

/// The distinct examples, sorted, so that the order in which they are written changes nothing.
/// A repeat would also vouch for itself when it is left out.
pub(crate) fn labelled<'a>(
    question: &Question,
    examples: impl IntoIterator<Item = &'a Example>,
    order: &[usize],
) -> Result<Vec<Labelled<'a>>> {
    let label = |example: &'a Example| {
        let class = example.choice.map_or(Some(order.len()), |choice| order.iter().position(|&other| other == choice));
        let class = class.filter(|_| example.args.len() == question.params.len());
        let misfit = || EngineError::BadRequest("an example does not fit the question's parameters and choices".into());
        class.map(|class| (class, example.args.as_slice())).ok_or_else(misfit)
    };
    // Without arguments, all examples are the same text.
    let usable = examples.into_iter().filter(|_| !question.params.is_empty() && !order.is_empty());
    let mut all = usable.map(label).collect::<Result<Vec<_>>>()?;
    all.sort_unstable();
    all.dedup();
    Ok(all)
}

/// The choices' meanings as arguments. Only a question with one parameter has texts of that form.
pub(crate) fn meanings(question: &Question, choices: &[&Choice]) -> Vec<[String; 1]> {
    let meaning = |choice: &&Choice| [if choice.meaning.is_empty() { &choice.name } else { &choice.meaning }.clone()];
    choices.iter().filter(|_| question.params.len() == 1).map(meaning).collect()
}
