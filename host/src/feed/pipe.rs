//! Reads a pipe, a FIFO or a terminal in such a way that the run can leave it, and know what it left.

use crate::poll::is_readable;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long in all a writer is waited for, once the pipe is to be left.
const PATIENCE: Duration = Duration::from_millis(200);
/// How long a writer that never pauses is then read.
const OVERTIME: Duration = Duration::from_secs(2);
/// What a pipe can have held at that time, and is read in any case.
const PIPE_BYTES: usize = 1 << 16;
/// On macOS `poll` misses a FIFO's writer leaving, which a read then finds out.
const LONGEST_POLL: Option<Duration> = if cfg!(target_os = "macos") { Some(Duration::from_millis(50)) } else { None };

pub(super) enum PipeKind {
    /// Other processes have it too, so it has to stay blocking.
    Shared,
    /// It ends when its writer leaves.
    OneWriter,
    /// A FIFO at this path is read on from one writer to the next.
    ManyWriters(PathBuf),
}

/// When a pipe is left although it has a writer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leave {
    /// When the writer, which may only just have been started, is silent for a while.
    WhenSilent,
    /// When the writer pauses.
    WhenPaused,
    /// When what it holds now has been read.
    Now,
}

pub(super) struct Pipe {
    file: File,
    kind: PipeKind,
    /// It becomes readable when the pipe is to be left.
    notice: PipeReader,
    shared: Arc<Mutex<Parting>>,
    /// Since the notice: when that came, how long the writer has kept it waiting, and the bytes read.
    noticed: Option<Instant>,
    waited: Duration,
    bytes: usize,
    is_within_line: bool,
    has_ended: bool,
}

#[derive(Default)]
struct Parting {
    leave: Option<Leave>,
    has_left_a_writer: bool,
}

/// The run's hold on a pipe.
pub(super) struct PipeControl {
    notice: Option<PipeWriter>,
    shared: Arc<Mutex<Parting>>,
}

fn lock(parting: &Mutex<Parting>) -> MutexGuard<'_, Parting> {
    parting.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PipeControl {
    pub(super) fn leave(&mut self, leave: Leave) {
        let mut parting = lock(&self.shared);
        (parting.leave, self.notice) = (parting.leave.max(Some(leave)), None);
    }

    /// Whether it ended while a writer may have had more.
    pub(super) fn has_left_a_writer(&self) -> bool {
        lock(&self.shared).has_left_a_writer
    }
}

impl Pipe {
    pub(super) fn new(file: File, kind: PipeKind) -> io::Result<(Self, PipeControl)> {
        let ((notice, notifier), shared) = (io::pipe()?, Arc::<Mutex<Parting>>::default());
        let control = PipeControl { notice: Some(notifier), shared: shared.clone() };
        let (noticed, waited) = (None, Duration::ZERO);
        Ok((
            Self { file, kind, notice, shared, noticed, waited, bytes: 0, is_within_line: false, has_ended: false },
            control,
        ))
    }

    /// Sleeps until the next writer has written. A FIFO without any writer always counts as readable, so this is one meanwhile.
    fn await_writer(&self, path: &Path) {
        match rustix::fs::open(path, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
            Ok(_writer) => is_readable(&[self.file.as_fd(), self.notice.as_fd()], Some(Duration::from_secs(1))),
            Err(_) => is_readable(&[self.notice.as_fd()], Some(Duration::from_millis(10))),
        };
    }

    fn read_at_once(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if matches!(self.kind, PipeKind::Shared) && !is_readable(&[self.file.as_fd()], Some(Duration::ZERO)) {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.file.read(buffer)
    }

    fn accept(&mut self, bytes: &[u8], leave: Option<Leave>) -> usize {
        let mut count = bytes.len();
        if let Some(noticed) = self.noticed {
            let is_over_time = self.bytes >= PIPE_BYTES && (leave == Some(Leave::Now) || noticed.elapsed() > OVERTIME);
            self.bytes += count;
            let is_endless = self.bytes > PIPE_BYTES + crate::lines::MAX_LINE_BYTES;
            if let Some(end) = memchr::memrchr(b'\n', bytes).or(is_endless.then_some(0)).filter(|_| is_over_time) {
                (self.has_ended, lock(&self.shared).has_left_a_writer, count) = (true, true, end + 1);
            }
        }
        self.is_within_line = !matches!(bytes[count - 1], b'\n' | b'\r');
        count
    }

    /// Waits a while for the writer, or ends.
    fn be_patient(&mut self, leave: Leave) {
        let patience = match leave {
            Leave::WhenSilent if !self.file.is_terminal() => 5 * PATIENCE,
            Leave::WhenPaused => PATIENCE,
            _ if self.is_within_line => PATIENCE,
            _ => Duration::ZERO,
        };
        if self.waited >= patience {
            self.has_ended = true;
            lock(&self.shared).has_left_a_writer = self.is_within_line || matches!(self.kind, PipeKind::ManyWriters(_));
            return;
        }
        let started = Instant::now();
        is_readable(&[self.file.as_fd()], Some(LONGEST_POLL.unwrap_or(PATIENCE).min(patience - self.waited)));
        self.waited += started.elapsed();
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut leave = None;
        while !self.has_ended && !buffer.is_empty() {
            // A run that is dropped gives notice without saying how.
            if self.noticed.is_some() || is_readable(&[self.notice.as_fd()], Some(Duration::ZERO)) {
                self.noticed.get_or_insert_with(Instant::now);
                leave = lock(&self.shared).leave.or(Some(Leave::Now));
            }
            match (self.read_at_once(buffer), leave, &self.kind) {
                // A writer's last line ends when it leaves.
                (Ok(0), ..) if self.is_within_line => {
                    buffer[0] = b'\n';
                    return Ok(self.accept(&buffer[..1], leave));
                }
                (Ok(0), None, PipeKind::ManyWriters(path)) if self.file.metadata()?.file_type().is_fifo() => {
                    self.await_writer(path);
                }
                (Ok(0), ..) => self.has_ended = true,
                (Ok(count), ..) => return Ok(self.accept(&buffer[..count], leave)),
                (Err(failure), ..) if failure.kind() != ErrorKind::WouldBlock => return Err(failure),
                (Err(_), None, _) => drop(is_readable(&[self.file.as_fd(), self.notice.as_fd()], LONGEST_POLL)),
                (Err(_), Some(leave), _) => self.be_patient(leave),
            }
        }
        // Half a line must not pass for a whole one.
        if self.is_within_line && leave != Some(Leave::WhenPaused) && lock(&self.shared).leave == Some(Leave::Now) {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(0)
    }
}
