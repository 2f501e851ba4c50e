//! A FIFO of events, whose writers come and go.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How long in all a writer is waited for, once the run's input has ended.
const PATIENCE: Duration = Duration::from_millis(200);
/// How long a writer that never pauses is then read, beyond what a pipe can have held at that time.
const OVERTIME: (Duration, usize) = (Duration::from_secs(2), 1 << 16);

/// Reads on from one writer to the next, until it is told to end.
pub(super) struct Pipe {
    file: File,
    path: PathBuf,
    /// It becomes readable when the run's input has ended.
    notice: PipeReader,
    ending: Option<Ending>,
    is_within_line: bool,
    was_cut: Arc<AtomicBool>,
}

struct Ending {
    since: Instant,
    patience: Duration,
    bytes: usize,
}

/// The run's hold on a pipe.
pub(super) struct PipeControl {
    notice: Option<PipeWriter>,
    was_cut: Arc<AtomicBool>,
}

impl PipeControl {
    /// Lets the pipe end, once what has been written is read.
    pub(super) fn end(&mut self) {
        self.notice = None;
    }

    /// Whether it ended while a writer was still filling it.
    pub(super) fn was_cut(&self) -> bool {
        self.was_cut.load(Ordering::Acquire)
    }
}

impl Pipe {
    pub(super) fn new(file: File, path: PathBuf) -> io::Result<(Self, PipeControl)> {
        let ((notice, notifier), was_cut) = (io::pipe()?, Arc::<AtomicBool>::default());
        let control = PipeControl { notice: Some(notifier), was_cut: was_cut.clone() };
        Ok((Self { file, path, notice, ending: None, is_within_line: false, was_cut }, control))
    }

    /// Sleeps until the next writer has written. A FIFO without any writer always counts as readable, so this is one meanwhile.
    fn await_writer(&self) {
        match rustix::fs::open(&self.path, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
            Ok(_writer) => is_readable(&[self.file.as_fd(), self.notice.as_fd()], Some(Duration::from_secs(1))),
            Err(_) => is_readable(&[self.notice.as_fd()], Some(Duration::from_millis(10))),
        };
    }

    fn accept(&mut self, bytes: &[u8]) -> usize {
        let mut count = bytes.len();
        if let Some(ending) = &mut self.ending {
            let is_over_time = ending.since.elapsed() > OVERTIME.0 && ending.bytes >= OVERTIME.1;
            ending.bytes += count;
            if let Some(end) = memchr::memrchr(b'\n', bytes).filter(|_| is_over_time) {
                self.was_cut.store(true, Ordering::Release);
                count = end + 1;
            }
        }
        self.is_within_line = bytes[count - 1] != b'\n';
        count
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.was_cut.load(Ordering::Acquire) && !buffer.is_empty() {
            if self.ending.is_none() && is_readable(&[self.notice.as_fd()], Some(Duration::ZERO)) {
                self.ending = Some(Ending { since: Instant::now(), patience: PATIENCE, bytes: 0 });
            }
            match (self.file.read(buffer), &mut self.ending) {
                // A writer's last line ends when it leaves.
                (Ok(0), _) if self.is_within_line => {
                    buffer[0] = b'\n';
                    return Ok(self.accept(&buffer[..1]));
                }
                (Ok(0), None) if self.file.metadata()?.file_type().is_fifo() => self.await_writer(),
                (Ok(0), _) => break,
                (Ok(count), _) => return Ok(self.accept(&buffer[..count])),
                (Err(failure), _) if failure.kind() != ErrorKind::WouldBlock => return Err(failure),
                (Err(_), None) => drop(is_readable(&[self.file.as_fd(), self.notice.as_fd()], None)),
                (Err(_), Some(ending)) if ending.patience.is_zero() => break,
                (Err(_), Some(ending)) => {
                    let started = Instant::now();
                    is_readable(&[self.file.as_fd()], Some(ending.patience));
                    ending.patience = ending.patience.saturating_sub(started.elapsed());
                }
            }
        }
        Ok(0)
    }
}

/// Waits until a read from one of the files would not block, and says whether that came in time.
pub(super) fn is_readable(files: &[BorrowedFd<'_>], timeout: Option<Duration>) -> bool {
    let mut files = Vec::from_iter(files.iter().map(|file| PollFd::new(file, PollFlags::IN)));
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| poll(&mut files, timeout.as_ref())).is_ok_and(|ready| ready > 0)
}
