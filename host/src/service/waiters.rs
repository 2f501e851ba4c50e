//! Gathers, for each sender, the records that its input leads to.

use super::request::Responder;
use crate::journal::Receipt;
use crate::sink::{Sink, Speech, StoredStep};
use afsmc_runtime::Record;
use foldhash::HashMap;
use std::io;

/// A sender whose run's probes have not answered yet.
pub(super) struct Waiter {
    pub(super) receipt: Receipt,
    pub(super) token: Option<String>,
    pub(super) records: Vec<String>,
    pub(super) responder: Responder<Vec<String>>,
}

/// Passes everything on to the program's sink.
pub(super) struct Waiters {
    /// Oldest first.
    pub(super) by_key: HashMap<String, Vec<Waiter>>,
    pub(super) sink: Box<dyn Sink + Send>,
}

impl Sink for Waiters {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        let waiters = record.key.and_then(|key| self.by_key.get_mut(key)).into_iter().flatten();
        for waiter in waiters.filter(|waiter| record.line <= waiter.receipt.line) {
            waiter.records.push(serde_json::to_string(record)?);
        }
        self.sink.record(record)
    }

    fn say(&mut self, speech: Speech<'_>) -> io::Result<()> {
        self.sink.say(speech)
    }

    fn resumed(&mut self, standing: &StoredStep) -> io::Result<()> {
        self.sink.resumed(standing)
    }

    fn notice(&mut self, text: &str) -> io::Result<()> {
        self.sink.notice(text)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
