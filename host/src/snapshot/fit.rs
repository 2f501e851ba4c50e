//! Fits a snapshot into a machine, which may have been edited, by names.

use super::outline::{Outline, StateOutline};
use super::renames::Renames;
use super::{Catalog, DeferredInput, Snapshot, Standing, StoredCall, UnfinishedOp, Which, afters};
use crate::instance::{Agenda, Asked, Instance};
use crate::op::Op;
use crate::stream::Stream;
use afsmc_runtime::json::read_value;
use afsmc_runtime::table::{StateKind, Trigger};
use afsmc_runtime::{
    Deferred, EventId, ExprId, Machine, OpNumber, OpenCall, OpenRequest, Request, RequestId, RunState, Seam, StateId,
    Suspended, Table, Timer, Value, evaluate,
};
use std::collections::BTreeSet;

const MOST_FLAWS: usize = 20;

/// The change from the machine that wrote a snapshot to the one that goes on with it.
pub(crate) struct Edit<'a> {
    pub(crate) before: &'a Outline,
    pub(crate) after: &'a Outline,
    /// The names that the user gives up.
    pub(crate) forgets: &'a [String],
    /// The scheduler's time, from which new timers count.
    pub(crate) now: i64,
}

struct Fitting<'a> {
    catalog: &'a Catalog,
    table: &'a Table,
    standing: &'a Standing,
    edit: Option<&'a Edit<'a>>,
    state: RunState,
    flaws: Vec<String>,
}

impl Edit<'_> {
    /// As [`fit`], for a snapshot from before the edit.
    pub(crate) fn fit(&self, catalog: &Catalog, mut snapshot: Snapshot) -> Result<Instance, Vec<String>> {
        if catalog.table.renames.is_empty() {
            return fit_edited(catalog, &snapshot, Some(self));
        }
        let renames = Renames::of(&catalog.table);
        let before = renames.apply_to_outline(self.before, &snapshot.standing.active);
        renames.apply_to_snapshot(&mut snapshot);
        let mut seen = BTreeSet::new();
        if let Some((name, _)) = snapshot.standing.vars.0.iter().find(|(name, _)| !seen.insert(name)) {
            return Err(vec![format!("two of its vars would both be `{name}`")]);
        }
        fit_edited(catalog, &snapshot, Some(&Edit { before: &before, ..*self }))
    }
}

/// The run, with its ops parked, or everything about it that does not fit.
pub(crate) fn fit(catalog: &Catalog, snapshot: &Snapshot) -> Result<Instance, Vec<String>> {
    fit_edited(catalog, snapshot, None)
}

fn fit_edited(catalog: &Catalog, snapshot: &Snapshot, edit: Option<&Edit<'_>>) -> Result<Instance, Vec<String>> {
    let (table, standing) = (&catalog.table, &snapshot.standing);
    if standing.active.is_empty() && edit.is_some() {
        return Err(vec!["its start was a fault, so there is no state to go on from".into()]);
    }
    // No time passes that a timer has not seen, not even that of one whose fault ended the run.
    let deadlines = standing.timers.iter().map(|timer| timer.deadline);
    let now =
        edit.map_or(standing.micros, |edit| deadlines.fold(standing.micros.max(edit.now - snapshot.born), i64::min));
    let state = RunState { now: now.into(), next_request: RequestId(standing.next_question), ..RunState::new(table) };
    let mut fitting = Fitting { catalog, table, standing, edit, state, flaws: Vec::new() };
    fitting.fit_active();
    fitting.fit_history();
    fitting.fit_vars();
    let mut deferred = Vec::from_iter(snapshot.deferred.iter().filter_map(|input| fitting.fit_deferred(input)));
    deferred.sort_by_key(|deferred| deferred.step);
    let ops = snapshot.ops.iter().filter_map(|op| fitting.fit_op(op)).collect();
    let calls = Vec::from_iter(standing.calls.iter().filter_map(|call| fitting.fit_call(call)));
    // The rest is worked out from the states and the vars, and would only fail because they have.
    let questions = if fitting.flaws.is_empty() { fitting.fit_timers_and_questions(&calls) } else { Vec::new() };
    let Fitting { state, mut flaws, .. } = fitting;
    // An edit may be the cure for the fault that ended the run.
    let suspended =
        Suspended { state, deferred, calls, steps: standing.steps, halted: standing.halted && edit.is_none() };
    let machine = Machine::resume(table.clone(), suspended);
    if flaws.is_empty() && edit.is_some() {
        let broken = machine.broken_invariants().into_iter().map(|id| &table.properties[id].name);
        flaws.extend(broken.map(|name| format!("the invariant `{name}` does not hold where the run stands")));
    }
    let (key, agenda) = (snapshot.key.as_deref().map(Into::into), Agenda::stored(ops, questions));
    let instance = Instance { key, born: snapshot.born, machine, agenda, line: standing.line, effects: None };
    if flaws.is_empty() { Ok(instance) } else { Err(flaws) }
}

