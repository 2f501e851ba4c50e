//! Reaches a scheduler from other threads.

use crate::journal::RunId;
use crate::model_service::ModelEvent;
use crossbeam_channel::{Receiver, Sender, unbounded};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What ends a scheduler's sleep.
pub(super) enum Message {
    /// There may be something new in a stream, or a request to stop.
    Ring,
    /// There may be something new from a command.
    Command,
    Model(RunId, Box<ModelEvent>),
    /// The end of the op that an executor was given with this ticket.
    Done(u64, Result<serde_json::Value, String>),
}

/// All that other threads have for a scheduler.
pub(crate) struct Inbox {
    pub(super) messages: Receiver<Message>,
    pub(crate) stop: Stop,
}

/// Asks a run to end after its current step. What it has not finished stays in its store.
#[derive(Clone, Debug)]
pub struct Stop {
    is_requested: Arc<AtomicBool>,
    pub(super) inbox: Sender<Message>,
}

impl Default for Inbox {
    fn default() -> Self {
        let (inbox, messages) = unbounded();
        Self { messages, stop: Stop { is_requested: Arc::default(), inbox } }
    }
}

impl Inbox {
    /// Something for another thread to call, to end a sleep.
    pub(crate) fn bell(&self) -> impl Fn() + Send + Sync + use<> {
        let inbox = self.stop.inbox.clone();
        move || drop(inbox.send(Message::Ring))
    }
}

impl Stop {
    /// Asks, and does not wait.
    pub fn request(&self) {
        self.is_requested.store(true, Ordering::Release);
        // The run may have ended already.
        let _ = self.inbox.send(Message::Ring);
    }

    #[inline]
    pub(crate) fn is_requested(&self) -> bool {
        self.is_requested.load(Ordering::Acquire)
    }
}
