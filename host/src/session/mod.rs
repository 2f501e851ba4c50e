//! A running machine with its models, its standard ops and its store.

mod agenda;
mod background;
mod begin;
mod observer;
mod op;
mod sink;
mod stop;
mod summary;
mod work;

pub(crate) use agenda::Asked;
pub(crate) use begin::Caller;
pub use begin::Setup;
pub use op::Op;
pub use sink::{Sink, Speech};
pub use stop::Stop;
pub use summary::{ProbeSummary, Summary};

use crate::store::Prompt;
use crate::{Definition, HostError, Models, Root, StoreError};
use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_runtime::json::Line;
use afsmc_runtime::{Cause, FromValue, Listener, Machine, Origin, Outcome, ToValue};
use background::Workplace;
use crossbeam_channel::Select;
use observer::Observer;
use std::time::Duration;

/// A running machine. Its clock moves only when it is told to wait.
///
/// An input that is invalid or leads to a fault gives an error. That step is undone, and the session goes on.
pub struct Session<S = ()> {
    pub(crate) machine: Machine,
    pub(crate) observer: Observer<S>,
    pub(crate) models: Workplace,
    /// The number of the last input.
    pub(crate) line: u64,
    pub(crate) stop: Stop,
    root: Option<Root>,
    /// The notes of a run without a store, once it has any.
    notes: Option<rusqlite::Connection>,
}

