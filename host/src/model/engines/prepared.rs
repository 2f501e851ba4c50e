//! What the built-in engine and servers have in common, and the two jobs that are done with either.

use crate::HostError;
use crate::model::{Model, ModelFailure, Question};
use afsmc_engine::Progress;
use afsmc_runtime::table::Example;
use afsmc_runtime::{Content, ProbeId, Table};
use std::collections::BTreeMap;
use std::time::Instant;

/// How many of an exam's texts are asked alone, and how many of the rest at once.
const TIMED: usize = 100;
const BATCH: usize = 64;

/// Hears of slow work: with a model's spec of its download and packing, and without one of a fit.
pub(super) type Hearing<'a> = afsmc_engine::Listener<'a>;

/// Something that prepares probes and answers them: the built-in engine, or a server at a socket.
pub(super) trait Answerer: Send + 'static {
    /// A probe that is ready to be asked.
    type Prepared: Send;

    fn prepare(&self, table: &Table, probe: ProbeId, hear: Hearing) -> Result<Self::Prepared, HostError>;

    /// Prepares the probe without the examples of each fold in turn, and hands it to `test` with that fold.
    fn prepare_folds(
        &self,
        probe: (&Table, ProbeId),
        folds: &[Vec<usize>],
        hear: Hearing,
        test: impl FnMut(Self::Prepared, &[usize]) -> Result<(), HostError>,
    ) -> Result<(), HostError>;

    fn answer_all(&self, all: &[(&Self::Prepared, &Question<'_>)]) -> Vec<Result<Content, ModelFailure>>;
}

/// Reports to a listener of each subject's own: a model, or else the probe `name`.
pub(super) fn hearing<Hear: FnMut(Progress)>(
    name: &str,
    mut progress: impl FnMut(&str) -> Hear,
) -> impl FnMut(Option<&str>, Progress) {
    let mut current: Option<(String, Hear)> = None;
    move |subject, step| {
        let subject = subject.unwrap_or(name);
        current.take_if(|(shown, _)| shown != subject);
        current.get_or_insert_with(|| (subject.into(), progress(subject))).1(step);
    }
}

/// An engine with its probes.
pub(super) struct Ready<E: Answerer> {
    pub(super) engine: E,
    prepared: BTreeMap<ProbeId, E::Prepared>,
}

impl<E: Answerer> Ready<E> {
    /// Prepares every probe now, so that no answer's time includes it.
    pub(super) fn new<Hear: FnMut(Progress)>(
        engine: E,
        table: &Table,
        probes: &[ProbeId],
        mut progress: impl FnMut(&str) -> Hear,
    ) -> Result<Self, HostError> {
        let prepare = |&id: &ProbeId| {
            Ok((id, engine.prepare(table, id, &mut hearing(&table.probes[id].signature.name, &mut progress))?))
        };
        Ok(Self { prepared: probes.iter().map(prepare).collect::<Result<_, HostError>>()?, engine })
    }

    pub(super) fn prepared(&self, question: &Question<'_>) -> Result<&E::Prepared, ModelFailure> {
        self.prepared.get(&question.id).ok_or_else(|| ModelFailure::Question("the probe was not prepared".into()))
    }
}

impl<E: Answerer> Model for Ready<E> {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        self.engine.answer_all(&[(self.prepared(question)?, question)]).remove(0)
    }

    fn answer_all(&mut self, questions: &[Question<'_>]) -> Vec<Result<Content, ModelFailure>> {
        match questions
            .iter()
            .map(|question| Ok((self.prepared(question)?, question)))
            .collect::<Result<Vec<_>, ModelFailure>>()
        {
            Ok(all) => self.engine.answer_all(&all),
            Err(_) => questions.iter().map(|question| self.answer(question)).collect(),
        }
    }
}

/// What to put to a probe.
#[derive(Clone, Copy)]
pub(crate) enum Exam<'a> {
    /// These examples.
    Data(&'a [Example]),
    /// Its own examples, each while those of its fold are left out of the fit.
    Folds(&'a [Vec<usize>]),
}

/// A labelled example, with what the probe made of it.
pub(crate) struct Trial {
    pub(crate) example: Example,
    pub(crate) content: Content,
    /// Its time, if it was asked alone.
    pub(crate) ms: Option<f64>,
}

/// Asks a probe about labelled examples. `answered` hears of each trial.
pub(super) fn examine(
    engine: &impl Answerer,
    (table, id): (&Table, ProbeId),
    exam: Exam<'_>,
    hear: Hearing,
    answered: &mut dyn FnMut(Trial),
) -> Result<(), HostError> {
    let probe = &table.probes[id];
    let mut ask = |prepared: &_, examples: Vec<(usize, &Example)>| {
        // The first are asked one by one, for their times.
        let (timed, rest) = examples.split_at(examples.len().min(TIMED));
        for batch in timed.chunks(1).chain(rest.chunks(BATCH)) {
            let questions =
                batch.iter().map(|&(place, example)| Question { id, probe, args: &example.args, seed: place as u64 });
            let (questions, started) = (Vec::from_iter(questions), Instant::now());
            let answers = engine.answer_all(&Vec::from_iter(questions.iter().map(|question| (prepared, question))));
            let ms = (batch.len() == 1).then(|| started.elapsed().as_secs_f64() * 1e3);
            for (&(_, example), answer) in batch.iter().zip(answers) {
                let content = match answer {
                    Ok(content) => content,
                    Err(ModelFailure::Question(reason)) => Content::Error(reason),
                    Err(ModelFailure::Lasting(failure)) => return Err(failure),
                };
                answered(Trial { example: example.clone(), content, ms });
            }
        }
        Ok(())
    };
    match exam {
        Exam::Data(data) => {
            // In strides, so that the timed ones come from all over the data.
            let mut examples = Vec::from_iter(data.iter().enumerate());
            examples.sort_by_key(|(place, _)| place % data.len().div_ceil(TIMED));
            ask(&engine.prepare(table, id, hear)?, examples)
        }
        Exam::Folds(folds) => engine.prepare_folds((table, id), folds, hear, |prepared, fold| {
            ask(&prepared, fold.iter().map(|&place| (place, &probe.examples[place])).collect())
        }),
    }
}
