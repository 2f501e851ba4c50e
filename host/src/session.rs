//! One running machine inside a program.

use crate::definition::Definition;
use crate::error::{HostError, StoreError};
use crate::feed::Wait;
use crate::instance::{Decoded, Instance};
use crate::model::Models;
use crate::model_service::Answering;
use crate::op::Op;
use crate::ops::Root;
use crate::proof::Reproof;
use crate::scheduler::{Resources, Scheduler, Slot};
use crate::sink::{Sink, Speech, StoredStep};
use crate::snapshot::{Catalog, portable};
#[cfg(feature = "store")]
use crate::store::Store;
use crate::summary::Summary;
use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_runtime::json::Line;
use afsmc_runtime::{
    Answer, CallReply, Callee, Cause, EventId, FromValue, Machine, OpNumber, Origin, Outcome, Record, Request, Table,
    ToValue,
};
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// A running machine. Its clock moves only when it is told to wait.
///
/// An input that is invalid or leads to a fault gives an error. That step is undone, and the session goes on.
pub struct Session<S = ()> {
    scheduler: Scheduler<Responder<S>>,
}

/// How a session is to run.
#[derive(Default)]
pub struct Setup {
    /// When its models answer.
    pub answering: Answering,
    /// Where `read` may open files. Without it, nowhere.
    pub root: Option<Root>,
    /// Where the run is kept. If it holds a run, that one goes on.
    #[cfg(feature = "store")]
    pub store: Option<Store>,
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

/// Passes records on to the program's sink, and notes those that decide what a call returns.
struct Responder<S> {
    sink: S,
    /// The step of the call's own input.
    step: u64,
    /// Unless the input was handled and nothing failed. The first failure comes before all else.
    result: Option<Result<Response, HostError>>,
}

impl Setup {
    /// The table to run, which has the params that a store has kept, and the rest of what a scheduler needs.
    pub(crate) fn into_resources(self, definition: &Definition) -> Result<(Arc<Table>, Resources), HostError> {
        let resources = Resources { answering: self.answering, root: self.root, ..Resources::default() };
        #[cfg(feature = "store")]
        if let Some(store) = self.store {
            let (table, notices) = (store.table_for(definition)?, store.notices().into());
            return Ok((table, Resources { journal: Some(Box::new(store)), notices, ..resources }));
        }
        Ok((definition.table().clone(), resources))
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
        Self::open(definition, models, Setup { answering, ..Setup::default() }, sink)
    }

    /// Starts a machine with a root or a store, or goes on with the run that the store holds.
    pub fn open(definition: &Definition, models: Models, setup: Setup, sink: S) -> Result<Self, HostError> {
        let is_sequential = setup.answering == Answering::AtOnce;
        let (table, resources) = setup.into_resources(definition)?;
        Self::begin(&table, models, Resources { is_sequential, ..resources }, sink)
    }

    /// Goes on from what [`Session::suspend`] gave, also with an edited machine where that fits. Models answer at once.
    pub fn resume(definition: &Definition, models: Models, snapshot: &str, sink: S) -> Result<Self, HostError> {
        let catalog = Catalog::new(definition.table().clone());
        let (instance, is_edited) = portable::from_text(&catalog, snapshot).map_err(HostError::Snapshot)?;
        let mut proof = Reproof::new(definition.table().clone(), false);
        if is_edited {
            proof.check(&instance.machine).map_err(HostError::Snapshot)?;
        }
        let resources = Resources {
            instance: Some(instance),
            notices: proof.notices().collect(),
            is_sequential: true,
            ..Resources::default()
        };
        Self::begin(definition.table(), models, resources, sink)
    }

    /// The run as a text of JSON, with the ops that have not been taken, and without its notes and its conversation.
    pub fn suspend(&self) -> String {
        portable::to_text(&Catalog::new(self.machine().table().clone()), self.instance())
    }

    /// The questions that wait for an answer, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = &Request> {
        let requests = self.instance().agenda.questions.iter().map(|asked| &asked.request);
        requests.filter(|request| self.machine().state().is_open(request.id))
    }

    /// Gives one of them its answer. It is refused as stale if the state that asked has been left since.
    pub fn answer(&mut self, request: &Request, answer: &Answer) -> Result<Response, HostError> {
        self.work_off();
        self.scheduler.outlet.sink.step = self.machine().steps();
        self.scheduler.give(Slot::LONE, Origin::default(), |machine, tap| machine.answer(request, answer, tap));
        self.conclude()
    }

    fn begin(table: &Arc<Table>, models: Models, resources: Resources, sink: S) -> Result<Self, HostError> {
        let responder = Responder { sink, step: 0, result: None };
        let mut scheduler = Scheduler::lone(table, models, Resources { is_embedded: true, ..resources }, responder)?;
        scheduler.take_due(Slot::LONE);
        let mut session = Self { scheduler };
        session.conclude().map(|_| session)
    }

