//! A run: the steps, and what happens between them.

mod by_name;
mod calls;
mod resume;

pub use resume::Suspended;

use crate::backlog::Backlog;
use crate::json::Line;
use crate::{
    Answer, CallReply, Calls, Cause, Content, Deferred, EventId, Failed, Fallback, FaultKind, HandlerId, Input,
    MAX_TRANSITIONS, Origin, Outcome, ProbeId, Record, Recovery, Refusal, Remedy, Request, RequestId, RunState, Seam,
    Stepper, Table, Turn, Value, Verdict,
};
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use by_name::Misfit;

/// Hears of every step. Any `FnMut(&Record)` is one.
pub trait Listener {
    /// A step has been taken. Its ops and requests are the listener's to carry out.
    fn record(&mut self, record: &Record<'_>);

    /// Whether to go on with a long series of steps, such as the timers of a long wait.
    fn is_listening(&self) -> bool {
        true
    }
}

impl<F: FnMut(&Record<'_>)> Listener for F {
    fn record(&mut self, record: &Record<'_>) {
        self(record);
    }
}

/// A running machine. Each method takes one input and every step that follows from it: `error`
/// after a failure, deferred inputs that are free again, and timers that are due.
///
/// `line` is the caller's number for the input. Every record that follows from it carries that number.
#[derive(Clone, Debug)]
pub struct Machine {
    table: Arc<Table>,
    state: RunState,
    stepper: Stepper,
    backlog: Backlog,
    calls: Calls,
    steps: u64,
    halted: bool,
    /// A deferred input or a timer may be due.
    may_be_behind: bool,
    origin: Origin,
    /// A buffer for [`Machine::send_named`].
    pub(crate) args: Vec<Value>,
}

impl Machine {
    /// Starts a run, with its clock at zero.
    pub fn start(table: Arc<Table>, listener: &mut impl Listener) -> Self {
        let unstarted = Suspended {
            state: RunState::new(&table),
            deferred: Vec::new(),
            calls: Vec::new(),
            steps: 0,
            halted: false,
        };
        let mut machine = Self::resume(table, unstarted);
        let outcome = machine.step(Input::Start);
        machine.conclude(0, Cause::Start, &outcome, Failed::Start, listener);
        machine.settle(0, listener);
        machine
    }

    /// The table that it runs.
    #[inline]
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Where the run stands.
    #[inline]
    pub fn state(&self) -> &RunState {
        &self.state
    }

    /// Microseconds since the run began.
    #[inline]
    pub fn now(&self) -> i64 {
        self.state.now.as_whole().unwrap_or_default()
    }

    /// When the next timer fires.
    #[inline]
    pub fn next_deadline(&self) -> Option<i64> {
        self.state.next_deadline(Seam::default())?.as_whole().filter(|_| !self.halted)
    }

    /// Whether the run has reached a `final` state at the top, or been ended by a fault.
    pub fn is_over(&self) -> bool {
        self.state.finished || self.halted
    }

    /// Whether a fault has ended the run. Its clock then stops at the next deadline, so that a mended machine can go on from there.
    pub fn is_halted(&self) -> bool {
        self.halted
    }

    /// How many inputs are deferred.
    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    /// Whether one more deferred input from there would be a fault.
    pub fn is_backlog_full(&self, origin: Origin) -> bool {
        self.backlog.is_full(origin)
    }

    /// Says where the inputs come from, from now on. Their records carry it.
    #[inline]
    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = origin;
    }

    /// The line and the event of every deferred input, oldest first.
    pub fn deferred(&self) -> Vec<(u64, EventId)> {
        self.backlog.waiting()
    }

    /// Takes a line of JSON, as `afsmc run` reads them.
    pub fn feed(&mut self, line: u64, json: &str, listener: &mut impl Listener) {
        match Line::parse(&self.table, json) {
            Ok(parsed) => self.apply(line, &parsed, listener),
            Err(reason) => self.reject(line, json, reason, listener),
        }
    }

