//! Hears every step of a session: stores its record, passes it on, counts it, and queues its ops and questions.

use super::agenda::{Agenda, Asked};
use super::{Op, Sink, Speech, Summary};
use crate::ops::Duty;
use crate::store::{Prompt, Store, StoreError};
use crate::stream::Stream;
use crate::{HostError, Models};
use afsmc_compiler::Effects;
use afsmc_runtime::{Listener, OpNumber, Record, Table};
use std::sync::Arc;

pub(crate) struct Observer<S> {
    pub(crate) effects: Effects,
    pub(crate) agenda: Agenda,
    /// What prompts the next record.
    pub(super) prompt: Prompt,
    pub(super) sink: S,
    pub(super) summary: Summary,
    /// The ops that nobody has taken yet, if anybody will.
    pub(super) ops: Option<Vec<Op>>,
    pub(crate) store: Option<Store>,
    /// The store has failed, so the machine is ahead of it for good.
    pub(super) has_lost_store: bool,
    table: Arc<Table>,
    /// The reason to stop.
    failure: Option<HostError>,
}

impl<S: Sink> Observer<S> {
    pub(super) fn new(table: Arc<Table>, models: &Models, sink: S, ops: Option<Vec<Op>>, store: Option<Store>) -> Self {
        Self {
            effects: Effects::default(),
            agenda: Agenda::new(&table, models),
            prompt: Prompt::Machine,
            sink,
            summary: Summary::new(&table),
            ops,
            store,
            has_lost_store: false,
            table,
            failure: None,
        }
    }

    pub(crate) fn is_storing(&self) -> bool {
        self.store.is_some()
    }

    /// Does something with the store, if there is one. A failure ends the run, and nothing more is stored or put out.
    pub(crate) fn with_store<T>(&mut self, action: impl FnOnce(&mut Store) -> Result<T, StoreError>) -> Option<T> {
        match action(self.store.as_mut()?) {
            Ok(result) => return Some(result),
            Err(failure) => self.failure = Some(failure.into()),
        }
        (self.store, self.has_lost_store) = (None, true);
        None
    }

    #[inline(always)]
    pub(crate) fn with_sink(&mut self, action: impl FnOnce(&mut S) -> std::io::Result<()>) {
        if !self.has_lost_store
            && let Err(failure) = action(&mut self.sink)
        {
            self.fail(Some(HostError::Output(failure)));
        }
    }

    pub(super) fn say(&mut self, speech: Speech<'_>) {
        self.with_sink(|sink| sink.say(speech));
    }

    /// Puts an op where it will be dealt with.
    pub(super) fn queue(&mut self, op: Op) {
        let duty = self.agenda.duties[op.op];
        match (&mut self.ops, duty) {
            (Some(ops), Duty::Report) => return ops.push(op),
            (None, Duty::Report) => return self.put_out(&op),
            (Some(ops), _) if duty.is_output() => ops.push(op.clone()),
            _ => {}
        }
        self.agenda.ops.push_back(op);
    }

    /// The sink has the op, which is all there is to do, unless a program is to take it.
    pub(super) fn put_out(&mut self, op: &Op) {
        if let (Some(store), None) = (&mut self.store, &self.ops) {
            store.hand_over(op.number);
        }
    }

    pub(crate) fn fail(&mut self, failure: Option<HostError>) {
        if self.failure.is_none() {
            self.failure = failure;
        }
    }

    #[inline(always)]
    pub(crate) fn take_failure(&mut self) -> Result<(), HostError> {
        if self.has_failed() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    fn queue_questions(&mut self, record: &Record<'_>) {
        for request in record.requests() {
            if self.agenda.has_model[request.probe] || self.is_storing() {
                // While a model is slow, cancelled questions must not pile up.
                self.agenda.questions.retain(|older| record.state.is_open(older.request.id));
                let (step, stream) = (record.step, Stream::from(*record.origin));
                self.agenda.questions.push(Asked { request, step, stream, is_begun: false });
            }
        }
    }

    fn queue_ops(&mut self, record: &Record<'_>) {
        for (position, (op, args)) in (0..).zip(record.report.ops()) {
            if self.agenda.duties[op] != Duty::Report || self.ops.is_some() || self.is_storing() {
                let (number, table) = (OpNumber { step: record.step, position }, self.table.clone());
                let op = Op {
                    table,
                    op,
                    args: args.into(),
                    number,
                    line: record.line,
                    stream: Stream::from(*record.origin),
                };
                self.with_store(|store| store.add_op(&op));
                self.queue(op);
            }
        }
    }
}

impl<S: Sink> Listener for Observer<S> {
    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) {
        let prompt = std::mem::replace(&mut self.prompt, Prompt::Machine);
        if self.is_storing() {
            self.with_store(|store| store.add_step(record, prompt));
        }
        self.with_sink(|sink| sink.record(record));
        self.summary.count(record);
        self.effects.add(record);
        if record.report.has_output() {
            self.queue_ops(record);
            self.queue_questions(record);
        }
    }

    /// Steps whose records cannot be written are not taken. A model's failure stops no timer.
    fn is_listening(&self) -> bool {
        !self.has_lost_store && !matches!(self.failure, Some(HostError::Output(_)))
    }
}