/// When a model's answer comes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Answering {
    /// Within the call that led to the question.
    #[default]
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
        Self::open(definition, models, Setup { answering, ..Setup::default() }, sink)
    }

    /// Starts a machine with a root or a store, or goes on with the run that the store holds.
    pub fn open(definition: &Definition, models: Models, setup: Setup, sink: S) -> Result<Self, HostError> {
        let mut session = Self::begin(definition, models, setup, Caller::Program, sink)?;
        session.catch_up();
        session.conclude().map(|_| session)
    }

    /// Ends a stored session, and marks the ops that have been taken as finished. Dropping it does not mark them.
    pub fn close(mut self) -> Result<(), HostError> {
        self.flush(None);
        self.observer.take_failure()
    }

    /// Sends an event, with its fields in their order. Those at the end may be left to their defaults.
    #[inline(always)]
    pub fn send(&mut self, event: &str, fields: &[&dyn ToValue]) -> Result<Response, HostError> {
        // All inlined, so that a name and fields that are written out in the call are dealt with when it is compiled.
        self.input(
            #[inline(always)]
            |session, line| {
                session.give(
                    Origin::default(),
                    #[inline(always)]
                    |machine, observer| machine.send_named(line, event, fields, observer),
                );
            },
        )
    }

    /// Sends anything that serialises as an input line, such as an enum with `#[serde(tag = "event")]`.
    pub fn send_json(&mut self, input: &impl serde::Serialize) -> Result<Response, HostError> {
        let line = serde_json::to_string(input)
            .map_err(|flaw| HostError::Step { outcome: "invalid", reason: flaw.to_string() })?;
        self.feed(&line)
    }

    /// Sends a line of JSON, as `afsmc run` reads them.
    pub fn feed(&mut self, json: &str) -> Result<Response, HostError> {
        self.input(|session, line| match Line::parse(session.machine.table(), json) {
            Ok(Line::Wait(micros)) => session.pass_time(line, micros),
            Ok(input) => session.give(Origin::default(), |machine, observer| machine.apply(line, &input, observer)),
            Err(_) if says_ops_are_reported(json) => {
                session.observer.agenda.stop_replying();
                let cause = Cause::Remark(json);
                session.give(Origin::default(), |machine, observer| {
                    machine.note(line, cause, &Outcome::Handled, observer)
                });
            }
            Err(flaw) => {
                session.give(Origin::default(), |machine, observer| machine.reject(line, json, flaw, observer))
            }
        })
    }

    /// Moves the machine's clock forwards, and fires each timer on the way. It does not sleep.
    pub fn wait(&mut self, duration: Duration) -> Result<(), HostError> {
        let micros = duration.as_micros().try_into().unwrap_or(i64::MAX);
        self.input(|session, line| session.pass_time(line, micros)).map(drop)
    }

    /// The same, up to this time since the start. The clock never moves back.
    pub fn wait_until(&mut self, time: Duration) -> Result<(), HostError> {
        self.wait(time.saturating_sub(Duration::from_micros(self.machine.now().unsigned_abs())))
    }

    /// The time since the start at which the next timer fires.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.machine.next_deadline().map(|micros| Duration::from_micros(micros.unsigned_abs()))
    }

    /// Blocks until the models in the background have answered every open question, and finished every op.
    pub fn await_answers(&mut self) -> Result<(), HostError> {
        self.observer.effects.clear();
        self.work_off();
        while self.models.is_busy() && !self.observer.has_failed() {
            self.flush(None);
            let mut sleep = Select::new();
            self.models.wake(&mut sleep);
            sleep.ready();
            self.work_off();
        }
        self.conclude().map(drop)
    }

    #[inline(always)]
    fn input(&mut self, give: impl FnOnce(&mut Self, u64)) -> Result<Response, HostError> {
        if self.observer.has_lost_store {
            return Err(StoreError::Lost.into());
        }
        self.observer.effects.clear();
        self.work_off();
        // The input must not be lost because an answer went wrong, so that is reported after it.
        self.observer.effects.outcomes.clear();
        self.line += 1;
        give(self, self.line);
        self.conclude()
    }

    /// Gives the machine something from outside, which a replay must give it again.
    #[inline(always)]
    pub(crate) fn give(&mut self, origin: Origin, give: impl FnOnce(&mut Machine, &mut Observer<S>)) {
        self.machine.set_origin(origin);
        self.observer.prompt = Prompt::Input;
        give(&mut self.machine, &mut self.observer);
    }

    fn pass_time(&mut self, line: u64, micros: i64) {
        let Some(end) = self.machine.now().checked_add(micros) else {
            return self.give(Origin::default(), |machine, observer| machine.wait(line, micros, observer));
        };
        while self.machine.now() < end && self.observer.is_listening() && !self.machine.is_halted() {
            self.advance(line, Origin::default(), self.next_stop(end));
            self.work_off();
        }
        self.end_wait(line, Origin::default(), micros);
    }

    /// The next timer's time, or `end` if that is sooner. What a timer asks for is done before time moves on.
    pub(crate) fn next_stop(&self, end: i64) -> i64 {
        self.machine.next_deadline().map_or(end, |deadline| deadline.min(end))
    }

    pub(crate) fn advance(&mut self, line: u64, origin: Origin, until: i64) {
        self.machine.set_origin(origin);
        self.machine.advance(line, until, &mut self.observer);
    }

    pub(crate) fn end_wait(&mut self, line: u64, origin: Origin, micros: i64) {
        self.give(origin, |machine, observer| machine.note(line, Cause::Wait(micros), &Outcome::Handled, observer));
    }

    #[inline(always)]
    fn work_off(&mut self) {
        while self.work(&mut |session| session.flush(None)) {}
    }

    /// Stores the steps so far with a run's place in its input, and only then puts them out.
    #[inline(never)]
    pub(crate) fn flush(&mut self, place: Option<&str>) {
        let Self { machine, observer, line, .. } = self;
        let questions = std::mem::take(&mut observer.agenda.questions);
        observer.with_store(|store| store.commit(machine, &questions, *line, place));
        observer.agenda.questions = questions;
        observer.with_sink(Sink::flush);
        if observer.is_listening() {
            observer.with_store(|store| store.finish_handed_ops());
        }
    }

    #[inline(always)]
    fn conclude(&mut self) -> Result<Response, HostError> {
        self.work_off();
        if self.observer.is_storing() {
            self.flush(None);
        }
        self.observer.take_failure()?;
        let effects = &mut self.observer.effects;
        match (effects.failure.take(), effects.outcomes.first()) {
            (Some((outcome, reason)), _) => Err(HostError::Step { outcome, reason }),
            (_, Some(&"deferred")) => Ok(Response::Deferred),
            (_, Some(&"refused")) => Ok(Response::Refused(effects.reason.take().unwrap_or_default())),
            _ => Ok(Response::Handled),
        }
    }

    /// The ops that the machine has asked for since this was last called, in order.
    ///
    /// Of the standard ops that the session carries out, only `emit` and `ask_user` are among them. With a store, they
    /// count as finished once the next input has been taken, and until then a resumed session gives them again.
    pub fn take_ops(&mut self) -> Vec<Op> {
        let ops = self.observer.ops.as_mut().filter(|_| !self.observer.has_lost_store).map(std::mem::take);
        if let Some(store) = &mut self.observer.store {
            ops.iter().flatten().for_each(|op| store.hand_over(op.number));
        }
        ops.unwrap_or_default()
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
        Summary {
            unfinished_ops: self.observer.agenda.unfinished_ops(),
            ..self.observer.summary.with_what_waits(&self.machine)
        }
    }

    /// The sink that it was started with.
    pub fn sink(&self) -> &S {
        &self.observer.sink
    }

    /// The same, to change it.
    pub fn sink_mut(&mut self) -> &mut S {
        &mut self.observer.sink
    }
}