impl<'a> Fitting<'a> {
    fn report(&mut self, flaw: String) {
        if self.flaws.len() < MOST_FLAWS && !self.flaws.contains(&flaw) {
            self.flaws.push(flaw);
        }
    }

    /// Reports what does not fit, unless the user gives it up.
    fn misfit(&mut self, name: &str, flaw: String) {
        if !self.edit.is_some_and(|edit| edit.forgets.iter().any(|forget| forget == name)) {
            self.report(flaw);
        }
    }

    fn fit_active(&mut self) {
        let table = self.table;
        let mut active = BTreeSet::new();
        for (position, name) in self.standing.active.iter().enumerate() {
            match self.catalog.states.get(name) {
                Some(&id) if (id == StateId::ROOT) == (position == 0) && !table.states[id].kind.is_history() => {
                    active.extend(table.lineage(id));
                }
                _ if position == 0 => self.report(format!("it is a run of `{name}`, not of `{}`", table.name())),
                _ => self.report(format!("it is in the state `{name}`, which is gone")),
            }
        }
        if self.flaws.is_empty() {
            active.iter().filter_map(|&id| flaw_below(table, id, &active)).for_each(|flaw| self.report(flaw));
        }
        let ends_the_run =
            |&id: &StateId| table.states[id].kind == StateKind::Final && table.states[id].parent == Some(StateId::ROOT);
        self.state.finished = active.iter().any(ends_the_run);
        self.state.active = active.into_iter().collect();
    }

    fn fit_history(&mut self) {
        let (table, catalog) = (self.table, self.catalog);
        for (name, names) in &self.standing.history {
            let slot = catalog.states.get(name).and_then(|id| catalog.histories.binary_search(id).ok());
            let Some((slot, parent)) =
                slot.and_then(|slot| Some((slot, table.states[catalog.histories[slot]].parent?)))
            else {
                continue;
            };
            let is_below = |&state: &StateId| {
                state != parent && table.contains(parent, state) && !table.states[state].kind.is_history()
            };
            let find = |name: &String| catalog.states.get(name).copied().filter(is_below).ok_or(name.clone());
            let flaw = match names.iter().map(find).collect::<Result<BTreeSet<StateId>, String>>() {
                Err(name) => format!("`{name}`, which is no longer inside `{}`", table.states[parent].name),
                Ok(states) if exclude_each_other(table, &states) => "states that cannot be active together".into(),
                Ok(states) => {
                    self.state.history[slot] = states.into_iter().collect();
                    continue;
                }
            };
            self.misfit(name, format!("the history `{name}` remembers {flaw}"));
        }
    }

    fn fit_vars(&mut self) {
        let table = self.table;
        for (name, json) in &self.standing.vars.0 {
            let kinds = self.edit.and_then(|edit| edit.before.vars.get(name).zip(edit.after.vars.get(name)));
            let flaw = match (self.catalog.vars.get(name), kinds) {
                (None, _) => "is gone".into(),
                (Some(&id), Some((was, is))) if was != is && was.replace("int", "float") != *is => {
                    format!("was of type `{was}`, and is now of type `{}`", table.vars[id].ty.name(table))
                }
                (Some(&id), _) => match read_value(json, &table.vars[id].ty, table) {
                    Ok(value) => {
                        self.state.vars[id] = value;
                        continue;
                    }
                    Err(flaw) => flaw,
                },
            };
            self.misfit(name, format!("the var `{name}` {flaw}"));
        }
    }

    fn fit_deferred(&mut self, DeferredInput { event: name, step, invocation }: &DeferredInput) -> Option<Deferred> {
        let table = self.table;
        let event = table.event_named(name).filter(|&id| !table.events[id].internal || id == EventId::ERROR);
        let fitted = event
            .ok_or(String::from("it is no input any more"))
            .and_then(|event| Ok((event, invocation.args.read(table, &table.events[event].signature)?)));
        let (event, args) =
            fitted.map_err(|flaw| self.misfit(name, format!("`{name}` is deferred, and {flaw}"))).ok()?;
        Some(Deferred { step: *step, line: invocation.line, origin: invocation.origin(), event, args })
    }

