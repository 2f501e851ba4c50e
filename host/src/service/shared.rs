//! What a host's handles and its thread have in common.

use super::queue::Queue;
use crate::summary::Summary;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A host's counts since it started, as of its last commit.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// Steps by outcome, and each probe's answers.
    pub summary: Summary,
    /// The runs in memory.
    pub resident_runs: usize,
    /// The requests that wait their turn.
    pub queued_requests: usize,
    /// Commits, each with one sync.
    pub commits: u64,
    /// The seconds that they took.
    pub commit_seconds: f64,
    /// Times that the store failed, and that a model did in a way that would end a lone run.
    pub store_failures: u64,
    /// See `store_failures`.
    pub model_failures: u64,
}

#[derive(Default)]
pub(super) struct Shared {
    queue: Mutex<Queue>,
    metrics: Mutex<Metrics>,
}

impl Shared {
    pub(super) fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn metrics(&self) -> MutexGuard<'_, Metrics> {
        self.metrics.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
