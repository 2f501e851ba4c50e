//! The models' work, on the caller's thread or on one of their own.

use crate::error::HostError;
use crate::instance::Asked;
use crate::journal::RunId;
use crate::model::{Memory, ModelFailure, Models, Piece, Spoken, Turn};
use afsmc_runtime::{Answer, Content, Table};
use crossbeam_channel::{Receiver, Sender, unbounded};
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The most questions that wait together and are put to the models at once.
const BATCH: usize = 256;
/// About how long a batch may take, since its first question waits for its last.
const BATCH_TIME: Duration = Duration::from_millis(500);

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
    Thread(Sender<Order>),
}

pub(crate) struct Order {
    pub(crate) run: RunId,
    /// The run's conversation, if the models have another's.
    pub(crate) conversation: Option<Vec<Memory>>,
    pub(crate) task: Task,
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
    orders: &Receiver<Order>,
    report: &impl Fn(RunId, ModelEvent) -> ControlFlow<()>,
) -> ControlFlow<()> {
    // A model that has panicked is asked nothing more.
    let (mut models, mut waiting) = (Some(models), VecDeque::new());
    let (mut speaker, mut batch_size) = (Ok(()), 8);
    while let Some(first) = waiting.pop_front().or_else(|| orders.recv().ok()) {
        waiting.extend(orders.try_iter());
        let is_plain = |order: &Order| !order.task.needs_conversation(table);
        let others =
            waiting.iter().take(batch_size - 1).take_while(|order| is_plain(&first) && is_plain(order)).count();
        let batch = Vec::from_iter([first].into_iter().chain(waiting.drain(..others)));
        let perform = |models: &mut Models| match &batch[..] {
            [Order { run, conversation, task }] => {
                conversation
                    .iter()
                    .for_each(|parts| speaker = models.recover(parts).map_err(|failure| failure.to_string()));
                let mut hear = |Piece { thinking, text }: Piece<'_>| {
                    report(*run, ModelEvent::Piece { thinking, text: text.into() })
                };
                vec![match &speaker {
                    Err(flaw) if task.needs_conversation(table) => {
                        task.clone().fail(ModelFailure::Question(flaw.clone()))
                    }
                    _ => task.clone().perform(models, table, &mut hear),
                }]
            }
            _ => answer_all(models, table, &batch),
        };
        let started = Instant::now();
        let events = models.as_mut().and_then(|models| catch_unwind(AssertUnwindSafe(|| { perform }(models))).ok());
        let fits = BATCH_TIME.div_duration_f64(started.elapsed()) * batch.len() as f64;
        // A slow model still gets a few at once, or it would never show what it gains by that.
        batch_size = (fits as usize).clamp(4, BATCH);
        models.take_if(|_| events.is_none());
        let mut events = events.into_iter().flatten();
        for Order { run, task, .. } in batch {
            report(run, events.next().unwrap_or_else(|| task.fail(ModelFailure::Lasting(HostError::ModelStopped))))?;
        }
    }
    ControlFlow::Continue(())
}

fn answer_all(models: &mut Models, table: &Table, batch: &[Order]) -> Vec<ModelEvent> {
    let questions =
        batch.iter().filter_map(|order| if let Task::Answer(asked) = &order.task { Some(asked) } else { None });
    let answers = models.ask_all(table, &Vec::from_iter(questions.clone().map(|asked| &asked.request)));
    questions
        .zip(answers)
        .map(|(asked, (answer, failure))| ModelEvent::Answered(asked.clone(), answer, failure))
        .collect()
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

    pub(crate) fn needs_conversation(&self, table: &Table) -> bool {
        !matches!(self, Self::Answer(asked) if !table.probes[asked.request.probe].in_conversation)
    }

    fn fail(self, failure: ModelFailure) -> ModelEvent {
        match (self, failure) {
            (Self::Answer(asked), ModelFailure::Question(reason)) => {
                ModelEvent::Answered(asked, Content::Error(reason).into(), None)
            }
            (Self::Answer(asked), ModelFailure::Lasting(failure)) => {
                ModelEvent::Answered(asked, Content::Error(failure.to_string()).into(), Some(failure))
            }
            (Self::Converse(..), failure) => ModelEvent::Conversed(Err(failure), None),
        }
    }
}
