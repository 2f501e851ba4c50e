//! A running machine with its models.

mod background;
mod observer;
mod op;
mod summary;

pub use op::Op;
pub use summary::{ProbeSummary, Summary};

use crate::{Definition, HostError, Models};
use afsmc_runtime::{FromValue, Machine, Record, ToValue};
use background::Background;
use observer::Observer;
use std::io;
use std::time::Duration;

/// A running machine. Its clock moves only through [`Session::wait`].
///
/// An input that is invalid or leads to a fault gives an error. That step is undone, and the session goes on.
pub struct Session<S = ()> {
    pub(crate) machine: Machine,
    pub(crate) observer: Observer<S>,
    pub(crate) background: Option<Background>,
    /// How many inputs there have been.
    line: u64,
}

/// When a model's answer comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answering {
    /// Within the call that led to the question.
    AtOnce,
    /// Models work on a thread of their own, so no call waits for one. Each call first takes the answer that is ready.
    InBackground,
}

/// What became of an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Response {
    /// A handler ran.
    Handled,
    /// It waits until no active state defers it.
    Deferred,
    /// Nothing took it, for this reason.
    Refused(String),
}

/// Where a session's records go. `()` drops them.
pub trait Sink {
    /// Takes a record. It may hold it back until the next `flush`.
    fn record(&mut self, record: &Record<'_>) -> io::Result<()>;

    /// The run is about to wait, for input, a timer or a model.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for () {
    fn record(&mut self, _: &Record<'_>) -> io::Result<()> {
        Ok(())
    }
}

impl<S: Sink + ?Sized> Sink for &mut S {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        (**self).record(record)
    }

    fn flush(&mut self) -> io::Result<()> {
        (**self).flush()
    }
}

impl Session {
    /// Starts a machine whose models answer at once. With `Models::default()`, probes wait for `answer` lines.
    pub fn start(definition: &Definition, models: Models) -> Result<Self, HostError> {
        Self::start_with(definition, models, Answering::AtOnce, ())
    }
}

impl<S: Sink> Session<S> {
    /// Starts a machine, and gives every step's record to the sink.
    pub fn start_with(
        definition: &Definition,
        models: Models,
        answering: Answering,
        sink: S,
    ) -> Result<Self, HostError> {
        let mut session = Self::begin(definition, models, answering, sink, Some(Vec::new()));
        session.conclude().map(|_| session)
    }

    /// Starts a machine, even one whose start is a fault. Ops are kept in `ops`, if that is given.
    pub(crate) fn begin(
        definition: &Definition,
        models: Models,
        answering: Answering,
        sink: S,
        ops: Option<Vec<Op>>,
    ) -> Self {
        let table = definition.table();
        let mut observer = Observer::new(table.clone(), &models, sink, ops);
        let mut background = None;
        match answering {
            Answering::AtOnce => observer.instant_models = Some(models),
            Answering::InBackground => background = Some(Background::spawn(models, table.clone())),
        }
        Self { machine: Machine::start(table.clone(), &mut observer), observer, background, line: 0 }
    }

    /// Sends an event, with its fields in their order. Those at the end may be left to their defaults.
    pub fn send(&mut self, event: &str, fields: &[&dyn ToValue]) -> Result<Response, HostError> {
        self.input(|machine, line, observer| machine.send_named(line, event, fields, observer))
    }

    /// Sends anything that serialises as an input line, such as an enum with `#[serde(tag = "event")]`.
    pub fn send_json(&mut self, input: &impl serde::Serialize) -> Result<Response, HostError> {
        let line = serde_json::to_string(input)
            .map_err(|flaw| HostError::Step { outcome: "invalid", reason: flaw.to_string() })?;
        self.feed(&line)
    }

    /// Sends a line of JSON, as `afsmc run` reads them.
    pub fn feed(&mut self, json: &str) -> Result<Response, HostError> {
        self.input(|machine, line, observer| machine.feed(line, json, observer))
    }

    /// Moves the machine's clock forwards, and fires each timer on the way. It does not sleep.
    pub fn wait(&mut self, duration: Duration) -> Result<(), HostError> {
        let micros = duration.as_micros().try_into().unwrap_or(i64::MAX);
        self.input(|machine, line, observer| machine.wait(line, micros, observer)).map(drop)
    }

    /// Blocks until the models in the background have answered every open question.
    pub fn await_answers(&mut self) -> Result<(), HostError> {
        self.observer.effects.clear();
        while self.take_answer(true) {}
        self.conclude().map(drop)
    }

    fn input(&mut self, give: impl FnOnce(&mut Machine, u64, &mut Observer<S>)) -> Result<Response, HostError> {
        self.observer.effects.clear();
        if self.take_answer(false) {
            // The input must not be lost because an answer went wrong, so that is reported after it.
            self.observer.effects.outcomes.clear();
        }
        self.line += 1;
        give(&mut self.machine, self.line, &mut self.observer);
        self.conclude()
    }

    fn conclude(&mut self) -> Result<Response, HostError> {
        self.ask();
        self.observer.take_failure()?;
        let effects = &mut self.observer.effects;
        match (effects.failure.take(), effects.outcomes.first()) {
            (Some((outcome, reason)), _) => Err(HostError::Step { outcome, reason }),
            (_, Some(&"deferred")) => Ok(Response::Deferred),
            (_, Some(&"refused")) => Ok(Response::Refused(effects.reason.take().unwrap_or_default())),
            _ => Ok(Response::Handled),
        }
    }

    /// Gives the models in the background the oldest open question, unless they are at work.
    pub(crate) fn ask(&mut self) {
        if let Some(background) = self.background.as_mut().filter(|background| !background.is_busy()) {
            self.observer.next_question(self.machine.state()).into_iter().for_each(|request| background.ask(request));
        }
    }

    /// Takes an answer from the background, if one is ready or `blocks`. Says whether it took one.
    pub(crate) fn take_answer(&mut self, blocks: bool) -> bool {
        self.ask();
        let Some((request, answer, failure)) =
            self.background.as_mut().and_then(|background| background.answer(blocks))
        else {
            return false;
        };
        self.machine.answer(&request, &answer, &mut self.observer);
        self.observer.fail(failure);
        true
    }

    /// The ops that the machine has asked for since this was last called, in order.
    pub fn take_ops(&mut self) -> Vec<Op> {
        self.observer.ops.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The value of a `var`, a `let` or a `param`.
    pub fn get<T: FromValue>(&self, name: &str) -> Result<T, HostError> {
        Ok(self.machine.get(name)?)
    }

    /// Whether the state of this name is active.
    pub fn is_in(&self, state: &str) -> Result<bool, HostError> {
        Ok(self.machine.is_in(state)?)
    }

    /// The machine itself: its active states, its time, its next deadline.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The counts so far.
    pub fn summary(&self) -> Summary {
        self.observer.summary.with_what_waits(&self.machine)
    }

    /// The sink that it was started with.
    pub fn sink(&mut self) -> &mut S {
        &mut self.observer.sink
    }
}
