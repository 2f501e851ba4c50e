//! What the built-in engine and servers have in common, and the two jobs that are done with either.

use crate::HostError;
use crate::model::{Model, ModelFailure, Question};
use afsmc_engine::Progress;
use afsmc_runtime::table::{Example, Probe};
use afsmc_runtime::{Content, ProbeId, Table};
use std::collections::BTreeMap;
use std::time::Instant;

/// Something that prepares probes and answers them: the built-in engine, or a server.
pub(super) trait Engine: Send + 'static {
    /// A probe that is ready to be asked.
    type Prepared: Send;

    fn prepare(
        &self,
        table: &Table,
        probe: ProbeId,
        progress: impl FnMut(Progress),
    ) -> Result<Self::Prepared, HostError>;

    /// Prepares the probe without the examples of each fold in turn, and hands it to `test` with that fold.
    fn prepare_folds(
        &self,
        probe: &Probe,
        folds: &[Vec<usize>],
        progress: impl FnMut(Progress),
        test: impl FnMut(Self::Prepared, &[usize]) -> Result<(), HostError>,
    ) -> Result<(), HostError>;

    fn answer(&self, prepared: &Self::Prepared, question: &Question<'_>) -> Result<Content, ModelFailure>;
}

/// An engine with its probes.
pub(super) struct Ready<E: Engine> {
    pub(super) engine: E,
    prepared: BTreeMap<ProbeId, E::Prepared>,
}

impl<E: Engine> Ready<E> {
    /// Prepares every probe now, so that no answer's time includes it.
    pub(super) fn new<Hear: FnMut(Progress)>(
        engine: E,
        table: &Table,
        probes: &[ProbeId],
        mut progress: impl FnMut(&str) -> Hear,
    ) -> Result<Self, HostError> {
        let prepare = |&id: &ProbeId| Ok((id, engine.prepare(table, id, progress(&table.probes[id].signature.name))?));
        Ok(Self { prepared: probes.iter().map(prepare).collect::<Result<_, HostError>>()?, engine })
    }

    pub(super) fn prepared(&self, question: &Question<'_>) -> Result<&E::Prepared, ModelFailure> {
        self.prepared.get(&question.id).ok_or_else(|| ModelFailure::Question("the probe was not prepared".into()))
    }
}

impl<E: Engine> Model for Ready<E> {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        self.engine.answer(self.prepared(question)?, question)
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
    pub(crate) ms: f64,
}

/// Asks a probe about labelled examples. `answered` hears of each trial.
pub(super) fn examine(
    engine: &impl Engine,
    (table, id): (&Table, ProbeId),
    exam: Exam<'_>,
    progress: impl FnMut(Progress),
    answered: &mut dyn FnMut(Trial),
) -> Result<(), HostError> {
    let probe = &table.probes[id];
    let mut ask = |prepared: &_, place: usize, example: &Example| {
        let started = Instant::now();
        let content = match engine.answer(prepared, &Question { id, probe, args: &example.args, seed: place as u64 }) {
            Ok(content) => content,
            Err(ModelFailure::Question(reason)) => Content::Error(reason),
            Err(ModelFailure::Lasting(failure)) => return Err(failure),
        };
        answered(Trial { example: example.clone(), content, ms: started.elapsed().as_secs_f64() * 1e3 });
        Ok(())
    };
    match exam {
        Exam::Data(data) => {
            let prepared = engine.prepare(table, id, progress)?;
            data.iter().enumerate().try_for_each(|(place, example)| ask(&prepared, place, example))
        }
        Exam::Folds(folds) => engine.prepare_folds(probe, folds, progress, |prepared, fold| {
            fold.iter().try_for_each(|&place| ask(&prepared, place, &probe.examples[place]))
        }),
    }
}
