//! One stream of lines on its way into the machine. A thread reads ahead, so that the run never blocks on it unasked.

use super::Streamed;
use super::bookmark::{Bookmark, Window};
use super::decode::{Decoder, Wait};
use super::pipe::{Pipe, PipeControl};
use super::source::{Kind, Source};
use crate::HostError;
use crate::lines::{InputLine, LineReader};
use crate::store::Store;
use crossbeam_channel::{Receiver, Select, TryRecvError, bounded};
use std::io::{self, Read};

pub(super) struct Feed {
    pub(super) decoder: Decoder,
    /// A `wait` in progress. No line is taken until it ends.
    pub(super) wait: Option<Wait>,
    pub(super) bookmark: Option<Bookmark>,
    pub(super) pipe: Option<PipeControl>,
    /// Its next line is sure to come soon.
    pub(super) is_file: bool,
    /// Nothing once the stream has ended.
    batches: Option<Receiver<io::Result<Batch>>>,
    lines: std::vec::IntoIter<InputLine>,
}

struct Batch {
    lines: Vec<InputLine>,
    window: Option<Window>,
}

impl Feed {
    /// A stream that has ended.
    pub(super) fn empty(decoder: Decoder) -> Self {
        let lines = Vec::new().into_iter();
        Self { decoder, wait: None, bookmark: None, pipe: None, is_file: false, batches: None, lines }
    }

    pub(super) fn reading(input: impl Read + Send + 'static, decoder: Decoder) -> Self {
        Self { batches: Some(read_ahead(LineReader::new(input), |_| None)), ..Self::empty(decoder) }
    }

    pub(super) fn open(source: Source, decoder: Decoder, store: Option<&Store>) -> Result<Self, HostError> {
        Ok(match (source.0, store) {
            (Kind::Reader(input), _) => Self::reading(input, decoder),
            (Kind::File(file, _), None) => Self { is_file: true, ..Self::reading(file, decoder) },
            (Kind::File(file, path), Some(store)) => {
                let (bookmark, reader) = Bookmark::open(file, &path, decoder.origin.into(), store)?;
                let batches = Some(read_ahead(reader, |file| Some(file.take_window())));
                Self { is_file: true, bookmark: Some(bookmark), batches, ..Self::empty(decoder) }
            }
            (Kind::Pipe(file, path), _) => {
                let (pipe, control) = Pipe::new(file, path).map_err(HostError::Input)?;
                Self { pipe: Some(control), ..Self::reading(pipe, decoder) }
            }
        })
    }

    /// Whether all that it will ever give has been taken.
    pub(super) fn has_ended(&self) -> bool {
        self.batches.is_none() && self.wait.is_none() && !self.decoder.is_busy()
    }

    /// Gives the machine the stream's next input, if that is ready or `blocks`. Says whether anything changed.
    ///
    /// `admit` sees each line first, and may renumber or drop it.
    #[inline]
    pub(super) fn take(
        &mut self,
        session: &mut Streamed<'_>,
        blocks: bool,
        admit: impl FnOnce(InputLine, &mut Streamed<'_>) -> Option<InputLine>,
    ) -> bool {
        if self.wait.is_some() {
            return false;
        }
        if self.decoder.is_busy() {
            self.wait = self.decoder.go_on(session);
            return true;
        }
        let was_open = self.batches.is_some();
        self.fill(session, blocks);
        let Some(line) = self.lines.next() else { return was_open != self.batches.is_some() };
        self.bookmark.iter_mut().for_each(|bookmark| bookmark.pass(&line));
        self.wait = admit(line, session).and_then(|line| self.decoder.take(line, session));
        true
    }

    /// The next line, if that is ready or `blocks`.
    #[inline]
    pub(super) fn fill(&mut self, session: &mut Streamed<'_>, blocks: bool) -> Option<&InputLine> {
        while let Some(batches) = self.batches.as_ref().filter(|_| self.lines.len() == 0) {
            match if blocks { batches.recv().map_err(|_| TryRecvError::Disconnected) } else { batches.try_recv() } {
                Ok(Ok(Batch { lines, window })) => {
                    self.lines = lines.into_iter();
                    self.bookmark
                        .as_mut()
                        .zip(window)
                        .into_iter()
                        .for_each(|(bookmark, window)| bookmark.enter(window));
                }
                Ok(Err(failure)) => session.observer.fail(Some(HostError::Input(failure))),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => {
                    self.batches = None;
                    self.decoder.finish(session);
                }
            }
        }
        self.lines.as_slice().first()
    }

    /// Ends the wait if its time has come, or `anyway`. Says whether it did.
    pub(super) fn end_wait(&mut self, session: &mut Streamed<'_>, anyway: bool) -> bool {
        let ended = self.wait.take_if(|wait| anyway || wait.end <= session.machine.now());
        ended.map(|wait| session.end_wait(wait.line, self.decoder.origin, wait.micros)).is_some()
    }

    /// Lets a sleep end when there is more to take.
    pub(super) fn wake<'a>(&'a self, sleep: &mut Select<'a>) {
        if let (Some(batches), None) = (&self.batches, &self.wait) {
            sleep.recv(batches);
        }
    }
}

fn read_ahead<R: Read + Send + 'static>(
    mut reader: LineReader<R>,
    take_window: fn(&mut R) -> Option<Window>,
) -> Receiver<io::Result<Batch>> {
    let (sender, receiver) = bounded(1);
    std::thread::spawn(move || {
        while let Some(lines) = reader.read().transpose() {
            let (window, has_failed) = (take_window(reader.input_mut()), lines.is_err());
            let is_worth_sending = !lines.as_ref().is_ok_and(Vec::is_empty);
            if is_worth_sending && (sender.send(lines.map(|lines| Batch { lines, window })).is_err() || has_failed) {
                return;
            }
        }
    });
    receiver
}
