//! What answers a machine's probes.

mod conversation;
#[cfg(feature = "models")]
mod engines;
mod text;

pub use conversation::{Memory, Piece, Speaker, Spoken, Turn};
#[cfg(feature = "models")]
pub use engines::ModelChoice;
#[cfg(feature = "models")]
pub(crate) use engines::{Exam, Trial, examine_with};
pub use text::TextModel;

use crate::HostError;
use afsmc_runtime::table::Probe;
use afsmc_runtime::{Answer, Content, Id, ProbeId, Request, Table};
use std::time::Instant;

/// A probe with its arguments.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// The probe's id, for finding what was prepared for it.
    pub id: ProbeId,
    /// The probe.
    pub probe: &'a Probe,
    /// Each argument as text.
    pub args: &'a [String],
    /// For `sample`. It differs from request to request, and is the same in every run with the same seed.
    pub seed: u64,
}

impl Question<'_> {
    /// An answer that picks a choice with this confidence, and spreads the rest evenly.
    pub fn choose(&self, choice: &str, confidence: f64) -> Content {
        Content::choice(self.probe, choice, confidence)
    }
}

/// A choice from a reply that came without probabilities. It fits no arm above threshold 0.
fn unweighed(name: String) -> Content {
    let reading = Some("text".into());
    Content::Choice { name, confidence: 0.0, entropy: 0.0, probabilities: Vec::new(), unlike: false, reading }
}

/// Why a model gave no answer. Either way the `decide` takes `else`.
#[derive(Debug)]
pub enum ModelFailure {
    /// It could not answer this question, for this reason.
    Question(String),
    /// It cannot answer any more, so the run ends.
    Lasting(HostError),
}

/// Something that answers probes. A closure from a [`Question`] to a result is one.
pub trait Model: Send {
    /// Answers one question.
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure>;

    /// Answers questions that wait together, each as it would alone.
    fn answer_all(&mut self, questions: &[Question<'_>]) -> Vec<Result<Content, ModelFailure>> {
        questions.iter().map(|question| self.answer(question)).collect()
    }

    /// The conversation, if this model holds it.
    fn speaker(&mut self) -> Option<&mut dyn Speaker> {
        None
    }
}

impl<F: FnMut(&Question<'_>) -> Result<Content, ModelFailure> + Send> Model for F {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        self(question)
    }
}

/// A run's models, and which probes each answers. Any other probe waits for `answer` lines.
#[derive(Default)]
pub struct Models {
    models: Vec<Box<dyn Model>>,
    /// For each probe, a position in `models`.
    by_probe: Vec<Option<usize>>,
    /// The position of the one that holds the conversation.
    speaker: Option<usize>,
    seed: u64,
}

impl Models {
    /// One model for all of a machine's probes.
    pub fn one(table: &Table, model: impl Model + 'static) -> Self {
        let mut models = Self::default();
        models.attach(&Vec::from_iter(table.probes.ids()), model);
        models
    }

    /// A closure in place of a model, for all of a machine's probes.
    pub fn from_fn(
        table: &Table,
        answer: impl FnMut(&Question<'_>) -> Result<Content, ModelFailure> + Send + 'static,
    ) -> Self {
        Self::one(table, answer)
    }

    /// Lets a model answer these probes, and hold the conversation if it has one.
    pub fn attach(&mut self, probes: &[ProbeId], mut model: impl Model + 'static) {
        self.speaker = model.speaker().map(|_| self.models.len()).or(self.speaker);
        for probe in probes {
            self.by_probe.resize(self.by_probe.len().max(probe.index() + 1), None);
            self.by_probe[probe.index()] = Some(self.models.len());
        }
        self.models.push(Box::new(model));
    }

    /// Sets the seed that `sample` and the conversation draw by.
    pub fn set_seed(&mut self, seed: u64) {
        self.speaker().into_iter().for_each(|speaker| speaker.set_seed(seed));
        self.seed = seed;
    }

    fn position_for(&self, probe: ProbeId) -> Option<usize> {
        self.by_probe.get(probe.index()).copied().flatten()
    }

    /// Whether a model answers this probe.
    pub fn answers(&self, probe: ProbeId) -> bool {
        self.position_for(probe).is_some()
    }

    /// Asks the probe's model, and times it. A failure is an answer too; one that lasts also gives its error.
    pub fn ask(&mut self, table: &Table, request: &Request) -> (Answer, Option<HostError>) {
        self.ask_all(table, &[request]).remove(0)
    }

    /// The same for questions that wait together. Each has its share of their time.
    pub(crate) fn ask_all(&mut self, table: &Table, requests: &[&Request]) -> Vec<(Answer, Option<HostError>)> {
        let started = Instant::now();
        let args = Vec::from_iter(requests.iter().map(|request| plain_args(table, request)));
        let unanswered = |_| Err(ModelFailure::Question("no model answers this probe".into()));
        let mut replies = Vec::from_iter(requests.iter().map(unanswered));
        for position in 0..self.models.len() {
            let own = (0..requests.len()).filter(|&place| self.position_for(requests[place].probe) == Some(position));
            let places = Vec::from_iter(own);
            let question = |&place: &usize| {
                let &Request { id, probe, .. } = requests[place];
                // An odd multiplier keeps the requests of neighbouring seeds apart.
                let seed = self.seed.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(id.0);
                Question { id: probe, probe: &table.probes[probe], args: &args[place], seed }
            };
            let questions = Vec::from_iter(places.iter().map(question));
            places
                .iter()
                .zip(self.models[position].answer_all(&questions))
                .for_each(|(&place, reply)| replies[place] = reply);
        }
        let ms = Some((started.elapsed().as_micros() / requests.len().max(1) as u128) as f64 / 1e3);
        let answer = |reply| match reply {
            Ok(content) => (Answer { content, ms }, None),
            Err(ModelFailure::Question(reason)) => (Answer { content: Content::Error(reason), ms }, None),
            Err(ModelFailure::Lasting(failure)) => {
                (Answer { content: Content::Error(failure.to_string()), ms }, Some(failure))
            }
        };
        replies.into_iter().map(answer).collect()
    }
}

/// A request's arguments as a model is shown them.
pub(crate) fn plain_args(table: &Table, request: &Request) -> Vec<String> {
    let args = table.probes[request.probe].signature.fields.iter().zip(&request.args);
    args.map(|(field, arg)| table.show(arg, &field.ty).plain().to_string()).collect()
}
