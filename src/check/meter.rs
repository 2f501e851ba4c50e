//! The progress of a long proof.

use crate::terminal::warn;
use afsmc_prover::SearchProgress;
use afsmc_runtime::counted;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

/// Shows on standard error how far a long proof has got.
pub(super) struct Meter {
    next: Instant,
    is_terminal: bool,
    has_drawn: bool,
}

impl Meter {
    pub(super) fn new() -> Self {
        Self {
            next: Instant::now() + Duration::from_secs(1),
            is_terminal: std::io::stderr().is_terminal(),
            has_drawn: false,
        }
    }

    pub(super) fn show(&mut self, progress: SearchProgress) {
        if Instant::now() >= self.next {
            let text = format!(
                "exploring: {}, up to {} from the start ({})",
                counted(progress.states, "state"),
                counted(progress.depth, "input"),
                progress.strategy
            );
            warn(&if self.is_terminal { format!("\r{text}\x1b[K") } else { text + "\n" });
            self.next = Instant::now() + Duration::from_millis(if self.is_terminal { 100 } else { 2_000 });
            self.has_drawn = true;
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.has_drawn && self.is_terminal {
            warn("\r\x1b[K");
        }
    }
}
