//! Carries news from a host's thread to an event loop, so that the thread never waits for the GIL.

use afsmc_host::{Completion, Record, Rejection, Sink};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};

/// The numbers are tickets: the loop's for its requests, and the host's for ops.
pub(crate) enum Message {
    Settled(u64, Result<Vec<String>, Rejection>),
    Start(u64, String, Completion),
    Cancel(u64),
    Notice(String),
}

pub(crate) struct Mailbox {
    messages: Mutex<Vec<Message>>,
    /// It is readable while there are messages.
    reader: UnixStream,
    writer: UnixStream,
}

/// Posts a host's notices.
pub(crate) struct Notices(pub(crate) Arc<Mailbox>);

impl Mailbox {
    pub(crate) fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self { messages: Mutex::default(), reader, writer })
    }

    pub(crate) fn descriptor(&self) -> RawFd {
        self.reader.as_raw_fd()
    }

    pub(crate) fn post(&self, message: Message) {
        let mut messages = self.messages.lock().unwrap_or_else(PoisonError::into_inner);
        messages.push(message);
        let is_first = messages.len() == 1;
        drop(messages);
        if is_first {
            // A socket that is full is readable already.
            let _ = (&self.writer).write(&[0]);
        }
    }

    /// The socket is emptied first, so that no later message goes unannounced.
    pub(crate) fn take(&self) -> Vec<Message> {
        let _ = (&self.reader).read(&mut [0; 64]);
        std::mem::take(&mut self.messages.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Sink for Notices {
    fn record(&mut self, _: &Record<'_>) -> io::Result<()> {
        Ok(())
    }

    fn notice(&mut self, text: &str) -> io::Result<()> {
        self.0.post(Message::Notice(text.into()));
        Ok(())
    }
}
