//! Carries out a session's ops and questions, and gives the machine what comes of them.

use super::agenda::Job;
use super::background::{News, Task, Workplace};
use super::{Op, Session, Sink, Speech};
use crate::ops::{Duty, notes};
use crate::{HostError, ModelFailure, Piece, Spoken, Turn};
use afsmc_runtime::{Listener, ToValue};
use rusqlite::Connection;
use std::ops::ControlFlow;

/// Stores the steps so far, and puts them out.
pub(crate) type Flush<'a, S> = &'a mut dyn FnMut(&mut Session<S>);

impl<S: Sink> Session<S> {
    /// Takes what a model has ready, or begins the next job. Says whether there was anything to do.
    ///
    /// An op that is bound to a command only becomes the agenda's current one: running it is the caller's job.
    #[inline(always)]
    pub(crate) fn work(&mut self, flush: Flush<'_, S>) -> bool {
        (!self.observer.agenda.is_empty() || self.models.is_busy()) && self.work_once(flush)
    }

    fn work_once(&mut self, flush: Flush<'_, S>) -> bool {
        // After a lasting failure, a machine that asks again at once would never come to rest.
        if self.observer.has_failed() || self.stop.is_requested() {
            return false;
        }
        if let Some(news) = self.models.news() {
            self.take_news(news);
            return true;
        }
        let is_model_free = !self.models.is_busy();
        match self.observer.agenda.next(self.machine.table(), self.machine.state(), is_model_free) {
            None => return false,
            Some(Job::Question(asked)) => self.begin_task(Task::Answer(asked), flush),
            Some(Job::Op(op)) => {
                if let Err(reason) = self.begin_op(&op, flush) {
                    self.finish_op(&op, Err(reason));
                }
            }
        }
        true
    }

    fn begin_op(&mut self, op: &Op, flush: Flush<'_, S>) -> Result<(), String> {
        let text = |field| op.get::<String>(field).map_err(|flaw| flaw.to_string());
        let whole = |field| op.get::<i64>(field).map_err(|flaw| flaw.to_string());
        let think = || op.get::<bool>("think").map_err(|flaw| flaw.to_string());
        let duty = self.observer.agenda.duties[op.op];
        match duty {
            Duty::Report => {}
            Duty::Emit => self.observer.say(Speech::Emitted(&text("text")?)),
            Duty::AskUser => self.observer.say(Speech::Question(&text("question")?)),
            Duty::Command => self.observer.agenda.current = Some(op.clone()),
            Duty::Reflect => self.begin_turn(op, Turn::Reflect { prompt: text("prompt")?, think: think()? }, flush),
            Duty::Resume => self.begin_turn(op, Turn::Resume { think: think()? }, flush),
            Duty::Yield => self.begin_turn(op, Turn::Yield, flush),
            Duty::Note => {
                let text = text("text")?;
                self.with_notes(|notes| notes::add(notes, None, &text))?;
            }
            Duty::EditCell => {
                let (name, value) = (text("name")?, text("value")?);
                self.with_notes(|notes| notes::edit_cell(notes, &name, &value))?;
            }
            Duty::Recall => {
                let (query, limit) = (text("query")?, whole("limit")?);
                let found = self.with_notes(|notes| notes::recall(notes, &query, limit))?;
                self.reply(op, "recalled", &[&found]);
            }
            Duty::Read => {
                let root = self.root.as_ref().ok_or("`read` opens no file without `--root`")?;
                let is_private = |path: &_| self.observer.store.as_ref().is_some_and(|store| store.owns(path));
                let chunk = root.read(&text("path")?, (whole("from")?, whole("bytes")?), is_private)?;
                self.reply(op, "chunk", &[&chunk.text, &chunk.next, &chunk.last]);
            }
        }
        if duty.is_output() {
            self.observer.put_out(op);
        } else if duty != Duty::Command && !duty.is_turn() {
            self.finish_op(op, Ok(()));
        }
        Ok(())
    }

