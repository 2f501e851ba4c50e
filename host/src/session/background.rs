//! Models at work on a thread of their own, one question at a time.

use crate::{HostError, Models};
use afsmc_runtime::{Answer, Content, Request, Table};
use crossbeam_channel::{Receiver, Select, Sender, TryRecvError, bounded};
use std::sync::Arc;

pub(crate) struct Background {
    questions: Sender<Request>,
    answers: Receiver<(Answer, Option<HostError>)>,
    /// The question that is being worked on.
    current: Option<Request>,
}

impl Background {
    pub(super) fn spawn(mut models: Models, table: Arc<Table>) -> Self {
        let ((questions, asked), (answered, answers)) = (bounded::<Request>(1), bounded(1));
        std::thread::spawn(move || {
            asked.iter().try_for_each(|request| answered.send(models.ask(&table, &request)).ok())
        });
        Self { questions, answers, current: None }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.current.is_some()
    }

    pub(super) fn ask(&mut self, request: Request) {
        // If the thread has died, `answer` finds that out.
        let _ = self.questions.send(request.clone());
        self.current = Some(request);
    }

    /// The answer to the current question, with the failure if it is a lasting one.
    pub(super) fn answer(&mut self, blocks: bool) -> Option<(Request, Answer, Option<HostError>)> {
        self.current.as_ref()?;
        let received =
            if blocks { self.answers.recv().map_err(|_| TryRecvError::Disconnected) } else { self.answers.try_recv() };
        let (answer, failure) = match received {
            Ok(answered) => answered,
            Err(TryRecvError::Empty) => return None,
            Err(TryRecvError::Disconnected) => {
                (Content::Error(HostError::ModelStopped.to_string()).into(), Some(HostError::ModelStopped))
            }
        };
        Some((self.current.take()?, answer, failure))
    }

    /// Lets a sleep end when the answer comes.
    pub(crate) fn wake<'a>(&'a self, sleep: &mut Select<'a>) {
        if self.is_busy() {
            sleep.recv(&self.answers);
        }
    }
}
