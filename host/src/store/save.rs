//! Writes where a machine stands. Only the vars and deferred inputs that have changed are written again.

use super::form::{ActiveState, Call, OpenQuestion, RunningTimer, Standing, kind_of, to_json};
use super::{Fields, write_part};
use crate::session::Asked;
use afsmc_compiler::listing::trigger_text;
use afsmc_runtime::table::Trigger;
use afsmc_runtime::{Arena, EventId, HandlerId, Machine, StateId, Table, Value, VarId};
use rusqlite::{Connection, Result, params};

/// What the store holds already.
pub(super) struct Saved {
    /// The table's hash.
    pub(super) machine: String,
    pub(super) steps: u64,
    vars: Arena<VarId, Option<Value>>,
    /// For each event, the step that deferred the oldest one that waits.
    oldest_deferred: Arena<EventId, i64>,
    histories: Vec<StateId>,
}

impl Saved {
    pub(super) fn new(table: &Table) -> Self {
        Self {
            machine: hash_of(table),
            steps: 0,
            vars: table.vars.map(|_| None),
            oldest_deferred: table.events.map(|_| -1),
            histories: histories(table).collect(),
        }
    }

    pub(super) fn update(
        &mut self,
        connection: &Connection,
        machine: &Machine,
        questions: &[Asked],
        line: u64,
    ) -> Result<()> {
        write_part(connection, "standing", &to_json(&self.standing(machine, questions, line))?)?;
        self.update_vars(connection, machine)?;
        self.update_deferred(connection, machine)?;
        self.steps = machine.steps();
        Ok(())
    }

    fn standing(&self, machine: &Machine, questions: &[Asked], line: u64) -> Standing {
        let (table, state) = (&**machine.table(), machine.state());
        let name = |&id: &StateId| table.states[id].name.clone();
        let active = state.active.iter().map(|id| ActiveState {
            name: name(id),
            afters: afters(table, *id).map(|handler| trigger_text(table, handler)).collect(),
            decides: table.probe_of(*id).map(|probe| table.probes[probe].signature.name.clone()),
        });
        let history = self.histories.iter().zip(&state.history).filter(|(_, states)| !states.is_empty());
        let timers = state.timers.iter().map(|timer| {
            let source = table.handlers[timer.handler].source;
            let after = afters(table, source).take_while(|&handler| handler != timer.handler).count();
            RunningTimer { state: name(&source), after, deadline: timer.deadline.as_whole().unwrap_or_default() }
        });
        let open = state.requests.iter().filter_map(|open| {
            let Asked { request, step, stream, .. } = questions.iter().find(|asked| asked.request.id == open.id)?;
            let args = Fields::of(table, &table.probes[request.probe].signature, &request.args);
            let call = Call::new(request.line, (*stream).into(), args);
            Some(OpenQuestion { id: open.id.0, state: name(&open.state), step: *step, call })
        });
        Standing {
            machine: self.machine.clone(),
            steps: machine.steps(),
            line,
            micros: machine.now(),
            halted: machine.is_over() && !state.finished,
            active: active.collect(),
            history: history.map(|(id, states)| (name(id), states.iter().map(name).collect())).collect(),
            timers: timers.collect(),
            questions: open.collect(),
            next_question: state.next_request.0,
        }
    }

    fn update_vars(&mut self, connection: &Connection, machine: &Machine) -> Result<()> {
        let mut upsert = connection
            .prepare_cached("INSERT INTO vars VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET kind = ?2, json = ?3")?;
        for (id, var) in machine.table().vars.entries() {
            let value = &machine.state().vars[id];
            if self.vars[id].as_ref() != Some(value) {
                upsert.execute([&var.name, &kind_of(&var.ty), &to_json(&machine.table().show(value, &var.ty))?])?;
                self.vars[id] = Some(value.clone());
            }
        }
        Ok(())
    }

    fn update_deferred(&mut self, connection: &Connection, machine: &Machine) -> Result<()> {
        let mut remove = connection.prepare_cached("DELETE FROM deferred WHERE event = ? AND step < ?")?;
        let mut insert = connection.prepare_cached("INSERT INTO deferred VALUES (?, ?, ?)")?;
        for (event, queue) in machine.deferred_by_event() {
            let signature = &machine.table().events[event].signature;
            let oldest = queue.front().map_or(i64::MAX, |deferred| deferred.step as i64);
            if std::mem::replace(&mut self.oldest_deferred[event], oldest) != oldest {
                remove.execute(params![signature.name, oldest])?;
            }
            for deferred in queue.range(queue.partition_point(|deferred| deferred.step < self.steps)..) {
                let call =
                    Call::new(deferred.line, deferred.origin, Fields::of(machine.table(), signature, &deferred.args));
                insert.execute(params![signature.name, deferred.step as i64, to_json(&call)?])?;
            }
        }
        Ok(())
    }
}

/// Tells whether a machine has been edited.
pub(super) fn hash_of(table: &Table) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(table.to_built().unwrap_or_default().as_bytes()))
}

/// The history states, in the order of a run's `history`.
pub(super) fn histories(table: &Table) -> impl Iterator<Item = StateId> {
    table.states.ids().filter(|&state| table.states[state].kind.is_history())
}

pub(super) fn afters(table: &Table, state: StateId) -> impl Iterator<Item = HandlerId> {
    table
        .handlers_of(state)
        .iter()
        .copied()
        .filter(|&handler| matches!(table.handlers[handler].trigger, Trigger::After(_)))
}
