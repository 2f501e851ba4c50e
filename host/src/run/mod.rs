//! Drives a scheduler from streams of input lines.

mod cursor;
mod drive;
mod router;

use crate::clock::Clock;
use crate::definition::Definition;
use crate::error::HostError;
use crate::feed::{Decoder, Source};
use crate::key_field::KeyField;
use crate::model::Models;
use crate::model_service::Answering;
use crate::ops::{Binding, Bindings, OpExecutor, Root};
use crate::scheduler::{Inbox, RESIDENT_RUNS, Resources, Scheduler, Stop};
use crate::session::Setup;
use crate::sink::Sink;
#[cfg(feature = "store")]
use crate::store::Store;
use crate::stream::Stream;
use crate::summary::Summary;
use drive::Driver;
use std::io::Read;
use std::time::Duration;

/// A run that is about to begin.
pub struct Run<'a> {
    definition: &'a Definition,
    decoder: Decoder,
    clock: Clock,
    events: Option<Source>,
    setup: Setup,
    bindings: Bindings,
    key_field: Option<KeyField>,
    resident_runs: usize,
    inbox: Inbox,
}

impl<'a> Run<'a> {
    /// A run on JSON Lines or, given `text_event`, on lines of plain text that each become that event.
    pub fn new(definition: &'a Definition, clock: Clock, text_event: Option<&str>) -> Result<Self, HostError> {
        let decoder = Decoder::new(Stream::Input.into()).with_text(definition.table(), text_event)?;
        let answering = if clock == Clock::Real { Answering::InBackground } else { Answering::AtOnce };
        let setup = Setup { answering, ..Setup::default() };
        Ok(Self {
            definition,
            decoder,
            clock,
            events: None,
            setup,
            bindings: Bindings::default(),
            key_field: None,
            resident_runs: RESIDENT_RUNS,
            inbox: Inbox::default(),
        })
    }

    /// Reads a second stream of JSON Lines beside the input.
    pub fn read_events(&mut self, events: Source) {
        self.events = Some(events);
    }

    /// Makes it many runs, on JSON Lines that each name their run in this field.
    pub fn set_key_field(&mut self, field: &str) -> Result<(), HostError> {
        (self.key_field, self.setup.answering) = (Some(KeyField::new(field)?), Answering::InBackground);
        Ok(())
    }

    /// How many idle runs stay in memory where a store has them all.
    pub fn set_resident_runs(&mut self, count: usize) {
        self.resident_runs = count;
    }

    /// Lets `read` open the files below a folder.
    pub fn set_root(&mut self, root: Root) {
        self.setup.root = Some(root);
    }

    /// Keeps the run in a store, and goes on from it if it holds one.
    #[cfg(feature = "store")]
    pub fn set_store(&mut self, store: Store) {
        self.setup.store = Some(store);
    }

    /// Has `sh` run a command for each such op, with the op's JSON on its standard input. An `http://` or `https://`
    /// address in place of a command is posted that JSON.
    pub fn bind(&mut self, op: &str, command: &str, timeout: Duration) -> Result<(), HostError> {
        self.bindings.bind(self.definition.table(), op, command, timeout)
    }

    /// Has the program carry out each such op.
    pub fn bind_executor(&mut self, op: &str, executor: impl OpExecutor + 'static) -> Result<(), HostError> {
        self.bindings.insert(self.definition.table(), op, Binding::Program(Box::new(executor)))
    }

    /// What ends the run early, such as on a signal.
    pub fn stop(&self) -> Stop {
        self.inbox.stop.clone()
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
        let driver = self.setup.into_resources(self.definition).and_then(|(table, resources)| {
            let is_sequential = self.clock == Clock::Virtual;
            let resources = Resources { bindings: self.bindings, inbox: self.inbox, is_sequential, ..resources };
            let mut scheduler = match self.key_field {
                None => Scheduler::lone(&table, models, resources, sink)?,
                Some(_) => Scheduler::keyed(&table, models, resources, self.resident_runs, sink)?,
            };
            scheduler.key_field = self.key_field;
            Driver::new(scheduler, self.clock, (input, self.decoder), self.events)
        });
        driver.map_or_else(|failure| (Summary::default(), Err(failure)), Driver::run)
    }
}
