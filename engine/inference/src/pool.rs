//! Threads that stay awake for the length of a pass, and sleep between passes.
//!
//! A pass has hundreds of steps of a few microseconds, and waking a thread takes longer than one.
//! A step waits only for work that has begun, never for a thread, so a thread that has lost its
//! core to a neighbour is simply left out.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{hint, thread};

use afsmc_simd::InstructionSet;
use rayon_core::{ThreadPool, ThreadPoolBuilder, Yield};

use crate::ticket_lock::TicketLock;
use afsmc_engine_base::files::variable;
use afsmc_engine_base::lock;
use afsmc_engine_base::{EngineError, Result};

/// How long a helper stays awake after a [`TeamJob`]. Waking it again would take a fifth of a small encoder's pass.
const LINGER: Duration = Duration::from_micros(500);

/// Work that several threads do side by side, each through all of its steps.
pub(crate) trait TeamJob: Send + Sync {
    /// Returns when all of it is done. Any `member` but 0 may come late or never.
    fn work(&self, member: usize);
}

/// Where helpers find the present [`TeamJob`].
struct Mailbox {
    /// With the size of its team.
    job: Mutex<Option<(Arc<dyn TeamJob>, usize)>>,
    jobs_posted: AtomicUsize,
    is_awake: Vec<AtomicBool>,
}

/// The cores and instructions that the CPU kernels use.
pub struct CpuPool {
    threads: ThreadPool,
    instructions: InstructionSet,
    /// One session at a time has the threads.
    queue: TicketLock,
    mailbox: Arc<Mailbox>,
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
        let is_awake = (0..threads.current_num_threads()).map(|_| AtomicBool::new(false)).collect();
        let mailbox = Arc::new(Mailbox { job: Mutex::default(), jobs_posted: AtomicUsize::new(0), is_awake });
        Ok(Self { threads, instructions, mailbox, queue: TicketLock::default() })
    }

    pub(crate) fn instructions(&self) -> InstructionSet {
        self.instructions
    }

    /// Names it for people.
    pub(crate) fn describe(&self) -> String {
        format!("CPU ({}, {} threads)", self.instructions.name(), self.threads())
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

    /// Does `job` on the calling thread, as the first of a team of `size`. It is for passes too short to hand over.
    pub(crate) fn team(&self, size: usize, job: Arc<dyn TeamJob>) {
        let _guard = self.queue.lock();
        *lock(&self.mailbox.job) = Some((job.clone(), size));
        self.mailbox.jobs_posted.fetch_add(1, Ordering::Release);
        for member in (1..size).filter(|&member| !self.mailbox.is_awake[member].swap(true, Ordering::AcqRel)) {
            let mailbox = self.mailbox.clone();
            self.threads.spawn(move || mailbox.help(member));
        }
        job.work(0);
        *lock(&self.mailbox.job) = None;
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

impl Mailbox {
    fn help(&self, member: usize) {
        let (mut seen, mut since, mut idle) = (0, Instant::now(), 0);
        while since.elapsed() < LINGER || seen == 0 {
            let posted = self.jobs_posted.load(Ordering::Acquire);
            if std::mem::replace(&mut seen, posted) == posted {
                // A session that starts meanwhile needs this thread.
                rayon_core::yield_now();
                pause(&mut idle);
                continue;
            }
            let job = lock(&self.job).clone();
            job.into_iter().filter(|&(_, size)| member < size).for_each(|(job, _)| job.work(member));
            (since, idle) = (Instant::now(), 0);
        }
        self.is_awake[member].store(false, Ordering::Release);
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
pub(crate) fn pause(idle: &mut u32) {
    *idle = idle.saturating_add(1);
    if *idle < 2000 { hint::spin_loop() } else { thread::yield_now() }
}