    /// Takes a line that has been read already.
    pub fn apply(&mut self, line: u64, input: &Line, listener: &mut impl Listener) {
        match input {
            // Only a test's line can be this: JSON may not name an internal event.
            Line::Event(EventId::ERROR, args) if let [reason] = &args[..] => {
                self.send_error(line, reason.as_text().unwrap_or_default(), listener)
            }
            Line::Event(event, args) => self.send(line, *event, args, listener),
            Line::Reply(reply) => self.reply(line, reply, listener),
            Line::Wait(micros) => self.wait(line, *micros, listener),
            Line::Answer { probe, state, answer } => {
                self.await_turn(line, listener);
                let is_meant =
                    |asker| self.table.probe_of(asker) == Some(*probe) && state.is_none_or(|state| state == asker);
                match self.state.requests.iter().find(|open| is_meant(open.state)) {
                    Some(open) => self.take_answer(line, open.id, *probe, answer, listener),
                    None => self.note(
                        line,
                        Cause::Answer(*probe, None, answer),
                        &Outcome::Refused(Refusal::NotAsked),
                        listener,
                    ),
                }
                self.settle(line, listener);
            }
        }
    }

    /// Takes an event, with a value for every field.
    #[inline(always)]
    pub fn send(&mut self, line: u64, event: EventId, args: &[Value], listener: &mut impl Listener) {
        self.await_turn(line, listener);
        match self.misfit(event, args) {
            None => self.take_event(line, event, args, listener),
            Some(misfit) => {
                let outcome = Outcome::Invalid(misfit.describe(&self.table, event));
                self.fail(line, Cause::Event(event, args), &outcome, listener);
            }
        }
        self.settle(line, listener);
    }

    /// Takes a model's answer. It is refused as stale if the state that asked has been left.
    pub fn answer(&mut self, request: &Request, answer: &Answer, listener: &mut impl Listener) {
        self.await_turn(request.line, listener);
        self.take_answer(request.line, request.id, request.probe, answer, listener);
        self.settle(request.line, listener);
    }

    /// Takes `error`, for something that went wrong outside the machine, such as an op.
    pub fn send_error(&mut self, line: u64, reason: &str, listener: &mut impl Listener) {
        self.await_turn(line, listener);
        let args = [reason.into()];
        if self.table.is_handled(EventId::ERROR) && !self.is_over() {
            self.take_event(line, EventId::ERROR, &args, listener);
            return self.settle(line, listener);
        }
        let refusal = if self.is_over() { Refusal::Finished } else { Refusal::NoHandler };
        self.note(line, Cause::Event(EventId::ERROR, &args), &Outcome::Refused(refusal), listener);
    }

    /// Records something that is no step, so that no state hears of it.
    pub fn note(&mut self, line: u64, cause: Cause<'_>, outcome: &Outcome, listener: &mut impl Listener) {
        self.stepper.clear();
        self.tell(line, cause, outcome, listener);
    }

    /// Takes a line that could not be read.
    #[cold]
    pub fn reject(&mut self, line: u64, text: &str, reason: String, listener: &mut impl Listener) {
        self.await_turn(line, listener);
        self.fail(line, Cause::Unreadable(text), &Outcome::Invalid(reason), listener);
        self.settle(line, listener);
    }

    /// Lets so many microseconds pass, and then records that they did.
    pub fn wait(&mut self, line: u64, micros: i64, listener: &mut impl Listener) {
        self.await_turn(line, listener);
        let Some(until) = self.now().checked_add(micros).filter(|_| micros >= 0) else {
            let reason = "a wait is not negative, and keeps the clock within 292,000 years";
            self.fail(line, Cause::Wait(micros), &Outcome::Invalid(reason.into()), listener);
            return self.settle(line, listener);
        };
        self.advance(line, until, listener);
        self.note(line, Cause::Wait(micros), &Outcome::Handled, listener);
    }

    /// Moves the clock forwards to `until`, firing each timer at its own time.
    pub fn advance(&mut self, line: u64, until: i64, listener: &mut impl Listener) {
        self.await_turn(line, listener);
        while let Some(deadline) = self.next_deadline().filter(|&deadline| deadline <= until) {
            if !listener.is_listening() {
                return;
            }
            self.state.now = deadline.into();
            self.take_turns(line, listener, true);
        }
        // A fault that has ended the run may have left its timer due, and the clock passes no deadline.
        let left_due = self.state.next_deadline(Seam::default()).and_then(Value::as_whole);
        self.state.now = until.min(left_due.unwrap_or(until)).max(self.now()).into();
    }

