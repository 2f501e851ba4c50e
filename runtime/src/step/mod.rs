//! One step: the whole meaning of a table. Runs, tests and proofs all go through it.

mod execute;
mod report;
mod select;
mod transit;
mod undo;

pub use report::{Fallback, Input, Outcome, Refusal, Reply, Report, Taken, Verdict};

use crate::eval::{Evaluator, Frame, Occurrence};
use crate::fault::Fallible;
use crate::value::SMALL_BYTES;
use crate::{EventId, FaultKind, HandlerId, RunState, Seam, StateId, Table, Value};
use alloc::vec::Vec;
use undo::Undo;

/// A step that takes more transitions than this is endless.
pub const MAX_TRANSITIONS: usize = 10_000;

/// Takes steps on one table. It keeps its buffers, so a step seldom allocates.
#[derive(Clone, Debug)]
pub struct Stepper {
    report: Report,
    frame: Frame,
    undo: Undo,
    /// The handlers that run together next.
    picked: Vec<HandlerId>,
    /// The ancestors that an earlier leaf has looked at, outermost first.
    searched: Vec<StateId>,
    entering: Vec<StateId>,
}

/// A step in progress.
struct Step<'a> {
    table: &'a Table,
    state: &'a mut RunState,
    work: &'a mut Stepper,
    seam: Seam<'a>,
}

impl Stepper {
    /// A stepper for this table.
    pub fn new(table: &Table) -> Self {
        let frame = Frame { locals: table.locals.map(|_| Value::Whole(0)), ..Frame::default() };
        let (picked, searched, entering) = Default::default();
        Self { report: Report::default(), frame, undo: Undo::default(), picked, searched, entering }
    }

    /// What the last step did.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Takes one input, and runs until nothing is left to do. A fault undoes the step, except that
    /// its timer or answer is used up.
    pub fn step(&mut self, table: &Table, state: &mut RunState, input: Input<'_>, mut seam: Seam<'_>) -> Outcome {
        self.report.clear();
        if state.finished {
            return Outcome::Refused(Refusal::Finished);
        }
        // What the last step built must not live on in its blocks' `let`s.
        if self.frame.effort.reset() > SMALL_BYTES {
            self.frame.locals.fill(Value::Whole(0));
        }
        self.frame.events.clear();
        self.frame.event_args.clear();
        self.frame.current = None;
        self.frame.was.clone_from(&state.active);
        let mut step = Step { table, state, work: self, seam: seam.reborrow() };
        match step.run(input) {
            Ok(outcome) => outcome,
            Err(fault) => {
                self.undo.roll_back(state, &self.frame.was);
                self.report.withdraw_output();
                Outcome::Fault(fault)
            }
        }
    }

    /// Forgets the last step, for a record of something that is not one.
    pub(crate) fn clear(&mut self) {
        self.report.clear();
    }
}

