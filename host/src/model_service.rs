//! The models' work, on the caller's thread or on one of their own.

use crate::error::HostError;
use crate::instance::Asked;
use crate::journal::RunId;
use crate::model::{Memory, ModelFailure, Models, Piece, Spoken, Turn};
use afsmc_runtime::{Answer, Content, Table};
use crossbeam_channel::{Receiver, Sender, unbounded};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// When a model's answer comes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Answering {
    /// Within the call that led to the question.
    #[default]
    AtOnce,
    /// Models work on a thread of their own, so no call waits for one. Each call first takes the answer that is ready.
    InBackground,
}

pub(crate) enum ModelService {
    Inline(Models),
    /// Tasks are done in the order of sending.
    Thread(Sender<(RunId, Task)>),
}

#[derive(Clone)]
pub(crate) enum Task {
    Answer(Asked),
    /// A turn, and whether what it adds to the conversation is wanted.
    Converse(Turn, bool),
}

/// What comes of a task: any number of pieces, and then one of the others.
pub(crate) enum ModelEvent {
    Piece {
        thinking: bool,
        text: String,
    },
    /// With the failure, if it is a lasting one.
    Answered(Asked, Answer, Option<HostError>),
    Conversed(Result<Option<Spoken>, ModelFailure>, Option<Memory>),
}

impl ModelService {
    /// A thread gives what comes of each task to `report`, and aborts its work once that breaks.
    pub(crate) fn new(
        models: Models,
        table: Arc<Table>,
        answering: Answering,
        report: impl Fn(RunId, ModelEvent) -> ControlFlow<()> + Send + 'static,
    ) -> Self {
        if answering == Answering::AtOnce {
            return Self::Inline(models);
        }
        let (sender, tasks) = unbounded();
        std::thread::spawn(move || serve(models, &table, &tasks, &report));
        Self::Thread(sender)
    }
}

fn serve(
    models: Models,
    table: &Table,
    tasks: &Receiver<(RunId, Task)>,
    report: &impl Fn(RunId, ModelEvent) -> ControlFlow<()>,
) -> ControlFlow<()> {
    // A model that has panicked is asked nothing more.
    let mut models = Some(models);
    for (run, task) in tasks {
        let mut hear =
            |Piece { thinking, text }: Piece<'_>| report(run, ModelEvent::Piece { thinking, text: text.into() });
        let event = models
            .as_mut()
            .and_then(|models| catch_unwind(AssertUnwindSafe(|| task.clone().perform(models, table, &mut hear))).ok());
        models.take_if(|_| event.is_none());
        report(run, event.unwrap_or_else(|| task.abandon()))?;
    }
    ControlFlow::Continue(())
}

impl Task {
    pub(crate) fn perform(
        self,
        models: &mut Models,
        table: &Table,
        hear: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> ModelEvent {
        match self {
            Self::Answer(asked) => {
                let (answer, failure) = models.ask(table, &asked.request);
                ModelEvent::Answered(asked, answer, failure)
            }
            Self::Converse(turn, is_kept) => {
                let spoken = models.converse(&turn, hear);
                match if is_kept { models.take_memory() } else { Ok(None) } {
                    Ok(memory) => ModelEvent::Conversed(spoken, memory),
                    Err(failure) => ModelEvent::Conversed(Err(ModelFailure::Lasting(failure)), None),
                }
            }
        }
    }

    fn abandon(self) -> ModelEvent {
        let failure = HostError::ModelStopped;
        match self {
            Self::Answer(asked) => {
                ModelEvent::Answered(asked, Content::Error(failure.to_string()).into(), Some(failure))
            }
            Self::Converse(..) => ModelEvent::Conversed(Err(ModelFailure::Lasting(failure)), None),
        }
    }
}
