//! Carries out the runs' ops and questions, and gives each machine what comes of them.

use super::inbox::Message;
use super::{Launch, Scheduler, Slot};
use crate::error::HostError;
use crate::instance::{CallJob, Job, OpHandler};
use crate::model::{Memory, ModelFailure, Piece, Spoken, Turn};
use crate::model_service::{ModelEvent, ModelService, Order, Task};
use crate::op::Op;
use crate::ops::NoteOp;
use crate::sink::{Sink, Speech};
use afsmc_compiler::standard::{CHUNK, FINISHED, PAUSED, RECALLED, StandardOp};
use afsmc_runtime::{CallReply, Callee, ToValue};
use std::ops::ControlFlow;

impl<S: Sink> Scheduler<S> {
    /// Takes what a model has ready, or begins the next job. Says whether there was anything to do.
    #[inline(always)]
    pub(crate) fn work(&mut self) -> bool {
        (self.runs.has_ready() || self.has_jobs_out() || !self.keys.unresumed.is_empty()) && self.work_once()
    }

    /// Whether the models' thread or an executor has something to give back.
    #[inline(always)]
    pub(super) fn has_jobs_out(&self) -> bool {
        self.model_tasks > 0 || !self.bound.executions.is_empty()
    }

    /// How many jobs wait for a flush, for room or for the models.
    pub(super) fn waiting_jobs(&self) -> usize {
        self.launches.len() + self.bound.waiting.len() + self.model_tasks
    }

    /// Whether a job waits for the next flush.
    #[inline(always)]
    pub(crate) fn has_launches(&self) -> bool {
        !self.launches.is_empty()
    }

    fn work_once(&mut self) -> bool {
        // After a lasting failure, a machine that asks again at once would never come to rest.
        if !self.may_go_on() {
            return false;
        }
        if self.has_jobs_out() && self.read_inbox() {
            return true;
        }
        while let Some(slot) = self.runs.next_ready() {
            let instance = &mut self.runs[slot].instance;
            match instance.agenda.next(&self.policy, instance.machine.state()) {
                None => continue,
                Some(Job::Question(asked)) => self.ask_models(slot, Task::Answer(asked)),
                Some(Job::Op(op)) => self.begin_op(slot, op),
                Some(Job::Call(CallJob::Begin(op))) => self.launches.push_back((slot, Launch::Bound(op))),
                Some(Job::Call(CallJob::Cancel(id))) => self.cancel_call(slot, id),
                Some(Job::Call(CallJob::Reply(op, result))) => {
                    let reply = CallReply { to: Callee::Id(op.number), attempt: op.attempt, result };
                    self.give(slot, op.replies(), |machine, tap| machine.reply(op.line, &reply, tap));
                }
            }
            self.runs.touch(slot);
            return true;
        }
        self.resume_next()
    }

    /// Takes messages up to the first for a run. Says whether there was one.
    pub(super) fn read_inbox(&mut self) -> bool {
        while let Some(message) = self.woken_by.take().or_else(|| self.inbox.messages.try_recv().ok()) {
            if self.read_message(message) {
                return true;
            }
        }
        false
    }

    fn read_message(&mut self, message: Message) -> bool {
        self.was_rung = true;
        match message {
            Message::Ring => {}
            Message::Command => self.commands.stir(),
            Message::Model(run, event) => {
                let (is_end, is_stale) = (!matches!(*event, ModelEvent::Piece { .. }), self.stale_model_tasks > 0);
                self.model_tasks -= usize::from(is_end);
                self.stale_model_tasks -= usize::from(is_end && is_stale);
                if let Some(slot) = self.runs.slot_of(run).filter(|_| !is_stale) {
                    self.take_from_model(slot, *event);
                }
                return true;
            }
            Message::Done(ticket, outcome) => {
                self.finish_execution(ticket, outcome);
                return true;
            }
        }
        false
    }

    fn begin_op(&mut self, slot: Slot, op: Op) {
        let handler = self.policy.handlers[op.op];
        let outcome = match handler {
            OpHandler::Report => Ok(()),
            OpHandler::Bound => {
                self.runs[slot].instance.agenda.current = Some(op.clone());
                return self.launches.push_back((slot, Launch::Bound(op)));
            }
            OpHandler::Standard(standard) => self.begin_standard(slot, &op, standard),
        };
        match outcome {
            Ok(()) if handler.is_turn() => {}
            // A program has had it since its step, unless it was the host's own then.
            Ok(()) if handler.is_output() && self.policy.hands_ops_over && !op.is_owed => {}
            Ok(()) if handler.is_output() && (self.policy.is_durable || self.policy.hands_ops_over) => {
                self.runs[slot].instance.agenda.outbox.push(op);
            }
            outcome => self.finish_op(slot, &op, outcome),
        }
    }

