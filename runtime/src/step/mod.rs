//! One step: the whole meaning of a table. Runs, tests and proofs all go through it.

mod append;
mod calls;
mod endless;
mod execute;
mod report;
mod select;
mod transit;
mod undo;

pub use report::{Fallback, Input, Outcome, Refusal, Reply, Report, Taken, Verdict};

use crate::context::{Occurrence, StepContext};
use crate::eval::Evaluator;
use crate::fault::Fallible;
use crate::limits::SMALL_BYTES;
use crate::table::Span;
use crate::{EventId, ExprId, FaultKind, Id, RunState, Seam, StateId, Table, Value};
use alloc::vec::Vec;
use select::Pick;
use undo::Undo;

/// Takes steps on one table. It keeps its buffers, so a step seldom allocates.
#[derive(Clone, Debug)]
pub struct Stepper {
    report: Report,
    context: StepContext,
    undo: Undo,
    /// The handlers that run together next.
    picked: Vec<Pick>,
    /// The ancestors that an earlier leaf has looked at, outermost first.
    searched: Vec<StateId>,
    /// What the picked handlers have left.
    left: Vec<Span>,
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
        let context = StepContext { locals: table.locals.map(|_| Value::Whole(0)), ..StepContext::default() };
        let (report, picked, searched, left, entering) = Default::default();
        Self { report, context, undo: Undo::new(table), picked, searched, left, entering }
    }

    /// What the last step did.
    #[inline]
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Takes one input, and runs until nothing is left to do. A fault undoes the step.
    #[inline(always)]
    pub fn step(&mut self, table: &Table, state: &mut RunState, input: Input<'_>, seam: Seam<'_>) -> Outcome {
        match input {
            Input::Event(event, args) => self.step_event(table, state, event, args, seam),
            _ => self.step_other(table, state, input, seam),
        }
    }

    /// Events are most of the inputs, so the step is compiled once more for them alone.
    #[inline(never)]
    fn step_event(
        &mut self,
        table: &Table,
        state: &mut RunState,
        event: EventId,
        args: &[Value],
        seam: Seam<'_>,
    ) -> Outcome {
        self.take(table, state, Input::Event(event, args), seam)
    }

    #[inline(never)]
    fn step_other(&mut self, table: &Table, state: &mut RunState, input: Input<'_>, seam: Seam<'_>) -> Outcome {
        self.take(table, state, input, seam)
    }

    #[inline(always)]
    fn take(&mut self, table: &Table, state: &mut RunState, input: Input<'_>, mut seam: Seam<'_>) -> Outcome {
        self.report.clear();
        if state.finished {
            return Outcome::Refused(Refusal::Finished);
        }
        // What the last step built must not live on in its blocks' `let`s.
        if self.context.effort.reset() > SMALL_BYTES || seam.is_merging() {
            self.context.locals.fill(Value::Whole(0));
        }
        self.context.events.clear();
        self.context.set_args(if let Input::Event(_, args) = input { args } else { &[] });
        self.context.current = None;
        self.context.is_unmoved = true;
        self.undo.mark(state);
        let mut step = Step { table, state, work: self, seam: seam.reborrow() };
        match step.run(input) {
            Ok(outcome) => outcome,
            Err(fault) => {
                self.undo.roll_back(state, &self.context);
                self.report.withdraw_output();
                Outcome::Fault(fault)
            }
        }
    }

    /// Whether a condition holds after the last step, as an invariant would see it.
    #[inline]
    pub fn holds(&self, table: &Table, state: &RunState, condition: ExprId, mut seam: Seam<'_>) -> Fallible<bool> {
        Evaluator::new(table, &table.index.formulas, state, &self.context, seam.reborrow())
            .after(&self.report.outbox)
            .holds(condition)
    }

    /// Forgets the last step, for a record of something that is not one.
    pub(crate) fn clear(&mut self) {
        self.report.clear();
    }
}