    #[inline(always)]
    fn misfit(&self, event: EventId, args: &[Value]) -> Option<Misfit> {
        let event = &self.table.events[event];
        let fields = &event.signature.fields;
        if event.internal {
            return Some(Misfit::Internal);
        }
        if args.len() != fields.len() {
            return Some(Misfit::Count(args.len()));
        }
        for (position, arg) in args.iter().enumerate() {
            if !fields[position].ty.admits(arg, &self.table) {
                return Some(Misfit::Field(position));
            }
        }
        None
    }

    /// Takes what a stop or a listener that gave up has left due, since no input from outside comes before that.
    #[inline(always)]
    fn await_turn(&mut self, line: u64, listener: &mut impl Listener) {
        if self.may_be_behind {
            self.take_turns(line, listener, false);
        }
    }

    #[inline(always)]
    fn settle(&mut self, line: u64, listener: &mut impl Listener) {
        if self.backlog.len() > 0 || !self.state.timers.is_empty() && self.due_timer().is_some() {
            self.take_turns(line, listener, true);
        }
    }

    #[inline(always)]
    fn due_timer(&self) -> Option<HandlerId> {
        Some(self.state.timers[self.state.due_timer(Seam::default()).ok()??].handler)
    }

    /// Takes deferred inputs and timers, until it is the turn of an input from outside.
    #[inline(never)]
    fn take_turns(&mut self, line: u64, listener: &mut impl Listener, may_give_up: bool) {
        // Timers of no duration can arm each other for ever without time passing.
        let (mut fired, most) = (0, MAX_TRANSITIONS + self.state.timers.len());
        self.may_be_behind = true;
        while !self.halted && (!may_give_up || listener.is_listening()) {
            let due = self.due_timer();
            match (Turn::of(&self.table, &self.state, self.backlog.oldest(), due.is_some()), due) {
                (Turn::Release(event), _) if let Some(deferred) = self.backlog.release(event) => {
                    fired = 0;
                    let origin = core::mem::replace(&mut self.origin, deferred.origin);
                    self.take_event(deferred.line, event, &deferred.args, listener);
                    self.origin = origin;
                }
                (Turn::Timer, Some(handler)) => {
                    fired += 1;
                    let outcome = if fired <= most {
                        self.step(Input::Timer)
                    } else {
                        self.stepper.clear();
                        Outcome::Fault(FaultKind::Endless(handler).into())
                    };
                    self.halted = fired > 2 * most;
                    self.conclude(line, Cause::Timer(handler), &outcome, Failed::Timer(handler), listener);
                }
                _ => return self.may_be_behind = false,
            }
        }
    }

    #[inline(always)]
    fn take_event(&mut self, line: u64, event: EventId, args: &[Value], listener: &mut impl Listener) {
        match self.step(Input::Event(event, args)) {
            // Told apart, so that the listener's code for this outcome can be picked when it is compiled.
            Outcome::Handled => self.tell(line, Cause::Event(event, args), &Outcome::Handled, listener),
            outcome => self.conclude_unhandled(line, event, args, outcome, listener),
        }
    }

    #[inline(never)]
    fn conclude_unhandled(
        &mut self,
        line: u64,
        event: EventId,
        args: &[Value],
        outcome: Outcome,
        listener: &mut impl Listener,
    ) {
        let outcome = self.keep_if_deferred(line, event, args, outcome);
        self.conclude(line, Cause::Event(event, args), &outcome, Failed::Event(event), listener);
    }

    fn keep_if_deferred(&mut self, line: u64, event: EventId, args: &[Value], outcome: Outcome) -> Outcome {
        if matches!(outcome, Outcome::Deferred) {
            if self.backlog.is_full(self.origin) {
                return Outcome::Fault(FaultKind::Backlog.into());
            }
            self.backlog.push(Deferred { step: self.steps, line, origin: self.origin, event, args: args.into() });
        }
        outcome
    }

