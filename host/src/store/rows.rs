//! A run as rows. Of its large vars, deferred inputs and ops, only those that have changed are written again.

use super::json::{from_json, to_json};
use crate::instance::Instance;
use crate::journal::RunId;
use crate::snapshot::{Catalog, DeferredInput, Snapshot, Standing, UnfinishedOp};
use afsmc_runtime::{EventId, Value, VarId};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use std::collections::BTreeMap;

/// A var of more bytes, by [`Value::size`], has a row of its own.
const LARGE_VAR: usize = 512;
/// The bits of `spills`.
const VARS: u8 = 1;
const DEFERRED: u8 = 2;
const OPS: u8 = 4;

/// What the store holds already of a run that is in memory.
#[derive(Default)]
pub(super) struct Saved {
    pub(super) last_seq: Option<i64>,
    /// The run's time when it last handled an input.
    pub(super) moved: i64,
    /// Ops and deferred inputs of earlier steps have their rows.
    pub(super) steps: u64,
    /// As in its row, if it has one.
    indexed: Option<(Option<i64>, u8)>,
    large_vars: BTreeMap<VarId, Value>,
    /// For each event, the step that deferred the oldest one that waits.
    oldest_deferred: BTreeMap<EventId, i64>,
    /// The rows that may be there in another form than this release writes, such as small vars.
    foreign: u8,
}

#[derive(Clone, Copy)]
pub(super) enum Lookup<'a> {
    Id(RunId),
    Key(&'a str),
}

/// The numbers of a keyed run's records, in order: at most `count` that end at `last`, and none before `first`.
pub(super) fn chain(connection: &Connection, last: i64, first: i64, count: i64) -> Result<Vec<u64>> {
    let select = "WITH RECURSIVE chain (seq) AS (SELECT ?1 WHERE ?1 >= ?2 UNION ALL
        SELECT previous FROM chain JOIN steps USING (seq) WHERE previous >= ?2 LIMIT ?3) SELECT seq FROM chain";
    let mut select = connection.prepare_cached(select)?;
    let mut seqs: Vec<u64> =
        select.query_map([last, first, count], |row| row.get(0).map(|seq: i64| seq as u64))?.collect::<Result<_>>()?;
    seqs.reverse();
    Ok(seqs)
}

/// A stored run, and what is known of its rows.
pub(super) fn read(connection: &Connection, lookup: Lookup<'_>) -> Result<Option<(RunId, Snapshot, Saved)>> {
    let (select, value): (_, &dyn rusqlite::ToSql) = match &lookup {
        Lookup::Id(RunId(id)) => ("SELECT * FROM runs WHERE id = ?", id),
        Lookup::Key(key) => ("SELECT * FROM runs WHERE key = ?", key),
    };
    let of_row = |row: &Row<'_>| {
        let (run, key, born, moved, deadline, has_work, last_seq, spills): (i64, _, i64, i64, _, _, _, u8) =
            row.try_into()?;
        let standing: Standing = from_json(row.get_ref(8)?.as_str()?)?;
        let indexed = Some((deadline, has_work));
        let saved = Saved {
            last_seq,
            moved: moved - born,
            steps: standing.steps,
            indexed,
            foreign: spills,
            ..Saved::default()
        };
        Ok((run, Snapshot { key, born, standing, deferred: Vec::new(), ops: Vec::new() }, saved))
    };
    let Some((run, mut snapshot, mut saved)) =
        connection.prepare_cached(select)?.query_one([value], of_row).optional()?
    else {
        return Ok(None);
    };
    let mut each = |spill: u8, select: &str, add: &mut dyn FnMut(&mut Snapshot, &Row<'_>) -> Result<()>| match saved
        .foreign
        & spill
    {
        0 => Ok(()),
        _ => connection.prepare_cached(select)?.query_map([run], |row| add(&mut snapshot, row))?.collect(),
    };
    each(VARS, "SELECT name, json FROM vars WHERE run = ?", &mut |snapshot, row| {
        snapshot.standing.vars.0.push((row.get(0)?, from_json(row.get_ref(1)?.as_str()?)?));
        Ok(())
    })?;
    each(DEFERRED, "SELECT event, step, json FROM deferred WHERE run = ?", &mut |snapshot, row| {
        let (event, step, json): (_, i64, String) = row.try_into()?;
        snapshot.deferred.push(DeferredInput { event, step: step as u64, invocation: from_json(&json)? });
        Ok(())
    })?;
    each(
        OPS,
        "SELECT step, position, op, is_owed, json FROM ops WHERE run = ? ORDER BY step, position",
        &mut |snapshot, row| {
            let (step, position, op, is_owed, json): (i64, _, _, _, String) = row.try_into()?;
            snapshot.ops.push(UnfinishedOp { step: step as u64, position, op, is_owed, invocation: from_json(&json)? });
            Ok(())
        },
    )?;
    // Reported ops are struck off after their run is saved.
    saved.foreign &= if snapshot.ops.is_empty() { !OPS } else { !0 };
    Ok(Some((RunId(run), snapshot, saved)))
}

