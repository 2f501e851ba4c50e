//! Lets the jobs that threads bring to a busy device share its next pass.
//!
//! There is no thread of its own and no timer. The job at the head of the queue is run by the thread that brought
//! it, as soon as the device is free, together with those that wait by then. So a lone job never waits.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};

use afsmc_engine_base::{EngineError, Result, lock};

pub(crate) struct Batcher<Job, Output> {
    queue: Mutex<Queue<Job, Output>>,
    changed: Condvar,
}

struct Queue<Job, Output> {
    tickets: u64,
    is_busy: bool,
    waiting: VecDeque<(u64, Job)>,
    done: Vec<(u64, Job, Result<Output>)>,
}

/// The jobs of a pass. They go back to their owners when this is dropped, by a panic too.
struct Batch<'a, Job, Output> {
    batcher: &'a Batcher<Job, Output>,
    tickets: Vec<u64>,
    jobs: Vec<Job>,
    outputs: Vec<Result<Output>>,
}

impl<Job, Output> Default for Batcher<Job, Output> {
    fn default() -> Self {
        let queue = Queue { tickets: 0, is_busy: false, waiting: VecDeque::new(), done: Vec::new() };
        Self { queue: queue.into(), changed: Condvar::new() }
    }
}

impl<Job, Output> Batcher<Job, Output> {
    /// Gives `job` back with its output. `fits` says whether a job may join those of a pass, and `pass` runs them.
    pub(crate) fn run(
        &self,
        job: Job,
        fits: impl Fn(&[Job], &Job) -> bool,
        pass: impl Fn(&mut [Job]) -> Result<Vec<Output>>,
    ) -> (Job, Result<Output>) {
        let mut queue = lock(&self.queue);
        let own = queue.tickets;
        queue.tickets += 1;
        queue.waiting.push_back((own, job));
        loop {
            if let Some(place) = queue.done.iter().position(|done| done.0 == own) {
                let (_, job, output) = queue.done.swap_remove(place);
                return (job, output);
            }
            if queue.is_busy || queue.waiting.front().is_none_or(|first| first.0 != own) {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let (mut tickets, mut jobs) = (Vec::new(), Vec::new());
            for (ticket, job) in std::mem::take(&mut queue.waiting) {
                if jobs.is_empty() || fits(&jobs, &job) {
                    tickets.push(ticket);
                    jobs.push(job);
                } else {
                    queue.waiting.push_back((ticket, job));
                }
            }
            queue.is_busy = true;
            drop(queue);
            Batch { batcher: self, tickets, jobs, outputs: Vec::new() }.run(&pass);
            queue = lock(&self.queue);
        }
    }
}

impl<Job, Output> Batch<'_, Job, Output> {
    fn run(mut self, pass: impl Fn(&mut [Job]) -> Result<Vec<Output>>) {
        self.outputs = match pass(&mut self.jobs) {
            Ok(outputs) => outputs.into_iter().map(Ok).collect(),
            Err(failure) if self.jobs.len() == 1 => vec![Err(failure)],
            // Alone, none fails for another's fault.
            Err(_) => self.jobs.chunks_mut(1).map(|job| Ok(pass(job)?.remove(0))).collect(),
        };
    }
}

impl<Job, Output> Drop for Batch<'_, Job, Output> {
    fn drop(&mut self) {
        self.outputs.resize_with(self.jobs.len(), || Err(EngineError::Serve("a shared pass broke off".into())));
        let done = self.tickets.drain(..).zip(self.jobs.drain(..)).zip(self.outputs.drain(..));
        let mut queue = lock(&self.batcher.queue);
        queue.done.extend(done.map(|((ticket, job), output)| (ticket, job, output)));
        queue.is_busy = false;
        self.batcher.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    /// The passes and the outputs, when `jobs` come in this order while job 0 runs. Job 13 fails, and job 66 panics.
    fn run_behind_a_first(jobs: &[u32]) -> (Vec<Vec<u32>>, Vec<Option<u32>>) {
        let (batcher, passes) = (Batcher::<u32, u32>::default(), Mutex::new(Vec::new()));
        let wait_for = |tickets: usize| {
            while lock(&batcher.queue).tickets < tickets as u64 {
                thread::yield_now();
            }
        };
        let pass = |batch: &mut [u32]| {
            wait_for(jobs.len() + 1);
            lock(&passes).push(batch.to_vec());
            assert!(!batch.contains(&66));
            batch.iter().map(|&job| if job == 13 { Err(EngineError::NotFinite) } else { Ok(10 * job) }).collect()
        };
        let run = |job| batcher.run(job, |batch, job| batch.iter().sum::<u32>() + job <= 70, pass).1.ok();
        let outputs = thread::scope(|scope| {
            let start = |(place, &job): (usize, &u32)| {
                wait_for(place);
                scope.spawn(move || run(job))
            };
            let threads: Vec<_> = [0].iter().chain(jobs).enumerate().map(start).collect();
            threads.into_iter().skip(1).map(|thread| thread.join().ok().flatten()).collect()
        });
        (passes.into_inner().unwrap(), outputs)
    }

    #[test]
    fn a_lone_job_runs_at_once_and_those_that_wait_share_the_next_pass() {
        let (passes, outputs) = run_behind_a_first(&[1, 2, 69, 3]);
        assert_eq!(passes, [&[0][..], &[1, 2, 3], &[69]]);
        assert_eq!(outputs, [10, 20, 690, 30].map(Some));
    }

    #[test]
    fn a_job_that_fails_takes_no_other_with_it() {
        assert_eq!(run_behind_a_first(&[1, 13, 2]).1, [Some(10), None, Some(20)]);
    }

    #[test]
    fn a_panic_leaves_nobody_waiting() {
        assert_eq!(run_behind_a_first(&[66, 1, 20]).1, [None, None, Some(200)]);
    }
}
