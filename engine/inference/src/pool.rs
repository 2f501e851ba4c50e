//! Threads that stay awake for the length of a pass, and sleep between passes.
//!
//! A pass has hundreds of steps of a few microseconds, and waking a thread takes longer than one.
//! A step waits only for work that has begun, never for a thread, so a thread that has lost its
//! core to a neighbour is simply left out.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{hint, thread};

use afsmc_simd::InstructionSet;
use rayon_core::{ThreadPool, ThreadPoolBuilder, Yield};

use crate::ticket_lock::TicketLock;
use afsmc_engine_base::files::variable;
use afsmc_engine_base::lock;
use afsmc_engine_base::{EngineError, Result};

/// The cores and instructions that the CPU kernels use.
pub struct CpuPool {
    threads: ThreadPool,
    instructions: InstructionSet,
    /// One session at a time has the threads.
    queue: TicketLock,
}

impl CpuPool {
    /// At most `wanted` threads, and one a core. Without `instructions`, `AFSMC_SIMD` or the processor decides.
    pub fn new(wanted: Option<NonZeroUsize>, instructions: Option<InstructionSet>) -> Result<Self> {
        let instructions = select(instructions)?;
        let cores = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let threads = ThreadPoolBuilder::new()
            .num_threads(wanted.map_or(cores, |wanted| wanted.min(cores)).get())
            .thread_name(|index| format!("afsmc-cpu-{index}"))
            .build()
            .map_err(|cause| EngineError::Cpu(cause.to_string()))?;
        Ok(Self { threads, instructions, queue: TicketLock::default() })
    }

    pub(crate) fn instructions(&self) -> InstructionSet {
        self.instructions
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads.current_num_threads()
    }

    /// Runs `long` on one of the threads while the caller does `rest`, whose sessions go on without that one.
    /// A thread of its own would have to share a core with them.
    pub(crate) fn beside<A: Send, B>(&self, long: impl FnOnce() -> A + Send, rest: impl FnOnce() -> B) -> (A, B) {
        let mut first = None;
        let second = self.threads.in_place_scope(|scope| {
            scope.spawn(|_| first = Some(long()));
            rest()
        });
        (first.expect("the scope has waited for it"), second)
    }

    /// Runs `work` on one of the threads, while the others watch for its [`Self::for_each`] calls.
    pub(crate) fn session<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        struct Open(Arc<AtomicBool>);
        impl Drop for Open {
            fn drop(&mut self) {
                self.0.store(false, Ordering::Relaxed);
            }
        }
        let _guard = self.queue.lock();
        self.threads.install(|| {
            let open = Open(Arc::new(AtomicBool::new(true)));
            let (awake, leader) = (open.0.clone(), rayon_core::current_thread_index());
            self.threads.spawn_broadcast(move |context| {
                let mut idle = 0;
                while Some(context.index()) != leader && awake.load(Ordering::Relaxed) {
                    match rayon_core::yield_now() {
                        Some(Yield::Executed) => idle = 0,
                        _ => pause(&mut idle),
                    }
                }
            });
            work()
        })
    }

    /// Calls `work` with every item and its index, and with scratch space of the calling thread's.
    ///
    /// Each thread takes a run of neighbouring items, so that it can fetch the next one's data
    /// early. When it is through, it helps the others from the far end of theirs.
    pub(crate) fn for_each<T: Send, Scratch: Default>(
        &self,
        items: impl ExactSizeIterator<Item = T>,
        work: impl Fn(&mut Scratch, usize, T) + Sync,
    ) {
        /// Apart from its neighbours in the cache.
        #[repr(align(128))]
        struct Run<T>(Mutex<std::vec::IntoIter<T>>);

        let count = self.threads().min(items.len());
        let mut items = items.enumerate();
        let run = |left| {
            let length = items.len() / left;
            Run(Mutex::new(items.by_ref().take(length).collect::<Vec<_>>().into_iter()))
        };
        let runs: Vec<_> = (1..=count).rev().map(run).collect();
        let busy = AtomicUsize::new(0);
        let drain = |home: usize| {
            let mut scratch = Scratch::default();
            for offset in 0..count {
                let take = || {
                    let mut run = lock(&runs[(home + offset) % count].0);
                    if offset == 0 { run.next() } else { run.next_back() }
                };
                while let Some((index, item)) = take() {
                    work(&mut scratch, index, item);
                }
            }
        };
        rayon_core::in_place_scope(|scope| {
            for home in 1..count {
                let (busy, drain) = (&busy, &drain);
                scope.spawn(move |_| {
                    let _busy = Busy::new(busy);
                    drain(home);
                });
            }
            drain(0);
            // The scope would wait as well, but by going to sleep.
            let mut idle = 0;
            while busy.load(Ordering::Relaxed) > 0 {
                pause(&mut idle);
            }
        });
    }
}

/// The instructions that are `wanted`, or else those that `AFSMC_SIMD` names, or else the fastest.
fn select(wanted: Option<InstructionSet>) -> Result<InstructionSet> {
    let available = InstructionSet::available();
    let wanted = wanted.map(|set| set.name().into()).or_else(|| variable("AFSMC_SIMD"));
    let Some(wanted) = wanted else { return Ok(available[0]) };
    available.iter().copied().find(|set| set.name() == wanted).ok_or_else(|| {
        let names = available.iter().map(|set| set.name()).collect::<Vec<_>>().join(", ");
        EngineError::Cpu(format!("`{wanted}` is not among those this processor runs: {names}"))
    })
}

/// Counts a thread as busy until it is dropped, by a panic too.
struct Busy<'a>(&'a AtomicUsize);

impl<'a> Busy<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Spins, and after a while offers the core to whichever thread is being waited for.
fn pause(idle: &mut u32) {
    *idle = idle.saturating_add(1);
    if *idle < 2000 { hint::spin_loop() } else { thread::yield_now() }
}
