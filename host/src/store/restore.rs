//! Fits a stored run into a machine, which may have been edited, by names.

use super::form::{ActiveState, Call, Standing, from_json, kind_of};
use super::read_part;
use super::save::{afters, histories};
use crate::session::Asked;
use crate::stream::Stream;
use crate::{Memory, Op};
use afsmc_compiler::listing::trigger_text;
use afsmc_runtime::json::read_value;
use afsmc_runtime::table::{StateKind, Trigger};
use afsmc_runtime::{
    Deferred, ExprId, HandlerId, Machine, OpNumber, OpenRequest, Request, RequestId, RunState, Seam, StateId,
    Suspended, Table, Timer, Value, evaluate,
};
use rusqlite::{Connection, Result};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// A stored run, ready to go on.
pub(crate) struct Restored {
    pub(crate) machine: Machine,
    pub(crate) line: u64,
    pub(crate) ops: Vec<Op>,
    pub(crate) questions: Vec<Asked>,
    pub(crate) conversation: Vec<Memory>,
    pub(super) forgotten: BTreeSet<Rows>,
}

/// The rows that are stored under one name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rows {
    Var(String),
    Deferred(String, i64),
    Op(OpNumber),
}

impl Rows {
    pub(super) fn remove(&self, connection: &Connection) -> Result<()> {
        match self {
            Self::Var(name) => connection.execute("DELETE FROM vars WHERE name = ?", [name]).map(drop),
            Self::Deferred(event, step) => connection
                .prepare_cached("DELETE FROM deferred WHERE event = ? AND step = ?")?
                .execute((event, step))
                .map(drop),
            Self::Op(op) => super::remove_op(connection, *op),
        }
    }
}

struct Fitting<'a> {
    table: &'a Arc<Table>,
    standing: &'a Standing,
    states: HashMap<&'a str, StateId>,
    state: RunState,
    /// The names that the user gives up.
    forgets: &'a [String],
    forgotten: BTreeSet<Rows>,
    flaws: Vec<String>,
}

/// The run, or everything about it that does not fit.
pub(super) fn restore(
    connection: &Connection,
    table: &Arc<Table>,
    table_hash: &str,
    forgets: &[String],
) -> Result<Result<Restored, Vec<String>>> {
    let standing: Standing = from_json(&read_part(connection, "standing")?.unwrap_or_default())?;
    let is_edited = standing.machine != table_hash;
    let mut fitting = Fitting {
        table,
        standing: &standing,
        states: table.states.entries().map(|(id, state)| (state.name.as_str(), id)).collect(),
        state: RunState {
            now: standing.micros.into(),
            next_request: RequestId(standing.next_question),
            ..RunState::new(table)
        },
        forgets,
        forgotten: BTreeSet::new(),
        flaws: Vec::new(),
    };
    if standing.active.is_empty() && is_edited {
        return Ok(Err(vec!["its start was a fault, so there is no state to go on from".into()]));
    }
    fitting.fit_active();
    fitting.fit_history();
    fitting.fit_vars(connection)?;
    let (deferred, ops) = (fitting.fit_deferred(connection)?, fitting.fit_ops(connection)?);
    // The rest is worked out from the states and the vars, and would only fail because they have.
    let questions = if fitting.flaws.is_empty() { fitting.fit_timers_and_questions() } else { Vec::new() };
    let Fitting { state, forgotten, mut flaws, .. } = fitting;
    // An edit may be the cure for the fault that ended the run.
    let suspended = Suspended { state, deferred, steps: standing.steps, halted: standing.halted && !is_edited };
    let machine = Machine::resume(table.clone(), suspended);
    if flaws.is_empty() && is_edited {
        let broken = machine.broken_invariants().into_iter().map(|id| &table.properties[id].name);
        flaws.extend(broken.map(|name| format!("the invariant `{name}` does not hold where the run stands")));
    }
    if !flaws.is_empty() {
        return Ok(Err(flaws));
    }
    let mut parts = connection.prepare("SELECT is_checkpoint, bytes FROM conversation ORDER BY rowid")?;
    let parts =
        parts.query_map([], |row| Ok(if row.get(0)? { Memory::Checkpoint } else { Memory::Journal }(row.get(1)?)))?;
    Ok(Ok(Restored {
        machine,
        line: standing.line,
        ops,
        questions,
        conversation: parts.collect::<Result<_>>()?,
        forgotten,
    }))
}

