//! The models' work, on the caller's thread or on one of their own.

use super::agenda::Asked;
use crate::{HostError, Memory, ModelFailure, Models, Piece, Spoken, Turn};
use afsmc_runtime::{Answer, Content, Table};
use crossbeam_channel::{Receiver, Select, Sender, TryRecvError, bounded, unbounded};
use std::ops::ControlFlow;
use std::sync::Arc;

/// Where the models live.
pub(crate) enum Workplace {
    Here(Models),
    Apart(Background),
}

#[derive(Clone)]
pub(super) enum Task {
    Answer(Asked),
    /// A turn, and whether a store wants what it adds to the conversation.
    Converse(Turn, bool),
}

/// What comes of a task: any number of pieces, and then one of the others.
pub(super) enum News {
    Piece {
        thinking: bool,
        text: String,
    },
    /// With the failure, if it is a lasting one.
    Answered(Asked, Answer, Option<HostError>),
    Conversed(Result<Option<Spoken>, ModelFailure>, Option<Memory>),
}

impl Task {
    pub(super) fn perform(
        self,
        models: &mut Models,
        table: &Table,
        hear: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> News {
        match self {
            Self::Answer(asked) => {
                let (answer, failure) = models.ask(table, &asked.request);
                News::Answered(asked, answer, failure)
            }
            Self::Converse(turn, is_stored) => {
                let spoken = models.converse(&turn, hear);
                match if is_stored { models.take_memory() } else { Ok(None) } {
                    Ok(memory) => News::Conversed(spoken, memory),
                    Err(failure) => News::Conversed(Err(ModelFailure::Lasting(failure)), None),
                }
            }
        }
    }
}

/// Models at work on a thread of their own, one task at a time. Dropping it aborts a turn.
pub(crate) struct Background {
    tasks: Sender<Task>,
    news: Receiver<News>,
    current: Option<Task>,
}

impl Background {
    pub(super) fn spawn(mut models: Models, table: Arc<Table>) -> Self {
        let ((tasks, given), (teller, news)) = (bounded::<Task>(1), unbounded());
        std::thread::spawn(move || {
            let mut hear =
                |Piece { thinking, text }: Piece<'_>| match teller.send(News::Piece { thinking, text: text.into() }) {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(_) => ControlFlow::Break(()),
                };
            given.iter().try_for_each(|task| teller.send(task.perform(&mut models, &table, &mut hear)).ok())
        });
        Self { tasks, news, current: None }
    }

    pub(super) fn begin(&mut self, task: Task) {
        // If the thread has died, `news` finds that out.
        let _ = self.tasks.send(task.clone());
        self.current = Some(task);
    }
}

impl Workplace {
    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self, Self::Apart(Background { current: Some(_), .. }))
    }

    /// What has come of the current task.
    pub(super) fn news(&mut self) -> Option<News> {
        let Self::Apart(Background { news, current: current @ Some(_), .. }) = self else { return None };
        match news.try_recv() {
            Ok(piece @ News::Piece { .. }) => Some(piece),
            Ok(end) => current.take().map(|_| end),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => current.take().map(|task| match task {
                Task::Answer(asked) => {
                    let answer = Content::Error(HostError::ModelStopped.to_string()).into();
                    News::Answered(asked, answer, Some(HostError::ModelStopped))
                }
                Task::Converse(..) => News::Conversed(Err(ModelFailure::Lasting(HostError::ModelStopped)), None),
            }),
        }
    }

    /// Lets a sleep end when there is news.
    pub(crate) fn wake<'a>(&'a self, sleep: &mut Select<'a>) {
        if let Self::Apart(Background { news, current: Some(_), .. }) = self {
            sleep.recv(news);
        }
    }
}