    /// Ends a stored session, and marks the ops that have been taken as finished. Dropping it does not mark them.
    pub fn close(mut self) -> Result<(), HostError> {
        self.scheduler.flush();
        self.scheduler.outlet.take_failure()
    }

    /// Sends an event, with its fields in their order. Those at the end may be left to their defaults.
    #[inline(always)]
    pub fn send(&mut self, event: &str, fields: &[&dyn ToValue]) -> Result<Response, HostError> {
        // All inlined, so that a name and fields that are written out in the call are dealt with when it is compiled.
        let line = self.next_line()?;
        self.scheduler.give(
            Slot::LONE,
            Origin::default(),
            #[inline(always)]
            |machine, tap| machine.send_named(line, event, fields, tap),
        );
        self.conclude()
    }

    /// Sends anything that serialises as an input line, such as an enum with `#[serde(tag = "event")]`.
    pub fn send_json(&mut self, input: &impl serde::Serialize) -> Result<Response, HostError> {
        let line = serde_json::to_string(input)
            .map_err(|flaw| HostError::Step { outcome: "invalid", reason: flaw.to_string() })?;
        self.feed(&line)
    }

    /// Sends a line of JSON, as `afsmc run` reads them.
    pub fn feed(&mut self, json: &str) -> Result<Response, HostError> {
        let line = self.next_line()?;
        match Line::parse(self.machine().table(), json) {
            // A program may answer in its model's place.
            Ok(answer @ Line::Answer { .. }) => {
                self.scheduler.give(Slot::LONE, Origin::default(), |machine, tap| machine.apply(line, &answer, tap));
            }
            Ok(input) => self.take(line, Decoded::Line(input)),
            Err(_) if says_ops_are_reported(json) => self.take(line, Decoded::OpsReported(json.into())),
            Err(flaw) => self.take(line, Decoded::Invalid(json.into(), flaw)),
        }
        self.conclude()
    }

    /// Moves the machine's clock forwards, and fires each timer on the way. It does not sleep.
    pub fn wait(&mut self, duration: Duration) -> Result<(), HostError> {
        let line = self.next_line()?;
        self.take(line, Decoded::Line(Line::Wait(duration.as_micros().try_into().unwrap_or(i64::MAX))));
        self.conclude().map(drop)
    }

    /// The same, up to this time since the start. The clock never moves back.
    pub fn wait_until(&mut self, time: Duration) -> Result<(), HostError> {
        self.wait(time.saturating_sub(Duration::from_micros(self.scheduler.time.now.unsigned_abs())))
    }

    /// The same for a program that follows a real clock: it is no input, so only the timers that fire have records.
    pub fn catch_up(&mut self, time: Duration) -> Result<(), HostError> {
        let until = time.as_micros().try_into().unwrap_or(i64::MAX);
        self.work_off();
        while self.scheduler.outlet.is_open() && self.scheduler.pass_time(None, Origin::default(), until) {
            self.work_off();
        }
        self.scheduler.catch_up(Slot::LONE);
        self.conclude().map(drop)
    }