    fn take_answer(
        &mut self,
        line: u64,
        request: RequestId,
        probe: ProbeId,
        answer: &Answer,
        listener: &mut impl Listener,
    ) {
        let asker = self.state.requests.iter().find(|open| open.id == request).map(|open| open.state);
        let outcome =
            self.step(Input::Answer(request, &answer.content.to_reply(&self.table.probes[probe], &self.table)));
        let failed = Failed::Answer { request, took_else: self.stepper.report().fallback.is_some() };
        self.conclude(line, Cause::Answer(probe, asker, answer), &outcome, failed, listener);
    }

    #[inline(always)]
    fn step(&mut self, input: Input<'_>) -> Outcome {
        if self.halted {
            self.stepper.clear();
            return Outcome::Refused(Refusal::Finished);
        }
        self.stepper.step(&self.table, &mut self.state, input, Seam::default())
    }

    /// Records an input that is invalid.
    #[cold]
    fn fail(&mut self, line: u64, cause: Cause<'_>, outcome: &Outcome, listener: &mut impl Listener) {
        self.stepper.clear();
        self.conclude(line, cause, outcome, Failed::Line, listener);
    }

    /// Records a step, and takes what follows if it has failed.
    #[inline(never)]
    fn conclude(
        &mut self,
        line: u64,
        cause: Cause<'_>,
        outcome: &Outcome,
        input: Failed,
        listener: &mut impl Listener,
    ) {
        self.tell(line, cause, outcome, listener);
        if outcome.is_failure() {
            self.recover(line, cause, outcome.clone(), Recovery::after(input), listener);
        }
    }

    #[cold]
    fn recover(
        &mut self,
        line: u64,
        cause: Cause<'_>,
        mut outcome: Outcome,
        mut recovery: Recovery,
        listener: &mut impl Listener,
    ) {
        let mut reason = self.record(line, cause, &outcome).reason().unwrap_or_default();
        while !self.halted {
            match (recovery.next(&self.table, &self.state, &outcome, self.stepper.report()), cause) {
                (Some(Remedy::Error), _) => {
                    let args = [reason.as_str().into()];
                    outcome = self.step(Input::Event(EventId::ERROR, &args));
                    outcome = self.keep_if_deferred(line, EventId::ERROR, &args, outcome);
                    self.tell(line, Cause::Event(EventId::ERROR, &args), &outcome, listener);
                }
                (Some(Remedy::Fallback(request)), Cause::Answer(probe, asker, _)) => {
                    let answer: Answer = Content::Error(format!("the answer led to a fault: {reason}")).into();
                    outcome = self
                        .step(Input::Answer(request, &answer.content.to_reply(&self.table.probes[probe], &self.table)));
                    let cause = Cause::Answer(probe, asker, &answer);
                    reason = self.record(line, cause, &outcome).reason().unwrap_or_default();
                    self.tell(line, cause, &outcome, listener);
                }
                (Some(Remedy::Fallback(request)), Cause::Reply(reply, call)) => {
                    let reply = CallReply { result: Err(format!("the reply led to a fault: {reason}")), ..*reply };
                    outcome = self.step(Input::Answer(request, &Verdict::Unusable(Fallback::Error).into()));
                    let cause = Cause::Reply(&reply, call);
                    reason = self.record(line, cause, &outcome).reason().unwrap_or_default();
                    self.tell(line, cause, &outcome, listener);
                }
                (Some(_), _) => self.halted = true,
                (None, _) => return,
            }
        }
    }

    #[inline(always)]
    fn tell(&mut self, line: u64, cause: Cause<'_>, outcome: &Outcome, listener: &mut impl Listener) {
        if self.table.index.has_calls {
            self.follow_calls(line, cause);
        }
        listener.record(&self.record(line, cause, outcome));
        self.steps += 1;
    }

    #[inline(always)]
    fn record<'a>(&'a self, line: u64, cause: Cause<'a>, outcome: &'a Outcome) -> Record<'a> {
        let (report, state, table) = (self.stepper.report(), &self.state, &*self.table);
        Record {
            key: None,
            step: self.steps,
            line,
            origin: &self.origin,
            cause,
            outcome,
            report,
            stepper: &self.stepper,
            calls: &self.calls,
            state,
            table,
        }
    }
}
