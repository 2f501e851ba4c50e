//! One stream of lines on its way to a machine. A thread reads, so that the run never blocks on it unasked.

mod bookmark;
mod decode;
mod pipe;
mod source;
mod spool;

pub(crate) use decode::Decoder;
pub(crate) use pipe::Leave;
pub use source::Source;

use crate::error::HostError;
use crate::instance::{Decoded, Instance};
use crate::journal::Journal;
use crate::lines::{InputLine, LineReader};
use crate::stream::Stream;
use crate::summary::Unread;
use afsmc_runtime::Table;
use bookmark::{Bookmark, Window};
use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};
use decode::Underway;
use pipe::{Pipe, PipeControl};
use serde::{Deserialize, Serialize};
use source::Kind;
use spool::Spool;
use std::collections::VecDeque;
use std::io::{self, Read};

pub(crate) struct Feed {
    pub(crate) decoder: Decoder,
    /// A `wait` in progress. No line is taken until it ends.
    pub(crate) wait: Option<Wait>,
    /// Its next line is sure to come soon.
    pub(crate) is_file: bool,
    /// Where a stored run goes on in its file, for the user.
    pub(crate) notice: Option<String>,
    bookmark: Option<Bookmark>,
    spool: Spool,
    pipe: Option<PipeControl>,
    /// Nothing once the stream has ended.
    batches: Option<Receiver<io::Result<Batch>>>,
    /// Where lines that are read could be lost, the thread reads only once for each of these.
    credits: Option<Sender<()>>,
    has_asked: bool,
    lines: VecDeque<InputLine>,
    /// The number of the first line to take.
    first_line: u64,
}

struct Batch {
    lines: Vec<InputLine>,
    window: Option<Window>,
}

/// What a feed has.
pub(crate) enum Next<T = Decoded> {
    Nothing,
    /// Nothing for the machine, but it is worth asking again.
    Progress,
    /// With its line's number.
    Input(u64, T),
    Failure(io::Error),
}

/// A wait, which is for the clock to carry out. Part of the store's format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub(crate) line: u64,
    pub(crate) micros: i64,
    /// The scheduler's time at which it ends.
    pub(crate) end: i64,
}

/// What is left to do of the lines that a stream has given. Part of the store's format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Remainder {
    pub(crate) wait: Option<Wait>,
    typed: Underway,
}

impl Feed {
    fn ended(decoder: Decoder) -> Self {
        Self {
            spool: Spool::new(decoder.origin.into()),
            decoder,
            wait: None,
            is_file: false,
            notice: None,
            bookmark: None,
            pipe: None,
            batches: None,
            credits: None,
            has_asked: false,
            lines: VecDeque::new(),
            first_line: 0,
        }
    }

    /// `ring` is called whenever there is something new.
    pub(crate) fn reading(
        input: impl Read + Send + 'static,
        decoder: Decoder,
        ring: impl Fn() + Send + 'static,
    ) -> Self {
        let mut feed = Self::ended(decoder);
        feed.read(LineReader::new(input), |_| None, false, ring);
        feed
    }

    /// A stream that goes on where the journal says. First come the lines that an earlier process had read and not taken.
    pub(crate) fn open(
        source: Option<Source>,
        decoder: Decoder,
        journal: Option<&(dyn Journal + 'static)>,
        ring: impl Fn() + Send + 'static,
    ) -> Result<Self, HostError> {
        let mut feed = Self::ended(decoder);
        if let Some(journal) = journal {
            feed.lines = feed.spool.load(journal)?;
        }
        let Some(Source { kind, first_line }) = source else { return Ok(feed) };
        (feed.is_file, feed.first_line) = (matches!(kind, Kind::File(..)), first_line.unwrap_or_default());
        match (kind, journal) {
            (Kind::File(file, Some(path)), Some(journal)) => {
                let (bookmark, reader) = Bookmark::open(file, &path, &feed.decoder, first_line.is_some(), journal)?;
                let line = first_line.unwrap_or(bookmark.line() + 1);
                feed.notice = Some(format!("`{}` is read from line {line}", path.display()));
                feed.bookmark = Some(bookmark);
                feed.read(reader, |file| Some(file.take_window()), false, ring);
            }
            (Kind::File(file, _), _) => feed.read(LineReader::new(file), |_| None, false, ring),
            (Kind::Reader(input), _) => feed.read(LineReader::new(input), |_| None, journal.is_some(), ring),
            (Kind::Pipe(file, kind), _) => {
                let (pipe, control) = Pipe::new(file, kind).map_err(HostError::Input)?;
                feed.pipe = Some(control);
                feed.read(LineReader::new(pipe), |_| None, journal.is_some(), ring);
            }
        }
        Ok(feed)
    }

    fn read<R: Read + Send + 'static>(
        &mut self,
        mut reader: LineReader<R>,
        take_window: fn(&mut R) -> Option<Window>,
        is_spooled: bool,
        ring: impl Fn() + Send + 'static,
    ) {
        let ((sender, batches), (credits, asked)) = (bounded(1), bounded(1));
        (self.batches, self.credits, self.spool.is_wanted) = (Some(batches), is_spooled.then_some(credits), is_spooled);
        std::thread::spawn(move || {
            // Once nobody gives credits, it reads ahead.
            let _ = asked.recv();
            while let Some(lines) = reader.read().transpose() {
                let (window, has_failed) = (take_window(reader.input_mut()), lines.is_err());
                if lines.as_ref().is_ok_and(Vec::is_empty) {
                    continue;
                }
                if sender.send(lines.map(|lines| Batch { lines, window })).is_err() || has_failed {
                    break;
                }
                ring();
                let _ = asked.recv();
            }
            drop(sender);
            ring();
        });
    }