    fn fit_op(&mut self, stored: &UnfinishedOp) -> Option<Op> {
        let (table, UnfinishedOp { op: name, invocation, .. }) = (self.table, stored);
        let op = table.ops.ids().find(|&op| table.ops[op].name == *name).ok_or(String::from("it is gone"));
        let fitted = op.and_then(|op| Ok((op, invocation.args.read(table, &table.ops[op])?)));
        let (op, args) =
            fitted.map_err(|flaw| self.misfit(name, format!("the op `{name}` is unfinished, and {flaw}"))).ok()?;
        let (table, number) = (self.catalog.table.clone(), OpNumber { step: stored.step, position: stored.position });
        Some(Op {
            table,
            op,
            args,
            number,
            attempt: None,
            line: invocation.line,
            stream: invocation.stream(),
            is_owed: stored.is_owed,
        })
    }

    /// An open call keeps its id, its arguments and the number of its try.
    fn fit_call(&mut self, stored: &StoredCall) -> Option<OpenCall> {
        let (table, StoredCall { op: name, attempt, invocation, .. }) = (self.table, stored);
        let state = *self.catalog.states.get(&stored.state).filter(|_| !self.state.finished)?;
        let is_paused =
            self.standing.timers.iter().any(|timer| timer.state == stored.state && timer.after == Which::Pause);
        let fitted = match table.states[state].call.as_ref().filter(|call| table.ops[call.op].name == *name) {
            None => Err(format!("`{}` no longer calls it", stored.state)),
            Some(call) if is_paused && call.retry.as_ref().is_none_or(|retry| retry.count < *attempt) => {
                Err("it waits for a try that it no longer has".into())
            }
            Some(call) => invocation.args.read(table, &table.ops[call.op]).map(|args| (call, args)),
        };
        let (call, args) =
            fitted.map_err(|flaw| self.misfit(name, format!("a call of `{name}` is open, and {flaw}"))).ok()?;
        if let Some(retry) = &call.retry {
            let values = [Value::Whole((*attempt).min(retry.count + 1).into())].into_iter().chain(args.iter().cloned());
            retry.vars.iter().zip(values).for_each(|(&var, value)| self.state.vars[var] = value);
        }
        let (id, request) = (
            OpNumber { step: stored.step, position: stored.position },
            OpenRequest { id: RequestId(stored.request), state },
        );
        Some(OpenCall { id, request, op: call.op, args, attempt: *attempt, line: invocation.line })
    }

    /// The timer of a state's open call, with its place in the order of arming.
    fn timer_of_call(&self, id: StateId) -> Option<(usize, Timer)> {
        let (state, mut stored) = (&self.table.states[id], self.standing.timers.iter().enumerate());
        let (order, timer) =
            stored.find(|(_, timer)| timer.state == state.name && !matches!(timer.after, Which::Written(_)))?;
        let call = state.call.as_ref()?;
        let handler = if timer.after == Which::Timeout { call.timeout } else { call.pause()? };
        Some((order, Timer { handler, deadline: timer.deadline.into() }))
    }

    /// A call goes out with the step that enters its state, and an edit is no step.
    fn check_call_of(&mut self, id: StateId) {
        let (Some(edit), Some(op), name) = (self.edit, self.table.op_of(id), &self.table.states[id].name) else {
            return;
        };
        let op = &self.table.ops[op].name;
        if self.before(edit, name).is_none_or(|before| before.calls.as_ref() != Some(op)) {
            self.misfit(name, format!("it is in `{name}`, whose new call of `{op}` would never go out"));
        }
    }

    /// A timer keeps its deadline and a question its arguments. One that an edit has added begins now.
    fn fit_timers_and_questions(&mut self, calls: &[OpenCall]) -> Vec<Asked> {
        let (mut timers, mut questions) = (Vec::new(), Vec::new());
        for id in if self.state.finished { Vec::new() } else { self.state.active.clone() } {
            timers.extend(self.timers_of(id));
            timers.extend(calls.iter().filter(|call| call.request.state == id).filter_map(|_| self.timer_of_call(id)));
            self.check_call_of(id);
            questions.extend(self.question_of(id).map(|asked| (id, asked)));
        }
        timers.sort_by_key(|&(order, _)| order);
        questions.sort_by_key(|(_, asked)| asked.request.id);
        self.state.timers = timers.into_iter().map(|(_, timer)| timer).collect();
        self.state.requests =
            questions.iter().map(|(state, asked)| OpenRequest { id: asked.request.id, state: *state }).collect();
        self.state.requests.extend(calls.iter().map(|call| call.request));
        self.state.requests.sort_by_key(|open| open.id);
        questions.into_iter().map(|(_, asked)| asked).collect()
    }

