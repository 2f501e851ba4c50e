//! Takes the picked handlers: exits, then their blocks, then entries.
//!
//! Closing the gap after each state that is left would cost the square of the regions. So the next
//! active state is repeated in its place, which keeps the list sorted, until an entry takes that place.

use super::{Pick, Step, Stepper, Taken};
use crate::context::Occurrence;
use crate::fault::Fallible;
use crate::limits::MAX_TRANSITIONS;
use crate::table::{EntryPlan, Route, Span, StateKind, Trigger};
use crate::{Binary, EventId, FaultKind, HandlerId, Id, OpenRequest, RunState, StateId, Table, Timer, Value};
use alloc::vec::Vec;
use core::ops::Range;

/// How far one round of exits and entries has got in the list of active states.
#[derive(Default)]
struct Cursor {
    /// No state is entered before this position.
    position: usize,
    /// How many places hold a repeat.
    spare: usize,
    /// A state that has been left may have had a timer or a request.
    may_cancel: bool,
}

impl Step<'_> {
    /// Takes one handler alone.
    #[inline(always)]
    pub(super) fn take_one(&mut self, pick: Pick, event: Option<EventId>) -> Fallible<()> {
        let (route, mut cursor) = (&self.table.index.routes[pick.handler], Cursor::default());
        if route.span.is_some() && route.hop.is_none() {
            return self.take(&[pick], event);
        }
        self.note_taken(&[pick], event)?;
        if route.hop.is_some() {
            self.work.context.keep_active(self.state);
            self.vacate(pick.position, &mut cursor);
        }
        self.execute(route.block)?;
        if let Some(target) = route.hop {
            self.occupy(target, &mut cursor);
        }
        Ok(())
    }

    /// Takes a handler of an active state.
    #[inline(never)]
    pub(super) fn take_handler(&mut self, handler: HandlerId, event: Option<EventId>) -> Fallible<()> {
        let position = self.state.position_from(self.table.handlers[handler].source.index());
        self.take_one(Pick { handler, position }, event)
    }

    /// Takes handlers together.
    #[inline(never)]
    pub(super) fn take(&mut self, picked: &[Pick], event: Option<EventId>) -> Fallible<()> {
        let routes = &*self.table.index.routes;
        let route_of = |pick: &Pick| &routes[pick.handler.index()];
        self.note_taken(picked, event)?;
        let mut cursor = Cursor::default();
        for pick in picked.iter().rev() {
            if let Some(span) = route_of(pick).span {
                self.leave(span, pick.position, &mut cursor)?;
            }
        }
        if cursor.may_cancel {
            self.cancel_waits(picked);
        }
        for pick in picked {
            self.execute(route_of(pick).block)?;
        }
        for pick in picked {
            let Route { span: Some(span), entering, .. } = route_of(pick) else { continue };
            match entering {
                Some(entering) => self.enter(entering, &mut cursor)?,
                None => cursor = self.plan_and_enter(*span, &self.table.handlers[pick.handler].targets, cursor)?,
            }
        }
        if cursor.spare > 0 {
            self.state.active.dedup();
        }
        Ok(())
    }

    #[inline(always)]
    fn note_taken(&mut self, picked: &[Pick], event: Option<EventId>) -> Fallible<()> {
        if self.work.report.transitions.len() >= MAX_TRANSITIONS {
            return Err(FaultKind::Endless(picked[0].handler).into());
        }
        for pick in picked {
            self.work.report.transitions.push(Taken { handler: pick.handler, event });
        }
        Ok(())
    }

    pub(super) fn enter_machine(&mut self) -> Fallible<()> {
        self.work.context.keep_active(self.state);
        let whole = Span { top: StateId::ROOT, leaves_top: true, end: self.table.states.len() };
        self.plan_and_enter(whole, &[], Cursor::default()).map(drop)
    }

    /// Ends the run. The last state stays active for the record, but its `exit` runs.
    pub(super) fn finish(&mut self) -> Fallible<()> {
        self.work.undo.keep_waits(self.state);
        self.state.timers.clear();
        self.state.requests.clear();
        self.execute(self.state.active.last().and_then(|&last| self.table.states[last].exit))
    }

    #[inline(always)]
    fn leave(&mut self, span: Span, near: usize, cursor: &mut Cursor) -> Fallible<()> {
        let table = self.table;
        self.work.context.keep_active(self.state);
        let leaving = positions_of(span, &self.state.active, near);
        if table.index.history_count > 0 {
            leaving.clone().for_each(|position| self.record_history(position));
        }
        cursor.position = leaving.start;
        for position in leaving.rev() {
            let state = self.state.active[position];
            if !table.index.states[state].leaves_quietly {
                cursor.may_cancel = true;
                self.execute(table.states[state].exit)?;
            }
            self.vacate(position, cursor);
        }
        Ok(())
    }

    /// Makes the state at this position inactive.
    #[inline(always)]
    fn vacate(&mut self, position: usize, cursor: &mut Cursor) {
        cursor.position = position;
        if let Some([own, next, ..]) = self.state.active.get_mut(position..) {
            *own = *next;
            cursor.spare += 1;
        } else {
            self.state.active.truncate(position);
        }
    }

    /// Stops the timers and the requests of the states that have been left.
    #[inline(never)]
    fn cancel_waits(&mut self, picked: &[Pick]) {
        let (table, Stepper { undo, left, .. }) = (self.table, &mut *self.work);
        undo.keep_waits(self.state);
        left.clear();
        left.extend(picked.iter().filter_map(|pick| table.index.routes[pick.handler].span));
        let stays = |state: StateId| {
            let around = left.get(left.partition_point(|span| span.end <= state.index()));
            around.is_none_or(|span| state.index() < span.start())
        };
        self.state.timers.retain(|timer| stays(table.handlers[timer.handler].source));
        let cancelled = self.state.requests.extract_if(.., |request| !stays(request.state));
        let calls = cancelled.filter_map(|request| table.states[request.state].call.as_ref());
        let retried: Vec<_> = calls.filter(|call| call.retry.is_some()).collect();
        retried.into_iter().for_each(|call| self.forget_tries(call));
    }

    #[inline(never)]
    fn record_history(&mut self, position: usize) {
        let (table, parent) = (self.table, self.state.active[position]);
        for &history in &table.index.states[parent].histories {
            let inside = self.state.active[position + 1..].iter().copied();
            let states = inside.take_while(|&state| table.contains(parent, state)).filter(|&state| {
                match table.states[history].kind {
                    StateKind::DeepHistory => table.children(state).is_empty(),
                    _ => table.states[state].parent == Some(parent),
                }
            });
            let slot = table.index.states[history].history_slot;
            if !states.clone().eq(self.state.history[slot].iter().copied()) {
                self.work.undo.remember(&mut self.state.history, slot, states);
            }
        }
    }

    #[inline(never)]
    fn plan_and_enter(&mut self, span: Span, targets: &[StateId], mut cursor: Cursor) -> Fallible<Cursor> {
        let (table, mut entering) = (self.table, core::mem::take(&mut self.work.entering));
        entering.clear();
        let plan = EntryPlan { parts: table, states: &table.index.states, history: Some(&self.state.history) };
        let entered = plan.of(span, targets, &mut entering).map_or(Ok(()), |states| self.enter(states, &mut cursor));
        self.work.entering = entering;
        entered.map(|()| cursor)
    }

    #[inline(always)]
    fn enter(&mut self, entering: &[StateId], cursor: &mut Cursor) -> Fallible<()> {
        for &id in entering {
            while self.state.active.get(cursor.position).is_some_and(|&other| other < id) {
                cursor.position += 1;
            }
            self.occupy(id, cursor);
            if !self.table.index.states[id].enters_quietly {
                self.begin(id)?;
            }
        }
        Ok(())
    }

    /// Makes a state active, at the position that has been reached.
    #[inline(always)]
    fn occupy(&mut self, id: StateId, cursor: &mut Cursor) {
        let active = &mut self.state.active;
        match active.get_mut(cursor.position..) {
            None | Some([]) => active.push(id),
            Some([own, next, ..]) if own == next => {
                *own = id;
                cursor.spare -= 1;
            }
            _ => active.insert(cursor.position, id),
        }
        cursor.position += 1;
        self.work.report.entered.push(id);
    }

    /// Does what a state does on entry.
    #[inline(never)]
    fn begin(&mut self, id: StateId) -> Fallible<()> {
        let (table, state) = (self.table, &self.table.states[id]);
        self.work.undo.keep_waits(self.state);
        self.execute(state.entry)?;
        table.index.states[id].timers.iter().try_for_each(|&timer| self.arm(timer))?;
        if state.has_request() {
            self.state.requests.push(OpenRequest { id: self.state.next_request, state: id });
            self.state.next_request.0 += 1;
        }
        if state.kind == StateKind::Final {
            self.complete(id);
        }
        Ok(())
    }

    /// Starts the timer of an `after`.
    pub(super) fn arm(&mut self, handler: HandlerId) -> Fallible<()> {
        let Trigger::After(delay) = self.table.handlers[handler].trigger else {
            return Err(FaultKind::Malformed.into());
        };
        let delay = self.evaluator().value(delay)?;
        let delay = self.seam.greater(delay, Value::Whole(0))?;
        let deadline = self.seam.binary(Binary::Add, &self.state.now, &delay)?;
        self.state.timers.push(Timer { handler, deadline });
        Ok(())
    }

    /// Raises `done` for the parent of a final state, and for each parallel state that is done with it.
    fn complete(&mut self, last: StateId) {
        let table = self.table;
        for (height, outer) in table.lineage(last).enumerate().skip(1) {
            let completes = height == 1 || table.states[outer].kind == StateKind::Parallel;
            if !completes || !is_done(table, self.state, outer) {
                return;
            }
            self.state.finished = outer == StateId::ROOT;
            if !self.state.finished {
                let first_arg = self.work.context.event_args.len();
                self.work.context.events.push(Occurrence { event: EventId::DONE, first_arg, addressee: Some(outer) });
            }
        }
    }
}

fn is_done(table: &Table, run: &RunState, state: StateId) -> bool {
    let mut children = table.children(state).iter().copied();
    match table.states[state].kind {
        StateKind::Parallel => run.is_in(state) && children.rev().all(|region| is_done(table, run, region)),
        StateKind::Final => run.is_in(state),
        _ => children.any(|child| table.states[child].kind == StateKind::Final && run.is_in(child)),
    }
}

/// The positions of a span's active states, found from one that is among them or just before them.
#[inline(always)]
fn positions_of(span: Span, active: &[StateId], near: usize) -> Range<usize> {
    let (before, after) = active.split_at(active.len().min(near + 1));
    let start = before.iter().rposition(|state| state.index() < span.start()).map_or(0, |outside| outside + 1);
    start..before.len() + after.iter().position(|state| state.index() >= span.end).unwrap_or(after.len())
}