    pub(crate) fn stream(&self) -> Stream {
        self.decoder.origin.into()
    }

    /// Whether its first line is the one after the last that the stored run took.
    pub(crate) fn is_continued(&self) -> bool {
        !self.lines.is_empty() || self.bookmark.as_ref().is_some_and(|bookmark| bookmark.line() > 0)
    }

    /// Whether all that it will ever give has been taken.
    pub(crate) fn has_ended(&self) -> bool {
        self.batches.is_none() && self.lines.is_empty() && self.wait.is_none() && !self.decoder.is_busy()
    }

    /// The next input for a run, if that is ready or `blocks`. `admit` sees each line first, and may renumber or drop it.
    #[inline]
    pub(crate) fn next(
        &mut self,
        instance: &Instance,
        blocks: bool,
        admit: impl FnOnce(InputLine) -> Option<InputLine>,
    ) -> Next {
        let input = match self.wait {
            Some(_) => return Next::Nothing,
            None if self.decoder.is_busy() => self.decoder.go_on(instance),
            None => match self.next_line(blocks) {
                Next::Input(_, line) => {
                    admit(line).and_then(|line| self.decoder.decode(instance.machine.table(), line))
                }
                Next::Nothing => return Next::Nothing,
                Next::Progress => return Next::Progress,
                Next::Failure(cause) => return Next::Failure(cause),
            },
        };
        input.map_or(Next::Progress, |(line, input)| Next::Input(line, input))
    }

    /// The next line as it is, if that is ready or `blocks`.
    #[inline]
    pub(crate) fn next_line(&mut self, blocks: bool) -> Next<InputLine> {
        let was_open = self.batches.is_some();
        if let Err(cause) = self.peek(blocks) {
            return Next::Failure(cause);
        }
        let Some(line) = self.lines.pop_front() else {
            return if was_open == self.batches.is_some() { Next::Nothing } else { Next::Progress };
        };
        if !self.spool.take() {
            self.bookmark.iter_mut().for_each(|bookmark| bookmark.pass(&line));
            if line.number < self.first_line {
                return Next::Progress;
            }
        }
        Next::Input(line.number, line)
    }

    /// The same without taking it.
    #[inline]
    pub(crate) fn peek(&mut self, blocks: bool) -> io::Result<Option<&InputLine>> {
        if self.lines.is_empty() && self.batches.is_some() {
            if let Some(credits) = self.credits.as_ref().filter(|_| !self.has_asked) {
                self.has_asked = credits.try_send(()).is_ok();
            }
            self.receive(blocks)?;
            if self.batches.is_none() {
                self.decoder.finish();
            }
        }
        Ok(self.lines.front())
    }

    fn receive(&mut self, blocks: bool) -> io::Result<()> {
        let Some(batches) = &self.batches else { return Ok(()) };
        match if blocks { batches.recv().map_err(|_| TryRecvError::Disconnected) } else { batches.try_recv() } {
            Ok(batch) => {
                let Batch { lines, window } = batch?;
                self.bookmark.as_mut().zip(window).into_iter().for_each(|(bookmark, window)| bookmark.enter(window));
                self.lines.extend(lines);
                self.has_asked = false;
            }
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => self.batches = None,
        }
        Ok(())
    }

    /// Lets a pipe end although it may still have a writer.
    pub(crate) fn leave(&mut self, leave: Leave) {
        self.pipe.iter_mut().for_each(|pipe| pipe.leave(leave));
    }

    /// Stops reading, and says what has not been taken. With `keeps`, the next `save` stores that of a pipe.
    pub(crate) fn close(&mut self, keeps: bool) -> Option<Unread> {
        self.leave(Leave::Now);
        self.credits = None;
        let is_drained = self.pipe.is_some();
        // A pipe that is left in the middle of a line breaks off, and says so below.
        while is_drained && self.batches.is_some() && self.receive(true).is_ok() {}
        if self.lines.is_empty() || !self.is_file {
            let _ = self.receive(self.is_file);
        }
        self.batches = None;
        self.spool.is_wanted &= keeps;
        let unread = Unread {
            stream: self.stream(),
            from_line: self.lines.front().map(|line| line.number),
            stored_lines: if self.spool.is_wanted { self.lines.len() } else { 0 },
            has_writer: self.pipe.as_ref().is_some_and(PipeControl::has_left_a_writer),
        };
        (unread.from_line.is_some() || unread.has_writer).then_some(unread)
    }

    /// Stores its place. Before the run waits for anything, that includes the lines in hand.
    pub(crate) fn save(&mut self, journal: &mut (dyn Journal + 'static), will_wait: bool) {
        self.bookmark.iter_mut().for_each(|bookmark| bookmark.save(journal));
        self.spool.save(journal, Some(&self.lines).filter(|_| will_wait));
    }

    pub(crate) fn remainder(&self) -> Remainder {
        Remainder { wait: self.wait, typed: self.decoder.underway() }
    }

    /// Takes up what a stored run left.
    pub(crate) fn go_on_from(&mut self, remainder: Remainder, is_continued: bool, table: &Table) {
        self.wait = remainder.wait;
        self.decoder.go_on_from(remainder.typed, is_continued, table);
    }
}