impl Saved {
    /// Removes the rows beside the run's own, so that the next `write` is of everything.
    pub(super) fn clear(&mut self, connection: &Connection, RunId(run): RunId) -> Result<()> {
        let tables = [(VARS, "vars"), (DEFERRED, "deferred"), (OPS, "ops")];
        for (_, table) in tables.into_iter().filter(|(spill, _)| self.foreign & spill != 0) {
            connection.prepare_cached(&format!("DELETE FROM {table} WHERE run = ?"))?.execute([run])?;
        }
        (self.steps, self.foreign) = (0, 0);
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        connection: &Connection,
        catalog: &Catalog,
        RunId(run): RunId,
        instance: &Instance,
    ) -> Result<()> {
        if self.foreign != 0 {
            self.clear(connection, RunId(run))?;
        }
        let Instance { key, born, machine, agenda, .. } = instance;
        self.write_large_vars(connection, catalog, run, instance)?;
        self.write_deferred(connection, run, instance)?;
        for op in agenda.ops_from(self.steps).map(UnfinishedOp::of) {
            let values = params![run, op.step as i64, op.position, op.op, op.is_owed, to_json(&op.invocation)?];
            connection.prepare_cached("REPLACE INTO ops VALUES (?, ?, ?, ?, ?, ?)")?.execute(values)?;
        }
        self.steps = machine.steps();

        let has_ops = agenda.ops_from(0).next().is_some();
        let spills = [(VARS, !self.large_vars.is_empty()), (DEFERRED, machine.backlog() > 0), (OPS, has_ops)];
        let spills: u8 = spills.into_iter().filter_map(|(spill, has_rows)| has_rows.then_some(spill)).sum();
        let standing = to_json(&Standing::of(catalog, instance, |value| value.size() <= LARGE_VAR))?;
        // Only an edit frees a deferred input without a step.
        let mut waiting = machine.deferred_by_event().filter(|(_, queue)| !queue.is_empty() && !machine.is_over());
        let has_work = match waiting.any(|(event, _)| !machine.state().defers(machine.table(), event))
            || (!machine.open_calls().is_empty() && !machine.is_over())
        {
            true => 2,
            false => u8::from(!machine.state().requests.is_empty() && !machine.is_over()),
        };
        let (moved, deadline) = (born + self.moved, instance.next_deadline());
        let indexed = (deadline, has_work);
        // SQLite rewrites an index for every column of it that is set, changed or not.
        let (statement, values): (_, &[&dyn rusqlite::ToSql]) = match self.indexed.replace(indexed) {
            None => (
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![run, key.as_deref(), born, moved, deadline, has_work, self.last_seq, spills, standing],
            ),
            Some(old) if old == indexed => (
                "UPDATE runs SET (moved, last_seq, spills, standing) = (?, ?, ?, ?) WHERE id = ?",
                params![moved, self.last_seq, spills, standing, run],
            ),
            Some(_) => (
                "UPDATE runs SET (moved, last_seq, spills, standing, deadline, has_work) = (?, ?, ?, ?, ?, ?) WHERE id = ?",
                params![moved, self.last_seq, spills, standing, deadline, has_work, run],
            ),
        };
        connection.prepare_cached(statement)?.execute(values).map(drop)
    }

    fn write_large_vars(
        &mut self,
        connection: &Connection,
        catalog: &Catalog,
        run: i64,
        Instance { machine, .. }: &Instance,
    ) -> Result<()> {
        for (id, var) in machine.table().vars.entries().filter(|&(id, _)| catalog.is_written(id)) {
            let value = Some(&machine.state().vars[id]).filter(|value| value.size() > LARGE_VAR);
            if self.large_vars.get(&id) == value {
                continue;
            }
            let Some(value) = value else {
                connection
                    .prepare_cached("DELETE FROM vars WHERE run = ? AND name = ?")?
                    .execute(params![run, var.name])?;
                self.large_vars.remove(&id);
                continue;
            };
            let json = to_json(&machine.table().show(value, &var.ty))?;
            let upsert = "INSERT INTO vars VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET json = ?3";
            connection.prepare_cached(upsert)?.execute(params![run, var.name, json])?;
            self.large_vars.insert(id, value.clone());
        }
        Ok(())
    }

    fn write_deferred(&mut self, connection: &Connection, run: i64, Instance { machine, .. }: &Instance) -> Result<()> {
        for (event, queue) in machine.deferred_by_event() {
            let name = &machine.table().events[event].signature.name;
            let oldest = queue.front().map_or(i64::MAX, |deferred| deferred.step as i64);
            if self.oldest_deferred.insert(event, oldest).is_some_and(|before| before < oldest) {
                let remove = "DELETE FROM deferred WHERE run = ? AND event = ? AND step < ?";
                connection.prepare_cached(remove)?.execute(params![run, name, oldest])?;
            }
            for deferred in queue.range(queue.partition_point(|deferred| deferred.step < self.steps)..) {
                let json = to_json(&DeferredInput::of(machine.table(), deferred).invocation)?;
                let insert = "INSERT INTO deferred VALUES (?, ?, ?, ?)";
                connection.prepare_cached(insert)?.execute(params![run, name, deferred.step as i64, json])?;
            }
        }
        Ok(())
    }
}