    fn begin_standard(&mut self, slot: Slot, op: &Op, standard: StandardOp) -> Result<(), String> {
        let text = |field| op.get::<String>(field).map_err(|flaw| flaw.to_string());
        let whole = |field| op.get::<i64>(field).map_err(|flaw| flaw.to_string());
        let think = || op.get::<bool>("think").map_err(|flaw| flaw.to_string());
        match standard {
            StandardOp::Emit => self.outlet.say(Speech::Emitted(&text("text")?)),
            StandardOp::AskUser => self.outlet.say(Speech::Question(&text("question")?)),
            StandardOp::Reflect => {
                self.begin_turn(slot, op, Turn::Reflect { prompt: text("prompt")?, think: think()? })
            }
            StandardOp::Resume => self.begin_turn(slot, op, Turn::Resume { think: think()? }),
            StandardOp::Yield => self.begin_turn(slot, op, Turn::Yield),
            StandardOp::Note => drop(self.use_notes(slot, NoteOp::Add(&text("text")?))?),
            StandardOp::EditCell => drop(self.use_notes(slot, NoteOp::EditCell(&text("name")?, &text("value")?))?),
            StandardOp::Recall => {
                let found = self.use_notes(slot, NoteOp::Recall(&text("query")?, whole("limit")?))?;
                self.reply(slot, op, RECALLED, &[&found]);
            }
            StandardOp::Read => {
                let root = self.root.as_ref().ok_or("`read` opens no file without `--root`")?;
                let is_private = |path: &_| self.outlet.journal.as_ref().is_some_and(|journal| journal.owns(path));
                let chunk = root.read(&text("path")?, (whole("from")?, whole("bytes")?), is_private)?;
                self.reply(slot, op, CHUNK, &[&chunk.text, &chunk.next, &chunk.last]);
            }
        }
        Ok(())
    }

    /// Strikes an op off, in the same transaction as what came of it.
    pub(crate) fn finish_op(&mut self, slot: Slot, op: &Op, outcome: Result<(), String>) {
        tracing::debug!(op = op.name(), id = %op.number, ?outcome, "finished");
        if self.policy.is_durable {
            self.runs[slot].instance.agenda.finished.push(op.number);
        }
        self.runs.touch(slot);
        if let Err(cause) = outcome {
            let reason = format!("`{}` failed: {cause}", op.name());
            self.give(slot, op.replies(), |machine, tap| machine.send_error(op.line, &reason, tap));
        }
    }

    fn reply(&mut self, slot: Slot, op: &Op, event: &str, fields: &[&dyn ToValue]) {
        self.give(slot, op.replies(), |machine, tap| machine.send_named(op.line, event, fields, tap));
    }

    fn use_notes(&mut self, slot: Slot, op: NoteOp<'_>) -> Result<String, String> {
        let run = self.runs[slot].id;
        if !self.policy.is_durable {
            return self.notes.apply(run.0, op);
        }
        self.outlet.with_journal(|journal| journal.use_notes(run, op)).ok_or_else(|| "the store failed".into())
    }

    fn begin_turn(&mut self, slot: Slot, op: &Op, turn: Turn) {
        if !matches!(turn, Turn::Resume { .. }) {
            self.outlet.say(Speech::End);
        }
        self.runs[slot].instance.agenda.current = Some(op.clone());
        self.ask_models(slot, Task::Converse(turn, self.policy.is_durable || self.keys.resident_runs.is_some()));
    }

    fn ask_models(&mut self, slot: Slot, task: Task) {
        self.runs[slot].instance.agenda.awaits_model = true;
        self.launches.push_back((slot, Launch::Model(task)));
    }

    /// Begins the jobs that have waited for a flush.
    pub(super) fn launch(&mut self) {
        for (slot, launch) in std::mem::take(&mut self.launches) {
            match launch {
                Launch::Model(task) => self.launch_task(slot, task),
                Launch::Bound(op) if self.may_go_on() => self.start_bound(slot, op),
                Launch::Bound(_) => {}
            }
        }
    }