impl Fitting<'_> {
    fn report(&mut self, flaw: String) {
        const MOST_FLAWS: usize = 20;
        if self.flaws.len() < MOST_FLAWS && !self.flaws.contains(&flaw) {
            self.flaws.push(flaw);
        }
    }

    /// Reports what does not fit, unless the user gives it up.
    fn misfit(&mut self, name: &str, rows: Option<Rows>, flaw: String) {
        if self.forgets.iter().any(|forget| forget == name) {
            self.forgotten.extend(rows);
        } else {
            self.report(flaw);
        }
    }

    fn fit_active(&mut self) {
        let (table, standing) = (self.table, self.standing);
        let mut active = BTreeSet::new();
        for (position, ActiveState { name, .. }) in standing.active.iter().enumerate() {
            match self.states.get(name.as_str()) {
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
        let (table, standing) = (self.table, self.standing);
        let stored: HashMap<_, _> = standing.history.iter().map(|(name, states)| (name, states)).collect();
        for (slot, id) in histories(table).enumerate() {
            let history = &table.states[id];
            let (Some(names), Some(parent)) = (stored.get(&history.name), history.parent) else { continue };
            let is_below = |&state: &StateId| {
                state != parent && table.contains(parent, state) && !table.states[state].kind.is_history()
            };
            let find = |name: &String| self.states.get(name.as_str()).copied().filter(is_below).ok_or(name.clone());
            let flaw = match names.iter().map(find).collect::<Result<BTreeSet<StateId>, String>>() {
                Err(name) => format!("`{name}`, which is no longer inside `{}`", table.states[parent].name),
                Ok(states) if exclude_each_other(table, &states) => "states that cannot be active together".into(),
                Ok(states) => {
                    self.state.history[slot] = states.into_iter().collect();
                    continue;
                }
            };
            self.misfit(&history.name, None, format!("the history `{}` remembers {flaw}", history.name));
        }
    }

    fn fit_vars(&mut self, connection: &Connection) -> Result<()> {
        let table = self.table;
        let vars: HashMap<_, _> = table.vars.entries().map(|(id, var)| (&var.name, (id, &var.ty))).collect();
        for row in connection.prepare("SELECT name, kind, json FROM vars")?.query_map([], |row| row.try_into())? {
            let (name, kind, json): (String, String, String) = row?;
            let flaw = match vars.get(&name) {
                None => "is gone".into(),
                Some((_, ty)) if ![kind.clone(), kind.replace("int", "float")].contains(&kind_of(ty)) => {
                    format!("was of type `{kind}`, and is now of type `{}`", ty.name(table))
                }
                Some(&(id, ty)) => match read_value(&from_json(&json)?, ty, table) {
                    Ok(value) => {
                        self.state.vars[id] = value;
                        continue;
                    }
                    Err(flaw) => flaw,
                },
            };
            self.misfit(&name, Some(Rows::Var(name.clone())), format!("the var `{name}` {flaw}"));
        }
        Ok(())
    }

    fn fit_deferred(&mut self, connection: &Connection) -> Result<Vec<Deferred>> {
        let (table, mut deferred) = (self.table, Vec::new());
        for row in connection.prepare("SELECT event, step, json FROM deferred")?.query_map([], |row| row.try_into())? {
            let (name, step, json): (String, i64, String) = row?;
            let call: Call = from_json(&json)?;
            let event = table
                .event_named(&name)
                .filter(|&id| !table.events[id].internal || id == afsmc_runtime::EventId::ERROR);
            let fitted = event
                .ok_or(String::from("it is no input any more"))
                .and_then(|event| Ok((event, call.args(table, &table.events[event].signature)?)));
            match fitted {
                Ok((event, args)) => {
                    deferred.push(Deferred { step: step as u64, line: call.line, origin: call.origin(), event, args })
                }
                Err(flaw) => self.misfit(
                    &name,
                    Some(Rows::Deferred(name.clone(), step)),
                    format!("`{name}` is deferred, and {flaw}"),
                ),
            }
        }
        deferred.sort_by_key(|deferred| deferred.step);
        Ok(deferred)
    }

    fn fit_ops(&mut self, connection: &Connection) -> Result<Vec<Op>> {
        let (table, mut ops) = (self.table, Vec::new());
        let mut rows = connection.prepare("SELECT step, position, op, json FROM ops ORDER BY step, position")?;
        for row in rows.query_map([], |row| row.try_into())? {
            let (step, position, name, json): (i64, u32, String, String) = row?;
            let (call, number): (Call, _) = (from_json(&json)?, OpNumber { step: step as u64, position });
            let op = table.ops.ids().find(|&op| table.ops[op].name == name);
            match op.ok_or(String::from("it is gone")).and_then(|op| Ok((op, call.args(table, &table.ops[op])?))) {
                Ok((op, args)) => ops.push(Op {
                    table: table.clone(),
                    op,
                    args,
                    number,
                    line: call.line,
                    stream: call.origin().into(),
                }),
                Err(flaw) => {
                    self.misfit(&name, Some(Rows::Op(number)), format!("the op `{name}` is unfinished, and {flaw}"))
                }
            }
        }
        Ok(ops)
    }

    /// A timer keeps its deadline and a question its arguments. One that an edit has added begins now.
    fn fit_timers_and_questions(&mut self) -> Vec<Asked> {
        let (table, standing) = (self.table, self.standing);
        let stored: HashMap<&str, &ActiveState> =
            standing.active.iter().map(|state| (state.name.as_str(), state)).collect();
        let (mut timers, mut questions) = (Vec::new(), Vec::new());
        for id in self.state.active.clone().into_iter().filter(|_| !self.state.finished).collect::<Vec<_>>() {
            let before = stored.get(table.states[id].name.as_str()).copied();
            timers.extend(self.timers_of(id, before));
            questions.extend(self.question_of(id, before).map(|asked| (id, asked)));
        }
        timers.sort_by_key(|&(order, _)| order);
        questions.sort_by_key(|(_, asked)| asked.request.id);
        self.state.timers = timers.into_iter().map(|(_, timer)| timer).collect();
        self.state.requests =
            questions.iter().map(|(state, asked)| OpenRequest { id: asked.request.id, state: *state }).collect();
        questions.into_iter().map(|(_, asked)| asked).collect()
    }

    /// A state's running timers, each with its place in the order of arming.
    fn timers_of(&mut self, id: StateId, before: Option<&ActiveState>) -> Vec<(usize, Timer)> {
        let (table, name) = (self.table, &self.table.states[id].name);
        let mut timers = Vec::new();
        for (handler, after) in pair_afters(table, id, before.map_or(&[], |state| &state.afters)) {
            let mut stored = self.standing.timers.iter().enumerate();
            let running = match (after, &table.handlers[handler].trigger) {
                (None, &Trigger::After(delay)) => self.work_out(delay, id).and_then(|delay| {
                    Some((usize::MAX, self.standing.micros.saturating_add(delay.as_whole()?.max(0))))
                }),
                _ => stored
                    .find(|(_, timer)| timer.state == *name && Some(timer.after) == after)
                    .map(|(order, timer)| (order, timer.deadline)),
            };
            timers.extend(running.map(|(order, deadline)| (order, Timer { handler, deadline: deadline.into() })));
        }
        timers
    }

    fn question_of(&mut self, id: StateId, before: Option<&ActiveState>) -> Option<Asked> {
        let (table, standing) = (self.table, self.standing);
        let decide = table.states[id].decide.as_ref()?;
        let (probe, signature) = (decide.probe, &table.probes[decide.probe].signature);
        if before.is_some_and(|before| before.decides.as_ref() == Some(&signature.name)) {
            let open = standing.questions.iter().find(|open| open.state == table.states[id].name)?;
            if let Ok(args) = open.call.args(table, signature) {
                let request = Request { id: RequestId(open.id), probe, args, line: open.call.line };
                return Some(Asked { request, step: open.step, stream: open.call.origin().into(), is_begun: false });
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

/// Each of a state's `after`s with its position before the edit: the one with the same delay, or else the next left over.
fn pair_afters(table: &Table, state: StateId, before: &[String]) -> Vec<(HandlerId, Option<usize>)> {
    let mut left: Vec<usize> = (0..before.len()).collect();
    let same_delay = |handler| {
        let text = trigger_text(table, handler);
        (handler, left.iter().position(|&position| before[position] == text).map(|found| left.remove(found)))
    };
    let pairs: Vec<_> = afters(table, state).map(same_delay).collect();
    let mut left = left.into_iter();
    pairs.into_iter().map(|(handler, position)| (handler, position.or_else(|| left.next()))).collect()
}
