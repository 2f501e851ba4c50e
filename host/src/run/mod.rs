//! Drives a session from a stream of input lines.

mod decode;
mod real_clock;
mod virtual_clock;

use crate::lines::LineReader;
use crate::{Answering, Definition, HostError, Models, Session, Sink, Summary};
use decode::Decoder;
use std::io::Read;

/// A session whose ops go out in its records.
type Streamed<'a> = Session<&'a mut dyn Sink>;

/// What moves a run's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Only `wait` does, and models answer before the next line is read.
    Virtual,
    /// The wall clock does, and timers and events go on while a model works.
    Real,
}

/// A run that is about to begin.
pub struct Run<'a> {
    definition: &'a Definition,
    decoder: Decoder,
    clock: Clock,
}

impl<'a> Run<'a> {
    /// A run on JSON Lines or, given `text_event`, on lines of plain text that each become that event.
    pub fn new(definition: &'a Definition, clock: Clock, text_event: Option<&str>) -> Result<Self, HostError> {
        Ok(Self { definition, decoder: Decoder::new(definition.table(), text_event)?, clock })
    }

    /// Runs until the input or the machine ends. The summary covers what was done before any failure.
    pub fn execute(
        self,
        models: Models,
        input: impl Read + Send + 'static,
        sink: &mut dyn Sink,
    ) -> (Summary, Result<(), HostError>) {
        let answering = if self.clock == Clock::Real { Answering::InBackground } else { Answering::AtOnce };
        let mut session = Streamed::begin(self.definition, models, answering, sink, None);
        match self.clock {
            Clock::Virtual => virtual_clock::run(self.decoder, LineReader::new(input), &mut session),
            Clock::Real => real_clock::run(self.decoder, LineReader::new(input), &mut session),
        }
        session.observer.flush();
        (session.summary(), session.observer.take_failure())
    }
}