    fn launch_task(&mut self, slot: Slot, task: Task) {
        let question = if let Task::Answer(asked) = &task { Some(asked.request.id) } else { None };
        let (run, conversation) = (self.runs[slot].id, self.conversation_for(slot, &task));
        let Self { models, outlet, inbox: super::Inbox { stop, .. }, .. } = self;
        let event = match models {
            _ if !outlet.is_open() || stop.is_requested() => None,
            ModelService::Thread(tasks) => {
                self.model_tasks += usize::from(tasks.send(Order { run, conversation, task }).is_ok());
                return;
            }
            ModelService::Inline(models) => {
                let mut flow = ControlFlow::Continue(());
                let event = task.perform(models, &self.policy.table, &mut |piece| {
                    outlet.with_sink(|sink| say_piece(sink, piece).and_then(|()| sink.flush()));
                    if stop.is_requested() || outlet.has_failed() {
                        flow = ControlFlow::Break(());
                    }
                    flow
                });
                flow.is_continue().then_some(event)
            }
        };
        match event {
            Some(event) => self.take_from_model(slot, event),
            // An aborted turn stays unfinished, so a resumed run takes it again.
            None => {
                self.runs[slot].instance.agenda.put_back(question);
                self.runs.touch(slot);
            }
        }
    }

    /// The conversation that the models must take up before a task, if they have another run's.
    fn conversation_for(&mut self, slot: Slot, task: &Task) -> Option<Vec<Memory>> {
        let run = self.runs[slot].id;
        if !task.needs_conversation(&self.policy.table) || self.speaking_for.replace(run) == Some(run) {
            return None;
        }
        Some(
            self.outlet
                .with_journal(|journal| journal.conversation(run))
                .unwrap_or_else(|| self.runs[slot].conversation.clone()),
        )
    }

    fn take_from_model(&mut self, slot: Slot, event: ModelEvent) {
        let resident = &mut self.runs[slot];
        resident.instance.agenda.awaits_model &= matches!(event, ModelEvent::Piece { .. });
        let failure = match event {
            ModelEvent::Piece { thinking, text } => {
                return self.outlet.with_sink(|sink| say_piece(sink, Piece { thinking, text: &text }));
            }
            ModelEvent::Answered(asked, answer, failure) => {
                self.give(slot, asked.stream.into(), |machine, tap| machine.answer(&asked.request, &answer, tap));
                failure
            }
            ModelEvent::Conversed(spoken, memory) => {
                let (run, op) = (resident.id, resident.instance.agenda.current.take());
                match memory {
                    Some(memory) if self.policy.is_durable => {
                        self.outlet.with_journal(|journal| journal.remember(run, &memory));
                    }
                    Some(memory @ Memory::Checkpoint(_)) => resident.conversation = vec![memory],
                    memory => resident.conversation.extend(memory),
                }
                op.and_then(|op| self.finish_turn(slot, &op, spoken))
            }
        };
        failure.into_iter().for_each(|failure| self.outlet.fail(failure));
    }

    /// Gives the failure, if it is a lasting one.
    fn finish_turn(&mut self, slot: Slot, op: &Op, spoken: Result<Option<Spoken>, ModelFailure>) -> Option<HostError> {
        if !matches!(spoken, Ok(Some(Spoken::Paused { .. }))) {
            self.outlet.say(Speech::End);
        }
        match &spoken {
            Ok(Some(Spoken::Paused { thinking, text })) => self.reply(slot, op, PAUSED, &[thinking, text]),
            Ok(Some(Spoken::Finished { text })) => self.reply(slot, op, FINISHED, &[text]),
            _ => {}
        }
        let (outcome, failure) = match spoken {
            Ok(_) => (Ok(()), None),
            Err(ModelFailure::Question(reason)) => (Err(reason), None),
            Err(ModelFailure::Lasting(failure)) => (Err(failure.to_string()), Some(failure)),
        };
        self.finish_op(slot, op, outcome);
        failure
    }
}

fn say_piece(sink: &mut impl Sink, Piece { thinking, text }: Piece<'_>) -> std::io::Result<()> {
    match (text.is_empty(), thinking) {
        (true, _) => Ok(()),
        (_, true) => sink.say(Speech::Thought(text)),
        (_, false) => sink.say(Speech::Response(text)),
    }
}
