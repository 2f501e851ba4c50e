//! Proves machines on a thread of its own, one at a time, since a proof may take much memory.

use afsmc_compiler::{Checked, DEFAULT_MAX_STATES, Diagnostic, Program};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Weak};
use std::{io, thread};

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

pub(crate) struct Prover {
    queue: Sender<(Weak<i32>, i32, Arc<Program>)>,
    started: i32,
}

/// A proof that is wanted. Dropping it cancels the work.
pub(crate) struct Job {
    pub(crate) ticket: Arc<i32>,
    /// Empty until it is done.
    pub(crate) findings: Vec<Diagnostic>,
}

/// How a job ended.
pub(crate) enum Outcome {
    Finished(Box<Checked>),
    Cancelled,
    /// The prover panicked, with this message.
    Failed(String),
}

/// Proves a machine, and calls back often.
pub(crate) type Prove = fn(&Program, &dyn Fn()) -> Checked;

pub(crate) fn prove(program: &Program, checkpoint: &dyn Fn()) -> Checked {
    program.prove(DEFAULT_MAX_STATES, &mut |_| checkpoint())
}

/// The payload of the unwinding that ends a job which is no longer wanted.
struct Cancellation;

impl Prover {
    /// `report` gets each job's ticket, with how it ended.
    pub(crate) fn start(prove: Prove, report: impl Fn(i32, Outcome) + Send + 'static) -> io::Result<Self> {
        let (queue, jobs) = channel::<(Weak<i32>, i32, Arc<Program>)>();
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            for (wanted, ticket, program) in jobs {
                // Unwinding frees the search at once, and keeps cancelling out of the prover. It prints nothing.
                let stop_if_stale = || {
                    if wanted.strong_count() == 0 {
                        resume_unwind(Box::new(Cancellation));
                    }
                };
                let job = || {
                    stop_if_stale();
                    prove(&program, &stop_if_stale)
                };
                let outcome = match catch_unwind(AssertUnwindSafe(job)) {
                    Ok(proof) => Outcome::Finished(Box::new(proof)),
                    Err(payload) if payload.is::<Cancellation>() => Outcome::Cancelled,
                    Err(payload) => {
                        let formatted = payload.downcast_ref::<String>().map(String::as_str);
                        Outcome::Failed(formatted.or(payload.downcast_ref().copied()).unwrap_or("no message").into())
                    }
                };
                report(ticket, outcome);
            }
        })?;
        Ok(Self { queue, started: 0 })
    }

    pub(crate) fn prove(&mut self, program: Arc<Program>) -> Job {
        self.started += 1;
        let ticket = Arc::new(self.started);
        // The thread takes jobs for as long as the queue is there.
        let _ = self.queue.send((Arc::downgrade(&ticket), self.started, program));
        Job { ticket, findings: Vec::new() }
    }
}
