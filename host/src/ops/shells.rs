//! The commands of calls. What each prints is its value.

use super::command::Process;
use super::executor::{Cancel, Completion, OpRequest, value_of};
use crate::lines::MAX_LINE_BYTES;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::io::Read;
use std::time::Duration;

/// Dropping it waits for those that have been cancelled to end.
pub(crate) struct Shells {
    /// Each command's thread has a copy.
    alive: Option<Sender<()>>,
    all_gone: Receiver<()>,
}

impl Default for Shells {
    fn default() -> Self {
        let (alive, all_gone) = bounded(0);
        Self { alive: Some(alive), all_gone }
    }
}

impl Shells {
    pub(crate) fn call(
        &self,
        command: &str,
        request: &OpRequest,
        timeout: Duration,
        wants_value: bool,
        completion: Completion,
    ) -> Cancel {
        let (process, printed) = match Process::spawn(command, request, timeout) {
            Ok(spawned) => spawned,
            Err(failure) => {
                completion.finish(Err(format!("its command cannot be started: {failure}")));
                return Cancel::default();
            }
        };
        let (interrupt, alive) = (process.interrupter(), self.alive.clone());
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let outcome = match printed.take(MAX_LINE_BYTES as u64 + 1).read_to_end(&mut bytes) {
                Ok(0..=MAX_LINE_BYTES) => process.outcome(),
                Ok(_) => Err(format!("its command printed more than {} MiB", MAX_LINE_BYTES >> 20)),
                Err(cause) => Err(format!("its command's output broke off: {cause}")),
            };
            completion.finish(outcome.and_then(|()| value_of(&bytes, wants_value, "what its command printed")));
            drop((process, alive));
        });
        Cancel::with(interrupt)
    }
}

impl Drop for Shells {
    fn drop(&mut self) {
        self.alive = None;
        // Nothing is ever sent. A command that survives SIGKILL is left.
        let _ = self.all_gone.recv_timeout(Duration::from_secs(3));
    }
}
