//! A command that carries out an op.

use super::executor::OpRequest;
use crate::poll::is_readable;
use afsmc_runtime::duration::Seconds;
use rustix::process::{Pid, Signal, kill_process_group};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a command's first output waits for its exit, so that a reply and the op's end are stored together.
const LINGER: Duration = Duration::from_millis(20);
/// How long a command has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
/// The longest that an exit goes unnoticed.
const LONGEST_NAP: Duration = Duration::from_millis(10);
/// The most that a pipe holds on Linux. Any more after an exit comes from a process that was left behind.
const PIPE_BYTES: usize = 1 << 20;

/// A running command. Dropping it ends the command, and all that it has started.
pub(crate) struct Process {
    shell: Arc<Mutex<Shell>>,
    /// Its reader is to end it.
    is_cancelled: Arc<AtomicBool>,
    /// Nobody waits for that.
    is_detached: bool,
}

struct Shell {
    child: Child,
    outcome: Option<Result<(), String>>,
}

/// What a command prints. It ends when the command does, even if a process that was left behind holds the pipe.
pub(crate) struct Printed {
    stdout: ChildStdout,
    process: Arc<Mutex<Shell>>,
    is_cancelled: Arc<AtomicBool>,
    started: Instant,
    timeout: Duration,
    has_printed: bool,
    bytes_after_exit: usize,
}

impl Process {
    pub(crate) fn spawn(command: &str, request: &OpRequest, timeout: Duration) -> io::Result<(Self, Printed)> {
        let mut json = serde_json::to_vec(request)?;
        json.push(b'\n');
        let mut shell = Command::new("/bin/sh");
        let mut child =
            shell.args(["-c", command]).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        // A command need not read its input, or may print much before it does.
        std::thread::spawn(move || stdin.write_all(&json));
        let (process, is_cancelled) =
            (Arc::new(Mutex::new(Shell { child, outcome: None })), Arc::<AtomicBool>::default());
        let own = Self { shell: process.clone(), is_cancelled: is_cancelled.clone(), is_detached: false };
        let started = Instant::now();
        Ok((own, Printed { stdout, process, is_cancelled, started, timeout, has_printed: false, bytes_after_exit: 0 }))
    }

    /// How it ended, once its output has.
    pub(crate) fn outcome(&self) -> Result<(), String> {
        lock(&self.shell).outcome.clone().unwrap_or_else(|| Err("its command's output broke off".into()))
    }

    /// What has its reader end it.
    pub(crate) fn interrupter(&self) -> impl FnOnce() + Send + use<> {
        let is_cancelled = self.is_cancelled.clone();
        move || is_cancelled.store(true, Ordering::Release)
    }

    /// Does that, and dropping it will not wait.
    #[cfg(feature = "store")]
    pub(crate) fn cancel(&mut self) {
        self.interrupter()();
        self.is_detached = true;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.is_detached {
            lock(&self.shell).end("the run ended".into());
        }
    }
}

/// A reader that gives up leaves no command behind.
impl Drop for Printed {
    fn drop(&mut self) {
        lock(&self.process).end("its command's output broke off".into());
    }
}

fn lock(process: &Mutex<Shell>) -> MutexGuard<'_, Shell> {
    process.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shell {
    fn has_ended(&mut self) -> bool {
        if self.outcome.is_none() {
            self.outcome = self.child.try_wait().transpose().map(|status| {
                match status.map(|status| (status.code(), status.signal())) {
                    Ok((Some(0), _)) => Ok(()),
                    Ok((Some(code), _)) => Err(format!("its command exited with status {code}")),
                    Ok((_, signal)) => Err(format!("its command was ended by signal {}", signal.unwrap_or_default())),
                    Err(failure) => Err(format!("its command was lost: {failure}")),
                }
            });
        }
        self.outcome.is_some()
    }

    fn end(&mut self, reason: String) {
        if self.has_ended() {
            return;
        }
        // These fail only if the processes are gone already.
        let group = Pid::from_child(&self.child);
        let _ = kill_process_group(group, Signal::TERM);
        nap_until(GRACE, || self.has_ended());
        let _ = kill_process_group(group, Signal::KILL);
        nap_until(GRACE, || self.has_ended());
        self.outcome = Some(Err(reason));
    }
}

impl Printed {
    fn has_ended(&self) -> bool {
        let mut process = lock(&self.process);
        if self.is_cancelled.load(Ordering::Acquire) {
            process.end("it was cancelled".into());
        } else if self.started.elapsed() >= self.timeout {
            process.end(format!("its command timed out after {}", Seconds(self.timeout.as_micros() as i64)));
        }
        process.has_ended()
    }
}

impl Read for Printed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let has_ended = self.has_ended();
            let patience = if has_ended { Duration::ZERO } else { LONGEST_NAP };
            if self.bytes_after_exit < PIPE_BYTES && is_readable(&[self.stdout.as_fd()], Some(patience)) {
                let count = self.stdout.read(buffer)?;
                self.bytes_after_exit += if has_ended { count } else { 0 };
                if count == 0 || !std::mem::replace(&mut self.has_printed, true) {
                    nap_until(if count == 0 { Duration::MAX } else { LINGER }, || self.has_ended());
                }
                return Ok(count);
            } else if has_ended {
                return Ok(0);
            }
        }
    }
}

/// The standard library cannot wait for a child with a time limit, so this looks ever less often.
fn nap_until(longest: Duration, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() && started.elapsed() < longest {
        std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_micros(20), LONGEST_NAP));
    }
}
