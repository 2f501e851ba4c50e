//! The requests that wait their turn. Only an abort does not.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::request::ABORT;
use crate::{Frame, FrameError};

/// With so many bytes waiting, the client is not read until some are served.
const MOST_WAITING: usize = 4 << 20;
/// What a frame takes in memory beside its payload.
const FRAME_BYTES: usize = 64;

type Letter = Result<Option<Frame>, FrameError>;

pub(super) struct Inbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    letters: VecDeque<Letter>,
    bytes: usize,
    /// How many requests have been taken out, and how many had come in before the last abort.
    taken: u64,
    aborted: u64,
    is_closed: bool,
}

impl Inbox {
    pub(super) fn open(input: impl Read + Send + 'static) -> io::Result<Self> {
        let inbox = Self(Arc::default());
        let shared = inbox.0.clone();
        thread::Builder::new().name("afsmc-inbox".into()).spawn(move || shared.fill(BufReader::new(input)))?;
        Ok(inbox)
    }

    /// Waits for the next request, or for the end of them.
    pub(super) fn take(&self) -> Letter {
        let mut queue = self.0.when(|queue| !queue.letters.is_empty());
        let letter = queue.letters.pop_front().unwrap_or(Ok(None));
        queue.bytes -= weight(&letter);
        queue.taken += 1;
        self.0.changed.notify_all();
        letter
    }

    /// Whether an abort has come after the request that was taken last.
    pub(super) fn is_aborted(&self) -> bool {
        let queue = self.0.when(|_| true);
        queue.taken <= queue.aborted
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.0.when(|_| true).is_closed = true;
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn when(&self, is_ready: impl Fn(&Queue) -> bool) -> MutexGuard<'_, Queue> {
        let queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        self.changed.wait_while(queue, |queue| !is_ready(queue)).unwrap_or_else(PoisonError::into_inner)
    }

    fn fill(&self, mut input: impl Read) {
        while !self.when(|queue| queue.bytes < MOST_WAITING || queue.is_closed).is_closed {
            let letter = Frame::read(&mut input);
            let mut queue = self.when(|_| true);
            if let Ok(Some(Frame { opcode: ABORT, .. })) = letter {
                queue.aborted = queue.taken + queue.letters.len() as u64;
                continue;
            }
            let is_last = !matches!(letter, Ok(Some(_)));
            queue.bytes += weight(&letter);
            queue.letters.push_back(letter);
            self.changed.notify_all();
            if is_last {
                return;
            }
        }
    }
}

fn weight(letter: &Letter) -> usize {
    FRAME_BYTES + letter.iter().flatten().map(|frame| frame.payload.capacity()).sum::<usize>()
}
