//! A run's standard output.

use super::chat::Chat;
use super::prompt::Prompt;
use super::trace::Trace;
use crate::terminal::{printable, warn};
use afsmc_host::{Sink, Speech, StoredStep};
use afsmc_runtime::Record;
use std::io::{self, Write};

/// How much may gather before it is written, where no store has to come first.
const BUFFER_BYTES: usize = 1 << 16;

pub(super) struct Output {
    view: View,
    buffer: Vec<u8>,
    /// Nothing may be written before the next flush, because it is not on disk yet.
    awaits_store: bool,
    prompt: Option<Prompt>,
}

pub(super) enum View {
    Json,
    Trace(Trace),
    Chat(Chat),
}

impl Output {
    pub(super) fn new(view: View, awaits_store: bool, prompt: Option<Prompt>) -> Self {
        Self { view, buffer: Vec::new(), awaits_store, prompt }
    }

    /// Ends a line that is still open. What no flush has let out stays unwritten.
    pub(super) fn finish(mut self) -> io::Result<()> {
        self.buffer.clear();
        match &mut self.view {
            View::Json => {}
            View::Trace(trace) => trace.voice.end_line(&mut self.buffer)?,
            View::Chat(chat) => chat.finish(&mut self.buffer)?,
        }
        self.flush()
    }

    fn write_json(&mut self, record: &impl serde::Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.buffer, record)?;
        self.buffer.write_all(b"\n")
    }
}

impl Sink for Output {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        self.prompt.iter().for_each(|prompt| prompt.follow(record));
        match &mut self.view {
            View::Json => self.write_json(record)?,
            View::Trace(trace) => trace.write(record, &mut self.buffer)?,
            View::Chat(chat) => chat.write(record, &mut self.buffer)?,
        }
        if self.buffer.len() >= BUFFER_BYTES && !self.awaits_store { self.flush() } else { Ok(()) }
    }

    fn say(&mut self, speech: Speech<'_>) -> io::Result<()> {
        match &mut self.view {
            View::Json => Ok(()),
            View::Trace(trace) if trace.has_keys() => Ok(()),
            View::Trace(trace) => trace.voice.say(speech, &mut self.buffer),
            View::Chat(chat) => chat.say(speech, &mut self.buffer),
        }
    }

    fn resumed(&mut self, standing: &StoredStep) -> io::Result<()> {
        match &mut self.view {
            View::Json => self.write_json(standing),
            View::Trace(trace) => trace.write_resumed(standing, &mut self.buffer),
            View::Chat(chat) => chat.resumed(standing, &mut self.buffer),
        }
    }

    fn keyless(&mut self, record: &StoredStep) -> io::Result<()> {
        match &mut self.view {
            View::Trace(trace) => trace.write_keyless(record, &mut self.buffer),
            _ => self.write_json(record),
        }
    }

    fn notice(&mut self, text: &str) -> io::Result<()> {
        warn(&format!("{}\n", printable(text)));
        Ok(())
    }

    fn idle(&mut self) -> io::Result<()> {
        if let View::Chat(chat) = &mut self.view { chat.prompt(&mut self.buffer) } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut out = io::stdout().lock();
        match &mut self.prompt {
            Some(prompt) => prompt.write(&self.buffer, &mut out)?,
            None => out.write_all(&self.buffer)?,
        }
        self.buffer.clear();
        out.flush()
    }
}