impl Step<'_> {
    fn run(&mut self, input: Input<'_>) -> Fallible<Outcome> {
        let outcome = match input {
            Input::Start => {
                self.work.undo.mark(self.state);
                self.enter_machine()?;
                Outcome::Handled
            }
            Input::Event(event, args) => {
                self.work.undo.mark(self.state);
                self.take_event(event, args)?
            }
            Input::Timer => {
                let Some(next) = self.state.next_timer(&mut self.seam)? else {
                    return Ok(Outcome::Refused(Refusal::NoHandler));
                };
                let timer = self.state.timers.remove(next);
                self.state.now = timer.deadline;
                self.work.report.timer = Some(timer.handler);
                self.work.undo.mark(self.state);
                self.take_timer(timer.handler)?
            }
            Input::Answer(request, reply) => {
                let Some(position) = self.state.requests.iter().position(|open| open.id == request) else {
                    return Ok(Outcome::Refused(Refusal::Stale));
                };
                let asker = self.state.requests.remove(position).state;
                self.work.undo.mark(self.state);
                self.pick_arm(asker, reply)?;
                self.take_picked(None)?;
                Outcome::Handled
            }
        };
        if matches!(outcome, Outcome::Handled) {
            self.settle(usize::from(matches!(input, Input::Event(..))))?;
            self.send_requests()?;
        }
        self.verify()?;
        Ok(outcome)
    }

    fn take_event(&mut self, event: EventId, args: &[Value]) -> Fallible<Outcome> {
        let occurrence = Occurrence { event, first_arg: 0, addressee: None };
        self.work.frame.events.push(occurrence);
        self.work.frame.event_args.extend_from_slice(args);
        let Some(refusal) = self.offer(occurrence)? else { return Ok(Outcome::Handled) };
        let is_deferred = self.state.active.iter().any(|&state| self.table.states[state].defers.contains(&event));
        Ok(if is_deferred { Outcome::Deferred } else { Outcome::Refused(refusal) })
    }

    fn take_timer(&mut self, handler: HandlerId) -> Fallible<Outcome> {
        if !self.guard_holds(handler)? {
            return Ok(Outcome::Refused(Refusal::NoGuard));
        }
        self.pick_only(handler);
        self.take_picked(None)?;
        Ok(Outcome::Handled)
    }

    /// Runs the handlers that take an event, or says why none did.
    fn offer(&mut self, occurrence: Occurrence) -> Fallible<Option<Refusal>> {
        self.work.frame.current = Some(occurrence);
        let had_handler = self.pick_for_event(occurrence)?;
        if self.work.picked.is_empty() {
            return Ok(Some(if had_handler { Refusal::NoGuard } else { Refusal::NoHandler }));
        }
        self.take_picked(Some(occurrence.event))?;
        Ok(None)
    }

    /// Takes `always` handlers, then raised events from this position on, until nothing is left.
    fn settle(&mut self, mut next_event: usize) -> Fallible<()> {
        while !self.state.finished {
            if self.table.index.has_always && self.pick_always()? {
                self.take_picked(None)?;
                continue;
            }
            let Some(&occurrence) = self.work.frame.events.get(next_event) else { return Ok(()) };
            next_event += 1;
            if self.offer(occurrence)?.is_some() {
                self.work.report.refused.push(occurrence.event);
            }
        }
        self.finish()?;
        let unheard = self.work.frame.events.iter().skip(next_event);
        self.work.report.refused.extend(unheard.map(|occurrence| occurrence.event));
        Ok(())
    }

    /// Asks the questions of the states that this step entered and did not leave again.
    fn send_requests(&mut self) -> Fallible<()> {
        let mut position = self.state.requests.partition_point(|request| request.id < self.work.undo.next_request);
        while let Some(&request) = self.state.requests.get(position) {
            let decide = self.table.states[request.state].decide.as_ref().ok_or(FaultKind::Malformed)?;
            if decide.guard.map_or(Ok(true), |guard| self.evaluator().holds(guard))? {
                let args = self.output_args(&decide.args)?;
                self.work.report.requests.push((request, args));
                position += 1;
            } else {
                self.state.requests.remove(position);
            }
        }
        Ok(())
    }

    /// Checks the invariants, and that every `pub` value can be reported.
    fn verify(&mut self) -> Fallible<()> {
        let index = &self.table.index;
        let has_moved = self.work.undo.has_assigned() || !self.work.report.entered.is_empty();
        for &(property, expr) in if has_moved { &index.invariants } else { &index.momentary_invariants } {
            if !self.evaluator().holds(expr)? {
                return Err(FaultKind::Invariant(property).into());
            }
        }
        index.public_lets.iter().try_for_each(|&expr| self.evaluator().value(expr).map(drop))
    }

    #[inline]
    fn evaluator(&mut self) -> Evaluator<'_> {
        Evaluator {
            parts: self.table,
            state: self.state,
            frame: &self.work.frame,
            bound: None,
            seam: self.seam.reborrow(),
        }
    }
}