impl Step<'_> {
    #[inline(always)]
    fn run(&mut self, input: Input<'_>) -> Fallible<Outcome> {
        let refusal = match input {
            Input::Start => self.enter_machine().map(|()| None)?,
            Input::Event(event, _) => self.take_event(event)?,
            Input::Timer => {
                let Some(next) = self.state.due_timer(self.seam.reborrow())? else {
                    return Ok(Outcome::Refused(Refusal::NoHandler));
                };
                self.take_timer(next)?
            }
            Input::Answer(request, reply) => {
                let Some(position) = self.state.requests.iter().position(|open| open.id == request) else {
                    return Ok(Outcome::Refused(Refusal::Stale));
                };
                self.work.undo.keep_waits(self.state);
                let asker = self.state.requests[position].state;
                match &self.table.states[asker].call {
                    Some(call) if self.is_late(call, reply) => return Ok(Outcome::Refused(Refusal::NotCalled)),
                    Some(call) => self.take_reply(asker, call, &reply.verdict)?,
                    None => {
                        self.state.requests.remove(position);
                        let arm = self.pick_arm(asker, reply)?;
                        self.take_handler(arm, None)?;
                    }
                }
                None
            }
        };
        if refusal.is_none() {
            let heard = usize::from(matches!(input, Input::Event(..)));
            if self.table.index.has_always || self.work.context.events.len() > heard || self.state.finished {
                self.settle(heard)?;
            }
            if self.state.next_request != self.work.undo.next_request {
                self.send_requests()?;
            }
        }
        if !(self.table.index.invariants.is_empty() && self.table.index.public_lets.is_empty()) {
            self.verify()?;
        }
        Ok(match (refusal, input) {
            (None, _) => Outcome::Handled,
            (_, Input::Event(event, _)) if self.state.defers(self.table, event) => Outcome::Deferred,
            (Some(refusal), _) => Outcome::Refused(refusal),
        })
    }

    #[inline(always)]
    fn take_event(&mut self, event: EventId) -> Fallible<Option<Refusal>> {
        let occurrence = Occurrence { event, first_arg: 0, addressee: None };
        self.work.context.events.push(occurrence);
        self.work.context.current = Some(occurrence);
        self.offer(event, Some(event))
    }

    #[inline(never)]
    fn take_timer(&mut self, position: usize) -> Fallible<Option<Refusal>> {
        self.work.undo.keep_waits(self.state);
        let timer = self.state.timers.remove(position);
        self.work.report.timer = Some(timer.handler);
        if self.table.index.has_calls && self.take_call_timer(timer.handler)? {
            return Ok(None);
        }
        if !self.guard_holds(timer.handler)? {
            return Ok(Some(Refusal::NoGuard));
        }
        self.take_handler(timer.handler, None).map(|()| None)
    }

    /// Runs the handlers that are listed under an event, or says why none did.
    #[inline(always)]
    fn offer(&mut self, listed: EventId, event: Option<EventId>) -> Fallible<Option<Refusal>> {
        let (&[.., leaf], false) = (&self.state.active[..], self.table.index.has_regions) else {
            return self.offer_to_regions(listed, event);
        };
        let (mut had_handler, position) = (false, self.state.active.len() - 1);
        match self.pick_upwards(leaf, 0, listed, |_, _| had_handler = true)? {
            Some(handler) => self.take_one(Pick { handler, position }, event).map(|()| None),
            None => Ok(Some(refusal(had_handler))),
        }
    }

    #[inline(never)]
    fn offer_to_regions(&mut self, listed: EventId, event: Option<EventId>) -> Fallible<Option<Refusal>> {
        let mut picked = core::mem::take(&mut self.work.picked);
        picked.clear();
        let outcome = self.pick_for_leaves(listed, &mut picked).and_then(|had_handler| match picked[..] {
            [] => Ok(Some(refusal(had_handler))),
            [only] => self.take_one(only, event).map(|()| None),
            _ => self.take(&picked, event).map(|()| None),
        });
        self.work.picked = picked;
        outcome
    }

    /// Takes `always` handlers, then raised events from this position on, until nothing is left.
    #[inline(never)]
    fn settle(&mut self, mut next_event: usize) -> Fallible<()> {
        let (index, mut checkpoint) = (&self.table.index, None);
        while !self.state.finished {
            if self.work.report.transitions.len() >= endless::LEAST_TRANSITIONS {
                self.refuse_to_repeat(next_event, &mut checkpoint)?;
            }
            if index.has_always && self.offer(index.always, None)?.is_none() {
                continue;
            }
            let Some(&occurrence) = self.work.context.events.get(next_event) else { return Ok(()) };
            next_event += 1;
            self.work.context.current = Some(occurrence);
            let event = occurrence.event;
            let is_taken = match occurrence.addressee {
                Some(state) => self.offer_to(state, event)?,
                None => self.offer(event, Some(event))?.is_none(),
            };
            if !is_taken {
                self.work.report.refused.push(event);
            }
        }
        self.finish()?;
        let unheard = self.work.context.events.iter().skip(next_event);
        self.work.report.refused.extend(unheard.map(|occurrence| occurrence.event));
        Ok(())
    }

    /// Runs one state's handler for an event, and says whether it has one that takes it.
    fn offer_to(&mut self, state: StateId, event: EventId) -> Fallible<bool> {
        if !self.state.is_in(state) {
            return Ok(false);
        }
        let handler = self.pick_upwards(state, state.index(), event, |_, _| {})?;
        handler.map_or(Ok(false), |handler| self.take_handler(handler, Some(event)).map(|()| true))
    }

    /// Asks the questions, and makes the calls, of the states that this step entered and did not leave again.
    #[inline(never)]
    fn send_requests(&mut self) -> Fallible<()> {
        let mut position = self.state.requests.partition_point(|request| request.id < self.work.undo.next_request);
        while let Some(&request) = self.state.requests.get(position) {
            if let Some(call) = &self.table.states[request.state].call {
                position += usize::from(self.open_call(request, call)?);
                continue;
            }
            let decide = self.table.states[request.state].decide.as_ref().ok_or(FaultKind::Malformed)?;
            if decide.guard.map_or(Ok(true), |guard| self.holds(guard))? {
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
    #[inline(never)]
    fn verify(&mut self) -> Fallible<()> {
        let index = &self.table.index;
        let has_moved = self.work.undo.has_assigned() || !self.work.report.entered.is_empty();
        for &(property, expr) in if has_moved { &index.invariants } else { &index.momentary_invariants } {
            if !self.holds(expr)? {
                return Err(FaultKind::Invariant(property).into());
            }
        }
        index.public_lets.iter().try_for_each(|&expr| self.evaluator().value(expr).map(drop))
    }

    /// As [`Evaluator::holds`], without making one where a formula serves.
    #[inline(always)]
    fn holds(&mut self, condition: ExprId) -> Fallible<bool> {
        match self.whole(condition) {
            Some(truth) => Ok(truth > 0),
            None => self.judge(condition),
        }
    }

    #[inline(never)]
    fn judge(&mut self, condition: ExprId) -> Fallible<bool> {
        self.evaluator().judge(condition)
    }

    #[inline(always)]
    fn whole(&self, expr: ExprId) -> Option<i64> {
        self.table.index.formulas.whole(expr, self.state, &self.work.context, &self.work.context.current)
    }

    #[inline(always)]
    fn evaluator(&mut self) -> Evaluator<'_> {
        Evaluator::new(self.table, &self.table.index.formulas, self.state, &self.work.context, self.seam.reborrow())
            .after(&self.work.report.outbox)
    }
}

fn refusal(had_handler: bool) -> Refusal {
    if had_handler { Refusal::NoGuard } else { Refusal::NoHandler }
}
