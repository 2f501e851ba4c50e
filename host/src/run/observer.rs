//! Hears every step of a run: passes its record on, counts it, and queues its questions.

use super::{Sink, Summary};
use crate::{HostError, Models};
use afsmc_compiler::Effects;
use afsmc_runtime::{Answer, Arena, Listener, Machine, ProbeId, Record, Request, RunState, Table};
use std::collections::VecDeque;
use std::sync::Arc;

pub(super) struct Observer<'a> {
    pub(super) table: Arc<Table>,
    pub(super) effects: Effects,
    /// On the virtual clock, the models that answer at once.
    pub(super) instant_models: Option<Models>,
    sink: &'a mut dyn Sink,
    summary: Summary,
    has_model: Arena<ProbeId, bool>,
    /// The questions that no model has begun on, oldest first.
    questions: VecDeque<Request>,
    /// The reason to stop. The answer that reports a model's failure is still taken.
    failure: Option<HostError>,
}

impl<'a> Observer<'a> {
    pub(super) fn new(table: Arc<Table>, models: &Models, sink: &'a mut dyn Sink) -> Self {
        let has_model = table.probes.ids().map(|probe| models.answers(probe)).collect();
        let (effects, questions) = Default::default();
        Self {
            summary: Summary::new(&table),
            table,
            effects,
            instant_models: None,
            sink,
            has_model,
            questions,
            failure: None,
        }
    }

    pub(super) fn has_model(&self, probe: ProbeId) -> bool {
        self.has_model[probe]
    }

    /// The oldest question that is still open.
    pub(super) fn next_question(&mut self, state: &RunState) -> Option<Request> {
        std::iter::from_fn(|| self.questions.pop_front()).find(|request| state.is_open(request.id))
    }

    pub(super) fn flush(&mut self) {
        let failure = self.sink.flush().err();
        self.fail(failure.map(HostError::Output));
    }

    pub(super) fn fail(&mut self, failure: Option<HostError>) {
        if self.failure.is_none() {
            self.failure = failure;
        }
    }

    pub(super) fn finish(mut self, machine: &Machine) -> (Summary, Result<(), HostError>) {
        self.flush();
        self.summary.finish(machine);
        (self.summary, self.failure.map_or(Ok(()), Err))
    }
}

impl Listener for Observer<'_> {
    fn record(&mut self, record: &Record<'_>) {
        if let Err(failure) = self.sink.record(record) {
            self.fail(Some(HostError::Output(failure)));
        }
        self.summary.count(record);
        self.effects.add(record);
        for request in record.requests().filter(|request| self.has_model[request.probe]) {
            // While a model is slow, cancelled questions must not pile up.
            self.questions.retain(|older| record.state.is_open(older.id));
            self.questions.push_back(request);
        }
    }

    fn answer_now(&mut self, state: &RunState) -> Option<(Request, Answer)> {
        self.instant_models.as_ref()?;
        let request = self.next_question(state)?;
        self.flush();
        let (answer, failure) = self.instant_models.as_mut()?.ask(&self.table, &request);
        self.fail(failure);
        Some((request, answer))
    }

    fn is_listening(&self) -> bool {
        self.failure.is_none()
    }
}
