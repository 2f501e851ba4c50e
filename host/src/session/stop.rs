//! Ends a run from another thread.

use crossbeam_channel::{Receiver, Select, Sender, bounded};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Asks a run to end after its current step. What it has not finished stays in its store.
#[derive(Clone, Debug)]
pub struct Stop {
    is_requested: Arc<AtomicBool>,
    alarm: (Sender<()>, Receiver<()>),
}

impl Stop {
    pub(crate) fn new() -> Self {
        Self { is_requested: Arc::default(), alarm: bounded(1) }
    }

    /// Asks, and does not wait.
    pub fn request(&self) {
        self.is_requested.store(true, Ordering::Release);
        // If it is full, it is ringing already.
        let _ = self.alarm.0.try_send(());
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.is_requested.load(Ordering::Acquire)
    }

    pub(crate) fn wake<'a>(&'a self, sleep: &mut Select<'a>) {
        sleep.recv(&self.alarm.1);
    }
}