    /// What a state had before the edit, if the run was in it then.
    fn before(&self, edit: &Edit<'a>, name: &String) -> Option<&'a StateOutline> {
        edit.before.states.get(name).filter(|_| self.standing.active.contains(name))
    }

    /// A state's running timers, each with its place in the order of arming.
    fn timers_of(&mut self, id: StateId) -> Vec<(usize, Timer)> {
        let (table, name) = (self.table, &self.table.states[id].name);
        let pairs = self.edit.map(|edit| {
            let pairs = self.before(edit, name).map(|before| edit.after.states[name].pair_afters(before));
            if pairs == Some(None) {
                let flaw = "have changed so that it is not certain which is which; edit a delay and a block in turn";
                self.misfit(name, format!("the timers of `{name}` {flaw}"));
            }
            pairs.flatten().unwrap_or_default()
        });
        let mut timers = Vec::new();
        for (position, handler) in afters(table, id).enumerate() {
            let after = pairs.as_ref().map_or(Some(position), |pairs| pairs.get(position).copied().flatten());
            let mut stored = self.standing.timers.iter().enumerate();
            let running = match (after, &table.handlers[handler].trigger) {
                (None, &Trigger::After(delay)) => self.work_out(delay, id).and_then(|delay| {
                    Some((usize::MAX, self.state.now.as_whole()?.saturating_add(delay.as_whole()?.max(0))))
                }),
                _ => stored
                    .find(|(_, timer)| timer.state == *name && Some(timer.after) == after.map(Which::Written))
                    .map(|(order, timer)| (order, timer.deadline)),
            };
            timers.extend(running.map(|(order, deadline)| (order, Timer { handler, deadline: deadline.into() })));
        }
        timers
    }

    fn question_of(&mut self, id: StateId) -> Option<Asked> {
        let (table, standing, name) = (self.table, self.standing, &self.table.states[id].name);
        let decide = table.states[id].decide.as_ref()?;
        let (probe, signature) = (decide.probe, &table.probes[decide.probe].signature);
        let asked_before =
            |edit| self.before(edit, name).is_some_and(|before| before.decides.as_ref() == Some(&signature.name));
        if self.edit.is_none_or(asked_before) {
            let open = standing.questions.iter().find(|open| open.state == *name)?;
            if let Ok(args) = open.invocation.args.read(table, signature) {
                let request = Request { id: RequestId(open.id), probe, args, line: open.invocation.line };
                return Some(Asked { request, step: open.step, stream: open.invocation.stream(), is_begun: false });
            }
        }
        decide
            .guard
            .map_or(Some(true.into()), |guard| self.work_out(guard, id))
            .filter(|holds| *holds == true.into())?;
        let args = decide.args.iter().map(|&arg| self.work_out(arg, id)).collect::<Option<_>>()?;
        let request = Request { id: self.state.next_request, probe, args, line: standing.line };
        self.state.next_request.0 += 1;
        Some(Asked { request, step: standing.steps, stream: Stream::Input, is_begun: false })
    }

    fn work_out(&mut self, expr: ExprId, state: StateId) -> Option<Value> {
        let (table, name) = (self.table, &self.table.states[state].name);
        let value = evaluate(table, &self.state, expr, Seam::default());
        value
            .map_err(|fault| {
                self.report(format!("what is new in `{name}` leads to a fault: {}", fault.describe(table)))
            })
            .ok()
    }
}

/// Why an active state's children are not active as its kind demands.
fn flaw_below(table: &Table, id: StateId, active: &BTreeSet<StateId>) -> Option<String> {
    let name = |id: &StateId| &table.states[*id].name;
    let (inside, outside): (Vec<StateId>, Vec<StateId>) =
        table.children(id).iter().partition(|&child| active.contains(child));
    match (table.states[id].kind, &inside[..], &outside[..]) {
        (StateKind::Parallel, _, [region, ..]) => {
            Some(format!("it is in `{}`, but not in its region `{}`", name(&id), name(region)))
        }
        (StateKind::Parallel, ..) | (_, [_], _) | (_, [], []) => None,
        (_, [], _) => Some(format!("it is in `{}`, but in none of the states that are now inside it", name(&id))),
        (_, [one, other, ..], _) => {
            Some(format!("it is in both `{}` and `{}`, which now exclude each other", name(one), name(other)))
        }
    }
}

fn exclude_each_other(table: &Table, states: &BTreeSet<StateId>) -> bool {
    states.iter().zip(states.iter().skip(1)).any(|(&one, &other)| {
        let around_both = table.lineage(one).find(|&outer| table.contains(outer, other));
        around_both.is_none_or(|outer| outer == one || table.states[outer].kind != StateKind::Parallel)
    })
}
