//! Waits for files.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::fd::BorrowedFd;
use std::time::Duration;

/// Waits until a read from one of the files would not block, and says whether that came in time.
pub(crate) fn is_readable(files: &[BorrowedFd<'_>], timeout: Option<Duration>) -> bool {
    let mut files = Vec::from_iter(files.iter().map(|file| PollFd::new(file, PollFlags::IN)));
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| poll(&mut files, timeout.as_ref())).is_ok_and(|ready| ready > 0)
}
