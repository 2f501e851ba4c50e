//! Runs a machine on a stream of input lines.

mod decode;
mod lines;
mod observer;
mod real_clock;
mod summary;
mod virtual_clock;

pub use summary::{ProbeSummary, Summary};

use crate::{HostError, Models};
use afsmc_runtime::{Record, Table};
use decode::Decoder;
use lines::LineReader;
use observer::Observer;
use std::io::{self, Read};
use std::sync::Arc;

/// What moves a run's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Only `wait` does, and models answer before the next line is read.
    Virtual,
    /// The wall clock does, and timers and events go on while a model works.
    Real,
}

/// Where a run's records go.
pub trait Sink {
    /// Takes a record. It may hold it back until the next `flush`.
    fn record(&mut self, record: &Record<'_>) -> io::Result<()>;
    /// The run is about to wait, for input, a timer or a model.
    fn flush(&mut self) -> io::Result<()>;
}

/// A run that is about to begin.
pub struct Run {
    table: Arc<Table>,
    decoder: Decoder,
    clock: Clock,
}

impl Run {
    /// A run on JSON Lines or, given `text_event`, on lines of plain text that each become that event.
    pub fn new(table: Arc<Table>, clock: Clock, text_event: Option<&str>) -> Result<Self, HostError> {
        Ok(Self { decoder: Decoder::new(&table, text_event)?, table, clock })
    }

    /// Runs until the input or the machine ends. The summary covers what was done before any failure.
    pub fn execute(
        self,
        models: Models,
        input: impl Read + Send + 'static,
        sink: &mut dyn Sink,
    ) -> (Summary, Result<(), HostError>) {
        let mut observer = Observer::new(self.table, &models, sink);
        let machine = match self.clock {
            Clock::Virtual => virtual_clock::run(self.decoder, models, LineReader::new(input), &mut observer),
            Clock::Real => real_clock::run(self.decoder, models, LineReader::new(input), &mut observer),
        };
        observer.finish(&machine)
    }
}
