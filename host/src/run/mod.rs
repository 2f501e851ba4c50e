//! Drives a session from streams of input lines.

mod bookmark;
mod command;
mod decode;
mod drive;
mod feed;
mod pipe;
mod place;
mod source;

pub use source::Source;

use crate::session::Caller;
use crate::stream::Stream;
use crate::{Answering, Definition, HostError, Models, Root, Session, Setup, Sink, Stop, Store, Summary};
use afsmc_runtime::OpId;
use decode::Decoder;
use drive::Driver;
use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

/// A session whose ops go out in its records.
type Streamed<'a> = Session<&'a mut dyn Sink>;

/// What moves a run's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Only `wait` does, and models and ops answer before the next line is read.
    Virtual,
    /// The wall clock does, and timers and events go on while a model or an op works.
    Real,
}

/// A run that is about to begin.
pub struct Run<'a> {
    definition: &'a Definition,
    decoder: Decoder,
    clock: Clock,
    events: Option<Source>,
    setup: Setup,
    /// For each bound op, its command and how long that may take.
    commands: BTreeMap<OpId, (String, Duration)>,
    stop: Stop,
}

impl<'a> Run<'a> {
    /// A run on JSON Lines or, given `text_event`, on lines of plain text that each become that event.
    pub fn new(definition: &'a Definition, clock: Clock, text_event: Option<&str>) -> Result<Self, HostError> {
        let decoder = Decoder::new(Stream::Input.into()).with_text(definition.table(), text_event)?;
        let answering = if clock == Clock::Real { Answering::InBackground } else { Answering::AtOnce };
        let setup = Setup { answering, ..Setup::default() };
        Ok(Self { definition, decoder, clock, events: None, setup, commands: BTreeMap::new(), stop: Stop::new() })
    }

    /// Reads a second stream of JSON Lines beside the input.
    pub fn read_events(&mut self, events: Source) {
        self.events = Some(events);
    }

    /// Lets `read` open the files below a folder.
    pub fn set_root(&mut self, root: Root) {
        self.setup.root = Some(root);
    }

    /// Keeps the run in a store, and goes on from it if it holds one.
    pub fn set_store(&mut self, store: Store) {
        self.setup.store = Some(store);
    }

    /// Has `sh` run a command for each such op, with the op's JSON on its standard input.
    pub fn bind(&mut self, op: &str, command: &str, timeout: Duration) -> Result<(), HostError> {
        let ops = &self.definition.table().ops;
        let id = ops.ids().find(|&id| ops[id].name == op).ok_or_else(|| {
            let known = Vec::from_iter(ops.iter().map(|op| op.name.as_str())).join(", ");
            HostError::UnknownOp { name: op.into(), known: if known.is_empty() { "none".into() } else { known } }
        })?;
        self.commands.insert(id, (command.into(), timeout));
        Ok(())
    }

    /// What ends the run early, such as on a signal.
    pub fn stop(&self) -> Stop {
        self.stop.clone()
    }

    /// Runs until the input or the machine ends. The summary covers what was done before any failure.
    pub fn execute(
        self,
        models: Models,
        input: impl Read + Send + 'static,
        sink: &mut dyn Sink,
    ) -> (Summary, Result<(), HostError>) {
        self.execute_on(models, Source::reader(input), sink)
    }

    /// The same for any source. A store remembers how far it has read a file.
    pub fn execute_on(self, models: Models, input: Source, sink: &mut dyn Sink) -> (Summary, Result<(), HostError>) {
        let bound = Vec::from_iter(self.commands.keys().copied());
        let driver =
            Streamed::begin(self.definition, models, self.setup, Caller::Run(&bound), sink).and_then(|mut session| {
                session.stop = self.stop;
                Driver::new(session, self.clock, (input, self.decoder), self.events, self.commands)
            });
        driver.map_or_else(|failure| (Summary::default(), Err(failure)), Driver::run)
    }
}
