//! Takes the picked handlers: exits, then their blocks, then entries.

use super::{MAX_TRANSITIONS, Step, Taken};
use crate::eval::Occurrence;
use crate::fault::Fallible;
use crate::table::{Span, StateKind};
use crate::{Binary, EventId, FaultKind, Id, OpenRequest, RunState, StateId, Table, Timer, Value};
use alloc::vec::Vec;

impl Step<'_> {
    pub(super) fn take_picked(&mut self, event: Option<EventId>) -> Fallible<()> {
        let table = self.table;
        if self.work.report.transitions.len() >= MAX_TRANSITIONS {
            return Err(FaultKind::Endless(self.work.picked[0]).into());
        }
        let picks = 0..self.work.picked.len();
        for pick in picks.clone() {
            self.work.report.transitions.push(Taken { handler: self.work.picked[pick], event });
        }
        for pick in picks.clone().rev() {
            if let Some(span) = table.index.spans[self.work.picked[pick]] {
                self.leave(span)?;
            }
        }
        for pick in picks.clone() {
            self.execute(table.handlers[self.work.picked[pick]].block)?;
        }
        for pick in picks {
            let handler = self.work.picked[pick];
            if let Some(span) = table.index.spans[handler] {
                self.arrive(span.top, span.leaves_top, &table.handlers[handler].targets)?;
            }
        }
        Ok(())
    }

    pub(super) fn enter_machine(&mut self) -> Fallible<()> {
        self.arrive(StateId::ROOT, true, &[])
    }

    /// Ends the run. The last state stays active for the record, but its `exit` runs.
    pub(super) fn finish(&mut self) -> Fallible<()> {
        self.state.timers.clear();
        self.state.requests.clear();
        self.execute(self.state.active.last().and_then(|&last| self.table.states[last].exit))
    }

    fn leave(&mut self, span: Span) -> Fallible<()> {
        let table = self.table;
        let position_of = |index| self.state.active.partition_point(|state| state.index() < index);
        let leaving = position_of(span.start())..position_of(span.end);
        if table.index.history_count > 0 {
            leaving.clone().for_each(|position| self.record_history(position));
        }
        for position in leaving.rev() {
            self.execute(table.states[self.state.active[position]].exit)?;
            self.state.active.remove(position);
        }
        let stays = |state: StateId| !(span.start()..span.end).contains(&state.index());
        self.state.timers.retain(|timer| stays(table.handlers[timer.handler].source));
        self.state.requests.retain(|request| stays(request.state));
        Ok(())
    }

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

    fn arrive(&mut self, top: StateId, enters_top: bool, targets: &[StateId]) -> Fallible<()> {
        self.work.entering.clear();
        plan_entry(self.table, self.state, top, targets, &mut self.work.entering);
        for position in usize::from(!enters_top)..self.work.entering.len() {
            self.enter(self.work.entering[position])?;
        }
        Ok(())
    }

    fn enter(&mut self, id: StateId) -> Fallible<()> {
        let (table, state) = (self.table, &self.table.states[id]);
        let position = self.state.active.partition_point(|&other| other < id);
        self.state.active.insert(position, id);
        self.work.report.entered.push(id);
        self.execute(state.entry)?;
        for &(handler, delay) in &table.index.states[id].timers {
            let delay = self.evaluator().value(delay)?;
            let delay = self.seam.greater(delay, Value::Whole(0))?;
            let deadline = self.seam.binary(Binary::Add, &self.state.now, &delay)?;
            self.state.timers.push(Timer { handler, deadline });
        }
        if state.decide.is_some() {
            self.state.requests.push(OpenRequest { id: self.state.next_request, state: id });
            self.state.next_request.0 += 1;
        }
        if state.kind == StateKind::Final {
            self.complete(id);
        }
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
                let first_arg = self.work.frame.event_args.len();
                self.work.frame.events.push(Occurrence { event: EventId::DONE, first_arg, addressee: Some(outer) });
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

/// Lists a state and what is entered below it on the way to the targets, outer first, as written.
fn plan_entry(table: &Table, run: &RunState, state: StateId, targets: &[StateId], entering: &mut Vec<StateId>) {
    entering.push(state);
    let children = table.children(state);
    let Some(&first_child) = children.first() else { return };
    let initial = &table.states[state].initial;
    let asked = [targets_below(table, state, targets), initial];
    let mut choices = asked.into_iter().map(|targets| through_history(table, run, state, targets));
    let targets = choices.find(|targets| !targets.is_empty()).unwrap_or_default();
    if table.states[state].kind == StateKind::Parallel {
        return children.iter().for_each(|&region| plan_entry(table, run, region, targets, entering));
    }
    let towards = |&target: &StateId| children[..children.partition_point(|&child| child <= target)].last().copied();
    plan_entry(table, run, targets.first().and_then(towards).unwrap_or(first_child), targets, entering);
}

/// What the targets stand for, if they name a history of this state: where it was left, or else the default.
fn through_history<'a>(table: &'a Table, run: &'a RunState, state: StateId, targets: &'a [StateId]) -> &'a [StateId] {
    match targets.first() {
        Some(&history) if table.index.states[state].histories.contains(&history) => {
            let remembered = &run.history[table.index.states[history].history_slot];
            if remembered.is_empty() { &table.states[history].initial } else { remembered }
        }
        _ => targets,
    }
}

fn targets_below<'a>(table: &Table, outer: StateId, targets: &'a [StateId]) -> &'a [StateId] {
    let rest = &targets[targets.partition_point(|&target| target <= outer)..];
    &rest[..rest.partition_point(|&target| table.contains(outer, target))]
}