    /// The time since the start at which the next timer fires.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.machine().next_deadline().map(|micros| Duration::from_micros(micros.unsigned_abs()))
    }

    /// Blocks until the models in the background have answered every open question, and finished every op.
    pub fn await_answers(&mut self) -> Result<(), HostError> {
        self.work_off();
        while self.instance().agenda.awaits_model && !self.scheduler.outlet.has_failed() {
            self.scheduler.flush();
            self.scheduler.sleep(None);
            self.work_off();
        }
        self.conclude().map(drop)
    }

    #[inline(always)]
    fn instance(&self) -> &Instance {
        &self.scheduler.runs[Slot::LONE].instance
    }

    /// Makes ready for an input, and gives its number.
    #[inline(always)]
    fn next_line(&mut self) -> Result<u64, HostError> {
        if self.scheduler.outlet.has_lost_journal {
            return Err(StoreError::Lost.into());
        }
        // The input must not be lost because an answer went wrong, so that is reported after it.
        self.work_off();
        let instance = &mut self.scheduler.runs[Slot::LONE].instance;
        self.scheduler.outlet.sink.step = instance.machine.steps();
        instance.line += 1;
        Ok(instance.line)
    }

    fn take(&mut self, line: u64, input: Decoded) {
        let Some(wait @ Wait { end, .. }) = self.scheduler.take(Slot::LONE, Origin::default(), line, input) else {
            return;
        };
        while self.scheduler.outlet.is_open() && self.scheduler.pass_time(Some(line), Origin::default(), end) {
            self.work_off();
        }
        self.scheduler.end_wait(Slot::LONE, Origin::default(), wait);
    }

    #[inline(always)]
    fn work_off(&mut self) {
        while self.scheduler.work() {
            if self.scheduler.has_launches() {
                self.scheduler.flush();
            }
        }
    }

    #[inline(always)]
    fn conclude(&mut self) -> Result<Response, HostError> {
        self.work_off();
        if self.scheduler.policy.is_durable {
            self.scheduler.flush();
        }
        if self.scheduler.outlet.has_failed() || self.scheduler.outlet.sink.result.is_some() {
            return self.unusual_result();
        }
        Ok(Response::Handled)
    }

    #[inline(never)]
    fn unusual_result(&mut self) -> Result<Response, HostError> {
        let result = self.scheduler.outlet.sink.result.take();
        self.scheduler.outlet.take_failure().and(result.unwrap_or(Ok(Response::Handled)))
    }

    /// The ops that the machine has asked for since this was last called, in order.
    ///
    /// Of the standard ops that the session carries out, only `emit` and `ask_user` are among them. With a store, they
    /// count as finished once the next input has been taken, and until then a resumed session gives them again.
    pub fn take_ops(&mut self) -> Vec<Op> {
        let Scheduler { runs, outlet, .. } = &mut self.scheduler;
        let agenda = &mut runs[Slot::LONE].instance.agenda;
        let ops = if outlet.has_lost_journal { Vec::new() } else { std::mem::take(&mut agenda.outbox) };
        if outlet.journal.is_some() {
            agenda.finished.extend(ops.iter().filter(|op| op.attempt.is_none()).map(Op::id));
            runs.touch(Slot::LONE);
        }
        ops
    }

    /// Replies to a call that [`Session::take_ops`] gave, with a value of the op's type or why the try has failed.
    ///
    /// A call stays open until then, and a resumed session gives it again. The reply is refused if it has been cancelled.
    pub fn reply(&mut self, call: &Op, result: Result<impl serde::Serialize, String>) -> Result<Response, HostError> {
        let result = result.and_then(|value| serde_json::to_value(value).map_err(|flaw| flaw.to_string()));
        let reply = CallReply { to: Callee::Id(call.id()), attempt: call.attempt(), result };
        self.work_off();
        self.scheduler.outlet.sink.step = self.machine().steps();
        self.scheduler.give(Slot::LONE, call.replies(), |machine, tap| machine.reply(call.line, &reply, tap));
        self.conclude()
    }

    /// Says that an op of a `do`, which [`Session::take_ops`] gave, has failed. The machine hears of it as `error`.
    pub fn fail(&mut self, op: &Op, cause: &str) -> Result<(), HostError> {
        self.work_off();
        self.scheduler.finish_op(Slot::LONE, op, Err(cause.into()));
        self.conclude().map(drop)
    }

    /// The ids of the calls that have been cancelled since this was last called. Their work can be given up.
    pub fn take_cancelled(&mut self) -> Vec<OpNumber> {
        std::mem::take(&mut self.scheduler.runs[Slot::LONE].instance.agenda.cancelled)
    }

    /// The value of a `var`, a `let` or a `param`.
    pub fn get<T: FromValue>(&self, name: &str) -> Result<T, HostError> {
        Ok(self.machine().get(name)?)
    }

    /// Whether the state of this name is active.
    pub fn is_in(&self, state: &str) -> Result<bool, HostError> {
        Ok(self.machine().is_in(state)?)
    }

    /// The machine itself: its active states, its time, its next deadline.
    #[inline]
    pub fn machine(&self) -> &Machine {
        &self.instance().machine
    }

    /// The counts so far.
    pub fn summary(&self) -> Summary {
        self.scheduler.lone_summary()
    }

    /// The sink that it was started with.
    pub fn sink(&self) -> &S {
        &self.scheduler.outlet.sink.sink
    }

    /// The same, to change it.
    pub fn sink_mut(&mut self) -> &mut S {
        &mut self.scheduler.outlet.sink.sink
    }
}

impl<S> Responder<S> {
    #[inline(never)]
    fn note_unhandled(&mut self, record: &Record<'_>) {
        let failure = |outcome, reason| Err(HostError::Step { outcome, reason });
        let reason = || record.reason().unwrap_or_default();
        self.result = Some(match (record.outcome, record.cause) {
            _ if matches!(self.result, Some(Err(_))) => return,
            (Outcome::Invalid(reason), _) => failure(record.outcome.name(), reason.clone()),
            (Outcome::Fault(_), _) => failure(record.outcome.name(), reason()),
            (Outcome::Refused(_), Cause::Event(EventId::ERROR, [reason])) if record.origin.reply_to.is_some() => {
                failure("error", reason.as_text().unwrap_or_default().into())
            }
            _ if record.step != self.step => return,
            (Outcome::Deferred, _) => Ok(Response::Deferred),
            _ => Ok(Response::Refused(reason())),
        });
    }
}

impl<S: Sink> Sink for Responder<S> {
    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        if !matches!(record.outcome, Outcome::Handled) {
            self.note_unhandled(record);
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