    /// Strikes an op off, in the same transaction as what came of it.
    pub(crate) fn finish_op(&mut self, op: &Op, outcome: Result<(), String>) {
        self.observer.with_store(|store| store.finish_op(op.number));
        if let Err(cause) = outcome {
            let reason = format!("`{}` failed: {cause}", op.name());
            let unheard = self.observer.summary.unheard_errors;
            self.give(op.replies(), |machine, observer| machine.send_error(op.line, &reason, observer));
            if self.observer.summary.unheard_errors > unheard {
                self.observer.effects.failure.get_or_insert(("error", reason));
            }
        }
    }

    fn reply(&mut self, op: &Op, event: &str, fields: &[&dyn ToValue]) {
        self.give(op.replies(), |machine, observer| machine.send_named(op.line, event, fields, observer));
    }

    fn with_notes<T>(&mut self, action: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, String> {
        if self.observer.is_storing() {
            return self.observer.with_store(|store| store.write(action)).ok_or_else(|| "the store failed".into());
        }
        let outcome = match &self.notes {
            Some(notes) => action(notes),
            None => notes::in_memory().and_then(|notes| action(self.notes.insert(notes))),
        };
        outcome.map_err(|failure| failure.to_string())
    }

    fn begin_turn(&mut self, op: &Op, turn: Turn, flush: Flush<'_, S>) {
        if !matches!(turn, Turn::Resume { .. }) {
            self.observer.say(Speech::End);
        }
        self.observer.agenda.current = Some(op.clone());
        self.begin_task(Task::Converse(turn, self.observer.is_storing()), flush);
    }

    fn begin_task(&mut self, task: Task, flush: Flush<'_, S>) {
        flush(self);
        let Self { models, observer, machine, stop, .. } = self;
        let models = match models {
            _ if !observer.is_listening() => return observer.agenda.put_back(&task),
            Workplace::Apart(background) => return background.begin(task),
            Workplace::Here(models) => models,
        };
        let mut flow = ControlFlow::Continue(());
        let news = task.clone().perform(models, machine.table(), &mut |piece| {
            observer.with_sink(|sink| say_piece(sink, piece).and_then(|()| sink.flush()));
            if stop.is_requested() || observer.has_failed() {
                flow = ControlFlow::Break(());
            }
            flow
        });
        // An aborted turn stays unfinished, so a resumed run takes it again.
        if flow.is_continue() { self.take_news(news) } else { observer.agenda.put_back(&task) }
    }

    fn take_news(&mut self, news: News) {
        match news {
            News::Piece { thinking, text } => {
                self.observer.with_sink(|sink| say_piece(sink, Piece { thinking, text: &text }));
            }
            News::Answered(asked, answer, failure) => {
                self.give(asked.stream.into(), |machine, observer| machine.answer(&asked.request, &answer, observer));
                self.observer.fail(failure);
            }
            News::Conversed(spoken, memory) => {
                self.observer.with_store(|store| memory.map_or(Ok(()), |memory| store.remember(&memory)));
                let failure = self.observer.agenda.current.take().and_then(|op| self.finish_turn(&op, spoken));
                self.observer.fail(failure);
            }
        }
    }

    /// Gives the failure, if it is a lasting one.
    fn finish_turn(&mut self, op: &Op, spoken: Result<Option<Spoken>, ModelFailure>) -> Option<HostError> {
        if !matches!(spoken, Ok(Some(Spoken::Paused { .. }))) {
            self.observer.say(Speech::End);
        }
        match &spoken {
            Ok(Some(Spoken::Paused { thinking, text })) => self.reply(op, "paused", &[thinking, text]),
            Ok(Some(Spoken::Finished { text })) => self.reply(op, "finished", &[text]),
            _ => {}
        }
        let (outcome, failure) = match spoken {
            Ok(_) => (Ok(()), None),
            Err(ModelFailure::Question(reason)) => (Err(reason), None),
            Err(ModelFailure::Lasting(failure)) => (Err(failure.to_string()), Some(failure)),
        };
        self.finish_op(op, outcome);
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
