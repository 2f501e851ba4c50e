//! Lets afsmc's own engine answer probes.

use super::prepared::Engine;
use super::translate::{content, question, unprepared};
use crate::HostError;
use crate::model::{ModelFailure, Question};
use afsmc_engine::{self as engine, Progress};
use afsmc_runtime::table::Probe;
use afsmc_runtime::{Content, ProbeId, Table};

impl Engine for engine::Model {
    type Prepared = engine::Prepared;

    fn prepare(
        &self,
        table: &Table,
        probe: ProbeId,
        progress: impl FnMut(Progress),
    ) -> Result<Self::Prepared, HostError> {
        let probe = &table.probes[probe];
        self.prepare_with_progress(&question(probe), progress).map_err(|source| unprepared(probe, source))
    }

    fn prepare_folds(
        &self,
        probe: &Probe,
        folds: &[Vec<usize>],
        progress: impl FnMut(Progress),
        mut test: impl FnMut(Self::Prepared, &[usize]) -> Result<(), HostError>,
    ) -> Result<(), HostError> {
        let failed = |source| unprepared(probe, source);
        let question = question(probe);
        let prepared = self.prepare_without(&question, folds, progress).map_err(failed)?;
        prepared.zip(folds).try_for_each(|(prepared, fold)| test(prepared.map_err(failed)?, fold))
    }

    fn answer(&self, prepared: &Self::Prepared, question: &Question<'_>) -> Result<Content, ModelFailure> {
        Ok(content(question.probe, self.ask(prepared, question.args, question.seed)?))
    }
}
