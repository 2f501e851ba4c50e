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

    pub(crate) fn answers(&self, probe: ProbeId) -> bool {
        self.position_for(probe).is_some()
    }

    /// Asks questions that wait together. The answers are in their order.
    pub(crate) fn ask_all(&mut self, table: &Table, requests: &[&Request]) -> Vec<(Answer, Option<HostError>)> {
        requests.iter().map(|request| self.ask(table, request)).collect()
    }

    /// Asks the probe's model, and times it. A failure is an answer too; one that lasts also gives its error.
    pub(crate) fn ask(&mut self, table: &Table, request: &Request) -> (Answer, Option<HostError>) {
        let started = Instant::now();
        let probe = &table.probes[request.probe];
        let args = probe.signature.fields.iter().zip(&request.args);
        let args: Vec<String> = args.map(|(field, arg)| table.show(arg, &field.ty).plain().to_string()).collect();
        // An odd multiplier keeps the requests of neighbouring seeds apart.
        let seed = self.seed.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(request.id.0);
        let question = Question { id: request.probe, probe, args: &args, seed };
        let (content, failure) =
            match self.position_for(request.probe).map(|position| self.models[position].answer(&question)) {
                Some(Ok(content)) => (content, None),
                Some(Err(ModelFailure::Question(reason))) => (Content::Error(reason), None),
                Some(Err(ModelFailure::Lasting(failure))) => (Content::Error(failure.to_string()), Some(failure)),
                None => (Content::Error("no model answers this probe".into()), None),
            };
        (Answer { content, ms: Some(started.elapsed().as_micros() as f64 / 1e3) }, failure)
    }
}
