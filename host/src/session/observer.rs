//! Hears every step of a session: passes its record on, counts it, and queues its ops and questions.

use super::{Op, Sink, Summary};
use crate::{HostError, Models};
use afsmc_compiler::Effects;
use afsmc_runtime::{Answer, Arena, Listener, ProbeId, Record, Request, RunState, Table};
use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) struct Observer<S> {
    pub(crate) effects: Effects,
    pub(super) sink: S,
    pub(super) summary: Summary,
    /// The ops that nobody has taken yet, if anybody will.
    pub(super) ops: Option<Vec<Op>>,
    /// The models, if they answer at once.
    pub(super) instant_models: Option<Models>,
    table: Arc<Table>,
    has_model: Arena<ProbeId, bool>,
    /// The questions that no model has begun on, oldest first.
    questions: VecDeque<Request>,
    /// The reason to stop.
    failure: Option<HostError>,
}

impl<S: Sink> Observer<S> {
    pub(super) fn new(table: Arc<Table>, models: &Models, sink: S, ops: Option<Vec<Op>>) -> Self {
        let has_model = table.probes.ids().map(|probe| models.answers(probe)).collect();
        let (effects, questions) = Default::default();
        Self {
            effects,
            sink,
            summary: Summary::new(&table),
            ops,
            instant_models: None,
            table,
            has_model,
            questions,
            failure: None,
        }
    }

    pub(crate) fn has_model(&self, probe: ProbeId) -> bool {
        self.has_model[probe]
    }

    /// The oldest question that is still open.
    pub(super) fn next_question(&mut self, state: &RunState) -> Option<Request> {
        std::iter::from_fn(|| self.questions.pop_front()).find(|request| state.is_open(request.id))
    }

    pub(crate) fn flush(&mut self) {
        let failure = self.sink.flush().err();
        self.fail(failure.map(HostError::Output));
    }

    pub(crate) fn fail(&mut self, failure: Option<HostError>) {
        if self.failure.is_none() {
            self.failure = failure;
        }
    }

    pub(crate) fn take_failure(&mut self) -> Result<(), HostError> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }
}

impl<S: Sink> Listener for Observer<S> {
    fn record(&mut self, record: &Record<'_>) {
        if let Err(failure) = self.sink.record(record) {
            self.fail(Some(HostError::Output(failure)));
        }
        self.summary.count(record);
        self.effects.add(record);
        if let Some(ops) = &mut self.ops {
            ops.extend(Op::all_of(record, &self.table));
        }
        for request in record.requests().filter(|request| self.has_model[request.probe]) {
            // While a model is slow, cancelled questions must not pile up.
            self.questions.retain(|older| record.state.is_open(older.id));
            self.questions.push_back(request);
        }
    }

    fn answer_now(&mut self, state: &RunState) -> Option<(Request, Answer)> {
        // After a lasting failure, a machine that asks again at once would never come to rest.
        self.instant_models.as_ref().filter(|_| self.failure.is_none())?;
        let request = self.next_question(state)?;
        self.flush();
        let (answer, failure) = self.instant_models.as_mut()?.ask(&self.table, &request);
        self.fail(failure);
        Some((request, answer))
    }

    /// Steps whose records cannot be written are not taken. A model's failure stops no timer.
    fn is_listening(&self) -> bool {
        !matches!(self.failure, Some(HostError::Output(_)))
    }
}
